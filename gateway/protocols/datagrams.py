"""Datagrams as records: how one is converted, and how it leaves for each kind of upstream.

    reader = DatagramReader(route.options, may_be_syslog=True)
    reader.steps(b"<14>\\xd6\\xd0", stats, history)       # the pieces of "<14>中".encode()
    as_frame("<14>中".encode(), may_be_syslog=True)       # b"7 <14>\\xe4\\xb8\\xad"
    as_line(b"one\\ntwo\\n")                               # b"one#012two\\n"

Many senders share the way to the upstream, so nothing in one record may shift the framing of the next.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from ..charsets import UTF_8, Charset, Faults
from ..detection.history import SenderHistory
from ..detection.prior import Scope
from ..framing.syslog import message_record
from ..guard.starts import PRIORITY
from ..stream.named import Named
from ..stream.options import DecodeOptions
from ..stream.readers import to_utf8, with_repair
from ..stream.stage import END, Stage, steps
from ..telemetry.stats import Stats
from .relay import UPSTREAM, RouteOptions
from .streams import way_back

#: The most that UDP carries over IPv4.
MAX_DATAGRAM = 65507

_PRIORITY = re.compile(PRIORITY, re.VERBOSE)
_OCTET_COUNT = re.compile(rb"[0-9]+ ")  # RFC 6587 §3.4.1: MSG-LEN SP


class DatagramReader:
    """Converts the datagrams of the senders that have these options. Each one is judged alone."""

    def __init__(self, options: RouteOptions, may_be_syslog: bool) -> None:
        self._options = options
        self._may_be_syslog = may_be_syslog
        self._for_text = replace(options.decoding, scope=Scope.MESSAGE)
        self._for_syslog = replace(self._for_text, ascii_based=True)

    def steps(self, datagram: bytes, stats: Stats, history: SenderHistory | None) -> Iterator[bytes]:
        """The converted datagram in pieces, each after a bounded step. Judging 64 KiB of noise takes long.

        If `stats` is `stopped` afterwards, the result is only a part, and must not leave.
        """
        head, text, stage = self._open(datagram, stats, history)
        return chain((head,), steps(stage, text, END))

    def _open(
        self, datagram: bytes, stats: Stats, history: SenderHistory | None
    ) -> tuple[bytes, bytes, Stage]:
        """The start that stays as it is, the text after it, and a stage for that text."""
        if not (self._may_be_syslog and _PRIORITY.match(datagram)):
            return b"", datagram, self._stage(self._for_text, stats, history)
        record = message_record(datagram)
        text = bytes(record.text)
        if record.charset:
            named = Named(record.charset, stats, bom=False)
            return record.head, text, with_repair(named, self._for_syslog, stats)
        return record.head, text, self._stage(self._for_syslog, stats, history)

    def _stage(self, decoding: DecodeOptions, stats: Stats, history: SenderHistory | None) -> Stage:
        if self._options.legacy is UPSTREAM:
            # Nothing is read from the upstream, so the stage for that direction has no stats to keep.
            return way_back(self._options, to_utf8(decoding, Stats()), stats)
        return to_utf8(decoding, stats, history)


def charset_of_output(options: RouteOptions) -> Charset:
    """Records leave as UTF-8, unless the upstream is a legacy side with a named charset."""
    if options.legacy is UPSTREAM and options.encode_back and options.decoding.charset:
        return options.decoding.charset
    return UTF_8


def as_datagram(record: bytes, charset: Charset) -> bytes:
    """Cut between characters, if it has outgrown a datagram."""
    if len(record) <= MAX_DATAGRAM:
        return record
    _, whole_characters = charset.scan(record[:MAX_DATAGRAM], False, Faults(), 0)
    return record[:whole_characters]


def as_line(record: bytes) -> bytes:
    """An inner LF is written as syslog daemons write it."""
    return record.removesuffix(b"\n").replace(b"\n", b"#012") + b"\n"


def as_frame(record: bytes, may_be_syslog: bool) -> bytes:
    """For a stream. A syslog message gets an octet count, since it may hold LF. Other text is a line."""
    if may_be_syslog and _PRIORITY.match(record):
        return b"%d %s" % (len(record), record)
    # Some collectors end a message at NUL too, and would take what follows for the start of a frame.
    line = as_line(record).replace(b"\0", b"#000")
    if _OCTET_COUNT.match(line):
        return b" " + line
    return line
