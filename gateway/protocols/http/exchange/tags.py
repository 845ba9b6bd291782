"""Entity tags (RFC 9110 §8.8.3). The tag of a converted body gains a suffix, which the upstream never sees.

    ETag: "7"    ->    ETag: "7-utf8gw-5e0c91ab"

The digits stand for the route's conversion settings. So once a wrong charset has been corrected, a cached
copy matches nothing and is fetched anew. A weak tag would not do, as If-Match never takes one (§13.1.1).
"""

import re
from functools import lru_cache
from hashlib import sha256

from ....charsets import lookup
from ...relay import RouteOptions
from ..wire.heads import Fields

#: This ends the suffix where a browser's copy differs from a program's.
BROWSERS_COPY = b"b"

_MARK = b"-utf8gw"
# It ends a quoted tag, or one that an old server left unquoted.
_SUFFIX = re.compile(_MARK + rb'(?:-[0-9a-z]+)?(?="|[ \t]*(?:,|\Z))')


@lru_cache(maxsize=64)
def suffix_for(options: RouteOptions) -> bytes:
    """It is the same in every process that has these settings."""
    decoding = options.decoding
    charset = decoding.charset
    # A charset with a table laid over it keeps its name, so the table's entries have to count too.
    table = []
    if charset and charset is not lookup(charset.name):
        table = sorted(charset.speller.exceptions.items())
    reading = (charset, table, decoding.candidates, decoding.scope.name, decoding.repair, decoding.languages)
    policies = (options.reverse, options.on_invalid.value, options.on_unencodable.value)
    settings = (options.legacy, *reading, *policies, options.text_types)
    return b"%s-%s" % (_MARK, sha256(ascii(settings).encode()).hexdigest()[:8].encode())


def add_suffix(fields: Fields, suffix: bytes) -> None:
    if tag := fields.get(b"etag"):
        fields.put(b"ETag", _with_suffix(tag, suffix))


def _with_suffix(tag: bytes, suffix: bytes) -> bytes:
    return tag[:-1] + suffix + b'"' if tag.endswith(b'"') else tag + suffix


def strip_suffixes(fields: Fields, own: bytes, is_from_a_browser: bool, wants_original: bool) -> None:
    """Take the route's `own` suffix off a request's tags. A tag that keeps its suffix matches nothing.

    That is also why If-Range is left alone: the server then sends the whole. And a converted copy is no
    answer to a client that `wants_original`.
    """
    current = (own, own + BROWSERS_COPY) if is_from_a_browser else (own,)
    for name in (b"If-None-Match", b"If-Match", b"If"):  # The last is WebDAV's (RFC 4918 §10.4).
        tags = fields.get(name.lower(), b"")
        if _MARK in tags and not (wants_original and name == b"If-None-Match"):
            fields.put(name, _SUFFIX.sub(lambda suffix: b"" if suffix[0] in current else suffix[0], tags))
    # Some servers look at the date even beside a tag, and would call an outdated copy fresh.
    if _SUFFIX.search(fields.get(b"if-none-match", b"")):
        fields.drop({b"if-modified-since"})


def restore_suffix(fields: Fields, asked_tags: bytes, own: bytes) -> None:
    """Give a 304's tag the suffix that it had in If-None-Match, if it had one."""
    asked = [suffix for suffix in _SUFFIX.findall(asked_tags) if suffix in (own, own + BROWSERS_COPY)]
    tag = fields.get(b"etag", b"").removeprefix(b"W/")
    validated = [suffix for suffix in asked if _with_suffix(tag, suffix) in asked_tags]
    if validated:
        add_suffix(fields, max(validated, key=len))
    elif asked and tag not in asked_tags:
        add_suffix(fields, asked[0])
