"""The hold: how long bytes may wait for more evidence, whichever stage is keeping them back.

    the sender is silent for --hold         PAUSE
    the oldest byte has waited 2 s          FLUSH
    the newest byte has waited 2 s          STALE
    the newest byte has waited 10 s         OVERDUE

The last limit, of size, is `MAX_HELD`. The stages apply that themselves, since it has to fall at the
same byte however the input is split.

A byte's wait starts when the stream first has nothing better to do than wait for it. If the stream is then
asked late, and more input has come, the delay does not count. So a busy process or a slow reader is never
mistaken for a slow sender.
"""

from .stage import FLUSH, NO_HURRY, OVERDUE, PAUSE, STALE, Urgency

#: The longest that a byte waits, in seconds, unless `--hold` is longer.
MAX_WAIT = 2.0
#: The start of a UTF-8 character or of a request line waits longer, since a lost packet takes seconds.
LONG_WAIT = 10.0
#: Packets that arrive closer together than this share one time of arrival, which bounds the list of them.
_RESOLUTION = 0.02


class Hold:
    """It exists only while something is held."""

    def __init__(self, silence: float) -> None:
        self._silence = silence
        self._max_wait = max(MAX_WAIT, silence)
        #: For each packet that is still held, in part or whole: the stream offset of its end, and its time.
        self._arrivals: list[tuple[int, float]] = []
        self._heard = 0.0
        #: When the stream was to be asked again, unless the urgency was as high as it goes.
        self._deadline: float | None = None

    def update(self, received: int, backlog: int, now: float) -> None:
        """Note that, of the `received` bytes of the stream so far, the last `backlog` are held."""
        arrivals = self._arrivals
        if not arrivals or received > arrivals[-1][0]:
            if now >= self._heard + self._max_wait:
                arrivals.clear()  # What is left is half a character, whose age must not hurry what follows.
            elif self._deadline and now > self._deadline:
                arrivals[:] = [(end, time + now - self._deadline) for end, time in arrivals]
            self._heard = now
            if arrivals and now - arrivals[-1][1] < _RESOLUTION:
                arrivals[-1] = (received, arrivals[-1][1])
            else:
                arrivals.append((received, now))
        while arrivals[0][0] <= received - backlog:
            del arrivals[0]

    def due(self, now: float) -> tuple[Urgency, float | None]:
        """The urgency by `now`, and when that next rises, unless it is as high as it goes."""
        limits = (
            (self._heard + self._silence, PAUSE),
            (self._arrivals[0][1] + self._max_wait, FLUSH),
            (self._heard + self._max_wait, STALE),
            (self._heard + max(LONG_WAIT, self._max_wait), OVERDUE),
        )
        urgency = max([each for time, each in limits if time <= now], default=NO_HURRY)
        self._deadline = min([time for time, _ in limits if time > now], default=None)
        return urgency, self._deadline
