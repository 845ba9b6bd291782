"""Where the request and the response of the current exchange stand, and where each may go next.

One generator forwards requests and another forwards responses. Neither calls the other: each makes its
moves here, and waits for the moves of the other. An ordinary GET goes like this:

    request     IDLE -> PREPARING -> SENT ---------------------> IDLE
    response    IDLE -> AWAITED ----------> SENDING -> SENT ---> IDLE

Only one exchange is under way at a time, so pipelined requests wait in the client's inbox.
"""

from dataclasses import dataclass
from enum import IntEnum, auto


class Phase(IntEnum):  # A plain Enum is hashed by Python code, which would slow every move.
    #: No exchange is under way.
    IDLE = auto()
    #: The gateway is converting or buffering the request. The upstream has none of it.
    PREPARING = auto()
    #: The response was of no use, or never came, and the request is to be sent once more.
    TO_REPEAT = auto()
    #: The client has no final response yet, so the gateway can still answer with an error of its own.
    AWAITED = auto()
    #: The client holds its body back until the gateway says `100 Continue`.
    OWES_CONTINUE = auto()
    #: The receiver has the head, and the body is on its way.
    SENDING = auto()
    #: The receiver has the whole message.
    SENT = auto()
    #: The response was a 101, or confirmed a CONNECT, and what follows it is not HTTP.
    SWITCHED = auto()


# Globals are quicker to reach than the members of an enum, and these are on the path of every request.
IDLE, PREPARING, TO_REPEAT, AWAITED, OWES_CONTINUE, SENDING, SENT, SWITCHED = Phase

# The phases that may follow each phase, within one exchange.
REQUEST_MOVES = {
    PREPARING: {SENDING, SENT},
    SENDING: {SENT},
    SENT: {TO_REPEAT},
    TO_REPEAT: {SENT},
}
RESPONSE_MOVES = {
    AWAITED: {OWES_CONTINUE, SENDING, SWITCHED},
    OWES_CONTINUE: {AWAITED},
    SENDING: {SENT},
}

#: The receiver has at least the head of the message, or all of it.
BEGUN = frozenset((SENDING, SENT, SWITCHED))
FINISHED = frozenset((SENT, SWITCHED))


@dataclass(slots=True)
class State:
    """The two phases of one connection. A move that the tables lack is a bug, and raises RuntimeError."""

    request: Phase = IDLE
    response: Phase = IDLE
    #: Set by every move, since the other direction may be waiting for it. `HttpRelay.pull` clears it.
    moved: bool = False

    def begin(self) -> None:
        self.request = PREPARING
        self.response = AWAITED
        self.moved = True

    def move_request(self, new: Phase) -> None:
        if new not in REQUEST_MOVES.get(self.request, ()):
            raise RuntimeError(f"a request cannot go from {self.request.name} to {new.name}")
        self.request = new
        self.moved = True

    def move_response(self, new: Phase) -> None:
        if new not in RESPONSE_MOVES.get(self.response, ()):
            raise RuntimeError(f"a response cannot go from {self.response.name} to {new.name}")
        self.response = new
        self.moved = True

    def end(self) -> None:
        """Neither direction waits for this, so it does not set `moved`."""
        self.request = self.response = IDLE
