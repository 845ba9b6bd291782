"""A refusal needs proof, and neither a pause nor a connection's age loses any."""

import random
import struct
from binascii import crc_hqx
from functools import reduce
from operator import xor

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gateway.guard.checksums import crcs
from gateway.protocols.relay import CLIENT, OTHER, SIDES, UPSTREAM
from gateway.protocols.text import AutoRelay
from gateway.telemetry.stats import Advice
from tests.detection.texts import CASES
from tests.replay import CLOSE, RESET, Dialogue, packet_sizes, plan, replay, split

NAMES = ["Кузнецова Мария Петровна", "Склад закрыт до понедельника", "Счёт оплачен, спасибо за покупку"]
NAME = NAMES[0].encode("cp1251")
ROUTES = [plan(), plan(client="cp1251")]

routes = st.sampled_from(ROUTES)
#: Seconds of silence after each packet, used in a cycle. They lie on both sides of each limit of the hold.
pauses = st.lists(st.sampled_from([0, 0, 0, 0.1, 0.4, 3, 12]), min_size=1, max_size=7)
texts = st.lists(st.sampled_from([*NAMES, "PING", "total=1250"]), min_size=1, max_size=4).filter(
    lambda texts: not "".join(texts).isascii()
)


def with_pauses(route, data, sizes, silences, sender=CLIENT):
    """What the other side gets, and how that ends."""
    dialogue = Dialogue(AutoRelay, route)
    for number, packet in enumerate(split(data, sizes)):
        dialogue.play([(sender, packet), silences[number % len(silences)]])
    dialogue.play([(sender, CLOSE), 1])
    return dialogue.got(OTHER[sender]), dialogue.ending(OTHER[sender])


def fate(route, data, sender=CLIENT):
    dialogue = replay(AutoRelay, route, [(sender, data), (sender, CLOSE)])
    return dialogue.got(OTHER[sender]), dialogue.ending(OTHER[sender])


def in_utf8(data):
    return data.decode("cp1251").encode()


def block(check):
    return lambda text: b"\x02%s\x03%s" % (text, check(text + b"\x03"))


def alarm(text):
    body = b'"SIA-DCS"0042L0#1234[%s]' % text
    return b"\n%04X%04X%s\r" % (crcs(body)[0], len(body), body)


CHECKED = {
    "xor": block(lambda data: bytes([reduce(xor, data)])),
    "sum in hex": block(lambda data: b"%02x\r\n" % (sum(data) % 256)),
    "MODBUS": block(lambda data: struct.pack("<H", crcs(data)[1])),
    "CCITT in hex": block(lambda data: b"%04X" % crc_hqx(data, 0xFFFF)),
    "CRC before ETX": lambda text: b"\x02%s%04X\x03" % (text, crc_hqx(text, 0)),
    "marked CRC before ETX": lambda text: b"\x02%s\t#%04X\x03" % (text, crc_hqx(text + b"\t", 0)),
    "long sum": block(lambda data: b"%04X" % sum(b"\x02" + data)),
    "long sum before ETX": lambda text: b"\x02%s%04x\x03" % (text, -sum(text) % 65536),
    "NMEA": lambda text: b"$PMSG,%s*%02X\r\n" % (text, reduce(xor, b"PMSG," + text)),
    "SIA": alarm,
    "negated sum": block(lambda data: b"%02X" % (-sum(data) % 256)),
    "with a heading": lambda text: b"\x01R1\x02%s\x03%02X" % (text, reduce(xor, b"R1\x02%s\x03" % text)),
    "without its DLE": lambda text: b"\x10\x02%s\x10\x03%02X" % (text, sum(text + b"\x03") % 256),
    "tracker": lambda text: b"$$A35,%s*%02X\r\n" % (text, sum(b"$$A35,%s*" % text) % 256),
}
COUNTED = {
    "u16be": lambda text: struct.pack(">H", len(text)) + text,
    "u32le": lambda text: struct.pack("<I", len(text)) + text,
    "decimal": lambda text: b"%05d%s" % (len(text), text),
    "Redis": lambda text: b"*1\r\n$%d\r\n%s\r\n" % (len(text), text),
}


def syslog(text, label):
    message = b"<14>Oct  9 10:11:12 till sale: " + text
    return b"%d %s" % (len(message), message)


#: What the gateway can keep true. Each takes a text, and its charset's names in XML and in HL7.
CONVERTIBLE = {
    "syslog": syslog,
    "XML": lambda text, label: b'<?xml version="1.0" encoding="%s"?><a>%s</a>\n' % (label[0], text),
    "HL7": lambda text, label: b"\x0bMSH|^~\\&|A||||||ADT|7|P|2.5||||||%s\rNTE|%s\r\x1c\r" % (label[1], text),
}


@pytest.mark.parametrize("kind", CHECKED | COUNTED)
@given(texts, routes, packet_sizes, pauses)
@example(["PING", "PING", NAMES[0]], ROUTES[0], [1], [0])
def test_no_pause_leaves_a_length_or_a_check_false(kind, texts, route, sizes, silences):
    data = b"".join((CHECKED | COUNTED)[kind](text.encode("cp1251")) for text in texts)
    seen, ending = with_pauses(route, data, sizes, silences)
    assert ending is RESET or seen == data


@pytest.mark.parametrize("kind", CONVERTIBLE)
@given(texts, packet_sizes, pauses)
def test_no_pause_leaves_a_count_or_a_label_false(kind, texts, sizes, silences):
    def stream(codec, label):
        return b"".join(CONVERTIBLE[kind](text.encode(codec), label) for text in texts)

    data = stream("cp1251", (b"windows-1251", b"windows-1251"))
    seen, ending = with_pauses(ROUTES[1], data, sizes, silences)
    assert ending is RESET or seen == stream("utf-8", (b"utf-8", b"UNICODE UTF-8"))


@given(st.lists(st.sampled_from(CASES), min_size=1, max_size=3), st.sampled_from(SIDES), packet_sizes, pauses)
def test_valid_utf8_leaves_unchanged_whatever_the_pauses(cases, sender, sizes, silences):
    # The stated exceptions are a character whose rest takes over ten seconds, and a word that is good text
    # without that rest, as `caf` E9 is.
    data = "".join(f"{text}\n" for text, _ in cases).encode()
    longest = 3 if all(sizes[0] == size > 3 for size in sizes) else 1.5
    silences = [min(silence, longest) for silence in silences]
    assert with_pauses(plan(), data, sizes, silences, sender) == (data, CLOSE)


@pytest.mark.parametrize(("text", "cut"), [("René\n", 4), ("佐藤\n", 1), ("Пётр\n", 3), ("Łódź\n", 1)])
def test_the_start_of_a_utf8_character_waits_ten_seconds(text, cut):
    data = text.encode()
    dialogue = replay(AutoRelay, plan(), [(CLIENT, data[:cut]), 9, (CLIENT, data[cut:]), 1])
    assert dialogue.got(UPSTREAM) == data


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", CHECKED)
def test_a_day_of_polling_does_not_blind_the_guard(kind, route):
    polls = b"".join(filter(bytes.isascii, (CHECKED[kind](b"POLL %d" % number) for number in range(20_000))))
    script = [(CLIENT, polls), 86_400, (CLIENT, CHECKED[kind](NAME)), 1]
    dialogue = Dialogue(AutoRelay, route).play(script, (1400,))
    assert dialogue.ending(UPSTREAM) is RESET
    assert (polls + CHECKED[kind](NAME)).startswith(dialogue.got(UPSTREAM))
    assert dialogue.got(UPSTREAM).startswith(polls)


def test_one_check_that_is_true_by_chance_does_not_outweigh_twenty_that_are_not():
    data = b"".join(b"\x02ROW %d\x03OK\r\n" % number for number in range(20)) + CHECKED["sum in hex"](NAME)
    assert fate(ROUTES[1], data) == (in_utf8(data), CLOSE)


def test_one_damaged_record_does_not_outweigh_twenty_sound_ones():
    record = CHECKED["sum in hex"]
    data = b"".join(record(b"ROW %d" % number) for number in range(20)) + record(b"A").replace(b"A", b"B")
    assert fate(ROUTES[1], data + record(NAME))[1] is RESET


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("shape", [b"\x0224%s\x03", b"24:00,%s,", b"0024%s\r\n", b"024%s\n"])
def test_a_number_that_equals_the_length_of_one_row_is_no_proof(shape, route):
    assert len(NAME) == 24
    assert fate(route, shape % NAME) == (in_utf8(shape % NAME), CLOSE)


@pytest.mark.parametrize(("label", "colour"), [("auto", "\x1b[0;35m"), ("cp866", "\x1b[1m"), ("cp437", "")])
def test_terminal_art_is_text(label, colour):
    art = f"{colour}┌{'─' * 20}┐\r\n│ \x10\x0e\x12\x14 \x16\x18\x19 \x1e\x1f ▓▓▒▒░░ ██│\r\n└{'─' * 20}┘\r\n"
    assert fate(plan(upstream=label), art.encode("cp437"), UPSTREAM) == (art.encode(), CLOSE)


FEW_CONTROLS = {
    "ISO 8583": b"0800822000000000000004000000000000000412" + NAME,
    "ISO 8583 with a letter in its bitmap": b"0200723C048008C08000" + b"164000000000000002" + NAME,
    "ISO 8583 with a binary bitmap": b"0200" + bytes.fromhex("703c4481a8c18004") + b"164000000000000002",
    "the same with a second half": b"0200" + bytes.fromhex("f03424010ae080090000000000000001") + b"1640",
    "MARC": b"00087nam  2200037   4500245004900000\x1e10\x1fa" + NAME + b"\x1e\x1d",
    "FinTS": b"HNHBK:1:3+000000000084+300+0+1'HIRMG:2:2+0010::" + NAME + b"'",
    "SIP2": b"9900302.00AY1AZFCA5\r23000|AA%s|AY2AZE1F0\r" % NAME,
    "a fiscal printer": b"\x01$ J\x050093\x03\x01<!6%s\x0515:?\x03" % NAME,
    "PHP": b'a:1:{s:4:"name";s:24:"%s";}' % NAME,
    "bencode": b"d4:name24:%se" % NAME,
    "LPD": b"\x02lp\n\x0324 dfA001till\n%s\0" % NAME,
    "a Redis dump": b"REDIS0003\xfe\x00\x00\x04name\x18" + NAME + b"\xff",
    "two code pages": b"\x1b@\x1bt\x2e" + NAME + b"\n\x1bt\x02fa\x87ade\n",
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", FEW_CONTROLS)
def test_formats_with_few_controls_are_known_by_their_layout(kind, route):
    assert fate(route, FEW_CONTROLS[kind])[1] is RESET


@pytest.mark.parametrize(
    "record",
    [
        "0100\x1cИван\x1c12345678\n",
        "0200Я.Ли\0\0\0\0\0\0\0\0",
        "1200 1 Иван\x001201",
        "0242960000730000000000001200000000004711Иван\n",
    ],
)
def test_a_record_that_starts_with_a_message_type_is_no_iso_8583(record):
    assert fate(ROUTES[1], record.encode("cp1251")) == (record.encode(), CLOSE)


@pytest.mark.parametrize("text", ["〒1000001東京都\n", "※Report送信済\n", "おlogin成功\n", "あ"])
def test_a_character_before_a_name_is_no_messagepack(text):
    assert fate(plan(client="shift_jis"), text.encode("cp932")) == (text.encode(), CLOSE)


def test_eight_bytes_are_modbus_only_with_a_true_crc():
    assert fate(plan(), "Ёж на улице.\n".encode("utf-16-be")) == ("Ёж на улице.\n".encode(), CLOSE)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "before", [bytes(18), b"7" + bytes(79), b"000000040000000000003000000000200000004711"]
)
def test_padding_before_a_text_is_no_run_of_short_frames(before, route):
    assert fate(route, before + NAME + b"\r\n") == (before + in_utf8(NAME) + b"\r\n", CLOSE)


@pytest.mark.parametrize("count", [1, 40, 3000])
@pytest.mark.parametrize(
    "frame",
    [
        lambda text: b"%04d%s" % (len(text), text),
        lambda text: b"%04d%s" % (len(text) + 4, text),
        lambda text: b"%04d%s\r\n" % (len(text), text),
        lambda text: b"\x02%04d%s\x03" % (len(text), text),
        lambda text: struct.pack(">H", len(text)) + text,
        lambda text: b"%d:%s," % (len(text), text),
    ],
    ids=["decimal", "counting itself", "in lines", "after STX", "u16be", "netstring"],
)
def test_no_number_of_empty_frames_makes_the_guard_forget_a_length(frame, count):
    heartbeats = frame(b"") * count
    script = [(CLIENT, heartbeats + frame(NAME) * 3), (CLIENT, CLOSE)]
    for sizes in ((65536,), (7, 200)):
        dialogue = Dialogue(AutoRelay, ROUTES[1]).play(script, sizes)
        assert dialogue.got(UPSTREAM).isascii() and dialogue.ending(UPSTREAM) is RESET


def test_frames_that_end_in_digits_are_still_known_where_their_sender_pauses():
    assert fate(ROUTES[1], b"0032" + NAME + b"20270102")[1] is RESET


def test_a_receipt_in_one_code_page_is_text():
    receipt = b"\x1b@\x1bt\x2e" + NAME + b"\n\x1bt\x2e" + NAME + b"\n"
    assert fate(ROUTES[1], receipt) == (in_utf8(receipt), CLOSE)


def receipt(body):
    return b"\x1b@\x1ba\x01\x1bE\x01%s\n\x1bE\0\x1d!\x11%s\n\x1d!\0\x1dVB\0\x1bp\0\x19d" % (NAME, body)


def qr_code(text):
    return b"\x1d(k%s1P0%s\x1d(k\x03\x001Q0" % (struct.pack("<H", len(text) + 3), text)


@pytest.mark.parametrize("body", [NAME, qr_code(b"https://shop.example/7") + NAME])
def test_the_parameters_of_a_receipts_commands_are_not_binary_data(body):
    assert fate(ROUTES[1], receipt(body) * 20) == (in_utf8(receipt(body) * 20), CLOSE)


@pytest.mark.parametrize("body", [qr_code(b"ST00012|" * 20 + NAME), b"\x1b*\0\x28\0" + b"~\xff" * 20])
def test_counted_data_in_a_receipt_is_not_converted(body):
    assert fate(ROUTES[1], receipt(body))[1] is RESET


@pytest.mark.parametrize("sizes", [[1], [999]])
@pytest.mark.parametrize(
    "job",
    [
        b"Total 5\n\x1dH\0\x1dh\xa8\x1dkC\r4006381333931",
        b"Total 5\n\x1dh\xa8\x1dw\x03",
        b"\x1d(k\x04\x001A2\0" + qr_code(b"7" * 150),
        b"\x1b3\xc8Total 5\n",
        b"SIZE 50 mm,30 mm\r\nCLS\r\nBITMAP 0,0,2,2,0,\xff\xf0\x0f\xff\r\nPRINT 1\r\n",
        b"\nN\nq400\nGW0,0,2,2,\xff\xf0\x0f\xff\nP1\n",
        b"\x1b\x1dt\x22Total 5\n\x1bbC\x01\x02\xa84006381333931\x1e",
        b"Total 5\n\x1bt\x2e%s\n\x1bt\x02fa\x87ade\n" % NAME,
    ],
)
def test_a_print_job_need_not_open_with_a_reset(job, sizes):
    assert with_pauses(ROUTES[1], job, sizes, [0])[1] is RESET


@pytest.mark.parametrize("commands", [b"\x1b!\x10", b"\x1bR\x0f\x1ba\x01\x1bE\x01\x1b!\x10"])
def test_a_receipt_is_not_utf16(commands):
    job = commands + "宫保鸡丁一份米饭\n\x1b!\0".encode("gbk") + b"-" * 48 + b"\n"
    assert fate(ROUTES[0], job) == (job.decode("gbk").encode(), CLOSE)


def test_a_receipt_with_no_reset_is_text():
    job = b"\x1c&%s\x1c.\n\x1bD\x08\x10\x18 \0%s%s\n" % (NAME, qr_code(b"https://shop.example/7"), NAME)
    job = b"\x1bR\x0f" + job
    assert fate(ROUTES[1], job) == (in_utf8(job), CLOSE)


@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_characters_of_utf16_are_no_printers_commands(bom):
    text = "我們都需要一點愛。創業的人說，他們的初衷很简单：创建琛选的公司。\n"
    assert fate(ROUTES[0], (bom + text + "琛还").encode("utf-16le")) == ((text + "琛还").encode(), CLOSE)


@pytest.mark.parametrize("sizes", [[1], [999]])
@pytest.mark.parametrize("sender", SIDES)
def test_a_block_of_scpi_is_refused_and_a_string_is_not(sender, sizes):
    text = b'DISP:TEXT "Lot #215 %s"\n' % NAME
    script = [(CLIENT, b"*IDN?\n"), (UPSTREAM, b"ACME,Scope 2000,17,1.0\n"), (sender, text), 1]
    route = plan(client="cp1251") if sender is CLIENT else plan(upstream="cp1251")
    dialogue = replay(AutoRelay, route, [*script, (sender, b":CURV #224%s\n" % NAME), 1], sizes)
    assert dialogue.got(OTHER[sender]).endswith(in_utf8(text) + b":CURV #224")
    assert dialogue.ending(OTHER[sender]) is RESET


def test_a_number_in_other_text_is_no_block():
    line = b"Order #224%s\n" % NAME
    assert fate(ROUTES[1], line) == (in_utf8(line), CLOSE)


@pytest.mark.parametrize("sizes", [[1], [999]])
@pytest.mark.parametrize("mark", [b"", b"\x02"])
@pytest.mark.parametrize(("label", "warns"), [(b"8859/5", True), (b"UNICODE UTF-8", False), (b"", False)])
def test_hl7_without_mllp_is_warned_of(label, warns, mark, sizes):
    message = mark + b"MSH|^~\\&|LAB||||||ADT^A01|1|P|2.5||||||%s\rPID|1||7||%s\r" % (label, NAME)
    dialogue = replay(AutoRelay, ROUTES[1], [(CLIENT, message * 2), (CLIENT, CLOSE)], sizes)
    assert dialogue.got(UPSTREAM) == in_utf8(message * 2)
    assert (Advice.KEPT_LABEL in (dialogue.stats[CLIENT].advice or ())) == warns


@pytest.mark.parametrize(("before", "after", "ending"), [(b"\x1b[0m", b"", CLOSE), (b"", b"\x1b[0m", RESET)])
def test_a_colour_code_vouches_only_for_the_noise_that_follows_it(before, after, ending):
    noise = bytes(random.Random(1).choices(range(0x80, 0x100), k=6000))
    assert fate(ROUTES[0], before + noise + after)[1] is ending


def test_art_is_no_print_job_though_it_has_one_of_its_commands():
    art = b"\x1b[0m\x1b!\0\x1b3" + NAME
    assert fate(ROUTES[1], art) == (in_utf8(art), CLOSE)


def test_a_screen_without_colours_may_be_padded_with_nul():
    screen = b"\x1b[2J\x1b[3;1H\x0elqqk\x0f\0\0" + NAME + b"\x07\r\0"
    assert fate(ROUTES[1], screen) == (in_utf8(screen), CLOSE)


def test_a_printers_control_before_one_line_is_no_length():
    for size in range(10, 20):
        line = b"\x0e%s\r\n" % NAME[:size]
        assert fate(ROUTES[1], line) == (in_utf8(line), CLOSE)


@pytest.mark.parametrize("route", ROUTES)
def test_a_check_before_etx_is_proved_by_two_different_records(route):
    first, second = (b"\x02%s%02X\x03" % (text, sum(text) % 256) for text in (NAME, NAME + b"."))
    assert fate(route, first * 30) == (in_utf8(first * 30), CLOSE)
    assert with_pauses(route, first + second, (len(first),), (1,))[1] is RESET
    assert with_pauses(route, first + second, (999,), (0,))[1] is RESET


@pytest.mark.parametrize("sender", SIDES)
def test_a_lone_enq_goes_at_once(sender):
    assert Dialogue(AutoRelay, plan()).play([(sender, b"\x05")]).got(OTHER[sender]) == b"\x05"


@pytest.mark.parametrize("answer", [b"\x05", b"\x06", b"\x15"], ids=["ENQ", "ACK", "NAK"])
def test_the_answer_to_a_lone_enq_goes_at_once(answer):
    dialogue = Dialogue(AutoRelay, plan()).play([(CLIENT, b"\x05"), (UPSTREAM, answer)])
    assert dialogue.got(CLIENT) == answer


def test_utf16_whose_first_byte_went_as_enq_ends_in_a_reset():
    data = "ЅУШИ И РОЛЛЫ С ДОСТАВКОЙ\n".encode("utf-16-le")
    dialogue = Dialogue(AutoRelay, plan()).play([(CLIENT, data[:1]), (CLIENT, data[1:]), 1])
    assert dialogue.ending(UPSTREAM) is RESET


@pytest.mark.parametrize(("opening", "waits"), [(b"READ /dev1;", False), (b"PATCH /cart", True)])
def test_only_a_standard_method_is_waited_for_beyond_the_hold(opening, waits):
    dialogue = Dialogue(AutoRelay, plan()).play([(CLIENT, opening), 5])
    assert dialogue.got(UPSTREAM) == (b"" if waits else opening)


@pytest.mark.parametrize("before", [b"\x00", b"\x06 ", b"HEARTBEAT\n" * 3000])
def test_hl7_is_known_after_any_bytes(before):
    def message(text, label):
        return before + CONVERTIBLE["HL7"](text, (b"", label))

    due = message(NAMES[0].encode(), b"UNICODE UTF-8")
    assert fate(plan(), message(NAMES[0].encode("iso8859-5"), b"8859/5")) == (due, CLOSE)


def test_a_binary_length_that_shows_late_still_protects_the_first_frame():
    bodies = (NAME + b"." * 20_000, b"a" * 18, b"b" * 18)
    data = b"".join(struct.pack(">I", len(body)) + body for body in bodies)
    assert Dialogue(AutoRelay, ROUTES[1]).play([(CLIENT, data), (CLIENT, CLOSE)]).ending(UPSTREAM) is RESET


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("size", [24, 32, 48, 200])
def test_a_length_that_a_pause_made_look_like_utf32_does_not_end_cleanly(order, size):
    data = (struct.pack(f"{order}I", size) + b"PING" * (size // 4)) * 3
    seen, ending = with_pauses(plan(), data, (4, 1000), (0.4,))
    assert ending is RESET or seen == data


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_utf16_that_pauses_after_its_first_line_is_still_text(codec):
    first, text = "OK 1\n", "OK 1\n" + NAMES[1]
    assert with_pauses(plan(), text.encode(codec), (len(first.encode(codec)), 999), (3,)) == (
        text.encode(),
        CLOSE,
    )


def test_a_telnet_negotiation_is_not_converted_after_a_pause():
    seen, ending = with_pauses(plan(upstream="cp1251"), b"\xff\xfb\x01login: ", (1, 99), (0.4,), UPSTREAM)
    assert ending is RESET or seen == b"\xff\xfb\x01login: "


def test_frames_with_lines_in_them_that_end_in_a_digit_are_counted():
    body = b"name=" + NAME + b"\nsum=12"
    assert fate(ROUTES[1], b"%04d%s" % (len(body), body) * 21)[1] is RESET


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("spelling", [b"%04X", b"%04x", b"%06X", b"%08x"])
def test_a_length_in_hex_is_proved_by_three_frames_or_by_one_with_a_letter(spelling, route):
    def frame(text):
        return spelling % len(text) + text

    assert fate(route, frame(NAME) * 3)[1] is RESET
    assert fate(route, frame(NAME + b"..."))[1] is RESET
    assert fate(route, frame(NAME)) == (in_utf8(frame(NAME)), CLOSE)


ANY_NUMBER = [b"%d\n%s", b"%d\r\n%s\r\n", b"%d %s\n", b"%d#%s", b"%04d|%s", b"%6d%s", b"%-8d%s", b"%02d%s"]


@pytest.mark.parametrize("shape", ANY_NUMBER)
@given(routes, packet_sizes, pauses)
def test_four_true_lengths_prove_a_number_of_any_shape(shape, route, sizes, silences):
    data = b"".join(shape % (size, NAME[:size]) for size in (24, 12, 20, 20, 13, 22))
    assert with_pauses(route, data, sizes, silences)[1] is RESET


@pytest.mark.parametrize("separator", [b"|", b" ", b","])
@pytest.mark.parametrize("width", [4, 6, 8])
def test_a_padded_length_may_count_the_separator_after_it(width, separator):
    bodies = [separator.join([b"", b"T01", NAME[:size], b"1200"]) for size in (24, 12, 20, 13, 22)]
    assert fate(ROUTES[1], b"".join(b"%0*d%s" % (width, len(body), body) for body in bodies))[1] is RESET


@pytest.mark.parametrize("shape", ANY_NUMBER[:-1])
def test_polls_that_prove_such_a_number_keep_the_first_text_from_leaving(shape):
    polls = b"".join(shape % (size, b"P" * size) for size in range(4, 9))
    seen, ending = fate(ROUTES[1], polls + shape % (len(NAME), NAME))
    assert seen.isascii() and ending is RESET


@pytest.mark.parametrize(
    "row", [b"24|%s\n" % NAME, b"10023 %s\r\n" % NAME, b"  24%s" % NAME, b"13 %s1<" % NAME[:4]]
)
def test_rows_that_all_start_with_one_number_are_text_and_do_not_wait(row):
    dialogue = Dialogue(AutoRelay, ROUTES[1]).play([(CLIENT, row)] * 40)
    assert dialogue.got(UPSTREAM) == in_utf8(row * 40)


@pytest.mark.parametrize("end", [b"", b"\r\n"])
@pytest.mark.parametrize("sizes", [(1,), (7,), (999,)])
def test_rows_of_one_width_may_all_start_with_one_code(end, sizes):
    for code in range(40, 100):
        rows = (b"%04d%s%s" % (code, NAME[:10], end)) * 40
        dialogue = Dialogue(AutoRelay, ROUTES[1]).play([(CLIENT, rows), (CLIENT, CLOSE)], sizes)
        assert dialogue.got(UPSTREAM) == in_utf8(rows)


@pytest.mark.parametrize("count", [1, 5])
def test_a_frame_may_start_with_a_digit(count):
    assert fate(ROUTES[1], b"00261|%s" % NAME * count)[1] is RESET


@pytest.mark.parametrize("sizes", [(1,), (999,)])
def test_a_word_after_etx_is_no_check(sizes):
    for number in range(150):
        record = b"\x02%s %d\x03OK\r\n" % (NAME, number)
        assert with_pauses(ROUTES[1], record, sizes, (0,)) == (in_utf8(record), CLOSE)


@pytest.mark.parametrize("width", [4, 5, 6, 7, 8, 9])
def test_serial_numbers_are_no_lengths(width):
    for first in range(0, 700, 10):
        rows = b"".join(b"%0*d,%s\r\n" % (width, first + number, NAME) for number in range(12))
        dialogue = Dialogue(AutoRelay, ROUTES[1]).play([(CLIENT, rows), (CLIENT, CLOSE)])
        assert dialogue.got(UPSTREAM) == in_utf8(rows)


@pytest.mark.parametrize("shape", [b"029%d|%s\r\n", b"026%d|%s\r\n", b"00031%d,%s\n", b"0026%d,%s\n"])
@pytest.mark.parametrize("sizes", [(1,), (999,)])
def test_rows_whose_numbers_start_with_the_size_of_their_line_are_text(shape, sizes):
    rows = [shape % (number, NAME) for number in range(8)]
    script = [line for row in rows for line in ((CLIENT, row), 1)] + [(CLIENT, CLOSE)]
    dialogue = Dialogue(AutoRelay, ROUTES[1]).play(script, sizes)
    assert dialogue.events[UPSTREAM] == [in_utf8(b"".join(rows)), CLOSE]


@pytest.mark.parametrize("shape", [b"\x02%04d|%s|3726\x03", b"%04d,%s,443"])
def test_the_start_of_a_serial_number_is_no_proof_of_a_length_in_one_record(shape):
    text = (shape % (0, NAME)).strip(b"\x02\x03")[3:]
    row = shape % (10 * len(text) + 8, NAME)
    assert Dialogue(AutoRelay, ROUTES[1]).play([(CLIENT, row), 1]).events[UPSTREAM] == [in_utf8(row)]


def test_a_digit_that_is_padded_with_nuls_is_no_proof_of_a_binary_length():
    row = b"1".ljust(8, b"\0") + NAME.ljust(42) + b"\0\r\n"
    assert Dialogue(AutoRelay, ROUTES[1]).play([(CLIENT, row), 1]).events[UPSTREAM] == [in_utf8(row)]


@pytest.mark.parametrize("frame", [b"%03d1|%s" % (len(NAME) + 2, NAME), b"4" + b"\0" * 7 + NAME.ljust(48)])
def test_a_length_that_may_be_part_of_a_field_is_proved_by_more_frames(frame):
    assert Dialogue(AutoRelay, ROUTES[1]).play([(CLIENT, frame), 1] * 4).ending(UPSTREAM) is RESET


@pytest.mark.parametrize("codes", [[b"1"] * 3, [b"1", b"2", b"1", b"7"], [b"0001", b"0002", b"0003"]])
def test_lines_of_one_size_may_have_a_code_or_a_serial_number_after_their_length(codes):
    frames = [b"%04d%s|%s\r\n" % (len(code + NAME) + 1, code, NAME) for code in codes]
    script = [line for frame in frames for line in ((CLIENT, frame), 1)]
    assert Dialogue(AutoRelay, ROUTES[1]).play(script).ending(UPSTREAM) is RESET


@pytest.mark.parametrize("count", [1, 20])
def test_a_frame_may_have_a_number_like_its_length_in_it(count):
    frames = b"".join(b"0036PAY|%s|00370%d|" % (NAME, number % 10) for number in range(count))
    assert fate(ROUTES[1], frames)[1] is RESET


@pytest.mark.parametrize(
    "shape", [b"\x02%s\x02 no %d \x0304now\x03", b"\x0314[\x02%s %d\x0304]", b"\x02\x034a\x03\x02%s%d\x0304"]
)
def test_ircs_bold_and_colours_are_no_checks(shape):
    for number in range(300):
        line = b"PRIVMSG #a :%s\r\n" % (shape % (NAME, number))
        assert Dialogue(AutoRelay, ROUTES[1]).play([(CLIENT, line), 1]).got(UPSTREAM) == in_utf8(line)


def test_the_start_of_a_label_at_the_very_end_is_not_lost():
    text = '<?xml version="1.0" encoding="UTF-16'
    assert fate(plan(), text.encode("utf-16")) == (text.encode(), CLOSE)


@pytest.mark.parametrize("length", ["<I", ">I"])
@pytest.mark.parametrize("text", ["Grüße aus Köln, bis später", "Hello, 你好，欢迎光临本店"])
def test_a_length_of_four_bytes_is_not_taken_for_the_utf16_after_it(text, length):
    body = text.encode("utf-16-le")
    data = struct.pack(length, len(body)) + body
    seen, ending = fate(plan(), data)
    assert data.startswith(seen)
    assert ending is RESET


@given(st.sampled_from([("utf-16le", "<I"), ("utf-16be", ">I")]), packet_sizes, st.sampled_from([0, 0.1, 1]))
def test_a_length_of_four_bytes_is_noticed_before_named_utf16_too(form, sizes, silence):
    charset, length = form
    body = "Заказ 17 готов".encode(charset)
    data = struct.pack(length, len(body)) + body
    assert with_pauses(plan(client=charset), data, sizes, [silence])[1] is RESET


@pytest.mark.parametrize("charset", ["utf-16le", "utf-16be"])
@pytest.mark.parametrize(
    "text", ["1\0" + "Ready. " * 9, "1", "1\0", "Заказ готов\0" * 9, "1\0Адрес: Москва\0", "\x02Адрес\x03"]
)
def test_named_utf16_that_only_opens_like_such_a_length_is_text(text, charset):
    assert fate(plan(client=charset), text.encode(charset)) == (text.encode(), CLOSE)


@given(packet_sizes)
def test_a_sign_stands_if_what_opens_like_utf16_is_read_as_utf8(sizes):
    data = "ене з".encode("utf-16-be") + b"\x0e\x00\x00\x00\x04\x04\xc7\xbe\x00\xe3"
    seen, ending = with_pauses(plan(), data, sizes, [0])
    assert data.startswith(seen)
    assert ending is RESET


def test_a_sign_stands_if_only_the_opening_reads_as_utf32():
    body = struct.pack(">IIH", 267, 7, 2) + NAME * 3
    data = struct.pack(">I", len(body)) + body
    seen, ending = fate(plan(), data)
    assert data.startswith(seen)
    assert ending is RESET


@pytest.mark.parametrize("reading", [b"0002", b"A0041", b"D0046"])
def test_one_record_that_ends_in_only_a_number_has_no_check_before_etx(reading):
    data = b"\x02%s\x03\x02%s\x03" % (reading, NAME)
    assert fate(ROUTES[1], data) == (in_utf8(data), CLOSE)


def test_a_fiscal_printer_may_feed_a_line_in_its_first_frame():
    data = b"\x01> 6Thank you for your visit\nBye\x0500:3\x03\x01<!6%s\x0515:?\x03" % NAME
    assert fate(ROUTES[1], data)[1] is RESET


def test_bencode_is_known_by_the_true_length_of_its_first_key():
    line = b"d1:door open 12:30 %s\n" % NAME
    assert fate(ROUTES[1], line) == (in_utf8(line), CLOSE)
    assert fate(ROUTES[1], b"d5:peers0:4:name24:%se" % NAME)[1] is RESET


@pytest.mark.parametrize("date", [b"01Feb2027", b"03DEC27", b"02dec2027"])
def test_a_line_that_opens_with_a_date_does_not_wait(date):
    line = b"%s %s\n" % (date, NAME)
    assert Dialogue(AutoRelay, ROUTES[1]).play([(CLIENT, line)]).got(UPSTREAM) == in_utf8(line)


def test_short_rows_whose_numbers_lead_from_one_to_another_by_chance_are_text():
    weights = (32, 40, 11, 38, 23, 20, 37, 37, 12, 21, 25, 20, 2, 2, 39, 4, 17, 8, 5, 30, 14, 9, 26, 31)
    data = b"".join(b"%d \xe3\r\n" % weight for weight in weights)
    assert fate(ROUTES[1], data) == (in_utf8(data), CLOSE)


@pytest.mark.parametrize("order", ["big", "little"])
@pytest.mark.parametrize("size", [0x0941, 0x0A80, 0x0DFF, 0x1100, 0x1B5B, 0x1FFF])
def test_a_large_length_of_two_bytes_is_known_before_a_document(order, size):
    data = size.to_bytes(2, order) + (b"<a>" + NAME * size)[:size]
    for route in ROUTES:
        seen, ending = with_pauses(route, data, [1400], [0])
        assert (data.startswith(seen), ending) == (True, RESET)


@pytest.mark.parametrize("record", [b"\x0b%s\x1c\r", b"\x0c%s\x0f", b"\x07%s\x0e"])
def test_a_control_that_opens_each_record_is_not_half_of_a_length(record):
    for size in range(1, len(NAME)):
        data = record % NAME[:size] * (16_000 // size)
        assert with_pauses(ROUTES[1], data, [1 << 16], [0]) == (in_utf8(data), CLOSE)


@pytest.mark.parametrize("field", [b"07\0", b"\x025\0", b"\x06\x02T\0", b"\x1b@\0", b"\x078\0"])
def test_a_short_field_before_nul_is_not_a_length_at_any_size(field):
    for size in range(40, 130):
        data = field + (b"1" + NAME * 9)[:size]
        assert with_pauses(ROUTES[1], data, [1 << 16], [0]) == (in_utf8(data), CLOSE)


@pytest.mark.parametrize("pause", [0, 0.4])
def test_a_length_of_ten_is_not_an_empty_line_of_utf32(pause):
    data = b"".join(struct.pack(">I", size) + NAME[:size] for size in (10, 24, 12, 20))
    assert with_pauses(plan(), data, (4, 100), [pause], UPSTREAM)[1] is RESET


@pytest.mark.parametrize("body", [b"name=%s\nsum=1200", b"2027-01-02\n%s"])
def test_three_frames_with_lines_and_digits_in_them_are_no_table(body):
    frames = [b"%04d%s" % (len(body % NAME[:size]), body % NAME[:size]) for size in (24, 12, 20)]
    dialogue = Dialogue(AutoRelay, ROUTES[1])
    for frame in frames:
        dialogue.play([(CLIENT, frame), 1])
    assert dialogue.ending(UPSTREAM) is RESET


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("prompt", [b"\x1b[1;32m$ ", b"$ \x1b[K"])
def test_the_keys_that_edit_a_line_are_text_once_the_server_has_drawn(prompt, route):
    keys = b"ech\x7f\x01\x05\x15\x12cat\x10\x0e\x0b%s\x17\x19\r" % NAME
    dialogue = replay(AutoRelay, route, [(UPSTREAM, prompt), 1, (CLIENT, keys), (CLIENT, CLOSE)])
    assert dialogue.events[UPSTREAM] == [in_utf8(keys), CLOSE]


@given(
    st.sampled_from([b"Jan  3 06:00:00", b"2027-01-03T06:00:00+01:00"]),
    st.sampled_from([b"", b".", b"7", b" ", b"\n"]),
    routes,
    packet_sizes,
    pauses,
)
def test_a_count_before_a_timestamp_is_not_left_false(timestamp, end, route, sizes, silences):
    message = b"%s till: %s%s" % (timestamp, NAME, end)
    data = b"%d %s" % (len(message), message) * 4
    assert with_pauses(route, data, sizes, silences)[1] is RESET


@pytest.mark.parametrize("first", [1, 10, 45, 50, 998])
def test_numbered_lines_of_a_log_are_text(first):
    data = b"".join(b"%d Jan  3 06:00:00 till: %s\n" % (first + number, NAME) for number in range(300))
    assert fate(ROUTES[1], data) == (in_utf8(data), CLOSE)


@pytest.mark.parametrize(
    ("greeting", "command"),
    [
        (b"+OK ready", b"UTF8"),
        (b"+OK ready", b"AUTH"),
        (b"+OK Dovecot ready.", b"LANG"),
        (b"200 news.example InterNetNews NNRP server ready (posting ok)", b"DATE"),
        (b"200 ready", b"LIST ACTIVE"),
    ],
)
def test_mail_and_news_are_known_whatever_their_client_says_first(greeting, command):
    script = [(UPSTREAM, greeting + b"\r\n"), (CLIENT, command + b"\r\n"), (UPSTREAM, NAME + b"\r\n"), 1]
    assert replay(AutoRelay, plan(), script).ending(CLIENT) is RESET


@pytest.mark.parametrize(
    "line", [b"200 GET /wiki/NNTP 0.012", b"200 posting ok", b"201 NNRPX-22 Lager", b"+OK Dovecot restarted"]
)
def test_a_line_that_only_has_the_words_of_a_greeting_is_text(line):
    script = [(UPSTREAM, line + b"\r\n"), (UPSTREAM, NAME + b"\r\n"), 1]
    assert replay(AutoRelay, plan(), script).ending(CLIENT) is not RESET


@pytest.mark.parametrize("sizes", [[1], [999]])
@pytest.mark.parametrize(
    "command",
    [b"\x1dP\xcb\xcb", b"\x1da\xff", b"\x1c!\x8c", b"\x1bW\0\0\0\0\x80\x01@\0", b"\x1bQ\x88"],
)
def test_no_number_in_a_print_job_is_converted(command, sizes):
    assert with_pauses(ROUTES[1], b"\x1b@" + command + NAME + b"\n", sizes, [0])[1] is RESET


@pytest.mark.parametrize("sizes", [[1], [999]])
@pytest.mark.parametrize(
    "command", [b"\x10\x14\x01\0\x01", b"\x1cp\x01\0", b"\x1bW\x01", b"\x1bW\0\0\0\0@\x01@\x01"]
)
def test_a_drawer_a_stored_logo_and_a_print_area_are_no_binary_data(command, sizes):
    job = b"\x1b@%s\n%s%s\n" % (NAME, command, NAME)
    assert with_pauses(ROUTES[1], job, sizes, [0]) == (in_utf8(job), CLOSE)


@pytest.mark.parametrize("status", [b"\x14\0\0\0", b"\x10\0\0\x0f"])
def test_a_printers_status_is_no_length(status):
    script = [(CLIENT, b"\x1b@\x1da\x0f"), *[(UPSTREAM, status), (CLIENT, NAME + b"\n"), 1] * 20]
    dialogue = replay(AutoRelay, ROUTES[1], script)
    assert dialogue.got(CLIENT) == status * 20
    assert dialogue.got(UPSTREAM).count(in_utf8(NAME)) == 20


def test_a_printers_status_is_not_converted():
    script = [(CLIENT, b"\x1b@\x10\x04\x01"), (UPSTREAM, b"\x96"), 1]
    dialogue = replay(AutoRelay, plan(upstream="cp866"), script)
    assert (dialogue.got(CLIENT), dialogue.ending(CLIENT)) == (b"", RESET)


def test_astm_without_its_bid_is_refused_with_the_option_that_carries_it():
    texts = [b"1H|\\^&\r\x03", b"2P|1||||%s\r\x03" % NAME]
    frames = b"".join(b"\x02%s%02X\r\n" % (text, sum(text) % 256) for text in texts)
    dialogue = replay(AutoRelay, ROUTES[1], [(CLIENT, frames), 1])
    assert "--protocol astm" in dialogue.stats[CLIENT].error[1]


@pytest.mark.parametrize("sizes", [[1], [999]])
@pytest.mark.parametrize("before", ["請輸入密碼：", "Password: \x1b[0m", "\x1b[2J\x1b[H", "歡迎\r\n\x1b[m"])
def test_telnet_is_known_after_any_usual_prompt(before, sizes):
    script = [(UPSTREAM, before.encode("big5") + b"\xff\xfb\x01"), 1]
    dialogue = replay(AutoRelay, plan(upstream="big5"), script, sizes)
    assert dialogue.got(CLIENT) == before.encode() + b"\xff\xfb\x01"


def test_stars_alignment_asks_for_no_status_and_a_vt52s_cursor_has_no_number():
    for opening in (b"\x1b@\x1b\x1da\x01", b"\x1bE\x1bA"):
        script = [(CLIENT, opening + NAME + b"\n"), (UPSTREAM, NAMES[0].encode() + b"\n"), 1]
        dialogue = replay(AutoRelay, ROUTES[1], script, [1])
        assert dialogue.got(CLIENT) == NAME + b"\n"
