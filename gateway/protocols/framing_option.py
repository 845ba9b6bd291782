"""Records as `--framing` describes them. Any may be an HL7 message, unless they are columns."""

from ..framing.columns import ColumnReader, ColumnWriter
from ..framing.converter import Converter
from ..framing.framer import Framer
from ..framing.text import Plain, RecordReader
from .framed import FramedRelay
from .hl7.converter import MessageOrTextConverter
from .relay import Side


class FramingOptionRelay(FramedRelay):
    name = "framed"

    def is_one_way(self, has_silent_upstream: bool) -> bool:
        return has_silent_upstream

    def new_framer(self, sender: Side) -> Framer:
        assert self.options.framing
        return self.options.framing.new_framer(self.options.legacy in (sender, None))

    def new_converter(self, sender: Side, plain: Plain) -> Converter | None:
        assert self.options.framing
        if plain is None:
            return None
        if widths := self.options.framing.widths:
            if isinstance(plain, RecordReader):
                return ColumnReader(widths, plain)
            return ColumnWriter(widths, plain)
        return MessageOrTextConverter(self.options, plain.stats, sender, plain, self.unanswered)
