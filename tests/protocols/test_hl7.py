from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway import budget
from gateway.charsets import UTF_8, Policy, lookup
from gateway.framing.converter import PIECE
from gateway.framing.framer import FramingError, Record
from gateway.protocols import relay_class
from gateway.protocols.hl7.framers import MAX_BLOCK, BlockFramer
from gateway.protocols.hl7.relay import BareHl7Relay
from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.telemetry.stats import Reason
from tests.replay import CLOSE, RESET, Dialogue, packet_sizes, plan, replay
from tests.wire_bytes import awkward_bytes

HL7 = relay_class("hl7")
UTF8 = "UNICODE UTF-8"
ISO_2022 = "ISO 2022-1994"
#: MSH-18, MSH-20, Python's codec, and some letters. Those of the double-byte charsets hold delimiters' bytes.
LABELS = [
    ("8859/1", "", "latin-1", "Müller"),
    ("8859/4", "", "iso8859-4", "Kalniņš"),
    ("8859/9", "", "iso8859-9", "Işık"),
    ("windows-1251", "", "cp1251", "Смирнова"),
    ("gb18030-2000", "", "gb18030", "東院"),
    ("BIG-5", "", "big5", "醫院許四"),
    ("ks x1001", "", "euc-kr", "김민수"),
    ("Shift_JIS", "", "cp932", "表ソポ"),
    ("~ISO IR87", ISO_2022, "iso2022_jp", "日本病院"),
    ("ASCII~ISO IR87~ISO IR159", ISO_2022, "iso2022_jp_1", "森鷗外日"),
]


def message(label="", text="Doe", *, facility="LAB", control="1", switching="", answers=None):
    fields = ["MSH", "^~\\&", "APP", facility, "", "", "20260102", "", "ADT^A01", control, "P", "2.5"]
    header = "|".join([*fields, "", "", "", "", "", label, "", switching]).rstrip("|")
    acknowledgement = f"MSA|AA|{answers}\r" if answers else ""
    return f"{header}\r{acknowledgement}NTE|1||{text}\r"


def block(text, codec="utf-8"):
    return b"\x0b" + text.encode(codec) + b"\x1c\r"


def carry(data, options=None, sender=CLIENT):
    return replay(HL7, options or plan(), [(sender, data)]).got(1 - sender)


@given(st.lists(st.sampled_from(LABELS), max_size=3), st.data(), packet_sizes)
def test_labels_are_obeyed_and_each_reply_goes_back_under_its_own(labels, draw, sizes):
    sent, arrived, replies, returned = [], [], [], []
    for number, (label, switching, codec, letters) in enumerate(labels):
        fields = {"text": letters + "^\\T\\", "facility": draw.draw(st.text(letters, max_size=3))}
        fields["facility"] += letters
        sent.append(block(message(label, switching=switching, control=f"m{number}", **fields), codec))
        arrived.append(block(message(UTF8, control=f"m{number}", **fields)))
        replies.append(block(message(UTF8, answers=f"m{number}", **fields)))
        returned.append(block(message(label, switching=switching, answers=f"m{number}", **fields), codec))
    script = [(CLIENT, b"".join(sent)), (UPSTREAM, b"".join(reversed(replies)))]
    route = draw.draw(st.sampled_from([plan(), plan("auto"), plan("koi8-r")]))
    dialogue = replay(HL7, route, script, sizes)
    assert dialogue.got(UPSTREAM) == b"".join(arrived)
    assert dialogue.got(CLIENT) == b"".join(reversed(returned))


@given(st.sampled_from(LABELS), st.integers(0, 120), awkward_bytes, packet_sizes)
def test_a_mutated_message_gives_a_sound_block_or_a_named_refusal(label, at, mutation, sizes):
    name, switching, codec, letters = label
    sound = message(name, letters, facility=letters, switching=switching).encode(codec)
    mutated = (sound[:at] + mutation + sound[at + 1 :]).replace(b"\x1c", b"")
    dialogue = replay(HL7, plan(), [(CLIENT, b"\x0b" + mutated + b"\x1c\r"), (CLIENT, CLOSE)], sizes)
    if dialogue.stats[CLIENT].error:
        assert dialogue.events[UPSTREAM] == [RESET]
    elif not dialogue.stats[CLIENT].warnings:
        text = dialogue.got(UPSTREAM).decode()
        assert text.startswith("\x0b") and text.index("\x1c\r") == len(text) - 2


@pytest.mark.parametrize(
    ("label", "text", "codec"),
    [
        ("GB 18030-2000", "郑^爽", "gb18030"),  # valid UTF-8, but not clearly so
        ("GB 18030-2000", "郑^爽\rNTE|2||北京市朝阳区", "gb18030"),
        ("8859/1", "Müller^Jörg", "utf-8"),
        ("GB 18030-2000", "北京市朝阳区人民医院", "utf-8"),
        ("UNICODE UTF-8", "Смирнова^Екатерина^Петровна", "cp1251"),
        ("8859/1", "5 €", "cp1252"),
        ("8859/2", "Doe", "ascii"),
        ("ASCII", "Смирнова^Екатерина", "koi8-r"),
        ("UNICODE UTF-16", "Müller", "utf-8"),
        ("made up", "Müller", "utf-8"),
        ("", "山本^愛", "iso2022_jp"),
    ],
)
def test_what_leaves_is_utf8_and_says_so(label, text, codec):
    assert carry(block(message(label, text), codec)) == block(message(UTF8, text))


def test_a_route_with_no_upstream_converts_one_way():
    route = replace(plan(), upstream=None)
    assert carry(block(message("8859/2", "š"), "iso8859-2"), route) == block(message(UTF8, "š"))


def test_euc_tw_is_read():
    sent = b"\x0b" + lookup("euc-tw").encode(message("CNS 11643-1992", "許乂")) + b"\x1c\r"
    assert carry(sent) == block(message(UTF8, "許乂"))


def test_the_delimiters_stay_delimiters_in_jis_roman():
    sent = block(message("ISO IR14~ISO IR87", "\x1b$BF|\x1b(J~a\\T\\b", switching=ISO_2022))
    assert carry(sent) == block(message(UTF8, "日~a\\T\\b"))


def test_a_message_may_choose_its_own_delimiters_and_end_its_segments_with_lf():
    def unusual(text):
        return text.replace("|", "#").replace("~", "*").replace("\r", "\n")

    sent = block(unusual(message("~ISO IR87", "日本", switching=ISO_2022)), "iso2022_jp")
    assert carry(sent) == block(unusual(message(UTF8, "日本")))


def test_a_bom_says_utf8_and_is_dropped():
    sent = block("\ufeff" + message("8859/2", "Ż"))
    assert carry(sent, plan("latin1")) == block(message(UTF8, "Ż"))


def test_a_named_host_charset_is_converted_in_both_directions():
    route = plan("cp037")
    assert carry(block(message("", "Jörg"), "cp037"), route) == block(message(UTF8, "Jörg"))
    assert carry(block(message()), route, UPSTREAM) == block(message(), "cp037")


@pytest.mark.parametrize("route", [plan(), plan("sjis"), plan(upstream="utf-8")], ids=["auto", "from", "to"])
def test_what_needs_no_change_keeps_its_bytes(route):
    texts = [message(), message("ASCII"), message("UNICODE", "郑^爽"), "\x06", "\x15", ""]
    sent = b"\r\n\xff".join(map(block, texts))
    assert carry(sent, route) == sent


@pytest.mark.parametrize(
    ("label", "switching", "text"),
    [("8859/1~8859/7", "2.3", "é\\C2D46\\é"), ("8859/1~8859/7", ISO_2022, "é\x1b-Fé")],
)
def test_switching_that_cannot_be_followed_passes_with_a_warning(label, switching, text):
    sent = block(message(label, text, switching=switching), "latin-1")
    dialogue = replay(HL7, plan(), [(CLIENT, sent)])
    assert (dialogue.got(UPSTREAM), dialogue.stats[CLIENT].warnings) == (sent, 1)


@pytest.mark.parametrize("padding", [0, *range(PIECE - 112, PIECE - 88, 2)])
def test_each_message_of_a_batch_has_its_own_label(padding):
    first = "FHS|^~\\&||Plzeň\rBHS|^~\\&\r" + message("{}", "š" + "x" * padding)
    second = message("{}", "Иван") + "BTS|2\rFTS|1\r"
    sent = first.format("8859/2").encode("iso8859-2") + second.format("8859/5").encode("iso8859-5")
    dialogue = Dialogue(HL7, plan()).play([(CLIENT, b"\x0b" + sent + b"\x1c\r")])
    assert dialogue.got(UPSTREAM) == block((first + second).format(UTF8, UTF8))


LATER_HEADERS = ["BHS|^~\\&||Иван\r", "FHS|^~\\&||Иван\rBHS|^~\\&||Пётр\r"]


def two_batches(later_headers):
    """As they are sent, and as they are due."""
    first = "BHS|^~\\&||Plzeň\r" + message("{}", "š") + "BTS|1\r"
    second = later_headers + message("{}", "Иван") + "BTS|1\r"
    sent = first.format("8859/2").encode("iso8859-2") + second.format("8859/5").encode("iso8859-5")
    return sent, (first + second).format(UTF8, UTF8)


@pytest.mark.parametrize("headers", LATER_HEADERS, ids=["batch", "file"])
def test_the_headers_of_a_later_batch_are_read_as_its_first_message_is(headers):
    sent, due = two_batches(headers)
    assert carry(b"\x0b" + sent + b"\x1c\r") == block(due)


@pytest.mark.parametrize("headers", LATER_HEADERS, ids=["batch", "file"])
@given(packet_sizes)
def test_and_so_they_are_in_a_file(headers, sizes):
    sent, due = two_batches(headers)
    dialogue = replay(BareHl7Relay, plan(), [(CLIENT, sent), (CLIENT, CLOSE)], sizes)
    assert dialogue.got(UPSTREAM) == due.encode()


def test_xml_is_read_by_its_declaration():
    document = '<?xml version="1.0" encoding="{}"?><ACK>Plzeň</ACK>'
    assert carry(block(document.format("iso-8859-2"), "iso8859-2")) == block(document.format("utf-8"))


@pytest.mark.parametrize(
    ("named", "label", "switching", "codec", "text", "written"),
    [
        ("latin1", "8859/1", "", "latin-1", "Jo\u0308rg 5 €", "Jörg 5 ?"),
        ("iso-8859-9", "8859/9", "", "iso8859-9", "Işık…", "Işık?"),
        ("sjis", "", "", "cp932", "表¥5", "表￥5"),
        ("iso-2022-jp", "~ISO IR87", ISO_2022, "iso2022_jp", "日^¥^鷗", "日^?^?"),
    ],
)
def test_a_named_side_gets_its_label_and_no_byte_that_would_mislead(
    named, label, switching, codec, text, written
):
    dialogue = replay(HL7, plan(upstream=named), [(CLIENT, block(message(UTF8, text)))])
    assert dialogue.got(UPSTREAM) == block(message(label, written, switching=switching), codec)
    assert dialogue.stats[CLIENT].unencodable == written.count("?")


def test_the_escape_policies_write_no_lone_backslash():
    route = plan("big5", on_invalid=Policy.ESCAPE, on_unencodable=Policy.ESCAPE)
    damaged = block(message("", "\\T\\xab \xff"), "latin-1")
    assert carry(damaged, route) == block(message(UTF8, "\\T\\xab \\E\\xff"))
    assert carry(block(message(UTF8, "ő")), route, UPSTREAM) == block(message("BIG-5", "\\E\\u0151"))


def replies_to(sent, replies, route=None):
    return Dialogue(HL7, route or plan()).play([(CLIENT, sent), (UPSTREAM, replies)]).got(CLIENT)


def test_a_message_may_be_answered_twice_and_in_ascii():
    replies = block(message(answers="1")) + block(message(UTF8, "š", answers="1"))
    expected = block(message("8859/2", answers="1")) + block(message("8859/2", "š", answers="1"), "iso8859-2")
    assert replies_to(block(message("8859/2")), replies) == expected


@pytest.mark.parametrize(
    ("sent", "route"),
    [
        (block(message("8859/2")), plan("auto", reverse="pass")),
        (block(message("8859/2")) + block(message()), plan()),
        (block(message("8859/2", control="2")), plan("auto")),
        (block(message("8859/1", "Müller^Jörg")), plan("latin1")),
        (block(message(UTF8)), plan("sjis")),
    ],
    ids=["reverse pass", "ID used again", "another ID", "label overruled", "UTF-8 sender"],
)
def test_other_replies_stay_in_utf8(sent, route):
    reply = block(message(UTF8, "š", answers="1"))
    assert replies_to(sent, reply, route) == reply


def test_the_last_thousand_unanswered_messages_are_remembered():
    sent = b"".join(block(message("8859/2", control=f"m{number}")) for number in range(1001))
    replies = block(message(answers="m0")) + block(message(answers="m1"))
    assert replies_to(sent, replies) == block(message(answers="m0")) + block(message("8859/2", answers="m1"))


@pytest.mark.parametrize(("label", "switching", "codec", "letters"), [LABELS[0], LABELS[4], LABELS[8]])
def test_characters_survive_the_steps_of_a_long_message(label, switching, codec, letters):
    text = (letters + "x") * 3000
    legacy = block(message(label, text, switching=switching, answers="1"), codec)
    modern = block(message(UTF8, text, answers="1"))
    dialogue = Dialogue(HL7, plan()).play([(CLIENT, legacy), (UPSTREAM, modern)])
    assert (dialogue.got(UPSTREAM), dialogue.got(CLIENT)) == (modern, legacy)


def test_a_message_at_the_limit_passes_and_gives_its_memory_back():
    free = budget.PROCESS.free
    text = "é".rjust(MAX_BLOCK - len(message("8859/1", "")), "Q")
    dialogue = Dialogue(HL7, plan()).play([(CLIENT, block(message("8859/1", text), "latin-1"))])
    assert dialogue.got(UPSTREAM) == block(message(UTF8, text))
    dialogue.relay.closed()
    assert budget.PROCESS.free == free


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (lambda: block(message(text="x" * MAX_BLOCK)), Reason.LIMIT),
        (lambda: block(message(facility="x" * PIECE)), Reason.LIMIT),
        (lambda: block(message())[:-2], Reason.PROTOCOL),
    ],
    ids=["message", "header", "cut"],
)
def test_a_bad_block_resets_after_the_good_ones(bad, reason):
    dialogue = Dialogue(HL7, plan()).play([(CLIENT, block(message()) + bad()), (CLIENT, CLOSE)])
    assert dialogue.events == ([RESET], [block(message()), RESET])
    assert dialogue.stats[CLIENT].error[0] is reason


@pytest.mark.parametrize("late", [b"", b"\r"])
def test_a_block_that_lacks_its_last_cr_leaves_without_it_after_a_silence(late):
    sent, arrived = block(message("8859/2", "š"), "iso8859-2"), block(message(UTF8, "š"))
    assert replay(HL7, plan(), [(CLIENT, sent[:-1]), 3]).got(UPSTREAM) == arrived[:-1]
    dialogue = replay(HL7, plan(), [(CLIENT, sent[:-1]), 3, (CLIENT, late + sent)])
    assert dialogue.got(UPSTREAM) == arrived[:-1] + late + arrived


def test_a_block_that_lacks_its_last_cr_leaves_without_it_at_a_close():
    sent, arrived = block(message("8859/2", "š"), "iso8859-2"), block(message(UTF8, "š"))
    dialogue = replay(HL7, plan(), [(CLIENT, sent[:-1]), (CLIENT, CLOSE)])
    assert (dialogue.events[UPSTREAM], dialogue.stats[CLIENT].error) == ([arrived[:-1], CLOSE], None)


@given(st.sampled_from([b"\n", b"\r\n", b""]), packet_sizes)
def test_blocks_with_another_ending_are_each_read_by_their_label_and_keep_it(ending, sizes):
    sent = [block(message("8859/2", "š"), "iso8859-2"), block(message("8859/5", "Мария"), "iso8859-5")]
    arrived = [block(message(UTF8, "š")), block(message(UTF8, "Мария"))]
    dialogue = Dialogue(HL7, plan())
    dialogue.send(CLIENT, sent[0][:-1] + ending + sent[1][:-1] + b"\n", sizes)
    assert dialogue.got(UPSTREAM) == arrived[0][:-1] + ending + arrived[1][:-1] + b"\n"


@pytest.mark.parametrize(("codec", "last"), [("cp1250", ""), ("utf-16-le", "\r"), ("utf-16-be", "\r")])
def test_1c_and_lf_end_a_block_whose_last_segment_has_no_cr_unless_it_is_utf16(codec, last):
    sent = block(message("", "Müller")[:-1] + last, codec)[:-1] + b"\n"
    assert carry(sent, plan(codec)) == block(message(UTF8, "Müller")[:-1] + last)[:-1] + b"\n"


def test_no_letter_of_utf16_is_taken_for_those_endings():
    dialogue = replay(HL7, plan("utf-16le"), [(CLIENT, block(message("", "ਮਨਜੀਤ"), "utf-16-le"))])
    assert dialogue.got(UPSTREAM) == block(message(UTF8, "ਮਨਜੀਤ"))


def test_a_silence_inside_a_character_of_utf16_ends_no_block():
    first, mark, rest = block(message("", "Мария"), "utf-16-le").partition(b"\x1c")
    dialogue = replay(HL7, plan("utf-16le"), [(CLIENT, first + mark), 3, (CLIENT, rest)])
    assert dialogue.got(UPSTREAM) == block(message(UTF8, "Мария"))


def test_under_close_no_message_of_a_damaged_batch_leaves():
    sent = b"\x0b" + (message() + message(text="\xff")).encode("latin-1") + b"\x1c\r"
    dialogue = replay(HL7, plan("sjis", on_invalid=Policy.CLOSE), [(CLIENT, sent)])
    assert dialogue.events[UPSTREAM] == [RESET]


def test_a_labelled_message_is_repaired_too():
    dialogue = replay(HL7, plan(repair="auto"), [(CLIENT, block(message(UTF8, "MÃ¼ller^JÃ¶rg")))])
    assert dialogue.got(UPSTREAM) == block(message(UTF8, "Müller^Jörg"))
    assert dialogue.stats[CLIENT].charset is UTF_8


def test_text_outside_any_block_passes_with_a_warning():
    sent = message("8859/2", "Jaroš").encode("iso8859-2")
    dialogue = replay(HL7, plan(), [(CLIENT, sent)])
    assert dialogue.got(UPSTREAM) == sent
    assert "outside any MLLP block" in dialogue.stats[CLIENT].last_warning


@given(
    st.lists(st.sampled_from(LABELS), min_size=1, max_size=3),
    st.sampled_from(["\r", "\n", "\r\n"]),
    st.sampled_from(["", "FHS|^~\\&|A\rBHS|^~\\&|A\r"]),
    packet_sizes,
)
def test_bare_messages_are_each_read_by_their_label(labels, line_end, batch, sizes):
    sent = expected = batch.encode()
    for label, switching, codec, letters in labels:
        sent += message(label, f"MSH|{letters}", switching=switching).encode(codec)
        expected += message(UTF8, f"MSH|{letters}").encode()
    sent = sent.replace(b"\r", line_end.encode())
    script = [(CLIENT, sent[:-9]), 60, (CLIENT, sent[-9:]), (CLIENT, CLOSE)]
    dialogue = replay(BareHl7Relay, plan(), script, sizes)
    assert dialogue.got(UPSTREAM) == expected.replace(b"\r", line_end.encode())


@pytest.mark.parametrize(
    ("label", "text", "codec"),
    [
        ("8859/2", "Śląski", "cp1250"),
        ("8859/2", "Jaroš", "cp1250"),
        ("8859/5", "Смирнова – Анна", "cp1251"),
        ("8859/15", "5 €", "cp1252"),
    ],
)
def test_a_c1_control_gives_the_message_to_the_windows_page(label, text, codec):
    dialogue = replay(HL7, plan(), [(CLIENT, block(message(label, text), codec))])
    assert dialogue.got(UPSTREAM) == block(message(UTF8, text))
    assert f"read as {lookup(codec).name}" in dialogue.stats[CLIENT].last_warning


@pytest.mark.parametrize("pieces", [[b"a\x1c\rb"], [b"a\x1c", b"\rb"], [b"a\x1c", b"", b"\r"]])
def test_a_long_block_never_leaves_with_its_end_mark_inside(pieces):
    with pytest.raises(FramingError, match="its own end mark"):
        BlockFramer().wrap_pieces(Record(b"", b"\x0b"), pieces)


def test_a_label_does_not_reach_the_hex_escapes_of_the_next_message():
    sent = block(message("8859/2", "Jaroš"), "iso8859-2") + block(message("", "Иван \\XDF\\"), "cp1251")
    assert carry(sent, plan("cp1251")).endswith(block(message(UTF8, "Иван \\XD0AF\\")))


@pytest.mark.parametrize("kind", [HL7, BareHl7Relay])
@pytest.mark.parametrize("line", ["MSH-2: zachována", "MSH: zvýšen", "MSH/ACTH š", "MSH------ š"])
def test_a_line_of_a_report_that_starts_with_msh_starts_no_message(kind, line):
    wrap = block if kind is HL7 else str.encode
    text = f"MLH-1: ztráta\n{line}\rNTE|2||š"
    script = [(CLIENT, wrap(message("8859/2", text), "iso8859-2")), (CLIENT, CLOSE)]
    assert replay(kind, plan(), script).got(UPSTREAM) == wrap(message(UTF8, text))


def test_a_line_of_a_report_that_starts_with_msa_answers_nothing():
    assert not replay(HL7, plan(), [(CLIENT, block(message(text="Query\nMSA or PSP")))]).relay.is_at_rest()


@pytest.mark.parametrize("before", [" ", "\0", "\r\n\t", "MSH|^~\\&|AP\x0b", "FHS|^~\\&|MSH|St MSH|\r"])
def test_the_header_is_found_after_padding_or_a_false_start(before):
    sent = block(before + message("8859/2", "Jaroš"), "iso8859-2")
    assert carry(sent) == block(before + message(UTF8, "Jaroš"))


@pytest.mark.parametrize(
    ("label", "codec", "text"), [("Shift_JIS", "cp932", "表A "), ("~ISO IR87", "iso2022_jp", "本日 ")]
)
def test_a_backslash_that_is_half_a_character_hides_no_hex_escape(label, codec, text):
    sent = message(label, f"{text}\\X{'山'.encode(codec).hex()}\\")
    assert carry(block(sent, codec)) == block(message(UTF8, f"{text}\\XE5B1B1\\"))


def test_a_reply_is_matched_though_the_receiver_has_trimmed_the_id():
    replies = replies_to(block(message("8859/2", control="7  ")), block(message(UTF8, "š", answers="7")))
    assert replies == block(message("8859/2", "š", answers="7"), "iso8859-2")


@pytest.mark.parametrize("route", [plan(), plan("shift_jis")])
@pytest.mark.parametrize("label", ["", "Shift_JIS"])
def test_half_a_character_neither_opens_nor_hides_a_switch(route, label):
    text = "検査の結果は機能C2024\\.br\\です"
    assert carry(block(message(label, text), "cp932"), route) == block(message(UTF8, text))
    switching = block(message(label, "検査の結果は表A\\C2D46\\です"), "cp932")
    assert carry(switching, route) == switching


def test_a_reload_while_a_message_is_read_does_not_change_the_charset_of_its_reply():
    dialogue = Dialogue(HL7, plan())
    dialogue.blocked = {UPSTREAM}
    dialogue.send(CLIENT, block(message("BIG-5", "醫院檢查報告\rOBX|1|ED|||" + "QUJD" * 16000), "big5"))
    assert dialogue.relay.pull(UPSTREAM, dialogue.now) == b""
    dialogue.relay.reconfigure(plan("windows-1251"), dialogue.relay.client, 0, CLIENT)
    dialogue.blocked = set()
    dialogue.settle()
    dialogue.send(UPSTREAM, block(message(UTF8, "醫院", answers="1")))
    assert dialogue.got(CLIENT) == block(message("BIG-5", "醫院", answers="1"), "big5")


def escaped_bytewise(text, codec):
    names = {ord("|"): b"\\F\\", ord("^"): b"\\S\\", ord("~"): b"\\R\\", ord("\\"): b"\\E\\"}
    return b"".join(names.get(byte, bytes([byte])) for byte in text.encode(codec))


@pytest.mark.parametrize("padding", [0, *range(PIECE - 12, PIECE)])
@pytest.mark.parametrize(
    ("label", "codec", "name"), [("BIG-5", "big5", "許功四醫院"), ("Shift_JIS", "cp932", "タナカミポ表")]
)
def test_a_character_whose_second_byte_was_escaped_is_read_whole(label, codec, name, padding):
    sent = block(message(label, "x" * padding + "@^A"), codec).replace(b"@", escaped_bytewise(name, codec))
    # A block is read only once it is whole, so it is the padding that moves the splits, not the packets.
    dialogue = Dialogue(HL7, plan()).play([(CLIENT, sent)])
    assert dialogue.got(UPSTREAM) == block(message(UTF8, "x" * padding + f"{name}^A"))


@pytest.mark.parametrize("text", ["許E\\T\\", "許F\\.br\\", "許\\E\\", "山\\S\\", "\\H\\山E\\N\\"])
def test_an_escape_after_a_whole_character_stays(text):
    assert carry(block(message("BIG-5", text), "big5")) == block(message(UTF8, text))


@pytest.mark.parametrize("name", ["张三", "林坤"])
def test_a_short_name_that_is_far_from_utf8_overrules_that_label(name):
    text = message(UTF8, f"{name}||19700101|M")
    assert carry(block(text, "gbk")) == block(text)


def test_a_label_that_only_just_beats_the_named_charset_is_reported_as_a_guess():
    sent = block(message("8859/2", "Wąsala^Apolonia"), "cp1250")
    assert replay(HL7, plan(client="cp1250"), [(CLIENT, sent)]).stats[CLIENT].uncertain


@pytest.mark.parametrize(
    "damaged", [b"Thanks \xed\xa0\xbd\xed\xb1\x8d", b"Ivanov^\xd0^\xd0~Petrov^\xd0^\xd0"]
)
def test_damaged_utf8_stays_a_fault_under_its_label(damaged):
    sent = block(message(UTF8, "%s")) % damaged
    assert carry(sent) == sent.decode(errors="replace").encode()
