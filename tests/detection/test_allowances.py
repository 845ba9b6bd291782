"""Drawings, layout and fixed-width records, which the model was not trained on. All are model-written."""

import pytest

from gateway.charsets import lookup
from gateway.detection.allowances import misfit_cost, price
from gateway.detection.ranking import rank
from gateway.detection.sample import sample
from gateway.model.prices import model
from tests.detection.texts import CHINESE, RUSSIAN
from tools.evaluate import through_gateway

RED, PLAIN = "\x1b[1;31m", "\x1b[0m"


def carried(text, label):
    return through_gateway(lookup(label).encode(text))


@pytest.mark.parametrize("count", [1, 2, 3, 9, 80])
@pytest.mark.parametrize(
    "layout",
    [
        "<span class=tab>{} </span>Agenda\r\n",
        "<li>{}</li>\n",
        "Paid.{} Thanks\n",
        "{0} {0}\n<p>Minutes</p>\n",
    ],
)
def test_no_break_spaces_are_layout(layout, count):
    text = layout.format("\xa0" * count)
    assert carried(text, "windows-1252") == text


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("═" * 60 + "\n" + RUSSIAN, "koi8-r"),
        ("╔════════╗\n", "koi8-r"),
        ("не я, а он\n", "ibm866"),
        ("água e sal\n", "cp850"),
    ],
)
def test_the_same_byte_in_other_charsets_is_no_space(text, label):
    assert carried(text, label) == text


def test_no_break_spaces_among_nuls_get_no_allowance():
    text = "id\xa0\xa0\xa0\xa0\xa0\xa07"
    assert price(text, b"\xa0\0") < model().price(text) == price(text, b"\0\xa0")


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (f"{RED} {'▄' * 70}{PLAIN}\r\n", "cp437"),
        (f"{RED}▀▄  ▀▄{PLAIN}  █ ░\r\n", "cp437"),
        (f"{RED}■{PLAIN} File areas {RED}■\r\n", "cp437"),
        ("  ██  ██ ▀▀█\r\n  ▀▀▀▀██ ▄▄█\r\n  Press a key\r\n", "cp437"),
        (f"{RED}┌─── ── ─ ·{PLAIN}\r\n│ Sysop is away\r\n", "cp437"),
        (f"{RED}▄▄▄ ▀▀▀ ▄▄▄\r\n{RUSSIAN}", "ibm866"),
        ("  ○○○○○\r\n", "big5"),
        (f"{RED}◢██◣  ▁▂▃▄{PLAIN}\r\n  歡迎光臨本站\r\n", "big5"),
        ("▽▽▽▽▽▽▽▽ ◆◆◆\r\n", "big5"),
        ("▍" * 9 + "  " + "▍" * 9 + "\r\n請按任意鍵繼續\r\n", "big5"),  # which UTF-16 reads as a row of Yi
        (f"{RED}★★★★★{PLAIN}\r\n{CHINESE}", "gbk"),
        ("■■■ ■■■\r\n本日のお知らせ\r\n", "shift_jis"),
    ],
    ids=ascii,
)
def test_a_drawing_is_not_read_as_letters(text, label):
    assert carried(text, label) == text


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (f"{RED}ОШИБКА{PLAIN}\r\n", "windows-1251"),
        (f"{RED}он{PLAIN} был\r\n", "iso-8859-5"),
        (f"{RED}MÜLLER{PLAIN}\r\n", "windows-1252"),
        (f"{RED}失败{PLAIN}\r\n", "gbk"),
        ("ｶ)ﾔﾏﾀﾞｼﾖｳｼﾞ ﾎﾝﾃﾝ\r\n", "shift_jis"),
        (f"{CHINESE}{'啊' * 14}\n", "gbk"),
    ],
    ids=ascii,
)
def test_letters_are_not_read_as_a_drawing(text, label):
    assert carried(text, label) == text


@pytest.mark.parametrize("label", ["gbk", "big5", "shift_jis", "utf-8"])
def test_a_run_is_shortened_between_characters(label):
    charset = lookup(label)
    evidence = charset.decode(sample(charset.encode("大" + "中" * 15 + "小")).evidence)
    assert evidence.replace("中", "") == "大小"
    assert len(evidence) < 6 or label == "utf-8"


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("17ИЮЛ24;980.00\n", "windows-1251"),
        ("000412ΑΘΗΝΑ0007\n", "windows-1253"),
        ("0031SÃO PAULO00120\n", "windows-1252"),
    ],
)
def test_a_word_may_be_glued_to_digits(text, label):
    assert carried(text, label) == text


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("2890 skuld övr lev\n", "cp437"),
        ("välj ”Öppna” i menyn\n", "windows-1252"),
        ("a 24” screen\n", "windows-1252"),
    ],
)
def test_a_quote_that_nothing_closes_is_a_letter(text, label):
    assert carried(text, label) == text


@pytest.mark.parametrize(
    ("text", "label"),
    [("Schraube Ø8×40\n", "windows-1252"), ("М8х40 М6х20\n", "windows-1251"), ("😀\n", "gb18030")],
)
def test_a_size_is_not_one_character_of_gb18030(text, label):
    assert carried(text, label) == text


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("ИНН 7701234567\n", "windows-1251"),
        ("ФН 9280440300\n", "windows-1251"),
        ("╚══ 12 ══╝\n", "cp437"),
        ("└── 2024\n", "cp437"),
    ],
)
def test_a_frame_that_nothing_closes_is_a_word(text, label):
    assert carried(text, label) == text


def test_a_raised_digit_inside_a_word_is_a_misfit_unless_it_is_in_a_unit():
    assert misfit_cost("Kie³basa") == misfit_cost("M¹ka") > misfit_cost("40 m³h, x³, see¹ below") == 0


def test_a_private_character_counts_against_any_charset_but_utf8():
    assert misfit_cost("\ue0a0 main") > misfit_cost("é main") == 0
    assert rank("\ue0a0 main".encode())[0].charset.name == "UTF-8"


@pytest.mark.parametrize("separator", "§¶¤¦¬þ")
@pytest.mark.parametrize(
    "table",
    [
        "id|name|city\r\n",
        "ID|NAME|CITY|AMOUNT\r\n",
        "N|Smith|London\n",
        "1001|20240102|1234.50\n",
        "2024-01-02|John Smith||NY\n",
        "17|Müller|Köln\n",
        pytest.param("".join(f"{n}|{n * 7 % 99} m²|ok\n" for n in range(400)), id="areas"),
        "key|value\nhost|till7\n",
    ],
)
def test_an_unusual_separator_is_kept(table, separator):
    text = table.replace("|", separator)
    assert carried(text, "windows-1252") == text


@pytest.mark.parametrize("separator", "\x14¶")
def test_a_concordance_load_file_keeps_its_quotes(separator):
    text = separator.join(["þBEGDOCþ", "þENDDOCþ", "þCUSTODIANþ\r\n"])
    assert carried(text, "windows-1252") == text


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("eşleşmeyen dosya\n", "windows-1254"),
        ("jesteśmy właśnie\n", "iso-8859-2"),
        ("Muñoz;Peña\n", "cp850"),
        ("3ºB, 4ºA\n", "cp850"),
        ("A12;丁小山\n", "big5"),
    ],
)
def test_a_letter_with_the_byte_of_a_separator_stays_a_letter(text, label):
    assert carried(text, label) == text
