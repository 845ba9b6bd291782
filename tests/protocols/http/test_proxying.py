"""Whom a request is for, what the gateway answers itself, and when a connection gives up its slot."""

import pytest

from gateway.protocols.http.allow_list import REFUSAL, parse_allow_list
from gateway.protocols.http.relay import HttpRelay
from gateway.protocols.relay import CLIENT, UPSTREAM, Client, Dial
from tests.protocols.http.messages import (
    END,
    OK,
    WEATHER,
    chunk,
    chunked_head,
    exchange,
    head,
    once,
    request,
    requests_of,
    response,
    responses_of,
    statuses,
    talk,
)
from tests.replay import CLOSE, HANG_UP, RESET, Dialogue, plan


def forward():
    return plan(forward_proxy=parse_allow_list("public"))


def fail_the_dial(dialogue, cause):
    dialogue.relay.ended(UPSTREAM, cause, dialogue.now)
    dialogue.settle()


@pytest.mark.parametrize(
    ("host", "status"),
    [(b"Old.example.:81", 200), (b"127.0.0.1", 200), (b"192.0.2.7", 200), (b"new.example", 421)],
)
def test_an_ordinary_route_answers_only_for_its_own_names(host, status):
    client = Client("192.0.2.1", dialled_host=lambda: "192.0.2.7")
    dialogue = Dialogue(HttpRelay, plan(upstream_host="old.example:8080"), client)
    dialogue.play([(CLIENT, request(b"http://%s/" % host)), (UPSTREAM, OK)])
    assert statuses(dialogue) == [status]


@pytest.mark.parametrize(("location", "expected"), [(b"https://old", "https://old"), (b"//old", "//shop")])
def test_a_redirect_is_never_turned_to_http(location, expected):
    moved = response(b"a/b", b"", b"Location: %s.example/a" % location, status=b"301 Moved")
    _, received = exchange(request(), moved, plan(upstream_host="old.example"))
    assert received.fields["location"] == f"{expected}.example/a"


@pytest.mark.parametrize(
    ("field", "answer"),
    [(b"Max-Forwards: 0", OK), (b"Upgrade: h2c", head(b"Upgrade: h2c", status=b"101 Switching Protocols"))],
)
def test_an_observed_request_has_reached_the_server_as_it_was(field, answer):
    asked = request(b"/", b"Connection: Upgrade", field, method=b"OPTIONS")
    dialogue = Dialogue(HttpRelay, plan(is_observed=True)).play([(CLIENT, asked), (UPSTREAM, answer)])
    assert field in dialogue.got(UPSTREAM)
    assert dialogue.got(CLIENT).startswith(answer[:12]) and not dialogue.stats[UPSTREAM].error


@pytest.mark.parametrize(("offer", "kept"), [(b"h2c", None), (b"H2C, websocket", "websocket")])
def test_an_offer_of_http2_is_dropped(offer, kept):
    forwarded, _ = exchange(
        request(b"/", b"Connection: Upgrade", b"Upgrade: " + offer, b"HTTP2-Settings: AA")
    )
    assert (forwarded.fields.get("upgrade"), forwarded.fields.get("http2-settings")) == (kept, None)


def test_max_forwards_counts_down_on_trace_and_options_alone():
    script = []
    for method in (b"GET", b"OPTIONS", b"TRACE"):
        script += [(CLIENT, request(b"/", b"Max-Forwards: 2", method=method)), (UPSTREAM, OK)]
    assert [m.fields["max-forwards"] for m in requests_of(talk(script))] == ["2", "1", "1"]


def test_at_zero_forwards_the_gateway_answers_and_goes_on():
    last = [request(b"/", b"Max-Forwards: 0", b"Cookie: secret", method=m) for m in (b"OPTIONS", b"TRACE")]
    dialogue = talk([(CLIENT, b"".join(last) + request(b"/next")), (UPSTREAM, OK)])
    options, trace, _ = responses_of(dialogue)
    assert (options.start, options.body, trace.fields["content-type"]) == (200, b"", "message/http")
    assert trace.body == b"TRACE / HTTP/1.1\r\nHost: shop.example\r\nMax-Forwards: 0\r\n\r\n"
    assert [m.start for m in requests_of(dialogue)] == [b"/next"]


def test_a_forward_proxy_dials_each_site_and_keeps_its_connection_for_the_next_request():
    urls = [
        b"http://a.example/1",
        b"http://A.example:80/2",
        b"https://a.example/3",
        b"http://[2001:db8::1]:81",
    ]
    private = [b"Proxy-Authorization: a", b"Proxy-Connection: keep-alive"]
    script = [line for url in urls for line in ((CLIENT, request(url, *private)), (UPSTREAM, OK))]
    dialogue = talk(script, forward())
    assert dialogue.dials == [
        Dial(("a.example", 80)),
        Dial(("a.example", 443), tls=True),
        Dial(("2001:db8::1", 81)),
    ]
    forwarded = requests_of(dialogue)
    assert [m.start for m in forwarded] == [b"/1", b"/2", b"/3", b"/"]
    assert forwarded[0].fields == {"host": "a.example", "via": "1.1 utf8-gateway"}


def test_each_site_has_a_prior_of_its_own():
    sites = {b"http://a.example/": "koi8-r", b"http://b.example/": "cp1251"}
    dialogue = once([], forward())
    for text in (WEATHER, "да"):
        for url, charset in sites.items():
            dialogue.play([(CLIENT, request(url)), (UPSTREAM, response(b"text/plain", text.encode(charset)))])
    assert [m.body.decode() for m in responses_of(dialogue)] == [WEATHER, WEATHER, "да", "да"]


@pytest.mark.parametrize(
    ("cause", "status"), [(f"{REFUSAL} a.example:80", 403), ("cannot connect: down", 502)]
)
def test_a_site_that_fails_spoils_no_other_request(cause, status):
    dialogue = once([(CLIENT, request(b"http://a.example/") + request(b"http://b.example/"))], forward())
    fail_the_dial(dialogue, cause)
    failed, served = responses_of(dialogue.play([(UPSTREAM, OK)]))
    assert (failed.start, served.start, dialogue.ending(CLIENT)) == (status, 200, None)
    assert cause in failed.body.decode()


@pytest.mark.parametrize(
    ("asked", "status"),
    [
        (request(b"/"), 400),
        (request(b"ftp://a.example/"), 400),
        (request(b"http://a.example:65536/"), 400),
        (request(b"http://a..example/"), 400),
        (request(b"http://[fe80::1%25eth0]/"), 400),
        (request(b"a.example", method=b"CONNECT"), 400),
        (request(b"/", b"Via: 1.0 squid, 1.1 utf8-gateway"), 508),
    ],
)
def test_a_forward_proxy_refuses_without_a_dial(asked, status):
    dialogue = talk([(CLIENT, asked)], forward())
    assert (statuses(dialogue), dialogue.dials) == ([status], [])


def test_a_forward_proxy_does_not_keep_an_old_clients_connection():
    asked = request(b"http://a.example/", b"Connection: keep-alive", version=b"1.0")
    assert talk([(CLIENT, asked), (UPSTREAM, OK)], forward()).ending(CLIENT) is CLOSE


def test_a_tunnel_converts_nothing_and_is_counted():
    script = [(CLIENT, request(b"a.example:443", method=b"CONNECT") + b"\xd6"), (UPSTREAM, b"\xd0"), 500]
    dialogue = once([*script, (CLIENT, CLOSE), 500], forward())
    assert dialogue.dials == [Dial(("a.example", 443), is_tunnel=True)]
    assert dialogue.events == ([b"HTTP/1.1 200 Connection established\r\n\r\n\xd0"], [b"\xd6", CLOSE])
    assert (dialogue.stats[CLIENT].tunnels, dialogue.relay.gives_way_at()) == (1, None)


def give_way(dialogue):
    dialogue.relay.give_way(dialogue.now)
    dialogue.settle()


@pytest.mark.parametrize("fields", [[], [b"Connection: close"]])
def test_an_idle_connection_lasts_75_seconds(fields):
    dialogue = once([(CLIENT, request(b"/", *fields)), (UPSTREAM, OK), 74.9])
    assert dialogue.ending(CLIENT) is not RESET
    dialogue.wait(1)
    assert (dialogue.events[CLIENT][1:], dialogue.ending(UPSTREAM)) == ([CLOSE, RESET], HANG_UP)


def test_an_idle_connection_gives_way_at_once():
    dialogue = once([(CLIENT, request()), (UPSTREAM, OK)])
    assert dialogue.relay.gives_way_at() == dialogue.now
    give_way(dialogue)
    assert (dialogue.events[CLIENT][1:], dialogue.ending(UPSTREAM)) == ([CLOSE, RESET], HANG_UP)


def test_a_client_that_is_waiting_is_never_timed_out():
    dialogue = once([(CLIENT, request()), (UPSTREAM, OK), (CLIENT, request()), 9999])
    assert dialogue.relay.gives_way_at() is None
    assert statuses(dialogue.play([(UPSTREAM, OK)])) == [200, 200]


def test_a_client_that_has_half_closed_is_answered_as_long_as_the_upstream_speaks():
    dialogue = once([(CLIENT, request()), 500, (CLIENT, CLOSE), 59, (UPSTREAM, chunked_head(b"a/b")), 59])
    dialogue.blocked.add(CLIENT)
    dialogue.play([(UPSTREAM, chunk(b"ok")), 500])
    assert dialogue.relay.gives_way_at() is None
    dialogue.blocked.clear()
    dialogue.settle()
    [received] = responses_of(dialogue.play([59, (UPSTREAM, END)]))
    assert (received.body, received.complete) == (b"ok", True)


@pytest.mark.parametrize("is_needed", [False, True])
def test_an_abandoned_request_has_60_seconds_or_one(is_needed):
    dialogue = once([(CLIENT, request()), (CLIENT, CLOSE), 1])
    assert (dialogue.relay.gives_way_at(), dialogue.ending(UPSTREAM)) == (dialogue.now, None)
    if is_needed:
        give_way(dialogue)
    else:
        dialogue.wait(59)
    assert (statuses(dialogue), dialogue.ending(UPSTREAM)) == ([504], RESET)
