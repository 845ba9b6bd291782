from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.budget import PROCESS
from gateway.charsets import Policy
from gateway.framing.fitting import OPENING
from gateway.framing.spec import parse_framing
from gateway.protocols import RELAYS, observer, relay_class
from gateway.protocols.observer import Findings, Observer
from gateway.protocols.relay import CLIENT, OTHER, SIDES, UPSTREAM, RouteOptions
from gateway.protocols.text import AutoRelay
from tests.loopback import running
from tests.net.test_attendant import ANSWER, passes
from tests.net.test_outages import ADMISSION, LOG
from tests.protocols.test_astm import frame
from tests.replay import CLOSE, RESET, Dialogue, packet_sizes, plan
from tests.wire_bytes import awkward_bytes

RUSSIAN = "Касса закрыта, выручка передана в банк\n"
GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


def page(codec):
    body = RUSSIAN.encode(codec)
    return b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


#: Pieces of every protocol, so that the copy gets somewhere before it goes wrong.
PIECES = [GET, page("cp1251"), ADMISSION, ANSWER, LOG, RUSSIAN.encode("koi8-r"), frame(1, b"H|\xe4\r")]
PIECES += [
    b"\x05",
    b"\x06",
    b"\x04",
    b"\xff\xfb\x01",
    b"\xff\xfe",
    b"\0\4\xd6\xd0\xce\xc4",
    b"\x1f\x8b\x08\0",
]
ROUTES = [(name, {}) for name in RELAYS] + [("framed", {"framing": parse_framing("length:u16be")})]
turns = st.tuples(st.sampled_from(SIDES), st.sampled_from(PIECES) | awkward_bytes)


def observed(protocol="auto", **options):
    def kind(*arguments):
        return Observer(relay_class(protocol)(*arguments), Findings())

    return Dialogue(kind, plan(is_observed=True, **options))


@pytest.mark.parametrize(("protocol", "options"), ROUTES, ids=[name for name, _ in ROUTES])
@given(
    script=st.lists(turns | st.sampled_from([0.3, 20.0, 100.0]), max_size=10),
    sizes=packet_sizes,
    charset=st.sampled_from([None, "shift_jis"]),
    policy=st.sampled_from([Policy.REPLACE, Policy.CLOSE]),
    first=st.sampled_from(SIDES),
)
def test_any_dialogue_passes_untouched_and_at_once(protocol, options, script, sizes, charset, policy, first):
    dialogue = observed(protocol, client=charset, on_invalid=policy, **options)
    sent = [b"", b""]
    for line in script:
        dialogue.play([line], sizes)
        if isinstance(line, tuple):
            sent[line[0]] += line[1]
        assert [dialogue.got(UPSTREAM), dialogue.got(CLIENT)] == sent
    dialogue.send(first, CLOSE)
    assert (dialogue.ending(first), dialogue.ending(OTHER[first])) == (None, CLOSE)
    dialogue.play([(OTHER[first], b"last"), (OTHER[first], CLOSE)])
    assert dialogue.got(first) == sent[OTHER[first]] + b"last" and dialogue.ending(first) is CLOSE
    assert not any(stats.error or "internal" in stats.last_warning for stats in dialogue.stats)


def test_pipelined_requests_are_all_observed():
    script = [(CLIENT, GET * 3), (UPSTREAM, page("utf-8") * 2 + page("koi8-r")), (UPSTREAM, CLOSE)]
    stats = observed().play(script).stats[UPSTREAM]
    assert (stats.charset.name, stats.warnings) == ("KOI8-R", 0)


def test_what_a_client_sent_before_its_reset_is_still_judged():
    dialogue = observed().play([(CLIENT, "да, нет".encode("koi8-r")), (CLIENT, RESET)])
    assert dialogue.stats[CLIENT].detected and dialogue.ending(UPSTREAM) is RESET


def test_after_a_failure_input_is_read_and_counted_so_that_a_blocked_sender_gets_its_reset():
    dialogue = observed()
    dialogue.blocked.add(CLIENT)
    dialogue.play([(UPSTREAM, RESET), (CLIENT, b"one"), (CLIENT, b"two")])
    assert (dialogue.unread(CLIENT), dialogue.relay.pending(CLIENT)) == (0, 6)


def test_a_crash_of_the_copy_costs_only_the_copy(monkeypatch):
    for method in ("receive", "pull"):
        monkeypatch.setattr(AutoRelay, method, lambda *_: 1 / 0)
    dialogue = observed().play([(CLIENT, b"one"), (CLIENT, b"two")])
    assert dialogue.got(UPSTREAM) == b"onetwo" and "internal error" in dialogue.stats[CLIENT].last_warning


def test_a_sender_that_runs_ahead_of_its_protocol_loses_only_the_copy(monkeypatch):
    monkeypatch.setattr(observer, "MAX_UNWANTED", 1000)
    flood = frame(1, b"H|" + b"x" * 200) * 2000
    dialogue = observed("astm").play([(CLIENT, b"\x05" + flood)])
    assert dialogue.got(UPSTREAM) == b"\x05" + flood
    assert "does not wait" in dialogue.stats[CLIENT].last_warning


def test_syslog_still_waits_out_an_outage_after_its_copy_has_been_shed():
    dialogue = observed().play([(CLIENT, LOG + b"up\n")])
    assert dialogue.relay.shed() and not dialogue.relay.shed()
    assert dialogue.relay.is_one_way(has_silent_upstream=False)


def test_the_log_says_when_an_idle_http_connection_is_no_longer_observed():
    dialogue = observed().play([(CLIENT, GET), (UPSTREAM, page("utf-8")), 100.0])
    assert "observing stops" in dialogue.stats[CLIENT].notices[-1] and dialogue.ending(CLIENT) is None


@pytest.mark.parametrize("record", [b"6 <13>up", ADMISSION])
def test_standard_output_learns_that_a_record_has_ended(record):
    relay = Dialogue(lambda *each: Observer(AutoRelay(*each), Findings()), RouteOptions(upstream=None)).relay
    assert relay.receive(CLIENT, record, 0.0) == record and relay.gives_whole_records
    assert relay.receive(CLIENT, record[:-3], 0.0) == record[:-3] and not relay.gives_whole_records


async def test_a_refusal_is_one_protocol_error_and_no_failure_of_the_connection():
    async with running(observe="on", client_charset="shift_jis", on_invalid="close") as gateway:
        assert await gateway.carry(b"a\xfdb\n") == b"a\xfdb\n"
        assert "error" not in await gateway.logged("connection ended")
        errors = {
            label: count for (name, _, label), count in gateway.proxy.samples() if name == "errors_total"
        }
        assert {label: count for label, count in errors.items() if count} == {"protocol": 1}
        assert gateway.metric("invalid_sequences_total") == 1
        assert gateway.metric("undelivered_bytes_total") == 0


async def test_memory_pressure_drops_copies_and_no_connection():
    unfinished = b"\xff\xff" + b"a" * 60_000
    async with running(observe="on", framing="length:u16be", memory_limit=1) as gateway:
        links = [await gateway.link() for _ in range(24)]
        for data in (unfinished, b"more"):
            for client, upstream in links:
                await passes(client, upstream, data)
        assert "observing stops" in (await gateway.logged("protocol fault"))["cause"]


def test_text_that_opens_with_a_number_contradicts_a_framing():
    line = b"10023 " + RUSSIAN.encode("cp1251")
    dialogue = observed(client="cp1251").play([(CLIENT, line), 1.0])
    dialogue.stats[CLIENT].received = len(line)
    assert dialogue.relay.framings() == {observer.UNFRAMED}


def test_the_hold_of_a_copy_ends_on_a_route_to_standard_output():
    options = replace(plan(is_observed=True), upstream=None)
    dialogue = Dialogue(lambda *arguments: Observer(AutoRelay(*arguments), Findings()), options)
    assert dialogue.play([(CLIENT, b"caf\xe9 "), 1.0]).stats[CLIENT].charset


@pytest.mark.parametrize("answer", [b"", page("cp1251")[:-9]], ids=["none", "part"])
@pytest.mark.parametrize(("first", "faults"), [(CLIENT, 0), (UPSTREAM, 1)], ids=["client", "upstream"])
def test_an_http_answer_that_is_cut_short_is_no_fault_if_the_client_left_first(answer, first, faults):
    script = [(CLIENT, GET), (UPSTREAM, answer), (first, CLOSE), (OTHER[first], CLOSE)]
    dialogue = observed().play(script)
    assert (dialogue.stats[UPSTREAM].warnings, dialogue.stats[UPSTREAM].error) == (faults, None)
    assert (dialogue.got(CLIENT), dialogue.ending(CLIENT)) == (answer, CLOSE)


def test_openings_count_in_the_budget_until_they_are_shed():
    before = PROCESS.used
    dialogue = observed().play([(CLIENT, b"a line\n" * 400), (UPSTREAM, b"ok\n")])
    assert PROCESS.used - before == OPENING + 3
    assert dialogue.relay.shed() and PROCESS.used == before


def test_a_known_protocol_keeps_no_opening():
    before = PROCESS.used
    observed().play([(CLIENT, GET), (UPSTREAM, page("utf-8"))])
    assert PROCESS.used == before
