"""One request and its response: forwarding each, and the rules for their fields.

request     forwards the request, once `targets` has found whom it is for
origin      reads the upstream's answer as far as its body
response    forwards the response, whose fate `treatment` decides
ranges      requests for a part of a text
tunnels     what follows a CONNECT or a 101
fields      the rules for fields; those for entity `tags` and file `names` stand apart
browsers    tells a browser's request from a program's
"""
