"""The one table of ways in which a text states its own charset, but for HTML's meta tag.

    >>> declared_label(b"# coding: koi8-r\\n", IN_PLAIN_TEXT).charset
    KOI8-R
    >>> relabel(b'<?xml version="1.0" encoding="GBK"?><a/>', UTF_8)
    b'<?xml version="1.0" encoding="utf-8"?><a/>'

Once the text is in another charset, its declaration must say so. An XML declaration with no `encoding` names
nothing, and stays as it is.
"""

import re
from collections.abc import Sequence
from math import inf

from ..charsets import UTF_8, Charset, lookup
from ..patterns import lazy
from .prior import Label

#: What says which kind of text it is lies within this many bytes of its start.
MAX_DECLARATION = 1024
_LONGEST_LEAD = 128


class Declaration:
    """A label that is one word. Unless it names a charset it may be something else, and so it stays."""

    def __init__(self, opening: bytes, lead: bytes, label: bytes, reach: float = MAX_DECLARATION) -> None:
        """In a text that starts with `opening`, it follows `lead`, and is a run of what `label` matches.

        The patterns are verbose. It starts within `reach` bytes.
        """
        self.opening = lazy(rb"(?:\xef\xbb\xbf)?" + opening, re.VERBOSE)
        self.pattern = lazy(rb"%s (?P<label> %s{1,400} )" % (lead, label), re.VERBOSE)
        self.reach = reach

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


class _VcardParameters(Declaration):
    """The parameters of one property. A value that is spelt in ASCII keeps its bytes, and so its label."""

    _CHARSET = lazy(rb"(?is)(?!.*(?:QUOTED-PRINTABLE|BASE64|ENCODING=B\b))(?:.*; *)?CHARSET=\x22?([-\w]+)")
    #: A long line goes on after a line end and a space, which may stand anywhere (RFC 6350 §3.2).
    _FOLD = lazy(rb"\r?\n[ \t]")

    def read(self, text: bytes) -> Label | None:
        found = self._CHARSET.match(self._FOLD.sub(b"", text))
        return Label.found_in_ascii(found[1]) if found else None

    def write(self, text: bytes, charset: Charset) -> bytes:
        unfolded = self._FOLD.sub(b"", text)
        found = self._CHARSET.match(unfolded)
        if found is None or (name := _naming(charset, found[1])) == found[1]:
            return text
        return unfolded[: found.start(1)] + name.upper() + unfolded[found.end(1) :]


# XML allows no space before its declaration, but templates leave some and parsers skip it.
XML = _Certain(
    rb"\s*+ <\?xml", rb"""\A \s*+ <\?xml \s [^>]*? encoding \s*+ = \s*+ ["']""", rb"""[^"'>\x80-\xff]"""
)
CSS = _Certain(rb"@charset", rb"""\A @charset [ ] ["']""", rb"""[^"';\x80-\xff]""")
_COMMENT = rb"(?:[\#;%]|/[*/]|--)"
IN_PLAIN_TEXT = (
    _OfxHeader(rb"\s*+ OFXHEADER:", rb"ENCODING: [ ]?+", rb"[^<\x80-\xff]"),
    _VcardParameters(
        rb"\s*+ (?i: BEGIN:V(?:CARD|CALENDAR) )",
        rb"[\r\n] [-\w.]{1,60}+ ;",
        rb"(?: [ -9;-~] | \r?\n[ \t] | [\r\n]{1,2}\Z )",  # Up to the colon, over any fold.
        inf,
    ),
    # A comment in the first two lines, as Python, Ruby and Emacs read it.
    _CodingComment(
        rb"\s*+" + _COMMENT,
        rb"\A (?: \xef\xbb\xbf | [^\n]*+ \n )?? [ \t]*+ %s [^\n]*? coding [:=] [ \t]*+" % _COMMENT,
        rb"[-\w.]",
    ),
    # The header of a gettext catalogue, which may follow a long list of translators.
    Declaration(
        rb"\s*+ (?:[\#]|msgid)", rb"\x22Content-Type: [ ]*+ text/plain; [ ]*+ charset=", rb"[-\w.]", 1 << 14
    ),
)
#: Matches the first packet of a text that may be one of those, or XML with a BOM.
MAY_LABEL_ITSELF = lazy(
    rb"""
    [\xef\xbb\xbf\s]*+
    (?: %s | (?i:BEGIN:V) | OFXHEADER | msgid | (?<=\xbf) <\?xml
      | (?P<begun> (?: [-/] | [BbOm][:A-Za-z]{0,8} | (?<=\xbf) <[?xm]{0,3} )? \Z ) )
    """
    % _COMMENT,
    re.VERBOSE,
)


def _naming(charset: Charset, label: bytes) -> bytes:
    """A label that names `charset` already keeps its spelling."""
    named = lookup(label.decode("latin-1"))
    if named and named.name == charset.name:
        return label
    return b"utf-8" if charset is UTF_8 else charset.name.encode()


def declared_label(opening: bytes, declarations: Sequence[Declaration] = (XML,)) -> Label | None:
    """The first known label of these kinds that a text has in its opening."""
    relabeller = Relabeller(declarations)
    relabeller.rewrite_to_next_label(opening, False, None)
    return relabeller.label


def relabel(document: bytes, charset: Charset) -> bytes:
    """An XML document, or its start, with its declaration naming `charset`. It must agree with ASCII."""
    match = XML.pattern.match(document, 0, MAX_DECLARATION)
    if match is None:
        return document
    return document[: match.start("label")] + XML.write(match["label"], charset) + document[match.end() :]


class Relabeller:
    """Rewrites the declarations in one text, which comes in pieces. Only an unfinished label waits."""

    def __init__(self, declarations: Sequence[Declaration]) -> None:
        #: Those that may yet be found.
        self.declarations = declarations
        #: The label that the text is under from here on.
        self.label: Label | None = None
        #: What it has not given back, and whether more of that can be had with no more input.
        self.waiting = b""
        self.more = False
        #: The last of what it has given back, as that came, and the offset at which that starts.
        self._before = b""
        self._offset = 0
        #: That outranks any label.
        self._has_bom = False

    def rewrite(self, data: bytes, final: bool, charset: Charset) -> bytes:
        pieces = [self.rewrite_to_next_label(data, final, charset)]
        while self.more:
            pieces.append(self.rewrite_to_next_label(b"", final, charset))
        return b"".join(pieces)

    def rewrite_to_next_label(self, data: bytes, final: bool, charset: Charset | None) -> bytes:
        """It stops after a declaration that changes `label`. With no `charset`, it rewrites nothing."""
        text = self._before + self.waiting + data
        copied = len(self._before)
        end = len(text)
        pieces: list[bytes] = []
        self.more = False
        self._has_bom |= not self._offset and text.startswith(UTF_8.bom)
        while not self.more and (found := self._find(text, copied)):
            declaration, match = found
            if match.end() == len(text) and not final:
                end = match.start("label")
                break
            old = match["label"]
            pieces += (
                text[copied : match.start("label")],
                declaration.write(old, charset) if charset else old,
            )
            copied = match.end()
            if declaration.reach != inf:
                self.declarations = [each for each in self.declarations if each is not declaration]
            if (label := declaration.read(old) or self.label) != self.label and not self._has_bom:
                self.label = label
                self.more = True
                end = copied
        pieces.append(text[copied:end])
        self.waiting = text[end:]
        self._forget(text, end)
        return b"".join(pieces)

    def _find(self, text: bytes, start: int) -> tuple[Declaration, re.Match[bytes]] | None:
        """The first declaration whose label starts at `start` or later."""
        found = []
        for declaration in self.declarations:
            if self._offset or declaration.opening.match(text, 0, MAX_DECLARATION):
                # A lead is short, unless it runs from the start of the text.
                is_near_start = start < MAX_DECLARATION and not self._offset
                matches = declaration.pattern.finditer(
                    text, 0 if is_near_start else max(start - _LONGEST_LEAD, 1)
                )
                match = next((match for match in matches if match.start("label") >= start), None)
                if match and self._offset + match.start("label") < declaration.reach:
                    found.append((declaration, match))
        return min(found, key=lambda pair: pair[1].start("label"), default=None)

    def _forget(self, text: bytes, end: int) -> None:
        """Keep of `text[:end]` only what a later declaration could start in."""
        start = 0
        if self._offset or end >= MAX_DECLARATION:
            start = max(end - _LONGEST_LEAD, 0)
            self.declarations = [
                each
                for each in self.declarations
                if self._offset + end < each.reach
                and (self._offset or each.opening.match(text, 0, MAX_DECLARATION))
            ]
        self._before = text[start:end]
        self._offset += start
