"""XML documents in a stream of text. Each is read in the charset that it declares, and then says the new one.

    <?xml version="1.0" encoding="GBK"?><a>D6 D0</a>    ->    <?xml version="1.0" encoding="utf-8"?><a>中</a>

A declaration counts where a document may start, and not in a section, which is CDATA or a comment.
`labels.py` has the stage that drives this.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ..charsets import UTF_8, Charset
from ..detection.declarations import MSH_18, XML, Declaration
from ..detection.prior import Label
from ..detection.relabeller import Edit, Relabeller, restated
from ..guard.scanner import DECLARATION_BEGUN
from ..patterns import Cue, lazy

_QUESTION_MARK = ord("?")
_DECLARATION = Cue(_QUESTION_MARK, rb"<\?xml\s[\t\n\r\x20-;=?-~]{0,1000}+(?:>|\Z)", place=1, after=b"<")
_SECTION_START = lazy(rb"<!(?:\[CDATA\[|--)")
_SECTION_ENDS = {b"<![CDATA[": b"]]>", b"<!--": b"-->"}
#: A run of whole sections with no `?>` in them. A regex runs far quicker to one byte than to any of a set.
_HARMLESS_SECTIONS = lazy(
    rb"""
    (?> (?: [^!]*+ (?: (?<=<) !\[CDATA\[  [^>]*+ (?: (?<!\]\]) (?<!\?) > [^>]*+ )* (?<=\]\]) >
                     | (?<=<) !-- (?!-?>) [^>]*+ (?: (?<!--)   (?<!\?) > [^>]*+ )* (?<=--)   >
                     | (?<!<) ! ) )* )
    """,
    re.VERBOSE,
)
#: A control that XML forbids is framing. So the section before it belongs to a document that was cut short.
_AFTER_FRAMING = lazy(rb"[\0-\x08\x0b\x0c\x1c-\x1f][^<]*+\Z")
#: So many bytes hold the start of any markup, and show what stands before a declaration.
_LEAD = 30
#: A section may start that far before a `<` that came last, and has its own lead.
_KEPT = 2 * _LEAD + 1
#: The end of an element, though the start of a long name may be out of sight.
_END_TAG = lazy(rb"(?:(?:</|\A)[^<>!\s]*+|/)>\Z")
#: `encoding` must follow the version.
_WITHOUT_ENCODING = lazy(rb"""<\?xml\s++version\s*+=\s*+["'][^"'>]*+(?P<quote>["'])(?P<space>\s*+)(?=[s?])""")
_BEFORE_LABEL = lazy(rb"""encoding\s*+=\s*+["']""")
#: Each of these is found by its rarest byte, which is several times quicker than `in`.
_ANY_SECTION = Cue(ord("!"), rb"<!", place=1, after=b"<")
_ANY_MSH_18 = Cue(ord("H"), rb"MSH\.18>", place=2, after=b"S")
_ANY_BOM = Cue(UTF_8.bom[1], UTF_8.bom, place=1, after=UTF_8.bom[:1])


class Documents(Relabeller):
    """Finds the labels of XML by the markup around them, among the `declarations` that its base finds."""

    def __init__(
        self, declarations: Sequence[Declaration] = (), is_utf8: bool = True, before: bytes | None = None
    ) -> None:
        """`before` is the last bytes that have passed. It is None for a text that is known to be XML."""
        super().__init__(declarations, is_utf8)
        self._before = before or b""
        #: A stream is wrapped at its first `<?`. To be the same at any split, it looks little further back.
        self._has_begun = before is None
        #: Until a declaration has counted, HL7's element is ordinary text.
        self._is_xml = before is None
        #: What ends the section that the stream is in, if it is in one.
        self._section_end = b""

    @property
    def expects_labels(self) -> bool:
        return self._is_xml or super().expects_labels

    def skip(self, data: bytes) -> bool:
        if self._has_begun or self._declarations or _QUESTION_MARK in data:
            return False
        self._before = (self._before + data[-_KEPT:])[-_KEPT:]
        return True

    def _edits_in_markup(self, text: bytes, end: int, final: bool, charset: Charset | None) -> Iterator[Edit]:
        if self._is_one_file:  # A program may well have a document in a string.
            self._searched = end
            return
        text = text[:end]
        if not self._has_begun:
            instruction = DECLARATION_BEGUN.search(text, self._searched) if _QUESTION_MARK in text else None
            self._has_begun = instruction is not None
            self._searched = max((instruction.start() if instruction else end - 1) - _LEAD, self._searched)
        count = 0
        while self._has_begun:
            declaration = _DECLARATION.search(text, self._searched)
            start = declaration.start() if declaration else len(text)
            if self._is_xml and _ANY_MSH_18.search(text[self._searched : start]):
                yield from self._edit_msh_18(text, start, final, self.under[1] if self.under[0] else charset)
            self._follow_sections(text, start)
            if declaration is None:
                self._searched = max(self._searched, start - _LEAD - 1)
                return
            before = text[max(start - _LEAD, 0) : start].rjust(_LEAD, b"\n")
            lead = _lead(before)
            if not lead or (self._section_end and not _AFTER_FRAMING.search(before)):
                self._searched = start + 1
                continue
            old = declaration[0]
            if not old.endswith(b">"):
                self._searched = start
                if not final:
                    yield start + _label_start(old, charset), len(text), None
                return
            label, new = _redeclared(old, charset)
            self._enter(Label(UTF_8) if lead.startswith(UTF_8.bom) else label, charset)
            self._section_end = b""
            self._is_xml = True
            self._searched = declaration.end()
            yield start, self._searched, new
            count += 1
            if count == 2 and (texts := _between_repeats(declaration, lead)):
                # Short documents come by the hundred, so a run of them is done at the speed of `join`.
                self._searched = len(text) - len(texts[-1])
                yield declaration.end(), self._searched, (lead + new).join([*texts[:-1], b""])

    def _edit_msh_18(self, text: bytes, end: int, final: bool, charset: Charset | None) -> Iterator[Edit]:
        for element in MSH_18.pattern.finditer(text, self._searched, end + 1):
            self._follow_sections(text, element.start())
            if not self._section_end:
                self._searched = element.start()  # It is found again if it is unfinished.
                _, new = restated(MSH_18, element["label"], charset)
                yield *element.span("label"), new if final or element.end() < len(text) else None
                self._searched = element.end()

    def _forget(self, text: bytes, end: int) -> int:
        forgotten = max(self._searched - _LEAD, 0)
        return min(forgotten, super()._forget(text, end)) if self._declarations else forgotten

    def _follow_sections(self, data: bytes, end: int) -> None:
        while self._section_end or data.find(b"!", self._searched, end) >= 0:
            if self._section_end:
                at = data.find(self._section_end, self._searched, end)
                if at < 0:
                    return
                self._searched = at + len(self._section_end)
                self._section_end = b""
            self._searched, section = _next_section(data, self._searched, end)
            if section is None:
                return
            self._searched = section.end()
            self._section_end = _SECTION_ENDS[section[0]]


def _lead(before: bytes) -> bytes:
    """The end of `before` that shows that a document may start after it. It is empty if none may.

    Logs, mail and manuals put spaces before a declaration that they only mention, as after `->` or in an
    indent. So spaces count only after the end of a document, a BOM or framing, or at the start.
    """
    text = before.rstrip()
    space = before[len(text) :]
    if text.endswith(UTF_8.bom):
        return UTF_8.bom + space
    if text[-1:] < b" " or (text.endswith(b">") and not space.startswith(b" ")):
        return text[-1:] + space
    if tag := _END_TAG.search(text):
        return tag[0] + space
    return space[-1:].strip(b" ")


def _next_section(data: bytes, start: int, end: int) -> tuple[int, re.Match[bytes] | None]:
    """Where the harmless sections end, and the start of the next section, which is open or may quote."""
    harmless = _HARMLESS_SECTIONS.match(data, start, end)
    assert harmless
    return harmless.end(), _SECTION_START.search(data, harmless.end(), end)


def _between_repeats(declaration: re.Match[bytes], lead: bytes) -> list[bytes]:
    """What follows a declaration, split where it recurs after the same lead.

    There is nothing if anything else before the last of them needs a closer look.
    """
    data = declaration.string
    texts = data[declaration.end() :].split(lead + declaration[0])
    between = b"".join(texts[:-1])
    if DECLARATION_BEGUN.search(between) or _ANY_MSH_18.search(between) or not declaration[0].endswith(b"?>"):
        return []
    if lead.isspace() and _ANY_BOM.search(between):  # It may stand before that lead.
        return []
    last = len(data) - len(texts[-1])
    if _ANY_SECTION.search(between) and _next_section(data, declaration.end(), last)[1]:
        return []
    return texts


def _label_start(unfinished: bytes, charset: Charset | None) -> int:
    """How much of a declaration is sure to leave as it came."""
    found = _BEFORE_LABEL.search(unfinished)
    if found is None and charset is not UTF_8:
        found = _WITHOUT_ENCODING.match(unfinished)
    return found.end() if found else len(unfinished)


@lru_cache(maxsize=64)  # Most senders have only one.
def _redeclared(declaration: bytes, charset: Charset | None) -> tuple[Label | None, bytes]:
    """The label of a declaration, and the declaration once that names `charset`."""
    if found := XML.pattern.match(declaration):
        label, name = restated(XML, found["label"], charset)
        return label, declaration[: found.start("label")] + name + declaration[found.end() :]
    # To a parser, a declaration that names no charset means UTF-8.
    version = _WITHOUT_ENCODING.match(declaration)
    if version is None or charset is None or charset is UTF_8 or b"encoding" in declaration:
        return None, declaration
    # The other kind of quotation mark could end a string or a field of CSV that the document stands in.
    encoding = b"encoding=" + version["quote"] + charset.name.encode() + version["quote"]
    form = b"%s%s %s" if version["space"] else b"%s %s%s"
    return None, form % (version[0], encoding, declaration[version.end() :])
