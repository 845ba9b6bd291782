"""Labels, exact incremental decoders and encoders, and the error policies. Start at `base.py`.

base         what every charset offers
labels       every charset, and the labels that name it
faults       what becomes of invalid bytes and unencodable characters, with `translit`
exact        the charsets that are read widely, but written as themselves
encoder      encodes a stream, with the help of `spelling` and `search`
site_table   a site's own characters, laid over a charset
stored       reads the generated files in tables/

The families are `unicode`, `single_byte`, `sequences`, `multi_byte`, `shifted` and `iso2022jp`.
"""

from .base import Charset, Decoder
from .encoder import Encoder
from .faults import Faults, InvalidSequence, Policy
from .iso2022jp import ISO_2022_JP, ISO_2022_JP_1
from .labels import CHARSETS, LABELS, is_web_label, lookup, suggest_label
from .multi_byte import MultiByte
from .single_byte import JIS_X_0201, SingleByte
from .site_table import with_table
from .unicode import (
    CONTINUATIONS,
    UTF_8,
    UTF_16BE,
    UTF_16LE,
    UTF_32BE,
    UTF_32LE,
    Unicode,
    bom_unfinished,
    marked_by_bom,
)

__all__ = [
    "CHARSETS",
    "CONTINUATIONS",
    "ISO_2022_JP",
    "ISO_2022_JP_1",
    "JIS_X_0201",
    "LABELS",
    "UTF_8",
    "UTF_16BE",
    "UTF_16LE",
    "UTF_32BE",
    "UTF_32LE",
    "Charset",
    "Decoder",
    "Encoder",
    "Faults",
    "InvalidSequence",
    "MultiByte",
    "Policy",
    "SingleByte",
    "Unicode",
    "bom_unfinished",
    "is_web_label",
    "lookup",
    "marked_by_bom",
    "suggest_label",
    "with_table",
]
