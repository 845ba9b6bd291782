"""The model's arithmetic, and its prices."""

import math
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.detection.priors import AUTO, own_languages
from gateway.model.alphabet import LETTER_ORDER, MARK, SCRIPTS, UNITS, UNKNOWN_LETTER, words
from gateway.model.lanes import Lanes
from gateway.model.prices import model, text_cost
from gateway.model.storage import MODEL_FILE
from gateway.model.words import MEMO_LIMIT, NgramTree
from tools.model import letters, trees

costs = st.lists(st.integers(0, 0x7FFF), min_size=5, max_size=5)


@given(costs, costs)
def test_lanes_act_like_lists(first, second):
    lanes = Lanes(5)
    assert lanes.unpack(lanes.minimum(lanes.pack(first), lanes.pack(second))) == tuple(
        map(min, first, second)
    )


def test_words_end_where_the_script_changes():
    assert words("İZMİR: 5m² USB接続 Wi-Fiсеть") == ["izmir", "m²", "usb", "接続", "wi", "fi", "сеть"]


def tree_of(*vocabularies):
    weights = [letters.train("en", vocabulary).weights for vocabulary in vocabularies]
    return NgramTree(**trees.build("a", weights)), weights


def test_a_trained_tree_gives_a_distribution_over_words():
    tree, _ = tree_of({"a": 500, "ab": 300, "ba": 150, "abba": 50})

    def chance(word):
        return math.exp(-tree.price(word) / UNITS)

    spellings = ("".join(word) for length in range(1, 9) for word in product("ab", repeat=length))
    assert sum(map(chance, spellings)) == pytest.approx(1, abs=0.2)
    assert chance("ab") == pytest.approx(0.3, abs=0.08) and chance("bb") < 0.01


vocabularies = st.dictionaries(st.text("abcč", min_size=1, max_size=7), st.integers(1, 999), min_size=1)


@settings(max_examples=30)
@given(vocabularies, vocabularies, st.text("abcčd", min_size=1, max_size=8))
def test_a_tree_prices_a_word_as_each_language_would_alone(first, second, word):
    tree, languages = tree_of(first, second)
    padded = f" {word} "
    ends = range(2, len(padded) + 1)
    ngrams = [padded[start:end] for end in ends for start in range(max(0, end - LETTER_ORDER), end)]
    for cost, weights in zip(tree.lanes.unpack(tree.price(word)), languages, strict=True):
        exact = UNKNOWN_LETTER * len(ends) + UNITS * sum(weights.get(ngram, 0) for ngram in ngrams)
        assert cost == pytest.approx(exact, abs=len(ends) / 2 + 1e-6)


@pytest.mark.parametrize(
    ("sound", "garbled"),
    [
        ("café", "cafÃ©"),
        ("Привет", "пРИВЕТ"),
        ("21°C", "21ºC"),
        ("ÁGUILA", "µGUILA"),
        ("4 µmol/L", "4 Ámol/L"),
        ("85 m²", "85 m˛"),
        ("╔══╗", "╗══╔"),
        ("ありがとう", "丂偁傝偑偲"),
        ("ok 👍", "ok ðŸ‘\x8d"),
        ("Москва 東京 Αθήνα", "Њ®бЄў 搶嫗 ÁèÞíá"),
    ],
)
def test_sound_text_costs_less(sound, garbled):
    assert text_cost(sound) < text_cost(garbled)


@given(st.text(st.characters(), min_size=1), st.sampled_from([1, 40, 800]))
def test_any_text_has_a_price(text, count):
    assert 0 < text_cost("x" + text * count) < 60 * (len(text) * count + 1)


def test_every_letter_can_start_a_word():
    """A word is priced by the tree of its first letter's class, so the two must agree."""
    letters = "".join(words(" ".join(map(chr, range(0xD800)))))
    assert set(letters.translate(model().classes)) <= {*SCRIPTS, MARK}


def test_the_memo_of_words_is_bounded():
    text_cost(" ".join(map("".join, product("abcdefgh", repeat=5))))
    assert len(model().words) <= MEMO_LIMIT < 8**5


def test_every_language_of_a_charset_is_modelled():
    assert {language for charset in AUTO for language in own_languages(charset)} == set(model().languages)
    assert len(set(AUTO)) == len(AUTO)


def test_the_model_stays_small():
    assert MODEL_FILE.stat().st_size <= 3_000_000
