import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import Policy
from gateway.protocols.relay import CLIENT, UPSTREAM, Dial
from gateway.telemetry.stats import Reason
from tests.protocols.http.messages import (
    END,
    GBK_TEXT,
    NOTICE,
    OK,
    chunk,
    chunked_head,
    head,
    once,
    post,
    request,
    requests_of,
    response,
    responses_of,
    statuses,
    talk,
)
from tests.replay import CLOSE, HANG_UP, RESET, plan

PAGE = NOTICE.encode("gbk")
UPGRADE = (b"Connection: keep-alive, Upgrade", b"Upgrade: websocket")
UPLOAD = post(b"image/png", b"0123456789")


def signals(dialogue, side):
    return [event for event in dialogue.events[side] if not isinstance(event, bytearray)]


def test_a_close_delimited_response_leaves_the_client_connected():
    old = b"HTTP/1.0 200 OK\r\nContent-Type: text/plain; charset=gbk\r\n\r\n" + PAGE
    dialogue = talk(
        [(CLIENT, request()), (UPSTREAM, old), (UPSTREAM, CLOSE), (CLIENT, request()), (UPSTREAM, OK)]
    )
    assert [message.body for message in responses_of(dialogue)] == [NOTICE.encode(), b"ok"]
    assert (signals(dialogue, UPSTREAM), signals(dialogue, CLIENT)) == ([HANG_UP], [])


def test_an_old_client_gets_no_chunks_and_no_interim_response():
    answer = head(status=b"100 Continue") + chunked_head(b"image/png") + chunk(b"ab") + b"0\r\nX: y\r\n\r\n"
    dialogue = talk([(CLIENT, request(b"/", b"Connection: keep-alive", version=b"1.0")), (UPSTREAM, answer)])
    [received] = responses_of(dialogue)
    assert (received.start, received.framing, received.body) == (200, {}, b"ab")
    assert dialogue.ending(CLIENT) is CLOSE


@pytest.mark.parametrize(
    ("fields", "said", "ending"), [([], "close", CLOSE), ([b"Connection: Keep-Alive"], "keep-alive", None)]
)
def test_an_old_client_stays_only_if_it_asks_to(fields, said, ending):
    dialogue = talk([(CLIENT, request(b"/", *fields, version=b"1.0")), (UPSTREAM, response(GBK_TEXT, PAGE))])
    assert (responses_of(dialogue)[0].fields["connection"], dialogue.ending(CLIENT)) == (said, ending)


def test_an_old_request_with_no_host_stays_old():
    assert talk([(CLIENT, b"GET / HTTP/1.0\r\n\r\n")]).got(UPSTREAM).startswith(b"GET / HTTP/1.0\r\n")


def test_nothing_is_read_after_a_request_that_says_close():
    dialogue = talk([(CLIENT, request(b"/1", b"Connection: close") + request(b"/2")), (UPSTREAM, OK)])
    assert [message.start for message in requests_of(dialogue)] == [b"/1"]
    assert (dialogue.ending(CLIENT), dialogue.ending(UPSTREAM)) == (CLOSE, HANG_UP)


def test_a_client_that_half_closes_gets_all_its_answers():
    dialogue = talk([(CLIENT, request() * 2), (CLIENT, CLOSE), (UPSTREAM, OK), (UPSTREAM, OK)])
    assert (statuses(dialogue), dialogue.ending(CLIENT)) == ([200, 200], CLOSE)


def test_a_bad_pipelined_request_is_refused_in_its_turn():
    assert statuses(talk([(CLIENT, request() + b"nonsense\r\n\r\n"), (UPSTREAM, OK)])) == [200, 400]


@pytest.mark.parametrize("event", [CLOSE, RESET, head(status=b"408 Timeout")])
def test_an_idle_upstream_that_ends_or_speaks_is_dialled_again(event):
    dialogue = talk(
        [(CLIENT, request()), (UPSTREAM, OK), (UPSTREAM, event), (CLIENT, UPLOAD), (UPSTREAM, OK)]
    )
    assert (statuses(dialogue), signals(dialogue, UPSTREAM)) == ([200, 200], [HANG_UP])


def test_a_new_upstream_is_dialled_only_when_a_request_needs_it():
    dialogue = once([(CLIENT, request()), (UPSTREAM, OK), (UPSTREAM, CLOSE), 10])
    assert dialogue.dials == [Dial()]
    dialogue.play([(CLIENT, request() * 2), (UPSTREAM, OK), (UPSTREAM, OK)])
    assert (dialogue.dials, statuses(dialogue)) == ([Dial(), Dial()], [200, 200, 200])


def test_surplus_bytes_are_never_taken_for_the_next_response():
    dialogue = once([(CLIENT, request() * 2), (UPSTREAM, OK + head(status=b"404 Forged")), (UPSTREAM, OK)])
    assert statuses(dialogue) == [200, 200]


def test_a_request_that_crosses_an_idle_close_is_sent_once_more():
    script = [(CLIENT, request() * 2), (UPSTREAM, OK), (UPSTREAM, CLOSE)]
    assert statuses(talk([*script, (UPSTREAM, OK)])) == [200, 200]
    assert statuses(talk([*script, (UPSTREAM, CLOSE)])) == [200, 502]


def test_a_post_is_never_sent_twice():
    dialogue = talk([(CLIENT, request() + request(method=b"POST")), (UPSTREAM, OK), 1, (UPSTREAM, CLOSE)])
    assert (statuses(dialogue), len(requests_of(dialogue))) == ([200, 502], 2)


def fail_dial(dialogue):
    dialogue.stats[UPSTREAM].fail(Reason.UPSTREAM_CONNECT, "connection refused")
    dialogue.relay.ended(UPSTREAM, "connection refused", dialogue.now)
    dialogue.settle()


@pytest.mark.parametrize("cut", [10, len(request())])
def test_a_failed_dial_gives_502_with_its_cause(cut):
    dialogue = once([(CLIENT, request()[:cut])])
    fail_dial(dialogue)
    [received] = responses_of(dialogue.play([(CLIENT, request()[cut:])]))
    assert received.start == 502
    assert b"connection refused" in received.body


def test_a_request_long_after_a_failed_dial_gets_another():
    dialogue = once([])
    fail_dial(dialogue)
    assert statuses(dialogue.play([(CLIENT, request()), (UPSTREAM, OK)])) == [200]


def test_a_refusal_of_head_has_no_body():
    assert once([(CLIENT, request(method=b"HEAD")), (UPSTREAM, CLOSE)]).got(CLIENT).endswith(b"\r\n\r\n")


@pytest.mark.parametrize("ending", [CLOSE, RESET])
@pytest.mark.parametrize(
    ("answer", "arrives"),
    [
        (chunked_head(GBK_TEXT) + chunk(PAGE + b"\xd6"), NOTICE.encode()),
        (chunked_head(b"text/html") + chunk(PAGE + b"<a href"), NOTICE.encode() + b"<a href"),
        (response(b"image/png", PAGE + b"more")[:-4], PAGE),
    ],
)
def test_a_response_cut_short_arrives_as_far_as_it_got_and_ends_in_a_reset(answer, arrives, ending):
    dialogue = talk([(CLIENT, request()), (UPSTREAM, answer), (UPSTREAM, ending)])
    [received] = responses_of(dialogue)
    assert (received.body, received.complete, dialogue.ending(CLIENT)) == (arrives, False, RESET)


def test_a_close_delimited_response_that_is_reset_is_cut_short():
    dialogue = talk(
        [(CLIENT, request(version=b"1.0")), (UPSTREAM, head(b"Content-Type: a/b") + b"ab"), (UPSTREAM, RESET)]
    )
    assert signals(dialogue, CLIENT) == [RESET]


def test_a_short_text_cut_before_anything_was_sent_gives_502():
    assert statuses(
        talk([(CLIENT, request()), (UPSTREAM, response(GBK_TEXT, PAGE)[:-1]), (UPSTREAM, CLOSE)])
    ) == [502]


@pytest.mark.parametrize("ending", [CLOSE, RESET])
def test_a_request_cut_short_resets_the_upstream(ending):
    dialogue = talk([(CLIENT, UPLOAD[:-1]), (CLIENT, ending)])
    assert (requests_of(dialogue)[0].body, dialogue.ending(UPSTREAM)) == (b"012345678", RESET)


def test_a_client_that_fails_while_it_waits_frees_the_upstream():
    dialogue = talk([(CLIENT, request()), (CLIENT, RESET)])
    assert (dialogue.ending(CLIENT), dialogue.ending(UPSTREAM)) == (RESET, RESET)


def test_the_policy_close_delivers_what_came_before_the_fault():
    route = plan(upstream="gbk", on_invalid=Policy.CLOSE)
    dialogue = talk(
        [(CLIENT, request()), (UPSTREAM, response(GBK_TEXT, b"a: " + PAGE + b"\xff" + PAGE))], route
    )
    [received] = responses_of(dialogue)
    assert (received.body.decode(), received.complete) == ("a: " + NOTICE, False)
    assert (dialogue.ending(CLIENT), dialogue.ending(UPSTREAM)) == (RESET, RESET)
    assert dialogue.stats[UPSTREAM].first_invalid.offset == 3 + len(PAGE)


def test_an_early_response_does_not_cut_an_upload_that_the_server_still_reads():
    dialogue = talk([(CLIENT, UPLOAD[:-5]), (UPSTREAM, OK), (CLIENT, UPLOAD[-5:] + request())])
    assert [message.body for message in requests_of(dialogue)] == [b"0123456789"]
    assert responses_of(dialogue)[0].fields["connection"] == "close"
    assert (dialogue.ending(CLIENT), dialogue.ending(UPSTREAM)) == (CLOSE, CLOSE)


def test_an_early_refusal_arrives_while_the_upstream_takes_no_more():
    dialogue = once([(CLIENT, post(b"image/png", bytes(1 << 20))[:1000])])
    dialogue.blocked.add(UPSTREAM)
    dialogue.play([(CLIENT, bytes(500_000))])
    assert dialogue.unread(CLIENT) > 300_000
    dialogue.play([(UPSTREAM, head(b"Connection: close", b"Content-Length: 0", status=b"413 Large"))])
    assert (statuses(dialogue), dialogue.ending(CLIENT), dialogue.unread(CLIENT)) == ([413], CLOSE, 0)


def test_a_client_that_reads_nothing_holds_the_upstream_back():
    dialogue = once([(CLIENT, request())])
    dialogue.blocked.add(CLIENT)
    dialogue.play([(UPSTREAM, response(GBK_TEXT, PAGE * 20_000))])
    assert dialogue.unread(UPSTREAM) > len(PAGE) * 20_000 - (128 << 10)
    dialogue.blocked.clear()
    dialogue.settle()
    assert responses_of(dialogue)[0].body == NOTICE.encode() * 20_000


def test_a_head_has_30_seconds_however_it_trickles():
    dialogue = once(
        [(CLIENT, request() + b"\r\n"), (UPSTREAM, OK), 70, (CLIENT, b"GET"), 20, (CLIENT, b" /"), 9.9]
    )
    assert statuses(dialogue) == [200]
    dialogue.wait(0.2)
    assert (statuses(dialogue), dialogue.stats[CLIENT].error[0]) == ([200, 408], Reason.TIMEOUT)


def test_a_refused_client_is_heard_out_for_a_while_and_then_reset():
    dialogue = once([(CLIENT, b"nonsense\r\n\r\n"), (CLIENT, bytes(1 << 20)), 4.9])
    assert (dialogue.ending(CLIENT), dialogue.unread(CLIENT)) == (CLOSE, 0)
    dialogue.wait(0.2)
    assert dialogue.ending(CLIENT) is RESET


@pytest.mark.parametrize(("ending", "endings"), [(CLOSE, (None, CLOSE)), (RESET, (RESET, RESET))])
def test_a_tunnel_is_untouched_and_passes_its_ending_on(ending, endings):
    switch = head(b"Connection: Upgrade", b"Upgrade: websocket", status=b"101 Switching Protocols")
    script = [
        (CLIENT, request(b"/", *UPGRADE) + b"\r\n\xd6"),
        (UPSTREAM, switch + b"\n\xd0"),
        (CLIENT, b"\xff"),
    ]
    for sizes in ((1,), (999,)):
        dialogue = once([]).play([*script, (CLIENT, ending)], sizes)
        assert b"\r\nConnection: Upgrade\r\n" in dialogue.got(UPSTREAM)
        assert dialogue.got(UPSTREAM).endswith(b"\r\n\r\n\r\n\xd6\xff")
        assert dialogue.got(CLIENT).endswith(b"\r\n\r\n\n\xd0")
        assert (dialogue.ending(CLIENT), dialogue.ending(UPSTREAM)) == endings


def test_an_upgrade_that_is_declined_stays_http():
    dialogue = talk([(CLIENT, request(b"/", *UPGRADE)), (UPSTREAM, response(GBK_TEXT, PAGE))])
    assert responses_of(dialogue)[0].body.decode() == NOTICE


REQUESTS = [
    request(),
    request(b"/", b"Range: bytes=1-"),
    request(b"/", b"Connection: close"),
    request(b"/", *UPGRADE),
    UPLOAD[:-5],
    UPLOAD[-5:],
    post(GBK_TEXT, PAGE, b"Expect: 100-continue"),
]
RESPONSES = [
    OK,
    head(status=b"100 Continue"),
    head(*UPGRADE, status=b"101 Switching Protocols"),
    response(GBK_TEXT, PAGE, status=b"206 Partial Content"),
    response(GBK_TEXT, PAGE, b"Connection: close", status=b"416 Range Not Satisfiable"),
    chunked_head(GBK_TEXT) + chunk(PAGE),
    END,
    RESET,
]


@given(st.lists(st.tuples(st.sampled_from(REQUESTS), st.lists(st.sampled_from(RESPONSES), max_size=2))))
def test_no_order_of_messages_makes_a_move_that_the_tables_lack_or_leaves_a_side_open(turns):
    dialogue = once([], plan(client="gbk") if len(turns) % 2 else plan())
    for asked, answers in turns:
        dialogue.play([(CLIENT, asked), *((UPSTREAM, answer) for answer in answers)])
    dialogue.play([(CLIENT, CLOSE), (UPSTREAM, CLOSE), (UPSTREAM, CLOSE), 60, (CLIENT, RESET)])
    assert dialogue.ending(CLIENT) is not None
    assert dialogue.ending(UPSTREAM) is not None


def wound_down(script):
    dialogue = once(script)
    dialogue.relay.wind_down()
    dialogue.settle()
    return dialogue


def test_draining_closes_an_idle_connection_at_once():
    dialogue = wound_down([(CLIENT, request()), (UPSTREAM, OK)])
    assert (dialogue.ending(CLIENT), dialogue.ending(UPSTREAM)) == (CLOSE, HANG_UP)
    assert dialogue.play([1]).ending(CLIENT) is RESET, "a pooled client does not hold the process up"


@pytest.mark.parametrize("cut", [5, len(request())])
def test_draining_lets_a_request_finish_and_says_close(cut):
    dialogue = wound_down([(CLIENT, request()[:cut])]).play([(CLIENT, request()[cut:]), (UPSTREAM, OK)])
    assert (responses_of(dialogue)[0].fields["connection"], dialogue.ending(CLIENT)) == ("close", CLOSE)


def test_draining_lets_a_started_response_finish():
    dialogue = wound_down([(CLIENT, request()), (UPSTREAM, chunked_head(GBK_TEXT))])
    dialogue.play([60, (UPSTREAM, chunk(PAGE) + END)])
    assert (responses_of(dialogue)[0].complete, dialogue.ending(CLIENT)) == (True, CLOSE)


def test_what_has_not_left_for_the_upstream_is_pending():
    first, second = request(b"/a"), post(b"text/plain", NOTICE.encode("gbk"))[:-1]
    dialogue = once([(CLIENT, first + second)], plan(client="gbk"))
    assert dialogue.relay.pending(CLIENT) == len(second)
    dialogue.play([(UPSTREAM, OK)])  # The second request is read now, and waits for its last byte.
    assert dialogue.relay.pending(CLIENT) == len(second)
    assert dialogue.play([(CLIENT, b"\xe6")]).relay.pending(CLIENT) == 0


def test_a_request_that_is_refused_is_not_pending():
    assert once([(CLIENT, b"GET / HTTP/1.1\r\nHost : a\r\n\r\n")]).relay.pending(CLIENT) == 0


@pytest.mark.parametrize("content_type", [b"text/plain", b"text/html", b"text/plain; charset=gbk"])
@pytest.mark.parametrize("opening", [b"", b"abc", b"\xd6", b"\xd6\xd0"])
def test_the_rest_of_a_body_is_seen_if_it_comes_while_the_connection_waits_for_a_turn(content_type, opening):
    body = b"abc" * (opening == b"abc") + "中文的网页，欢迎光临。".encode("gbk")
    start = b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n" % (content_type, len(body))
    asking = [(CLIENT, request(b"/"))]
    answering = [(UPSTREAM, start + opening), 1.0, (UPSTREAM, body.removeprefix(opening))]
    for steps in range(once(asking + answering, plan()).steps):
        got = once(asking, plan()).play_behind_a_crowd(answering, steps).got(CLIENT)
        assert got.endswith(("。".encode(), b"\r\n0\r\n\r\n"))


@pytest.mark.parametrize("has_begun", [True, False])
def test_a_wait_for_a_turn_or_a_reader_is_not_taken_for_the_senders_silence(has_begun):
    start = [(CLIENT, request()), (UPSTREAM, chunked_head(b"text/plain") + chunk(b"abc\n"))]
    halves = [(UPSTREAM, chunk(PAGE[:5])), (UPSTREAM, chunk(PAGE[5:]) + END)]
    for steps in range(4):
        if has_begun:
            dialogue = once([*start, 1.0]).play_behind_a_crowd([*halves, 11.0], steps)
        else:
            dialogue = once(start).play_behind_a_crowd([11.0, halves[0]], steps).play(halves[1:])
        assert responses_of(dialogue)[0].body.decode() == "abc\n" + NOTICE


def test_an_interim_response_is_passed_on_as_any_other():
    hints = head(b"Link: </a>", b"Connection: x", b"X: y", status=b"103 Early Hints")
    [interim, _] = responses_of(once([(CLIENT, request()), (UPSTREAM, hints + OK)]))
    assert interim.fields == {"link": "</a>", "via": "1.1 utf8-gateway"}


@pytest.mark.parametrize("framing", [b"Transfer-Encoding: chunked", b"Content-Length: 999999"])
def test_the_head_of_a_stream_of_events_does_not_wait(framing):
    start = head(b"Content-Type: text/event-stream", framing)
    assert statuses(once([(CLIENT, request()), (UPSTREAM, start)])) == [200]
