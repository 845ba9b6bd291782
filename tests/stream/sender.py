"""Drives a stream as a relay would, under a fake clock."""

from gateway.charsets import Policy, lookup
from gateway.detection.prior import Scope
from gateway.stream.options import DecodeOptions
from gateway.stream.readers import to_utf8
from gateway.stream.stream import Stream
from gateway.telemetry.stats import Stats
from tests.replay import split


class Sender:
    """`send` and `wait` return the text that they set free, and `text` is all of it."""

    def __init__(self, among=None, policy=Policy.REPLACE, per_line=False, history=None, **options):
        candidates = tuple(map(lookup, among.split(","))) if among else None
        scope = Scope.LINE if per_line else Scope.STREAM
        decoding = DecodeOptions(candidates=candidates, scope=scope, **options)
        self.stats = Stats(policy)
        self.stage = to_utf8(decoding, self.stats, history)
        self.stream = Stream(self.stage, self.stats, decoding.hold)
        self.now, self.text, self.deadline = 100.0, "", None
        self.sent = 0
        self._packets = 0

    def send(self, data):
        self.sent += len(data)
        self._packets += 1
        # A caller is free to leave the work for later, and the text must be the same.
        if self._packets % 3:
            return self.pull(self.stream.receive(data, self.now))
        self.stream.keep(data)
        return self.pull()

    def pull(self, ready=b""):
        output = (ready + self.stream.drain(b"", self.now)).decode()
        self.deadline = self.stream.deadline
        assert self.deadline is None or self.deadline > self.now
        self.text += output
        return output

    def wait(self, seconds):
        end, output = self.now + seconds, ""
        while self.deadline is not None and self.deadline <= end:
            self.now = self.deadline
            output += self.pull()
        self.now = end
        return output

    def abort(self):
        self.stream.abort()
        return self.pull()

    def end(self):
        self.stream.end()
        self.pull()
        return self.text


def every_way(data, sizes=(7, 2, 300), **options):
    """The text of a stream, which must be the same whole, bytewise and in packets of `sizes`."""
    whole = Sender(**options)
    whole.stream.keep(data)
    whole.end()
    for packets in ((1,), sizes):
        sender = Sender(**options)
        for packet in split(data, packets):
            sender.send(packet)
        assert sender.end() == whole.text
        assert (sender.stats.invalid, sender.stats.first_invalid) == (
            whole.stats.invalid,
            whole.stats.first_invalid,
        )
    return whole.text
