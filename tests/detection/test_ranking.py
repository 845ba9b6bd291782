"""Bytes in, a ranking out."""

import random
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import CHARSETS, UTF_8, lookup
from gateway.detection.guess import Guess, ranked, reweigh
from gateway.detection.priors import AUTO
from gateway.detection.ranking import rank
from gateway.detection.sample import sample
from gateway.detection.verdict import margin_of
from gateway.model.prices import PIECE
from tests.detection.texts import CASES, CHINESE, FRENCH, JAPANESE, RUSSIAN, encoded
from tests.process import ROOT
from tools import evaluate

MESSAGES = Path(__file__).with_name("messages.jsonl")


def best_text(data, *candidates, **options):
    return rank(data, *candidates, **options)[0].charset.decode(data)


@pytest.mark.parametrize(("text", "charset"), CASES, ids=lambda value: getattr(value, "name", ""))
def test_a_sentence_is_ranked_first_and_with_confidence(text, charset):
    data = charset.encode(text)
    best = rank(data)[0]
    assert best.charset.decode(data) == text and best.confidence > 0.95


def test_a_language_that_the_model_lacks_is_not_read_with_confidence():
    esperanto = "Ĉu vi ŝatas ĉiujn ĝojajn mesaĝojn?\n"
    assert rank(esperanto.encode("iso8859-3"))[0].confidence < 0.95


@pytest.mark.parametrize(("name", "label"), [("Čapek", "cp1250"), ("Brăila", "cp1250"), ("Ayşe", "cp1254")])
def test_english_says_little_of_the_language_of_a_name(name, label):
    text = f"Access granted to {name} at the door\n"
    best = rank(text.encode(label))[0]
    assert best.charset.decode(text.encode(label)) == text and best.confidence > 0.95


def test_wire_messages_are_decoded():
    cases = evaluate.read_corpus(MESSAGES)
    wrong = [case.text for case in cases if not case.accepts(evaluate.through_gateway(case.data))]
    assert len(wrong) < 0.02 * len(cases), wrong


def test_confidence_foretells_the_number_of_mistakes():
    # The first four bytes from the first high one are thin enough evidence to make many.
    foretold = made = 0
    for case in evaluate.read_corpus(MESSAGES):
        data = case.data.lstrip(bytes(range(128)))[:4]
        best = rank(data, truncated=True)[0]
        foretold += 1 - best.confidence
        made += best.charset.decode(data) != lookup(case.label).decode(data)
    assert made > 20 and made / 2 < foretold < made * 2


@pytest.mark.parametrize("word", ["目录", "系统", "学校"])
def test_gbk_that_is_valid_utf8_ranks_as_gbk(word):
    assert best_text(encoded(word, "gbk")) == best_text(encoded(word, "gbk"), (UTF_8, lookup("gbk"))) == word
    assert rank(word.encode())[0].charset is UTF_8


def test_a_cut_character_costs_less_when_it_is_announced():
    data, only = encoded(CHINESE, "gbk")[:9], (lookup("gbk"),)
    assert rank(data, only, truncated=True)[0].cost < rank(data, only)[0].cost - 10


def test_every_listed_charset_is_priced():
    listed = tuple(map(lookup, ["latin1", "koi8-r", "big5", "utf-8", "windows-1251"]))
    guesses = rank(encoded(RUSSIAN, "windows-1251"), listed)
    assert {guess.charset for guess in guesses} == set(listed)
    assert (guesses[0].charset, guesses[0].language) == (lookup("windows-1251"), "ru")
    assert guesses[1].cost > guesses[0].cost + 50


def test_a_prior_tips_thin_evidence_but_not_a_sentence():
    prior = {lookup("koi8-r"): -16.0}
    assert best_text(b"caf \xe0", prior=prior) == "caf Ю"
    assert best_text(encoded(FRENCH, "latin1"), prior=prior) == FRENCH


@pytest.mark.parametrize("text", ["see you next w\u0435\u0435k\n", "Micr\u043es\u043eft Wind\u043ews\n"])
def test_a_letter_from_the_wrong_keyboard_does_not_overturn_a_settled_charset(text):
    assert best_text(encoded(text, "cp1251"), prior={lookup("cp1251"): -16.0}) == text
    assert best_text(encoded("Håkan Måns\n", "cp1252")) == "Håkan Måns\n"


def test_a_unit_in_every_row_is_one_piece_of_evidence():
    table = "sample,value,units\r\n" + "".join(f"S-{n},{n * 2.5:g},µL\r\n" for n in range(30))
    assert best_text(encoded(table, "cp1252")) == table


@pytest.mark.parametrize("width", range(12, 52))
def test_a_sample_of_a_table_ends_between_words_whatever_the_width_of_its_rows(width):
    table = "".join(f"{n:0{width}}日\n" for n in range(100))
    assert "日\n".encode("gbk") in sample(table.encode("gbk")).evidence


def test_padding_does_not_read_as_text():
    assert rank(b"\xff" * 20, opening=False)[0].cost_per_byte > 7.5


def test_each_charset_of_a_prior_is_priced():
    prior = dict.fromkeys(map(lookup, ["big5", "cp437", "koi8-r", "utf-8", "windows-1251", "gb18030"]), 0.0)
    for text in (RUSSIAN, RUSSIAN * 200, "Да"):
        assert {guess.charset for guess in rank(encoded(text, "windows-1251"), prior=prior)} >= prior.keys()


def test_a_prior_can_be_taken_out_again():
    prior = {lookup("windows-1250"): -8.0}
    aided = rank(b"\xe8\n", prior=prior)
    unaided = reweigh(aided, {lookup("windows-1250"): 8.0})
    assert aided[0].charset in prior and unaided[0].charset is rank(b"\xe8\n")[0].charset


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Wróbel;Łukasz", "cp1250"),
        ("12,Nicolò,Forlì", "cp1252"),
        ("Gonçalves^Conceição", "cp1252"),
        ("ÇİFTLİK GIDA", "cp1254"),
        ("PID|1||7||廖^婉婷", "big5"),
        ("48;霍雨萌;3", "gbk"),
        ("鈴木 翔", "euc-jp"),
        ("R|2|^^^RBC|4.7|10^6/µL", "cp1252"),
        ("WBC|7.2|µL|", "cp1252"),
        ("R|3|^^^MCV|88|µm³|", "cp1252"),
        ("creatinine;71;µmol/L", "cp1252"),
        ("dose [µSv]", "cp1252"),
        ("12 µF", "cp437"),
        ("7,有,無", "big5"),
    ],
)
def test_names_and_units(text, label):
    assert best_text(encoded(text + "\r\n", label)) == text + "\r\n"


HOST_LOG = "IEF403I PAYROLL1 - STARTED - TIME=09.15.02\nqueue [A1] is empty\n"


@pytest.mark.parametrize("text", [HOST_LOG, HOST_LOG * 9, HOST_LOG.replace("[A1]", "A1")])
@pytest.mark.parametrize("label", ["cp1047", "cp037"])
def test_a_host_log_keeps_its_brackets_and_line_ends(text, label):
    assert best_text(encoded(text, label)) == text


def test_host_pages_that_differ_in_their_line_ends_do_not_share_a_confidence():
    guesses = {each.charset.name: each for each in rank(encoded("END OF DAY REPORT\n", "cp037"))}
    assert guesses["cp1047"].confidence < 0.5 < guesses["cp037"].confidence


def test_the_escape_to_jis_x_0212_is_a_signature():
    data = b"\x1b$(D0!\x1b(B"
    assert best_text(data) == "丂"
    assert best_text(data, (UTF_8, lookup("iso-2022-jp-1"))) == "丂"


def test_only_an_opening_can_be_utf16():
    data = JAPANESE.encode("utf-16-be")
    assert rank(data)[0].charset is lookup("utf-16be")
    assert all(guess.charset.ascii_compatible for guess in rank(data, opening=False))


def test_noise_is_not_taken_for_utf16_or_ebcdic():
    dice = random.Random(0)
    assert all(rank(dice.randbytes(128))[0].charset.ascii_compatible for _ in range(60))


@pytest.mark.parametrize(
    ("label", "rare"), [("iso-8859-15", "un cœur à 5 €"), ("cp500", "Bravo! a[0] = b[1]")]
)
def test_one_late_byte_tells_sister_charsets_apart(label, rare):
    text = f"{FRENCH * 400}{rare}\n{FRENCH * 100}"
    assert best_text(encoded(text, label)) == text


@given(
    st.binary(max_size=300),
    st.none() | st.sets(st.sampled_from(CHARSETS), min_size=1, max_size=3),
    st.booleans(),
)
def test_any_bytes_get_an_ordered_ranking(data, listed, truncated):
    guesses = rank(data, listed and tuple(listed), truncated=truncated)
    order = [(-guess.confidence, guess.cost) for guess in guesses]
    assert order == sorted(order) != []
    assert all(0 <= guess.confidence <= 1.000001 for guess in guesses)
    assert guesses[0].cost == 0 or {guess.charset for guess in guesses} <= set(listed or AUTO)


def test_charsets_that_agree_outweigh_one_that_is_cheaper_than_each():
    big5, western, central, turkish, koi8 = map(lookup, ["big5", "cp1252", "cp1250", "cp1254", "koi8-r"])
    costs = [(10.0, big5, 0), (10.5, central, 1), (10.25, western, 1), (12.0, koi8, 2), (13.0, turkish, 1)]
    guesses = ranked(Guess(charset, cost, str(text)) for cost, charset, text in costs)
    assert [guess.charset for guess in guesses] == [western, central, turkish, big5, koi8]
    assert margin_of(guesses) == -0.25


def test_the_margin_is_to_the_cheapest_rival_wherever_that_stands():
    charsets = map(lookup, ["cp1251", "cp1252", "cp1250", "big5"])
    costs = zip([0.0, 10.25, 10.25, 9.75], charsets, [0, 1, 1, 2], strict=True)
    assert margin_of(ranked(Guess(charset, cost, str(text)) for cost, charset, text in costs)) == 9.75


@given(st.binary(min_size=1, max_size=200), st.integers(1, 2000))
def test_a_sample_is_small_whatever_the_input(unit, count):
    assert len(sample(b"\xe9" + unit * count).evidence) <= PIECE


def test_the_model_loads_only_for_a_route_that_detects():
    script = """if True:
        from gateway.cli import main
        from gateway.charsets import lookup
        from gateway.model.prices import model
        from gateway.stream.options import DecodeOptions
        from gateway.stream.readers import prepare
        for reading in DecodeOptions(lookup("gbk")), DecodeOptions():
            prepare(reading)
            print(model.cache_info().currsize)"""
    assert subprocess.check_output([sys.executable, "-S", "-c", script], cwd=ROOT).split() == [b"0", b"1"]


def test_the_evaluation_tool_reports_shares_and_calibration(tmp_path):
    corpus = tmp_path / "corpus.jsonl"
    rows = [
        '{"charset": "koi8-r", "text": "Доброе утро"}',
        '{"charset": "latin1", "text": "Ã©", "tier": "rare"}',
    ]
    corpus.write_text("\n".join(rows))
    output = subprocess.check_output(
        [sys.executable, "-S", "-m", "tools.evaluate", corpus], cwd=ROOT, text=True
    )
    assert "100.0%   50.0%" in output and "claimed" in output


@pytest.mark.parametrize(
    ("text", "name"), [("Ваш заказ отправлен со склада", "KOI8-R"), ("Ваше замовлення відправлено", "KOI8-U")]
)
def test_koi8_u_is_named_only_for_its_own_letters(text, name):
    assert rank(text.encode("koi8-u"))[0].charset.name == name


@pytest.mark.parametrize("row", ["Jón\n", "ä4:\n-å\n"])
def test_a_row_that_is_repeated_is_no_more_evidence(row):
    data = row.encode("cp1252")
    assert sample(data * 3) == sample(data)


@pytest.mark.parametrize("frame", ["%s", "%s\n", "Test: %s\r\n"])
@pytest.mark.parametrize(
    ("letters", "codec"),
    [
        ("ÄÖÜäöüß", "cp1252"),
        ("ä ö ü", "cp1252"),
        ("æøåÆØÅ", "cp1252"),
        ("áéíóúñÑ", "cp1252"),
        ("ěščřžýáíé", "cp1250"),
        ("ąćęłńóśźż", "iso8859-2"),
        ("ĞÜŞİÖÇ", "cp1254"),
        ("АБВГД", "koi8-r"),
        ("åäö", "cp1252"),
        ("ЗАО", "cp1251"),
    ],
)
def test_a_row_of_accented_letters_is_no_word_of_another_script(letters, codec, frame):
    assert best_text((frame % letters).encode(codec)) == frame % letters


def test_such_a_row_may_be_in_utf16():
    assert best_text("Test äöüß\n".encode("utf-16-le")) == "Test äöüß\n"


@pytest.mark.parametrize("codec", ["gbk", "cp932", "big5", "euc-kr"])
@pytest.mark.parametrize("term", ["μmol/L", "10^3/μL", "γ-GT", "β2-MG", "10kΩ", "↓", "5㎎/L"])
def test_an_instruments_symbol_is_no_letter_of_another_charset(term, codec):
    record = f"OBX|1|NM|6|85.2|{term}|N\r"
    assert best_text(record.encode(codec)) == record


@pytest.mark.parametrize(("text", "codec"), [("PULSE|72次|OK\n", "big5"), ("R1;10к\n", "cp1251")])
def test_a_letter_after_a_number_is_no_ohm(text, codec):
    assert best_text(text.encode(codec)) == text


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("SKU1001,5把,120\n", "big5"),
        ("SKU1002,3批,120\n", "big5"),
        ("Time,Temp(℃),RH(%)\r\n", "cp932"),
        ("Time,CH1[℃],CH2[℃]\r\n", "gbk"),
        ("Region,Spend (£m),Budget (£bn)\r\n", "cp1252"),
        ("Revenue in €m\r\n", "cp1252"),
        ("Acme Ltd\xa0,0\r\nSmith\xa0,2\r\n", "cp1252"),
        ("1;Veselá;100\n2;Zelená;5\n3;Suchá;7\n", "cp852"),
        ("power=12.5㎾\r\n", "cp949"),
        ("Łk 2,1-14\n", "cp1250"),
        ("║║║║╣ ║  ║  ║ ║║║║║╣ \n", "cp437"),
        ("1,Eva,Nováková\r\n", "cp852"),
        ("12;Svobodová;3\r\n", "cp852"),
        ("\u3000\u3000int x;\n", "gbk"),
        ("\u3000\u3000return 0;\n", "euc-jp"),
    ],
)
def test_the_only_sign_in_a_table_or_a_program_is_read_as_what_it_is(text, codec):
    assert best_text(text.encode(codec)) == text


def test_japanese_names_with_few_kana_are_not_chinese():
    text = "毎日新聞社特別顧問４氏の略歴　有馬朗人氏、梅棹忠夫氏、京極純一氏、丸谷才一氏\n"
    assert best_text(text.encode("euc-jp")) == text


def test_an_emoji_in_two_surrogates_leaves_the_rest_utf8():
    data = "Schöne Grüße \ud83d\ude00\n".encode(errors="surrogatepass")
    assert best_text(data).startswith("Schöne Grüße \ufffd")


@pytest.mark.parametrize("label", ["shift_jis", "gbk", "euc-kr", "big5"])
@pytest.mark.parametrize("text", ["Stage Ⅲ\n", "PⅢNP;12.5\n", "Grade Ⅳ;12\n"])
def test_a_roman_numeral_is_read_as_one(text, label):
    data = lookup(label).encode(text)
    assert rank(data)[0].charset.decode(data) == text


@pytest.mark.parametrize("label", ["windows-1251", "ibm866", "koi8-r"])
@pytest.mark.parametrize("text", ["AB-1;100х200;3\n", "60х40х20\n"])
def test_a_size_that_was_typed_on_a_cyrillic_keyboard_is_read_as_that(text, label):
    data = lookup(label).encode(text)
    assert rank(data)[0].charset.decode(data) == text
