from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.protocols import relay_class
from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.protocols.text import AutoRelay
from tests.replay import CLOSE, RESET, Dialogue, packet_sizes, plan, replay

GBK = plan(client="gbk")
OPENINGS = [
    (CLIENT, b"GET / HTTP/1.1\r\n", "http"),
    (CLIENT, b"OPTIONS * HTTP/1.0\n", "http"),
    (CLIENT, b"GET http://site.test/\xd6\xd0 HTTP/1.1\r\n", "http"),
    (CLIENT, b"GET /" + b"a" * 700 + b" HTTP/1.1\r\n", "http"),
    (CLIENT, b"GET key\r\n", "text"),
    (CLIENT, b"GET /path\r\n", "text"),
    (CLIENT, b"OPTIONS rtsp://cam RTSP/1.0\r\n", "text"),
    (CLIENT, b"get / HTTP/1.1\r\n", "text"),
    (UPSTREAM, b"GET / HTTP/1.1\r\n", "text"),
    (CLIENT, b"\xff\xfd\x01", "telnet"),
    (UPSTREAM, b"\xff\xfb\x01", "telnet"),
    (CLIENT, b"\xff\xfeh\0", "text"),
    (CLIENT, b"<14>1 2026", "syslog"),
    (CLIENT, b"<14>Mar  4", "syslog"),
    (CLIENT, b"<14>no header\n", "syslog"),
    (CLIENT, b"<01>STATUS\r", "text"),
    (CLIENT, b"<1>hello</1>\x03", "text"),
    (CLIENT, b"READ /dev1\r", "text"),
    (CLIENT, b"guest", "text"),
    (CLIENT, b"\r\n\r\nGET / HTTP/1.1\r\n", "http"),
    (CLIENT, b"VERSION-CONTROL / HTTP/1.1\r\n", "http"),
    (UPSTREAM, b"Welcome\r\n\xff\xfc\x01", "telnet"),
    (UPSTREAM, b"\xff\xfe\x01\xff\xfb\x03", "telnet"),
    (UPSTREAM, b"Enter your password \xff\xfb\x01", "telnet"),
    (UPSTREAM, b"PASSWORD =  \xff\xfb\x01", "telnet"),
    (UPSTREAM, b"Connecting...\xff\xfb\x01", "telnet"),
    (CLIENT, b"Password: \xff\xfb\x01", "telnet"),
    (CLIENT, "\x0b\ufeffMSH|".encode("utf-16-be"), "text"),
    (UPSTREAM, b"Router#\xff\xfb\x01", "telnet"),
    (CLIENT, b"52 <191>", "syslog"),
    (CLIENT, b"<192>", "text"),
    (CLIENT, b"<p>", "text"),
    (CLIENT, b"200 OK", "text"),
    (CLIENT, "Hello".encode("utf-16-be"), "text"),
    (CLIENT, "a\r\n".encode("utf-32-be"), "text"),
    (CLIENT, "\ufeffa".encode("utf-32-be"), "text"),
]
REFUSED = [
    (b"\x16\x03\x01\x02\x00", "TLS"),
    (b"PRI * HTTP/2.0\r\n", "HTTP/2"),
    (b"\x1f\x8b\x08", "binary"),
]


def verdict(dialogue):
    return dialogue.relay.name, dialogue.events


@pytest.mark.parametrize(("side", "opening", "name"), OPENINGS, ids=lambda value: repr(value)[:24])
def test_the_opening_decides_with_no_wait(side, opening, name):
    assert replay(AutoRelay, GBK, [(side, opening)], view=verdict).relay.name == name


@pytest.mark.parametrize(("opening", "cause"), REFUSED)
def test_what_is_not_text_is_refused_by_name(opening, cause):
    dialogue = replay(AutoRelay, GBK, [(CLIENT, opening)])
    assert dialogue.events == ([RESET], [RESET])
    assert cause in dialogue.stats[CLIENT].error[1]


@given(
    st.sampled_from([o[1] for o in OPENINGS] + [r[0] for r in REFUSED]),
    st.integers(0, 20),
    st.binary(max_size=12),
    packet_sizes,
)
def test_any_split_gives_the_same_verdict(opening, cut, rest, sizes):
    script = [(CLIENT, opening[:cut] + rest), (CLIENT, CLOSE)]
    dialogue = replay(AutoRelay, GBK, script, sizes, view=verdict)
    if dialogue.relay.name == "text" and not dialogue.stats[CLIENT].error:
        assert dialogue.events[UPSTREAM][-1] is CLOSE
        assert dialogue.got(UPSTREAM).decode() == GBK.decoding.charset.decode(script[0][1])


@pytest.mark.parametrize(
    ("opening", "wait"), [(b"HELLO", 0.25), (b"12", 0.25), (b"READ /dev1;", 0.25), (b"GET /slow", 10)]
)
def test_an_undecided_opening_becomes_text_after_its_wait(opening, wait):
    dialogue = Dialogue(AutoRelay, GBK).play([(CLIENT, opening), wait - 0.01])
    assert dialogue.got(UPSTREAM) == b""
    assert dialogue.play([0.02]).got(UPSTREAM) == opening


def test_an_opening_waits_through_one_hold_and_not_two():
    assert Dialogue(AutoRelay, plan()).play([(CLIENT, b"OK"), 0.25]).got(UPSTREAM) == b"OK"


def test_with_no_upstream_a_request_is_text():
    route = replace(GBK, upstream=None)
    assert replay(AutoRelay, route, [(CLIENT, b"GET / HTTP/1.1\r\n")]).got(UPSTREAM) == b"GET / HTTP/1.1\r\n"


def test_a_route_that_names_utf16_takes_a_leading_nul_for_text():
    text = "\n中文中文中"
    assert (
        replay(AutoRelay, plan(client="utf-16be"), [(CLIENT, text.encode("utf-16-be"))]).got(UPSTREAM)
        == text.encode()
    )


def test_an_endless_request_line_gets_431():
    assert (
        Dialogue(AutoRelay, GBK)
        .play([(CLIENT, b"GET /" + b"a" * 70000)])
        .got(CLIENT)
        .startswith(b"HTTP/1.1 431")
    )


def test_a_client_that_closes_unheard_still_gets_telnet():
    dialogue = replay(
        AutoRelay, plan(upstream="cp1251"), [(CLIENT, CLOSE), (UPSTREAM, b"\xff\xfb\x01\xff\xff")]
    )
    assert dialogue.events == ([b"\xff\xfb\x01" + "я".encode()], [CLOSE])


def test_a_collector_that_closes_its_side_at_once_still_gets_syslog():
    dialogue = replay(AutoRelay, GBK, [(UPSTREAM, CLOSE), (CLIENT, b"6 <14>\xd6\xd0")])
    assert dialogue.events == ([CLOSE], ["7 <14>中".encode()])


def test_a_failed_upstream_resets_a_silent_client_and_answers_an_http_one():
    assert Dialogue(AutoRelay, GBK).play([(UPSTREAM, RESET)]).events[CLIENT] == [RESET]
    script = [
        (CLIENT, b"GET / HT"),
        (UPSTREAM, RESET),
        (CLIENT, b"TP/1.1\r\nHost: a\r\n\r\n"),
        (UPSTREAM, RESET),
    ]
    assert Dialogue(AutoRelay, GBK).play(script).got(CLIENT).startswith(b"HTTP/1.1 502")


@pytest.mark.parametrize("start", [b"\xff\xfb\x01", b"SSH-2.0-x\r\n"], ids=["a hand-over", "a sign"])
def test_an_encoder_that_is_replaced_leaves_its_reader_in_ascii(start):
    script = [(CLIENT, "日本".encode()), 1, (UPSTREAM, start), (CLIENT, b"abc\n"), 1]
    dialogue = replay(AutoRelay, plan(upstream="iso-2022-jp"), script)
    assert dialogue.got(UPSTREAM).decode("iso2022_jp") == "日本abc\n"


@pytest.mark.parametrize("ending", [CLOSE, RESET])
def test_a_message_whose_sender_ends_before_its_first_turn_is_delivered(ending):
    """Under TLS, one read can bring both."""
    dialogue = Dialogue(AutoRelay, GBK)
    dialogue.relay.keep(CLIENT, b"<14>\xd6\xd0\n", dialogue.now)
    dialogue.relay.ended(CLIENT, None if ending is CLOSE else "connection reset", dialogue.now)
    dialogue.settle()
    assert dialogue.events[UPSTREAM] == ["<14>中\n".encode(), ending]


def test_telnet_does_not_answer_a_server_that_has_had_the_clients_close():
    script = [(CLIENT, b"who\r\n"), (CLIENT, CLOSE), (UPSTREAM, b"\xff\xfd\x2aguest\r\n"), (UPSTREAM, CLOSE)]
    assert replay(AutoRelay, GBK, script).events == ([b"guest\r\n", CLOSE], [b"who\r\n", CLOSE])


def test_a_request_that_crosses_the_upstreams_close_is_not_sent_on():
    """Its client takes the close for a sign that nothing was done, and sends the request again."""
    dialogue = replay(AutoRelay, GBK, [(UPSTREAM, CLOSE), (CLIENT, b"POST /pay HTTP/1.1\r\nHost: a\r\n\r\n")])
    assert dialogue.events == ([CLOSE, RESET], [RESET])
    assert dialogue.stats[UPSTREAM].error


@pytest.mark.parametrize("cut", range(1, 9))
def test_a_long_counted_message_is_syslog_wherever_its_start_is_split(cut):
    text = "<14>Mar  4 05:06:07 h " + "中文的网页，欢迎光临。" * 40
    sent, due = (b"%d %s" % (len(each), each) for each in (text.encode("gbk"), text.encode()))
    assert Dialogue(AutoRelay, plan("gbk")).play([(CLIENT, sent)], (cut, 9999)).got(UPSTREAM) == due


@pytest.mark.parametrize(
    ("before", "sender"),
    [([], UPSTREAM), ([(UPSTREAM, b"ready\n"), 1], CLIENT), ([(CLIENT, b"\n"), 1], CLIENT)],
)
def test_counted_syslog_that_is_no_clients_opening_is_refused_with_the_option_that_carries_it(before, sender):
    text = "<14>Mar  4 05:06:07 h 中文的网页，欢迎光临。"
    sent, due = (b"%d %s" % (len(each), each) for each in (text.encode("gbk"), text.encode()))
    script = [*before, (sender, sent)]
    assert "--protocol syslog" in replay(AutoRelay, plan(), script).stats[sender].error[1]
    assert replay(relay_class("syslog"), plan(), script).got(1 - sender).endswith(due)


@given(packet_sizes)
def test_hl7_is_recognised_with_a_bom_inside_its_block(sizes):
    message = "MSH|^~\\&|APP|LAB|||20260102||ADT^A01|1|P|2.5||||||UNICODE UTF-8\rPID|1||7||Müller\r"
    sent = f"\x0b\ufeff{message}\x1c\r".encode()
    assert replay(AutoRelay, plan("cp1252"), [(CLIENT, sent)], sizes).got(UPSTREAM).endswith(sent[4:])


@pytest.mark.parametrize("text", ["Да, это я", "Да, я", "Да. я"])
def test_the_russian_word_that_looks_like_iac_does_not_wait(text):
    dialogue = Dialogue(AutoRelay, plan("cp1251")).play([(CLIENT, text.encode("cp1251"))])
    assert dialogue.got(UPSTREAM).decode() == text


@pytest.mark.parametrize(
    ("bom", "codec"), [("", "utf-16-le"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")]
)
def test_hl7_in_utf16_between_marks_of_one_byte_is_recognised(bom, codec):
    message = "MSH|^~\\&|||||||ADT^A01|1|P|2.5||||||UNICODE UTF-16\rPID|1||7||山田^太郎\r"
    dialogue = replay(AutoRelay, plan(), [(CLIENT, b"\x0b%s\x1c\r" % (bom + message).encode(codec) * 2)])
    assert dialogue.got(UPSTREAM).decode() == f"\x0b{message.replace('UTF-16', 'UTF-8')}\x1c\r" * 2
