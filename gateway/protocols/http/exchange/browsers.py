"""What a request's fields say of who sent it, and why.

A browser sends `Sec-Fetch-Site` and `Sec-Fetch-Dest`, but only to https and to localhost. Elsewhere its
`User-Agent`, `Referer` and `Accept` have to tell:

    User-Agent: Mozilla/5.0 ...
    Referer: http://old.example/      ->    a page is loading a style sheet
    Accept: text/css,*/*;q=0.1
"""

from ..content.media import Kind, MediaType
from ..wire.heads import Fields, RequestHead

#: The fields by which a cache can tell a browser's copy from a program's (RFC 9110 §12.5.5).
TELLING_FOR_CODE = (b"User-Agent", b"Accept", b"Sec-Fetch-Dest")
TELLING_FOR_DOWNLOADS = (*TELLING_FOR_CODE, b"Sec-Fetch-Site", b"Referer", b"Origin")

_SCRIPT = MediaType.parse(b"text/javascript")
_STYLE_SHEET = MediaType.parse(b"text/css")


def is_from_a_page(fields: Fields) -> bool:
    if b"sec-fetch-site" in fields:
        return True
    return (b"referer" in fields or b"origin" in fields) and _has_a_browsers_agent(fields)


def is_navigation(fields: Fields) -> bool:
    """Whether a browser is to show the response, or to save it."""
    destination = fields.get(b"sec-fetch-dest")
    if destination:
        return destination in (b"document", b"iframe", b"frame")
    return b"text/html" in fields.get(b"accept", b"") and _has_a_browsers_agent(fields)


def is_from_a_browser(fields: Fields) -> bool:
    return is_from_a_page(fields) or is_navigation(fields)


def is_fetched_by_a_page(fields: Fields) -> bool:
    return not is_navigation(fields) and is_from_a_page(fields)


def code_asked_for(head: RequestHead, media: MediaType) -> MediaType | None:
    """The type of script or style sheet that a page is loading, if it is. The response has type `media`."""
    fields = head.fields
    destination = fields.get(b"sec-fetch-dest")
    if destination:
        return {b"script": _SCRIPT, b"style": _STYLE_SHEET}.get(destination)
    if not is_fetched_by_a_page(fields):
        return None
    # Old servers give scripts and style sheets any type, or none.
    if media.kind is Kind.CSS or fields.get(b"accept", b"").startswith(b"text/css"):
        return _STYLE_SHEET
    return _SCRIPT if media.kind is Kind.SCRIPT or names_a_script(head) else None


def names_a_script(head: RequestHead) -> bool:
    return head.target.partition(b"?")[0].endswith(b".js")


def _has_a_browsers_agent(fields: Fields) -> bool:
    return fields.get(b"user-agent", b"").startswith(b"Mozilla/")
