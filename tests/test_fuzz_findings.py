"""What `tools/fuzz` has found, each as the smallest dialogue that shows it."""

import zlib

import pytest

from gateway.charsets import Policy
from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.protocols.telnet.relay import TelnetRelay
from gateway.protocols.text import AutoRelay, TextRelay
from tests.protocols.http.messages import head, once, request, responses_of
from tests.replay import CLOSE, RESET, Dialogue, plan, replay
from tools.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_accepts_its_own_sound_inputs(name):
    """The fuzzer is run by hand, so nothing else would notice that it no longer fits the code."""
    target = TARGETS[name]
    for seed in list(target.seeds())[: len(target.samples)]:
        target.check(seed)


def answered_with(*packets):
    script = [(CLIENT, request()), *((UPSTREAM, packet) for packet in packets), (UPSTREAM, CLOSE)]
    [response] = responses_of(once(script, plan()))
    return response


def test_a_binary_body_is_not_labelled_utf8_because_its_first_packet_is_ascii():
    start = head(b"Content-Type: text/plain") + b"report"
    rest = b"\x00\x01\x02\xd6\xd0\xff"
    assert answered_with(start, rest) == answered_with(start + rest)


@pytest.mark.parametrize("body", [b"x\x9c\xdb\xb2\xe5\xf5\xce\xef\xa3\xac", b"\xd2\xd1\xbe texpl"])
def test_a_corrupt_compressed_body_with_no_type_has_one_fate(body):
    start = head(b"Content-Encoding: deflate")
    assert answered_with(start, *(bytes([byte]) for byte in body)) == answered_with(start + body)


def test_a_compressed_body_that_turns_binary_late_is_no_finding():
    body = zlib.compress(b"<?xml\x0f " + "仓库物，请核".encode("gbk") + b"\xb6\x01\x00" + b" " * 20, 0)[:29]
    TARGETS["response"].check(b"\x00\x06" + head(b"Content-Encoding: deflate") + body)


def test_broken_utf8_around_a_silence_in_telnet_is_replaced_alike_at_any_split():
    script = [(CLIENT, b"<\xfb\x00\xe4\xbb\x93\xe5"), 3, (CLIENT, b"\xe7\x00"), (CLIENT, CLOSE)]
    replay(TelnetRelay, plan(), script)


def test_a_telnet_command_does_not_end_a_tunnel():
    data = b"\x89\x04\x18\0\0\0\0\0\xff\xfb \x04\xa1"
    dialogue = replay(AutoRelay, plan(on_unsupported="pass"), [(CLIENT, data), 3, (CLIENT, CLOSE)])
    assert dialogue.events[UPSTREAM] == [data, CLOSE]


def test_half_a_character_that_has_waited_does_not_hurry_the_verdict_on_what_follows():
    script = [
        (CLIENT, "仓库已".encode("gbk") + b"\xbe"),
        12,
        (CLIENT, "[已经收到货".encode()),
        (CLIENT, CLOSE),
    ]
    replay(TextRelay, plan(), script)


def test_a_telnet_command_keeps_its_place_among_held_records_in_two_charsets():
    before, command, after = "ogµ\r\n\x01".encode(), b"\xff\xf1", "Сме\0\0\0"
    script = [(UPSTREAM, before + command + after.encode("cp1251")), 3, (UPSTREAM, CLOSE)]
    assert replay(TelnetRelay, plan(), script).got(CLIENT) == before + command + after.encode()


def test_a_telnet_command_keeps_its_place_in_text_before_a_switch_to_iso_2022_jp():
    replay(
        TelnetRelay, plan(), [(CLIENT, b"\xb5\xff\xf1\xd1\xec\xe5 \x8e\x8e\x8e\0\x1b$BP"), 3, (CLIENT, CLOSE)]
    )


def test_an_unfinished_astm_frame_does_not_hide_the_start_of_hl7():
    bid = [(CLIENT, b"\x05"), (UPSTREAM, b"\x06"), (CLIENT, b"\x021"), 12]
    replay(AutoRelay, plan(upstream="gbk"), [*bid, (CLIENT, b"\x0bMSH\x01\x01\x00\x06"), (CLIENT, CLOSE)])


def test_a_body_that_turns_binary_after_its_head_has_left_is_cut():
    binary = b"\x01\0\0\0\x17\xff"
    plain = b"exit 0\n" + b"\xc3\xa9" * 70
    assert not answered_with(head() + plain, binary).complete
    assert not answered_with(head() + "Заказ принят.\n".encode("cp1251") * 20, binary).complete


def test_what_follows_the_proof_of_binary_data_does_not_decide_whether_it_was_harmed():
    data = b"\x02\x93" + bytes(64) + b"\x10~>\x06"
    dialogue = replay(AutoRelay, plan(client="cp1252"), [(CLIENT, data), (CLIENT, CLOSE)], (7,))
    assert dialogue.ending(UPSTREAM) is RESET


def test_the_start_of_a_utf8_character_that_has_waited_does_not_hurry_it_either():
    first = (
        b"\xca\xfd\x9b\x9b\x04\xc3\x83\xc2\xba\xcd?\xbc\xdb\xb8\xf1\xa7\xa7\xa7\xa7\xbc\xdb\xb8\xf1\xa1\xa3"
    )
    script = [(CLIENT, first), 3.4, (CLIENT, b"\xba\x93\xe5\xb7\xff\xff\xff\xff"), 12, (CLIENT, CLOSE)]
    assert replay(TextRelay, plan(), script, (7,)).ending(UPSTREAM) is CLOSE


@pytest.mark.parametrize(("media", "lead"), [(b"text/css", '@charset "'), (b"text/xml", '<?xml encoding="')])
def test_an_endless_label_is_not_cut_inside_a_character(media, lead):
    body = f"{lead}gb{'中' * 200}".encode("gbk")
    answer = answered_with(head(b"Content-Type: %s; charset=gbk" % media) + body)
    assert answer.body.decode() == f"{lead}utf-8{'中' * 200}"


def test_a_pause_counts_even_if_the_next_packet_has_to_wait_for_its_turn():
    first, second = (
        b"\xca\xfd\xc1\xbf\xba\xcd\xbc\xdb\xa6\xc3\0\xc2e\n\xac",
        b"\xbb\x93\0\x82\xbd\x81B\x03\x90",
    )
    script = [(CLIENT, first), 0.4, (UPSTREAM, b"\xa3"), 3, (CLIENT, second), 0.4, (CLIENT, CLOSE)]
    assert replay(TextRelay, plan(), script).ending(UPSTREAM) is CLOSE


def test_a_wide_stream_heeds_a_sign_from_the_other_side():
    rest = b"\x84\x8f\xe3"
    script = [(CLIENT, b"\0\0~>\x06"), 12, (UPSTREAM, b"\x021P|\x93\xfa\x82\x17E1"), 3, (CLIENT, rest), 3]
    dialogue = replay(AutoRelay, plan(on_unsupported="pass"), [*script, (CLIENT, CLOSE)], (7,))
    assert dialogue.got(UPSTREAM).endswith(rest)


def test_a_verdict_for_utf16_is_checked_again_only_if_a_pause_forced_it():
    script = [(CLIENT, b"\x04!\x00 \n\x1a\xad\xca"), (CLIENT, CLOSE)]
    assert replay(AutoRelay, plan(), script, (7,)).ending(UPSTREAM) is CLOSE


def test_a_stream_that_has_been_read_as_ascii_is_not_excused_as_utf16():
    garbage = "мене з".encode("utf-16-be") + b"\x13\x06\x00\x040\x04:\x04\x0e\x00"
    script = [(CLIENT, garbage), (UPSTREAM, b"\x81"), (CLIENT, CLOSE), (UPSTREAM, CLOSE)]
    assert replay(AutoRelay, plan(on_unsupported="pass"), script, (2,)).got(CLIENT) == b"\x81"


def test_a_verdict_for_utf32_that_proves_wrong_ends_at_the_same_byte_at_any_split():
    script = [(CLIENT, b"\0\0~>\x06"), 12, (CLIENT, b"\xc5" * 40), (CLIENT, CLOSE)]
    assert replay(AutoRelay, plan(), script).ending(UPSTREAM) is RESET


@pytest.mark.parametrize("size", [1, 7, 99])
def test_binary_data_that_opens_like_utf16_passes_untouched_or_is_reset(size):
    """The split decides which: whole, its proof is known before the first change has left."""
    data = b"\x04!\x04<\x045\x04\x00\x00\x00U\x00\x00,\xff\xff\xd0\xb2\xd1\x8b\x00\x0c"
    packets = [(CLIENT, data[at : at + size]) for at in range(0, len(data), size)]
    dialogue = Dialogue(AutoRelay, plan(on_unsupported="pass")).play([*packets, (CLIENT, CLOSE)])
    assert dialogue.ending(UPSTREAM) is RESET or dialogue.got(UPSTREAM) == data


@pytest.mark.parametrize("sizes", [(1,), (1, 99), (99,)])
def test_under_repair_a_damaged_record_that_follows_a_held_one_is_counted(sizes):
    """The split decides its reading: repair only estimates how old its text is, and may hurry a verdict."""
    later = b"\x008\xef\xbb\xbf\n\xb9\xe6\x95\xb0\xe9\xb8\xf1\xa1A\xa3"
    script = [(CLIENT, "\0亢图".encode("gbk")), 0.8, (CLIENT, later), 3, (CLIENT, CLOSE)]
    dialogue = Dialogue(TextRelay, plan(repair="auto")).play(script, sizes)
    text = dialogue.got(UPSTREAM).decode()
    assert text.endswith("A\ufffd") and dialogue.stats[CLIENT].invalid == text.count("\ufffd")


@pytest.mark.parametrize("start", [b"\xff\xfb\x01", b"\x0bMSH|^~\\&|a\r\x1c\r"])
def test_a_fault_just_before_another_protocol_resets_both_sides(start):
    script = [(CLIENT, b'<?xml encoding="GBK"?>\xff<?xml ?>\n' + start), (CLIENT, CLOSE)]
    dialogue = replay(AutoRelay, plan("shift_jis", on_invalid=Policy.CLOSE), script, (7,))
    assert dialogue.events == ([RESET], [b'<?xml encoding="utf-8"?>', RESET])


def test_binary_data_stays_binary_if_what_follows_its_proof_looks_like_hl7():
    data = b"\n\x00\x19\x0bMSH"
    assert replay(AutoRelay, plan("gbk"), [(CLIENT, data), (CLIENT, CLOSE)], (4,)).got(UPSTREAM) == data


def test_http_is_recognised_on_the_way_to_a_utf16_site():
    """There every byte is a change, so the request line is a sign too, at the same offset."""
    dialogue = replay(AutoRelay, plan(upstream="utf-16le"), [(CLIENT, request())])
    assert dialogue.got(UPSTREAM).startswith(b"GET / HTTP/1.1\r\n")


@pytest.mark.parametrize("text", ["中", "中\0", '200 {"m":"中"}', "\n\x1ba\0中文", "张三\0\0\0\0北京"])
def test_an_opening_that_is_hardly_a_length_does_not_wait(text):
    dialogue = Dialogue(AutoRelay, plan("gbk"))
    assert dialogue.play([(CLIENT, text.encode("gbk"))]).got(UPSTREAM) == text.encode()


@pytest.mark.parametrize("after", [b"\x1b\xd4", b"\x1b[1m"])
def test_a_telnet_command_keeps_its_place_after_an_escape_that_gives_no_text(after):
    nop = b"\xff\xf1"
    script = [(CLIENT, b"\x1b$B" + nop + after), (CLIENT, CLOSE)]
    assert replay(TelnetRelay, plan(), script).got(UPSTREAM).startswith(nop + b"\x1b")


def test_a_zmodem_header_that_interrupts_kanji_is_counted_as_invalid():
    """ISO-2022-JP has to return to ASCII first (RFC 1468). The header keeps its line end."""
    script = [(CLIENT, b"\x1b$B*\x18B" + b"0" * 14 + b"\r\x8a"), (CLIENT, CLOSE)]
    dialogue = replay(TelnetRelay, plan(), script)
    assert dialogue.stats[CLIENT].invalid and dialogue.got(UPSTREAM).endswith(b"\r\x8a")


@pytest.mark.parametrize("command", [b"\x1b!\x80", b"\x1b!\x01", b"\x1bt\x01"])
def test_a_print_command_does_not_excuse_binary_data_before_it(command):
    data = "欧阳建国".encode("gbk") + b"\0\x0eThanks\n" + command + b"Total"
    assert replay(AutoRelay, plan(), [(CLIENT, data), (CLIENT, CLOSE)]).ending(UPSTREAM) is RESET


def test_binary_data_that_opens_like_utf16_is_refused_at_the_same_byte_at_any_split():
    TARGETS["guard"].check(b"\x06\x2a\n\xc2\xff\xfe \x00>\x04 \x002\x04\x0b\x00\x00\x00")


def test_astm_after_the_start_of_xml_has_delimiters_of_its_own():
    TARGETS["guard"].check(b"\x02\x06<?\x05<~>\x06<~>\x021P|1|\x96{\x93\xfa\x82\x17E1\r\n")


def test_a_protocol_that_starts_after_a_fatal_fault_does_not_take_over():
    TARGETS["guard"].check(b"\x1c\r<~>\xc9<~>\xc7\xeb\xd4\xbf\xba\xcd\xbc\xdb\xb8\x00\x06\x0bMSH")


def test_utf16_whose_bytes_spell_an_xml_declaration_is_not_relabelled():
    TARGETS["guard"].check(b'\x01\x06\xff\xfe\x00  \x00<?xml encoding="a>')
