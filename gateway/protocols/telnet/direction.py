"""One direction of telnet: parts the commands from the text, and joins them again after conversion.

    BE  FF F1  D4        Big5's 戰, with the command NOP between its bytes
    FF F1  E6 88 B0      what leaves

The input is taken one token at a time: a run of text, a command, or a colour escape. Before the next
token, the text stage gives out all that it can, so each command meets it in the same state however
the input was split.
"""

import re
from dataclasses import replace

from ...budget import Reservation
from ...charsets import Charset
from ...charsets.ascii import ESCAPE
from ...detection.history import SenderHistory
from ...framing.framer import take
from ...stream.encoding import EncodeBack
from ...stream.readers import to_utf8
from ...stream.stage import ABORT, END, FLUSH, NO_HURRY, Stage, Untouched, Urgency
from ...telemetry.stats import Reason, Stats
from ..relay import RouteOptions, Side
from .binary import BinarySpans
from .commands import PendingCommand, insert_commands
from .negotiation import EOR, GA, IAC, SB, SE, WILL, Negotiation

MAX_SUBNEGOTIATION = 1 << 20
#: Past this many bytes, commands no longer wait for the text before them.
MAX_PENDING = 1 << 13
#: The tokens that one step takes, and the most input for one of them.
TOKENS_IN_A_STEP = 256
MAX_TOKEN = 1 << 16

#: Any byte is text but IAC and an ESC that may be inside a character. The byte FF is я in windows-1251.
_TEXT_WITH = rb"(?>(?:[^\xff\x1b]++|(?<![\x80-\xff])\x1b|%s){1,4096})"
#: It is to be doubled (RFC 1123 §3.2.6). One that is not, and begins no command, starts a token of text.
_TEXT = re.compile(_TEXT_WITH % rb"\xff\xff|\A\xff(?=[\0-\xeb])")
#: Before a small letter or at the end of a word, that shows a peer which never doubles it.
_UNDOUBLED_LETTER = re.compile(rb"\xff[ -/:-@\xe0-\xeb]")
#: From such a peer it is text, unless it begins EOR, GA, SB, WILL, WONT, DO, or DONT with a low option.
_UNDOUBLED_TEXT = re.compile(_TEXT_WITH % rb"\xff(?=[^\xef\xf9-\xfe]|\xfe[\r\n -\xff])")
_UNDOUBLED = "a telnet peer does not double the byte FF, so that and the next may be taken for a command"
#: A variable of NEW-ENVIRON (RFC 1572) that names a locale, and so a charset.
_LOCALE = re.compile(rb"[\0\x03](?:LANG|LC_ALL|LC_CTYPE)\x01[ -~]*")
_ENVIRONMENT = (b"\xff\xfa\x27\x00", b"\xff\xfa\x27\x02")
_PARAMETERS = re.compile(rb"(?>(?:[^\xff]++|\xff[^\xf0])*)")
_COLOUR = re.compile(rb"\x1b\[[0-9;:]{0,64}m")  # SGR, ECMA-48 §8.3.117
#: A terminal of IBM's 3270 or 5250 family names itself (RFC 1576, RFC 2355, RFC 1205). The 3101, 3151 and
#: 3161 are ASCII terminals.
_BLOCK_TERMINAL = re.compile(rb"\xff\xfa(?:\x18\x00|\x28\x02\x07)(?i:IBM-(?:3[124][789]|3812|5[25]|DYNAMIC))")
_SCREENS_PASS = "a TN3270 or TN5250 session passes unconverted, since its screens are binary"
_COLOUR_BEGUN = re.compile(rb"\x1b(?:\[[0-9;:]{0,64})?")


class Direction(Stage):
    def __init__(self, stats: Stats, options: RouteOptions, side: Side, binary: BinarySpans) -> None:
        super().__init__()
        #: The stage for the text between the commands.
        self.text: Stage = Untouched()
        self.negotiation = Negotiation(options, side)
        self._stats = stats
        self._options = options
        self._binary = binary
        #: The peer has agreed on a charset, which counts as named.
        self._agreed = False
        self._doubles_iac = True
        self._buffer = bytearray()
        self._reservation = Reservation()
        #: How much of an unfinished subnegotiation is known not to end it.
        self._scanned = 0
        #: The text that the stage has not used yet, and the commands that stood in it.
        self._source = b""
        self._pending: list[PendingCommand] = []
        self._pending_size = 0
        #: The output of the current step.
        self._ready: list[bytes] = []

    @property
    def reply_charset(self) -> Charset | None:
        """What the way back is encoded into."""
        charset = self.text.reply_charset if self._agreed or self._options.encode_back else None
        return charset and charset.on_a_terminal

    def read_as(self, charset: Charset | None, history: SenderHistory | None = None) -> None:
        """Convert the text from here on into UTF-8. None stands for detection."""
        charset = charset and charset.on_a_terminal
        decoding = replace(self._options.decoding, charset=charset, ascii_based=True)
        self.text = to_utf8(decoding, self._stats, history)

    def note_pause(self) -> None:
        self.text.note_pause()

    def close(self) -> None:
        self._reservation.resize(0)

    def feed(self, data: bytes, urgency: Urgency = NO_HURRY) -> bytes:
        # A token that is unfinished stays so until its own sender goes on, whatever the other side does.
        has_input = self.more or bool(data)
        self._buffer += data
        if self.text.more:
            self._convert(b"")
        self.more = True
        for _ in range(TOKENS_IN_A_STEP):
            if self.text.more:  # It has had a verdict, which is a step's work.
                break
            if not (has_input and self._take_token()):
                waits_behind_text = bool(self._source and self._buffer)
                if urgency:
                    self._give_up_waiting(urgency)
                # An ESC is no longer in doubt once the text before it has left.
                self.more = waits_behind_text and not self._source
                break
        if not self._reservation.resize(len(self._buffer)):
            self._stats.stop(Reason.LIMIT, "the process's buffers are full of unfinished messages")
        self.held = self.text.held and self.text.held + self._pending_size + len(self._buffer)
        output = b"".join(self._ready)
        self._ready = []
        return output

    def _give_up_waiting(self, urgency: Urgency) -> None:
        self._drain(urgency)
        if urgency < ABORT:
            return
        self._release_commands(colours_too=True)
        if urgency is END and self._buffer and not self._stats.stopped:
            rest = take(self._buffer, len(self._buffer))
            if rest[0] == ESCAPE:
                self._drain(END, rest)
            else:
                self._ready.append(rest)  # an unfinished command

    # Text.

    def _convert(self, data: bytes, urgency: Urgency = NO_HURRY) -> None:
        """Take one step of the text's stage."""
        self._source += data
        text = self.text.feed(data, urgency).replace(b"\xff", b"\xff\xff")
        source = self._source[: max(len(self._source) - self.text.pending, 0)]
        self._source = self._source[len(source) :]
        if self._pending and source:
            due = [command for command in self._pending if command.offset <= len(source)]
            later = self._pending[len(due) :]
            self._set_pending([command._replace(offset=command.offset - len(source)) for command in later])
            if due:
                text = insert_commands(due, source, text, self._stats)
        self._ready.append(text)
        if self._pending and not (self.text.more or self.text.held):  # At most half a character is left.
            self._release_commands(colours_too=not self._source)

    def _drain(self, urgency: Urgency, data: bytes = b"") -> None:
        """Have the stage give up `data` and what it holds, which is 4 KiB at most."""
        self._convert(data, urgency)
        while self.text.more:
            self._convert(b"", urgency)

    # Tokens.

    def _take_token(self) -> bool:
        """Deal with the next token. Returns False if none is complete."""
        buffer = self._buffer
        side = self.negotiation.side
        if not buffer or self._stats.stopped:
            return False
        if self._binary.is_under_way(side):
            self._drain(END)
            self._ready.append(take(buffer, self._binary.follow(side, bytes(buffer[:MAX_TOKEN]))))
            return True
        if buffer[0] == ESCAPE and not self._source[-1:].isascii():
            if colour := _COLOUR.match(buffer):
                self._forward(take(buffer, colour.end()), is_colour=True)
                return True
            if _COLOUR_BEGUN.fullmatch(buffer):
                return False
        if self._doubles_iac and _UNDOUBLED_LETTER.match(buffer) and self._may_send_ff_as_letter():
            self._doubles_iac = False
            self._stats.warn(_UNDOUBLED)
        if text := (_TEXT if self._doubles_iac else _UNDOUBLED_TEXT).match(buffer, 0, MAX_TOKEN):
            data = take(buffer, self._binary.follow(side, bytes(text[0])))
            self._convert(data.replace(b"\xff\xff", b"\xff") if self._doubles_iac else data)
            return True
        if size := self._command_size():
            self._obey(take(buffer, size))
            return True
        return False

    def _may_send_ff_as_letter(self) -> bool:
        named = self._options.decoding.charset
        is_legacy = self._options.legacy in (None, self.negotiation.side)
        return is_legacy and (named is None or named.decode(b"\xff").isalpha())

    def _command_size(self) -> int:
        """The size of the command that the buffer begins with, or 0 if it is not complete."""
        buffer = self._buffer
        if len(buffer) < 2:
            return 0
        if buffer[1] != SB:
            size = 3 if buffer[1] >= WILL else 2
            return size if len(buffer) >= size else 0
        parameters = _PARAMETERS.match(buffer, max(self._scanned, 2))
        assert parameters  # They may be empty.
        end = self._scanned = parameters.end()
        if end - 3 > MAX_SUBNEGOTIATION:
            self._give_up_waiting(ABORT)
            self._stats.stop(Reason.LIMIT, "a telnet subnegotiation is over the limit of 1 MiB")
            return 0
        if buffer[end : end + 2] != bytes([IAC, SE]):
            return 0
        self._scanned = 0
        return end + 2

    # Commands.

    def _obey(self, command: bytes) -> None:
        if not self.negotiation.is_local(command):
            if command[1] in (GA, EOR):  # This ends a prompt, so no more evidence will come.
                self._drain(FLUSH)
            if self._options.decoding.charset and command.startswith(_ENVIRONMENT):
                command = _LOCALE.sub(b"", command)  # A server that obeyed it would leave its charset.
            self._forward(command, is_colour=False)
            if _BLOCK_TERMINAL.match(command):
                self._stats.warn(_SCREENS_PASS)
                self._binary.begin_screens()
            return
        agreed = self.negotiation.answer(command)
        if agreed and self._options.legacy in (None, self.negotiation.side):
            self._drain(END)
            self.read_as(agreed)
            self._agreed = True

    def _forward(self, command: bytes, is_colour: bool) -> None:
        """Send a command on, or keep it until the text before it has left."""
        overflows = self._pending_size + len(command) > MAX_PENDING
        # A place can be found again only in text that has been decoded, and no more than that.
        if overflows or self._options.decoding.repair or isinstance(self.text, EncodeBack):
            self._drain(FLUSH)
        if overflows:
            self._release_commands(colours_too=True)
        must_wait = self.text.held or (is_colour and self._source)
        if must_wait and not overflows:
            self._pending.append(PendingCommand(len(self._source), command, is_colour))
            self._pending_size += len(command)
        else:
            self._ready.append(command)

    def _release_commands(self, colours_too: bool) -> None:
        self._ready += [command.data for command in self._pending if colours_too or not command.is_colour]
        self._set_pending([command for command in self._pending if command.is_colour and not colours_too])

    def _set_pending(self, commands: list[PendingCommand]) -> None:
        self._pending = commands
        self._pending_size = sum(len(command.data) for command in commands)
