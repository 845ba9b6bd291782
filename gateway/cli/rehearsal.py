"""Tries a conversion on a file's opening, before any of the file is written.

    rehearse(plan, b"\\x89PNG\\r\\n\\x1a\\n...", is_whole=False).sign    # a PNG picture, which is binary

A connection must be judged as its bytes arrive. A file can be read ahead, so a binary one is refused before
its first byte leaves.
"""

from dataclasses import replace
from typing import NamedTuple

from ..charsets import UTF_8, Policy, marked_by_bom
from ..detection.declarations import IN_PLAIN_TEXT, MAY_LABEL_ITSELF, declared_label
from ..framing.spec import LengthSpec
from ..guard.magic import file_type
from ..guard.openings import find_labelled_file
from ..guard.watch import Sign
from ..protocols.relay import CLIENT
from ..protocols.text import TextRelay
from .conversion import Conversion, Plan
from .replay import Replay

_FIRST_TAG_WITHIN = 1 << 12


class Rehearsal(NamedTuple):
    #: The plan to go on with.
    plan: Plan
    #: Why the file must be refused, and the offset at which that showed.
    sign: Sign | None = None
    offset: int = 0

    @property
    def is_binary(self) -> bool:
        return self.sign is not None and self.sign.is_binary


def for_document(plan: Plan, name: str, opening: bytes) -> Plan:
    """The plan for a file that may state its own charset. Records have their relay to see to that."""
    if _is_bare_hl7(plan, opening):
        return replace(plan, relay_name="bare hl7", is_sniffed=plan.relay_name == "auto")
    if plan.reading is None or plan.relay_name not in ("auto", "text"):
        return plan
    reading = plan.reading
    is_overruled = plan.relay_name == "text" and reading.decoding.charset is not None
    if not is_overruled and reading.decoding.fixed_charset and (marked := marked_by_bom(opening)):
        reading = replace(reading, decoding=replace(reading.decoding, charset=marked))
    # In UTF-16 or EBCDIC, not even the first tag can be seen before the text is decoded.
    trial = Replay(replace(reading, on_invalid=Policy.REPLACE), CLIENT, TextRelay)
    text = trial.convert(opening[:_FIRST_TAG_WITHIN], 0.0) + trial.end(0.0)
    trial.relay.closed()

    kind = None
    label = declared_label(opening, IN_PLAIN_TEXT) if MAY_LABEL_ITSELF.match(opening) else None
    if text.lstrip().startswith((b"<", b"@")) or "htm" in name.lower():
        from ..protocols.http.content.declarations import own_label
        from .documents import kind_of  # These bring the parsers of HTML with them.

        kind = kind_of(name, text)
        label = own_label(kind, opening) if kind else label
    if not (is_overruled or marked_by_bom(opening)):
        reading = replace(reading, decoding=replace(reading.decoding, label=label))
    sign = find_labelled_file(text) if plan.relay_name == "auto" else None
    return replace(plan, reading=reading, document=kind, sign=sign)


def _is_bare_hl7(plan: Plan, opening: bytes) -> bool:
    """A text that only quotes a message is not HL7, unless the user says so."""
    if plan.relay_name not in ("auto", "hl7") or not any(
        name in opening for name in (b"MSH", b"FHS", b"BHS")
    ):
        return False
    from ..protocols.hl7.framers import find_bare_header

    start = find_bare_header(opening)
    if start is None:
        return False
    return plan.relay_name == "hl7" or not opening[:start].removeprefix(UTF_8.bom).strip()


def rehearse(plan: Plan, opening: bytes, is_whole: bool) -> Rehearsal:
    """`opening` is at most one read."""
    options = plan.options
    if plan.relay_name == "text" or options.on_unsupported == "pass":
        return Rehearsal(plan)
    # A binary length can look like a magic number, and its own framer refuses what it does not fit.
    kind = None if isinstance(options.framing, LengthSpec) else file_type(opening)
    if kind:
        return Rehearsal(plan, Sign.of_binary(kind))
    if plan.relay_name != "auto":
        return Rehearsal(plan)

    trial = Conversion(plan)
    trial.convert(opening, 0.0)
    if is_whole:
        trial.end(0.0)
    sign = trial.sign
    offset = trial.refused_at
    trial.close()
    if sign is None:
        return Rehearsal(plan)
    # The guard lets a binary file pass if no byte of it would change, as in an archive of English texts.
    if offset is None and sign.is_binary and 0 in opening:
        offset = opening.index(0)
    return Rehearsal(plan) if offset is None else Rehearsal(plan, sign, offset)
