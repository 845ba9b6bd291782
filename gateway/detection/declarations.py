"""The one table of ways in which a text states its own charset, but for HTML's meta tag.

Each says where its label stands, how to read it, and how to make it name another charset. `relabeller.py`
finds them in a text.
"""

import re
from math import inf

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
#: A template has code or a variable in the label's place, such as `<?= $charset ?>` or `{{ charset }}`.
PLACEHOLDER = lazy(rb"<\?|[{\[$%#@]")


class Declaration:
    """A label that is one word. Even an unknown one is rewritten, but a template's placeholder stays."""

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
        covers_the_file: bool = False,
    ) -> None:
        """In a text that starts with `opening`, it lies between `lead` and `tail`. All four are verbose.

        The first starts within `reach` bytes. Others may then follow anywhere, as when files are joined,
        unless `lead` is anchored. One whose match ends where the bytes do is unfinished.

        An anchored one `covers_the_file`, so that no XML declaration inside that counts. Others may too.

        `names` are those that its readers prefer, such as `ANSI=windows-1252`. A charset's first is written.
        """
        self.opening = lazy(rb"(?:\xef\xbb\xbf)?" + opening, re.VERBOSE)
        self.pattern = lazy(rb"%s (?P<label> %s ) %s" % (lead, label, tail), re.VERBOSE)
        self.reach = reach
        self.recurs = not lead.startswith(rb"\A")
        self.covers_the_file = covers_the_file or not self.recurs
        if not self.recurs:
            self.longest_lead = max(self.longest_lead, int(reach))
        self._names = [pair.encode().split(b"=") for pair in f"{names} utf-8=UTF-8".split()]

    def read(self, text: bytes) -> Label | None:
        return Label.found_in_ascii(self._usual_name(text))

    def write(self, text: bytes, charset: Charset) -> bytes:
        """A label that names `charset` already keeps its spelling."""
        named = lookup(self._usual_name(text).decode("latin-1"))
        if (named and named.name == charset.name) or PLACEHOLDER.search(text):
            return text
        name = charset.name.encode()
        return next((own for own, usual in self._names if usual == name), name)

    def is_quoted(self, text: bytes) -> bool:
        """Whether it labels only a value in quoted-printable, and so says nothing of the text around that."""
        return False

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
    """An element of HL7 in XML. An empty one stays so."""

    longest_lead = 64

    def write(self, text: bytes, charset: Charset) -> bytes:
        names = HL7_NAMES.get(charset.name, b"").strip(b"~").split(b"~")
        return text if text.isspace() or PLACEHOLDER.search(text) else names[0]


class _VcardParameters(Declaration):
    """The parameters of one property. A value that is spelt in ASCII keeps its bytes, and so its label."""

    longest_lead = 64
    _CHARSET = lazy(rb"(?is)(?!.*(?:BASE64|ENCODING=B\b))(?:.*; *)?CHARSET=\x22?([-\w]+)")
    #: A long line goes on after a line end and a space, which may stand anywhere (RFC 6350 §3.2).
    FOLD = lazy(rb"\r?\n[ \t]")

    def read(self, text: bytes) -> Label | None:
        found = self._CHARSET.match(self.FOLD.sub(b"", text))
        return Label.found_in_ascii(found[1]) if found else None

    def is_quoted(self, text: bytes) -> bool:
        return b"QUOTED-PRINTABLE" in self.FOLD.sub(b"", text).upper()

    def write(self, text: bytes, charset: Charset) -> bytes:
        found = self._CHARSET.match(self.FOLD.sub(b"", text))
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
    rb"""\A (?: \xef\xbb\xbf | [^\n]*+ \n )?? [ \t]*+ %s [^\n]*?
        (?i: (?: en | (?<![a-z]) ) coding ) [ ]*+ [:=] [ \t]*+"""
    % _COMMENT,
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
    covers_the_file=True,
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
