"""Takes each side's tokens in turn, starts and ends transfers, and passes the end of the connection on."""

from collections.abc import Sequence
from dataclasses import replace

from ...budget import Reservation
from ...detection.prior import Scope
from ...framing.converter import Converter
from ...framing.framer import FramingError
from ...telemetry.stats import Reason, Stats
from ..framed import record_converters
from ..narrowing import narrowed
from ..relay import CLIENT, NO_OUTPUT, OTHER, SIDES, Client, Relay, RouteOptions, Side, Signal, Step
from .frames import LONG_TEXT, MAX_FRAME, SHORT_TEXT, Control, Damaged, Frame, Noise, Scanner, Token
from .transfer import State, Transfer

#: How long a sender waits for an answer. Where the sender is not waiting, the gateway does so in its place.
ANSWER_TIMEOUT = 15.0
#: A frame that ends in CR LF with no ETX or ETB is refused after this silence. Some text has CR LF in it.
LOST_MARK_TIMEOUT = 1.0
#: No more input is taken while this much is waiting for a side to read it.
MAX_WAITING = 1 << 12
#: No byte becomes more than this many.
MAX_GROWTH = 4


class _Peer:
    """One side of the connection."""

    def __init__(self) -> None:
        self.scanner = Scanner()
        #: When its last bytes came.
        self.heard = 0.0
        #: Until then, more bytes that mean nothing belong to its last garbled answer.
        self.garbled_until = 0.0
        #: The bytes that it is to be sent.
        self.outbox = bytearray()
        #: It has sent an ENQ that has not been answered.
        self.has_bid = False
        #: The most text that it is known to take in a frame.
        self.text_limit = SHORT_TEXT
        #: It will send no more; and it has been told that it will get no more.
        self.has_ended = False
        self.is_closed = False


class AstmRelay(Relay):
    name = "astm"

    def __init__(self, options: RouteOptions, stats: tuple[Stats, Stats], client: Client) -> None:
        super().__init__(options, stats, client)
        self._peers = (_Peer(), _Peer())
        self._converters = self._new_converters()
        self._transfer: Transfer | None = None
        #: The sender of the current or the last transfer.
        self._sender: Side | None = None
        #: That sender does not wait for answers, so its EOT is not a sign that it has given up.
        self._is_pipelined = False
        #: The last transfer was given up, so a late answer would acknowledge what was not delivered.
        self._drops_answers = False
        self._stalled_since: float | None = None
        self._is_cut = False
        self._reservation = Reservation()

    def _new_converters(self) -> Sequence[Converter | None]:
        # A frame is too little evidence alone, and an analyser has one charset.
        scope = Scope.MESSAGE if self.options.detect == "line" else Scope.STREAM
        decoding = replace(self.options.decoding, scope=scope, ascii_based=True)
        return record_converters(self, decoding, narrowed)

    def take_over(self, sender: Side) -> None:
        """This side's ENQ has been answered with ACK, before this relay took over."""
        self._begin_transfer(sender)

    # The driver's calls.

    def keep(self, side: Side, data: bytes, now: float) -> None:
        if not self._is_cut:
            self._peers[side].scanner.buffer += data
            self._peers[side].heard = now

    def ended(self, side: Side, error: str | None, now: float) -> None:
        self._peers[side].has_ended = True
        self._is_cut |= error is not None

    def wants(self, side: Side) -> bool:
        return self._is_cut or len(self._peers[side].scanner.buffer) < MAX_FRAME

    def pull(self, side: Side, now: float) -> Step:
        # All input is read before anything leaves, so an answer never counts for a frame that came after it.
        if self._work(now):
            return NO_OUTPUT
        peer = self._peers[side]
        transfer = self._transfer
        if transfer and transfer.state is State.SENDING and side is not self._sender and not self._is_cut:
            self._send(side, transfer.send())
        if peer.outbox:
            output = bytes(peer.outbox)
            peer.outbox.clear()
            if self.watches_replies:
                self.note_output(side, output)
            return output
        if self._is_cut:
            return Signal.RESET
        if not peer.is_closed and self._has_finished(OTHER[side]):
            peer.is_closed = True
            return Signal.CLOSE
        return self._wait(now)

    def is_at_rest(self) -> bool:
        is_busy = any(peer.has_bid or peer.outbox or peer.scanner.buffer for peer in self._peers)
        return self._transfer is None and not (is_busy or self._is_cut)

    def reconfigure(self, options: RouteOptions, client: Client, silence: float) -> bool:
        if not self.is_at_rest():
            return False
        converts_alike = options.converts_like(self.options)
        self.adopt(options, client)
        if not converts_alike:
            self._converters = self._new_converters()
        return True

    def pending(self, side: Side) -> int:
        in_transfer = self._transfer.size if self._transfer and side is self._sender else 0
        return len(self._peers[side].scanner.buffer) + in_transfer + len(self._peers[OTHER[side]].outbox)

    def closed(self) -> None:
        self._reservation.resize(0)

    # Reading the tokens.

    def _work(self, now: float) -> bool:
        """Take one step, if there is one to take."""
        if any(stats.stopped for stats in self.stats):
            self._is_cut = True
            return False
        for side in SIDES:
            try:
                if self._work_for(side, now):
                    self._stalled_since = None
                    return True
            except FramingError as error:
                self.stats[side].stop(error.reason, str(error))
                return True
        held = sum(len(peer.scanner.buffer) + len(peer.outbox) for peer in self._peers)
        if self._reservation.resize(held + (self._transfer.size if self._transfer else 0)):
            return False
        self.stats[self._sender or CLIENT].stop(Reason.LIMIT, "the process's buffers are full")
        return True

    def _work_for(self, side: Side, now: float) -> bool:
        transfer = self._transfer
        if transfer and transfer.state is State.CONVERTING and side is self._sender:
            transfer.convert_some()
            return True
        peer = self._peers[side]
        if not peer.scanner.buffer or any(len(each.outbox) >= MAX_WAITING for each in self._peers):
            return False
        token = peer.scanner.peek()
        if token is None:
            return self._end_unfinished_frame(side, now)
        if self._must_wait(side, token):
            self._is_pipelined = True
            return False
        peer.scanner.take()
        if isinstance(token, Frame):
            self._take_frame(side, token)
        elif isinstance(token, Damaged):
            self.stats[side].warn("an ASTM frame is damaged, or its checksum is wrong, so it is refused")
            if token.is_finished:
                self._send(side, Control.NAK)
        elif self._transfer and side is not self._sender and token is not Control.ENQ:
            self._take_answer(side, self._transfer, token)
        elif isinstance(token, Noise):
            if not token.data.isascii():
                self.stats[side].warn("text outside any ASTM frame passes unconverted")
            self._send(OTHER[side], token.data)
        else:
            self._take_control(side, token)
        return True

    def _end_unfinished_frame(self, side: Side, now: float) -> bool:
        peer = self._peers[side]
        if self._is_cut:
            return False
        if peer.has_ended:
            raise FramingError("the stream ends inside an ASTM frame")
        if peer.scanner.buffer.endswith(b"\r\n") and now >= peer.heard + LOST_MARK_TIMEOUT:
            peer.scanner.give_up_frame()
            return True
        return False

    def _must_wait(self, side: Side, token: Token) -> bool:
        """Whether the sender has run ahead of an answer that it is due."""
        transfer = self._transfer if side is self._sender else None
        is_busy = transfer is not None and transfer.is_busy
        if isinstance(token, Frame) and transfer and transfer.is_passing_on(token):
            return False
        if isinstance(token, (Frame, Damaged)):
            return is_busy or self._peers[side].has_bid
        # An EOT that follows its frame before that has even left is no sign of a timeout.
        return transfer is not None and is_busy and (self._is_pipelined or not transfer.has_left)

    def _take_frame(self, side: Side, frame: Frame) -> None:
        if len(frame.text) > SHORT_TEXT:
            self._peers[side].text_limit = LONG_TEXT
        transfer = self._transfer
        if transfer is None or side is not self._sender:
            transfer = self._begin_transfer(side)  # Over TCP, some analysers leave ENQ out.
        # A repeat of the frame under way is dropped. Sent on, it could bring a second ACK, and that would
        # be taken for the next frame's.
        if transfer.is_busy:
            return
        answer = transfer.offer(frame)
        if answer is Control.NAK:
            self.stats[side].warn("an ASTM frame is out of sequence, so it is refused")
        if answer:
            self._send(side, answer)

    def _take_answer(self, receiver: Side, transfer: Transfer, token: Control | Noise) -> None:
        if isinstance(token, Noise):
            peer = self._peers[receiver]
            if not token.data.strip(b"\r\n\0") or peer.heard < peer.garbled_until:
                return
            # One garbled answer may come as several bytes, and must not bring several resends.
            peer.garbled_until = peer.heard + LOST_MARK_TIMEOUT
            self.stats[receiver].warn("the ASTM receiver sent bytes that are no answer, which count as NAK")
            token = Control.NAK
        answer = transfer.answer(token)
        if answer is Control.NAK:
            self.stats[receiver].warn("the ASTM receiver has refused a frame six times")
        if answer:
            self._send(OTHER[receiver], answer)

    def _take_control(self, side: Side, control: Control) -> None:
        """One that is not the answer to a frame."""
        other = self._peers[OTHER[side]]
        if control in (Control.ENQ, Control.EOT):
            self._end_transfer()
            self._is_pipelined = False
            self._peers[side].has_bid = control is Control.ENQ
        elif other.has_bid:
            other.has_bid = False
            if control is Control.ACK:
                self._begin_transfer(OTHER[side])
        elif self._drops_answers and side is not self._sender:
            return
        self._send(OTHER[side], control)

    def _begin_transfer(self, sender: Side) -> Transfer:
        self._end_transfer()
        for peer in self._peers:
            peer.has_bid = False
        self._sender = sender
        self._drops_answers = False
        # The receiver of observed frames answers them as they were sent, so they must not be split.
        limit = MAX_GROWTH * LONG_TEXT if self.options.is_observed else self._peers[OTHER[sender]].text_limit
        self._transfer = Transfer(self._converters[sender], limit)
        return self._transfer

    def _end_transfer(self) -> None:
        if self._transfer and self._transfer.is_inside_record:
            assert self._sender is not None
            self.stats[self._sender].warn("an ASTM transfer ended before its last record was acknowledged")
            # Half a character must not join the first byte of the next transfer.
            self._converters = self._new_converters()
            self._drops_answers = True
        self._transfer = None

    def _send(self, side: Side, data: bytes) -> None:
        if not self._peers[side].is_closed:
            self._peers[side].outbox += data

    # Waiting and ending.

    def _has_finished(self, side: Side) -> bool:
        """Whether `side` has closed, and all that it sent has been passed on."""
        peer = self._peers[side]
        if not peer.has_ended or peer.scanner.buffer:
            return False
        return not (self._transfer and side is self._sender and self._transfer.has_more_to_send)

    def _wait(self, now: float) -> Step:
        deadlines = []
        for side, peer in zip(SIDES, self._peers, strict=True):
            token = peer.scanner.token
            is_stalled = token is not None and self._must_wait(side, token)
            if is_stalled or (peer.has_ended and not self._has_finished(side)):
                if self._stalled_since is None:
                    self._stalled_since = now
                deadline = self._stalled_since + ANSWER_TIMEOUT
                if now >= deadline:
                    cause = f"the ASTM receiver has not answered in {ANSWER_TIMEOUT:g} s"
                    self.stats[OTHER[side]].stop(Reason.TIMEOUT, cause)
                    return NO_OUTPUT
                deadlines.append(deadline)
            elif token is None and peer.scanner.buffer.endswith(b"\r\n"):
                deadlines.append(peer.heard + LOST_MARK_TIMEOUT)
        return min((deadline for deadline in deadlines if deadline > now), default=None)
