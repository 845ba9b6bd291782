"""Plays an input to a relay twice, whole and in small packets, and checks what the relay promises.

The options are written as on the command line, without the dashes: "protocol=text client-charset=gbk".
"""

import re
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import cache

from gateway.config.settings import Route
from gateway.config.sources import Sources, resolve
from gateway.detection.history import VERDICTS_TO_KNOW, SenderHistory
from gateway.guard.datagrams import NotText
from gateway.protocols import relay_class
from gateway.protocols.datagrams import DatagramReader
from gateway.protocols.relay import CLIENT, OTHER, SIDES, UPSTREAM, Client
from gateway.telemetry.stats import Stats
from tests.replay import CLOSE, MAX_READ, Dialogue

from ..benchmark import wire
from .samples import CYRILLIC, GBK, TURN

#: Each outlasts one more of the hold's limits. The length of a turn picks the one that follows it.
PAUSES = (0.4, 3, 12)
PAUSE = PAUSES[1]
#: Longer than any timeout of a relay.
LAST_PAUSE = 100

#: Takes what a UTF-8 side got, and returns the parts of it that are text.
TextFinder = Callable[[bytes], list[bytes]]


@cache
def route_of(options: str) -> Route:
    flags = dict(option.split("=", 1) for option in options.split())
    if "forward-proxy" not in flags:
        flags["upstream"] = "8080"
    [route] = resolve(Sources(flags, {})).routes
    return route


@cache
def _history_of(message: bytes) -> SenderHistory:
    """That of a sender who is well known for this message."""
    history = SenderHistory()
    reader = DatagramReader(route_of("").options, is_guarded=True)
    for _ in range(VERDICTS_TO_KNOW):
        list(reader.steps(message, Stats(), history))
    return history


def history_for(size: int) -> SenderHistory:
    """The size of an input picks its sender: a stranger, or one who is known for some charset."""
    return copy(_history_of((b"", CYRILLIC, GBK)[size % 3]))


def play(options: str, script: list[object], *packet_sizes: int) -> Dialogue:
    route = route_of(options)
    size = sum(len(line[1]) for line in script if isinstance(line, tuple) and isinstance(line[1], bytes))
    client = Client("127.0.0.1", histories=(history_for(size), history_for(size)))
    dialogue = Dialogue(relay_class(route.relay_name), route.options, client)
    dialogue.play(script, packet_sizes or (MAX_READ,))
    dialogue.relay.closed()
    return dialogue


def sizes_for(packet_size: int, data: bytes) -> tuple[int, ...]:
    """Half of the inputs come as one small packet, and then all the rest."""
    return (packet_size, MAX_READ) if len(data) % 2 else (packet_size,)


def assert_utf8(text: bytes) -> None:
    assert text.decode(errors="replace").encode() == text, f"not UTF-8: {text!r}"


def _runs_ahead(data: bytes) -> bool:
    """Whether an ASTM peer goes on after a frame or an answer, even a garbled one, without waiting.

    What its next bytes mean then depends on whether the gateway's own frame has left, which is timing.
    """
    return any(
        re.search(rb"(?s)(?:[\x03\x17]..\r\n|[\x04\x06\x15]).|.[\x04\x06\x15]|[^\x05]\x02", turn)
        for turn in data.split(TURN)
    )


def conversation(find_text: TextFinder, options: str, packet_size: int, data: bytes) -> None:
    """The two sides take turns, and then close. An empty turn is a pause within the other side's bytes."""
    script: list[object] = []
    for number, turn in enumerate(data.split(TURN)):
        script += [(SIDES[number % 2], turn), PAUSES[len(turn) % len(PAUSES)]]
    script += [(CLIENT, CLOSE), (UPSTREAM, CLOSE), LAST_PAUSE]
    whole = play(options, script)
    split = play(options, script, *sizes_for(packet_size, data))

    # The sniffer hands some inputs to other relays, whose own targets know what is text in their output.
    if whole.relay.name == split.relay.name == "http":
        return
    if not (whole.relay.name == "astm" and _runs_ahead(data)):
        assert whole.events == split.events, f"whole: {whole.events}, split: {split.events}"
    assert all(whole.ending(side) for side in SIDES), "a side was left open"
    route = route_of(options)
    has_changed_relay = route.relay_name == "auto" and whole.relay.name != "text"
    has_transfer = whole.relay.name == "telnet" and any(
        _TRANSFER.search(_TELNET_COMMAND.sub(b"", b"".join(data.split(TURN)[side::2]))) for side in SIDES
    )
    if has_changed_relay or has_transfer or route.on_unsupported == "pass":
        return
    for sender in SIDES:
        # What passes untouched is not text, and comes with a warning.
        if route.legacy_side in (None, sender) and not whole.stats[sender].warnings:
            for text in find_text(whole.got(OTHER[sender])):
                assert_utf8(text)


def datagrams(options: str, packet_size: int, data: bytes) -> None:
    """Each turn is a datagram of one sender's. What is changed must be text."""
    route = route_of(options)
    reader = DatagramReader(route.options, is_guarded=route.relay_name != "text")
    history = history_for(len(data))
    for datagram in data.split(TURN):
        with suppress(NotText):
            output = b"".join(reader.steps(datagram, Stats(), history))
            if output != datagram and route.legacy_side is not UPSTREAM:
                assert_utf8(output)


def all_of_it(output: bytes) -> list[bytes]:
    return [output]


#: How ZMODEM, XMODEM or YMODEM, and Kermit start.
_TRANSFER = re.compile(rb"\*\x18|[\x01\x02](?:\x01\xfe|\0\xff)|@-#")
_TELNET_COMMAND = re.compile(
    rb"""\xff (?: \xfa (?: [^\xff] | \xff[^\xf0] )* (?: \xff\xf0? )?   # a subnegotiation
               | [\xfb-\xfe] .?                                       # WILL, WONT, DO or DONT
               | [^\xff] | \Z )""",
    re.VERBOSE | re.DOTALL,
)


def outside_telnet_commands(output: bytes) -> list[bytes]:
    return [_TELNET_COMMAND.sub(b"", output)]


def after_lengths(output: bytes) -> list[bytes]:
    """For `length:u16be`."""
    texts = []
    while output:
        end = 2 + int.from_bytes(output[:2])
        assert end <= len(output), "a length is not true"
        texts.append(output[2:end])
        output = output[end:]
    return texts


def between_marks(output: bytes) -> list[bytes]:
    """For `delimited:02..03,check=xor`."""
    records = list(re.finditer(rb"(?s)\x02([^\x03]*)\x03.", output))
    assert all(record[0] == wire.with_check_byte(record[1]) for record in records), "a check is not true"
    return [record[1] for record in records]


def no_text(output: bytes) -> list[bytes]:
    return []


def in_hl7_blocks(output: bytes) -> list[bytes]:
    return re.findall(rb"(?s)\x0b(.*?)\x1c\r", output)


def in_hl7_blocks_that_say_utf8(output: bytes) -> list[bytes]:
    return [block for block in in_hl7_blocks(output) if b"|UNICODE UTF-8\r" in block]


def with_hl7_replies(options: str, packet_size: int, data: bytes) -> None:
    """A reply goes back in the charset of the message that it answers, so it need not be UTF-8."""
    find_text = in_hl7_blocks_that_say_utf8 if b"MSA" in data else in_hl7_blocks
    conversation(find_text, options, packet_size, data)


def in_astm_frames(output: bytes) -> list[bytes]:
    frames = list(re.finditer(rb"(?s)\x02([0-7])([^\x03\x17]*)(.)..\r\n", output))
    for frame in frames:
        sound = wire.astm_frame(int(frame[1]), frame[2], is_last=frame[3] == wire.ETX)
        assert frame[0] == sound, "a checksum is not true"
    return [frame[2] for frame in frames]


def with_true_astm_checksums(options: str, packet_size: int, data: bytes) -> None:
    """A mutated frame would hardly ever pass its checksum. One that ends in `00` is left as it is."""

    def mended(frame: re.Match[bytes]) -> bytes:
        return wire.astm_frame(int(frame[1]), frame[2], is_last=frame[3] == wire.ETX)

    data = re.sub(rb"(?s)\x02([0-7])([^\x02\x03\x17]*)([\x03\x17])(?!00)..\r\n", mended, data)
    conversation(in_astm_frames, options, packet_size, data)
