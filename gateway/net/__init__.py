"""Sockets, and what moves bytes between them. It knows no protocol. Start at `connection.py`.

connection     the driver, between two endpoints and a relay
endpoint       one side of a connection; `tls` and `stdout` have the other kinds
handshake      what a client sends before its stream: TLS, and the header in `proxy_header`
upstream       chooses among a route's upstreams, and waits out an outage
dial           connects to one of them
attendant      what only some connections need: a reload, a drain, or a `capture`
datagrams/     a route that listens on UDP
runtime        what the connections of one route share
senders        what a route remembers of each sender
journal        what a connection or a datagram tells the log and the metrics
holdings       what a connection counts towards the memory limit
scheduler      fair turns for the connections that have much work
poller         watches their sockets, and reads them
output         writes to stdout and stderr
background     the thread that does so, or writes captures
sockets        options and addresses
listening      opens the listening sockets
tls_contexts   loads a route's certificates
"""
