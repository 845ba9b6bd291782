"""Builds the stage that reads a sender into UTF-8.

Detection and repair take longer to import than all the rest, so they are imported when they are needed.
"""

from functools import cache
from typing import TYPE_CHECKING

from ..detection.prior import Label
from ..telemetry.stats import Stats
from .named import Named
from .options import DecodeOptions
from .stage import Stage

if TYPE_CHECKING:
    from ..detection.history import SenderHistory
    from ..guard.scanner import Scanner
    from .detecting import Detecting


def prepare(decoding: DecodeOptions) -> None:
    """Load what `decoding` needs, so that no client waits for it."""
    to_utf8(decoding, Stats())
    if decoding.charset:
        decoding.charset.decode(decoding.charset.encode("é"))
    else:
        from ..detection.ranking import load

        load()


def to_utf8(
    decoding: DecodeOptions,
    stats: Stats,
    history: "SenderHistory | None" = None,
    label: Label | None = None,
    offset: int = 0,
    scanner: "Scanner | None" = None,
) -> Stage:
    """`label` is the text's own, if it has one. Faults are reported from `offset`."""
    named = decoding.charset
    label = label or decoding.label
    stage: Stage
    if named and (label is None or label.charset.as_labelled(named) is named):
        stage = Named(named, stats, not offset, offset)
    else:
        stage = detecting()(decoding, stats, decoding.prior(history, label), offset, scanner)
    return with_repair(stage, decoding, stats) if decoding.repair else stage


def with_repair(stage: Stage, decoding: DecodeOptions, stats: Stats) -> Stage:
    if not decoding.repair:
        return stage
    from ..repair.repairer import repairer
    from .repairing import Repairing

    return Repairing(stage, repairer(decoding.repair), stats)


@cache
def detecting() -> "type[Detecting]":
    """The class of the stage that detects."""
    from .detecting import Detecting

    return Detecting
