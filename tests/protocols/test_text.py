import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from gateway.charsets import UTF_8, Faults, Policy, lookup
from gateway.protocols.relay import CLIENT, OTHER, SIDES, UPSTREAM
from gateway.protocols.text import AutoRelay, TextRelay
from tests.replay import CLOSE, RESET, Dialogue, packet_sizes, plan, replay
from tests.wire_bytes import mostly_valid

sides = st.sampled_from(SIDES)


class AnyOrderOfEvents(RuleBasedStateMachine):
    """Writes, half-closes, resets and stalled readers: each side gets a true prefix, and an honest end."""

    @initialize(label=st.sampled_from(["sjis", "gbk", "euc-jp", "iso-2022-jp", "cp1253", "cp037"]))
    def connect(self, label):
        self.charset = lookup(label)
        self.dialogue = Dialogue(TextRelay, plan(client=label))
        self.sent, self.closed, self.failed = [b"", b""], set(), set()

    def expected(self, receiver, final):
        if receiver is UPSTREAM:
            return self.charset.decoder(Faults()).to_utf8(self.sent[CLIENT], final)
        text = UTF_8.decoder(Faults()).decode(self.sent[UPSTREAM], final).removeprefix("\ufeff")
        return self.charset.encoder(Faults()).encode(text, final)

    @rule(side=sides, draw=st.data(), sizes=packet_sizes)
    def write(self, side, draw, sizes):
        if side not in self.closed | self.failed:
            data = draw.draw(mostly_valid(self.charset if side is CLIENT else UTF_8))
            self.sent[side] += data
            self.dialogue.send(side, data, sizes)

    @rule(side=sides)
    def half_close(self, side):
        if side not in self.closed | self.failed:
            self.closed.add(side)
            self.dialogue.send(side, CLOSE)

    @precondition(lambda self: not self.failed)
    @rule(side=sides)
    def reset(self, side):
        self.failed.add(side)
        self.dialogue.send(side, RESET)

    @rule(side=sides)
    def stall_or_resume(self, side):
        self.dialogue.blocked ^= {side}
        self.dialogue.settle()

    @invariant()
    def each_side_has_a_true_prefix(self):
        for side in SIDES:
            whole = self.expected(side, final=OTHER[side] in self.closed)
            assert whole.startswith(self.dialogue.got(side))
            assert CLOSE not in self.dialogue.events[side] or self.dialogue.got(side) == whole

    @invariant()
    def nothing_waits_for_a_side_that_reads(self):
        for side in set(SIDES) - self.dialogue.blocked:
            sender = OTHER[side]
            if sender in self.failed or not self.failed:
                assert self.dialogue.got(side) == self.expected(side, final=sender in self.closed)
                ending = RESET if self.failed else CLOSE if sender in self.closed else None
                assert self.dialogue.ending(side) is ending


TestAnyOrderOfEvents = AnyOrderOfEvents.TestCase


def test_half_a_character_waits_however_long():
    script = [(UPSTREAM, b"\xbe\xd4\xa4"), 86400, (UPSTREAM, b"\x68")]
    assert replay(TextRelay, plan(upstream="big5"), script).got(CLIENT).decode() == "戰士"


def test_half_a_character_at_a_clean_end_is_a_fault():
    dialogue = replay(TextRelay, plan(client="gbk"), [(CLIENT, b"a\xd6"), (CLIENT, CLOSE)])
    assert dialogue.events[UPSTREAM] == ["a\ufffd".encode(), CLOSE]
    assert dialogue.stats[CLIENT].invalid == 1


@pytest.mark.parametrize(
    ("sender", "data", "before"),
    [(CLIENT, b"\x82\xa0\xfdnever", "あ".encode()), (UPSTREAM, "あ😀never".encode(), b"\x82\xa0")],
)
def test_close_delivers_what_came_before_the_fault_and_resets_both_sides(sender, data, before):
    strict = plan(client="sjis", on_invalid=Policy.CLOSE, on_unencodable=Policy.CLOSE)
    dialogue = replay(TextRelay, strict, [(sender, data), (sender, CLOSE)])
    assert (dialogue.events[OTHER[sender]], dialogue.events[sender]) == ([before, RESET], [RESET])


def test_reverse_pass_touches_nothing():
    dialogue = replay(TextRelay, plan(client="gbk", encode_back=False), [(UPSTREAM, b"\xe4\xb8\xad\xff")])
    assert dialogue.got(CLIENT) == b"\xe4\xb8\xad\xff"


def test_a_stalled_reader_stops_the_reading_of_its_peer():
    dialogue = Dialogue(TextRelay, plan(client="gbk"))
    dialogue.blocked.add(UPSTREAM)
    dialogue.send(CLIENT, b"x" * 1000, [10])
    assert dialogue.unread(CLIENT) == 990


@pytest.mark.parametrize("end", ["\r", "\r\n", "\x03", ""])
@pytest.mark.parametrize("text", ["id 17 from Zürich", "id 17 Ваш заказ отправлен со склада " * 20])
def test_a_record_that_arrives_in_one_piece_leaves_in_one_piece(text, end):
    relay = Dialogue(TextRelay, plan()).relay
    steps = [relay.receive(CLIENT, (text + end).encode("cp1252" if "ü" in text else "cp1251"), 0.0)]
    steps += [relay.pull(UPSTREAM, now) for now in (0.0, 1.0) for _ in range(50)]
    assert [step for step in steps if isinstance(step, bytes) and step] == [(text + end).encode()]


@pytest.mark.parametrize(
    ("sent", "shown"), [(b"amount=12", "amount=12\ufffd"), (b"ok\r\n", "ok\r\n"), (b"ok\n\xd6", "ok\n\ufffd")]
)
def test_where_there_is_no_reset_a_record_that_was_cut_ends_in_a_mark(sent, shown):
    route = plan(client="gbk", without_reset=(UPSTREAM,))
    assert replay(TextRelay, route, [(CLIENT, sent), (CLIENT, RESET)]).got(UPSTREAM).decode() == shown


def test_a_reset_delivers_what_detection_held():
    script = [(CLIENT, "Введите пароль".encode("cp1251")), (CLIENT, RESET)]
    assert replay(TextRelay, plan(), script).events[UPSTREAM] == ["Введите пароль".encode(), RESET]


@pytest.mark.parametrize(
    ("label", "record", "answer", "speaker", "is_taken"),
    [
        ("gbk", b"sale\n", b"\x06", CLIENT, True),
        ("gbk", b"sale\x03", b"OK\r\n> ", CLIENT, True),
        ("gbk", b"sale\n", b"Accep", UPSTREAM, False),
        ("gbk", b"sa", b"Go on\n", CLIENT, False),
        ("gbk", b"sale\n", b"OKOK", CLIENT, True),
        ("gbk", b"sale\n", b"\r\n", CLIENT, True),
        ("auto", "Смена открыта\r\n> ".encode("koi8-r"), b"", UPSTREAM, True),
        ("gbk", b"sale\n", b'<?xml version="1.0"?><a>\n', CLIENT, False),
        ("gbk", b"BEGIN:VCARD\r\nVERSION:2.1\r\n", b"", CLIENT, False),
        ("gbk", b"0030", b"", UPSTREAM, False),
        ("gbk", b"The first line of the day\n\x02sa", b"", UPSTREAM, False),
        ("iso-2022-jp", b"The first line of the day\n\x1b$B45<T", b"", UPSTREAM, False),
    ],
)
def test_a_reload_is_taken_only_after_a_record_or_an_answer(label, record, answer, speaker, is_taken):
    script = [(CLIENT, record), 1, *([(UPSTREAM, answer)] if answer else []), 1]
    relay = Dialogue(AutoRelay, plan(label)).play(script).relay
    reloaded = plan("shift_jis")
    relay.reconfigure(reloaded, relay.client, 1, speaker)
    assert (relay.options == reloaded) == is_taken


@pytest.mark.parametrize("rows", [1, 50, 5000])
@pytest.mark.parametrize("row", [b"M\xc3,x\n", b'"Jos\xc3"\n', b"Zo\xc3\xab,Fran\xc3|x\n"])
def test_a_field_of_utf8_that_was_cut_inside_a_letter_is_a_fault_and_not_another_letter(rows, row):
    data = "7,Müller,x\n".encode() * rows + row
    dialogue = replay(TextRelay, plan(), [(CLIENT, data), (CLIENT, CLOSE)])
    assert dialogue.got(UPSTREAM).decode() == data.decode(errors="replace")
    assert dialogue.stats[CLIENT].invalid == 1
