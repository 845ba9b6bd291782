"""Text that is bound for a side whose charset was detected."""

from dataclasses import replace

import pytest

from gateway.charsets import lookup
from gateway.detection.history import SenderHistory
from gateway.framing.spec import parse_framing
from gateway.protocols.framing_option import FramingOptionRelay
from gateway.protocols.relay import CLIENT, UPSTREAM, Client
from gateway.protocols.text import AutoRelay
from gateway.telemetry.stats import Advice
from tests.protocols.test_hl7 import HL7, UTF8, block, message
from tests.replay import CLOSE, Dialogue, plan, replay

ENCODE = plan(client="auto", encode_back=True, reverse="encode")
RUSSIAN = "Товар отгружен со склада вчера\n"


def ask(question, reply, history=None, route=ENCODE):
    """The reply as it reaches a device that makes a connection for one question."""
    dialogue = Dialogue(AutoRelay, route, Client("192.0.2.1", histories=(history, None)))
    return dialogue.play([(CLIENT, question), (CLIENT, CLOSE), (UPSTREAM, reply.encode())]).got(CLIENT)


def history_of(*questions):
    history = SenderHistory()
    for question in questions:
        ask(question, "OK", history)
    return history


@pytest.mark.parametrize(
    ("name", "codec", "reply"),
    [
        ("鈴木一郎", "cp932", "了解"),
        ("山田太郎", "iso2022_jp", "受付\n"),
        ("Петрова", "koi8-r", "Готово"),
        ("Müller", "cp1252", "Ðóra, 3 €"),
    ],
)
def test_one_name_is_enough_and_the_commonest_charset_that_reads_it_wins(name, codec, reply):
    assert ask(f"{name}\n".encode(codec), reply) == reply.encode(codec)


def test_a_letter_that_needs_no_verdict_still_tells_sisters_apart():
    alike = "Dél-Budai Tankerületi Központ, ÓVODÁK IGAZGATÓSÁGA, JOGÚ VÁROS ÖNKORMÁNYZATA\n"
    dialogue = Dialogue(AutoRelay, ENCODE)
    dialogue.play([(CLIENT, alike.encode("cp1250")), 1, (CLIENT, "az előző dalt\n".encode("cp1250")), 1])
    assert dialogue.play([(UPSTREAM, "Győr\n".encode())]).got(CLIENT) == "Győr\n".encode("cp1250")


def test_later_text_tells_sisters_apart_and_shows_no_second_charset():
    history = history_of("Müller\n".encode("cp1250"), "Wiśniewska, Łęczyca\n".encode("cp1250"))
    for question in (b"TOTAL\n", "Müller\n".encode("cp1250")):
        assert ask(question, "Zapłacone są", history) == "Zapłacone są".encode("cp1250")


@pytest.mark.parametrize(
    ("earlier", "codec"),
    [
        (["cp866"], "cp866"),
        ([], "utf-8"),
        (["utf-8"], "utf-8"),
        (["cp866", "cp1251"], "utf-8"),
        (["utf-8", "cp866"], "utf-8"),
        (["cp866", "utf-8-sig"], "utf-8"),
        (["utf-16"], "utf-8"),
    ],
)
def test_memory_answers_an_ascii_question_unless_the_address_has_shown_two_charsets(earlier, codec):
    history = history_of(*(RUSSIAN.encode(each) for each in earlier))
    assert ask(b"TOTAL\n", "Готово", history) == "Готово".encode(codec)


@pytest.mark.parametrize("codec", ["utf-8", "koi8-r"])
def test_what_a_connection_shows_outranks_memory(codec):
    assert ask(RUSSIAN.encode(codec), "Готово", history_of(RUSSIAN.encode("cp1251"))) == "Готово".encode(
        codec
    )


LABELLED = '<?xml version="1.0" encoding="cp866"?><a>Ян</a>'.encode("cp866")


def test_text_under_a_label_shows_its_senders_charset():
    assert (
        ask(LABELLED, "Готово") == ask(b"TOTAL\n", "Готово", history_of(LABELLED)) == "Готово".encode("cp866")
    )


def test_so_does_a_record_under_a_label():
    route = replace(ENCODE, framing=parse_framing("delimited:00"))
    dialogue = replay(
        FramingOptionRelay, route, [(CLIENT, LABELLED + b"\0"), (UPSTREAM, "Готово\0".encode())]
    )
    assert dialogue.got(CLIENT) == "Готово\0".encode("cp866")


def test_a_guess_that_is_not_confident_is_not_used():
    assert ask(b"\xe8\n", "Готово") == "Готово".encode()


def test_an_unlabelled_hl7_message_is_answered_as_it_was_read():
    script = [
        (CLIENT, block(message("", "Петрова^Ольга"), "cp1251")),
        (UPSTREAM, block(message(UTF8, "Готово", answers="1"))),
    ]
    assert replay(HL7, ENCODE, script).got(CLIENT) == block(message("", "Готово", answers="1"), "cp1251")


@pytest.mark.parametrize("answers", [None, "unknown"])
def test_an_hl7_order_goes_under_the_label_that_its_receiver_sends(answers):
    script = [
        (CLIENT, block(message("8859/2", "Jaroš"), "iso8859-2") + block(message("", control="2"))),
        (UPSTREAM, block(message(UTF8, "Šťastný", answers=answers))),
    ]
    due = block(message("8859/2", "Šťastný", answers=answers), "iso8859-2")
    assert replay(HL7, ENCODE, script).got(CLIENT) == due


@pytest.mark.parametrize(
    ("side", "option"), [(CLIENT, "--reverse encode"), (UPSTREAM, "--upstream-charset auto")]
)
def test_with_no_option_a_reply_stays_utf8_and_the_log_is_told_what_helps(side, option):
    dialogue = Dialogue(AutoRelay, plan()).play([(side, RUSSIAN.encode("cp1251")), (1 - side, b"OK\n")])
    assert dialogue.stats[side].advice is None
    dialogue.play([(1 - side, RUSSIAN.encode())])
    assert dialogue.got(side) == b"OK\n" + RUSSIAN.encode()
    assert option in dialogue.stats[side].advice[Advice.REPLIES]


@pytest.mark.parametrize(
    ("text", "codec", "is_certain"),
    [("Müller\n", "cp1252", False), (RUSSIAN, "cp1251", True), ("Wiśniewska są już\n", "cp1250", True)],
)
def test_a_charset_is_certain_only_if_no_likely_sister_reads_the_text_alike(text, codec, is_certain):
    usage = history_of(*[text.encode(codec)] * 5).usage
    assert (usage.certainty >= 0.95 and usage.charset is lookup(codec)) == is_certain


def test_the_expected_language_chooses_among_charsets_that_read_a_name_alike():
    route = replace(ENCODE, decoding=replace(ENCODE.decoding, languages=("cs",)))
    assert ask("Hrádek\n".encode("cp1250"), "Střešovice", route=route) == "Střešovice".encode("cp1250")


def test_so_does_the_language_that_a_sender_has_shown():
    question = "A számlát és a szállítólevelet még ma kérjük átküldeni\n"
    assert ask(question.encode("cp1250"), "Győr") == "Győr".encode("cp1250")


def framed(text, codec):
    data = text.encode(codec)
    return bytes([len(data)]) + data


@pytest.mark.parametrize("codecs", [("utf-8", "cp1251"), ("cp1251", "utf-8")])
def test_records_that_are_judged_alone_are_answered_as_the_last_was_read(codecs):
    dialogue = Dialogue(
        FramingOptionRelay, replace(ENCODE, framing=parse_framing("length:u8"), detect="line")
    )
    for codec in codecs:
        dialogue.play([(CLIENT, framed(RUSSIAN, codec)), (UPSTREAM, framed("Готово", "utf-8"))])
    assert dialogue.got(CLIENT) == b"".join(framed("Готово", codec) for codec in codecs)


@pytest.mark.parametrize(("first", "codec"), [("OK", "cp037"), ("1", "utf-16-le")])
def test_a_short_first_record_does_not_rule_out_a_wide_charset(first, codec):
    dialogue = Dialogue(FramingOptionRelay, replace(ENCODE, framing=parse_framing("length:u8")))
    dialogue.play([(CLIENT, framed(first, codec) + framed("End of day report", codec))])
    assert dialogue.play([(UPSTREAM, framed("Done", "utf-8"))]).got(CLIENT) == framed("Done", codec)
    assert dialogue.got(UPSTREAM).endswith(framed("End of day report", "utf-8"))


def test_a_short_later_record_does_not_make_a_connection_wide():
    dialogue = Dialogue(FramingOptionRelay, replace(ENCODE, framing=parse_framing("length:u8")))
    dialogue.play([(CLIENT, b"".join(framed(text, "cp1251") for text in ("LOGIN", "9\0\0\0", RUSSIAN)))])
    assert dialogue.got(UPSTREAM).endswith(framed(RUSSIAN, "utf-8"))


@pytest.mark.parametrize("head", [b"", b"<13>Jan  3 06:00:00 till: "])
@pytest.mark.parametrize(
    ("charset", "text"), [("gbk", "数据库连接失败\n"), ("cp932", "データがありません\n")]
)
def test_a_known_senders_first_character_waits_for_its_second_byte(head, charset, text):
    data = text.encode(charset)
    dialogue = Dialogue(AutoRelay, plan(), Client("192.0.2.1", histories=(history_of(data), None)))
    dialogue.play([(CLIENT, head + data[:1]), 3, (CLIENT, data[1:]), 1])
    assert dialogue.got(UPSTREAM) == head + text.encode()


@pytest.mark.parametrize(
    ("charset", "text"),
    [
        ("gbk", "张伟,北京市朝阳区\n"),
        ("euc-kr", "오늘의 매출 보고서입니다\n"),
        ("euc-jp", "山田太郎,東京都港区\n"),
    ],
)
def test_a_known_sender_may_pause_inside_any_character(charset, text):
    data = text.encode(charset)
    for at in range(1, len(data)):
        dialogue = Dialogue(AutoRelay, plan(), Client("192.0.2.1", histories=(history_of(data), None)))
        dialogue.play([(CLIENT, data[:at]), 3, (CLIENT, data[at:]), 1])
        assert dialogue.got(UPSTREAM).decode() == text


@pytest.mark.parametrize("text", ["un café", "Menü", "25°"])
def test_a_last_letter_from_another_device_at_a_known_address_does_not_wait_for_ever(text):
    history = history_of("数据库连接失败\n".encode("gbk"))
    dialogue = Dialogue(AutoRelay, plan(), Client("192.0.2.1", histories=(history, None)))
    dialogue.play([(CLIENT, text.encode("cp1252")), 60])
    assert dialogue.got(UPSTREAM).decode() == text


def test_hl7_under_a_default_label_is_read_as_on_the_senders_earlier_connections():
    history = SenderHistory()
    for name in ["Miśkowiec^Paweł", "Żelazek^Łukasz", "Wiśniewska^Małgorzata", "Bosek^Rafał"]:
        message = f"\vMSH|^~\\&|HIS|W|LAB|M|2024||ADT^A01|1|P|2.5||||||8859/1\rPID|1||7||{name}\r\x1c\r"
        dialogue = Dialogue(AutoRelay, plan(), Client("192.0.2.1", histories=(history, None)))
        dialogue.play([(CLIENT, message.encode("cp1250")), 1])
    assert "Bosek^Rafał".encode() in dialogue.got(UPSTREAM)
