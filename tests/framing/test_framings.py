"""`--framing`: lengths, marks and fixed widths."""

import struct
import unicodedata
from dataclasses import replace
from functools import reduce
from operator import xor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway import budget
from gateway.charsets import UTF_8, Policy, lookup
from gateway.framing.framer import MAX_RECORD
from gateway.framing.spec import parse_framing
from gateway.protocols import relay_class
from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.telemetry.stats import Reason
from tests.protocols.test_hl7 import UTF8, message
from tests.replay import CLOSE, RESET, Dialogue, packet_sizes, plan, replay
from tests.wire_bytes import text_in

FRAMED = relay_class("framed")
U16 = "length:u16be"
LRC = "delimited:02..03,check=xor"

WRAPPERS = {
    U16: lambda text: struct.pack(">H", len(text)) + text,
    "length:u32le,adjust=-4": lambda text: struct.pack("<I", len(text) + 4) + text,
    "length:decimal7,offset=1,skip=2": lambda text: b"\xe9%07d\xff\x00" % (len(text) + 2) + text,
    "delimited:0d0a": lambda text: text + b"\r\n",
    "delimited:1002..1003": lambda text: b"\x10\x02" + text + b"\x10\x03",
    LRC: lambda text: b"\x02" + text + b"\x03" + bytes([reduce(xor, text, 3)]),
    "delimited:02..03,check=sum": lambda text: b"\x02" + text + b"\x03" + bytes([(sum(text) + 3) % 256]),
}
framings = st.sampled_from(list(WRAPPERS))


def route(framing, *charsets, **options):
    return plan(*charsets, framing=parse_framing(framing), **options)


def framed(framing, *texts):
    return b"".join(map(WRAPPERS[framing], texts))


def carry(options, data, sender=CLIENT):
    return replay(FRAMED, options, [(sender, data), (sender, CLOSE)])


def printable(text):
    return "".join(c for c in text if c >= " ")


@given(framings, st.sampled_from(["gbk", "sjis", "cp1251", "iso-2022-jp"]), st.data(), packet_sizes)
def test_any_records_arrive_right_in_both_directions(framing, label, draw, sizes):
    charset = lookup(label)
    texts = draw.draw(st.lists(text_in(charset).map(printable), max_size=4))
    legacy = [charset.encode(text) for text in texts]
    script = [(CLIENT, framed(framing, *legacy)), (UPSTREAM, framed(framing, *map(str.encode, texts)))]
    dialogue = replay(FRAMED, route(framing, label), script, sizes)
    assert dialogue.got(UPSTREAM) == framed(framing, *(charset.decode(text).encode() for text in legacy))
    assert dialogue.got(CLIENT) == framed(framing, *legacy)


@given(framings, st.integers(0, 60), st.binary(max_size=2), packet_sizes)
def test_mutated_input_gives_sound_frames_or_a_named_refusal(framing, at, mutation, sizes):
    sound = framed(framing, "收据".encode("gbk"), b"", "谢谢 ok".encode("gbk"))
    at %= len(sound)
    script = [(CLIENT, sound[:at] + mutation + sound[at + 1 :]), (CLIENT, CLOSE)]
    dialogue = replay(FRAMED, route(framing, "gbk"), script, sizes)
    assert dialogue.ending(UPSTREAM) is (RESET if dialogue.stats[CLIENT].error else CLOSE)
    # Sound frames of valid UTF-8 pass a second gateway unchanged.
    again = carry(route(framing, "utf-8"), dialogue.got(UPSTREAM))
    assert (again.got(UPSTREAM), again.ending(UPSTREAM)) == (dialogue.got(UPSTREAM), CLOSE)


@pytest.mark.parametrize("framing", list(WRAPPERS)[1:])
def test_a_record_at_the_limit_passes_and_a_larger_one_resets(framing):
    text = "中" * (MAX_RECORD // 2)
    sent = framed(framing, text.encode("gbk"), b"x" * (MAX_RECORD + 1))
    dialogue = Dialogue(FRAMED, route(framing, "gbk")).play([(CLIENT, sent)])
    assert dialogue.events[UPSTREAM] == [framed(framing, text.encode()), RESET]
    assert dialogue.stats[CLIENT].error[0] is Reason.LIMIT


@pytest.mark.parametrize(
    ("framing", "good", "bad", "cause"),
    [
        ("length:u8", b"\2ok", b"\xc8" + "中".encode("gbk") * 100, "no longer fits"),
        ("length:decimal2", b"02ok", b"+2ok", "decimal digits"),
        ("length:u8,skip=2", b"\4..ok", b"\1.", "too small"),
        ("delimited:ad", b"ok\xad", "中".encode("gbk") + b"\xad", "end mark"),
        ("delimited:adad", b"ok\xad\xad", "中".encode("gbk") + b"\xad\xad", "end mark"),
        ("delimited:adad", b"ok\xad\xad", b"x" * 5000 + "中".encode("gbk") + b"\xad\xad", "end mark"),
        ("delimited:02..03", b"\2ok\3", b"\2", "ends inside"),
        ("delimited:0d", b"ok\r", b"cut", "ends inside"),
        ("fixed:2", b"ok", b"c", "ends inside"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_resets_after_the_good_ones(framing, good, bad, cause):
    dialogue = carry(route(framing, "gbk"), good + bad)
    assert dialogue.events == ([RESET], [good, RESET])
    assert cause in dialogue.stats[CLIENT].error[1]


@pytest.mark.parametrize("size", [1, 9000])
def test_under_close_no_part_of_a_damaged_record_leaves(size):
    sent = framed(U16, b"ok", b"a" * size + b"\xff", b"ok")
    dialogue = carry(route(U16, "gbk", on_invalid=Policy.CLOSE), sent)
    assert dialogue.events[UPSTREAM] == [framed(U16, b"ok"), RESET]


def test_a_keep_alive_passes_with_or_without_the_skipped_bytes():
    assert carry(route("length:u8,skip=2", "gbk"), b"\0\2\xff\xfe").got(UPSTREAM) == b"\0\2\xff\xfe"


def test_a_wrong_check_stays_wrong_and_is_reported():
    good = framed(LRC, "中".encode("gbk"))
    bad = good[:-1] + b"\x02"
    dialogue = carry(route(LRC, "gbk"), b"\x05" + bad + b"\x15" + good)
    assert dialogue.events[UPSTREAM] == [b"\x05" + bad + b"\x15" + framed(LRC, "中".encode()), CLOSE]
    assert dialogue.stats[CLIENT].warnings == 1 and "check" in dialogue.stats[CLIENT].last_warning


def test_half_a_start_mark_passes_after_a_silence_and_still_starts_its_record():
    dialogue = Dialogue(FRAMED, route("delimited:1002..1003", "gbk")).play([(CLIENT, b"\x10"), 3])
    assert dialogue.got(UPSTREAM) == b"\x10"
    dialogue.send(CLIENT, b"\x02\xd6\xd0\x10\x03")
    assert dialogue.got(UPSTREAM) == framed("delimited:1002..1003", "中".encode())


def test_each_detected_record_is_judged_alone_and_leaves_at_once():
    texts = {"gbk": "打印机缺纸，请添加纸张", "cp1251": "Закончилась бумага", "utf-16": "Zürich"}
    dialogue = Dialogue(FRAMED, route(U16))
    for codec, text in texts.items():
        dialogue.send(CLIENT, framed(U16, text.encode(codec)))
        assert dialogue.got(UPSTREAM).endswith(framed(U16, text.encode()))


def test_under_a_utf_label_each_record_may_have_its_own_bom():
    sent = [b"\xff\xfe\xe9\x00", b"\xe9\x00", UTF_8.bom + "é".encode(), b"\xfe\xff\x00\xe9"]
    script = [(CLIENT, framed(U16, *sent)), (UPSTREAM, framed(U16, *["\ufeffé".encode()] * 2))]
    dialogue = replay(FRAMED, route(U16, "utf-16"), script)
    assert dialogue.got(UPSTREAM) == framed(U16, *["é".encode()] * 4)
    assert dialogue.got(CLIENT) == framed(U16, b"\x00\xe9", b"\x00\xe9")


def document(label, text, codec):
    return f'<?xml version="1.0" encoding="{label}"?><n>{text}</n>'.encode(codec)


@pytest.mark.parametrize("text", ["Plzeň", "Plzeň " * 2000], ids=["short", "long"])
@pytest.mark.parametrize(
    ("named", "label"), [("auto", "iso-8859-2"), ("gbk", "iso-8859-2"), ("utf-16", "utf-16")]
)
def test_an_xml_declaration_is_obeyed_and_rewritten(named, label, text):
    dialogue = Dialogue(FRAMED, route(U16, named)).play([(CLIENT, framed(U16, document(label, text, label)))])
    assert dialogue.got(UPSTREAM) == framed(U16, document("utf-8", text, "utf-8"))


@pytest.mark.parametrize("label", ["utf-8", "iso-8859-2"])
def test_an_xml_declaration_is_rewritten_on_the_way_back(label):
    dialogue = carry(route(U16, "cp1250"), framed(U16, document(label, "Šárka", label)), UPSTREAM)
    assert dialogue.got(CLIENT) == framed(U16, document("windows-1250", "Šárka", "cp1250"))


@pytest.mark.parametrize("text", ["Jörg", "Jörg " * 2000], ids=["short", "long"])
def test_the_way_back_composes_what_it_could_not_encode(text):
    dialogue = carry(route(U16, "latin1"), framed(U16, unicodedata.normalize("NFD", text).encode()), UPSTREAM)
    assert dialogue.got(CLIENT) == framed(U16, text.encode("latin-1"))


def test_replies_are_encoded_into_a_detected_charset_if_the_route_asks():
    text = "В принтере закончилась бумага, замените рулон и повторите печать чека"
    script = [(CLIENT, framed(U16, text.encode("cp1251"))), (UPSTREAM, framed(U16, "да".encode()))]
    dialogue = replay(FRAMED, route(U16, "auto", encode_back=True), script)
    assert dialogue.got(CLIENT) == framed(U16, "да".encode("cp1251"))


def test_an_unfinished_record_counts_towards_the_budget(monkeypatch):
    monkeypatch.setattr(budget.PROCESS, "free", 1 << 16)
    dialogue = Dialogue(FRAMED, route(LRC, "gbk")).play([(CLIENT, b"\x02" + b"x" * MAX_RECORD)])
    dialogue.relay.closed()
    assert (dialogue.ending(CLIENT), dialogue.stats[CLIENT].error[0]) == (RESET, Reason.LIMIT)
    assert budget.PROCESS.free == 1 << 16


@given(st.sampled_from(["sjis", "cp037", "cp930"]), st.data(), packet_sizes)
def test_columns_keep_their_offsets_in_both_directions(label, draw, sizes):
    charset = lookup(label)
    values = st.text("A1 éｱ山田" if label != "cp037" else "A1 é", max_size=3)
    values = values.filter(lambda value: charset.decode(charset.encode(value)) == value)
    columns = sum(draw.draw(st.lists(st.tuples(values, values), max_size=3)), ())
    legacy = b"".join(charset.encode(value).ljust(12, charset.encode(" ")) for value in columns)
    modern = "".join(value.ljust(12) for value in columns).encode()
    dialogue = replay(FRAMED, route("fixed:12,12", label), [(CLIENT, legacy), (UPSTREAM, modern)], sizes)
    assert (dialogue.got(UPSTREAM), dialogue.got(CLIENT)) == (modern, legacy)


def test_a_column_that_is_padded_with_nul_stays_so():
    legacy, modern = "山田".encode("cp932") + b"\0" * 6 + b"A ", "山田".encode() + b"\0" * 8 + b"A "
    dialogue = replay(FRAMED, route("fixed:10,2", "sjis"), [(CLIENT, legacy), (UPSTREAM, modern)])
    assert (dialogue.got(UPSTREAM), dialogue.got(CLIENT)) == (modern, legacy)


def test_half_a_character_does_not_swallow_the_next_column():
    dialogue = carry(route("fixed:3,2", "sjis"), "山田".encode("cp932")[:3] + b"AB")
    assert dialogue.got(UPSTREAM) == "山\ufffd AB".encode()


def test_a_wide_column_is_converted_in_both_directions():
    legacy = ("山" * 3000).encode("cp932").ljust(9000) + b"\n"
    modern = (("山" * 3000).ljust(9000) + "\n").encode()
    dialogue = Dialogue(FRAMED, route("fixed:9000,1", "sjis")).play([(CLIENT, legacy), (UPSTREAM, modern)])
    assert (dialogue.got(UPSTREAM), dialogue.got(CLIENT)) == (modern, legacy)


def test_a_column_that_overflows_is_named_and_a_bom_is_no_character():
    dialogue = carry(route("fixed:1,3", "sjis"), "\ufeff1山  2山田 ".encode(), UPSTREAM)
    assert dialogue.events[CLIENT] == ["1山 ".encode("cp932"), RESET]
    assert "column 2" in dialogue.stats[UPSTREAM].error[1]


def test_detected_columns_share_one_verdict_and_replies_pass_untouched():
    row = "Смирнова    Екатерина   Я\n"
    script = [(CLIENT, row.encode("koi8-r")), (UPSTREAM, "да".encode())]
    dialogue = replay(FRAMED, route("fixed:12,12,1,1", "auto"), script)
    assert (dialogue.got(UPSTREAM), dialogue.got(CLIENT)) == (row.encode(), "да".encode())
    assert dialogue.stats[CLIENT].charset is lookup("koi8-r")


def test_replies_are_encoded_into_columns_of_the_detected_charset_if_asked():
    legacy, modern = "Смирнова    Екатерина   \n".encode("koi8-r"), "Смирнова    Екатерина   \n".encode()
    options = replace(route("fixed:12,12,1", "auto"), encode_back=True)
    dialogue = replay(FRAMED, options, [(UPSTREAM, modern), (CLIENT, legacy), (UPSTREAM, modern)])
    assert dialogue.got(CLIENT) == modern + legacy


def test_a_character_that_was_cut_to_fit_does_not_change_the_verdict():
    rows = [row.encode("cp949")[:11].ljust(11) for row in ("서울특별시", "우리은행", "10392;구좌읍")]
    dialogue = carry(route("fixed:11", "auto"), b"".join(rows))
    assert dialogue.got(UPSTREAM).decode().split() == ["서울특별시", "우리은행", "10392;구좌\ufffd"]


def test_a_last_letter_is_not_taken_for_half_a_character_of_an_earlier_charset():
    dialogue = carry(route("fixed:10", "auto"), "Västerås".encode() + "Skellefteå".encode("cp1252"))
    assert dialogue.got(UPSTREAM).decode() == "Västerås  Skellefteå"


@pytest.mark.parametrize("text", [*WRAPPERS, "fixed:4,10,2"])
def test_a_spec_gives_its_option_back(text):
    assert str(parse_framing(text)) == text
    assert parse_framing(text.upper().replace(",", ", ")) == parse_framing(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lines", "expected length:TYPE"),
        ("length:decimal11", "no type of length"),
        ("length:u8,ofset=2", "'ofset' is not a setting"),
        ("length:u8,skip=1,skip=1", "twice"),
        ("length:u8,offset=-1", "offset must be"),
        ("delimited:0x0d", "not a mark"),
        ("delimited:..03", "not a mark"),
        ("delimited:03,check=xor", "needs a start mark"),
        ("delimited:02..03,check=crc", "xor or sum"),
        ("fixed:4,0", "width must be"),
        ("fixed:1048576,1", "1 MiB"),
    ],
)
def test_a_wrong_spec_names_its_fault(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_framing(text)


@given(
    st.sampled_from([("sjis", "ポ鋼"), ("gbk", "東億"), ("big5", "院四"), ("iso-2022-jp", "日髙")]),
    st.sampled_from(["delimited:7c", "delimited:02..7c,check=sum"]),
    st.data(),
    packet_sizes,
)
def test_a_mark_inside_a_character_is_text(case, framing, draw, sizes):
    def records(encode):
        ended = [encode(text) + b"|" for text in texts]
        return b"".join(b"\2%s%c" % (each, sum(each) % 256) if "check" in framing else each for each in ended)

    label, letters = case
    assert b"|" in lookup(label).encode(letters)
    texts = draw.draw(st.lists(st.text(f"{letters}a中", max_size=5), max_size=4))
    legacy, modern = records(lookup(label).encode), records(str.encode)
    dialogue = replay(FRAMED, route(framing, label), [(CLIENT, legacy), (UPSTREAM, modern)], sizes)
    assert (dialogue.got(UPSTREAM), dialogue.got(CLIENT)) == (modern, legacy)


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("本日のレポートです|ポイント|", "cp932"),
        ("Un café|Le thé|", "cp1252"),
        ("Смена закрыта|Да|", "cp1251"),
    ],
)
def test_and_so_it_is_in_a_detected_charset(text, codec):
    assert carry(route("delimited:7c", "auto"), text.encode(codec)).got(UPSTREAM) == text.encode()


@pytest.mark.parametrize(
    ("text", "codec"), [("Смена закрыта]Б]", "cp866"), ("福容大飯店歡迎光臨|院|", "cp950")]
)
def test_earlier_records_say_whether_a_mark_is_in_a_character_and_so_it_is_in_replies(text, codec):
    options = route(f"delimited:{ord(text[-1]):02x}", "auto", encode_back=True)
    dialogue = replay(FRAMED, options, [(CLIENT, text.encode(codec)), (UPSTREAM, text.encode())])
    assert (dialogue.got(UPSTREAM), dialogue.got(CLIENT)) == (text.encode(), text.encode(codec))


@pytest.mark.parametrize("unfinished", [b"", b"ab"])
def test_after_a_reload_a_mark_is_looked_for_in_the_new_charset(unfinished):
    dialogue = Dialogue(FRAMED, route("delimited:7c", "cp1252"))
    relay = dialogue.relay
    dialogue.send(CLIENT, b"a|" + unfinished)
    assert relay.reconfigure(route("delimited:7c", "sjis"), relay.client, 0.0, CLIENT)
    dialogue.play([(CLIENT, "ポ|".encode("cp932")), (UPSTREAM, "ポ|".encode())])
    assert dialogue.got(UPSTREAM) == b"a|" + unfinished + "ポ|".encode()
    assert dialogue.got(CLIENT) == "ポ|".encode("cp932")


@pytest.mark.parametrize("named", ["auto", "cp1250"])
def test_a_bom_before_an_xml_declaration_outranks_the_named_charset(named):
    text = document("utf-8", "Šárka", "utf-8")
    dialogue = carry(route(U16, named, encode_back=True), framed(U16, b"\xef\xbb\xbf" + text) * 2)
    assert dialogue.got(UPSTREAM) == framed(U16, text) * 2


@pytest.mark.parametrize("mark", ";|")
def test_a_mark_inside_detected_iso_2022_jp_is_text(mark):
    text = f"山田です{mark}日本{mark}"
    dialogue = carry(route(f"delimited:{ord(mark):02x}", "auto"), text.encode("iso2022_jp"))
    assert dialogue.got(UPSTREAM) == text.encode()


def test_a_record_that_is_sent_again_after_losing_its_end_is_converted():
    good = framed(LRC, "中".encode("gbk"))
    dialogue = carry(route(LRC, "gbk"), good[:-2] + good)
    assert dialogue.events[UPSTREAM] == [good[:-2] + framed(LRC, "中".encode()), CLOSE]
    assert dialogue.stats[CLIENT].warnings == 1


@pytest.mark.parametrize(
    ("between", "is_text"), [(b"\x06\x1b@\r\n", False), (b"\xd6", True), (b"\x1b$B", True)]
)
def test_text_between_records_passes_with_a_warning(between, is_text):
    dialogue = Dialogue(FRAMED, route(LRC, "gbk")).play([(CLIENT, between)])
    assert (dialogue.got(UPSTREAM), dialogue.stats[CLIENT].warnings) == (between, is_text)


@pytest.mark.parametrize("framing", [LRC, "delimited:02..03,check=sum"])
def test_a_check_that_was_not_named_is_a_warning_and_an_answer_is_not(framing):
    texts = ["张三".encode("gbk"), "李四 12".encode("gbk")]
    checked = carry(route("delimited:02..03", "gbk"), framed(framing, *texts))
    assert "check=" in checked.stats[CLIENT].last_warning
    answered = carry(route("delimited:02..03", "gbk"), b"".join(b"\x02%s\x03OK" % text for text in texts))
    assert answered.stats[CLIENT].warnings == 0
    assert carry(route("delimited:02..03", "gbk"), b"\x0205\x03\x06" * 3).stats[CLIENT].warnings == 0


@pytest.mark.parametrize("last", [b"\xd6\xd0" * 30000, b"\xff", b"a" * 2000 + b"\xff"], ids=len)
def test_a_record_that_is_refused_counts_as_undelivered(last):
    dialogue = Dialogue(FRAMED, route(U16, "gbk", on_invalid=Policy.CLOSE))
    dialogue.play([(CLIENT, framed(U16, b"ok", last))])
    assert dialogue.relay.pending(CLIENT) == len(last)


def test_a_short_record_that_outgrows_its_length_counts_as_undelivered():
    assert carry(route("length:u8", "gbk"), b"\xc8" + b"\xd6\xd0" * 100).relay.pending(CLIENT) == 200


def test_replies_that_cannot_be_followed_do_not_keep_a_reload_from_the_records():
    dialogue = Dialogue(FRAMED, route(U16, "auto")).play([(UPSTREAM, b"\0\2o")])
    relay = dialogue.relay
    assert relay.reconfigure(route(U16, "cp1250"), relay.client, 0.0, CLIENT)
    dialogue.play([(UPSTREAM, b"k"), (CLIENT, framed(U16, b"\xb3"))])
    assert (dialogue.got(UPSTREAM), dialogue.got(CLIENT)) == (framed(U16, "ł".encode()), framed(U16, b"ok"))
    assert "until it reconnects" in dialogue.stats[UPSTREAM].last_warning


@pytest.mark.parametrize("named", [None, "cp1251"])
@pytest.mark.parametrize("framing", [U16, LRC])
@pytest.mark.parametrize("before", ["", "\x0b", "FHS|^~\\&\rBHS|^~\\&\r"])
def test_hl7_is_read_by_its_label_and_answered_under_it(before, framing, named):
    sent = (before + message("8859/2", "Jaroš")).encode("iso8859-2")
    reply = message(UTF8, "š", answers="1").encode()
    script = [(CLIENT, framed(framing, sent)), (UPSTREAM, framed(framing, reply))]
    dialogue = replay(FRAMED, route(framing, named), script)
    assert dialogue.got(UPSTREAM) == framed(framing, (before + message(UTF8, "Jaroš")).encode())
    assert dialogue.got(CLIENT) == framed(framing, message("8859/2", "š", answers="1").encode("iso8859-2"))


def test_hl7_whose_segments_are_the_records_is_relabelled():
    dialogue = carry(route("delimited:0d", "cp1250"), message("8859/2", "Müller").encode("cp1250"))
    assert dialogue.got(UPSTREAM) == message(UTF8, "Müller").encode()


@pytest.mark.parametrize(
    ("named", "bom", "codec"),
    [("utf-16", "", "utf-16-le"), ("utf-16", "\ufeff", "utf-16-be"), ("auto", "\ufeff", "utf-16-le")],
)
def test_hl7_in_utf16_is_relabelled(named, bom, codec):
    dialogue = carry(route(U16, named), framed(U16, (bom + message("UNICODE UTF-16", "š")).encode(codec)))
    assert dialogue.got(UPSTREAM) == framed(U16, message(UTF8, "š").encode())


@pytest.mark.parametrize("codec", ["cp037", "cp500"])
def test_hl7_in_ebcdic_is_relabelled(codec):
    dialogue = carry(
        route(U16, codec), framed(U16, message("8859/1", "é").encode(codec), "MSH,é".encode(codec))
    )
    assert dialogue.got(UPSTREAM) == framed(U16, message(UTF8, "é").encode(), "MSH,é".encode())


def test_a_character_survives_the_steps_of_a_long_document_on_the_way_back():
    framing, text = "delimited:0d0a", "x" + "Ш" * 70_000
    script = [(UPSTREAM, framed(framing, document("utf-8", text, "utf-8")))]
    dialogue = Dialogue(FRAMED, route(framing, "cp1251")).play(script)
    assert dialogue.got(CLIENT) == framed(framing, document("windows-1251", text, "cp1251"))


@pytest.mark.parametrize("text", ["MSH|é|7", 'MSH,"é"', "MSH,,,,é", 'MSH,"",é', "MSH-2 é" * 900], ids=len)
def test_a_record_that_only_starts_like_hl7_gets_no_label(text):
    dialogue = carry(route(U16, "cp1252"), framed(U16, text.encode("cp1252")))
    assert dialogue.got(UPSTREAM) == framed(U16, text.encode())


@pytest.mark.parametrize("framing", [U16, "delimited:0d0a", "fixed:4"])
@pytest.mark.parametrize("answer", [b"\x06", b"OK"])
def test_an_answer_that_lacks_the_framing_is_logged_as_waiting(framing, answer):
    dialogue = Dialogue(FRAMED, route(framing, "gbk")).play([(UPSTREAM, answer), 1])
    assert not dialogue.stats[UPSTREAM].notices
    dialogue.wait(30)
    assert (dialogue.got(CLIENT), len(dialogue.stats[UPSTREAM].notices)) == (b"", 1)
