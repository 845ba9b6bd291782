"""Short texts that two kinds of charset can explain: what leaves, when, and whether the doubt is told."""

import pytest

from gateway.detection import utf8
from gateway.detection.history import SenderHistory
from gateway.detection.utf8 import GBK, verdict_by_margin
from gateway.detection.verdict import CONFIDENT
from tests.detection.texts import CHINESE, RUSSIAN
from tests.stream.sender import Sender, every_way


def sent(record, history=None):
    """A sender that has sent one record, paused and closed."""
    sender = Sender(history=history)
    sender.send(record)
    sender.wait(1)
    sender.end()
    return sender


@pytest.mark.parametrize("data", ["谢谢\n".encode("gbk"), "үй\n".encode()])
def test_utf8_that_stays_against_the_ranking_is_uncertain(data):
    sender = sent(data)
    assert (sender.text, sender.stats.uncertain) == (data.decode(), 1)


@pytest.mark.parametrize("text", ["да\n", "é\n", "21°C\n", "谢谢\n"])
def test_short_utf8_that_reads_well_is_certain(text):
    sender = sent(text.encode())
    assert (sender.text, sender.stats.uncertain) == (text, 0)


def test_only_the_first_uncertain_utf8_record_waits():
    sender = Sender()
    record = "үй\n".encode()
    assert (sender.send(record), sender.wait(1), sender.send(record)) == ("", "үй\n", "үй\n")


def test_a_close_call_between_utf8_and_the_charset_of_the_stream_is_uncertain():
    assert verdict_by_margin(-1.0, GBK).charset is GBK and not verdict_by_margin(-1.0, GBK).clear
    assert 0.5 < verdict_by_margin(-1.0, GBK).confidence == verdict_by_margin(1.0, GBK).confidence < CONFIDENT


def test_memory_casts_doubt_on_utf8_and_does_not_change_it():
    history = SenderHistory()
    sent(CHINESE.encode("gbk"), history=history)
    sender = sent("陆\n".encode("gbk"), history=history)
    assert (sender.text, sender.stats.uncertain, history.usage.is_mixed) == ("½\n", 1, False)
    sender = sent("Müller\n".encode(), history=history)
    assert (sender.text, sender.stats.uncertain, history.usage.is_mixed) == ("Müller\n", 0, True)


@pytest.mark.parametrize(("data", "text"), [(b"\xf1", "с"), (b"\xf1\xf2", "ст"), (b"\xf1\x15", "1\n")])
def test_one_or_two_bytes_are_ebcdic_only_with_a_sign_of_it(data, text):
    assert every_way(data) == text


def test_a_guess_at_a_wide_charset_is_uncertain_like_any_other():
    sender = sent("123".encode("cp037"))
    assert (sender.text, sender.stats.uncertain) == ("123", 1)


@pytest.mark.parametrize("labels", [("cp1251", "cp037"), ("cp037", "cp1251")])
def test_ebcdic_is_no_sister_of_a_charset_that_keeps_ascii(labels):
    history = SenderHistory()
    for label in labels:
        sent((RUSSIAN if label == "cp1251" else "END OF DAY REPORT\n").encode(label), history=history)
    assert history.usage.is_mixed


@pytest.mark.parametrize("label", ["utf-16le", "utf-16be"])
@pytest.mark.parametrize(
    "text",
    [
        "不能打开文件，请稍后再试。\n",
        "上海市的订单已经发出。\n",
        "名前を入力してください。\n",
        "\nЗаказ принят\n",
        "1\nЗаказ принят\n",
    ],
)
def test_utf16_may_have_a_line_end_among_its_first_bytes(label, text):
    assert every_way(text.encode(label)) == text


@pytest.mark.parametrize("line", ["ok\r", "OK\n", "Y\n", "0\n", "N\r\n", "\r\n"])
def test_a_short_first_line_does_not_wait(line):
    assert Sender().send(line.encode()) == line


def test_a_first_line_that_may_be_utf16_leaves_at_a_pause():
    sender = Sender()
    assert (sender.send(b"N\r"), sender.wait(0.25)) == ("", "N\r")


def test_an_unsure_record_does_not_vouch_for_the_next():
    sender = Sender()
    for word in ("谢谢\n", "茅台\n", "系统\n"):
        data = word.encode("gbk")
        assert sender.send(data) + sender.wait(1) == data.decode()
    assert sender.stats.uncertain == 3


def test_a_close_call_among_legacy_records_is_uncertain(monkeypatch):
    monkeypatch.setattr(utf8, "utf8_margin", lambda *_: (utf8.MULTI_BYTE_HABIT + 1, GBK))
    sender = Sender()
    assert sender.send("谢谢\n".encode("gbk") + CHINESE.encode("gbk")) == "лл\n" + CHINESE
    assert sender.stats.uncertain == 1


def test_a_table_of_lone_letters_is_uncertain():
    table = "".join(f"{key}\t{letter}\n" for key, letter in enumerate("ľščťžýáíéúäňô"))
    assert sent(table.encode("cp1250")).stats.uncertain


def test_utf16_that_pauses_after_an_accent_is_not_half_a_character_of_utf8():
    sender = Sender()
    assert sender.send("Diamantová".encode("utf-16-be")) + sender.wait(1) == "Diamantová"


def test_a_word_whose_start_has_left_as_utf8_is_reported():
    sender = Sender()
    sender.send("Рік".encode("cp1251"))
    sender.wait(3)
    assert (sender.end(), sender.stats.uncertain) == ("гк", 1)


def test_an_uncertain_guess_at_a_wide_charset_is_not_remembered():
    history = SenderHistory()
    sent("123".encode("cp037"), history)
    assert history.usage is None
