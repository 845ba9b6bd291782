"""Tunnels, in which nothing is converted: after a 101, and after a forward proxy's CONNECT.

CONNECT old.example:443 HTTP/1.1    ->    the request's side dials
HTTP/1.1 200 Connection established <-    `confirm_tunnel` answers, and `tunnel` then serves each side
"""

from ...relay import CLIENT, OTHER, UPSTREAM, Side, Signal
from ..link import Link, Steps
from ..state import SENT, SWITCHED
from ..wire.framing import SLICE
from .origin import upstream_failure


def confirm_tunnel(link: Link) -> Steps[bytes]:
    """Returns the answer to a CONNECT, once its dial has succeeded or failed."""
    inbox = link.inboxes[UPSTREAM]
    while link.state.request is not SENT or not (link.is_connected or inbox.ended):
        yield None
    if not link.is_connected:
        raise upstream_failure(inbox.error)
    link.stats[CLIENT].note_tunnel()
    link.stats[CLIENT].inform("a CONNECT tunnel is open, and nothing in it is converted")
    link.state.move_response(SWITCHED)
    return b"HTTP/1.1 200 Connection established\r\n\r\n"


def tunnel(link: Link, side: Side) -> Steps[None]:
    """Pass the other side's bytes to `side` untouched, and then its close or its reset."""
    own = link.inboxes[side]
    source = link.inboxes[OTHER[side]]
    half_closed = False
    while source.data or not (source.error or own.error):
        if source.data:
            yield source.take(2 * SLICE)
        elif source.ended and not half_closed:
            half_closed = True
            yield Signal.CLOSE
        else:
            yield None
    yield Signal.RESET
