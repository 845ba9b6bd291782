"""An XML declaration on a plain stream names its document's charset, and goes on being true."""

from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.protocols.text import AutoRelay
from tests.replay import CLOSE, Dialogue, packet_sizes, plan, replay

NAMES = {"ISO-8859-2": "Dvořák", "koi8-r": "Ян", "Shift_JIS": "表", "windows-1257": "Šiaulių", "UTF-8": "Zoë"}


def document(label, text):
    return f'<?xml version="1.0" encoding="{label}"?><name>{text}</name>'


def carried(route, data, sender=CLIENT, sizes=(3, 1, 7)):
    return replay(AutoRelay, route, [(sender, data), (sender, CLOSE)], sizes).got(1 - sender)


@given(
    st.lists(st.sampled_from(list(NAMES)), min_size=1, max_size=4),
    st.sampled_from(["\n", "\r\n", "\0", "\x03\x02", ""]),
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
