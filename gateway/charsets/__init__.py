"""Labels, exact incremental decoders and encoders, and the error policies. Start at `base.py`.

base         what every charset offers, and what those with modes share
labels       every charset, and the labels that name it
faults       what becomes of invalid bytes and unencodable characters, with `translit`
exact        the charsets that are read widely, but written as themselves
encoder      encodes a stream, with the help of `spelling` and `search`
site_table   a site's own characters, laid over a charset
stored       reads the generated files in tables/

The families are `unicode`, `single_byte`, `sequences`, `multi_byte`, `shifted` and `iso2022jp`.
"""

from .base import Charset as Charset
from .base import Decoder as Decoder
from .encoder import Encoder as Encoder
from .faults import Faults as Faults
from .faults import InvalidSequence as InvalidSequence
from .faults import Policy as Policy
from .iso2022jp import ISO_2022_JP as ISO_2022_JP
from .iso2022jp import ISO_2022_JP_1 as ISO_2022_JP_1
from .labels import CHARSETS as CHARSETS
from .labels import LABELS as LABELS
from .labels import is_web_label as is_web_label
from .labels import lookup as lookup
from .labels import suggest_label as suggest_label
from .multi_byte import MultiByte as MultiByte
from .single_byte import JIS_X_0201 as JIS_X_0201
from .single_byte import SingleByte as SingleByte
from .site_table import with_table as with_table
from .unicode import CONTINUATIONS as CONTINUATIONS
from .unicode import UTF_8 as UTF_8
from .unicode import UTF_16BE as UTF_16BE
from .unicode import UTF_16LE as UTF_16LE
from .unicode import UTF_32BE as UTF_32BE
from .unicode import UTF_32LE as UTF_32LE
from .unicode import Unicode as Unicode
from .unicode import bom_unfinished as bom_unfinished
from .unicode import marked_by_bom as marked_by_bom
