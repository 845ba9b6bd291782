"""XML documents in a stream of text. Each is read in the charset that it declares, and then says the new one.

<?xml version="1.0" encoding="GBK"?><a>D6 D0</a>    ->    <?xml version="1.0" encoding="utf-8"?><a>中</a>
"""

import re

from ..charsets import UTF_8, Charset
from ..detection.declarations import declared_label, relabel
from ..detection.prior import Label
from ..patterns import Cue, lazy
from .labels import ReaderFor, Relabelling
from .stage import Stage

#: A declaration where a document may start in a stream: first, or after a BOM, a control or a document.
_DECLARATION = Cue(
    ord("?"),
    rb"""
    <\? (?<![^\x00-\x1f>\xbf]<\?)
    (?: xml \s [\t\n\r\x20-=?-~]{0,200}+ (?: > | (?P<unfinished>\Z) )
      | (?P<begun> (?:x(?:ml?)?)? \Z ) )
    """,
    re.VERBOSE,
    place=1,
)
_BEFORE_LABEL = lazy(rb"""encoding\s*+=\s*+["']""")
#: Declarations that are closer together than this are worth counting.
_DENSE = 1 << 10
#: So many bytes before a declaration show whether it has a BOM, which outranks its label.
_LEAD = len(UTF_8.bom)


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
        #: What `inner` has had of a declaration that is unfinished, with its lead.
        self._before = (b"\n" * (_LEAD + 1) + before)[-_LEAD - 1 :]
        #: The label of the document that the stream is in.
        self._label: Label | None = None
        #: The last declaration, whether it had a BOM, and its target. Most senders have only one.
        self._last: tuple[bytes, bool, Charset | None] | None = None
        self._relabelled = b""

    def _take_text(self, target: Charset | None, is_over: bool) -> bytes:
        data = self._before + self._input
        copied = len(self._before)
        pieces: list[bytes] = []
        end = len(data)
        keep = end - _LEAD - len(b"<")
        searched = _LEAD
        previous_end = -_DENSE
        may_repeat = True
        while match := _DECLARATION.search(data, searched):
            declaration = match[0]
            start, searched = match.span()
            has_bom = data.endswith(UTF_8.bom, 0, start)
            if (declaration, has_bom, target) != self._last:
                label = _BEFORE_LABEL.search(declaration)
                label_start = start + label.end() if label else searched - (match.lastgroup is None)
                if match.lastgroup or self._needs_another_reader(
                    Label(UTF_8) if has_bom else declared_label(declaration), label_start - len(self._before)
                ):
                    end = end if match.lastgroup and is_over else label_start
                    keep = start - _LEAD
                    break
                self._last = (declaration, has_bom, target)
                self._relabelled = relabel(declaration, target) if target else declaration
                self._has_relabelled |= self._relabelled != declaration
            relabelled = self._relabelled
            if start - previous_end < _DENSE and may_repeat:
                # Short documents come by the hundred, so a run of them is done at the speed of `replace`.
                may_repeat = False
                run = data[start - 1 : data.rfind(b"<?")]
                if run.count(run[:1] + declaration) == run.count(b"<?") > 0:
                    pieces += (
                        data[copied:start],
                        run.replace(run[:1] + declaration, run[:1] + relabelled)[1:],
                    )
                    copied = searched = start - 1 + len(run)
                    continue
            previous_end = searched
            if relabelled != declaration:
                pieces += (data[copied:start], relabelled[max(copied - start, 0) :])
                copied = searched
        pieces.append(data[copied:end])
        self._offset += end - len(self._before)
        self._before = data[keep:end]
        self._input = data[end:]
        return b"".join(pieces)

    def _needs_another_reader(self, label: Label | None, index: int) -> bool:
        if self._reader_for is None or label == self._label:
            return False
        self._label = label
        self._last = None
        self._next_reader = self._reader_for(label, self._offset + index)
        return True
