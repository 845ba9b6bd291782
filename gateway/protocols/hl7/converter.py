"""Converts the messages that one side sends. Each takes the same three steps:

1. It is read into UTF-8: by its MSH-18 if it has one, and otherwise as the route says.
2. Its MSH-18 and MSH-20 are rewritten, now that no delimiter can be part of a character.
3. If it answers a legacy message, or is bound for a side whose charset is named, it is encoded.
"""

import re
from itertools import filterfalse

from ...charsets import ISO_2022_JP, ISO_2022_JP_1, UTF_8, Charset, Faults, Policy, SingleByte
from ...charsets.ascii import is_valid_utf8
from ...charsets.iso2022jp import Iso2022Jp
from ...detection.prior import Label, Trust
from ...detection.utf8 import is_damaged_utf8, is_surely_utf8
from ...framing.converter import DEAR, OVERHEAD, PIECE, Converter, Work, is_quick, take_opening
from ...framing.framer import Record
from ...framing.text import RecordReader, RecordWriter
from ...stream.stage import Urgency
from .escapes import ProtectedFaults, protect_invalid_bytes
from .labels import UTF_8_LABEL, Hl7Label, label_for, windows_sister
from .message import ESCAPE, Header, answered_id, read_header, relabel, split_block, without_jis_roman
from .replies import Unanswered

#: MLLP's commit acknowledgements, and an empty block.
_NO_TEXT = (b"\x06", b"\x15", b"")
_SHIFT_OUT = b"\x0e"
#: U+0080 to U+009F in UTF-8. Text has none, and the Windows pages keep letters where ISO 8859 has these.
_C1_CONTROL = re.compile(rb"\xc2[\x80-\x9f]")
#: What it costs to handle a message, whatever its size.
_MESSAGE_COST = 8 * OVERHEAD
#: The first piece of a message, which has its header, cannot grow past this.
_OPENING = 4 * PIECE


class MessageConverter(Converter):
    __slots__ = ("_plain", "_reader", "_received", "_sent")

    def __init__(
        self,
        reader: RecordReader,
        plain: RecordReader | RecordWriter | None,
        sent: Unanswered | None,
        received: Unanswered,
    ) -> None:
        """`plain` is what the route does to this side's text, and None if it does nothing.

        `sent` and `received` are the messages that this side has sent and has been sent.
        """
        super().__init__(reader.stats)
        self._reader = reader
        self._plain = plain
        self._sent = sent
        self._received = received

    @property
    def remembered(self) -> int:
        return self._sent.size if self._sent else 0

    def convert(self, record: Record, urgency: Urgency) -> Work[list[bytes]]:
        block = record.text
        if block in _NO_TEXT:
            return [bytes(block)]
        start = len(UTF_8.bom) if block.startswith(UTF_8.bom) else 0
        is_xml = block[start : start + 64].lstrip().startswith(b"<")
        if is_xml and self._plain:
            self.held = 2 * len(block)
            pieces = yield from self._plain.in_steps(record, urgency)
            self._plain.held = 0
            return pieces

        converted: list[bytes] = []
        message: list[bytes] = []
        is_plain = True
        for piece, ends_message in split_block(block, start):
            message.append(piece)
            self.held += len(piece)
            is_plain = is_plain and piece.isascii() and ESCAPE not in piece and _SHIFT_OUT not in piece
            yield _MESSAGE_COST + len(piece) // 4
            if ends_message:
                converted += yield from self._convert(message, is_plain, has_bom=start > 0)
                if self.stats.stopped:
                    return []
                message = []
                is_plain = True
        return converted

    def _convert(self, message: list[bytes], is_plain: bool, has_bom: bool) -> Work[list[bytes]]:
        """One message. It `is_plain` if it is ASCII that switches to nothing else."""
        header = read_header(message[0])
        answered = self._label_of_answered(message[0], header)
        if self._plain is None and answered is None:
            return message
        if header and (scheme := _unsupported_switching(header, is_plain)):
            self.stats.warn(f"an HL7 message passes unconverted, since it switches charsets by {scheme}")
            return message

        declared = self._with_site_table(header.label) if header and header.label else None
        protects_escapes = header is None or header.has_backslash_escapes
        faults = self.stats.invalid
        if is_plain and header:
            pieces = message
            true_label = declared
        else:
            pieces, true_label = yield from self._read(message, UTF_8_LABEL if has_bom else declared)
        if self.stats.invalid > faults and self.stats.on_invalid is Policy.ESCAPE and protects_escapes:
            for index, piece in enumerate(pieces):
                pieces[index] = protect_invalid_bytes(piece)
                yield len(piece) * DEAR

        wanted = answered or self._label_of_route()
        needs_label = _needs_label(declared, wanted, is_plain and header is not None, answered is not None)
        opening, control_id = relabel(take_opening(pieces, _OPENING), wanted if needs_label else None)
        pieces.insert(0, opening)
        if self._sent and control_id is not None:
            self._sent.remember(control_id, true_label)
        if wanted.charset is UTF_8 or (is_plain and header and wanted.charset.keeps_ascii):
            return pieces
        recorder = ProtectedFaults(self.stats) if protects_escapes else None
        return (yield from self.encode(pieces, wanted.for_writing(), recorder))

    def _label_of_answered(self, opening: bytes, header: Header | None) -> Hl7Label | None:
        if header is None or not self._received.size:
            return None
        control_id = answered_id(opening, header.separator)
        return None if control_id is None else self._received.answer(control_id)

    def _label_of_route(self) -> Hl7Label:
        target = self._plain.target() if isinstance(self._plain, RecordWriter) else None
        return label_for(target) if target else UTF_8_LABEL

    def _with_site_table(self, label: Hl7Label) -> Hl7Label:
        """The route's charset may have the site's own table laid over it, and a label means that one too."""
        route = self._reader.decoding.charset
        if route is None or route is label.charset or route is ISO_2022_JP:
            return label
        are_both_jis = isinstance(route, Iso2022Jp) and label.charset is ISO_2022_JP_1
        return label._replace(charset=route) if are_both_jis or route.name == label.charset.name else label

    def _read(
        self, message: list[bytes], declared: Hl7Label | None
    ) -> Work[tuple[list[bytes], Hl7Label | None]]:
        """The message in UTF-8, and a label that is known to be true of what was sent."""
        reader = self._reader
        charset = declared.charset if declared else reader.decoding.charset
        source = message if charset and charset.ascii_compatible else map(without_jis_roman, message)
        if declared is None:
            pieces = yield from self.transcode(source, reader.route)
            return pieces, None

        self.stats.charset = declared.charset
        obeyed = yield from self._read_as_declared(message, declared.charset)
        if obeyed and isinstance(declared.charset, SingleByte) and _has_c1_control(obeyed):
            return (yield from self._read_doubting(message, declared.charset)), declared
        if obeyed is not None:
            if reader.decoding.repair:
                obeyed = yield from self.transcode(obeyed, reader.named(UTF_8))
            return obeyed, declared
        # A sender sets MSH-18 on purpose, so it is trusted as far as a charset that the route names.
        prior = reader.prior_with(Label(declared.charset))._replace(named=declared.charset)
        pieces = yield from self.transcode(source, reader.labelled(prior))
        if self.stats.charset is declared.charset:
            return pieces, declared
        return pieces, UTF_8_LABEL if self.stats.charset is UTF_8 else None

    def _read_doubting(self, message: list[bytes], declared: Charset) -> Work[list[bytes]]:
        """A message whose label gives control characters. Most likely it is in the sister Windows page."""
        sister = windows_sister(declared)
        label = Label(sister) if sister else Label(declared, Trust.DEFAULT)
        prior = self._reader.prior_with(label)
        pieces = yield from self.transcode(message, self._reader.labelled(prior))
        read_as = (self.stats.charset or label.charset).name
        self.stats.warn(
            f"an HL7 message has bytes that are no text in its {declared.name}, and is read as {read_as}"
        )
        return pieces

    def _read_as_declared(self, message: list[bytes], charset: Charset) -> Work[list[bytes] | None]:
        """The message in UTF-8, or None if its bytes cast doubt on the label and the detector must decide."""
        trial = Faults(on_invalid=Policy.CLOSE)
        decoder = charset.decoder(trial)
        pieces = []
        for number, piece in enumerate(message, 1):
            if charset is not UTF_8 and _may_be_utf8(piece, charset):
                return None
            if charset.stateful:
                piece = without_jis_roman(piece)
            pieces.append(decoder.to_utf8(piece, final=number == len(message)))
            if trial.stopped:
                return None
            self.held += len(pieces[-1])
            yield len(piece) * (1 if is_quick(charset) else DEAR // 2)
        return pieces


def _has_c1_control(pieces: list[bytes]) -> bool:
    return any(map(_C1_CONTROL.search, filterfalse(bytes.isascii, pieces)))


def _may_be_utf8(piece: bytes, label: Charset) -> bool:
    if piece.isascii() or piece.decode(errors="ignore").isascii():
        return False
    if is_valid_utf8(piece) or is_damaged_utf8(piece):
        return True
    # Among segments that cannot be UTF-8, a short name in a double-byte charset is often valid by chance.
    segments = filter(is_valid_utf8, filterfalse(bytes.isascii, piece.splitlines()))
    return any(isinstance(label, SingleByte) or is_surely_utf8(segment) for segment in segments)


def _unsupported_switching(header: Header, is_plain: bool) -> str | None:
    """The scheme by which the message switches between charsets, if no decoder follows that."""
    if header.switching.strip() == b"2.3":
        return "HL7's own escape sequences (MSH-20 is 2.3)"
    label = header.label
    has_alternates = label and len(label.names) > 1 and label.charset is not UTF_8
    if label and has_alternates and b"2022" in header.switching and not (is_plain or label.charset.stateful):
        return "ISO 2022 among charsets other than Japanese"
    return None


def _needs_label(declared: Hl7Label | None, wanted: Hl7Label, is_ascii: bool, is_reply: bool) -> bool:
    """ASCII with no label, and UTF-8 that says so, keep their headers, unless the receiver expects more."""
    if declared is None and is_ascii:
        return is_reply and wanted.charset is not UTF_8
    if declared and declared.charset is UTF_8 and wanted.charset is UTF_8:
        return is_reply
    return True
