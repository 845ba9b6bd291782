import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway import budget
from gateway.charsets import UTF_8, Policy, lookup
from gateway.charsets.ascii import is_valid_utf8
from gateway.framing.framer import MAX_RECORD
from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.protocols.syslog import SyslogRelay
from gateway.telemetry.stats import Reason
from tests.replay import CLOSE, RESET, Dialogue, packet_sizes, plan, replay
from tests.wire_bytes import awkward_bytes, mostly_valid, text_in

HEAD = b"<14>1 2026-03-04T05:06:07Z till7 pos - - - "
GBK = lookup("gbk")
framings = st.sampled_from(["count", b"\n", b"\0"])


def frame(message, framing="count"):
    return b"%d %s" % (len(message), message) if framing == "count" else message + framing


def without_delimiters(data, framing):
    return data if framing == "count" else data.translate(None, b"\n\0")


@given(st.sampled_from(["gbk", "sjis", "euc-jp", "cp1251", "iso-2022-jp"]), st.data(), packet_sizes)
def test_each_message_is_converted_alone_and_counted_again(label, draw, sizes):
    charset = lookup(label)
    drawn = draw.draw(st.lists(st.tuples(mostly_valid(charset), framings), max_size=5))
    messages = [(HEAD + b"." + without_delimiters(body, framing), framing) for body, framing in drawn]
    sent = b"".join(frame(*message) for message in messages)
    dialogue = replay(SyslogRelay, plan(client=label), [(CLIENT, sent)], sizes)
    assert dialogue.got(UPSTREAM) == b"".join(
        frame(charset.decode(m).encode(), framing) for m, framing in messages
    )


@given(st.lists(text_in(GBK), max_size=4), packet_sizes)
def test_messages_for_a_legacy_collector_are_encoded_and_counted_again(texts, sizes):
    sent = b"".join(frame(HEAD + text.encode()) for text in texts)
    dialogue = replay(SyslogRelay, plan(upstream="gbk"), [(CLIENT, sent)], sizes)
    assert dialogue.got(UPSTREAM) == b"".join(frame(HEAD + GBK.encode(text)) for text in texts)


@given(
    st.lists(awkward_bytes | st.sampled_from([b"5 <", b"0 <", b"12 ", b"<1>", b"\n"])).map(b"".join),
    packet_sizes,
)
def test_any_bytes_give_valid_utf8_and_an_end_at_any_split(data, sizes):
    dialogue = replay(SyslogRelay, plan(), [(CLIENT, data), (CLIENT, CLOSE)], sizes)
    assert is_valid_utf8(dialogue.got(UPSTREAM))
    assert dialogue.ending(UPSTREAM) is (RESET if dialogue.stats[CLIENT].error else CLOSE)


def test_one_connection_mixes_charsets_and_no_message_waits():
    texts = {
        "gbk": "打印机缺纸，请添加纸张",
        "cp1251": "Принтер: закончилась бумага",
        "cp932": "用紙がありません",
        "utf-8": "Papier für Drucker",
    }
    dialogue = Dialogue(SyslogRelay, plan())
    for charset, text in texts.items():
        dialogue.send(CLIENT, frame(HEAD + text.encode(charset)))
        assert dialogue.got(UPSTREAM).endswith(frame(HEAD + text.encode()))


@pytest.mark.parametrize(
    "head",
    [HEAD, HEAD[:-2] + b'[a b="c \\"] d"][e] ', b"<14>Mar  4 05:06:07 till7 pos: ", b"<14>till7 pos[9] "],
)
@pytest.mark.parametrize(
    "route", [plan(client="gbk"), plan(upstream="gbk"), plan()], ids=["from", "to", "auto"]
)
def test_a_message_with_a_bom_is_utf8_and_keeps_it(route, head):
    message = frame(head + UTF_8.bom + "缺纸".encode())
    assert replay(SyslogRelay, route, [(CLIENT, message)]).got(UPSTREAM) == message


@pytest.mark.parametrize("framing", ["count", b"\n"])
@pytest.mark.parametrize(("name", "codec"), [("涂萍", "gbk"), ("Zoë, ½, 50 Ω", "utf-8"), ("涂萍", "utf-8")])
def test_structured_data_is_utf8_unless_it_is_so_by_chance(name, codec, framing):
    message = HEAD[:-2].decode() + f'[x@1 who="{name}"] ok'
    dialogue = replay(SyslogRelay, plan("gbk"), [(CLIENT, frame(message.encode(codec), framing))])
    assert dialogue.got(UPSTREAM) == frame(message.encode(), framing)


def test_the_bytes_of_a_bom_within_legacy_text_are_text():
    message = HEAD + "да п»ї".encode("cp1251") + b"\n"
    dialogue = replay(SyslogRelay, plan(client="cp1251"), [(CLIENT, message)])
    assert dialogue.got(UPSTREAM) == HEAD + "да п»ї\n".encode()


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b"%d <" % (MAX_RECORD + 1), Reason.LIMIT),
        (b"<" * (MAX_RECORD + 1), Reason.LIMIT),
        (b"0 <14>", Reason.PROTOCOL),
        (b"50 <14>short", Reason.PROTOCOL),
    ],
    ids=["count", "line", "zero", "short"],
)
def test_a_bad_frame_resets_after_the_messages_before_it(bad, reason):
    dialogue = Dialogue(SyslogRelay, plan(client="gbk")).play([(CLIENT, frame(HEAD) + bad), (CLIENT, CLOSE)])
    assert dialogue.events == ([RESET], [frame(HEAD), RESET])
    assert dialogue.stats[CLIENT].error[0] is reason


@pytest.mark.parametrize("framing", ["count", b"\n"])
def test_a_message_at_the_limit_passes(framing):
    message = b"<14>" + b"\xd6\xd0" * (MAX_RECORD // 2 - 2)
    dialogue = Dialogue(SyslogRelay, plan(client="gbk")).play([(CLIENT, frame(message, framing))])
    assert dialogue.got(UPSTREAM) == frame(GBK.decode(message).encode(), framing)


def test_unfinished_messages_share_the_budget_and_give_it_back(monkeypatch):
    monkeypatch.setattr(budget.PROCESS, "free", MAX_RECORD)
    first, second = (
        Dialogue(SyslogRelay, plan(client="gbk")).play([(CLIENT, b"<" * MAX_RECORD)]) for _ in range(2)
    )
    assert (first.ending(CLIENT), second.ending(CLIENT)) == (None, RESET)
    first.relay.closed()
    second.relay.closed()
    assert budget.PROCESS.free == MAX_RECORD


@pytest.mark.parametrize("end", [CLOSE, RESET])
def test_a_last_message_without_its_delimiter_arrives_without_one(end):
    dialogue = replay(SyslogRelay, plan(client="gbk"), [(CLIENT, HEAD + b"\xd6\xd0"), (CLIENT, end)])
    assert dialogue.events[UPSTREAM] == [HEAD + "中".encode(), end]


@pytest.mark.parametrize("start", [b"5", b"52 ", b"52 <14>"])
def test_a_cut_delivers_no_part_of_a_counted_frame(start):
    dialogue = replay(SyslogRelay, plan(client="gbk"), [(CLIENT, frame(HEAD) + start), (CLIENT, RESET)])
    assert dialogue.events[UPSTREAM] == [frame(HEAD), RESET]


@pytest.mark.parametrize(("framing", "part"), [("count", b""), (b"\n", HEAD + b"a")])
def test_under_close_a_damaged_message_does_not_look_whole(framing, part):
    sent = frame(HEAD, framing) + frame(HEAD + b"a\xffb", framing) + frame(HEAD, framing)
    dialogue = replay(SyslogRelay, plan(client="gbk", on_invalid=Policy.CLOSE), [(CLIENT, sent)])
    assert dialogue.events[UPSTREAM] == [frame(HEAD, framing) + part, RESET]


@pytest.mark.parametrize("route", [plan(), plan("cp1251"), plan(upstream="cp1251")])
@pytest.mark.parametrize("pause", [3, 30])
@pytest.mark.parametrize("rest", ["- \ufeffПривет мир\n", '[a b="мир \\"]"][c d="да"] ok\n'])
def test_a_pause_does_not_make_a_message_forget_that_it_is_utf8(route, pause, rest):
    sent = HEAD[:-2] + rest.encode()
    for at in (12, *range(len(HEAD) - 2, len(sent))):
        dialogue = Dialogue(SyslogRelay, route).play([(CLIENT, sent[:at]), pause, (CLIENT, sent[at:])])
        assert dialogue.got(UPSTREAM) == sent


def test_a_letter_that_could_start_a_bom_is_a_letter_once_the_next_has_come():
    dialogue = Dialogue(SyslogRelay, plan("cp1251")).play([(CLIENT, HEAD + b"\xef"), 30, (CLIENT, b"\xee\n")])
    assert dialogue.got(UPSTREAM) == HEAD + "по\n".encode()


@pytest.mark.parametrize("ending", [[12], [3, (CLIENT, CLOSE)]])
def test_a_last_letter_that_could_start_utf8_is_not_lost(ending):
    dialogue = Dialogue(SyslogRelay, plan()).play([(CLIENT, b"<14>NESTL\xc9"), *ending])
    assert dialogue.got(UPSTREAM) == "<14>NESTLÉ".encode()


def test_half_a_character_outlasts_a_pause_and_a_reload_and_is_a_fault_at_the_end():
    dialogue = Dialogue(SyslogRelay, plan("gbk")).play([(CLIENT, b"<14>\xd6"), 30])
    assert not dialogue.relay.reconfigure(plan("big5"), dialogue.relay.client, 30, CLIENT)
    dialogue.play([(CLIENT, b"\xd0\xd6"), 30, (CLIENT, CLOSE)])
    assert (dialogue.got(UPSTREAM), dialogue.stats[CLIENT].invalid) == ("<14>中\ufffd".encode(), 1)


def test_a_sender_that_ends_no_message_is_heard_though_it_is_never_silent():
    dialogue = Dialogue(SyslogRelay, plan("gbk")).play([(CLIENT, b"<14>\xd6\xd0"), 0.9] * 3)
    assert dialogue.got(UPSTREAM) == "<14>中".encode() * 3


def test_it_is_not_at_rest_while_the_end_of_a_delivered_start_is_due():
    dialogue = Dialogue(SyslogRelay, plan("gbk")).play([(CLIENT, b"<14>paper"), 30])
    assert not dialogue.relay.is_at_rest()
    assert dialogue.play([(CLIENT, b" out\n")]).relay.is_at_rest()


@pytest.mark.parametrize("line", ["404 <html>缺纸", "0 <none>", "3 <= 2 缺纸"])
def test_a_later_line_of_a_message_is_not_taken_for_a_count(line):
    def sent(codec):
        counted = frame("<14>缺纸".encode(codec))
        return f"<11>failed\n\n{line}\0".encode(codec) + counted + b"\n" + frame("<x>缺纸".encode(codec))

    assert replay(SyslogRelay, plan("gbk"), [(CLIENT, sent("gbk"))]).got(UPSTREAM) == sent("utf-8")


@pytest.mark.parametrize("end", ["\n", ""])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_sender_with_no_priorities_has_its_counts_made_anew(end, count):
    def sent(codec):
        return b"".join(frame(f"{number} 打印机缺纸{end}".encode(codec)) for number in range(count))

    assert replay(SyslogRelay, plan("gbk"), [(CLIENT, sent("gbk")), 3]).got(UPSTREAM) == sent("utf-8")


@pytest.mark.parametrize(("text", "count"), [("中", 3), ("中\n", 1), ('{"a":"中"}', 1)])
def test_a_third_count_or_a_whole_line_or_object_ends_the_wait(text, count):
    dialogue = replay(SyslogRelay, plan("gbk"), [(CLIENT, frame(text.encode("gbk")) * count)])
    assert dialogue.got(UPSTREAM) == frame(text.encode()) * count


@pytest.mark.parametrize("text", ["404 缺纸\n", "13 缺纸\n" * 9])
def test_lines_that_start_with_numbers_are_text_and_do_not_wait(text):
    assert replay(SyslogRelay, plan("gbk"), [(CLIENT, text.encode("gbk"))]).got(UPSTREAM) == text.encode()


@pytest.mark.parametrize(
    "text",
    [
        "7 Jan 2027 12:36:47 缺纸缺纸\n5 Jan 2027 缺纸\n",
        "404 缺纸\n405 缺纸\n",
        "8 缺纸\n9 13 台 15 台\n",
        "0 \n缺纸\n",
        "2 台缺纸",
    ],
)
def test_a_first_number_that_counts_nothing_is_text(text):
    dialogue = replay(SyslogRelay, plan("gbk"), [(CLIENT, text.encode("gbk")), (CLIENT, CLOSE)])
    assert (dialogue.got(UPSTREAM), dialogue.ending(UPSTREAM)) == (text.encode(), CLOSE)


def test_a_compressed_message_passes_untouched_among_lines():
    def sent(codec):
        return (frame(b"z" + zlib.compress(HEAD + b"\n" * 99, 9)) + "<14>缺纸\n".encode(codec)) * 2

    dialogue = replay(SyslogRelay, plan("gbk"), [(CLIENT, sent("gbk"))])
    assert (dialogue.got(UPSTREAM), dialogue.stats[CLIENT].warnings) == (sent("utf-8"), 2)


def test_a_compressed_stream_is_refused():
    dialogue = replay(SyslogRelay, plan("gbk"), [(CLIENT, zlib.compress(HEAD, 9))])
    assert dialogue.events == ([RESET], [RESET])


def test_a_bom_speaks_for_each_line_of_its_message_and_for_no_other():
    marked = "<11>\ufeff失败\nTraceback\n\n文件不存在\n".encode()
    for following in ("<14>目录\n", "\0目录\n", "打印机\n"):
        dialogue = replay(SyslogRelay, plan("gbk"), [(CLIENT, marked + following.encode("gbk"))])
        assert dialogue.got(UPSTREAM) == marked + following.encode()
