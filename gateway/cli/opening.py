"""Fits a plan to a file by its opening: what kind of file it is, what label it has, and whether it is text.

A connection must be judged as its bytes arrive. A file can be read ahead, so a binary one is refused before
its first byte leaves. A pipe lies between the two: what it has given must leave, and what it gives next may
show that another plan was due. Then the conversion starts again, and skips what has left:

    MS          is text so far, and leaves
    H|^~\\&|     makes it HL7, so the message is relabelled, and all of it but MS leaves when it is whole
"""

import re
from dataclasses import replace

from ..charsets import UTF_8, Unicode, marked_by_bom
from ..detection.declarations import IN_PLAIN_TEXT, MAX_DECLARATION, MAY_LABEL_ITSELF
from ..detection.relabeller import declared_label
from ..guard.magic import CONTAINER, file_type
from ..guard.openings import find_labelled_file
from ..guard.watch import Sign
from ..patterns import lazy
from ..stream.folds import may_fold_characters
from ..stream.readers import to_utf8
from ..stream.stage import STEP, drain
from ..telemetry.stats import Stats
from .conversion import Conversion, Plan, Refused, refusal

#: The size of an opening.
OPENING = STEP
_FIRST_TAG_WITHIN = 1 << 12
#: In these files, a quotation mark of ASCII ends a value.
_QUOTED_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")
_HL7_HEADER = lazy(
    rb"""
    (?: \A (?:\xef\xbb\xbf)? | [\r\n] )
    (?: MSH | FHS | BHS )
    (?P<separator> [!-/:-@\[-`{-~] )
    [!-/:-@\[-`{-~]{2,5} (?P=separator)     # the encoding characters, usually ^~\&
    """,
    re.VERBOSE,
)
_MSH_18 = lazy(rb"MSH(.) (?> [^\r\n]*? \1 ){16} (?!\1) [^\r\n]", re.VERBOSE)
_WIDE_HL7 = Sign("HL7 in UTF-16, UTF-32 or EBCDIC, whose MSH-18 is not rewritten")
_OCTET_COUNT = lazy(rb"[1-9][0-9]* ")
_MLLP_START = b"\x0b"
_TOO_LATE = (
    "the input paused, and what had left by then is wrong for the label or the kind of file that followed; "
    "save it to a file, and convert that"
)


class NotText(Refused):
    def __init__(self, sign: Sign, offset: int) -> None:
        super().__init__(refusal(sign, offset))
        self.sign = sign


class FittedConversion:
    """A `Conversion` whose plan follows the opening for as long as that grows."""

    conversion: Conversion

    def __init__(self, plan: Plan, name: str) -> None:
        self._plan = plan
        self._name = name
        #: The input and the output so far, until the opening is over.
        self._opening = self._output = b""
        #: Output that the conversion has yet to repeat.
        self._owed = b""

    def convert(self, data: bytes, now: float, final: bool) -> bytes:
        is_in_opening = len(self._opening) < OPENING
        if is_in_opening:
            is_first = not self._opening
            self._opening += data
            if data or is_first:
                plan = _fitted(self._plan, self._name, self._opening[:OPENING])
                if is_first or plan != self.conversion.plan:
                    self.conversion = Conversion(plan)
                    self._owed = self._output
            data = b"" if not final and self._awaits_meta_tag() else self._opening[self.conversion.received :]
        if self.conversion.received:
            output = self.conversion.convert(data, now, final)
        else:
            output = _convert_opening(self.conversion, data, now, final)

        owed = self._owed
        if not (output.startswith(owed) or (owed.startswith(output) and not final)):
            raise Refused(_TOO_LATE)
        self._owed = owed[len(output) :]
        if is_in_opening:
            self._output += output[len(owed) :]
        return output[len(owed) :]

    def _awaits_meta_tag(self) -> bool:
        """A page's title often comes before its label, and is too short to guess by."""
        plan = self.conversion.plan
        if not plan.document or plan.options.decoding.label or len(self._opening) >= MAX_DECLARATION:
            return False
        head = self._opening.lower()
        return b"<title" in head and b"<body" not in head and not head.isascii()


def _fitted(plan: Plan, name: str, opening: bytes) -> Plan:
    """The plan for a file that may state its own charset. Records have their relay to see to that."""
    is_auto = plan.relay_name == "auto"
    if _is_bare_hl7(plan, opening):
        return plan._replace(relay_name="bare hl7", is_sniffed=is_auto, refuses_utf_16=True)
    if (is_auto or plan.is_of_datagrams) and _OCTET_COUNT.match(opening):
        from .captures import CaptureSpec, is_capture

        if is_capture(name, opening, plan.is_of_datagrams):
            options = replace(plan.options, framing=CaptureSpec(is_guarded=plan.relay_name != "text"))
            return plan._replace(relay_name="framed", options=options, is_sniffed=not plan.is_of_datagrams)
    if not is_auto and plan.relay_name != "text":
        return plan
    decoding = plan.options.decoding
    marked = marked_by_bom(opening)
    is_overruled = not is_auto and decoding.charset is not None
    if marked and decoding.fixed_charset and not is_overruled:
        decoding = replace(decoding, charset=marked)
    # In UTF-16 or EBCDIC, not even the first tag can be seen before the text is decoded.
    trial = Stats()
    text = drain(to_utf8(decoding, trial), opening[:_FIRST_TAG_WITHIN])
    is_wide = isinstance(trial.charset, Unicode) and trial.charset is not UTF_8

    kind = None
    adds_declaration = False
    label = declared_label(opening, IN_PLAIN_TEXT) if MAY_LABEL_ITSELF.match(opening) else None
    if text.lstrip().startswith(b"<") or "htm" in name.lower():
        from ..protocols.http.content.declarations import own_label
        from ..protocols.http.content.media import Kind
        from .documents import kind_of, lacks_declaration  # These bring the parsers of HTML with them.

        kind = kind_of(name, text)
        adds_declaration = plan.adds_declaration and lacks_declaration(kind, text)
        label = own_label(kind, opening) if kind else label
        decoding = replace(decoding, is_labelled_page=kind is Kind.HTML and label is not None)
    if not (is_overruled or marked):
        decoding = replace(decoding, label=label)
    # HL7 that shows only once it is decoded is out of its relay's reach.
    sign = _WIDE_HL7 if _is_bare_hl7(plan, text) and _MSH_18.search(text) else find_labelled_file(text)
    return plan._replace(
        options=replace(plan.options, decoding=decoding),
        document=kind,
        adds_declaration=adds_declaration,
        sign=sign if is_auto else None,
        refuses_utf_16=is_auto and not is_wide,
        unfolds=may_fold_characters(opening),
        delimiters='"' if name.lower().endswith(_QUOTED_SUFFIXES) else "",
    )


def _is_bare_hl7(plan: Plan, opening: bytes) -> bool:
    """A text that only quotes a message is not HL7, unless the user says so."""
    has_name = any(name in opening for name in (b"MSH", b"FHS", b"BHS"))
    if not has_name or plan.relay_name not in ("auto", "hl7"):
        return False
    header = _HL7_HEADER.search(opening)
    if header is None or _MLLP_START in opening.partition(b"MSH")[0]:
        return False
    return plan.relay_name == "hl7" or not opening[: header.start()].removeprefix(UTF_8.bom).strip()


def _binary_kind(opening: bytes) -> str | None:
    """A file that starts with NULs is no disk image here, but a log that was truncated as it was written."""
    is_container = opening[:1].strip(b"\0") and CONTAINER.match(opening)
    return file_type(opening) or ("a dBASE table or a tar archive" if is_container else None)


def _convert_opening(conversion: Conversion, opening: bytes, now: float, final: bool) -> bytes:
    """The first output of a conversion. Raises NotText if the file is to be refused before that leaves."""
    plan = conversion.plan
    if plan.relay_name == "text" or plan.options.on_unsupported == "pass":
        return conversion.convert(opening, now, final)
    # A binary length can look like a magic number, and its own framer refuses what it does not fit.
    has_lengths = plan.options.framing and plan.options.framing.length
    if not has_lengths and (kind := _binary_kind(opening)):
        raise NotText(Sign.of_binary(kind), 0)
    output = conversion.convert(opening, now, final)
    for each in conversion.passes:
        if each.sign and each.stats.error:
            raise NotText(each.sign, each.offset)
        # The guard lets a binary file pass if no byte of it would change, as in an archive of English texts.
        if each.sign and each.sign.is_binary and 0 in opening:
            raise NotText(each.sign, opening.index(0))
    return output
