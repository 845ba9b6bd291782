"""Follows one direction, and says how far it is plain text. Of each byte that conversion would change, it
asks whether that would make something false.

    scanner.scan(b"0004")               # True: all of it may go
    scanner.scan(b"\\xd5\\xc5\\xc8\\xfd")   # False, and `released` stays at 4, since 0004 may be a length
    scanner.scan(b"", at_rest=True)     # False, and `stop` has the sign

Each byte is seen once, as it arrives. A rule is made when the first byte that concerns it comes. It
remembers what it is following, so a pause forgets nothing.

The offset `released` only grows, and never passes that of `stop`. The stream converts up to it. Once it has
reached `stop`, the stream marks the `Watch` with that sign or hands over to that protocol, and scans no more.
"""

from dataclasses import dataclass

from ..charsets import UTF_8, Charset, Unicode
from ..charsets.ascii import ESCAPE, found_in
from ..charsets.unicode import BOMS
from ..detection.declarations import MAY_LABEL_ITSELF
from ..patterns import Cue, compile_all, lazy
from ..telemetry.stats import Advice, Stats
from .checks import LAYOUTS, STX, Tally
from .controls import BINARY, CONTROLS, Controls
from .instruments import SCPI_OPENING, find_block
from .length_formats import LONG_LENGTH, NO_LENGTH
from .lengths import Lengths, lengths_for
from .magic import LONGEST_MAGIC, OPENING_SIGNATURES, find_file, find_magic
from .noise import NOISE, is_noise
from .openings import MAX_OPENING, OVER, UNWRAPPED_HL7, find_protocol, warning_for
from .printers import JOB_OPENING, LONGEST_COMMAND, STATUS, PrintJob, blank_settings, find_command
from .starts import CLIENT_OPENING, FTP_GREETINGS, FTP_OPENING, Starts
from .tails import BLOCK, CHECKED_OPENING, SHAPES, Tails
from .watch import Sign, Watch
from .window import MAX_FOLLOWED, REACH, Finding, Window

_MARKS = _DOLLAR, _QUESTION_MARK, _IAC = b"$?\xff"
_CONTROLS = CONTROLS + bytes([ESCAPE])
#: The bytes with which some rule begins.
_UNUSUAL = _CONTROLS + _MARKS
_LAST_BYTES = slice(-REACH, None)
_ENQ, _ACK, _NAK = b"\x05", b"\x06", b"\x15"

#: With this many bytes, a verdict for UTF-16 or UTF-32 stands.
ENOUGH_FOR_WIDE = 32
_NOT_WIDE = Sign("data that looked like UTF-16 or UTF-32 when its sender paused, and is not")
_OPENS_WITH_A_COMMAND = lazy(b"|".join(each.pattern for each in (JOB_OPENING, SCPI_OPENING, UNWRAPPED_HL7)))
DECLARATION_BEGUN = Cue(_QUESTION_MARK, rb"<\?", place=1, after=b"<")
_XML_OPENING = lazy(rb"(?:\xef\xbb\xbf)?[\x02\s]*+<\?")
_WIDE_AFTER_ENQ = Sign("UTF-16 or UTF-32 whose first byte came alone, and was taken for ENQ or its answer")


def _is_utf16_or_32(charset: Charset) -> bool:
    return isinstance(charset, Unicode) and charset is not UTF_8


@dataclass(slots=True, eq=False, repr=False)
class Scanner(Window):
    """The guard of one direction."""

    #: The bytes are named as UTF-16 or UTF-32, whose characters would mislead every rule but one.
    reads_wide: bool = False
    #: The other direction's. Some signs depend on what the other side has said.
    other: "Scanner | None" = None
    #: Those of a sender whose text is read into UTF-8, for what deserves a warning and no refusal.
    stats: Stats | None = None
    #: A sign or the start of a protocol. It is final once `released` has reached it.
    stop: Finding | None = None
    #: A rule needs more bytes, or to be told of a pause.
    is_waiting: bool = False
    #: The stream has opened with a lone ENQ, or with the answer to one, which its peer is waiting for.
    is_bid: bool = False
    #: The client has opened with NUL. If that is part of a length, none of the stream is to leave.
    refuses_at_once: bool = False
    #: Once it has had what may be an XML declaration: the last bytes that had been released by then.
    before_documents: bytes | None = None
    #: It may have opened as a text that states its own charset, and the stream has yet to act on that.
    may_label_itself: bool = False
    #: The first change gets a closer look, since a file may follow a command.
    _is_past_first_change: bool = False
    #: Its sender has been silent, at some time, for long enough to force a verdict.
    has_paused: bool = False
    #: No rule is in the middle of anything.
    is_calm: bool = False
    _is_in_opening: bool = True
    _opening: bytes = b""
    _first_change: int | None = None
    starts: Starts | None = None
    _controls: Controls | None = None
    _lengths: Lengths | None = None
    _print_job: PrintJob | None = None
    _is_scpi: bool = False
    _tallies: tuple[Tally, ...] = ()
    _tails: tuple[Tails, ...] = ()
    _has_had_stx: bool = False
    #: The form of UTF-16 or UTF-32 that the stream is in, once it is known to be in one.
    _wide_guess: Charset | None = None
    #: A sign that UTF-16 or UTF-32 would explain. It stands if the detector reads another charset.
    _set_aside: Sign | None = None
    #: The detector has done so already.
    _is_read_as_narrow: bool = False

    def scan(self, data: bytes, at_rest: bool = False, is_over: bool = False) -> bool:
        """Take the next bytes. Returns whether they, and all before them, can simply be converted."""
        if not self.end and data:
            self._open(data)
        absent = _UNUSUAL if self._wide_guess else _UNUSUAL.translate(None, data)
        if self.is_calm and absent == _UNUSUAL and (self._is_past_first_change or data.isascii()):
            self.data = data[_LAST_BYTES] if len(data) >= REACH else (self.data + data)[_LAST_BYTES]
            self.released = self.end = self.end + len(data)
            return not (self.watch.sign or self.may_label_itself)
        if self._wide_guess:
            return self._follow_wide(data, is_over)
        self.fresh = len(self.data)
        self.start = self.end - self.fresh
        self.end += len(data)
        self.data += data
        if self.stop and self.released >= self.stop.at:
            return False
        self.at_rest = at_rest
        self.is_over = is_over
        had_documents = self.before_documents is not None
        findings = self._ask_rules(unusual=_UNUSUAL.translate(None, absent))
        self._conclude(findings)
        is_news = (self.before_documents is not None) != had_documents or (self.is_bid and self.end == 1)
        return not (self.is_waiting or self.stop or is_news or self.watch.sign or self.may_label_itself)

    @property
    def may_be_framed(self) -> bool:
        chains = self._lengths.chains if self._lengths else ()
        may_have_lengths = any(not chain.format.is_unlikely for chain in chains)
        return may_have_lengths or any(tally.points > 0 for tally in self._tallies)

    @property
    def opens_as_xml(self) -> bool:
        return _XML_OPENING.match(self._opening, 0, LONGEST_MAGIC) is not None

    @property
    def may_be_inside_a_frame(self) -> bool:
        """Whether a length, a check or a command of the latest bytes may reach into the next."""
        is_open = any(tally.open_from is not None for tally in self._tallies)
        return bool(is_open or self._lengths or self._tails or self._print_job)

    def _draws_by(self, offset: int) -> bool:
        """Whether a colour code has come by then. The packet may go on, but what follows must not count."""
        return self._controls is not None and self._controls.art_from <= offset

    @property
    def _is_typed(self) -> bool:
        """A client whose server draws on a terminal is a keyboard, and its controls edit a line."""
        return self.is_client and self.other is not None and self.other._draws_by(self.other.end)

    @property
    def _other_opening(self) -> bytes | None:
        """None for a datagram or a file, which has no other side."""
        return self.other._opening if self.other else None

    @property
    def _owes_status(self) -> bool:
        """Whether its sender is a printer that has been asked for its status."""
        job = self.other._print_job if self.other else None
        return job is not None and job.has_asked_for_status

    def judge_whole(self, text: bytes) -> Sign | None:
        """What shows that a whole text, such as a datagram, is not plain text."""
        self.scan(text, at_rest=True, is_over=True)
        return self.stop.sign if self.stop and not self.explain_as_wide() else None

    @property
    def _may_be_wide(self) -> bool:
        """Whether UTF-16 or UTF-32 could yet explain the sign at `stop`."""
        sign = self.stop.sign if self.stop else None
        return bool(sign and sign.may_be_wide and self.charset is None and not self._is_read_as_narrow)

    def explain_as_wide(self) -> bool:
        """Set the sign at `stop` aside if the stream opens as UTF-16 or UTF-32.

        The detector must have had all that is before `stop`, as it would if that had come in a packet alone.
        """
        is_in_doubt = self._may_be_wide and not OPENING_SIGNATURES.find(self._opening)
        if self.stop and is_in_doubt and (wide := self._find_wide()):
            self._set_aside = self.stop.sign
            self._stand_down(wide)
        return self.stop is None

    def vet(self, held: bytes, offset: int, charset: Charset, cost_per_byte: float) -> bool | None:
        """Whether the bytes that the detector holds from `offset` on are text. None means wait.

        The charset and the cost are those of their best reading.
        """
        if self._set_aside and not _is_utf16_or_32(charset):
            self.watch.sign = self._set_aside
            return False
        noise = not (self._draws_by(offset + len(held)) or self._is_typed) and is_noise(held, cost_per_byte)
        if noise:
            self.watch.sign = NOISE
        self._is_read_as_narrow |= noise is False and not _is_utf16_or_32(charset)
        return None if noise is None else not noise

    def note_wide_text(self, charset: Charset) -> None:
        """The stream is read as UTF-16 or UTF-32. Only a length of four bytes before it outranks that."""
        has_long_length = self._lengths is not None and self._lengths.may_be_long
        is_text = len(self._opening) >= LONG_LENGTH and self._opens_as_text(charset)
        if charset is not self._wide_guess and (is_text or not has_long_length):
            self._stand_down(charset)

    def _opens_as_text(self, charset: Charset) -> bool:
        """Text has no character NUL in its first four bytes, but a length of that size before UTF-16 has."""
        return "\0" not in charset.decode(self._opening[:LONG_LENGTH])

    def _stand_down(self, charset: Charset) -> None:
        """The stream is UTF-16 or UTF-32, which is text whatever its bytes look like."""
        self.stop = self.starts = self._lengths = None
        self._is_past_first_change = True
        self.released = self.end
        self.is_waiting = False
        # A verdict that a pause forced on a few bytes, which may be a binary length, is checked later.
        may_be_forced = self.has_paused and self.charset is None and self.end < ENOUGH_FOR_WIDE
        self.is_calm = not may_be_forced or self.data.startswith(BOMS)
        self._opening = self.data
        self._wide_guess = charset

    def _follow_wide(self, data: bytes, is_over: bool) -> bool:
        self.released = self.end = self.end + len(data)
        self._opening = (self._opening + data)[:ENOUGH_FOR_WIDE]
        self.is_calm = self.end >= ENOUGH_FOR_WIDE or is_over
        has_grown = len(self._opening) > len(self.data)
        if self.is_calm and has_grown and self._find_wide(ENOUGH_FOR_WIDE) is not self._wide_guess:
            self.released = min(self.end, ENOUGH_FOR_WIDE)
            self.stop = Finding(self.released, _NOT_WIDE, harm=0)
        return not (self.stop or self.watch.sign)

    def _open(self, data: bytes) -> None:
        """Make the rules that the first packet calls for. Most call for none, and have a whole opening."""
        if self._wide_guess:
            return
        other = self.other
        self._is_past_first_change = not self.is_converted
        if self._owes_status:
            return
        # Protocols and labels are spelt in ASCII, though a label may follow a BOM.
        starts_with_ascii = data[0] < 0x80
        if (starts_with_ascii or data[0] == UTF_8.bom[0]) and self.is_converted:
            self.may_label_itself = MAY_LABEL_ITSELF.match(data) is not None
        if len(data) == 1:
            self.is_bid = data == _ENQ or (data in (_ACK, _NAK) and other is not None and other.is_bid)
        self._is_scpi = other is not None and other._is_scpi
        if self.is_client and starts_with_ascii:
            self._expect_a_protocol(data)
        if not NO_LENGTH.match(data):
            self._lengths = lengths_for(data, only_long=self.reads_wide)
            self.refuses_at_once = self.is_client and data[0] == 0 and self._lengths is not None
            if self.refuses_at_once:
                self._first_change = 0
            if CHECKED_OPENING.match(data):
                return
        if self.starts or self._lengths or self.wide or len(data) < LONGEST_MAGIC or self._is_scpi:
            return
        if OPENING_SIGNATURES.find(data) or (starts_with_ascii and _OPENS_WITH_A_COMMAND.match(data)):
            return
        change: int | None = 0
        if starts_with_ascii:
            opening = data[:MAX_OPENING]
            over = OVER.match(opening)
            if not over or find_protocol(opening, self._other_opening):
                return
            change = over.start("change") if over.lastgroup else None
        self._opening = data[:LONGEST_MAGIC]
        self._is_in_opening = False
        self.is_calm = True
        if change is not None:
            self._first_change = change
            self._is_past_first_change = True

    def _expect_a_protocol(self, opening: bytes) -> None:
        """A client that its server has greeted can only be speaking FTP."""
        greeting = self.other._opening if self.other and self.other.end else None
        expected = CLIENT_OPENING if greeting is None else FTP_OPENING
        is_possible = greeting is None or greeting.startswith(FTP_GREETINGS)
        if is_possible and expected.match(opening, 0, MAX_FOLLOWED):
            self.starts = Starts(self.watch.protocols, expected)

    def _ask_rules(self, unusual: bytes) -> list[Finding | None]:
        """`unusual` lists the bytes of that kind that the latest packet has."""
        data = self.data
        if self._first_change is None and self._owes_status:
            self._lengths = None
            flags = self.find_change(self.fresh, len(data))
            return [] if flags is None else [Finding(flags, STATUS)]
        has_control = unusual.strip(_MARKS) != b""
        findings: list[Finding | None] = []
        change = self._first_change
        if change is None and (self._is_in_opening or self._lengths or not data.isascii()):
            change = self._first_change = self.find_change(max(self.fresh - len(b"<?xm"), 0), len(data))
        if self._is_in_opening and data:
            findings += self._follow_opening()
        if self.reads_wide:
            return self._lengths.follow(self, change) if self._lengths else []
        if change is not None and not self._is_past_first_change:
            findings.append(find_file(self, change) if change else None)
            if self.end >= change + LONGEST_MAGIC or not (findings[-1] or self.at_rest):
                self._is_past_first_change = True
        if self._lengths:
            findings += self._lengths.follow(self, change)
        follows_controls = has_control or (self._controls and not self.is_calm)
        may_begin_job = follows_controls and not (self._print_job or self._draws_by(self.end))
        command = find_command(self) if may_begin_job else None
        if command is not None:
            self._print_job = PrintJob()
        if self._print_job:
            findings += self._print_job.follow(self)
        if self._is_scpi:
            findings.append(find_block(self))
        if follows_controls:
            only_pairs = self._is_typed or (self.charset is not None and self.charset.name == "cp437")
            self._controls = self._controls or Controls()
            if command is not None:  # A job excuses no proof that was complete before it showed itself.
                findings += self._controls.follow(self, data[:command], only_pairs)
            unexplained = blank_settings(data) if self._print_job else data
            findings += self._controls.follow(self, unexplained, only_pairs)
        if self._tallies or STX in unusual or _DOLLAR in unusual:
            self._tallies = self._tallies or tuple(map(Tally, LAYOUTS))
            findings += [tally.follow(self) for tally in self._tallies if tally.is_concerned(unusual)]
            if not self._has_had_stx and STX in unusual:
                self._has_had_stx = True
                self._tails += (Tails(BLOCK, self.start + self.fresh),)
        if self._tails:
            findings += [tails.follow(self) for tails in self._tails]
        if has_control or _IAC in unusual or (self.starts and self.starts.is_under_way):
            self.starts = self.starts or Starts(self.watch.protocols)
            is_acknowledged = self.other is not None and self.other.data.rstrip(b"\r\n").endswith(_ACK)
            findings.append(self.starts.follow(self, is_acknowledged))
        may_declare = self.before_documents is None and _QUESTION_MARK in unusual
        if may_declare and DECLARATION_BEGUN.search(data, max(self.fresh - 1, 0)):
            self.before_documents = data[: max(self.released - self.start, 0)][-REACH:]
        return findings

    def _follow_opening(self) -> list[Finding | None]:
        before = self._opening
        opening = (before + self.data[self.fresh : self.fresh + MAX_OPENING])[:MAX_OPENING]
        is_short = len(opening) < LONGEST_MAGIC
        self._is_in_opening = is_short or not OVER.match(opening)
        self._opening = opening if self._is_in_opening else opening[:LONGEST_MAGIC]

        findings = []
        if len(before) < LONGEST_MAGIC:
            findings.append(find_magic(OPENING_SIGNATURES, self, 0, self._first_change))
            if not self._print_job and JOB_OPENING.match(opening):
                self._print_job = PrintJob()
            self._is_scpi |= self.is_client and SCPI_OPENING.match(opening) is not None
            checked = CHECKED_OPENING.match(opening)
            if checked and not (self.reads_wide or CHECKED_OPENING.match(before)):
                self._tails += (Tails(SHAPES[str(checked.lastgroup)], 0),)
            if self.is_bid and (self.is_over or not is_short) and self._find_wide():
                findings.append(Finding(self.released, _WIDE_AFTER_ENQ, harm=0))
        if self.stats and (warning := warning_for(opening)):
            self.stats.advise(Advice.KEPT_LABEL, warning)
        if found := find_protocol(opening, self._other_opening):
            sign, end = found
            findings.append(self.prove(sign, self._first_change, end - self.start))
        return findings

    def _find_wide(self, size: int = LONGEST_MAGIC) -> Charset | None:
        """The form of UTF-16 or UTF-32 that a detected stream opens in, if it does."""
        if self.charset is not None:
            return None
        from ..detection.ranking import rank  # A route with a named charset never loads the model.

        best = rank(self._opening[:size], truncated=True)[0].charset
        return best if _is_utf16_or_32(best) and self._opens_as_text(best) else None

    def _conclude(self, findings: list[Finding | None]) -> None:
        """Release what no finding holds back, and forget what no rule needs."""
        limit = self.end
        self.is_waiting = False
        stop = self.stop
        for finding in filter(None, findings):
            if not (finding.sign or finding.protocol):
                limit = min(limit, finding.at)
                self.is_waiting = True
            # At the opening, another protocol explains what would otherwise be a sign.
            elif stop is None or finding.at < stop.at or (finding.at == 0 and finding.protocol):
                stop = finding
        if stop and stop.sign is BINARY and self._lengths and (sign := self._lengths.likeliest(stop.at)):
            # A binary length has controls in it. Knowing its format is of more help, and shows earlier harm.
            # A protocol's own name is better still, since its header may only look like that length.
            if known := OPENING_SIGNATURES.find(self._opening):
                sign = Sign.of_binary(known[0])._replace(may_be_wide=True)
            # The proof itself knows of any change within its reach.
            stop = stop._replace(sign=sign, harm=self._first_change if stop.at > REACH else stop.harm)
        self.stop = stop
        if stop and self._may_be_wide and len(self._opening) < LONGEST_MAGIC and not self.at_rest:
            limit = min(limit, stop.at - 1)
            self.is_waiting = True
        self.released = max(self.released, min(limit, stop.at) if stop else limit)

        if self._lengths and not self._lengths.forget_broken():
            self._lengths = None
        followed = [tally.open_from for tally in self._tallies if tally.open_from is not None]
        if self._tails:
            self._tails = tuple(tails for tails in self._tails if tails.patience)
            # Only a block is sure to start with a byte that ends the calm.
            followed += [each.next for each in self._tails if each.shape is not BLOCK or each.next < self.end]
        if self.starts and self.starts.begun is not None:
            followed.append(self.starts.begun)
        if self._print_job:
            followed.append(self.end - LONGEST_COMMAND)
        if stop:
            followed.append(stop.at)
        self.data = self.data[max(min(followed, default=self.end) - REACH - self.start, 0) :]
        self.start = self.end - len(self.data)
        is_at_first_change = self._first_change is not None and not self._is_past_first_change
        is_near_control = self._controls and found_in(self.data[-REACH // 2 :], _CONTROLS)
        is_following = followed or self._is_in_opening or self._lengths or self._is_scpi
        self.is_calm = not (is_following or is_at_first_change or is_near_control or self.is_waiting)


def prepare_guard() -> None:
    """Build what the rules would build at their first use, so that no client waits for it."""
    Scanner(Watch(), UTF_8).judge_whole(b"0\n\x80")
    compile_all()
