"""An XML declaration on a plain stream names its document's charset, and goes on being true."""

from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import UTF_8
from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.protocols.text import AutoRelay
from gateway.stream.labels import Relabelling
from gateway.stream.stage import NO_HURRY, Untouched, drain
from gateway.stream.xml import Documents
from tests.replay import CLOSE, Dialogue, packet_sizes, plan, replay, split

NAMES = {"ISO-8859-2": "Dvořák", "koi8-r": "Ян", "Shift_JIS": "表", "windows-1257": "Šiaulių", "UTF-8": "Zoë"}


def document(label, text):
    return f'<?xml version="1.0" encoding="{label}"?><name>{text}</name>'


def carried(route, data, sender=CLIENT, sizes=(3, 1, 7)):
    return replay(AutoRelay, route, [(sender, data), (sender, CLOSE)], sizes).got(1 - sender)


@given(
    st.lists(st.sampled_from(list(NAMES)), min_size=1, max_size=4),
    st.sampled_from(["\n", "\r\n", "\0", "\x03\x02", "", " ", "\n  ", "\n" + " " * 90]),
    st.sampled_from([plan(), plan(client="koi8-r")]),
    packet_sizes,
)
def test_each_document_is_read_by_its_own_declaration(labels, between, route, sizes):
    data = between.encode().join(document(label, NAMES[label]).encode(label) for label in labels)
    text = between.join(document("UTF-8" if label == "UTF-8" else "utf-8", NAMES[label]) for label in labels)
    assert carried(route, data, sizes=sizes).decode() == text


@pytest.mark.parametrize(
    ("label", "codec"), [("UTF-16", "utf-16"), ("UTF-16BE", "utf-16-be"), ("IBM037", "cp037")]
)
def test_a_declaration_that_is_not_ascii_is_rewritten_too(label, codec):
    text = "Zoë has ordered a cup of tea"
    assert carried(plan(), document(label, text).encode(codec)).decode() == document("utf-8", text)


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_document_that_is_encoded_back_names_its_new_charset(start):
    seen = carried(plan(client="iso-8859-2"), (start + document("UTF-8", "Dvořák")).encode(), UPSTREAM)
    assert ElementTree.fromstring(seen).text == "Dvořák"
    assert "Dvořák".encode("iso8859-2") in seen


def test_a_declaration_with_no_encoding_stays():
    text = '<?xml version="1.0"?><name>Ян</name>'
    assert carried(plan(client="koi8-r"), text.encode("koi8-r")).decode() == text


def test_a_declaration_in_a_counted_frame_is_left_alone():
    body = document("GBK", "ok").encode()
    data = len(body).to_bytes(2, "little") + body
    assert carried(plan(), data) == data


def test_what_only_starts_like_a_declaration_leaves_after_the_hold():
    assert Dialogue(AutoRelay, plan()).play([(UPSTREAM, b"menu\r\n<?x"), 0.25]).got(CLIENT) == b"menu\r\n<?x"


@pytest.mark.parametrize("route", [plan(), plan(client="cp1252"), plan(client="gbk")])
@pytest.mark.parametrize(("label", "text"), [("utf-8", "Zoë"), ("GBK", "é"), ("EUC-KR", "ñ")])
def test_a_bom_outranks_the_label_and_the_named_charset(route, label, text):
    data = 3 * ("\ufeff" + document(label, text)).encode() + document("koi8-r", "Ян").encode("koi8-r")
    due = "\ufeff".join(3 * [document("utf-8", text)]) + document("utf-8", "Ян")
    assert carried(route, data).decode() == due


@pytest.mark.parametrize("lead", [" ", " " * 99, "\ufeff  "])
def test_spaces_may_come_before_the_first_declaration(lead):
    data = (lead + document("koi8-r", "Ян")).encode("utf-8" if "\ufeff" in lead else "koi8-r")
    assert carried(plan(client="cp1252"), data).decode() == lead.lstrip("\ufeff") + document("utf-8", "Ян")


@given(
    st.sampled_from(["<![CDATA[<!--\n{}]]>", "<!-- <![CDATA[\n{} -->", "<![CDATA[<a>{0}\n{0}]]>", "see {}"]),
    st.sampled_from(["koi8-r", "cp1252"]),
    st.integers(1, 4),
    packet_sizes,
)
def test_a_quoted_declaration_is_only_text(quote, label, count, sizes):
    text = quote.format(document(label, "Ян")) + "Ян"
    sent = f"{document('koi8-r', text)}\n" * count + document("cp737", "Ω")
    due = f"{document('utf-8', text)}\n" * count + document("utf-8", "Ω")
    data = sent.replace("Ω", "@").encode("koi8-r").replace(b"@", "Ω".encode("cp737"))
    assert carried(plan(), data, sizes=sizes).decode() == due


@pytest.mark.parametrize("lead", ["12:00 sent -> ", "You wrote:\n> ", "mysql>  ", "Start it with:\n\n    "])
def test_so_is_one_that_a_log_or_a_manual_mentions(lead):
    text = f"{lead}{document('cp1252', 'Ян')}<MSH.18>8859/1</MSH.18>\n" * 3
    assert carried(plan(client="koi8-r"), text.encode("koi8-r")).decode() == text


def test_so_is_one_in_a_document_that_has_none_of_its_own():
    text = f"<log>{'.' * 99}<![CDATA[\n{document('cp1252', 'Ян')}]]></log>"
    assert carried(plan(client="koi8-r"), text.encode("koi8-r")).decode() == text


def test_a_document_that_is_cut_short_in_cdata_does_not_hide_the_next():
    text = '<?xml version="1.0"?><a><![CDATA[cut\0' + document("{}", "Ян")
    assert carried(plan(), text.format("koi8-r").encode("koi8-r")).decode() == text.format("utf-8")


@given(st.sampled_from(["", " ", ' standalone="yes"', ' standalone="no" encoding="UTF-8"']), packet_sizes)
def test_each_document_that_leaves_utf8_says_so(rest, sizes):
    text = f'<?xml version="1.0"{rest}?><a>Ян</a>\n'
    seen = carried(plan(upstream="koi8-r"), text.encode() * 4, sizes=sizes).splitlines()
    assert len(seen) == 4 and all(each.count(b"encoding") == each.count(b'"KOI8-R"') == 1 for each in seen)
    assert "encoding" in rest or [ElementTree.fromstring(each).text for each in seen] == ["Ян"] * 4


def test_a_new_encoding_is_quoted_as_the_version_is():
    text = "1,\"note\n<?xml version='1.0'{}?><a/>\",2\n"
    seen = carried(plan(upstream="koi8-r"), text.format("").encode())
    assert seen.decode() == text.format(" encoding='KOI8-R'")


MARKUP = [
    *("<![CDATA[", "]]>", "<!--", "-->", "<!DOCTYPE a>", "<?php ?>", "<MSH.18>8859/1</MSH.18>", "</a>"),
    *("\n", " ", "\0", "!", ">", "]", "-", "\ufeff", "x" * 40, document("gbk", "a"), document("big5", "a")),
    *(f"\n{document('gbk', 'a')}" * count for count in (1, 3, 50)),
]


@given(st.lists(st.sampled_from(MARKUP), max_size=20).map("".join), packet_sizes)
def test_a_run_of_documents_is_relabelled_as_each_alone_would_be(text, sizes):
    def relabelled(packets):
        stage = Relabelling(
            Untouched(), Documents((), False, b""), UTF_8, lambda label, offset: Marked(label)
        )
        return b"".join(drain(stage, packet, NO_HURRY) for packet in packets) + drain(stage, b"")

    assert relabelled([text.encode()]) == relabelled(split(text.encode(), sizes))


class Marked(Untouched):
    """A reader that shows which label it was made for."""

    def __init__(self, label):
        super().__init__()
        self._name = f"({label.charset.name})".encode() if label else b"()"

    def feed(self, data, urgency=NO_HURRY):
        return data.replace(b"a", self._name)


def test_files_of_ofx_1_and_of_xml_may_take_turns():
    def joined(header, label, codecs=("utf-8", "utf-8")):
        ofx = f"OFXHEADER:100\nENCODING:{header}\n\n<OFX>Λ</OFX>\n".encode(codecs[0])
        return 2 * (ofx + f"{document(label, 'Ян')}\n".encode(codecs[1]))

    data = joined("USASCII\nCHARSET:1253", "koi8-r", ("cp1253", "koi8-r"))
    assert carried(plan(), data) == joined("UTF-8\nCHARSET:NONE", "utf-8")


def test_a_document_in_a_program_does_not_displace_the_programs_label():
    text = '# coding: {}\nEMPTY = """\\\n' + document("windows-1252", "") + '"""  # Ян\n'
    assert carried(plan(), text.format("koi8-r").encode("koi8-r")).decode() == text.format("utf-8")


def test_a_placeholder_in_msh_18_stays():
    text = b'<?xml version="1.0"?><MSH.18>${charset}</MSH.18>'
    assert carried(plan(client="koi8-r"), text) == text


@pytest.mark.parametrize("reply", [document("UTF-8", "Готово"), '<?xml version="1.0"?><a>Готово</a>'])
def test_a_reply_stays_in_the_charset_that_it_has_declared(reply):
    data = f"{reply}\n".encode()
    for at in range(1, len(data)):
        dialogue = Dialogue(AutoRelay, plan(client="auto", encode_back=True, reverse="encode"))
        dialogue.play([(UPSTREAM, data[:at]), 3, (CLIENT, "Товар отгружен со склада\n".encode("koi8-r")), 3])
        dialogue.play([(UPSTREAM, data[at:] + data), (UPSTREAM, CLOSE)])
        first, second = dialogue.got(CLIENT).splitlines()
        assert ElementTree.fromstring(first).text == ElementTree.fromstring(second).text == "Готово", at
        assert b"KOI8-R" in second


@given(packet_sizes, st.sampled_from([0.4, 12]))
def test_msh_18_follows_the_declaration(sizes, silence):
    text = '<?xml version="1.0" encoding="{}"?><ACK><h:MSH.18>{}</h:MSH.18><MSH.18></MSH.18>Plzeň</ACK>\n' * 3
    legacy = text.format(*["ISO-8859-2", "8859/2"] * 3).encode("iso8859-2")
    modern = text.format(*["utf-8", "UNICODE UTF-8"] * 3).encode()
    assert carried(plan(upstream="iso-8859-2"), modern, sizes=sizes) == legacy
    dialogue = Dialogue(AutoRelay, plan())
    for packet in split(legacy, sizes):
        dialogue.play([(CLIENT, packet), silence])
    assert dialogue.got(UPSTREAM) == modern


@pytest.mark.parametrize("pause", [0.4, 12])
@pytest.mark.parametrize("cut", [1, 2, 3])
def test_under_a_label_of_iso_2022_jp_an_escape_waits_for_its_end(cut, pause):
    data = document("ISO-2022-JP", "本日の売上").encode("iso-2022-jp")
    at = data.index(b"\x1b") + cut
    script = [(CLIENT, data[:at]), pause, (CLIENT, data[at:]), (CLIENT, CLOSE)]
    assert replay(AutoRelay, plan(), script).got(UPSTREAM).decode() == document("utf-8", "本日の売上")


@pytest.mark.parametrize(("label", "text"), [("GBK", "猫"), ("EUC-KR", "김")])
def test_so_does_half_a_character_under_a_label(label, text):
    data = document(label, text).encode(label)
    at = data.index(b"<name>") + len(b"<name>") + 1
    script = [(CLIENT, data[:at]), 12, (CLIENT, data[at:]), (CLIENT, CLOSE)]
    assert replay(AutoRelay, plan(client="cp437"), script).got(UPSTREAM).decode() == document("utf-8", text)


@pytest.mark.parametrize("rest", [b"", b"[1m", b"$)C"])
def test_an_escape_that_has_waited_and_is_no_switch_is_not_lost(rest):
    script = [(CLIENT, document("ISO-2022-JP", "").encode() + b"\x1b"), 0.4, (CLIENT, rest), (CLIENT, CLOSE)]
    assert replay(AutoRelay, plan(), script).got(UPSTREAM).endswith(b"</name>\x1b" + rest)
