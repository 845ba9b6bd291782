"""HTTP/1.0 and HTTP/1.1.

`relay.py` runs the connection. `link.py` is what its two directions share, and `state.py` is how far each
has got. Below them:

    exchange/    forwards one request and its response
    wire/        heads, the framing of bodies, gzip and deflate
    content/     converts a text body
    forms/       converts the values of a target or a form

`allow_list.py` is what a forward proxy may reach.
"""
