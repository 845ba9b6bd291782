"""What a detected stream turns into, and when."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import UTF_8, Policy, lookup
from gateway.charsets.site_table import with_table
from gateway.detection.prior import Prior, Scope
from gateway.stream.detecting import Detecting, _end_of_character
from gateway.stream.options import DecodeOptions
from gateway.stream.stage import drain
from gateway.telemetry.stats import Advice, Stats
from tests.detection.texts import (
    CASES,
    CHINESE,
    FRENCH,
    GERMAN,
    GREEK,
    JAPANESE,
    KOREAN,
    POLISH,
    RUSSIAN,
    encoded,
)
from tests.replay import packet_sizes
from tests.stream.sender import Sender, every_way


def stream(*parts):
    """The bytes and the text of `(text, label)` parts."""
    return b"".join(encoded(*part) for part in parts), "".join(text for text, _ in parts)


@pytest.mark.parametrize(("text", "charset"), CASES, ids=lambda value: getattr(value, "name", ""))
def test_a_sentence_is_decoded(text, charset):
    assert every_way(charset.encode(f"{text}\n")) == f"{text}\n"


@pytest.mark.parametrize("label", ["utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be"])
@pytest.mark.parametrize("text", ["\ufeffé", "Hi\n", RUSSIAN, "、あいさつ\n", CHINESE * 9])
def test_unicode_is_known_with_or_without_a_bom(label, text):
    assert every_way(text.encode(label)) == text.removeprefix("\ufeff")


@pytest.mark.parametrize("label", ["utf-16le", "utf-16be", "utf-32be"])
def test_kana_whose_bytes_are_all_ascii_are_still_unicode(label):
    assert every_way("あいさつ\n".encode(label)) == "あいさつ\n"


@pytest.mark.parametrize("text", ["OK\0\0SALE1250", "NO\0\0NO\0\0", "ACK\0DONE\0\0\0\0"])
def test_padded_ascii_is_not_a_wide_charset(text):
    assert every_way(text.encode()) == text


@pytest.mark.parametrize(
    "data",
    [
        b"\x02OK\x03",
        b"id\n\0id\n\0",
        b"\x10\x0201\x10\x03",
        b"id\0ACK\r\0",
        b"A\x1cA\x1c",
        b"\x01\x02\x03\x04",
        b"\x0212.5\x03\r\n",
        b"ok\0",
        b"ok\n\0",
        b"\x05",
        b"B0D0\n",
        b"\x1b(B\x1b[m",
        b"\0\0\0\0",
    ],
)
def test_ascii_with_a_few_controls_is_not_taken_for_something_else(data):
    assert every_way(data) == data.decode()


MIXED = {
    "legacy after much ASCII": [("ready\n" * 2000, "ascii"), (GREEK, "windows-1253")],
    "UTF-8 amid legacy": [(FRENCH * 3, "latin1"), ("déjà\n", "utf-8"), (FRENCH, "latin1")],
    "legacy amid UTF-8": [(JAPANESE, "utf-8"), ("café\n", "latin1"), ("é\n" + JAPANESE, "utf-8")],
    "both in one hold": [("é\n", "latin1"), ("naïve\n", "utf-8"), (FRENCH, "latin1")],
    "GBK that is valid UTF-8": [(CHINESE * 2 + "系统\n学校\n", "gbk")],
    "GBK that begins as valid UTF-8": [("系统\n" + CHINESE, "gbk")],
    "a late byte of ISO-8859-15": [(FRENCH * 200 + "Total : 12,50 €, un œuf\n", "iso-8859-15")],
    "a late byte of ISO-8859-2": [("Mały żółty ręcznik był tuż za łóżkiem.\n" * 200 + POLISH, "iso-8859-2")],
    "ISO-2022-JP amid the rest": [
        ("é\n", "utf-8"),
        (JAPANESE, "iso-2022-jp"),
        ("\x1b[0m" + RUSSIAN, "koi8-r"),
    ],
    "frames in colour": [("\x1b[1;36m║ \x1b[37mMAIL \x1b[36m║\x1b[0m\r\n", "cp437")],
    "a symbol, and then a script": [("21°C\n" * 9, "latin1"), (KOREAN, "euc-kr")],
}


@pytest.mark.parametrize("parts", MIXED.values(), ids=MIXED)
def test_a_mixed_or_misleading_stream_is_decoded(parts):
    data, text = stream(*parts)
    assert every_way(data) == text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((RUSSIAN, "windows-1251"), (RUSSIAN, "koi8-r")),
        ((RUSSIAN, "windows-1251"), (GREEK, "windows-1253")),
        ((GERMAN, "windows-1252"), (POLISH, "windows-1250")),
        ((CHINESE, "gbk"), (KOREAN, "euc-kr")),
        ((JAPANESE, "shift_jis"), (FRENCH, "windows-1252")),
    ],
)
def test_a_change_of_charset_costs_one_line_at_most(before, after):
    lines = every_way(encoded(*before) * 5 + encoded(*after) * 4).split("\n")
    assert lines[:5] + lines[6:] == (before[0] * 5 + after[0] * 3).split("\n")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((RUSSIAN, "windows-1251"), (RUSSIAN, "koi8-r")),
        ((RUSSIAN, "koi8-r"), (RUSSIAN.lower(), "windows-1251")),
        ((RUSSIAN, "windows-1251"), (GREEK, "windows-1253")),
        ((CHINESE, "gbk"), (KOREAN, "euc-kr")),
        ((KOREAN, "euc-kr"), (CHINESE, "gbk")),
        ((JAPANESE, "shift_jis"), (CHINESE, "gbk")),
    ],
    ids=lambda part: part[1],
)
def test_a_change_late_in_a_long_stream_costs_one_line_at_most(before, after):
    sender = Sender()
    sender.send(encoded(*before) * 5000 + encoded(*after) * 600)
    lines = sender.end().split("\n")
    assert lines[:5000] + lines[5001:] == (before[0] * 5000 + after[0] * 599).split("\n")


@pytest.mark.parametrize("after", [(RUSSIAN, "koi8-r"), (JAPANESE, "shift_jis"), (GREEK, "windows-1253")])
def test_a_change_of_charset_is_counted_and_logged(after):
    sender = Sender()
    sender.send(encoded(RUSSIAN, "windows-1251") * 5)
    assert not sender.stats.uncertain
    sender.send(encoded(*after) * 4)
    assert sender.stats.uncertain == 1 and "read as windows-1251, then" in sender.stats.advice[Advice.CHANGE]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((RUSSIAN, "windows-1251"), ("Vos coordonnées sont enregistrées\n", "windows-1252")),
        ((RUSSIAN, "windows-1251"), ("COORDONNÉES DU CLIENT ENREGISTRÉES\n", "windows-1252")),
        ((GREEK, "windows-1253"), ("La petición está en camino\n", "windows-1252")),
        ((JAPANESE, "shift_jis"), ("Crédito en la Ciudad de México\n", "windows-1252")),
        ((POLISH, "windows-1250"), ("Dubblerat värde för fältet\n", "cp850")),
        (
            ("Az új fájl mentése nem sikerült\n", "cp852"),
            ("La référence a été créée\n", "windows-1252"),
        ),
    ],
)
def test_a_change_is_seen_at_the_first_letter_that_is_out_of_place(before, after):
    data, text = stream(*[before] * 200, after)
    sender = Sender()
    assert (sender.send(data), sender.stats.uncertain) == (text, 1)
    assert every_way(data[-600:].partition(b"\n")[2]).endswith(after[0])


def test_a_sender_that_glues_its_words_to_ascii_is_doubted_once():
    sender = Sender()
    sender.send(encoded(RUSSIAN * 5 + "%sфайл не найден\n", "windows-1251"))
    assert (sender.send(encoded("%sкаталог", "windows-1251")), sender.stats.uncertain) == ("%sкаталог", 0)


@pytest.mark.parametrize("run", ["谢" * 9, "目录" * 5])
def test_a_repeated_word_is_not_utf8_for_its_length_alone(run):
    text = f"{CHINESE}{run}\n"
    assert every_way(encoded(text, "gbk")) == text


@pytest.mark.parametrize("filler", ["ÿ" * 3, "ÿ" * 30, "÷" * 8])
def test_a_filler_in_utf8_is_no_chinese_word(filler):
    assert every_way(f"{filler}\n".encode()) == f"{filler}\n"


@pytest.mark.parametrize(
    ("name", "label"),
    [("魏权", "gbk"), ("莫萍", "gbk"), ("史微帅", "gbk"), ("홍창호", "euc-kr"), ("ﾅｶﾆｼ", "shift_jis")]
    + [(name, "windows-1250") for name in ("SPÓŁKA", "SZCZĘŚCIE", "POSPÍŠIL")],
)
@pytest.mark.parametrize("record", ["%s\n", "user=%s login ok\n", "1024,%s,2026-01-02\r\n"])
def test_a_strangers_name_that_is_a_jumble_in_utf8_is_read_as_that_name_with_a_warning(record, name, label):
    sender = Sender()
    sender.send(encoded(record % name, label))
    assert (sender.end(), sender.stats.uncertain) == (record % name, 1)


@pytest.mark.parametrize("word", ["21°С", "5 м²", "«не»", "µΩ", "10 μг", "5 кΩ", "дʼУаз", "բար", "ФСС", "çà"])
def test_a_short_word_with_a_symbol_or_a_borrowed_letter_stays_utf8(word):
    assert every_way(f"{word}\n".encode()) == f"{word}\n"


@pytest.mark.parametrize("name", ["郑平", "陆志", "钱霞"])
def test_a_name_that_is_valid_utf8_by_chance_waits_for_the_next_record(name):
    text = f"PID|1||7||{name}\r{CHINESE}"
    assert every_way(encoded(text, "gbk")) == text


def test_a_change_that_raises_no_doubt_is_found_by_an_audit():
    sender, hebrew = Sender(), "ההזמנה שלך נשלחה מהמחסן הבוקר\n"
    sender.send(encoded(RUSSIAN + "подъезд, счёт, щётка\n", "windows-1251") * 500)
    sender.send(encoded(hebrew, "windows-1255") * 600)
    assert sender.end().endswith(hebrew * 400)
    assert sender.stats.uncertain == 1


@given(st.lists(st.sampled_from(["windows-1251", "koi8-r", "utf-8"]), max_size=40))
def test_once_two_legacy_charsets_have_shown_each_record_is_judged_alone(labels):
    opening, _ = stream((RUSSIAN, "windows-1251"), (RUSSIAN, "koi8-r"))
    data, text = stream(*((RUSSIAN, label) for label in labels[:31]))
    assert every_way(opening + data).endswith("\n" + text)


def test_a_stream_settles_again_once_its_records_agree():
    sender = Sender()
    sender.send(stream((RUSSIAN, "windows-1251"), (RUSSIAN * 20, "koi8-r"))[0])
    assert sender.stage.charset is None
    sender.send(encoded(RUSSIAN * 20, "koi8-r"))
    assert sender.stage.charset is lookup("koi8-r")


ENDS = ["\n", "\r\n", "\r", "\0", "\x03", "\x04", "\x1c"]


@given(
    st.sampled_from(
        [(RUSSIAN, "windows-1251"), (JAPANESE, "shift_jis"), (CHINESE, "gbk"), (GERMAN, "latin1")]
    ),
    st.lists(st.tuples(st.booleans(), st.sampled_from(ENDS)), max_size=8),
    packet_sizes,
)
def test_utf8_and_legacy_records_mix_however_they_end(sample, records, sizes):
    sentence, label = sample
    data, text = stream(*((sentence.strip() + end, label if legacy else "utf-8") for legacy, end in records))
    assert every_way(data, sizes) == text


@pytest.mark.parametrize("end", ENDS)
@pytest.mark.parametrize(
    ("text", "label"), [(JAPANESE, "shift_jis"), (RUSSIAN, "ibm866"), ("READY", "ascii")]
)
def test_a_clear_record_is_not_held_however_it_ends(text, label, end):
    assert Sender().send(encoded(text.strip() + end, label)) == text.strip() + end


def test_names_that_are_valid_utf8_do_not_spoil_a_gbk_list():
    names = ["石英", "钱一", "王芳", "陆平", "刘洋", "石英", "张伟"] * 9
    text = "".join(f"{number};{name}\r\n" for number, name in enumerate(names))
    assert every_way(text.encode("gbk")) == text


@pytest.mark.parametrize("legacy", [("目录已经更新，请重新登录。\n", "gbk"), (GREEK, "cp737")])
def test_a_legacy_record_that_starts_as_utf8_is_whole_in_a_utf8_stream(legacy):
    data, text = stream((CHINESE * 3, "utf-8"), legacy, (CHINESE, "utf-8"))
    assert every_way(data) == text


@pytest.mark.parametrize("label", ["ibm866", "windows-1251", "koi8-r"])
def test_a_slow_typist_is_understood_within_a_few_words(label):
    sender = Sender()
    for byte in encoded("здравствуйте, у меня вопрос про заказ\r", label):
        sender.send(bytes([byte]))
        sender.wait(0.3)
    assert sender.end().endswith("у меня вопрос про заказ\r")


def test_per_line_detection_follows_each_sender():
    parts = [
        (RUSSIAN, "koi8-r"),
        (KOREAN, "euc-kr"),
        ("é\n", "utf-8"),
        (RUSSIAN, "ibm866"),
        (CHINESE + "系统\n", "gbk"),
    ]
    data, text = stream(*parts * 2)
    assert every_way(data, per_line=True) == text


def test_per_line_detection_takes_earlier_lines_as_a_prior():
    data, text = stream((RUSSIAN * 3 + "уж\n", "iso-8859-5"))
    assert every_way(data, per_line=True) == text
    assert every_way(data[-3:], per_line=True) != "уж\n"


def test_records_keep_what_was_learnt():
    stage = Sender().stage
    assert drain(stage, encoded(CHINESE[:-1], "gbk") + b"\xd6").decode() == CHINESE[:-1] + "\ufffd"
    assert drain(stage, encoded("系统", "gbk")).decode() == "系统"


@pytest.mark.parametrize("among", [None, "utf-8,windows-1250"])
def test_a_short_legacy_line_is_not_taken_for_damage_once_a_stream_has_mixed(among):
    sender = Sender(among)
    for text, label in [(POLISH, "windows-1250"), (POLISH, "utf-8"), ("ć\n", "windows-1250")]:
        assert sender.send(encoded(text, label)) + sender.wait(1) == text


def test_a_list_is_kept_to():
    assert every_way(b"\xb9\n", among="utf-8,windows-1250") == "ą\n"
    assert every_way(encoded("系统\n", "gbk"), among="gbk,big5") == "系统\n"
    assert every_way(encoded("Hi\n", "cp500"), among="cp500,utf-16le") == "Hi\n"
    assert every_way(b'\x1b$B$"\x1b(B', among="gbk,big5") == '\x1b$B$"\x1b(B'


def test_clear_utf8_passes_though_a_list_lacks_it():
    assert every_way(JAPANESE.encode(), among="shift_jis,euc-jp") == JAPANESE


@pytest.mark.parametrize("before", ["", JAPANESE])
@pytest.mark.parametrize("at", [0, 3, 30])
def test_one_damaged_byte_of_utf8_costs_one_character(before, at):
    line = JAPANESE.encode()
    expected = before + line[:at].decode() + "\ufffd" + line[at:].decode()
    assert every_way(before.encode() + line[:at] + b"\xfe" + line[at:]) == expected


@pytest.mark.parametrize("run", [" " * 100, " " * 126, "-" * 80, "\t" * 64], ids=len)
@pytest.mark.parametrize("label", ["cp1251", "utf-16-le", "utf-16-be", "utf-32-be"])
def test_a_long_indent_or_rule_does_not_decide_the_width_or_the_byte_order(run, label):
    assert every_way((run + RUSSIAN).encode(label)) == run + RUSSIAN


def test_a_padded_letter_after_stx_is_not_utf32():
    assert every_way(b"\x02B\0\0\x03") == "\x02B\0\0\x03"


def test_a_rule_after_stx_is_not_utf16():
    text = "\x02" + "=" * 120 + RUSSIAN
    assert every_way(text.encode("cp1251")) == text


@pytest.mark.parametrize(
    ("rest", "end"), [(b"\xd0\xce\xc4", 2), (b" \xce\xc4", 1), (b"\n", 1), (b"0\x81 ", 3)]
)
def test_a_byte_that_has_left_in_another_charset_takes_no_space_or_line_end_with_it(rest, end):
    assert _end_of_character(b"\xd6" + rest, 1, lookup("gbk")) == end


@pytest.mark.parametrize("at", range(126, 141, 3))
def test_damage_late_in_a_long_utf8_record_is_not_read_in_the_senders_legacy_charset(at):
    line = (JAPANESE.strip() * 4).encode()
    damaged = line[:at] + line[at + 1 :]
    assert every_way(CHINESE.encode("gbk") + damaged) == CHINESE + damaged.decode(errors="replace")


@pytest.mark.parametrize(
    ("policy", "rest"), [("replace", "\ufffd\nok"), ("escape", "\\xff\nok"), ("close", "")]
)
def test_a_fault_follows_the_policy_and_is_logged_at_its_offset(policy, rest):
    data, sender = encoded(KOREAN * 2 + KOREAN[:-1], "euc-kr"), Sender(policy=Policy(policy))
    sender.send(data + b"\xff\nok")
    assert sender.end() == KOREAN * 2 + KOREAN[:-1] + rest
    assert (sender.stats.invalid, sender.stats.first_invalid) == (1, ("EUC-KR", len(data), b"\xff"))


def test_verdicts_are_noted_when_the_charset_changes():
    sender = Sender()
    sender.send(stream(("plain\n", "ascii"), (RUSSIAN * 3, "koi8-r"), (RUSSIAN * 2, "utf-8"))[0])
    assert set(sender.stats.detected) == {lookup("koi8-r"), UTF_8}


@pytest.mark.parametrize(
    "data", [b"login: ", b"ok\n", b"\x1b[2J", "café au lait\n".encode(), encoded(GREEK, "cp737")]
)
def test_what_is_clear_is_not_held(data):
    sender = Sender()
    assert sender.send(data) and sender.deadline is None


def test_a_prompt_leaves_after_the_hold():
    sender = Sender(hold=0.5)
    assert sender.send(encoded("Name (Пётр): ", "koi8-r")) == "Name ("
    assert sender.wait(0.49) == ""
    assert sender.wait(0.02) == "Пётр): "


def test_an_abort_decides_at_once():
    sender = Sender()
    sender.send(encoded("Ваше имя? ", "ibm866"))
    assert sender.abort() == "Ваше имя? "


def test_an_abort_delivers_no_half_character():
    sender = Sender()
    sender.send(encoded(CHINESE, "gbk")[:13])
    assert (sender.abort(), sender.stats.invalid) == (CHINESE[:6], 0)


@pytest.mark.parametrize("data", [b"\xb0\xd8\xc4", b"caf\xe9", b"\xd6\xd0\xce", b"\x1b$"])
def test_nothing_waits_past_the_limit_in_a_stream_that_has_not_settled(data):
    sender = Sender()
    sender.send(data)
    sender.wait(2)
    assert (sender.stream.pending, sender.deadline) == (0, None)


@pytest.mark.parametrize("label", ["utf-8", "gb18030", "utf-16le"])
@pytest.mark.parametrize("cut", [1, 7])
def test_silence_does_not_cut_a_character(label, cut):
    sender, data = (
        Sender(),
        CHINESE.encode(label) if label != "utf-16le" else f"\ufeff{CHINESE}".encode(label),
    )
    sender.send(data[:cut])
    sender.wait(1.9)
    sender.send(data[cut:])
    assert sender.end() == CHINESE


def test_what_only_seemed_half_a_character_leaves_after_two_seconds():
    sender = Sender()
    sender.send(b"un caf\xe9")
    sender.wait(2)
    assert sender.text == "un café"


@pytest.mark.parametrize("label", ["utf-8", "gbk", "iso-2022-jp"])
def test_once_settled_half_a_character_waits_on(label):
    sender, text = Sender(), JAPANESE * 2 if label != "gbk" else CHINESE * 2 + "系统正在启动\n"
    data = encoded(text, label)
    cut = data.rindex(b"\n", 0, -1) + (5 if label == "iso-2022-jp" else 2)
    sender.send(data[:cut])
    sender.wait(3600)
    sender.send(data[cut:])
    assert sender.end() == text


def test_once_settled_a_prompt_is_not_held():
    sender = Sender()
    sender.send(encoded(RUSSIAN, "windows-1251"))
    assert sender.send(encoded("Ваш выбор: ", "windows-1251")) == "Ваш выбор: "


def test_a_lone_escape_leaves_after_the_hold():
    sender = Sender()
    assert sender.send(b"menu\x1b") == "menu"
    assert sender.wait(0.25) == "\x1b"


def test_a_thin_guess_is_provisional_and_is_corrected():
    sender = Sender()
    for _ in range(20):
        sender.send(b"21\xb0C\n")
        sender.wait(1)
    assert sender.stage.charset is None
    assert sender.send(b"22\xb0C\n") == "22°C\n"
    assert sender.send(encoded(RUSSIAN, "windows-1251")) == RUSSIAN
    assert sender.stage.charset is lookup("windows-1251")


@pytest.mark.parametrize("label", ["windows-874", "windows-1256"])
def test_a_legacy_line_after_a_utf8_one_is_judged_with_its_own_start(label):
    lines = {
        "windows-874": ["ขอบคุณที่ใช้บริการของเรา กรุณาตรวจสอบรายการ\n", "สินค้าจะจัดส่งภายในสามวันทำการหลังชำระเงิน\n"],
        "windows-1256": ["تم استلام طلبك بنجاح وهو قيد المراجعة\n", "سيتم شحن البضاعة خلال ثلاثة أيام عمل\n"],
    }[label]
    data, text = stream((lines[0], label), (lines[0], "utf-8"), (lines[1], label))
    assert every_way(data) == text


def test_after_a_silence_a_change_of_charset_costs_one_line_however_long_the_stream_was():
    sender, line = Sender(), RUSSIAN.rstrip() + "\n"
    sender.send(encoded(line * 3000, "windows-1251"))
    sender.wait(2)
    assert sender.send(encoded(line * 5, "koi8-r")).endswith(line * 4)


@given(st.lists(st.sampled_from(CASES), max_size=6), st.sampled_from(["", "\r\n", "\nok"]))
def test_whole_messages_are_each_read_in_their_own_charset(cases, ending):
    reader = Detecting(DecodeOptions(scope=Scope.MESSAGE), Stats(), Prior())
    for sentence, charset in cases:
        text = f"<14>till: {sentence.strip()}{ending}"
        assert drain(reader, charset.encode(text)) == text.encode()


@pytest.mark.parametrize("lines", [1, 5])
def test_utf8_that_is_cut_inside_a_character_gains_no_letter(lines):
    text = "Müller Käse\n" * lines + "M"
    assert every_way(text.encode() + b"\xc3") == text + "\ufffd"


@pytest.mark.parametrize("end", [b";ok\n", b"] ok\n", b" ok\n", b"\n"])
@pytest.mark.parametrize(
    ("field", "lost"),
    [("Anna Ö", 1), ("iPhone 15 с", 1), ("iPhone15北", 2), ("7 서", 1), ("北", 2), ("Α", 1)],
)
def test_a_field_that_is_cut_in_its_first_letter_is_a_fault(field, lost, end):
    before = "Österreich Москва, 北京市朝阳区 서울특별시 Αθήνα\n".encode()
    data = before + b"9;" + field.encode()[:-lost] + end
    assert every_way(data) == data.decode(errors="replace")


@pytest.mark.parametrize(
    ("text", "label", "among"),
    [
        ("2;FACTURĂ NOUĂ;3\n", "cp1250", None),
        ("1;AMANHÃ CEDO;3\n", "cp1252", None),
        ("la porta è aperta\n", "cp1252", None),
        ("1;IRMÃ;3\n", "cp1252", "utf-8,cp1252"),
    ],
)
def test_a_legacy_line_after_utf8_is_not_taken_for_a_cut_one(text, label, among):
    data, expected = stream(("1;José Müller;Köln;北京市朝阳区\n", "utf-8"), (text, label))
    assert every_way(data, among=among) == expected


def test_a_pair_that_is_valid_by_chance_does_not_make_a_legacy_word_cut_utf8():
    assert every_way("NAVYMÝŠLENÝ\n".encode("cp1250")) == "NAVYMÝŠLENÝ\n"
    assert every_way("Müller;M".encode() + b"\xc3\n") == "Müller;M\ufffd\n"


def test_iso_2022_jp_with_a_sites_table_still_agrees_with_ascii():
    assert with_table(lookup("iso-2022-jp"), "0x7521 0x20BB7").keeps_ascii


@pytest.mark.parametrize(
    ("text", "cut"), [("José\n", 4), ("山田\n", 2), ("Иван\n", 1), ("Müller\n", 2), ("\ufeffa", 2)]
)
def test_the_start_of_a_utf8_character_waits_for_ten_seconds(text, cut):
    sender = Sender()
    sender.send(text.encode()[:cut])
    sender.wait(9.9)
    sender.send(text.encode()[cut:])
    assert sender.end() == text.removeprefix("\ufeff")

    sender = Sender()
    sender.send(text.encode()[:cut])
    sender.wait(10)
    assert (sender.stream.pending, sender.deadline) == (0, None)


def test_what_one_full_hold_has_said_counts_in_the_next():
    """Alone, шт reads as well in Hebrew."""
    rows = [f"{n},sku{n},12 {'кг' if n < 600 else 'шт'}\n" for n in range(1200)]
    data, text = stream(("".join(rows), "cp1251"))
    assert every_way(data) == text


@pytest.mark.parametrize(
    ("names", "codec"),
    [
        ("Mohács Cegléd Salgótarján Orosháza Vác Jászberény Gyöngyös Győr", "cp1250"),
        ("Mohács Cegléd Salgótarján Orosháza Vác Jászberény Gyöngyös Mezőkövesd", "iso8859_2"),
        ("Afghánistán Albánie Americká Arménie Austrálie Bangladéš Bhútán Bouvetův", "cp1250"),
        ("Кременчук Полтава Одеса Тернопіль Італія", "cp1125"),
        ("Belém Niterói Jundiaí Macapá Marabá Itajaí Camões Eleições", "cp1252"),
    ],
)
def test_names_that_sisters_read_alike_do_not_choose_between_them(names, codec):
    text = "".join(f"{name}\n" for name in names.split())
    assert every_way(text.encode(codec)) == text


@pytest.mark.parametrize(
    ("usual", "odd", "codec"),
    [
        ("RØDGRØD MED FLØDE\nSTEGT FLÆSK\nHVIDKÅL\n", "TEKÏLLA\n", "cp850"),
        ("João Gonçalves\nConceição Simões\nAntônio Araújo\n", "Ágatha\n", "cp850"),
    ],
)
def test_one_odd_value_in_row_after_row_does_not_wear_a_settled_charset_down(usual, odd, codec):
    text = usual * 10 + odd * 8
    sender = Sender()
    for row in text.splitlines(keepends=True):
        sender.send(row.encode(codec))
        sender.wait(1)
    assert sender.end() == text


def test_kana_that_gbk_shares_leave_it_no_weight_once_kanji_have_passed():
    kana = "あけみ さくら ひかり\nかおり ななみ まなみ\n" * 3
    text = kana + "直子 明美 裕子 陽子\n" * 40 + "舞\n" * 400
    assert every_way(text.encode("euc_jp")) == text


@pytest.mark.parametrize(
    "word",
    [
        "SPОRT",
        "TNFα",
        "CONSTANȚA",
        "OʻZBEKISTON",
        "SIMON\u030cA",
        "MƏMMƏDOV",
        "VICENT\u0326IU",
        "Indуk",
        "Кolumbija",
        "Cоca",
    ],
)
def test_a_latin_word_with_a_borrowed_letter_stays_utf8(word):
    assert every_way(f"{word}\n".encode()) == f"{word}\n"


def test_one_kana_among_kanji_is_enough_to_question_gbk():
    row = "1000,豚肉の生姜焼き,913.68\r\n"
    assert every_way(row.encode("euc_jp")) == row


def test_a_list_of_symbols_does_not_turn_a_settled_latin_stream():
    symbols = "".join(f"{number}\t{symbol}\tSIGNE\n" for number, symbol in enumerate("ƒˆŠŒŽ˜šœžŸ"))
    text = f"{FRENCH}\n" * 4 + symbols + f"{FRENCH}\n"
    assert every_way(text.encode("cp1252")) == text
