"""The samples are model-written."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import lookup
from gateway.repair.misreading import CONTROLS
from gateway.repair.pages import PAGES
from gateway.repair.repairer import MAX_LAYERS, diagnose, repairer
from tests.detection.texts import CHINESE, FRENCH, GERMAN, GREEK, JAPANESE, KOREAN, POLISH, RUSSIAN, SENTENCES
from tests.repair.misread import lines, misread, options, pair

WINDOWS = [page.name for page in PAGES if page.name.startswith("windows")]


def mended(line, option="auto"):
    repair = repairer(pair(option)).repair(line)
    return repair.text if repair else line


def with_losses(text, actual, page):
    """What is left of `text` at best: U+FFFD for each character with a byte that `page` lacks."""
    return "".join("\ufffd" if "\ufffd" in misread(c, actual, page) else c for c in text)


def without_controls(text, marker):
    """What a decoder that has no C1 controls would have left."""
    return text.translate(dict.fromkeys(map(ord, CONTROLS), marker))


@pytest.mark.parametrize("page", [page.name for page in PAGES])
def test_utf8_is_restored_from_every_page(page):
    for sentence in SENTENCES:
        assert mended(misread(sentence, page=page)) == with_losses(sentence, "utf-8", page)


@pytest.mark.parametrize(
    "text",
    [
        "café",
        "We’re open",
        "Total: £12",
        "21 °C",
        "Done ✔",
        "good night 🌙",
        "α-helix",
        "the ﬂoor",
        "cre\u0300me bru\u0302le\u0301e",
        "\ufeffname,price",
        "नमस्ते दुनिया",
        "გამარჯობა",
    ],
)
def test_short_text_and_languages_that_the_model_lacks(text):
    assert mended(misread(text)) == text


@given(st.sampled_from(list(SENTENCES)), st.lists(st.sampled_from(["1252", "1251"]), min_size=2, max_size=3))
def test_repeated_misreadings_are_all_undone(sentence, pages):
    line = sentence
    for page in pages:
        line = misread(line, page=f"windows-{page}")
    assert mended(line) == sentence


@pytest.mark.parametrize("text", ["ZMĚNA", "CONȚINE", "ДЛЯ"])
def test_a_word_in_capitals_is_mended_to_its_last_layer(text):
    assert mended(misread(text)) == mended(misread(misread(text))) == text


def test_a_line_with_too_many_layers_is_left_alone():
    line = "café"
    for _ in range(MAX_LAYERS):
        line = misread(line)
    assert mended(line) == "café"
    assert mended(misread(line)) == misread(line)


@pytest.mark.parametrize("page", ["windows-1252", "windows-1251", "macintosh", "cp437"])
@pytest.mark.parametrize("sound", [GERMAN, RUSSIAN, JAPANESE])
def test_part_of_a_line(sound, page):
    sound, other = sound.strip(), FRENCH.strip()
    assert mended(f"{sound} {misread(other, page=page)} {sound}") == f"{sound} {other} {sound}"


def test_surrogate_pairs_in_cesu8():
    halves = "\ud83c\udf89".encode(errors="surrogatepass")
    assert mended("we won " + lookup("windows-1252").decode(halves)) == "we won 🎉"


@pytest.mark.parametrize("text", ["déjà vu à Genève", "Škoda à vendre", "Россия и Румыния", "你好，朋友"])
def test_a0_that_became_a_space(text):
    assert mended(misread(text).replace("\xa0", " ")) == text


def test_a0_that_became_a_space_leaves_none_in_japanese():
    text = "お客様がご注文された商品はこちらのフォームからいつでも取り消すことができます"
    assert mended(misread(text).replace("\xa0", " ")) == text


def test_a0_that_became_a_space_and_merged_with_the_next():
    assert mended("il est dÃ©jÃ parti Ã 8 heures") == "il est déjà parti à 8 heures"


@pytest.mark.parametrize("marker", ["\ufffd", "?"])
@pytest.mark.parametrize("how", ["auto", "named"])
@pytest.mark.parametrize(
    ("text", "actual", "left"),
    [
        ("“Déjà fini” dit-il", "utf-8", "“Déjà fini\ufffd dit-il"),
        ("Новая версия готова", "utf-8", "\ufffdова\ufffd вер\ufffdи\ufffd готова"),
        ("きょうの東京は晴れています", "shift_jis", "きょうの東京は\ufffdれています"),
    ],
)
def test_a_lost_byte_costs_one_character(text, actual, left, how, marker):
    line = without_controls(misread(text, actual), marker)
    assert mended(line, "auto" if how == "auto" else f"{actual}:windows-1252") == left


def test_a_backslash_ends_a_character_unless_it_is_an_escape():
    line = misread("画面に表示する予定表", "shift_jis")
    assert mended(line) == "画面に表示する予定表"
    quoted = json.dumps(line, ensure_ascii=False)
    assert mended(quoted) == quoted


def test_a_true_question_mark_stays():
    text = "你明天来吗?我们在学校门口等你"
    assert mended(misread(text, "gbk")) == text


@pytest.mark.parametrize("page", WINDOWS)
@pytest.mark.parametrize(
    ("text", "actual"),
    [
        (CHINESE, "gbk"),
        (JAPANESE, "shift_jis"),
        (JAPANESE, "euc-jp"),
        (KOREAN, "euc-kr"),
        (RUSSIAN, "koi8-r"),
        (RUSSIAN, "windows-1251"),
    ],
)
def test_legacy_text_is_restored_from_every_windows_page(text, actual, page):
    text = text.strip()
    line, left = misread(text, actual, page), with_losses(text, actual, page)
    assert mended(line) == left
    assert mended(line, f"{actual}:{page}") == left


@pytest.mark.parametrize(
    ("text", "actual", "page"),
    [(POLISH, "windows-1250", "windows-1252"), (FRENCH, "windows-1252", "windows-1251")],
)
def test_latin_text_is_restored(text, actual, page):
    assert mended(misread(text.strip(), actual, page)) == text.strip()


@pytest.mark.parametrize("sound", ["München", "déjà vu", "Málaga"])
@pytest.mark.parametrize(("text", "actual"), [(RUSSIAN, "windows-1251"), (CHINESE, "gbk")])
@pytest.mark.parametrize("times", [1, 20])
def test_sound_words_beside_misread_legacy_text_are_not_spoilt(text, actual, times, sound):
    line = misread(f"{text.strip()};" * times, actual) + sound
    assert mended(line) == mended(line, f"{actual}:windows-1252") == line


def test_latin_words_within_misread_legacy_text_do_not_stop_its_repair():
    text = "Установка Linux и настройка HTMLшаблонов заняли 5ms"
    assert mended(misread(text, "windows-1251")) == text


def test_legacy_text_that_was_misread_and_then_misread_as_utf8():
    assert mended(misread(misread(GREEK.strip(), "windows-1253"))) == GREEK.strip()


@pytest.mark.parametrize("text", ["it’s 5 € – or so…", "Ждём… 😀"])
def test_windows_punctuation_that_was_read_as_controls(text):
    controls = {ord(lookup("windows-1252").table[ord(control)]): control for control in CONTROLS}
    assert mended(text.translate(controls)) == mended(misread(text.translate(controls))) == text


LOOK_ALIKES = Path(__file__).with_name("look_alikes.txt").read_text("utf-8").splitlines()


def test_sound_text_is_left_alone():
    sound = [*SENTENCES, *map(str.upper, SENTENCES), *LOOK_ALIKES, "«\xa0l’été\xa0»", "\x9b31mred\x9b0m"]
    assert {line: mended(line) for line in sound if mended(line) != line} == {}


def test_a_capital_that_ends_a_word_keeps_its_space_among_sound_letters():
    assert mended("GBEƑÃ ƉEM") == "GBEƑÃ ƉEM"


@pytest.mark.parametrize("space", [" ", "\xa0"])
@pytest.mark.parametrize("option", ["auto", "utf-8:windows-1252"])
@pytest.mark.parametrize("text", ["AÇÃO", "NÃO FUME", "CÂMARA", "IRMÃ DULCE", "PÅ LAGER", "ÎNVĂŢÂND"])
def test_letter_spaced_capitals_are_left_alone(text, option, space):
    line = space.join(text)
    assert mended(line, option) == line


@pytest.mark.parametrize("text", ["A Ç Ã O", "M E N U  crème brûlée", "il y a à boire", "de 9 h à midi"])
def test_mojibake_among_single_letters_is_still_mended(text):
    assert mended(misread(text)) == mended(misread(text).replace("\xa0", " ")) == text


@pytest.mark.parametrize(
    ("text", "page"),
    [
        ("Máte nové zprávy", "iso-8859-2"),
        ("Máte nové zprávy", "windows-1250"),
        ("Schlüssel für den Keller", "iso-8859-2"),
        ("Det är gått två år", "iso-8859-2"),
        ("Das Mädchen läuft", "iso-8859-15"),
        ("Das Mädchen läuft", "windows-1252"),
        ("önce çıkış kapısı", "cp850"),
        (RUSSIAN.strip(), "koi8-r"),
        (RUSSIAN.strip(), "iso-8859-7"),
        (RUSSIAN.strip(), "iso-8859-13"),
        (KOREAN.strip(), "iso-8859-15"),
    ],
)
def test_the_right_page_wins_over_its_near_relatives(text, page):
    assert mended(misread(text, page=page)) == text


@pytest.mark.parametrize(("text", "actual"), [(JAPANESE, "shift_jis"), (CHINESE, "gbk"), (KOREAN, "euc-kr")])
@pytest.mark.parametrize("page", ["iso-8859-2", "iso-8859-13", "iso-8859-15", "iso-8859-5"])
def test_legacy_text_under_an_iso_page_is_restored_or_left_but_never_half_mended(text, actual, page):
    line = misread(text.strip(), actual, page)
    assert mended(line) in (text.strip(), line)
    assert mended(line, f"{actual}:{page}") == text.strip()


def test_a_language_that_the_model_lacks_is_not_mended_into_one_that_it_knows():
    line = misread("Ŝalti al laborspaco")  # which ISO-8859-15 would make Žalti
    assert mended(line) in ("Ŝalti al laborspaco", line)


@pytest.mark.parametrize(
    ("text", "page"),
    [
        ("only für you", "macintosh"),
        ("wait for it…", "macintosh"),
        ("conﬁguration", "macintosh"),
        ("von 773 à 5", "windows-1252"),
        ("le café noir", "windows-1251"),
        ("daudz bitų", "windows-1252"),
        ("\uf0b7 First item", "windows-1252"),
        ("vitamin С 500 mg", "windows-1252"),
    ],
)
def test_one_spot_is_mended_where_the_result_belongs(text, page):
    assert mended(misread(text, page=page)) == text


@pytest.mark.parametrize(
    "option",
    [
        "utf-8:windows-1252",
        "windows-1251:windows-1252",
        "gbk:windows-1253",
        "koi8-r:windows-1251",
        "utf-8:gbk",
    ],
)
def test_sound_text_is_left_alone_under_a_named_pair(option):
    sound = [*SENTENCES, "un café noir", "Viel Spaß“, sagte er", "ATÉ JÁ, VOVÓ…"]
    assert [line for line in sound if mended(line, option) != line] == []


@pytest.mark.parametrize(
    ("line", "option"),
    [
        (misread(CHINESE.strip(), "gbk") + " 中", "gbk:windows-1252"),
        (misread(CHINESE.strip(), "gbk")[:-1] + " x", "gbk:windows-1252"),
        (misread("café") + " thé", "utf-8:windows-1252"),
        (misread(RUSSIAN.strip(), "koi8-r"), "utf-8:windows-1252"),
    ],
)
def test_a_line_that_does_not_fit_the_named_pair_is_left_alone(line, option):
    assert mended(line, option) == line


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("да", "windows-1251:windows-1252"),
        ("az első sor", "windows-1250:windows-1252"),
        ("你好世界", "utf-8:gbk"),
        ("Größe", "cp850:cp866"),
    ],
)
def test_a_named_pair_mends_what_auto_does_not(text, option):
    line = misread(text, *option.split(":"))
    assert (mended(line), mended(line, option)) == (line, text)


def test_ascii_stays_under_a_page_that_has_it_twice():
    text = "Les élèves du lycée, à Montélimar"
    assert mended(misread(text, "cp1252", "mac-arabic"), "cp1252:mac-arabic") == text


def test_plain_lines_are_not_suspects():
    text = "\n".join([*SENTENCES, "cafÃ©", "ok", "Ïðèâåò"])
    assert [text[start:end] for start, end in repairer("auto").suspects(text)] == ["cafÃ©", "Ïðèâåò"]


@given(lines, options)
def test_repairing_twice_is_repairing_once(line, option):
    if repair := repairer(option).repair(line):
        assert repair.text != line
        assert repairer(option).repair(repair.text) is None


@given(st.text("ab ?\\", max_size=40), lines, options, st.booleans())
def test_the_ascii_that_begins_a_line_never_changes(lead, line, option, truncated):
    if repair := repairer(option).repair(lead + line, truncated):
        assert repair.text.startswith(lead)
        assert "\n" not in repair.text


@pytest.mark.parametrize(("line", "mended"), [("thé et cafÃ©", "thé et café"), ("it\x92s here", "it’s here")])
def test_diagnose_advises_auto_where_no_pair_would_mend_the_line(line, mended):
    assert diagnose(line) == ("auto", mended)


def test_diagnose_names_the_pair_of_most_lines():
    found = diagnose("id\r\ncafÃ©\r\n" + misread(CHINESE.replace("\n", "\r\n"), "gbk") * 2)
    assert found == ("GBK:windows-1252", CHINESE.strip())
    assert diagnose(misread(RUSSIAN * 99).replace("\n", " ")).pair == "UTF-8:windows-1252"
    assert diagnose("\n".join(SENTENCES)) is None
