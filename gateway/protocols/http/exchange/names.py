"""Legacy bytes in a response's fields: in the name of a download, and in URLs.

    Content-Disposition: attachment; filename="<C4 EA>.pdf"    gains    filename*=UTF-8''%E5%B9%B4.pdf
    Location: /s?t=<D6 D0>                                     ->       Location: /s?t=%D6%D0

A URL is escaped and not converted, since it has to reach the server again as it came. Cookies and
credentials go back too, and have no escapes, so they are left alone.
"""

import re
from dataclasses import replace
from urllib.parse import quote, unquote_to_bytes

from ....charsets import Charset
from ....charsets.ascii import is_valid_utf8
from ....detection.labelled import rival_of_utf8
from ....detection.prior import Trust
from ....detection.ranking import rank
from ....model import text_cost
from ....stream.detecting import Detecting
from ....stream.readers import with_repair
from ....stream.stage import drain
from ...relay import UPSTREAM
from ..content.pins import can_pin
from ..forms.urls import escape_raw_bytes
from ..wire.heads import Fields
from .origin import Response

_URL_FIELDS = {name.lower(): name for name in (b"Location", b"Content-Location", b"Link", b"Refresh")}
#: A longer name is left alone. No file system takes one.
_LONGEST_NAME = 1024
#: In nats.
_CLEARLY_BETTER = 2.0

# filename-parm = "filename" "=" value (RFC 6266 §4.1)
_FILE_NAME = re.compile(
    rb"""
    (?: \A | ; ) [ \t]*+ (?P<parameter> filename [ \t]*+ = [ \t]*+
        # Shift_JIS has the byte of a backslash inside characters, so a last quote is never escaped.
        (?: " (?P<quoted> (?>(?: [^"] | (?<=\\) " (?! [ \t;]*+ \Z | [ \t]*+ ; [ \t]*+ [-\w*]++ = ) )*) ) "?
          | (?P<bare> [^;]*+ ) )
    )
    """,
    re.VERBOSE | re.IGNORECASE,
)
#: A `%` that starts no escape, or that is the only one and follows a number.
_PERCENT_SIGN = re.compile(rb"%(?![0-9A-Fa-f]{2})|\A[^%]*[0-9]%[^%]*\Z")
_QUOTED_PAIR = re.compile(rb'\\(["\\])')
_EXTENDED_NAME = re.compile(rb"filename\*[ \t]*+=", re.IGNORECASE)


def escape_urls(fields: Fields) -> None:
    for key in _URL_FIELDS.keys() & fields:
        if not fields[key].isascii():
            fields.put(_URL_FIELDS[key], escape_raw_bytes(fields[key]))


def file_name(fields: Fields) -> bytes:
    """The `filename` in Content-Disposition as it is written, or nothing if there is none."""
    match = _FILE_NAME.search(fields.get(b"content-disposition", b""))
    return _name_in(match) if match else b""


def add_utf8_file_name(response: Response) -> None:
    """Give a legacy file name a `filename*` (RFC 8187), which a client prefers."""
    value = response.fields[b"content-disposition"]
    match = _FILE_NAME.search(value)
    if match is None or _EXTENDED_NAME.search(value) or len(name := _name_in(match)) > _LONGEST_NAME:
        return
    if _has_legacy_escapes(name, response.link.options.decoding.charset):
        name = unquote_to_bytes(name)
    converted = name if name.isascii() else _in_utf8(name, response)
    if converted == name:
        return
    if match["quoted"]:
        converted = _QUOTED_PAIR.sub(rb"\1", converted)

    extended = b"filename*=UTF-8''" + quote(converted, safe="").encode()
    # A client may take that byte for an escape, and so miss the end of the old name.
    if b"\\" in name or match[0].count(b'"') == 1:
        at = match.start("parameter")
        value = b"%s%s; %s" % (value[:at], extended, value[at:])
    else:
        value = b"%s; %s" % (value.rstrip(b"; \t"), extended)
    response.fields.put(b"Content-Disposition", value)


def _in_utf8(name: bytes, response: Response) -> bytes:
    """A file's name is a word or two, so the charsets of its content and of its site are taken as hints."""
    link = response.link
    body_label = response.media.declared
    decoding = link.options.decoding
    stats = link.stats[UPSTREAM]
    site = link.site_of(response.exchange)
    if site is None or decoding.charset:
        hint = None
    elif body_label and body_label.trust is Trust.DECLARED and can_pin(body_label.charset):
        hint = body_label._replace(trust=Trust.DEFAULT, is_stated=False)
    else:
        hint = site.expected_label()
    prior = decoding.prior(link.history_of(UPSTREAM, site), hint)
    decoder = Detecting(replace(decoding, ascii_based=True), stats, prior)
    converted = drain(with_repair(decoder, decoding, stats), name)
    link.check_policies(UPSTREAM)
    return converted


def _has_legacy_escapes(name: bytes, named: Charset | None) -> bool:
    """Sites that were written for Internet Explorer escape the legacy bytes. But `10%CAGR` has no escape."""
    unescaped = unquote_to_bytes(name)
    if not name.isascii() or unescaped.isascii() or _PERCENT_SIGN.search(name):
        return False
    if is_valid_utf8(unescaped):  # Most such names are meant as UTF-8, but 图片 in GBK is valid by chance.
        return named is not None and rival_of_utf8(unescaped, (named,), truncated=False) is not None
    reading = rank(unescaped, opening=False)[0].charset.decode(unescaped)
    return text_cost(reading) + _CLEARLY_BETTER < text_cost(name.decode().replace("%", " "))


def _name_in(match: re.Match[bytes]) -> bytes:
    return match["quoted"] or (match["bare"] or b"").rstrip()
