"""The one table of ways in which a text states its own charset, but for HTML's meta tag.

    >>> declared_label(b"# coding: koi8-r\\n", IN_PLAIN_TEXT).charset
    KOI8-R
    >>> Relabeller([XML]).rewrite(b'<?xml version="1.0" encoding="GBK"?><a/>', True, UTF_8)
    b'<?xml version="1.0" encoding="utf-8"?><a/>'

Once the text is in another charset, its declaration must say so.
"""

import codecs
import re
from collections.abc import Sequence
from math import inf

from ..charsets import UTF_8, Charset, lookup
from ..patterns import lazy
from .prior import Label

#: What says which kind of text it is lies within this many bytes of its start.
MAX_DECLARATION = 1024
#: The MSH-18 of each charset that HL7 has a name for.
HL7_NAMES = {
    "UTF-8": b"UNICODE UTF-8",
    "windows-1252": b"8859/1",
    "US-ASCII": b"ASCII",
    **{f"ISO-8859-{part}": b"8859/%d" % part for part in (*range(1, 10), 15)},
    "ISO-8859-8-I": b"8859/8",
    "windows-1254": b"8859/9",
    "gb18030": b"GB 18030-2000",
    "EUC-KR": b"KS X 1001",
    "Big5": b"BIG-5",
    "EUC-TW": b"CNS 11643-1992",
    "ISO-2022-JP": b"~ISO IR87",
    "ISO-2022-JP-1": b"~ISO IR87~ISO IR159",
}


class Declaration:
    """A label that is one word. Unless it names a charset it may be something else, and so it stays."""

    def __init__(
        self,
        opening: bytes,
        lead: bytes,
        label: bytes,
        reach: float = MAX_DECLARATION,
        longest_lead: int = MAX_DECLARATION,
    ) -> None:
        """In a text that starts with `opening`, it follows `lead`, and is a run of what `label` matches.

        The patterns are verbose. The first starts within `reach` bytes. Others may then follow anywhere, as
        when files are joined, unless `lead` is anchored.
        """
        self.opening = lazy(rb"(?:\xef\xbb\xbf)?" + opening, re.VERBOSE)
        self.pattern = lazy(rb"%s (?P<label> %s{1,400} )" % (lead, label), re.VERBOSE)
        self.reach = reach
        self.longest_lead = longest_lead
        self.recurs = not lead.startswith(rb"\A")

    def read_quoted(self, text: bytes) -> Label | None:
        """The label, if it is over a value in quoted-printable."""
        return None

    def read(self, text: bytes) -> Label | None:
        return Label.found_in_ascii(text)

    def write(self, text: bytes, charset: Charset) -> bytes:
        return _naming(charset, text) if lookup(text.decode("latin-1")) else text


class _Certain(Declaration):
    """Nothing else can stand in its place, so even an unknown label is rewritten."""

    def write(self, text: bytes, charset: Charset) -> bytes:
        return _naming(charset, text)


class _CodingComment(Declaration):
    """Emacs adds the kind of line end, as in `latin-1-unix`."""

    _LINE_END = lazy(rb"(?=-(?:unix|dos|mac)\Z)")

    def read(self, text: bytes) -> Label | None:
        return super().read(self._LINE_END.split(text)[0])

    def write(self, text: bytes, charset: Charset) -> bytes:
        name, *line_end = self._LINE_END.split(text)
        return b"".join([super().write(name, charset), *line_end])


class _OfxHeader(Declaration):
    """The rest of OFX 1's header, from the value of ENCODING. Then comes CHARSET, which is a code page."""

    _VALUES = lazy(
        rb"(?P<encoding>[-\w]+?)(?P<between>\s*CHARSET:[ ]?)(?P<charset>[-\w]+?)(?=\s|COMPRESSION|\Z)"
    )

    def read(self, text: bytes) -> Label | None:
        values = self._VALUES.match(text)
        if values is None:
            return None
        if values["encoding"].upper() in (b"UTF-8", b"UNICODE"):
            return Label(UTF_8)
        page = values["charset"]
        if page in (b"1252", b"8859-1"):  # Programs write these whatever they send.
            return Label.parse(b"iso-8859-1")
        return Label.found_in_ascii(b"cp" + page if page.isdigit() else page)

    def write(self, text: bytes, charset: Charset) -> bytes:
        values = self._VALUES.match(text)
        if values is None or self.read(text) == Label(charset):
            return text
        page = charset.name.removeprefix("windows-").encode()
        new = (
            (b"UTF-8", values["between"], b"NONE")
            if charset is UTF_8
            else (b"USASCII", values["between"], page)
        )
        return b"".join(new) + text[values.end() :]


class _Echo(Declaration):
    """It only repeats what an earlier label says, so it is rewritten but not read."""

    def read(self, text: bytes) -> Label | None:
        return None


class _Msh18(_Echo):
    """An element of HL7 in XML. A template's placeholder, such as `${charset}`, stays."""

    _NAME = lazy(rb"\s*+\w[-\w\s/~]*+")

    def write(self, text: bytes, charset: Charset) -> bytes:
        names = HL7_NAMES.get(charset.name, b"").strip(b"~").split(b"~")
        return names[0] if self._NAME.fullmatch(text) else text


class _VcardParameters(Declaration):
    """The parameters of one property. A value that is spelt in ASCII keeps its bytes, and so its label."""

    _CHARSET = lazy(rb"(?is)(?!.*(?:QUOTED-PRINTABLE|BASE64|ENCODING=B\b))(?:.*; *)?CHARSET=\x22?([-\w]+)")
    _QUOTED = lazy(rb"(?is)(?=.*QUOTED-PRINTABLE)(?:.*; *)?CHARSET=\x22?([-\w]+)")
    #: A long line goes on after a line end and a space, which may stand anywhere (RFC 6350 §3.2).
    _FOLD = lazy(rb"\r?\n[ \t]")

    def read(self, text: bytes) -> Label | None:
        found = self._CHARSET.match(self._FOLD.sub(b"", text))
        return Label.found_in_ascii(found[1]) if found else None

    def read_quoted(self, text: bytes) -> Label | None:
        found = self._QUOTED.match(self._FOLD.sub(b"", text))
        return Label.found_in_ascii(found[1]) if found else None

    def write(self, text: bytes, charset: Charset) -> bytes:
        unfolded = self._FOLD.sub(b"", text)
        found = self._CHARSET.match(unfolded)
        if found is None or (name := _naming(charset, found[1])) == found[1]:
            return text
        return unfolded[: found.start(1)] + name.upper() + unfolded[found.end(1) :]


_START = rb"\A (?:\xef\xbb\xbf)?"
# XML allows no space before its declaration, but templates leave some and parsers skip it.
XML = _Certain(
    rb"\s*+ <\?xml",
    _START + rb"""\s*+ <\?xml \s [^>]*? encoding \s*+ = \s*+ ["']""",
    rb"""[^"'>\x80-\xff]""",
)
MSH_18 = _Msh18(rb"\s*+ <", rb"< (?:\w{1,8}+:)? MSH\.18>", rb"[^<\x80-\xff]", 1 << 14)
CSS = _Certain(rb"@charset", _START + rb"""@charset [ ] ["']""", rb"""[^"';\x80-\xff]""")
OFX = _OfxHeader(rb"\s*+ OFXHEADER:", rb"OFXHEADER: [^<]{0,999}? ENCODING: [ ]?+", rb"[^<\x80-\xff]")
VCARD = _VcardParameters(
    rb"\s*+ (?i: BEGIN:V(?:CARD|CALENDAR) )",
    rb"[\r\n] [-\w.]{1,60}+ ;",
    rb"(?: [ -9;-~] | \r?\n[ \t] | [\r\n]{1,2}\Z )",  # Up to the colon, over any fold.
    reach=inf,
    longest_lead=64,
)
_COMMENT = rb"(?:[\#;%]|/[*/]|--)"
IN_PLAIN_TEXT = (
    CSS,
    OFX,
    VCARD,
    # A comment in the first two lines, as Python, Ruby and Emacs read it.
    _CodingComment(
        rb"\s*+" + _COMMENT,
        rb"\A (?: \xef\xbb\xbf | [^\n]*+ \n )?? [ \t]*+ %s [^\n]*? coding [:=] [ \t]*+" % _COMMENT,
        rb"[-\w.]",
    ),
    # Vim has its own, which often stands under that.
    _Echo(
        rb"\s*+" + _COMMENT,
        rb"\A [^\n]*+ \n [ \t]*+ %s (?> [^\n]*? \b vim?: ) [^\n]*? fileencoding=" % _COMMENT,
        rb"[-\w]",
    ),
    # The header of a gettext catalogue is the entry with no name. It may follow a long list of translators.
    Declaration(
        rb"\s*+ (?:[\#]|msgid)",
        rb"""msgid [ ]++ "" \s++ msgstr (?: \s*+ ["\#] [^\r\n]{0,1000}+ ){0,40}?
             \s*+ "Content-Type: [ ]*+ text/plain; [ ]*+ charset=""",
        rb"[-\w.]",
        reach=1 << 14,
        longest_lead=1 << 12,
    ),
)
#: Matches the first packet of a text that may be one of those, or XML with a BOM.
MAY_LABEL_ITSELF = lazy(
    rb"""
      \xef\xbb\xbf \s*+ <\?xml
    | [\xef\xbb\xbf\s]*+ (?: %s | (?i:BEGIN:V) | OFXHEADER | msgid | @charset )
    | (?P<begun> \xef\xbb\xbf \s*+ <[?xm]{0,3} \Z
               | [\xef\xbb\xbf\s]*+ (?: [-/] | [@BbOm][:A-Za-z]{0,8} )? \Z )
    """
    % _COMMENT,
    re.VERBOSE,
)
#: A value in quoted-printable ends where a line starts, but for a fold or after a soft line break.
_AFTER_QUOTED = lazy(rb"(?<=[\r\n])(?<!=[\r\n])(?<!=\r\n)\S")
#: What conversion could change, and quoted-printable should not have.
_UNQUOTED = lazy(rb"[\x1b\x80-\xff]+")


def _naming(charset: Charset, label: bytes) -> bytes:
    """A label that names `charset` already keeps its spelling."""
    named = lookup(label.decode("latin-1"))
    if named and named.name == charset.name:
        return label
    return b"utf-8" if charset is UTF_8 else charset.name.encode()


def _quoted(data: bytes) -> bytes:
    return b"=" + data.hex("=").upper().encode()


def declared_label(opening: bytes, declarations: Sequence[Declaration] = (XML,)) -> Label | None:
    """What the opening of a text of these kinds says: by UTF-8's BOM, or else by its first known label."""
    if opening.startswith(UTF_8.bom):
        return Label(UTF_8) if any(each.opening.match(opening) for each in declarations) else None
    relabeller = Relabeller(declarations, is_utf8=False)
    relabeller.rewrite_to_next_label(opening, False, None)
    return relabeller.label


class Relabeller:
    """Rewrites the declarations in one text, which comes in pieces. Only an unfinished label waits."""

    def __init__(self, declarations: Sequence[Declaration], is_utf8: bool = True) -> None:
        """Unless the text `is_utf8`, it is yet to be read by its labels."""
        #: Those that may yet be found, each with the offset before which it must start.
        self.declarations = {each: each.reach for each in declarations}
        #: The label that the text is under from here on, and the charset that it was made to name.
        self.label: Label | None = None
        self._written: Charset | None = None
        #: What it has not given back, and whether more of that can be had with no more input.
        self.waiting = b""
        self.more = False
        #: The last of what it has given back, as that came, and the offset at which that starts.
        self._before = b""
        self._offset = 0
        self._is_utf8 = is_utf8
        #: The label of the value in quoted-printable that the text is in.
        self._quoted: Label | None = None

    def rewrite(self, data: bytes, final: bool, charset: Charset) -> bytes:
        pieces = [self.rewrite_to_next_label(data, final, charset)]
        while self.more:
            pieces.append(self.rewrite_to_next_label(b"", final, charset))
        return b"".join(pieces)

    def rewrite_to_next_label(self, data: bytes, final: bool, charset: Charset | None) -> bytes:
        """It stops after a label that differs from the last, as it came or as it leaves.

        With no `charset`, it rewrites nothing.
        """
        text = self._before + self.waiting + data
        copied = len(self._before)
        end = len(text)
        pieces: list[bytes] = []
        self.more = False
        self._is_utf8 |= not self._offset and text.startswith(UTF_8.bom)
        while not self.more and (found := self._find(text, copied)):
            declaration, match = found
            if match.end() == len(text) and not final:
                end = match.start("label")
                break
            old = match["label"]
            pieces.append(self._between_labels(text, copied, match.start("label"), charset))
            pieces.append(declaration.write(old, charset) if charset else old)
            copied = match.end()
            self.declarations[declaration] = inf if declaration.recurs else 0
            self._quoted = declaration.read_quoted(old) or self._quoted
            if label := declaration.read(old):
                label = Label(UTF_8) if self._is_utf8 else label
                self.more = (label, charset) != (self.label, self._written)
                self.label, self._written = label, charset
        if self.more:
            end = copied
        elif self._quoted and self._is_utf8:  # Half a character cannot be quoted yet.
            end = copied + codecs.utf_8_decode(text[copied:end], "replace", final)[1]
        pieces.append(self._between_labels(text, copied, end, charset))
        self.waiting = text[end:]
        self._forget(text, end)
        return b"".join(pieces)

    def _between_labels(self, text: bytes, start: int, end: int, charset: Charset | None) -> bytes:
        """A quoted value keeps its label, so its raw bytes are quoted too, which no conversion changes."""
        label = self._quoted
        if label is None:
            return text[start:end]
        after = _AFTER_QUOTED.search(text, start, end)
        value = text[start : after.start() if after else end]
        if after:
            self._quoted = None
        if charset:
            quoted = _UNQUOTED.sub(lambda raw: self._quote(raw[0], label.charset), value)
            return quoted + text[start + len(value) : end]
        if not value.isascii():
            self.label = self.label or label
        return text[start:end]

    def _quote(self, raw: bytes, charset: Charset) -> bytes:
        if not self._is_utf8:
            return _quoted(raw)
        pieces = []
        for character in raw.decode(errors="surrogateescape"):
            if charset.speller.spell(character):
                pieces.append(_quoted(charset.encode(character)))
            else:
                pieces.append(character.encode(errors="surrogateescape"))
        return b"".join(pieces)

    def _find(self, text: bytes, start: int) -> tuple[Declaration, re.Match[bytes]] | None:
        """The first declaration whose label starts at `start` or later."""
        found = []
        first = 1 if self._offset else 0  # An anchor must not take what is kept for the start of the text.
        for declaration, reach in self.declarations.items():
            if self._offset + start < reach and self._opens_as(declaration, text):
                matches = declaration.pattern.finditer(text, max(start - declaration.longest_lead, first))
                match = next((match for match in matches if match.start("label") >= start), None)
                if match and self._offset + match.start("label") < reach:
                    found.append((declaration, match))
        return min(found, key=lambda pair: pair[1].start("label"), default=None)

    def _opens_as(self, declaration: Declaration, text: bytes) -> bool:
        """Once the opening is forgotten, only the declarations that fitted it are left."""
        return bool(self._offset or declaration.opening.match(text, 0, MAX_DECLARATION))

    def _forget(self, text: bytes, end: int) -> None:
        """Keep of `text[:end]` only what a later declaration could start in."""
        start = 0
        if self._offset + end >= MAX_DECLARATION:
            self.declarations = {
                each: reach
                for each, reach in self.declarations.items()
                if self._offset + end < reach and self._opens_as(each, text)
            }
            start = max(end - 1 - max((each.longest_lead for each in self.declarations), default=0), 0)
        self._before = text[start:end]
        self._offset += start
