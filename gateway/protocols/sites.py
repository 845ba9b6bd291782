"""What a route remembers of each web site that it has fetched from. It holds no payload.

site = options.sites.recall(b"old.example", now, options.sender_memory)
site.page_charset    # GBK, once a page from that host has been read in it
"""

from collections import OrderedDict
from functools import lru_cache

from ..charsets import Charset, Unicode
from ..detection.prior import Label, Trust

#: Past this many, the site that was visited longest ago is forgotten.
MAX_SITES = 4096
_LONGEST_HOST = 260


class Site:
    __slots__ = ("history", "page_charset", "visited")

    def __init__(self) -> None:
        # Only HTTP needs it, and every route imports this file.
        from ..detection.history import SenderHistory

        self.history = SenderHistory()
        #: The charset of its latest page. A browser reads an unlabelled script in its page's charset.
        self.page_charset: Charset | None = None
        self.visited = 0.0

    def note_page(self, charset: Charset, text: bytes) -> None:
        """`text` is a piece of the page."""
        # That is the default label of web servers, so over plain ASCII it says nothing of the site.
        if charset.name != "windows-1252" or not text.isascii():
            self.page_charset = charset

    def expected_label(self) -> Label | None:
        """A label for a script or a file name, which any charset that reads clearly better overrules."""
        return _expecting(self.page_charset)


@lru_cache(maxsize=64)
def _expecting(charset: Charset | None) -> Label | None:
    if charset is None or isinstance(charset, Unicode) or not charset.ascii_compatible:
        return None
    return Label(charset, Trust.DEFAULT, is_stated=False)


class Sites:
    def __init__(self) -> None:
        self._by_host: OrderedDict[bytes, Site] = OrderedDict()

    def recall(self, host: bytes, now: float, lifetime: float) -> Site:
        """The site's record, which is a new one if it has not been visited for `lifetime` seconds."""
        host = host[:_LONGEST_HOST].lower()
        site = self._by_host.pop(host, None)
        if site is None or now - site.visited >= lifetime:
            site = Site()
        site.visited = now
        self._by_host[host] = site
        if len(self._by_host) > MAX_SITES:
            self._by_host.popitem(last=False)
        return site
