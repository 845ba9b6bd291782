"""Messages from a sender that has a history."""

import pytest

from gateway.detection.history import VERDICTS_TO_KNOW, SenderHistory
from gateway.detection.prior import Scope
from gateway.stream.options import DecodeOptions
from gateway.stream.readers import to_utf8
from gateway.stream.stage import END, drain
from gateway.telemetry.stats import Stats
from tests.detection.texts import RUSSIAN
from tests.stream.sender import Sender

REPORT = "End of day report"


def read_after(earlier, message, history=None):
    """Each message has a stage of its own, as a datagram does."""
    history = history or SenderHistory()
    for each in (*earlier, message):
        text = drain(to_utf8(DecodeOptions(scope=Scope.MESSAGE), Stats(), history), each, END)
    return text.decode()


@pytest.mark.parametrize(
    ("text", "codec"), [("OK", "cp500"), ("12", "cp037"), ("más", "cp037"), ("薄", "utf-16-be")]
)
def test_a_short_message_follows_the_last_into_a_wide_charset(text, codec):
    heartbeats = [text.encode(codec)] * VERDICTS_TO_KNOW
    assert read_after([*heartbeats, REPORT.encode(codec)], text.encode(codec)) == text


@pytest.mark.parametrize("earlier", ["cp037", "utf-16-le", "utf-32-be"])
@pytest.mark.parametrize(("text", "codec"), [("OK", "ascii"), ("да", "utf-8"), ("МетаБанк", "koi8-r")])
def test_another_device_may_share_the_address_of_a_wide_one(earlier, text, codec):
    assert read_after([REPORT.encode(earlier)], text.encode(codec)) == text


def test_memory_does_not_choose_among_the_pages_of_ebcdic():
    text = "PID|1||69294||Mühle^Urte"
    assert read_after([REPORT.encode("cp500")], text.encode("cp500")) == text


@pytest.mark.parametrize("text", ["protože", "Kláštera"])
def test_a_known_charset_does_not_vouch_for_a_byte_that_its_sender_has_never_used(text):
    alike = "Dobrý den, děkujeme za objednávku, přijďte večer".encode("iso8859-2")
    assert (
        read_after([alike] * VERDICTS_TO_KNOW + [text.encode("iso8859-2")], text.encode("iso8859-2")) == text
    )


@pytest.mark.parametrize("others", [[], [RUSSIAN.encode("cp1251")]])
@pytest.mark.parametrize("words", ["Ar visos šviesos įjungtos ", "Išjunk visas šviesas namuose "])
def test_a_sister_shows_itself_far_into_a_known_senders_message(others, words):
    earlier = [f"„{words}“ „Taip“".encode("iso8859-13"), *others] * VERDICTS_TO_KNOW
    text = words * 20 + "„Taip“"
    assert read_after(earlier, text.encode("cp1257")) == text


@pytest.mark.parametrize("order", [1, -1])
def test_one_letter_of_utf8_shows_a_second_charset_if_it_leaves_with_confidence(order):
    history = SenderHistory()
    first, second = [RUSSIAN.encode("cp1251"), "к".encode()][::order]
    read_after([first], second, history)
    assert history.usage.is_mixed


def test_a_stream_that_is_confirmed_in_a_known_charset_still_doubts_its_sisters_letters():
    alike = "Dobrý deň, ďakujeme vám za objednávku, príďte večer, máme tu nové výrobky a čerstvé rôzne syry. "
    history = SenderHistory()
    read_after([alike.encode("iso8859-2")] * VERDICTS_TO_KNOW, b"", history)
    sender = Sender(history=history)
    sender.send(f"{alike}{alike}\nuž\n".encode("iso8859-2"))
    assert sender.end().endswith("už\n")
