"""Watches a body that is being converted, since a binary file can start as text, as an installer does.

    #!/bin/sh LF exit LF 1F 8B 08 00 ...

By then the head names a new charset, and some of the text may have changed. The rest passes untouched for as
long as neither makes the message false. Otherwise the body is cut, which is visible to the receiver. A file
that went on to its end would look whole and right.
"""

from ....charsets import Charset
from ....guard.window import REACH
from ....stream.stage import NO_HURRY, Stage, Urgency, Wrapper
from ....telemetry.stats import Reason, Stats
from . import sniffing
from .media import MediaType
from .sniffing import BINARY, HEADER_SIZE, TEXT, UNSURE, Nature

_TOO_LATE = (
    "a body that was taken for text turns out to be binary; "
    "Cache-Control: no-transform lets it pass, as a longer --hold may if its server is slow"
)


class UnlessBinary(Wrapper):
    def __init__(self, inner: Stage, media: MediaType, target: Charset, nature: Nature, stats: Stats) -> None:
        """The body came as `media`, and is now labelled as `target`.

        `nature` is what the opening has shown. It is UNSURE if the head could wait no longer.
        """
        super().__init__(inner)
        self._media = media
        self._nature = nature
        self._stats = stats
        self._is_wide = False
        #: The first and the last bytes that `inner` has been given.
        self._header = b""
        self._recent = b""
        #: What `inner` has been given and has not given back. None once its output differs from its input.
        self._unsent: bytes | None = b""
        self._keeps_its_label = media.declared is not None and media.declared.charset is target

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        self._input += data
        size = len(self._input)
        if self._nature is UNSURE and size:
            plain = sniffing.plain_length(self._input)
            # Plain bytes can leave undecided, so only the others are a reason to hurry the decision.
            is_final = bool(urgency) and plain < size
            self._nature = sniffing.nature_of(self._header + self._input, self._media, is_final)
            size = plain if self._nature is UNSURE else size
        is_watched = self._nature is TEXT and size and not self._is_wide
        if is_watched and sniffing.shows_binary(self._input, self._recent):
            header = (self._header + self._input)[:HEADER_SIZE]
            nature = sniffing.wide_text_or_binary(header, self._media, bool(urgency))
            self._is_wide = nature is TEXT
            if nature is UNSURE:
                size = 0
            else:
                self._nature = nature
        if self._nature is BINARY:
            return self._pass_untouched()

        data, self._input = self._input[:size], self._input[size:]
        self._header += data[: HEADER_SIZE - len(self._header)]
        self._recent = (self._recent + data[-REACH:])[-REACH:]
        output = self.inner.feed(data, NO_HURRY if self._input else urgency)
        self.more = self.inner.more
        self.held = self.inner.held + len(self._input)
        if self._unsent is not None:
            given = self._unsent + data
            self._unsent = given[len(output) :] if given.startswith(output) else None
        return output

    def _pass_untouched(self) -> bytes:
        self.more = False
        self.held = 0
        output = (self._unsent or b"") + self._input
        self._input = b""
        if self._unsent is not None and (self._keeps_its_label or output.isascii()):
            self._unsent = b""
            return output
        self._unsent = None
        if not self._stats.stopped:
            self._stats.stop(Reason.PROTOCOL, _TOO_LATE)
        return b""
