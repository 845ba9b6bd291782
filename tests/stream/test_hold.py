"""The limits of a hold count the time that a sender takes, and not the gateway's own."""

import pytest

from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.protocols.text import AutoRelay
from tests.replay import CLOSE, Dialogue, plan

TEXT = "Добрый день\n"


@pytest.mark.parametrize("delay", [0.9, 1.5, 3.0, 12.0])
def test_a_wait_for_a_turn_does_not_age_the_bytes_that_are_held(delay):
    data = TEXT.encode("koi8-r")
    dialogue = Dialogue(AutoRelay, plan()).play([(CLIENT, data[:1])])
    for packet in (data[1:2], data[2:3], data[3:4], data[4:]):
        dialogue.play_behind_a_crowd([(CLIENT, packet), delay], 0)
        assert dialogue.got(UPSTREAM).decode() in ("", TEXT)
    assert dialogue.play([(CLIENT, CLOSE)]).got(UPSTREAM).decode() == TEXT


def test_an_unclear_opening_of_short_records_is_not_judged_at_each_of_them():
    dialogue = Dialogue(AutoRelay, plan()).play([(CLIENT, b"\x02\xe0\x03" * 400), (CLIENT, CLOSE)])
    assert dialogue.ending(UPSTREAM) is CLOSE
    assert dialogue.steps < 100
