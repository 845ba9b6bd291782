"""Takes each side's tokens in turn, starts and ends transfers, and passes the end of the connection on."""

from dataclasses import replace

from ...budget import Reservation
from ...detection.prior import Scope
from ...framing.framer import FramingError, take
from ...framing.text import Plain
from ...telemetry.stats import Reason, Stats
from ..framed import record_converters
from ..narrowing import narrowed
from ..relay import CLIENT, NO_OUTPUT, SIDES, UPSTREAM, Client, Relay, RouteOptions, Side, Signal, Step
from .frames import LONG_TEXT, MAX_FRAME, SHORT_TEXT, Control, Damaged, Frame, Noise, Token, Tokenizer
from .transfer import State, Transfer

#: How long a sender waits for an answer. Where the sender is not waiting, the gateway does so in its place.
ANSWER_TIMEOUT = 15.0
#: No sender gives a frame up sooner than this.
MIN_PATIENCE = 1.0
#: A frame that ends in CR LF with no ETX or ETB is refused after this silence. Some text has CR LF in it.
LOST_MARK_TIMEOUT = 1.0
#: No more input is taken while this much is waiting for a side to read it.
MAX_WAITING = 1 << 12
#: No byte becomes more than this many.
MAX_GROWTH = 4


class _Peer(Tokenizer):
    """One side of the connection, and what it has sent."""

    other: "_Peer"

    def __init__(self, stats: Stats) -> None:
        super().__init__()
        self.stats = stats
        self.converter: Plain = None
        #: The transfer in which it is the sender. Only one side has one at a time.
        self.transfer: Transfer | None = None
        #: When its last bytes came, and the frame that is being passed on.
        self.heard = self.offered = 0.0
        #: Until then, more bytes that mean nothing belong to its last garbled answer.
        self.garbled_until = 0.0
        #: The bytes that it is to be sent.
        self.outbox = bytearray()
        #: It has sent an ENQ that has not been answered.
        self.has_bid = False
        #: It has given its last transfer up, so a late answer would acknowledge what was not delivered.
        self.has_given_up = False
        #: The most text that it is known to take in a frame.
        self.text_limit = SHORT_TEXT
        #: It will send no more; and it has been told that it will get no more.
        self.has_ended = False
        self.is_closed = False

    @property
    def has_finished(self) -> bool:
        """Whether it has closed, and all that it sent has been passed on."""
        return self.has_ended and not self.buffer and not (self.transfer and self.transfer.has_more_to_send)

    def send(self, data: bytes | None) -> None:
        if data and not self.is_closed:
            self.outbox += data

    def end_transfer(self) -> None:
        if self.transfer and self.transfer.states:
            self.transfer.states.close()  # It would keep its transfer until a garbage collection.
        self.transfer = None


class AstmRelay(Relay):
    name = "astm"

    def __init__(self, options: RouteOptions, stats: tuple[Stats, Stats], client: Client) -> None:
        super().__init__(options, stats, client)
        self._peers = first, second = _Peer(stats[CLIENT]), _Peer(stats[UPSTREAM])
        first.other, second.other = second, first
        self._renew_converters()
        #: The sender does not wait for answers, so its EOT is not a sign that it has given up.
        self._is_pipelined = False
        self._stalled_since: float | None = None
        self._is_cut = False
        self._reservation = Reservation()

    def _renew_converters(self) -> None:
        # A frame is too little evidence alone, and an analyser has one charset.
        scope = Scope.MESSAGE if self.options.detect == "line" else Scope.STREAM
        decoding = replace(self.options.decoding, scope=scope, ascii_based=True)
        for peer, converter in zip(self._peers, record_converters(self, decoding, narrowed), strict=True):
            peer.converter = converter

    def take_over(self, sender: Side) -> None:
        """This side's ENQ has been answered with ACK, before this relay took over."""
        self._begin_transfer(self._peers[sender])

    # The driver's calls.

    def keep(self, side: Side, data: bytes, now: float) -> None:
        if not self._is_cut:
            self._peers[side].add(data)
            self._peers[side].heard = now

    def ended(self, side: Side, error: str | None, now: float) -> None:
        self._peers[side].has_ended = True
        self._is_cut |= error is not None

    def wants(self, side: Side) -> bool:
        return self._is_cut or len(self._peers[side].buffer) < MAX_FRAME

    def pull(self, side: Side, now: float) -> Step:
        # All input is read before anything leaves, so an answer never counts for a frame that came after it.
        if self._work(now):
            return NO_OUTPUT
        peer = self._peers[side]
        transfer = peer.other.transfer
        if transfer and transfer.state is State.SENDING and not self._is_cut:
            peer.send(transfer.outgoing)
            transfer.advance()
        if output := take(peer.outbox, len(peer.outbox)):
            if self.watches_replies:
                self.note_output(side, output)
            return output
        if self._is_cut:
            return Signal.RESET
        if not peer.is_closed and peer.other.has_finished:
            peer.is_closed = True
            return Signal.CLOSE
        return self._wait(now)

    def is_at_rest(self) -> bool:
        is_busy = any(peer.transfer or peer.has_bid or peer.outbox or peer.buffer for peer in self._peers)
        return not (is_busy or self._is_cut)

    def reconfigure(self, options: RouteOptions, client: Client, silence: float, speaker: Side) -> bool:
        if not self.is_at_rest():
            return False
        converts_alike = options.converts_like(self.options)
        self.adopt(options, client)
        if not converts_alike:
            self._renew_converters()
        return True

    def pending(self, side: Side) -> int:
        peer = self._peers[side]
        return len(peer.buffer) + (peer.transfer.size if peer.transfer else 0) + len(peer.other.outbox)

    def closed(self) -> None:
        self._reservation.resize(0)
        for peer in self._peers:
            peer.end_transfer()
            del peer.other  # It is a cycle of references.

    # Reading the tokens.

    def _work(self, now: float) -> bool:
        """Take one step, if there is one to take."""
        if any(stats.stopped for stats in self.stats):
            self._is_cut = True
            return False
        for peer in self._peers:
            try:
                if self._work_for(peer, now):
                    self._stalled_since = None
                    return True
            except FramingError as error:
                peer.stats.stop(error.reason, str(error))
                return True
        if self._reservation.resize(sum(map(self.pending, SIDES))):
            return False
        self.stats[max(SIDES, key=self.pending)].stop(Reason.LIMIT, "the process's buffers are full")
        return True

    def _work_for(self, peer: _Peer, now: float) -> bool:
        if peer.transfer and peer.transfer.state is State.CONVERTING:
            peer.transfer.advance()
            return True
        if peer.has_finished and peer.transfer and peer.transfer.keeps_text:
            raise FramingError("the stream ends inside an ASTM record")
        if not peer.buffer or any(len(each.outbox) >= MAX_WAITING for each in self._peers):
            return False
        token = peer.peek()
        if token is None:
            return self._end_unfinished_frame(peer, now)
        if self._must_wait(peer, token):
            self._is_pipelined = True
            return False
        peer.take()
        if isinstance(token, Frame):
            self._take_frame(peer, token)
        elif isinstance(token, Damaged):
            peer.stats.warn("an ASTM frame is damaged, or its checksum is wrong, so it is refused")
            if token.is_finished:
                peer.send(Control.NAK)
        elif peer.other.transfer and token is not Control.ENQ:
            self._take_answer(peer, peer.other.transfer, token)
        elif isinstance(token, Noise):
            if not token.data.isascii():
                peer.stats.warn("text outside any ASTM frame passes unconverted")
            peer.other.send(token.data)
        else:
            self._take_control(peer, token)
        return True

    def _end_unfinished_frame(self, peer: _Peer, now: float) -> bool:
        if self._is_cut:
            return False
        if peer.other.has_bid and peer.buffer.endswith((Control.ACK, Control.NAK)):
            peer.give_up_frame(after=1)
            return True
        if peer.has_ended:
            raise FramingError("the stream ends inside an ASTM frame")
        if peer.buffer.endswith(b"\r\n") and now >= peer.heard + LOST_MARK_TIMEOUT:
            peer.give_up_frame()
            return True
        return False

    def _must_wait(self, peer: _Peer, token: Token) -> bool:
        """Whether the sender has run ahead of an answer that it is due."""
        transfer = peer.transfer
        is_frame = isinstance(token, (Frame, Damaged))
        if transfer is None or not transfer.is_busy:
            return is_frame and peer.has_bid
        if is_frame:
            return token != transfer.current
        # An EOT that follows its frame at once, or before that has even left, is no sign of a timeout.
        is_early = transfer.has_more_to_send and peer.heard < peer.offered + MIN_PATIENCE
        return self._is_pipelined or is_early or not transfer.has_left

    def _take_frame(self, peer: _Peer, frame: Frame) -> None:
        if len(frame.text) > SHORT_TEXT:
            peer.text_limit = LONG_TEXT
        transfer = peer.transfer or self._begin_transfer(peer)  # Over TCP, some analysers leave ENQ out.
        # A repeat of the frame under way is dropped. Sent on, it could bring a second ACK, and that would
        # be taken for the next frame's.
        if transfer.is_busy:
            return
        peer.offered = peer.heard
        answer = transfer.offer(frame)
        if answer is Control.NAK:
            peer.stats.warn("an ASTM frame is out of sequence, so it is refused")
        peer.send(answer)

    def _take_answer(self, peer: _Peer, transfer: Transfer, token: Control | Noise) -> None:
        if isinstance(token, Noise):
            if not token.data.strip(b"\r\n\0") or peer.heard < peer.garbled_until:
                return
            # One garbled answer may come as several bytes, and must not bring several resends.
            peer.garbled_until = peer.heard + LOST_MARK_TIMEOUT
            peer.stats.warn("the ASTM receiver sent bytes that are no answer, which count as NAK")
            token = Control.NAK
        answer = transfer.answer(token)
        if answer is Control.NAK:
            peer.stats.warn("the ASTM receiver has refused a frame six times")
        peer.other.send(answer)

    def _take_control(self, peer: _Peer, control: Control) -> None:
        """One that is not the answer to a frame."""
        other = peer.other
        if control in (Control.ENQ, Control.EOT):
            self._end_transfer(peer)  # The other side's goes on, unless that side accepts the bid.
            self._is_pipelined = False
            peer.has_bid = control is Control.ENQ
        elif other.has_bid:
            other.has_bid = False
            if control is Control.ACK:
                self._begin_transfer(other)
        elif other.has_given_up:
            return
        other.send(control)

    def _begin_transfer(self, sender: _Peer) -> Transfer:
        for peer in self._peers:
            self._end_transfer(peer)
            peer.has_bid = peer.has_given_up = False
        # The receiver of observed frames answers them as they were sent, so they must not be split.
        limit = MAX_GROWTH * LONG_TEXT if self.options.is_observed else sender.other.text_limit
        sender.transfer = Transfer(sender.converter, limit)
        return sender.transfer

    def _end_transfer(self, sender: _Peer) -> None:
        if sender.transfer and sender.transfer.is_inside_record:
            sender.stats.warn("an ASTM transfer ended before its last record was acknowledged")
            sender.has_given_up = True
            self._renew_converters()  # Half a character must not join the next transfer's first byte.
        sender.end_transfer()

    def _wait(self, now: float) -> Step:
        deadlines = []
        for peer in self._peers:
            is_stalled = peer.token is not None and self._must_wait(peer, peer.token)
            if is_stalled or (peer.has_ended and not peer.has_finished):
                if self._stalled_since is None:
                    self._stalled_since = now
                deadlines.append(self._stalled_since + ANSWER_TIMEOUT)
                if now >= deadlines[-1]:
                    cause = f"the ASTM receiver has not answered in {ANSWER_TIMEOUT:g} s"
                    peer.other.stats.stop(Reason.TIMEOUT, cause)
                    return NO_OUTPUT
            elif peer.token is None and peer.buffer.endswith(b"\r\n"):
                deadlines.append(peer.heard + LOST_MARK_TIMEOUT)
        return min((deadline for deadline in deadlines if deadline > now), default=None)
