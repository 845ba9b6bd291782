"""The promises of detection, for any bytes, any splits and any timing."""

import random

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gateway.charsets import Policy
from gateway.detection import detector, jumbles, ranking
from gateway.detection.utf8 import reads_as_chinese_words
from gateway.stream.hold import MAX_WAIT
from gateway.stream.stage import DOCUMENT_WINDOW, MAX_HELD
from tests.detection.texts import CASES, SENTENCES
from tests.replay import packet_sizes, split
from tests.stream.sender import Sender, every_way

LINES = [charset.encode(f"{text}\n") for text, charset in CASES] + [
    f"{text}\n".encode() for text in SENTENCES
]
ODD = [
    b"\n",
    b"\r",
    b"\x03",
    b"\xef\xd2\xc9\xd7\xc5\xd4 ",
    b"\x88\x40\x88\x41\x88\x42",
    b"\0",
    b"\x1b",
    b"\x1b$",
    b"\x1b$B",
    b"\x1b(B",
    b"\xff\xfe",
    b"\xef\xbb\xbf",
    b"\x81\x30",
]
ODD += [b"\xc3", b"\xc3\xa9", b"\xe4\xb8", b"\xc4\xbf\xc2\xbc", b"\xb0", b"plain words ", b"x" * 700]

lines = st.sampled_from(LINES)
fragments = st.builds(lambda line, start, end: line[start:end], lines, st.integers(0, 9), st.integers(0, 40))
repeats = st.builds(bytes.__mul__, lines | st.sampled_from(ODD), st.integers(2, 8))
streams = st.lists(
    lines | fragments | repeats | st.sampled_from(ODD) | st.binary(max_size=12), max_size=12
).map(b"".join)
options = st.fixed_dictionaries(
    {
        "per_line": st.booleans(),
        "among": st.sampled_from(
            [None, None, None, "utf-8,windows-1250", "gbk,koi8-r,iso-2022-jp", "cp037,utf-16be"]
        ),
        "policy": st.sampled_from([Policy.REPLACE, *Policy]),
    }
)


@given(streams, packet_sizes, options)
def test_no_split_changes_the_output_and_it_is_valid(data, sizes, options):
    every_way(data, sizes, **options)


@given(lines, streams, packet_sizes)
def test_no_split_changes_a_settled_stream(line, data, sizes):
    every_way(line * 2 + data, sizes)


@given(st.sampled_from(CASES), st.integers(1, 150), packet_sizes, st.booleans())
def test_a_stream_in_one_charset_is_right_at_any_split(case, count, sizes, per_line):
    text, charset = f"{case[0]}\n" * (min(count, 5) if per_line else count), case[1]
    sender = Sender(per_line=per_line)
    for packet in split(charset.encode(text), sizes):
        sender.send(packet)
    assert sender.end() == text


# Controls may make a pattern of UTF-16, and ESC $ is ISO-2022-JP.
characters = st.characters(min_codepoint=0x20, exclude_categories=["Cs"]) | st.sampled_from("Ŀ¼ϵͳÃ©\n\n a")


@given(st.text(characters), packet_sizes, st.booleans(), st.sampled_from([0, 0.3]))
def test_valid_utf8_leaves_unchanged(text, sizes, per_line, pause):
    starts = [text[:end].encode() for end in range(len(text) + 1)]  # A pause may come after any of them.
    assume(not any(reads_as_chinese_words(start) or jumbles.find(start) for start in starts))
    assume(not jumbles._INTRUDER.search(text.encode()))
    sender = Sender(per_line=per_line)
    for packet in split(text.encode(), sizes):
        sender.send(packet)
        sender.wait(pause)
    assert sender.end() == text.removeprefix("\ufeff")


@given(
    streams, packet_sizes, options, st.lists(st.sampled_from([0, 0.1, 0.2, 0.3, 3]), min_size=1, max_size=4)
)
def test_only_half_a_character_outlasts_the_limit_of_a_hold(data, sizes, options, pauses):
    sender, sent, arrivals = Sender(**options), 0, []
    for index, packet in enumerate(split(data, sizes)[:60]):
        sender.send(packet)
        sent += len(packet)
        arrivals.append((sender.now, sent))
        sender.wait(pauses[index % len(pauses)])
        due = max((count for time, count in arrivals if time < sender.now - MAX_WAIT), default=0)
        assert sender.stats.stopped or sent - sender.stage.held >= due - 3


@pytest.mark.parametrize(
    "unit", [b"\xe0\n", b"\xe0 ", b"\xc4\xbf\xc2\xbc\n", b"\xc3\xa9" + b" " * 2000, b"\xc1\x40"]
)
@pytest.mark.parametrize("before", [b"", b"caf\xe9\n", LINES[0]], ids=["undecided", "provisional", "settled"])
def test_no_more_than_the_limit_is_held(before, unit):
    sender = Sender()
    for packet in split(before + unit * (10_000 // len(unit)), [509]):
        sender.send(packet)
        assert sender.stream.pending <= MAX_HELD
    assert sender.text


@pytest.mark.parametrize("per_line", [False, True])
@pytest.mark.parametrize(
    "data", [random.Random(0).randbytes(1 << 16), b"\xe9\xe8\n" * 20_000], ids=["garbage", "short"]
)
def test_one_step_asks_the_model_only_a_few_times(monkeypatch, data, per_line):
    calls = []
    monkeypatch.setattr(
        detector, "rank", lambda *given, **named: calls.append(0) or ranking.rank(*given, **named)
    )
    stream = Sender(per_line=per_line).stream
    stream.keep(data)
    for _ in range(200):
        stream.step(0.0)
        assert len(calls) <= 3
        calls.clear()


@given(streams, packet_sizes, options)
def test_no_split_changes_a_document_whose_text_is_surveyed(data, sizes, options):
    quotes = b"'\x84';\n'\x93';\n'\x82';\n"
    every_way(quotes + data, sizes, window=MAX_HELD + 1, **options)


@given(st.sampled_from(CASES), st.integers(0, 3))
def test_a_pause_ends_the_wait_for_a_survey(case, count):
    sender = Sender(window=DOCUMENT_WINDOW)
    data = b"'\x84';\n'\x93';\n'\x82';\n" + case[1].encode(f"{case[0]}\n") * count
    sender.send(data)
    sender.wait(0.25)
    assert sender.text.count("\n") == data.count(b"\n")
