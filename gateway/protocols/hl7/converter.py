"""Converts the messages that one side sends. Each takes the same three steps:

1. It is read into UTF-8: by its MSH-18 if it has one, and otherwise as the route says.
2. Its MSH-18, MSH-20 and hex escapes are rewritten, now that no delimiter can be part of a character.
3. If it answers a legacy message, or is bound for a side whose charset is named, it is encoded.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, filterfalse

from ...charsets import ISO_2022_JP, ISO_2022_JP_1, JIS_X_0201, UTF_8, Charset, MultiByte
from ...charsets.ascii import ESCAPE, is_valid_utf8
from ...charsets.iso2022jp import Iso2022Jp
from ...detection.labelled import decode_if_plain
from ...detection.prior import Label, Prior, Trust
from ...framing.converter import PIECE, Converter, Work, encoded, is_quick, take_opening
from ...framing.framer import Record
from ...framing.text import Plain, RecordReader, RecordWriter
from ...stream.labels import relabelling
from ...stream.options import DecodeOptions
from ...stream.readers import to_utf8
from ...stream.stage import Urgency, transcoded
from ...stream.xml import Documents
from ...telemetry.stats import Stats
from ..relay import OTHER, RouteOptions, Side
from .escapes import protect_delimiters, sequences_in
from .labels import UTF_8_LABEL, Hl7Label, label_for, windows_sister
from .message import DELIMITERS, Header, answered_id, read_header, relabel, split_block, without_jis_roman
from .replies import Unanswered

#: MLLP's commit acknowledgements, and an empty block.
_NO_TEXT = (b"\x06", b"\x15", b"")
_ANSWER = re.compile(rb"MSA(?<=[\r\n<]MSA)[^\w\s]")
_OPENS_AS_HL7 = re.compile(rb"(?: MSH | FHS | BHS )" + DELIMITERS, re.VERBOSE)
#: What may stand before those letters or among them: padding, a start mark, any BOM, and UTF-16's NULs.
_FILLERS = b" \t\r\n\x02\x0b\xef\xbb\xbf\xfe\xff\0"
#: So many bytes show those letters, even in UTF-32.
_SHOWS_HL7 = 40
#: Each of the three names has this letter, and looking for it first spares most records the regex.
_H = ord("H")
#: The names in EBCDIC. Its pages agree on them, though not on the delimiters.
_IN_EBCDIC = tuple(name.encode("cp037") for name in ("MSH", "FHS", "BHS"))
_IN_UTF_8 = DecodeOptions(UTF_8)
_SHIFT_OUT = 0x0E
#: Text has none of these in ISO 8859, and the Windows pages keep letters there.
_C1_CONTROL = re.compile(rb"[\x80-\x9f]")
#: The first piece of a message, which has its header, cannot grow past this.
_OPENING = 4 * PIECE


def encodes_replies(options: RouteOptions) -> bool:
    """A declared charset is no guess, so replies go back in it unless the route has said otherwise."""
    return options.reverse != "pass" and options.upstream is not None


def opens_as_hl7(text: bytes) -> bool:
    opening = text[:_SHOWS_HL7]
    return _H in opening and _OPENS_AS_HL7.match(opening.translate(None, _FILLERS)) is not None


class MessageConverter(Converter):
    def __init__(
        self, options: RouteOptions, stats: Stats, side: Side, plain: Plain, unanswered: Sequence[Unanswered]
    ) -> None:
        """It converts what `side` sends. `unanswered` has the messages that each side has sent."""
        super().__init__(stats)
        self._options = options
        self._plain = plain
        self._reader = plain if isinstance(plain, RecordReader) else RecordReader(_IN_UTF_8, self.stats)
        self._sent = unanswered[side]
        self._received = unanswered[OTHER[side]]
        self.remembered = self._sent.size
        #: What each label's charset has turned out to stand for, in this side's messages.
        self._meanings: dict[Charset, Charset] = {}
        #: The labels that were false and then clearly true, as in a feed from several programs.
        self._shared: frozenset[Charset] = frozenset()

    def convert(self, record: Record, urgency: Urgency) -> Iterable[bytes]:
        block = record.text
        if block in _NO_TEXT or _ANSWER.search(block, 0, PIECE):
            self._received.count = max(self._received.count - 1, 0)
        else:
            self._sent.count += 1
        if block in _NO_TEXT:
            return [block]
        self.is_cheap = False
        # XML and UTF-16 are read as any text is, since their MSH-18 cannot be found beforehand.
        if self._plain and block[:64].removeprefix(UTF_8.bom).lstrip().startswith(b"<"):
            pieces = self._plain.convert(record, urgency)
            if (target := self._plain.target()) is None:
                return pieces
            # It has its MSH.18 even if it has no declaration.
            return transcoded(pieces, relabelling(Documents(), target))
        if 0 in block[:4] and b"MSH" not in block[:64] and self._plain is self._reader:
            return _labelled_as_utf8(iter(self._reader.convert(record, urgency)))
        return self._convert_block(block)

    def _convert_block(self, block: bytes) -> Iterator[bytes]:
        has_bom = block.startswith(UTF_8.bom)
        self.gathered = len(block)
        for message in split_block(block, len(UTF_8.bom) if has_bom else 0):
            yield from self._convert(message, has_bom) if message else [b""]
            if self.stats.stopped:
                return

    def _convert(self, message: list[bytes], has_bom: bool) -> Iterator[bytes]:
        self.is_cheap = True
        header = read_header(message[0])
        shown = next(filterfalse(_is_plain, message), b"")
        # With no header it is no HL7, so the route's charset may give even ASCII another meaning.
        is_plain = header is not None and not shown
        answered = self._label_of_answered(message[0], header)
        if self._plain is None and answered is None:
            yield from message
            return
        sequences = sequences_in(message, header)
        declared = self._with_site_table(header.label) if header and header.label else None
        stated = UTF_8_LABEL if has_bom else declared
        switches = False
        if sequences and sequences.may_be_in(message, only_switches=True):
            # Half a character may look like a backslash, so only the text can tell.
            text = message if is_plain else self._try_reading(message, stated, Stats())
            switches = yield from sequences.find_switch(text)
        if header and (scheme := _unsupported_switching(header, is_plain, switches)):
            self.stats.warn(f"an HL7 message passes unconverted, since it switches charsets by {scheme}")
            yield from message
            return

        # Step 1: into UTF-8.
        protect_delimiters(self.stats, header)
        pieces = message
        read_in = declared.charset if declared else None
        if not is_plain:
            pieces, read_in = yield from self._read(message, stated, shown)
            if sequences and header and isinstance(read_in, MultiByte):
                pieces = yield from self.gather(sequences.rejoined(pieces, read_in, header.delimiters))
        unescaped = (yield from sequences.find_text(pieces)) if sequences else b""
        if is_plain and unescaped:
            read_in = self._charset_of_escapes(unescaped, stated)
            is_plain = read_in is UTF_8

        # Step 2: its escapes and its header.
        target = self._plain.target() if self._plain else None
        wanted = answered or label_for(target or UTF_8)
        needs_label = _needs_label(declared, wanted, is_plain, answered is not None)
        escaped_in = read_in
        if declared and read_in is UTF_8 and not is_valid_utf8(unescaped, truncated=True):
            escaped_in = declared.charset  # Its text has been converted before, but not its escapes.
        if sequences and unescaped and escaped_in and escaped_in.name != wanted.charset.name:
            conversion = sequences.converted(pieces, escaped_in, wanted.for_writing(), self.stats)
            pieces = yield from self.gather(conversion)
        rest = iter(pieces)
        opening = yield from take_opening(rest, _OPENING)
        opening, control_id = relabel(opening, wanted if needs_label else None)
        if stated and read_in:
            read_in = self._meaning_of(stated, read_in, shown or unescaped)
        if encodes_replies(self._options) and control_id is not None:
            self._sent.remember(control_id, self._label_for_reply(stated, read_in))
            self.remembered = self._sent.size

        # Step 3: into its receiver's charset.
        if wanted.charset is UTF_8 or (is_plain and wanted.charset.keeps_ascii):
            yield from chain([opening], rest)
        else:
            self.is_cheap &= is_quick(wanted.charset)
            yield from encoded(chain([opening], rest), wanted.for_writing().encoder(self.stats, compose=True))

    def _label_of_answered(self, opening: bytes, header: Header | None) -> Hl7Label | None:
        """Under `--reverse encode`, any other message counts as an answer to the latest with a label."""
        if header is None or not self._received.size:
            return None
        control_id = answered_id(opening, header.separator)
        label = None if control_id is None else self._received.answer(control_id)
        follows_sender = isinstance(self._plain, RecordWriter) and self._options.decoding.charset is None
        return label or (self._received.latest if follows_sender else None)

    def _with_site_table(self, label: Hl7Label) -> Hl7Label:
        route = self._reader.decoding.charset
        if route is ISO_2022_JP or not (isinstance(route, Iso2022Jp) and label.charset is ISO_2022_JP_1):
            route = label.charset.as_labelled(route)
        return label if route is label.charset else label._replace(charset=route)

    def _meaning_of(self, stated: Hl7Label, read_in: Charset, shown: bytes) -> Charset:
        """The charset behind a label. `shown` is some of its message's text, unless that is all ASCII.

        A query in ASCII does not show that, though its answer may have names in it. Nor does a name that
        reads the same in the charset which the sender has shown before.
        """
        earlier = self._meanings.get(stated.charset)
        if earlier and (earlier is read_in or earlier.decode(shown) == read_in.decode(shown)):
            return earlier
        if earlier and read_in is stated.charset:
            self._shared |= {read_in}
        if shown and (read_in is stated.charset or _has_other_letters(shown, read_in, stated.charset)):
            self._meanings[stated.charset] = read_in
        elif not shown and stated.trust is Trust.DEFAULT and self._options.encode_back:
            known = self._reader.reply_charset
            return known if known and known.keeps_ascii and known is not UTF_8 else read_in
        return read_in

    def _label_for_reply(self, stated: Hl7Label | None, read_in: Charset | None) -> Hl7Label | None:
        """A reply goes back in the charset that was read, under the sender's own label."""
        if stated is None or read_in is None:
            is_detected = self._options.encode_back and self._reader.decoding.charset is None
            return Hl7Label(read_in, (b"",)) if read_in and is_detected and read_in is not UTF_8 else None
        if read_in is UTF_8:
            return stated if stated.charset is UTF_8 else UTF_8_LABEL
        if read_in is stated.charset or (read_in is ISO_2022_JP and stated.charset.stateful):
            return stated
        return None if stated.charset is UTF_8 else stated._replace(charset=read_in)

    def _read(
        self, message: list[bytes], stated: Hl7Label | None, shown: bytes
    ) -> Work[tuple[list[bytes], Charset | None]]:
        """The message in UTF-8, and the charset that was read. `shown` is its first piece outside ASCII."""
        reader = self._reader
        charset = stated.charset if stated else reader.decoding.charset
        source: Iterable[bytes] = message
        if charset is None or charset is JIS_X_0201 or not charset.ascii_compatible:
            source = map(without_jis_roman, message)
        stage = reader.route
        self.stats.charset = charset or self.stats.charset  # The last message may have had another label.
        if stated:
            prior = reader.decoding.prior(reader.history, self._trusted(stated, message))
            if prior.label and prior.label.charset is stated.charset:
                prior = self._with_rival(prior, stated.charset)
            is_one_piece = len(message) == 1 and not reader.decoding.repair
            if is_one_piece and (text := decode_if_plain(prior, message[0], reader.history)) is not None:
                return [text], prior.label and prior.label.charset
            is_seven_bit = stated.charset.stateful and all(map(bytes.isascii, message))
            stage = reader.named(stated.charset) if is_seven_bit else reader.labelled(prior)
        self.is_cheap = reader.is_cheap and not stated
        pieces = yield from self.gather(transcoded(source, stage))
        return pieces, self.stats.charset

    def _with_rival(self, prior: Prior, stated: Charset) -> Prior:
        """Add the charset that is weighed against the label, given what that has meant on this connection."""
        meant = self._meanings.get(stated, stated)
        # HL7 has no names for the Windows pages, so programs give them the nearest that it has.
        sister = windows_sister(stated)
        rival: Charset | None
        if meant is sister and stated not in self._shared:
            # So now it is the label's own charset that has to read clearly better.
            prior, rival = prior._replace(label=Label(meant, is_stated=False)), stated
        else:
            is_other = meant.ascii_compatible and meant not in (stated, UTF_8)
            rival = prior.named or (meant if is_other else sister or _usual_rival(prior))
        return prior._replace(rival=rival, fallbacks=(*prior.fallbacks, rival)) if rival else prior

    def _trusted(self, stated: Hl7Label, message: list[bytes]) -> Label:
        """A label that gives control characters most likely stands over its sister Windows page."""
        name = stated.charset.name
        if not (name.startswith("ISO-8859") and any(map(_has_c1_control, message))):
            return Label(stated.charset, stated.trust)
        sister = windows_sister(stated.charset)
        read_as = sister.name if sister else "another charset"
        self.stats.warn(f"an HL7 message has bytes that are no text in its {name}, and is read as {read_as}")
        return Label(sister) if sister else Label(stated.charset, Trust.DEFAULT, is_stated=False)

    def _charset_of_escapes(self, unescaped: bytes, stated: Hl7Label | None) -> Charset | None:
        """For a message that is ASCII but for its hex escapes. `unescaped` has some of them undone."""
        if stated and stated.charset.stateful:
            return stated.charset
        stats = Stats()
        list(self._try_reading([unescaped], stated, stats))
        return stats.charset

    def _try_reading(self, pieces: list[bytes], stated: Hl7Label | None, stats: Stats) -> Iterator[bytes]:
        """A reading that leaves no trace in the connection's own stats, or in its sender's history."""
        label = Label(stated.charset, stated.trust) if stated else None
        stage = to_utf8(replace(self._reader.decoding, ascii_based=True), stats, label=label)
        return transcoded(map(without_jis_roman, pieces), stage)


class MessageOrTextConverter(MessageConverter):
    """For records of any kind. Those that are not HL7 are left to the plain converter."""

    def convert(self, record: Record, urgency: Urgency) -> Iterable[bytes]:
        plain = self._plain
        opening = record.text[:_SHOWS_HL7]
        if opening.startswith(_IN_EBCDIC):
            named = self._reader.decoding.charset
            opening = (named.decode(opening) if named else opening.decode("cp037")).encode()
        if plain is None or opens_as_hl7(opening):
            return super().convert(record, urgency)
        pieces = plain.convert(record, urgency)
        self.is_cheap = plain.is_cheap
        return pieces


def _labelled_as_utf8(pieces: Iterator[bytes]) -> Iterator[bytes]:
    opening = yield from take_opening(pieces, _OPENING)
    yield relabel(opening, UTF_8_LABEL)[0]
    yield from pieces


def _has_other_letters(data: bytes, charset: Charset, usual: Charset) -> bool:
    """Punctuation says little of a sender's charset, since a quote may have been pasted from elsewhere."""
    return any(map(str.isalpha, set(charset.decode(data)) - set(usual.decode(data))))


def _is_plain(piece: bytes) -> bool:
    """Whether it is ASCII that switches to nothing else."""
    return piece.isascii() and ESCAPE not in piece and _SHIFT_OUT not in piece


def _has_c1_control(piece: bytes) -> bool:
    return not piece.isascii() and _C1_CONTROL.search(piece) is not None and not is_valid_utf8(piece)


def _unsupported_switching(header: Header, is_plain: bool, has_switches: bool) -> str | None:
    """The scheme by which the message switches between charsets, if no decoder follows that."""
    if has_switches or header.switching.strip() == b"2.3":
        return "HL7's own escape sequences"
    label = header.label
    if is_plain or label is None or label.charset is UTF_8 or label.charset.stateful:
        return None
    if len(label.names) > 1 and b"2022" in header.switching:
        return "ISO 2022 among charsets other than Japanese"
    return None


def _needs_label(declared: Hl7Label | None, wanted: Hl7Label, is_ascii: bool, is_reply: bool) -> bool:
    """ASCII with no label, and UTF-8 that says so, keep their headers, unless the receiver expects more."""
    if declared is None and is_ascii:
        return is_reply and wanted.charset is not UTF_8
    if declared and declared.charset is UTF_8 and wanted.charset is UTF_8:
        return is_reply
    return True


def _usual_rival(prior: Prior) -> Charset | None:
    """Against a default label: the charset that the sender has used on its earlier connections."""
    label, history = prior.label, prior.history
    if label and label.trust is Trust.DEFAULT and history and history.usual_legacy is not label.charset:
        return history.usual_legacy
    return None
