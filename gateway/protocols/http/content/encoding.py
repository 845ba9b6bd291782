"""Encodes a text body for the legacy side, under `--reverse encode`.

Where the format has an escape for a character that the charset lacks, nothing is lost:

    <p>😀</p>    ->    <p>&#128512;</p>
    ["😀"]       ->    ["\\ud83d\\ude00"]
"""

import json

from ....charsets import Charset
from ....stream.encoding import EncodeBack
from ....stream.references import References
from ....stream.stage import Pipe, Stage
from ....telemetry.stats import Stats
from ..forms.values import CharacterReferences
from .media import PAGES, Kind


def _for_script(character: str) -> str:
    return json.dumps(character).strip('"')


def _for_style(character: str) -> str:
    return f"\\{ord(character):x} "


_ESCAPES = {Kind.JSON: _for_script, Kind.SCRIPT: _for_script, Kind.CSS: _for_style}


def encoded(document: Stage, kind: Kind, charset: Charset, stats: Stats) -> Stage:
    """Encodes the UTF-8 that `document` gives."""
    if kind in PAGES or kind is Kind.XML:
        document = Pipe(document, References(charset, kind in PAGES, stats))
    faults = CharacterReferences(stats, _ESCAPES[kind]) if kind in _ESCAPES else stats
    return Pipe(document, EncodeBack(charset, stats, compose=True, faults=faults))
