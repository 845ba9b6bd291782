import gzip
import re
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import Policy, lookup
from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.protocols.syslog import SyslogRelay
from gateway.protocols.telnet.relay import TelnetRelay
from gateway.protocols.text import AutoRelay, TextRelay
from gateway.repair.repairer import repairer
from gateway.stream.hold import MAX_WAIT
from gateway.stream.stage import END, MAX_HELD, drain, steps
from tests.detection.texts import CHINESE, FRENCH, GERMAN, JAPANESE, RUSSIAN, SENTENCES
from tests.process import run
from tests.protocols.http.messages import exchange, fetch, post
from tests.repair.misread import lines, misread, options, pair
from tests.replay import CLOSE, RESET, packet_sizes, plan, replay, split
from tests.stream.sender import Sender

HOLD = 0.25
GARBLED = misread(FRENCH).encode()


def repairing(option="auto", charset="utf-8", policy=Policy.REPLACE):
    return Sender(policy=policy, charset=lookup(charset), repair=option)


def in_packets(data, sizes, *arguments):
    sender = repairing(*arguments)
    for packet in split(data, sizes):
        sender.send(packet)
        assert sender.stage.held < 4 * MAX_HELD
    return sender.end(), sender.stats.repairs


@given(st.lists(lines, max_size=5), options, packet_sizes)
def test_at_any_split_each_line_is_repaired_as_it_is_alone(lines, option, sizes):
    lines = ["start", *(re.sub("[\r\0\x03\x04\x1c]", "", line[:600]) for line in lines)]
    repairs = [repairer(option).repair(line) for line in lines]
    text = "\n".join(repair.text if repair else line for line, repair in zip(lines, repairs, strict=True))
    for packets in ([1 << 16], [1], sizes):
        assert in_packets("\n".join(lines).encode(), packets, option) == (text, sum(map(bool, repairs)))
    assert in_packets(text.encode(), sizes, option) == (text, 0)


@given(st.lists(st.tuples(st.sampled_from(list(SENTENCES)), st.booleans()), max_size=6), packet_sizes)
def test_a_detected_stream_comes_out_right(sentences, sizes):
    sent = "".join(f"{misread(sentence) if garbled else sentence}\r\n" for sentence, garbled in sentences)
    text = "".join(f"{sentence}\r\n" for sentence, _ in sentences)
    assert in_packets(sent.encode(), sizes, "auto", "auto") == (
        text,
        sum(garbled for _, garbled in sentences),
    )


@given(lines.filter(bool), options, st.integers(1, 3000))
def test_lines_over_the_limit_are_cut_at_the_same_places_at_any_split(line, option, size):
    data = f"> {line * (MAX_HELD // len(line.encode()) + 2)}\n".encode()
    assert in_packets(data, [size], option) == in_packets(data, [1 << 16], option)


@pytest.mark.parametrize("shift", range(4))
@pytest.mark.parametrize("charsets", [["gbk"], ["shift_jis"], ["utf-8"], ["utf-8", "utf-8"]])
def test_the_cut_in_a_long_line_falls_between_characters(charsets, shift):
    sentence = (CHINESE if charsets == ["gbk"] else JAPANESE).strip()
    text = line = sentence + "-" * shift + sentence * 130 + "\n"
    for charset in charsets:
        line = misread(line, charset)
    assert in_packets(line.encode(), [1000]) == (text, 1)


def test_ascii_is_not_held():
    sender = repairing()
    assert sender.send(b"name: caf") == "name: caf"
    assert sender.deadline is None
    assert sender.send("Ã© noir".encode() + b"\xc3") == ""
    assert sender.send(b"\x83\xc2\xa9\nnext") == "é noiré\nnext"
    assert sender.deadline is None


@pytest.mark.parametrize("charset", ["utf-8", "auto"])
@pytest.mark.parametrize(("sent", "text"), [("CafÃ©? ", "Café? "), ("un café", "un café")])
def test_one_silence_releases_a_prompt(sent, text, charset):
    sender = repairing(charset=charset)
    sender.send(sent.encode())
    sender.wait(HOLD * 0.9)
    assert sender.text.isascii()
    sender.wait(HOLD * 0.2)
    assert (sender.text, sender.deadline) == (text, None)


def test_detection_and_repair_share_the_longest_wait():
    sender = repairing(charset="auto")
    sender.send(b"price: \xa35")
    for _ in range(10):
        sender.wait(MAX_WAIT / 9.9)
        sender.send(b"0")
    assert sender.text == "price: £5" + "0" * 10


def test_a_trickle_is_held_no_longer_than_the_limit_and_keeps_its_alignment():
    sender, text = repairing(pair("gbk:windows-1252")), CHINESE.strip() * 2 + "\n"
    for count, character in enumerate(misread(text, "gbk")):
        sender.send(character.encode())
        sender.wait(MAX_WAIT / 20.5)
        assert count - 2 * len(sender.text) <= 22
    assert (sender.end(), sender.stats.repairs) == (text, 1)


def test_silence_does_not_cut_a_misread_character_in_two():
    sender = repairing()
    sender.send("cafÃ".encode())
    assert sender.wait(MAX_WAIT * 0.9) == ""
    assert sender.send("©\n".encode()) == "é\n"
    sender.send("cafÃ".encode())
    assert sender.wait(MAX_WAIT) == "Ã"


def test_an_abort_delivers_all_but_half_a_character():
    sender = repairing()
    sender.send("dÃ©jÃ\xa0 Ã".encode() + b"\xc2")
    assert sender.abort() == "éjà Ã"


@pytest.mark.parametrize("end", ["\r", "\0", "\x03"])
def test_a_record_is_repaired_at_once_however_it_ends(end):
    assert repairing().send(f"cafÃ© crÃ¨me{end}déjà vu{end}".encode()) == f"café crème{end}déjà vu{end}"


def test_records_follow_one_another():
    stage = repairing().stage
    records = [drain(stage, record.encode()).decode() for record in ("cafÃ©", "cafÃ", "©", "thÃ©")]
    assert records == ["café", "cafÃ", "©", "thé"]


def test_much_mojibake_is_repaired_in_bounded_steps():
    stage = repairing().stage
    pieces = list(steps(stage, GARBLED * 200, END))
    assert b"".join(pieces).decode() == FRENCH * 200
    assert max(piece.count(b"\n") for piece in pieces) <= 10


def test_text_before_a_fault_comes_out_under_close():
    route = plan("utf-8", repair="auto", on_invalid=Policy.CLOSE)
    dialogue = replay(TextRelay, route, [(CLIENT, GARBLED * 20 + "cafÃ©".encode() + b"\xffmore")])
    assert dialogue.events[UPSTREAM] == [(FRENCH * 20 + "café").encode(), RESET]


def test_held_text_comes_out_before_a_reset():
    dialogue = replay(TextRelay, plan(repair="auto"), [(CLIENT, "cafÃ©".encode()), (CLIENT, RESET)])
    assert dialogue.events[UPSTREAM] == ["café".encode(), RESET]


def test_the_way_back_is_encoded_into_the_detected_charset():
    script = [(CLIENT, RUSSIAN.encode("koi8-r") * 3), (UPSTREAM, "Да\n".encode())]
    dialogue = replay(TextRelay, plan("auto", encode_back=True, repair="auto"), script)
    assert (dialogue.got(UPSTREAM), dialogue.got(CLIENT)) == (RUSSIAN.encode() * 3, "Да\n".encode("koi8-r"))


def test_next_line_ends_a_line_of_ebcdic():
    data = "Größe 42\x85cafÃ©\x85Ende\x85".encode("cp037")
    for sizes in ([1], [99]):
        assert in_packets(data, sizes, "auto", "cp037") == ("Größe 42\x85café\x85Ende\x85", 1)


def test_syslog_messages_are_repaired_and_counted_again():
    def framed(text):
        message = f"<14>shop: {text.strip()}".encode()
        return b"%d %s%s\n" % (len(message), message, message)

    dialogue = replay(SyslogRelay, plan(repair="auto"), [(CLIENT, framed(misread(GERMAN))), (CLIENT, CLOSE)])
    assert (dialogue.got(UPSTREAM), dialogue.stats[CLIENT].repairs) == (framed(GERMAN), 2)


@pytest.mark.parametrize("charset", ["utf-8", "auto"])
def test_telnet_commands_keep_their_places(charset):
    def screen(first, second):
        return first.encode() + b"\xff\xf1\x1b[1m" + second.encode() + b"\x1b[m> \xff\xf9"

    script = [(UPSTREAM, screen(misread(GERMAN.strip()), misread(RUSSIAN.strip(), "windows-1251")))]
    dialogue = replay(TelnetRelay, plan(upstream=charset, repair="auto"), script)
    assert dialogue.got(CLIENT) == screen(GERMAN.strip(), RUSSIAN.strip())


@pytest.mark.parametrize("media", [b"text/html; charset=utf-8", b"text/plain", b"application/json"])
def test_http_bodies_are_repaired(media):
    route, body = plan(repair="auto"), b'["%s"]' % GARBLED.strip()
    assert fetch(media, body, route=route).body.decode() == f'["{FRENCH.strip()}"]'
    packed = fetch(media, gzip.compress(body), b"Content-Encoding: gzip", route=route)
    unpacked = gzip.decompress(packed.body) if "content-encoding" in packed.fields else packed.body
    assert unpacked.decode() == f'["{FRENCH.strip()}"]'


def test_http_forms_are_repaired():
    form = post(b"application/x-www-form-urlencoded", b"drink=" + quote("cafÃ©").encode())
    assert exchange(form, route=plan("auto", repair="auto"))[0].body == b"drink=caf%C3%A9"


@pytest.mark.parametrize("flags", [["--repair"], ["--repair", "gbk:windows-1252"]])
def test_convert(flags, tmp_path):
    (tmp_path / "in").write_bytes((misread(CHINESE, "gbk") + RUSSIAN).encode())
    assert run("convert", *flags, str(tmp_path / "in")).stdout.decode() == CHINESE + RUSSIAN


def test_a_repair_that_turns_out_to_have_made_a_length_false_ends_in_a_reset():
    text = GARBLED.rstrip()
    script = [(CLIENT, b"%04d%s" % (len(text) + 1, text)), 3, (CLIENT, b"."), (CLIENT, CLOSE)]
    assert replay(AutoRelay, plan(repair="auto"), script).ending(UPSTREAM) is RESET


def test_an_end_that_comes_while_records_wait_for_their_turn_loses_no_byte():
    sender = repairing()
    sender.send(b"start\n")
    sender.stream.receive(GARBLED * 20 + b"\xc3", sender.now)
    assert sender.end().endswith("\n\ufffd")
