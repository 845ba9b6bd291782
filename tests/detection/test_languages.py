"""The hint of a language: how it is written, and what it does to a ranking."""

import pytest

from gateway.charsets import UTF_8
from gateway.detection.languages import KNOWN_LANGUAGES, parse_languages, with_other_spellings
from gateway.detection.ranking import rank
from gateway.model.alphabet import OTHER_LANGUAGE
from gateway.model.prices import model
from tests.detection.texts import RUSSIAN


@pytest.mark.parametrize(
    ("text", "languages"),
    [
        ("pl", "pl"),
        ("PL-pl", "pl"),
        ("pl_PL.UTF-8", "pl"),
        ("nb", "no"),
        ("zh", "zh-Hans zh-Hant"),
        ("zh_CN", "zh-Hans"),
        ("zh-hans-HK", "zh-Hans"),
        ("zh-TW", "zh-Hant"),
        ("sr_RS@latin", "hr"),
        ("de-DE, ja,de_AT", "de ja"),
    ],
)
def test_tags_are_read_as_people_write_them(text, languages):
    assert parse_languages(text) == tuple(languages.split())


@pytest.mark.parametrize(("text", "culprit"), [("klingon", "klingon"), ("de,xx-YY", "xx-YY"), ("de,", "")])
def test_an_unknown_language_is_named(text, culprit):
    with pytest.raises(ValueError, match=f"unknown language '{culprit}'"):
        parse_languages(text)


def test_the_known_languages_are_the_models():
    assert with_other_spellings(KNOWN_LANGUAGES) == set(model().languages) - {OTHER_LANGUAGE}


@pytest.mark.parametrize(("language", "text"), [("cs", "č"), ("it", "è"), ("ru", "и")])
def test_a_hint_tips_thin_evidence(language, text):
    assert rank(b"\xe8\n", languages=(language,))[0].charset.decode(b"\xe8") == text


def test_a_wrong_hint_does_not_beat_a_sentence():
    data = RUSSIAN.encode("cp1251")
    assert rank(data, languages=("de", "zh-Hans"))[0].charset.decode(data) == RUSSIAN


@pytest.mark.parametrize("data", ["é\n".encode(), "目录\n".encode("gbk")])
@pytest.mark.parametrize("language", ["fr", "zh-Hans", "ru"])
def test_a_hint_leaves_utf8_as_far_from_its_best_rival(data, language):
    def lead(languages):
        costs = {guess.charset: guess.cost for guess in rank(data, languages=languages)}
        return costs.pop(UTF_8) - min(costs.values())

    assert lead((language,)) == pytest.approx(lead(()))


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("Porosia juaj është gati për dërgim", "cp1252"),  # Albanian
        ("Durrës", "cp1250"),
        ("Dit is ’n nuwe bestelling", "cp1252"),  # Afrikaans
        ("Tha an t-òrdugh agad deiseil a-màireach", "cp1252"),  # Scottish Gaelic
        ("Är Bestellung ass ënnerwee op Lëtzebuerg", "cp1252"),  # Luxembourgish
        ("Kòmand ou a ap rive nan yon èdtan", "cp1252"),  # Haitian
        ("Peyama te ji bo hevalên te hat şandin û tomarkirin", "cp1254"),  # Kurdish
        # These have the same bytes for other letters.
        ("Prekė išsiųsta į Kėdainius", "cp1257"),
        ("Dovilė", "cp1257"),
        ("Objednávka bude odeslána v pondělí", "cp1250"),
    ],
)
def test_a_small_language_is_not_taken_for_a_neighbour(text, codec):
    data = f"{text}\n".encode(codec)
    assert rank(data)[0].charset.decode(data) == f"{text}\n"


@pytest.mark.parametrize(
    "text",
    ["Factura n.º 2291", "Artigo 12.º", "Profª Ana", "Ø 12 mm", "’s-Hertogenbosch", "§§ 3-5", "•••• 1234"],
)
def test_everyday_abbreviations_and_signs_are_western(text):
    data = f"{text}\n".encode("cp1252")
    assert rank(data)[0].charset.decode(data) == f"{text}\n"


@pytest.mark.parametrize("text", ["پرداخت موفق", "کاربر گرامي", "کچھ دير بعد"], ids=["fa", "fa", "ur"])
def test_persian_and_urdu_are_read_in_their_own_page(text):
    assert rank(f"{text}\n".encode("cp1256"))[0].charset.name == "windows-1256"


def test_a_true_language_is_priced_though_its_pairs_are_odd():
    text = "abėcėlė: aąbcčdeęėfghiįyjklmnoprsštuųūvzž\n"
    data = text.encode("cp1257")
    assert rank(data)[0].charset.decode(data) == text
