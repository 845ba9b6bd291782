"""The one table of ways in which a text states its own charset, but for HTML's meta tag.

    >>> declared_label(b"# coding: koi8-r\\n", IN_PLAIN_TEXT).charset
    KOI8-R
    >>> Relabeller([XML]).take(b'<?xml version="1.0" encoding="GBK"?><a/>', True, UTF_8, stops=False)
    (b'<?xml version="1.0" encoding="utf-8"?><a/>', b'')

Once the text is in another charset, its declaration must say so.
"""

import codecs
import re
from collections.abc import Generator, Iterator, Sequence
from functools import lru_cache
from math import inf
from typing import TypeAlias

from ..charsets import UTF_8, Charset, lookup
from ..patterns import lazy
from .prior import Label

#: What says which kind of text it is lies within this many bytes of its start.
MAX_DECLARATION = 1024
#: A label that may follow a long preamble starts within this many.
_FAR = 1 << 14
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


#: The start and the end of some bytes of a text, and what is to stand for them. With None, they must wait.
Edit: TypeAlias = tuple[int, int, bytes | None]


class Declaration:
    """A label that is one word. Nothing else can stand in its place, so even an unknown one is rewritten."""

    #: How far before the label its lead may start.
    longest_lead = 1 << 12

    def __init__(
        self,
        opening: bytes,
        lead: bytes,
        label: bytes,
        tail: bytes = b"",
        reach: float = MAX_DECLARATION,
        names: str = "",
    ) -> None:
        """In a text that starts with `opening`, it lies between `lead` and `tail`. All four are verbose.

        The first starts within `reach` bytes. Others may then follow anywhere, as when files are joined,
        unless `lead` is anchored. One whose match ends where the bytes do is unfinished.

        `names` are those that its readers prefer, such as `ANSI=windows-1252`. A charset's first is written.
        """
        self.opening = lazy(rb"(?:\xef\xbb\xbf)?" + opening, re.VERBOSE)
        self.pattern = lazy(rb"%s (?P<label> %s ) %s" % (lead, label, tail), re.VERBOSE)
        self.reach = reach
        self.recurs = not lead.startswith(rb"\A")
        if not self.recurs:
            self.longest_lead = max(self.longest_lead, int(reach))
        self._names = [pair.encode().split(b"=") for pair in f"{names} utf-8=UTF-8".split()]

    def read(self, text: bytes) -> Label | None:
        return Label.found_in_ascii(self._usual_name(text))

    def write(self, text: bytes, charset: Charset) -> bytes:
        """A label that names `charset` already keeps its spelling."""
        named = lookup(self._usual_name(text).decode("latin-1"))
        if named and named.name == charset.name:
            return text
        name = charset.name.encode()
        return next((own for own, usual in self._names if usual == name), name)

    def _usual_name(self, text: bytes) -> bytes:
        return next((usual for own, usual in self._names if own.lower() == text.lower()), text)


class _Loose(Declaration):
    """Unless it names a charset it may be something else, and so it stays."""

    #: Emacs, Ruby and Python have many names of their own, such as `iso-latin-1` and `eucJP-ms`.
    _LIKE_A_NAME = lazy(rb"(?i)\b(?:iso-|euc|koi8|cp[0-9]|latin-[0-9]|(?:shift.|s)jis)")

    def write(self, text: bytes, charset: Charset) -> bytes:
        is_a_name = lookup(text.decode()) or self._LIKE_A_NAME.search(text)
        return super().write(text, charset) if is_a_name else text


class _Unread(Declaration):
    """It is vague, or only repeats what an earlier label says, so it is rewritten but not read."""

    def read(self, text: bytes) -> Label | None:
        return None


class _OfxHeader(Declaration):
    """The rest of OFX 1's header, from the value of ENCODING. Then comes CHARSET, which is a code page."""

    _VALUES = lazy(rb"(?P<encoding>[-\w]+?)(?P<between>\s*CHARSET: ?)(?P<page>[-\w]+?)(?=\s|COMPRESSION|\Z)")

    def read(self, text: bytes) -> Label | None:
        values = self._VALUES.match(text)
        if values is None:
            return None
        if values["encoding"].upper() in (b"UTF-8", b"UNICODE"):
            return Label(UTF_8)
        page = values["page"]
        if page in (b"1252", b"8859-1"):  # Programs write these whatever they send.
            return Label.parse(b"iso-8859-1")
        return Label.found_in_ascii(b"cp" + page if page.isdigit() else page)

    def write(self, text: bytes, charset: Charset) -> bytes:
        values = self._VALUES.match(text)
        if values is None or self.read(text) == Label(charset):
            return text
        page = charset.name.removeprefix("windows-").encode()
        new = (b"UTF-8", b"NONE") if charset is UTF_8 else (b"USASCII", page)
        return values["between"].join(new) + text[values.end() :]


class _Msh18(_Unread):
    """An element of HL7 in XML. A template's placeholder, such as `${charset}`, stays."""

    longest_lead = 64
    _NAME = lazy(rb"\s*+\w[-\w\s/~]*+")

    def write(self, text: bytes, charset: Charset) -> bytes:
        names = HL7_NAMES.get(charset.name, b"").strip(b"~").split(b"~")
        return names[0] if self._NAME.fullmatch(text) else text


class _VcardParameters(Declaration):
    """The parameters of one property. A value that is spelt in ASCII keeps its bytes, and so its label."""

    longest_lead = 64
    _CHARSET = lazy(rb"(?is)(?!.*(?:BASE64|ENCODING=B\b))(?:.*; *)?CHARSET=\x22?([-\w]+)")
    #: A long line goes on after a line end and a space, which may stand anywhere (RFC 6350 §3.2).
    _FOLD = lazy(rb"\r?\n[ \t]")

    def read(self, text: bytes) -> Label | None:
        found = self._CHARSET.match(self._FOLD.sub(b"", text))
        return Label.found_in_ascii(found[1]) if found else None

    def is_quoted(self, text: bytes) -> bool:
        """Whether the value is in quoted-printable, and so the label says nothing of the text around it."""
        return b"QUOTED-PRINTABLE" in self._FOLD.sub(b"", text).upper()

    def write(self, text: bytes, charset: Charset) -> bytes:
        found = self._CHARSET.match(self._FOLD.sub(b"", text))
        if found is None or self.is_quoted(text) or (name := super().write(found[1], charset)) == found[1]:
            return text
        return found.string[: found.start(1)] + name.upper() + found.string[found.end(1) :]


_OF_WINDOWS = range(1250, 1259)
#: Interpreters and gettext lack some of the web's names, and take others for a smaller charset.
_CODE_PAGES = "cp866=IBM866 cp874=windows-874 cp932=Shift_JIS cp949=EUC-KR cp950=Big5 " + " ".join(
    f"cp{page}=windows-{page}" for page in _OF_WINDOWS
)
_START = rb"\A (?:\xef\xbb\xbf)?"
_COMMENT = rb"""(?:[\#;%]|/[*/]|--|[.']\\")"""
# XML allows no space before its declaration, but templates leave some and parsers skip it.
XML = Declaration(
    rb"\s*+ <\?xml",
    _START + rb"""\s*+ <\?xml \s [^>]*? encoding \s*+ = \s*+ ["']""",
    rb"""[^"'>\x80-\xff]{1,400}""",
)
MSH_18 = _Msh18(rb"\s*+ <", rb"<(?:\w{1,8}+:)?MSH\.18>", rb"[\t\n\r -;=-~]{1,400}+", rb"(?=<|\Z)", _FAR)
CSS = Declaration(rb"@charset", _START + rb"""@charset [ ] ["']""", rb"""[^"';\x80-\xff]{1,400}""")
OFX = _OfxHeader(rb"\s*+ OFXHEADER:", rb"OFXHEADER: [^<]{0,999}? ENCODING: [ ]?+", rb"[^<\x80-\xff]{1,400}")
VCARD = _VcardParameters(
    rb"\s*+ (?i: BEGIN:V(?:CARD|CALENDAR) )",
    rb"[\r\n] [-\w.]{1,60}+ ;",
    rb"(?: [ -9;-~] | \r?\n[ \t] | [\r\n]{1,2}\Z ){1,400}",  # Up to the colon, over any fold.
    reach=inf,
)
#: A comment in the first two lines, as Python, Ruby and groff read it. Emacs adds the kind of line end.
_CODING = _Loose(
    rb"\s*+" + _COMMENT,
    rb"\A (?: \xef\xbb\xbf | [^\n]*+ \n )?? [ \t]*+ %s [^\n]*? (?i:coding) [ ]*+ [:=] [ \t]*+" % _COMMENT,
    rb"(?! (?i:us-ascii) ) [-\w.]{1,400}?",  # With that name, Ruby takes escapes for bytes.
    rb"(?: -unix | -dos | -mac )? (?![-\w.])",
    names=f"{_CODE_PAGES} macroman=macintosh maccyrillic=x-mac-cyrillic",
)
#: Vim has its own, which often stands under that.
_VIM = _Unread(
    rb"\s*+" + _COMMENT,
    rb"\A [^\n]*+ \n [ \t]*+ %s (?> [^\n]*? \b vim?: ) [^\n]*? fileencoding=" % _COMMENT,
    rb"[-\w]{1,400}",
    names=_CODE_PAGES,
)
#: The header of a gettext catalogue is the entry with no name. It may follow a long list of translators.
_GETTEXT = _Loose(
    rb"\s*+ (?:[\#]|msgid)",
    rb"""msgid [ ]++ "" \s++ msgstr (?: \s*+ ["\#] [^\r\n]{0,1000}+ ){0,40}?
         \s*+ " (?: (?:Content-Type:)? [ ]*+ text/plain; [ ]*+ )? charset=""",
    rb"[-\w.]{1,400}",
    reach=_FAR,
    names=_CODE_PAGES,
)
#: It counts in the preamble, outside comments. A router's log, with its `%SYS-5`, is not searched.
_LATEX = Declaration(
    rb"\s*+ (?: \\document | (?> (?: % (?![A-Z_]++-) .*+ \s*+ )+ ) (?: \\ | \Z ) )",
    rb"\A (?: [^%\\]++ | %[^\r\n]*+ | \\ (?!begin\{document) )*? (?<!\w) \\usepackage \[",
    rb"[-\w]{1,20}+",
    rb"(?: \] \{inputen[cx]\} | (?: \] [{a-z]{0,9} )? \Z )",
    reach=_FAR,
    names="utf8=UTF-8 utf8x=UTF-8 ascii=US-ASCII latin1=ISO-8859-1 latin2=ISO-8859-2 latin5=ISO-8859-9 "
    f"latin9=ISO-8859-15 koi8-r=KOI8-R koi8-u=KOI8-U applemac=macintosh {_CODE_PAGES} ansinew=windows-1252",
)
#: Its ANSI and IBMPC are the code pages of whichever computer wrote it.
_GEDCOM = _Unread(
    rb"0 [ ] HEAD",
    rb"\A (?s:.)*? [\r\n] [ \t]*+ 1 [ ] CHAR [ ]",
    rb"[ -~]{1,40}",
    reach=_FAR,
    names="UTF-8=UTF-8 ANSI=ISO-8859-1 ANSI=windows-1252 IBMPC=cp437 ASCII=US-ASCII UNICODE=UTF-16LE",
)
_POSTGRESQL = Declaration(
    rb"-- \s++ --[ ]PostgreSQL[ ]database",
    rb"\n SET [ ] client_encoding [ ] = [ ] '",
    rb"[-\w]{1,20}",
    names="UTF8=UTF-8 KOI8R=KOI8-R KOI8U=KOI8-U UHC=EUC-KR WIN866=IBM866 WIN874=windows-874 WIN874=TIS-620 "
    + " ".join(f"WIN{page}=windows-{page}" for page in _OF_WINDOWS),
)
IN_PLAIN_TEXT = (CSS, OFX, VCARD, _CODING, _VIM, _GETTEXT, _LATEX, _GEDCOM, _POSTGRESQL)
#: Matches the first packet of a text that may be one of those, or XML with a BOM.
MAY_LABEL_ITSELF = lazy(
    rb"""
      \xef\xbb\xbf \s*+ <\?xml
    | [\xef\xbb\xbf\s]*+ (?: %s | (?i:BEGIN:V) | OFXHEADER | msgid | @charset | \\document | 0[ ]HEAD )
    | (?P<begun> \xef\xbb\xbf \s*+ <[?xm]{0,3} \Z
               | [\xef\xbb\xbf\s]*+ (?: [-/] | [.']\\? | 0(?:[ ]H?E?A?)? | [@BbOm\\][:A-Za-z]{0,8} )? \Z )
    """
    % _COMMENT,
    re.VERBOSE,
)
#: A value in quoted-printable ends where a line starts, but for a fold or after a soft line break.
_AFTER_QUOTED = lazy(rb"(?<=[\r\n])(?<!=[\r\n])(?<!=\r\n)\S")
#: What conversion could change, and quoted-printable should not have: a character of UTF-8, or one byte.
_UNQUOTED = lazy(
    rb"[\xc0-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf7][\x80-\xbf]{3}|[\x1b\x80-\xff]"
)


@lru_cache(maxsize=64)  # A sender has few labels, and may repeat them on every line.
def restated(declaration: Declaration, text: bytes, charset: Charset | None) -> tuple[Label | None, bytes]:
    """What the text of a label says, and that text once it names `charset`, if there is one."""
    return declaration.read(text), declaration.write(text, charset) if charset else text


def declared_label(opening: bytes, declarations: Sequence[Declaration] = (XML,)) -> Label | None:
    """What the opening of a text of these kinds says by its first known label. A BOM outranks that."""
    relabeller = Relabeller(declarations, is_utf8=False)
    relabeller.take(opening, False, None, stops=True)
    return relabeller.under[0] or relabeller.label_of_raw_bytes


class Relabeller:
    """Rewrites the declarations in one text, which comes in pieces. Only an unfinished label waits."""

    def __init__(self, declarations: Sequence[Declaration], is_utf8: bool = True) -> None:
        """Unless the text `is_utf8`, it is yet to be read by its labels."""
        #: Those that may yet be found, each with the offset before which it must start.
        self._declarations = {each: each.reach for each in declarations}
        #: The text has a label that speaks for all of it, as a `coding:` comment does.
        self._is_one_file = False
        #: The label that the text is under from here on, and the charset that it was made to name.
        self.under: tuple[Label | None, Charset | None] = (None, UTF_8)
        #: The label of the first value in quoted-printable that has bytes outside ASCII.
        self.label_of_raw_bytes: Label | None = None
        self._is_utf8 = is_utf8
        #: The last of what it has taken, as that came, and the offset at which that starts.
        self._before = b""
        self._offset = 0
        #: The index in that from which labels are yet to be looked for.
        self._searched = 0
        #: The label of the value in quoted-printable that the text is in.
        self._quoted: Label | None = None

    def skip(self, data: bytes) -> bool:
        """Pass over `data` if it can have no label. Most texts that open with a comment have none."""
        return not self._declarations

    def take(self, data: bytes, final: bool, charset: Charset | None, stops: bool) -> tuple[bytes, bytes]:
        """Returns the start of `data` with its labels naming `charset`, and the rest, to be given again.

        If it `stops`, it goes no further than a label that changes what the text is `under`.
        """
        text = self._before + data
        copied = len(self._before)
        end = len(text)
        was_under = self.under
        pieces: list[bytes] = []
        if self._declarations:
            edits = self._edits(text, copied, final, charset)
        else:
            edits = self._edits_in_markup(text, end, final, charset)
        for start, stop, new in edits:
            if new is None:
                end = max(start, copied)
                break
            # The start of a long declaration may have left already, where that was sure not to change.
            pieces += (text[copied:start], new) if start >= copied else (new[copied - start :],)
            copied = stop
            if stops and self.under != was_under:
                end = stop
                break
        pieces.append(text[copied:end])
        forgotten = self._forget(text, end)
        self._before = text[forgotten:end]
        self._offset += forgotten
        self._searched -= forgotten
        return b"".join(pieces), text[end:]

    def _edits(self, text: bytes, at: int, final: bool, charset: Charset | None) -> Iterator[Edit]:
        """Those from `at` on, in order. Any may be the last to be asked for, so each is noted first."""
        self._is_utf8 |= not self._offset and text.startswith(UTF_8.bom) and bool(self._possible(text, 0))
        while True:
            if self._quoted:
                self._searched = at = yield from self._quote_value(text, at, final, self._quoted, charset)
            found = self._find(text, at)
            if found is None:
                break
            declaration, match = found
            start, at = match.span("label")
            yield from self._edits_in_markup(text, start, True, charset)
            if match.end() == len(text) and not final:
                yield start, at, None
                return
            self._searched = at
            self._declarations[declaration] = inf if declaration.recurs else 0
            label, new = restated(declaration, match["label"], charset)
            if label and declaration is VCARD and VCARD.is_quoted(match["label"]):
                self._quoted = label
            elif label:
                self._is_one_file = not declaration.recurs or declaration is _POSTGRESQL
                self._enter(label, charset)
            yield start, at, new
        yield from self._edits_in_markup(text, len(text), final, charset)

    def _edits_in_markup(self, text: bytes, end: int, final: bool, charset: Charset | None) -> Iterator[Edit]:
        """For a subclass that knows XML: its labels before `end`."""
        return iter(())

    def _enter(self, label: Label | None, charset: Charset | None) -> None:
        self.under = (Label(UTF_8) if self._is_utf8 else label, charset)

    def _find(self, text: bytes, start: int) -> tuple[Declaration, re.Match[bytes]] | None:
        """The first declaration whose label starts at `start` or later."""
        found = None
        earliest = len(text)
        first = 1 if self._offset else 0  # An anchor must not take what is kept for the start of the text.
        for declaration, reach in self._possible(text, start).items():
            for match in declaration.pattern.finditer(text, max(start - declaration.longest_lead, first)):
                if (at := match.start("label")) >= start:
                    if at < earliest and self._offset + at < reach:
                        found, earliest = (declaration, match), at
                    break
        return found

    def _possible(self, text: bytes, start: int) -> dict[Declaration, float]:
        """Those still within reach. Once the opening is forgotten, only those that fitted it are left."""
        return {
            each: reach
            for each, reach in self._declarations.items()
            if self._offset + start < reach and (self._offset or each.opening.match(text, 0, MAX_DECLARATION))
        }

    def _quote_value(
        self, text: bytes, start: int, final: bool, label: Label, charset: Charset | None
    ) -> Generator[Edit, None, int]:
        """A quoted value keeps its label, so its raw bytes are quoted too, which no conversion changes.

        Returns where the value ends.
        """
        after = _AFTER_QUOTED.search(text, start)
        end = whole = after.start() if after else len(text)
        if after:
            self._quoted = None
        elif self._is_utf8:  # Half a character cannot be quoted yet.
            whole = start + codecs.utf_8_decode(text[start:], "replace", final)[1]
        for raw in _UNQUOTED.finditer(text, start, whole):
            self.label_of_raw_bytes = self.label_of_raw_bytes or label
            character = raw[0].decode(errors="surrogateescape")
            if charset and (not self._is_utf8 or label.charset.speller.spell(character)):
                data = label.charset.encode(character) if self._is_utf8 else raw[0]
                yield *raw.span(), b"=" + data.hex("=").upper().encode()
        if whole < end:
            yield whole, end, None
        return end

    def _forget(self, text: bytes, end: int) -> int:
        """How much of `text[:end]` no later declaration could start in."""
        if self._offset + end < MAX_DECLARATION:
            return 0
        self._declarations = self._possible(text, end)
        return max(end - 1 - max((each.longest_lead for each in self._declarations), default=0), 0)
