"""One rule says which charset a text is read in, and each label stays true, on a stream and in HTTP alike."""

import time
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import Policy, lookup
from gateway.charsets.site_table import with_table
from gateway.detection.declarations import IN_PLAIN_TEXT
from gateway.detection.relabeller import declared_label
from gateway.framing.spec import parse_framing
from gateway.protocols.framing_option import FramingOptionRelay
from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.protocols.text import AutoRelay
from gateway.telemetry.stats import Advice
from tests.protocols.http.messages import NOTICE, fetch, once, request, response
from tests.protocols.test_hl7 import HL7, UTF8, block, carry, message
from tests.replay import CLOSE, Dialogue, packet_sizes, plan, replay, split

#: A template, its legacy label and codec, and its label in UTF-8. Only the label tells what the letter is.
SELF_LABELLED = {
    "vCard": (
        "BEGIN:VCARD\r\nN;LANGUAGE=cs;CHARSET={0}:Ř\r\nORG;CHARSET={0}:Ť\r\n",
        "CP852",
        "cp852",
        "UTF-8",
    ),
    "OFX": ("OFXHEADER:100\nENCODING:{}\n\n<OFX>Λ", "USASCII\nCHARSET:1253", "cp1253", "UTF-8\nCHARSET:NONE"),
    "OFX on one line": (
        "OFXHEADER:100ENCODING:{}COMPRESSION:NONE<OFX>Ю",
        "USASCIICHARSET:1251",
        "cp1251",
        "UTF-8CHARSET:NONE",
    ),
    "gettext": (
        '# A shop\nmsgid ""\nmsgstr "Content-Type: text/plain; charset={}\\n"\n\nmsgid "x"\nmsgstr "Ж"\n',
        "ISO-8859-5",
        "iso8859-5",
        "utf-8",
    ),
    "a vCard with CR": ("BEGIN:VCARD\rN;CHARSET={}:Ř\r", "CP852", "cp852", "UTF-8"),
    "a folded vCard": (
        "BEGIN:VCARD\r\nN;X=1;{}:Ř\r\nNOTE;CHARSET=CP852;\r\n ENCODING=QUOTED-PRINTABLE:=FC\r\n",
        "\r\n CHARSET=CP\r\n\t852",
        "cp852",
        "CHARSET=UTF-8",
    ),
    "two OFX files": (
        "".join("OFXHEADER:100\nENCODING:{0}\n\n<OFX>Λ" + "<A>1" * size + "</OFX>\n" for size in (260, 1)),
        "USASCII\nCHARSET:1253",
        "cp1253",
        "UTF-8\nCHARSET:NONE",
    ),
    "two catalogues": (
        'msgid ""\nmsgstr ""\n"Language: ru\\n"\n"Content-Type: text/plain; charset={0}\\n"\n\n'
        'msgid ""\n"Content-Type: text/plain; charset=cp1252\\n"\nmsgstr "Ж"\n' * 2,
        "ISO-8859-5",
        "iso8859-5",
        "utf-8",
    ),
    "CSS": ('@charset "{}"; /* Ω */', "cp737", "cp737", "utf-8"),
    "Python": ('# coding: {0}\n# vim: set fileencoding={0} :\n"Ж"\n', "koi8-r", "koi8-r", "utf-8"),
    "Lisp": ('\n;; -*- coding: {}-unix -*-\n"Ж"\n', "koi8-r", "koi8-r", "utf-8"),
    "a compound": ('# sourceencoding={}\n"Ω"\n', "cp737", "cp737", "utf-8"),
    "C": ('/* coding: {} */\n"Ω"\n', "cp737", "cp737", "utf-8"),
    "a script": ("#!/bin/ruby\n# encoding: {}\nputs 'ė' # coding: koi8-r\n", "cp775", "cp775", "utf-8"),
    "Ruby": ("# ENCODING : {}\nputs 'ė'\n", "cp775", "cp775", "utf-8"),
    "a manual page": ('.\\" -*- coding: {} -*-\n.TH Ř 1\n', "cp852", "cp852", "utf-8"),
    "a wrapped catalogue": (
        'msgid ""\nmsgstr ""\n"Content-Type: text/plain; "\n"charset={}\\n"\n\nmsgid "x"\nmsgstr "Ř"\n',
        "cp852",
        "cp852",
        "utf-8",
    ),
    "LaTeX": (
        "\\documentclass{{book}}\n%\\usepackage[koi8-r]{{inputenc}}\n\\usepackage[greek]{{babel}}\n"
        "\\usepackage[{}]{{inputenc}}\nÆ \\verb|\\usepackage[latin2]{{inputenc}}|\n",
        "applemac",
        "mac-roman",
        "utf8",
    ),
    "PostgreSQL": (
        "--\n-- PostgreSQL database cluster dump\n"
        + "SET client_encoding = '{0}';\n1\t<?xml version='1.0' encoding='cp737'?>Ж\n" * 2,
        "WIN866",
        "cp866",
        "UTF8",
    ),
}


def streamed(data, route=None, sizes=(3, 1, 7), sender=CLIENT):
    return replay(AutoRelay, route or plan(), [(sender, data), (sender, CLOSE)], sizes).got(1 - sender)


def framed(record):
    route = plan(framing=parse_framing("delimited:00"))
    return replay(FramingOptionRelay, route, [(CLIENT, record + b"\0")]).got(UPSTREAM).removesuffix(b"\0")


@pytest.mark.parametrize("kind", SELF_LABELLED)
@given(packet_sizes)
def test_a_text_that_labels_itself_is_read_by_that_and_relabelled(kind, sizes):
    template, label, codec, new_label = SELF_LABELLED[kind]
    data, due = template.format(label).encode(codec), template.format(new_label).encode()
    assert streamed(data, sizes=sizes) == streamed(due, sizes=sizes) == due
    for content_type in (b"text/plain", b"text/html"):
        assert fetch(content_type, data, sizes=sizes).body == due


@pytest.mark.parametrize("kind", SELF_LABELLED)
@given(packet_sizes, st.sampled_from([0.4, 3, 12]))
def test_no_pause_leaves_such_a_label_false(kind, sizes, silence):
    template, label, codec, new_label = SELF_LABELLED[kind]
    dialogue = Dialogue(AutoRelay, plan())
    for packet in split(template.format(label).encode(codec), sizes):
        dialogue.play([(CLIENT, packet), silence])
    assert dialogue.play([(CLIENT, CLOSE)]).got(UPSTREAM) == template.format(new_label).encode()


@pytest.mark.parametrize("kind", SELF_LABELLED)
@given(packet_sizes, st.sampled_from(["utf-16-le", "utf-16-be", "utf-32-le"]))
def test_such_a_text_in_utf_16_is_relabelled_too(kind, sizes, codec):
    template, label, _, new_label = SELF_LABELLED[kind]
    data, due = ("\ufeff" + template.format(label)).encode(codec), template.format(new_label).encode()
    assert streamed(data, sizes=sizes) == due
    assert fetch(b"text/plain", data, sizes=sizes).body == due


@pytest.mark.parametrize("kind", ["vCard", "OFX", "two OFX files"])
def test_so_is_a_framed_record(kind):
    template, label, codec, new_label = SELF_LABELLED[kind]
    assert framed(template.format(label).encode(codec)) == template.format(new_label).encode()


def test_the_way_back_states_the_legacy_charset():
    card = "BEGIN:VCARD\r\nFN;CHARSET={}:Олег\r\n"
    sent = streamed(card.format("UTF-8").encode(), plan(upstream="koi8-r"))
    assert sent == card.format("KOI8-R").encode("koi8-r")


@pytest.mark.parametrize(
    ("kind", "charset", "name"),
    [
        ("gettext", "windows-1251", "cp1251"),
        ("Python", "shift_jis", "cp932"),
        ("LaTeX", "windows-1252", "cp1252"),
        ("PostgreSQL", "ibm866", "WIN866"),
    ],
)
def test_the_legacy_charset_is_stated_by_a_name_that_the_reader_knows(kind, charset, name):
    template, _, _, label = SELF_LABELLED[kind]
    sent = streamed(template.format(label).encode(), plan(upstream=charset))
    assert sent == template.format(name).encode(charset)


@pytest.mark.parametrize(
    "name", ["iso-latin-1", "japanese-iso-8bit", "eucJP-ms", "CP51932", "shift_jisx0213"]
)
def test_an_unknown_charset_in_a_comment_is_rewritten_too(name):
    script = "# coding: {}\nprint('本日の売上を集計しました')\n"
    assert streamed(script.format(name).encode("euc-jp")) == script.format("utf-8").encode()


def test_gedcoms_ansi_is_any_code_page():
    tree = "0 HEAD\r\n1 SOUR X\r\n1 CHAR {}\r\n0 @I1@ INDI\r\n1 NAME {}\r\n"
    sent = streamed(tree.format("ANSI", "Čech").encode("cp1250"), plan(client="windows-1250"))
    assert sent == tree.format("UTF-8", "Čech").encode()
    sent = streamed(tree.format("UTF-8", "Åke").encode(), plan(upstream="windows-1252"))
    assert sent == tree.format("ANSI", "Åke").encode("cp1252")


def test_each_property_of_a_long_vcard_has_its_own_label():
    def card(first, second, codecs=("utf-8", "utf-8")):
        quoted = b"NOTE;ENCODING=QUOTED-PRINTABLE;CHARSET=KOI8-R:=E4=\r\n=C1\r\n"
        lines = (
            f"N;CHARSET={first}:Ж\r\n".encode(codecs[0]),
            f"ORG;CHARSET={second}:Ω\r\n".encode(codecs[1]),
        )
        return b"BEGIN:VCARD\r\n" + (lines[0] + quoted + lines[1]) * 30

    data, due = card("KOI8-R", "CP737", ("koi8-r", "cp737")), card("UTF-8", "UTF-8")
    assert streamed(data) == framed(data) == fetch(b"text/vcard", data).body == due


def test_each_document_of_a_record_has_its_own_label():
    text = '<?xml version="1.0" encoding="{}"?><a>{}</a>\n'
    data = text.format("koi8-r", "Ж").encode("koi8-r") + text.format("cp737", "Ω").encode("cp737")
    assert framed(data).decode() == text.format("utf-8", "Ж") + text.format("utf-8", "Ω")


@pytest.mark.parametrize("content_type", [b"text/plain", b"text/html"])
def test_xml_under_another_type_is_read_by_its_declaration_and_relabelled(content_type):
    text = '\n<?xml version="1.0" encoding="{}"?><a>Ř</a>'
    assert fetch(content_type, text.format("cp852").encode("cp852")).body.decode() == text.format("utf-8")


@given(packet_sizes)
def test_raw_bytes_in_a_quoted_value_are_quoted_and_so_stay_true_to_its_label(sizes):
    card = "BEGIN:VCARD\r\nN;CHARSET={};QUOTED-PRINTABLE:=31{}=\r\n{}\r\n {}\r\nNOTE;CHARSET={}:Ж\r\n"
    due = card.format("CP866", "=9F", "=AD", "=A0", "UTF-8").encode()
    text = card.format("CP866", *"Яна", "CP866")
    for codec in ("cp866", "utf-8-sig", "utf-16"):
        assert streamed(text.encode(codec), sizes=sizes) == due
        assert fetch(b"text/plain", text.encode(codec), sizes=sizes).body.removeprefix(b"\xef\xbb\xbf") == due
    back = streamed(card.format("UTF-8", *"Яна", "UTF-8").encode(), plan(upstream="koi8-r"), sizes)
    assert back == card.format("UTF-8", "=D0=AF", "=D0=BD", "=D0=B0", "KOI8-R").encode("koi8-r")


def test_a_property_stays_in_the_charset_that_it_was_made_to_name():
    dialogue = Dialogue(AutoRelay, plan(client="auto", encode_back=True, reverse="encode"))
    dialogue.play([(UPSTREAM, b"BEGIN:VCARD\r\nN;CHARSET=UTF-8:"), 3])
    dialogue.play([(CLIENT, "Товар отгружен со склада\n".encode("koi8-r")), 3])
    dialogue.play([(UPSTREAM, "Ян\r\nFN;CHARSET=UTF-8:Ян\r\n".encode())])
    due = "BEGIN:VCARD\r\nN;CHARSET=UTF-8:Ян\r\n".encode() + "FN;CHARSET=KOI8-R:Ян\r\n".encode("koi8-r")
    assert dialogue.got(CLIENT) == due


@pytest.mark.parametrize("declaration", ["", '<?xml version="1.0" encoding="{0}"?>'])
@pytest.mark.parametrize("before", ["", "<a/>" * 3000])
def test_hl7_in_xml_has_its_msh_18_rewritten(declaration, before):
    text = declaration + "<ACK>" + before + "<MSH.18>{1}</MSH.18>Plzeň</ACK>"
    legacy = block(text.format("ISO-8859-2", "8859/2"), "iso8859-2")
    modern = block(text.format("utf-8", UTF8))
    assert carry(legacy, plan(client="iso-8859-2")) == modern
    assert carry(modern, plan(upstream="iso-8859-2")) == legacy


@pytest.mark.parametrize(
    "text",
    [
        "# transcoding: started\n",
        "# Transcoding: latin1 to UTF-8\n",
        "# Geocoding: 1250 addresses\n",
        "\n\n# coding: gbk\n",
        "N;CHARSET=GBK:x\n",
        "#1 OK",
        "# encoding: ascii-8bit\n",
        "# encoding: US-ASCII\n",
        "\\documentclass{book}\\begin{document}\nWrite \\usepackage[latin1]{inputenc}\n",
        '#!/bin/sh\ncurl -H "Content-Type: text/plain; charset=koi8-r" "$1"\n',
    ],
)
def test_what_only_looks_like_a_label_stays(text):
    assert streamed(text.encode()) == text.encode()


@pytest.mark.parametrize(
    "data",
    [
        b"{\\rtf1\\ansi caf\xe9 and th\\'e9}",
        b"Received: from till\r\n\tby shop\r\nSubject: x\r\n\r\ncaf\xe9 au lait",
        b"From a@b Sat Jan  2 12:18:19 1999\nSubject: x\n\ncaf\xe9 au lait",
        b"UNB+UNOC:3+A+B'FTX+caf\xe9 au lait'",
        b"blob\nmark :1\ndata 13\ncaf\xe9 au lait\n",
        b"SVN-fs-dump-format-version: 2\n\nK 7\nsvn:log\nV 12\ncaf\xe9 au lait\n",
        b"WARC/1.0\r\nContent-Length: 12\r\n\r\ncaf\xe9 au lait\r\n\r\n",
        b"070701" + b"0" * 104 + b"menu\0\0caf\xe9 au lait",
        b"-- A dump\n\n/*!40101 SET NAMES latin1 */;\nINSERT INTO t VALUES ('caf\xe9 au lait');\n",
        b"999\r\nA plan\r\n  0\r\nSECTION\r\n  2\r\nHEADER\r\n  1\r\ncaf\xe9 au lait\r\n",
        b"0 HEAD\n1 CHAR ANSEL\n0 NOTE caf\xe2e au lait\n",
        b"# French\nSET ISO8859-1\nREP cafe caf\xe9\n",
        b"MSH|^~\\&|A|B|C|D|2026||ADT^A01|1|P|2.5||||||8859/1\rNTE|1||caf\xe9 au lait\r",
    ],
)
def test_a_body_whose_labels_cannot_be_kept_true_passes_untouched(data):
    answer = fetch(b"text/plain", data)
    assert (answer.body, answer.fields["content-type"]) == (data, "text/plain")


@pytest.mark.parametrize("route", [plan(), plan(upstream="gbk")])
@pytest.mark.parametrize("page", ["<b>猫</b>\n", "<i>2楼</i><i>路</i>" * 9, f"陆\n{NOTICE}\n猫\n"])
def test_to_be_valid_utf8_is_not_enough_against_a_label(page, route):
    assert fetch(b"text/html; charset=gb2312", page.encode("gbk"), route=route).body.decode() == page


@pytest.mark.parametrize(("label", "page"), [(b"gbk", "Grüße"), (b"gbk", f"½\n{NOTICE}"), (b"latin1", "é")])
def test_utf8_that_is_clearly_the_better_text_overrules_a_label(label, page):
    assert fetch(b"text/plain; charset=" + label, page.encode()).body.decode() == page


@pytest.mark.parametrize(
    ("label", "text", "codec", "is_overruled"),
    [
        (b"iso-8859-1", "Дом", "cp1251", True),
        (b"iso-8859-1", "Hélène", "latin-1", False),
        (b"koi8-r", "Заказ принят", "koi8-r", False),
        (b"koi8-r", "Заказ принят", "cp1251", True),
        (b"x-mac-cyrillic", "заказ отменен", "mac-cyrillic", False),  # Both read it alike.
    ],
)
def test_of_a_label_and_a_name_the_one_that_reads_clearly_better_wins(label, text, codec, is_overruled):
    answer = response(b"text/plain; charset=" + label, text.encode(codec))
    dialogue = once([(CLIENT, request()), (UPSTREAM, answer)], plan(upstream="cp1251"))
    assert dialogue.got(CLIENT).endswith(text.encode())
    assert (Advice.LABEL in (dialogue.stats[UPSTREAM].advice or {})) == is_overruled


@given(packet_sizes)
def test_a_default_label_stands_if_the_route_names_it_too(sizes):
    name = "Þadýman Erdoðan"  # This reads far better in windows-1254.
    data = name.encode("latin-1")
    label = b"text/plain; charset=iso-8859-1"
    assert fetch(label, data, sizes=sizes).body.decode() == "Şadıman Erdoğan"
    assert fetch(label, data, route=plan(upstream="latin1"), sizes=sizes).body.decode() == name
    sent = streamed(block(message("8859/1", name), "latin-1"), plan(client="latin1"), sizes)
    assert sent == block(message(UTF8, name))


@given(packet_sizes)
def test_a_pages_own_label_still_challenges_a_default_that_is_named(sizes):
    page = f"<meta charset={{}}><p>{'Заказ принят. ' * 3}"
    data = page.format("cp1251").encode("cp1251")
    answer = fetch(b"text/html; charset=iso-8859-1", data, route=plan(upstream="latin1"), sizes=sizes)
    assert answer.body.decode() == page.format("utf-8")


@pytest.mark.parametrize("route", [plan(), plan(client="cp1251")])
def test_hl7s_default_label_yields_and_the_reply_goes_back_under_it(route):
    script = [
        (CLIENT, block(message("8859/1", "Иванов"), "cp1251")),
        (UPSTREAM, block(message(UTF8, "Готово", answers="1"))),
    ]
    dialogue = replay(HL7, route, script)
    assert dialogue.got(UPSTREAM) == block(message(UTF8, "Иванов"))
    assert dialogue.got(CLIENT) == block(message("8859/1", "Готово", answers="1"), "cp1251")


@pytest.mark.parametrize(
    ("route", "earlier", "answer", "codec"),
    [
        (plan(), "Иванов", "Петрова", "cp1251"),
        (plan(client="cp1251"), "Doe", "Петрова", "cp1251"),
        (plan(client="cp1251"), "Hélène", "Zoë", "latin-1"),
        (plan(), "Doe", "Zoë", "latin-1"),
    ],
)
def test_an_ascii_query_under_the_default_label_is_answered_in_its_senders_charset(
    route, earlier, answer, codec
):
    script = [
        (CLIENT, block(message("8859/1", earlier), codec) + block(message("8859/1", control="2"))),
        (UPSTREAM, block(message(UTF8, answer, answers="2"))),
    ]
    assert replay(HL7, route, script).got(CLIENT) == block(message("8859/1", answer, answers="2"), codec)


@pytest.mark.parametrize(
    ("label", "codec", "texts", "answer"),
    [
        ("8859/5", "cp1251", ["Иванов^Иван^Петрович", "Doe"], "Готово"),
        ("8859/2", "cp1250", ["Wiśniewska", "Dąbrowski^Bąk", "Górski"], "Błąd"),
        ("8859/1", "cp1250", ["Dvořák^Jiří", "Novák"], "Přijato"),
        ("8859/2", "iso8859-2", ["Jaroš", "Dąbrowski", "Doe"], "Błąd"),
    ],
)
@pytest.mark.parametrize("report", ["", "\rNTE|2||normal" * 400])
def test_the_charset_behind_an_hl7_label_is_found_and_kept(label, codec, texts, answer, report):
    dialogue = Dialogue(HL7, plan())
    for text in texts:
        dialogue.send(CLIENT, block(message(label, text + report), codec))
        assert dialogue.got(UPSTREAM).endswith(block(message(UTF8, text + report)))
    dialogue.send(UPSTREAM, block(message(UTF8, answer, answers="1")))
    assert dialogue.got(CLIENT) == block(message(label, answer, answers="1"), codec)


@pytest.mark.parametrize(
    ("label", "name", "codec"),
    [("8859/2", "Dąbrowski", "cp1250"), ("8859/5", "Абрамова", "cp1251"), ("8859/7", "Άνθιμος", "cp1253")],
)
def test_one_name_can_show_the_windows_page_under_an_hl7_label(label, name, codec):
    assert carry(block(message(label, name), codec)) == block(message(UTF8, name))


@pytest.mark.parametrize("route", [plan(), plan("windows-1250")])
def test_an_hl7_label_that_was_false_needs_clear_evidence_to_be_believed_again(route):
    names = [("Kováčová^Žofia", "cp1250"), ("Navara^Oľga", "cp1250")]
    names += [("Tomáš^Šimek^Žižkov", "iso8859-2"), ("Jaroš", "iso8859-2")]
    names += [("Kováčová^Žofia", "cp1250"), ("Bereś", "iso8859-2")]
    sent = b"".join(block(message("8859/2", name), codec) for name, codec in names)
    assert carry(sent, route) == b"".join(block(message(UTF8, name)) for name, _ in names)


def test_a_first_guess_under_a_false_hl7_label_does_not_bind_the_next():
    names = ["Slíva^Jan", "Dvořák^Jiří", "Černý^Zdeněk", "Růžička^Přemysl"]
    sent = b"".join(block(message(UTF8, name), "cp1250") for name in names)
    assert carry(sent) == b"".join(block(message(UTF8, name)) for name in names)


def test_one_pasted_quote_does_not_give_later_hl7_messages_to_the_windows_page():
    sent = block(message("8859/2", "O’Neil"), "cp1250") + block(message("8859/2", "Jaroš"), "iso8859-2")
    assert carry(sent).endswith(block(message(UTF8, "Jaroš")))


@pytest.mark.parametrize(
    ("label", "sent", "due"),
    [
        ("8859/1", r"M\XFC\ller", r"M\XC3BC\ller"),
        ("~ISO IR87", r"\X1B24423B331B2842\ ", r"\XE5B1B1\ "),
        ("8859/1", r"Zoë M\XFC\ller", r"Zoë M\XC3BC\ller"),
        ("8859/1", r"Kie\XB3\basa", r"Kie\XC582\basa"),
        ("8859/1", r"\XC8E2E0EDEEE2E0\ Maria", r"\XD098D0B2D0B0D0BDD0BED0B2D0B0\ Maria"),
        ("GB 18030-2000", r"\XD5\\XC5\ ", r"\XE5BCA0\ "),
        ("8859/1", r"\X0D0A\\E\XFC\E\ \X00FC01\ ", r"\X0D0A\\E\XFC\E\ \X00FC01\ "),
    ],
)
@pytest.mark.parametrize("before", ["", "x " * 2010])
def test_hl7s_hex_escapes_are_converted_if_they_are_text(label, sent, due, before):
    assert carry(block(message(label, before + sent))) == block(message(UTF8, before + due))


def test_hl7s_hex_escapes_are_converted_on_the_way_back():
    sent = carry(block(message(UTF8, r"Jaro\XC5A1\ ")), plan(upstream="iso-8859-2"))
    assert sent == block(message("8859/2", r"Jaro\XB9\ "))


@pytest.mark.parametrize("switch", ["\\C2D42\\", "\\M2442\\", "\\M242844\\"])
def test_hl7_that_switches_charsets_by_escapes_passes_untouched(switch):
    data = block(message("8859/1", f"é{switch}é"), "latin-1")
    assert carry(data) == data


def test_jis_x_0201_has_eight_bit_kana_and_follows_escapes():
    text = "ﾔﾏﾀﾞ^".encode("cp932") + "山田".encode("iso2022_jp") + "^ﾀﾛｳ".encode("cp932")
    assert carry(block(message("ISO IR14", "@")).replace(b"@", text)) == block(message(UTF8, "ﾔﾏﾀﾞ^山田^ﾀﾛｳ"))


@pytest.mark.parametrize("kind", SELF_LABELLED)
def test_the_bom_of_a_text_that_labels_itself_outranks_the_named_charset(kind):
    template, _, _, label = SELF_LABELLED[kind]
    text = template.format(label)
    assert streamed(text.encode("utf-8-sig"), plan(client="cp1252")).decode() == text


@pytest.mark.parametrize("text", ["ï", "ï»¿", "ï»¿<?x", "ï»¿Bonjour, Zoë"])
def test_a_bom_before_other_text_is_read_in_the_named_charset(text):
    dialogue = replay(AutoRelay, plan(client="cp1252"), [(CLIENT, text.encode("cp1252")), 0.25])
    assert dialogue.got(UPSTREAM).decode() == text


def test_a_modeline_is_a_comment_and_is_not_read():
    script = '#!/bin/sh\necho " vim: fileencoding=cp1252" Ян\n'
    assert streamed(script.encode("koi8-r"), plan(client="koi8-r")).decode() == script
    module = "# coding: {}\n# vim: fileencoding={}\nЯн\n"
    assert streamed(module.format("koi8-r", "cp1251").encode("koi8-r")).decode() == module.format(
        *["utf-8"] * 2
    )


@pytest.mark.parametrize(
    "line", [b"# " + b"vi:" * 100_000, b'"msgid "" msgstr ' * 60_000], ids=["Vim", "gettext"]
)
def test_a_line_of_false_starts_takes_linear_time(line):
    started = time.process_time()
    assert declared_label(b"#\n" + line, IN_PLAIN_TEXT) is None
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("name", "code", "label", "declared"),
    [
        ("gbk", "AAA1", "GB 18030-2000", "gb18030"),
        ("big5-hkscs", "FA40", "BIG-5", "big5"),
        ("gb18030", "AAA1", "GBK", "gb2312"),
    ],
)
def test_a_sites_table_applies_under_the_label_of_a_charset_that_reads_alike(name, code, label, declared):
    charset = with_table(lookup(name), f"0x{code} 0x20BB7")
    route = plan(name)
    route = replace(route, decoding=replace(route.decoding, charset=charset))
    sent = b"\x0b" + charset.encode(message(label, "王𠮷")) + b"\x1c\r"
    assert bytes.fromhex(code) in sent
    assert replay(HL7, route, [(CLIENT, sent)]).got(UPSTREAM) == block(message(UTF8, "王𠮷"))
    sent = charset.encode(f'<?xml version="1.0" encoding="{declared}"?><a>王𠮷</a>')
    assert "王𠮷" in replay(AutoRelay, route, [(CLIENT, sent), (CLIENT, CLOSE)]).got(UPSTREAM).decode()


@pytest.mark.parametrize("framing", [None, "delimited:0a"])
@given(packet_sizes)
def test_a_near_spelling_does_not_break_xml_on_a_stream(framing, sizes):
    route = plan("iso-8859-2", on_unencodable=Policy.TRANSLIT, framing=framing and parse_framing(framing))
    sent = '<?xml version="1.0" encoding="UTF-8"?><a t="“Hi”">K ≤ −5 €</a>\n'.encode()
    dialogue = replay(FramingOptionRelay if framing else AutoRelay, route, [(UPSTREAM, sent), 1], sizes)
    element = ElementTree.fromstring(dialogue.got(CLIENT))
    assert (element.get("t"), element.text) == ("?Hi?", "K ? -5 EUR")


def test_a_record_after_xml_has_its_near_spellings_again():
    route = plan("iso-8859-2", on_unencodable=Policy.TRANSLIT, framing=parse_framing("delimited:0a"))
    sent = '<?xml version="1.0" encoding="UTF-8"?><a/>\nO’Brien\n'.encode()
    assert replay(FramingOptionRelay, route, [(UPSTREAM, sent)]).got(CLIENT).endswith(b"O'Brien\n")
