"""The first stage answers alone only where the whole model would say the same."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import UTF_8, lookup
from gateway.detection.first_stage import decide
from gateway.detection.guess import Query, ranked
from gateway.detection.pairs import CHARSETS, MAX_BYTES, PairCosts
from gateway.detection.pricing import price_compatible
from gateway.detection.ranking import rank
from gateway.model.storage import MODEL_FILE, read_model
from tests.detection.texts import CASES, CHINESE, FRENCH, POLISH, RUSSIAN, encoded

LEGACY_CASES = [case for case in CASES if case[1].ascii_compatible and case[1] is not UTF_8]
CYRILLIC = lookup("windows-1251")


def test_the_table_has_the_charsets_of_auto():
    header, _ = read_model(MODEL_FILE)
    assert header["pair_charsets"] == [charset.name for charset in CHARSETS] and CHARSETS[0] is UTF_8


@pytest.mark.parametrize(
    ("text", "label", "language"),
    [(RUSSIAN, "koi8-r", "ru"), (CHINESE, "gbk", "zh-Hans"), (POLISH, "cp1250", "pl")],
    ids=["ru", "zh", "pl"],
)
def test_a_sentence_needs_no_more(text, label, language):
    best = ranked(decide(encoded(f"<14>1 - till pos - - - {text}", label), Query()))[0]
    assert (best.charset, best.language) == (lookup(label), language) and 1 < best.cost_per_byte < 4


@given(st.sampled_from(LEGACY_CASES), st.integers(0, 40), st.integers(1, 60))
def test_an_answer_is_the_whole_models(case, start, length):
    text, charset = case
    data = charset.encode(text[start : start + length])
    if not data.isascii() and (priced := decide(data, Query())):
        thorough = ranked(price_compatible(data, Query()))[0]
        assert ranked(priced)[0].charset.decode(data) == thorough.charset.decode(data)


def test_a_sister_that_differs_beyond_the_window_is_doubt():
    text = FRENCH * (MAX_BYTES // len(FRENCH) + 1) + "un cœur à 5 €"
    data = encoded(text, "iso-8859-15")
    assert decide(data, Query()) is None
    assert rank(data)[0].charset.decode(data) == text


def test_a_letter_of_another_language_is_doubt():
    text = "Az előző évben több új épületet is átadtak a városközpontban. " * 8 + "Nagyszerű!"
    data = encoded(text, "iso-8859-16")
    assert decide(data, Query(prior={lookup("windows-1250"): -8.0})) is None
    assert rank(data)[0].charset.decode(data) == text


def test_a_late_fault_and_valid_utf8_are_left_to_the_model():
    assert decide(encoded(CHINESE * 3, "gbk") + b"\xff", Query()) is None
    assert decide(RUSSIAN.encode(), Query()) is None


@pytest.mark.parametrize("size", [24, 200])
def test_noise_gets_no_answer_and_a_high_cost(size):
    dice = random.Random(size)
    for _ in range(30):
        noise = dice.randbytes(size)
        assert decide(noise, Query(prior={CYRILLIC: -8.0})) is None
        assert rank(noise, opening=False)[0].cost_per_byte > 5.5


def test_a_prior_moves_the_costs_and_its_charsets_are_priced():
    data = encoded(RUSSIAN, "windows-1251")
    best, rival = ranked(decide(data, Query(prior={CYRILLIC: -8.0, lookup("big5"): 0.0})))
    unaided = ranked(decide(data, Query()))[0]
    assert best.cost == unaided.cost - 8 and best.cost_per_byte == unaided.cost_per_byte
    assert rival.charset is lookup("big5") and rival.reading != best.reading and rival.confidence < 1e-6


def test_going_against_the_prior_takes_the_whole_model():
    assert decide(encoded(RUSSIAN, "koi8-r"), Query(prior={CYRILLIC: -8.0})) is None


def test_a_hint_widens_or_narrows_the_margin():
    def lead(languages):
        costs = PairCosts(b"\xe8", languages)
        return costs.of(lookup("cp1252")) - costs.of(lookup("cp1250"))

    assert lead(("cs",)) > lead(()) + 2 and lead(("it",)) < lead(()) - 2


def test_a_charset_that_the_table_lacks_takes_the_whole_model():
    assert decide(encoded(CHINESE, "gbk"), Query(prior={lookup("gbk"): 0.0, lookup("gb18030"): -8.0})) is None
