"""The two kinds of `Submission`: a legacy client's values to UTF-8, and a UTF-8 client's to the legacy side.

    submission = submission_for(link, head.fields)    # FromLegacy, ToLegacy, or None

`submission.py` keeps the values in order. The classes here say what charset each is in, and convert it.
"""

from collections.abc import Iterator

from ....charsets import ISO_2022_JP_1, UTF_8, UTF_16BE, Charset
from ....charsets.ascii import ASCII_BYTES
from ....charsets.iso2022jp import Iso2022Jp
from ....detection.detector import Detector
from ....detection.prior import Label, Scope, Trust
from ....detection.ranking import rank
from ....detection.utf8 import habit_of, utf8_margin
from ....detection.verdict import CONFIDENT
from ....guard.noise import KEY_SIZES, TEXT_COST_AMONG_CONTROLS, is_random
from ....stream.jis import find_switch
from ....stream.named import Named
from ....stream.readers import with_repair
from ....stream.stage import END, NO_HURRY, Stage, steps, transcoded
from ...relay import CLIENT, UPSTREAM
from ..content.escapes import CharacterReferences
from ..content.pins import browsers_know, can_pin
from ..exchange.browsers import is_from_a_page
from ..link import Link
from ..wire.heads import Fields
from .submission import Submission
from .values import BROWSERS_CHARSET_FIELD, Escaped, Value

#: The evidence is enough at this many bytes outside ASCII, or this many in all.
_ENOUGH_HIGH_BYTES = 1 << 10
_MAX_EVIDENCE = 16 << 10
_PRICED = 64


def submission_for(link: Link, fields: Fields) -> Submission | None:
    """None where the query and the form of a request with these fields are to keep their bytes."""
    options = link.options
    if options.legacy is CLIENT:
        return FromLegacy(link, UTF_8)
    charset = options.decoding.charset
    if options.legacy is not UPSTREAM or not options.encode_back or charset is None or not can_pin(charset):
        return None
    # Pins make a browser send what it would send direct, unless it does not know the charset.
    if options.reverse != "encode" and browsers_know(charset) and is_from_a_page(fields):
        return None
    return ToLegacy(link, charset)


class FromLegacy(Submission):
    """A value alone is a word or two, so the detector takes all of a request's values as one record."""

    _is_ready = False
    #: A line from each value that has a byte outside ASCII.
    _evidence = b""
    _high_bytes = 0
    #: A value has the escapes of ISO-2022-JP, which has no byte outside ASCII to give as evidence.
    _has_jis = False
    #: The detector that has taken the evidence, unless that has grown since, and the last charset chosen.
    _detector: Detector | None = None
    _verdict: Charset | None = None

    def _leaves_alone(self, value: Value) -> bool:
        return not value.foreign or value.binary

    def _is_binary(self, value: Value) -> bool:
        """A control byte is taken to show that, unless the charset is named. The model may find otherwise."""
        named = self._decoding.charset
        start = value.sample[:_PRICED]
        if len(start) < min(KEY_SIZES) or value.valid_utf8 or value.declared:
            return value.binary and named is None
        if named:
            may_be_a_key = len(start) in KEY_SIZES and named.count_faults(start, False) > 0
            return (value.binary or may_be_a_key) and is_random(start, named)
        if not value.binary:
            return False
        cost = rank(start, truncated=True, opening=False)[0].cost_per_byte
        return cost > TEXT_COST_AMONG_CONTROLS or 0 in value.sample

    def _new_detector(self, label: Label | None) -> Detector:
        if label is None and self._hint and self._decoding.charset is None:
            label = self._hint._replace(trust=Trust.DEFAULT)
        return Detector(self._decoding.prior(self._link.client.histories[CLIENT], label), Scope.STREAM)

    def _learn(self, value: Value) -> None:
        super()._learn(value)
        value.binary = self._is_binary(value)
        # A last line that is half a character would pass for legacy text.
        if value.valid_utf8 and value.truncated:
            value.sample = value.sample.decode(errors="ignore").encode()
        # A part's label hints at the rest. Java's `iso-8859-1` is a default, and so no more than a hint.
        label = value.own_label if value.foreign and not (self._decoding.charset or self._declared) else None
        if label and label.charset.ascii_compatible and label.charset is not UTF_8:
            self._hint = self._hint or label
            value.own_label = None if label.trust is Trust.DEFAULT and not value.binary else label
        self._has_jis |= value.foreign and value.sample.isascii()
        if self._is_ready or self._leaves_alone(value) or value.sample.isascii() or value.own_label:
            return
        # Browsers send a path in UTF-8 whatever the page's charset, so that says nothing of the rest.
        if value.valid_utf8 and (value.in_path or len(self._evidence) >= _MAX_EVIDENCE // 2):
            return
        # A value that recurs, such as a unit in each row of a table, says nothing new.
        if (line := value.sample + b"\n") in self._evidence:
            return
        self._evidence += line
        if not value.valid_utf8:
            self._high_bytes += len(line.translate(None, ASCII_BYTES))
        self._detector = None
        if self._high_bytes >= _ENOUGH_HIGH_BYTES or len(self._evidence) >= _MAX_EVIDENCE:
            self._is_ready = True
            self._decide()

    def _decide(self) -> None:
        if self._detector or not self._evidence:
            return
        detector = self._detector = self._new_detector(self._declared)
        verdict = detector.judge(self._evidence, opening=detector.expects_wide)
        detector.accept(verdict, self._evidence)
        if verdict.charset not in (self._verdict, self._decoding.charset):
            self._stats.note_verdict(verdict.charset, verdict.confidence)
        if verdict.confidence < CONFIDENT:
            self._stats.note_uncertain()
        self._verdict = verdict.charset

    def _is_old_charset(self, charset: Charset, field: bytes) -> bool:
        named = self._decoding.charset
        if field == BROWSERS_CHARSET_FIELD or (named and named.name == charset.name):
            return True
        if isinstance(charset, Iso2022Jp):
            return self._has_jis
        self._decide()
        # A sister charset, such as gb18030 for GBK, reads the values alike.
        verdict = self._verdict
        return verdict is not None and charset.decode(self._evidence) == verdict.decode(self._evidence)

    def _charset_of(self, value: Value) -> Charset | None:
        """The charset to read a value in, or None to leave it alone."""
        if value.own_label is None and self._leaves_alone(value):
            return None
        self._decide()
        if value.own_label or value.sample.isascii() or self._detector is None:
            detector = self._new_detector(value.declared)
        elif value.valid_utf8:
            detector = self._detector
        else:
            return self._verdict
        if value.sample.isascii() and not detector.expects_wide:
            switch = find_switch(value.sample, len(value.sample), labelled=detector.expects_jis)
            return ISO_2022_JP_1 if switch and detector.allows_jis() else UTF_8
        return detector.judge(value.sample, truncated=value.truncated, opening=detector.expects_wide).charset

    def _converted(self, value: Value) -> Iterator[bytes] | None:
        charset = self._charset_of(value)
        if isinstance(value, Escaped) and value.has_units() and (charset or not value.foreign):
            return self._with_units(value, charset or UTF_8)
        is_right = charset is UTF_8 and value.valid_utf8 and not self._decoding.repair and not value.media
        if charset is None or is_right:
            return None
        return transcoded(value.slices(), self._reader(charset))

    def _reader(self, charset: Charset) -> Stage:
        return with_repair(Named(charset, self._stats), self._decoding, self._stats)

    def _with_units(self, value: Escaped, charset: Charset) -> Iterator[bytes]:
        stage = self._reader(charset)
        for data, is_utf16 in value.runs():
            if is_utf16:
                yield from steps(stage, b"", END)
                yield UTF_16BE.decoder(self._stats).to_utf8(data, final=True)
            else:
                yield from steps(stage, data, NO_HURRY)
        yield from steps(stage, b"", END)


class ToLegacy(Submission):
    """Values that are UTF-8 are encoded. The rest are legacy already, as in a link that the server wrote."""

    def _converted(self, value: Value) -> Iterator[bytes] | None:
        if value.in_path or value.sample.isascii() or not value.valid_utf8:
            return None
        label = value.declared or self._hint
        if label and label.charset is UTF_8:
            return self._encoded(value)
        # The client is the UTF-8 side, so the name of the upstream's charset counts for less here.
        margin, _ = utf8_margin(value.sample, (self._charset,), value.truncated)
        return self._encoded(value) if margin >= habit_of(self._charset) / 2 else None

    def _encoded(self, value: Value) -> Iterator[bytes]:
        decoder = UTF_8.decoder(self._stats)
        encoder = self._charset.encoder(CharacterReferences(self._stats), compose=True)
        for data in value.slices():
            yield encoder.encode(decoder.decode(data))
        yield encoder.encode("", final=True)
