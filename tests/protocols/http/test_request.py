import gzip

import pytest

from gateway import budget
from gateway.charsets import Policy
from gateway.protocols.relay import CLIENT, UPSTREAM
from tests.protocols.http.messages import (
    END,
    GBK_TEXT,
    NOTICE,
    OK,
    chunk,
    exchange,
    head,
    once,
    post,
    request,
    requests_of,
    response,
    statuses,
    talk,
)
from tests.replay import RESET, plan

TEXT = NOTICE.encode("gbk")
CHUNKED = b"Transfer-Encoding: chunked"
FORM = b"application/x-www-form-urlencoded"
CONTINUE = b"Expect: 100-continue"
MIB = 1 << 20


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(budget.PROCESS, "free", MIB)


@pytest.mark.parametrize("route", [plan(), plan("auto"), plan("gbk")])
def test_a_text_body_is_converted_relabelled_and_given_a_length(route):
    fields = (b"Content-Type: application/json", b"Content-MD5: a", b"Content-Encoding: gzip", CHUNKED)
    forwarded, _ = exchange(
        request(b"/", *fields, method=b"POST") + chunk(gzip.compress(TEXT)) + END, OK, route
    )
    assert (forwarded.body.decode(), forwarded.framing) == (NOTICE, {"content-length": str(3 * len(NOTICE))})
    assert forwarded.fields["content-type"] == "application/json; charset=utf-8"
    assert not {"content-md5", "content-encoding"} & forwarded.fields.keys()


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        (plan(upstream="gbk"), []),
        (plan(upstream="auto"), []),
        (plan("gbk"), [b"Cache-Control: no-transform"]),
        (plan("gbk"), [b"Content-Encoding: zstd"]),
        (plan("gbk"), [b"Content-Range: bytes 0-49/900"]),
    ],
)
def test_a_text_body_that_is_not_to_be_converted_keeps_its_label(route, fields):
    forwarded, _ = exchange(post(GBK_TEXT, TEXT, *fields), OK, route)
    assert (forwarded.body, forwarded.fields["content-type"]) == (TEXT, GBK_TEXT.decode())


def test_a_legacy_client_gets_its_responses_untouched():
    asked = request(b"/", b"Accept-Encoding: br", b"Range: bytes=0-")
    forwarded, received = exchange(
        asked, response(GBK_TEXT, TEXT, b'ETag: "a"', status=b"206 Part"), plan("gbk")
    )
    assert (forwarded.fields["accept-encoding"], received.body, received.fields["etag"]) == (
        "br",
        TEXT,
        '"a"',
    )


def test_the_gateway_answers_expect_when_it_buffers():
    dialogue = talk([(CLIENT, post(GBK_TEXT, TEXT, CONTINUE)[: -len(TEXT)])], plan())
    assert (statuses(dialogue), dialogue.got(UPSTREAM)) == ([100], b"")
    assert "expect" not in requests_of(dialogue.play([(CLIENT, TEXT)]))[0].fields


def test_the_upstream_answers_expect_when_the_body_streams():
    dialogue = talk([(CLIENT, post(b"image/png", TEXT, CONTINUE)[: -len(TEXT)])], plan())
    assert (statuses(dialogue), requests_of(dialogue)[0].fields["expect"]) == ([], "100-continue")
    dialogue.play([(UPSTREAM, head(status=b"100 Continue")), (CLIENT, TEXT), (UPSTREAM, OK)])
    assert (statuses(dialogue), dialogue.ending(CLIENT)) == ([100, 200], None)


def test_an_upstream_known_to_be_old_gets_no_chunks():
    old = b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n"
    upload = request(b"/", CHUNKED, method=b"PUT") + chunk(b"\xff") + END
    assert requests_of(talk([(CLIENT, request()), (UPSTREAM, old), (CLIENT, upload)]))[1].framing == {
        "content-length": "1"
    }


def test_a_buffered_body_may_be_silent_for_a_minute():
    asked = post(GBK_TEXT, TEXT)
    dialogue = once([(CLIENT, asked[:-9]), 59, (CLIENT, asked[-9:-8]), 59.9], plan())
    assert statuses(dialogue) == []
    assert (statuses(dialogue.play([0.2])), dialogue.got(UPSTREAM)) == ([408], b"")


def test_the_policy_close_forwards_none_of_a_buffered_body():
    dialogue = talk([(CLIENT, post(GBK_TEXT, TEXT + b"\xff"))], plan("gbk", on_invalid=Policy.CLOSE))
    assert (statuses(dialogue), dialogue.got(UPSTREAM)) == ([400], b"")


@pytest.mark.parametrize(
    ("size", "framing"), [(16 * MIB, "content-length"), (16 * MIB + 1, "transfer-encoding")]
)
def test_past_16_mib_a_converted_body_streams(size, framing):
    [forwarded] = requests_of(once([(CLIENT, post(GBK_TEXT, b"a" * size))], plan()))
    assert (list(forwarded.framing), len(forwarded.body), forwarded.complete) == ([framing], size, True)


def test_past_the_budget_it_streams_too_and_the_budget_comes_back(small_budget):
    asked = post(GBK_TEXT, b"a" * MIB)
    hoarder = once([(CLIENT, asked[:-1])], plan())
    assert "transfer-encoding" in requests_of(once([(CLIENT, asked)], plan()))[0].framing
    assert "content-length" in requests_of(once([(CLIENT, post(GBK_TEXT, TEXT))], plan()))[0].framing
    hoarder.play([(CLIENT, RESET)])
    assert "content-length" in requests_of(once([(CLIENT, asked)], plan()))[0].framing
    assert budget.PROCESS.free == MIB


def test_a_connection_that_is_dropped_gives_its_share_back(small_budget):
    dialogue = once([(CLIENT, post(FORM, b"a=" + b"b" * MIB)[:-1])], plan("gbk"))
    assert budget.PROCESS.free < MIB
    dialogue.relay.closed()
    assert budget.PROCESS.free == MIB


def test_a_form_value_that_the_budget_cannot_hold_is_refused(small_budget):
    assert statuses(once([(CLIENT, post(FORM, b"a=" + b"b" * 2 * MIB))], plan("gbk"))) == [503]
    assert budget.PROCESS.free == MIB


@pytest.mark.parametrize(
    ("media", "opening"),
    [
        (FORM, b"a="),
        (b"multipart/form-data; boundary=b", b"--b\r\nContent-Disposition: form-data; name=a\r\n\r\n"),
    ],
)
def test_a_form_value_has_16_mib_at_most(media, opening):
    dialogue = once([(CLIENT, post(media, opening + b"b" * (16 * MIB + 1)))], plan("gbk"))
    assert (statuses(dialogue), dialogue.got(UPSTREAM)) == ([413], b"")


def test_an_upload_in_utf8_keeps_its_bom():
    body = "\ufeffname\r\nJosé\r\n".encode()
    assert exchange(post(b"text/csv", body), route=plan())[0].body == body


@pytest.mark.parametrize("route", [plan(), plan("gbk")])
def test_json_that_is_utf8_already_gains_no_charset(route):
    forwarded, _ = exchange(post(b"application/vnd.api+json", f'"{NOTICE}"'.encode()), OK, route)
    assert forwarded.fields["content-type"] == "application/vnd.api+json"
