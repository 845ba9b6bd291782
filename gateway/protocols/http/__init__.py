"""HTTP/1.0 and HTTP/1.1.

`relay` runs the connection, and `request` and `response` forward one message each. Below them:

    wire, framing, fields      heads, the framing of bodies, and the header rules
    body, codings, media       the path of one body, gzip and deflate, and media types
    choice, evidence           which charset a text is in
    declarations, markup       what a document says of its charset, and rewriting it
    values, urls, multipart    targets and forms
"""

from .relay import HttpRelay

__all__ = ["HttpRelay"]
