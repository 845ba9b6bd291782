"""The life of the server. Start at `service.py`.

service        signals, reloads and the listening sockets
proxy          the routes of one process, whose clients `listeners` accepts
pool           the supervisor under `--workers`, which talks to each `worker` over a `channel`
admin          the admin server, with the document in `status`, its `suggestion` and its `status_page`
kernel_drops   counts the datagrams that the kernel dropped
systemd        takes the sockets that systemd has opened, and tells it when the service is ready
"""
