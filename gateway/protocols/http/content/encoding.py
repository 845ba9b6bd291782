"""Encodes a text body for the legacy side, under `--reverse encode`.

Where the format has an escape for a character that the charset lacks, nothing is lost:

    <p>😀</p>    ->    <p>&#128512;</p>
    ["😀"]       ->    ["\\ud83d\\ude00"]
"""

import json

from ....charsets import Charset, Faults
from ....stream.encoding import EncodeBack
from ....stream.stage import Pipe, Stage
from ....telemetry.stats import Stats
from ..forms.values import CharacterReferences
from .media import PAGES, Kind


class _ScriptEscapes(CharacterReferences):
    __slots__ = ()

    def spell(self, character: str) -> str:
        return json.dumps(character).strip('"')


class _StyleEscapes(CharacterReferences):
    __slots__ = ()

    def spell(self, character: str) -> str:
        return f"\\{ord(character):x} "


def _faults_for(kind: Kind, stats: Stats) -> Faults:
    if kind in PAGES or kind is Kind.XML:
        return CharacterReferences(stats)
    if kind in (Kind.JSON, Kind.SCRIPT):
        return _ScriptEscapes(stats)
    if kind is Kind.CSS:
        return _StyleEscapes(stats)
    return stats


def encoded(document: Stage, kind: Kind, charset: Charset, stats: Stats) -> Stage:
    """Encodes the UTF-8 that `document` gives."""
    return Pipe(document, EncodeBack(charset, stats, compose=True, faults=_faults_for(kind, stats)))
