"""How a sender is to be read."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from ..charsets import Charset, Unicode
from ..detection.prior import Label, Prior, Scope, Trust
from .stage import DOCUMENT_WINDOW, MAX_HELD

if TYPE_CHECKING:
    from ..detection.history import SenderHistory


@dataclass(frozen=True, slots=True)
class DecodeOptions:
    """What a route or a caller says of a sender's charset."""

    #: The named charset, or None to detect.
    charset: Charset | None = None
    #: What to detect among, or None for everything that `auto` considers.
    candidates: tuple[Charset, ...] | None = None
    #: How much of the stream one charset is expected to cover.
    scope: Scope = Scope.STREAM
    #: The silence, in seconds, after which held bytes stop waiting for evidence.
    hold: float = 0.25
    #: The actual and the misread charset of text that was decoded wrongly before it arrived.
    repair: tuple[Charset, Charset] | Literal["auto"] | None = None
    #: The protocol is built on ASCII, so without a BOM its NULs are no sign of UTF-16, as in telnet's CR NUL.
    ascii_based: bool = False
    #: The languages to expect.
    languages: tuple[str, ...] = ()
    #: A file's own label, which was found by reading ahead.
    label: Label | None = None
    #: The file is HTML with a label, which no XML declaration displaces, as one before a pasted SVG would.
    is_labelled_page: bool = False
    #: The most that is held for want of evidence.
    window: int = MAX_HELD

    def for_document(self) -> "DecodeOptions":
        """The options for a file or an HTTP body, whose reader does not wait for each line."""
        return replace(self, window=DOCUMENT_WINDOW)

    @property
    def fixed_charset(self) -> Charset | None:
        """The named charset, unless it is a UTF label, under which a BOM may yet pick another."""
        return None if isinstance(self.charset, Unicode) else self.charset

    def prior(self, history: "SenderHistory | None" = None, *own_labels: Label | None) -> Prior:
        """All that is known of a text in advance. It may have labels of its own, the most trusted first."""
        named = self.charset
        if not (named or any(own_labels)):
            return Prior(self.candidates, self.languages, None, (), history)
        labels = [Label(each.charset.as_labelled(named), *each[1:]) for each in own_labels if each]
        if named:
            labels.append(Label(named, Trust.NAMED))
        fallbacks = tuple([label.charset for label in labels[1:]])
        if labels[0].trust is Trust.DEFAULT and {labels[0].charset, *fallbacks} == {named}:
            labels[0] = labels[0]._replace(trust=Trust.DECLARED)  # The operator says that it is true.
        return Prior(self.candidates, self.languages, labels[0], fallbacks, history, named, rival=named)
