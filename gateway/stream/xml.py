"""XML documents in a stream of text. Each is read in the charset that it declares, and then says the new one.

    <?xml version="1.0" encoding="GBK"?><a>D6 D0</a>    ->    <?xml version="1.0" encoding="utf-8"?><a>中</a>

A declaration counts where a document may start, and not where CDATA or a comment quotes it.
"""

import re

from ..charsets import UTF_8, Charset
from ..detection.declarations import MSH_18, XML, Declaration, declared_label
from ..detection.prior import Label
from ..patterns import Cue, lazy
from .labels import ReaderFor, Relabelling
from .stage import Stage, Untouched

_DECLARATION_PATTERN = rb"<\?xml\s[\t\n\r\x20-;=?-~]{0,1000}+(?:>|\Z)"
_DECLARATION = Cue(ord("?"), _DECLARATION_PATTERN, place=1)
#: This tries every tag, so it is only for text that has HL7's element.
_DECLARATION_OR_MSH_18 = lazy(
    _DECLARATION_PATTERN + rb"|(?P<msh_18><(?:\w{1,8}+:)?MSH\.18>[\t\n\r -;=-~]{0,200}+(?:(?=<)|\Z))"
)
_SECTION_START = lazy(rb"<!(?:\[CDATA\[|--)")
#: A control that XML forbids ends a section too, since it is the framing after a document that was cut short.
_SECTION_ENDS = {
    b"<![CDATA[": lazy(rb"\]\]>|[\0-\x08\x0b\x0c\x1c-\x1f]"),
    b"<!--": lazy(rb"-->|[\0-\x08\x0b\x0c\x1c-\x1f]"),
}
#: Any section but one that plainly ends before the next tag.
_MAY_QUOTE = lazy(rb"<!(?:\[CDATA\[(?![^]<]*+\]\]>)|--(?![^-<]*+-->))")
#: So many bytes hold the start of any markup, and show what stands before a declaration.
_LEAD = 30
#: Before a document come a control, another document, a BOM or a long indent, and then perhaps spaces.
_BEFORE_A_DOCUMENT = lazy(rb"(?: (?P<bom>\xef\xbb\xbf) \s*+ | (?: [\0-\x1f>] | \A ) [ ]*+ ) \Z", re.VERBOSE)
#: `encoding` must follow the version.
_WITHOUT_ENCODING = lazy(rb"""<\?xml\s++version\s*+=\s*+["'][^"'>]*+["'](?P<space>\s*+)(?=[s?])""")
_BEFORE_LABEL = lazy(rb"""encoding\s*+=\s*+["']|MSH\.18>""")
#: Declarations that are closer together than this are worth counting.
_DENSE = 1 << 10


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
        #: What ends the CDATA or the comment that the stream is in.
        self._section_end: re.Pattern[bytes] | None = None
        #: The label of the document that the stream is in, and the charset that it leaves in.
        self._labels: tuple[Label | None, Charset | None] | None = None if self._follower else (None, target)
        #: The last declaration with its BOM, its target, and what it became. Most senders have only one.
        self._last: tuple[bytes, Charset | None] | None = None
        self._relabelled = b""

    @classmethod
    def in_utf8(cls, target: Charset) -> "Documents":
        """A stage that only relabels, and is given its text from the start."""
        documents = cls(Untouched(), b"", target)
        documents._has_begun = True
        return documents

    def _take_text(self, target: Charset | None, is_over: bool) -> bytes:
        data = self._before + self._input
        copied = len(self._before)
        end = len(data)
        pieces: list[bytes] = []
        previous = -_DENSE
        may_repeat = True
        labels = _DECLARATION_OR_MSH_18 if b"MSH.18>" in data else _DECLARATION
        while match := self._find_label(data, labels):
            start = match.start()
            new = self._rewrite(match, target)
            if new is None:
                if self._next_reader or not is_over:
                    end = max(start + _label_start(match[0], target), copied)
                self._searched = start
                break
            if new != match[0]:
                self._has_relabelled = True
                pieces += (data[copied:start], new[max(copied - start, 0) :])
                copied = match.end()
            if start - previous < _DENSE and may_repeat and not match.lastgroup:
                # Short documents come by the hundred, so a run of them is done at the speed of `replace`.
                may_repeat = False
                run = _run_of_repeats(match)
                pieces += (data[copied : match.end()], run.replace(match[0], new))
                copied = self._searched = match.end() + len(run)
            previous = start
        pieces.append(data[copied:end])
        self._offset += end - len(self._before)
        self._before = data[self._searched - _LEAD : end]
        self._searched = _LEAD
        self._input = data[end:]
        return b"".join(pieces)

    def _find_label(self, data: bytes, labels: Cue | re.Pattern[bytes]) -> re.Match[bytes] | None:
        """The next one that is not quoted."""
        if not self._has_begun:
            first = data.find(b"<?")
            self._has_begun = first >= 0
            self._searched = max((first if self._has_begun else len(data) - 1) - _LEAD, _LEAD)
            if not self._has_begun:
                return None
            self._follow_sections(data, first)
            self._searched = first
        while match := labels.search(data, self._searched):
            self._follow_sections(data, match.start())
            if self._section_end is None:
                self._searched = match.end()
                return match
            self._searched = match.start() + 1
        self._follow_sections(data, len(data))
        self._searched = max(self._searched, len(data) - _LEAD - 1)
        return None

    def _follow_sections(self, data: bytes, end: int) -> None:
        if self._section_end or data.find(b"!", self._searched, end) >= 0:
            while mark := (self._section_end or _SECTION_START).search(data, self._searched, end):
                self._searched = mark.end()
                self._section_end = _SECTION_ENDS.get(mark[0])

    def _rewrite(self, match: re.Match[bytes], target: Charset | None) -> bytes | None:
        """What is to stand for `match`. None means that it is unfinished, or waits for another reader."""
        old = match[0]
        start = match.start()
        if match.lastgroup == "msh_18":
            charset = self._target or self.inner.legacy_charset
            return _with_label(old, MSH_18, charset) if match.end() < len(match.string) else None
        lead = _BEFORE_A_DOCUMENT.search(match.string[start - _LEAD : start])
        if lead is None:
            return old
        if not old.endswith(b">"):
            return None
        marked = (lead["bom"] or b"") + old
        if (marked, target) != self._last:
            labels = (declared_label(marked) if self._reader_for else None, target)
            if labels != self._labels:
                self._labels = labels
                self._last = None
                index = start + _label_start(old, target) - len(self._before)
                self._change_reader(labels[0], self._offset + max(index, 0))
                if self._next_reader:
                    return None
            self._last = (marked, target)
            self._relabelled = _with_label(_with_encoding(old, target), XML, target)
        return self._relabelled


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
    form = b'%sencoding="%s" %s' if version["space"] else b'%s encoding="%s"%s'
    return form % (version[0], charset.name.encode(), declaration[version.end() :])


def _run_of_repeats(match: re.Match[bytes]) -> bytes:
    """What follows a declaration, up to the last one, if each between is the same and follows the same."""
    data = match.string
    before = data[match.start() - _LEAD : match.start()]
    lead = before[len(before.rstrip()) - 1 :]
    run = data[match.end() : data.rfind(b"<?")]
    has_other_markup = b"MSH.18>" in run or (b"!" in run and _MAY_QUOTE.search(run))
    if has_other_markup or not (before.strip() and lead.isascii()):
        return b""
    return run if run.count(lead + match[0]) == run.count(b"<?") else b""
