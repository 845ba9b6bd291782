"""XML documents in a stream of text. Each is read in the charset that it declares, and then says the new one.

    <?xml version="1.0" encoding="GBK"?><a>D6 D0</a>    ->    <?xml version="1.0" encoding="utf-8"?><a>中</a>

A declaration counts where a document may start, and not in a section, which is CDATA or a comment.
"""

import re
from collections.abc import Iterator

from ..charsets import UTF_8, Charset
from ..detection.declarations import MSH_18, XML, Declaration, declared_label
from ..detection.prior import Label
from ..guard.scanner import DECLARATION_BEGUN
from ..patterns import Cue, lazy
from .labels import ReaderFor, Relabelling
from .stage import Stage, Untouched

_DECLARATION = Cue(ord("?"), rb"<\?xml\s[\t\n\r\x20-;=?-~]{0,1000}+(?:>|\Z)", place=1, after=b"<")
_MSH_18 = lazy(rb"<(?:\w{1,8}+:)?MSH\.18>[\t\n\r -;=-~]{0,200}+(?:(?=<)|\Z)")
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
#: The end of an element, though the start of a long name may be out of sight.
_END_TAG = lazy(rb"(?:(?:</|\A)[^<>!\s]*+|/)>\Z")
#: `encoding` must follow the version.
_WITHOUT_ENCODING = lazy(rb"""<\?xml\s++version\s*+=\s*+["'][^"'>]*+(?P<quote>["'])(?P<space>\s*+)(?=[s?])""")
_BEFORE_LABEL = lazy(rb"""encoding\s*+=\s*+["']|MSH\.18>""")
#: Each of these is found by its rarest byte, which is several times quicker than `in`.
_ANY_SECTION = Cue(ord("!"), rb"<!", place=1, after=b"<")
_ANY_MSH_18 = Cue(ord("H"), rb"MSH\.18>", place=2, after=b"S")
_ANY_BOM = Cue(UTF_8.bom[1], UTF_8.bom, place=1, after=UTF_8.bom[:1])


class Documents(Relabelling):
    def __init__(
        self,
        inner: Stage,
        before: bytes,
        target: Charset | None = None,
        reader_for: ReaderFor | None = None,
        offset: int = 0,
    ) -> None:
        """`before` is the last bytes that `inner` has had."""
        super().__init__(inner, target, reader_for, offset)
        #: The last that `inner` has had, and the index in that from which markup is yet to be looked for.
        self._before = before[-2 * _LEAD :].rjust(2 * _LEAD, b"\n")
        self._searched = _LEAD
        #: A stream is wrapped at its first `<?`. To be the same at any split, it looks little further back.
        self._has_begun = False
        #: Until a declaration has counted, HL7's element is ordinary text.
        self._is_xml = False
        #: What ends the section that the stream is in, if it is in one.
        self._section_end = b""
        #: The label of the document that the stream is in, and the charset that it leaves in.
        self._labels: tuple[Label | None, Charset | None] | None = None if self._follower else (None, target)
        #: The last declaration, whether it had a BOM, and its target. Most senders have only one.
        self._last: tuple[bytes, bool, Charset | None] | None = None
        self._relabelled = b""

    @classmethod
    def in_utf8(cls, target: Charset) -> "Documents":
        """A stage that only relabels, and is given a text that is known to be XML, from its start."""
        documents = cls(Untouched(), b"", target)
        documents._has_begun = documents._is_xml = True
        return documents

    def _take_text(self, target: Charset | None, is_over: bool) -> bytes:
        data = self._before + self._input
        copied = len(self._before)
        end = len(data)
        pieces: list[bytes] = []
        documents = 0
        for match, lead in self._find_labels(data):
            old = match[0]
            start = match.start()
            self._searched = match.end()
            new = self._declare(match, lead, target) if lead else self._rewrite_msh_18(match)
            if new is None:
                if self._next_reader or not is_over:
                    end = max(start + _label_start(old, target), copied)
                self._searched = start
                break
            if new != old:
                self._has_relabelled = True
                pieces += (data[copied:start], new[max(copied - start, 0) :])
                copied = match.end()
            documents += bool(lead)
            if lead and documents == 2 and (texts := _between_repeats(match, lead)):
                # Short documents come by the hundred, so a run of them is done at the speed of `join`.
                pieces += (data[copied : match.end()], (lead + new).join([*texts[:-1], b""]))
                copied = self._searched = len(data) - len(texts[-1])
        pieces.append(data[copied:end])
        self._offset += end - len(self._before)
        self._before = data[self._searched - _LEAD : end]
        self._searched = _LEAD
        self._input = data[end:]
        return b"".join(pieces)

    def _find_labels(self, data: bytes) -> Iterator[tuple[re.Match[bytes], bytes]]:
        """Each declaration that counts, with its lead, and each of HL7's elements, which have none."""
        if not self._has_begun:
            instruction = DECLARATION_BEGUN.search(data)
            self._has_begun = instruction is not None
            first = instruction.start() if instruction else len(data) - 1
            self._searched = max(first - _LEAD, _LEAD)
        while self._has_begun:
            declaration = _DECLARATION.search(data, self._searched)
            end = declaration.start() if declaration else len(data)
            if self._is_xml and _ANY_MSH_18.search(data[self._searched : end]):
                for element in _MSH_18.finditer(data, self._searched, end + 1):
                    self._follow_sections(data, element.start())
                    if not self._section_end:
                        yield element, b""
            self._follow_sections(data, end)
            if declaration is None:
                self._searched = max(self._searched, end - _LEAD - 1)
                return
            self._searched = end + 1
            before = data[end - _LEAD : end]
            lead = _lead(before)
            if lead and (not self._section_end or _AFTER_FRAMING.search(before)):
                self._section_end = b""
                yield declaration, lead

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

    def _rewrite_msh_18(self, match: re.Match[bytes]) -> bytes | None:
        """None means that it is unfinished."""
        if match.end() == len(match.string):
            return None
        return _with_label(match[0], MSH_18, self._target or self.inner.legacy_charset)

    def _declare(self, match: re.Match[bytes], lead: bytes, target: Charset | None) -> bytes | None:
        """What is to stand for a declaration. It is None if that is unfinished, or needs another reader."""
        old = match[0]
        has_bom = lead.startswith(UTF_8.bom)
        if (old, has_bom, target) == self._last:
            return self._relabelled
        if not old.endswith(b">"):
            return None
        label = Label(UTF_8) if has_bom else declared_label(old)
        labels = (label if self._reader_for else None, target)
        if labels != self._labels:
            self._labels = labels
            self._last = None
            index = match.start() + _label_start(old, target) - len(self._before)
            self._change_reader(label, self._offset + max(index, 0))
            if self._next_reader:
                return None
        self._is_xml = True
        self._last = (old, has_bom, target)
        self._relabelled = _with_label(_with_encoding(old, target), XML, target)
        return self._relabelled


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


def _label_start(markup: bytes, target: Charset | None) -> int:
    """How much of it is sure to leave as it came."""
    found = _BEFORE_LABEL.search(markup)
    if found is None and target is not UTF_8:
        found = _WITHOUT_ENCODING.match(markup)
    return found.end() if found else len(markup.removesuffix(b">"))


def _with_label(markup: bytes, declaration: Declaration, charset: Charset | None) -> bytes:
    match = declaration.pattern.match(markup)
    if match is None or charset is None:
        return markup
    return markup[: match.start("label")] + declaration.write(match["label"], charset) + markup[match.end() :]


def _with_encoding(declaration: bytes, charset: Charset | None) -> bytes:
    """To a parser, a declaration that names no charset means UTF-8."""
    version = _WITHOUT_ENCODING.match(declaration)
    if version is None or charset is None or charset is UTF_8 or b"encoding" in declaration:
        return declaration
    # The other kind of quotation mark could end a string or a field of CSV that the document stands in.
    encoding = b"encoding=" + version["quote"] + charset.name.encode() + version["quote"]
    form = b"%s%s %s" if version["space"] else b"%s %s%s"
    return form % (version[0], encoding, declaration[version.end() :])
