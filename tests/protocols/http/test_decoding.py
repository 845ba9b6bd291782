import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import lookup
from gateway.guard.controls import CONTROLS
from gateway.protocols.relay import CLIENT, UPSTREAM
from tests.protocols.http.messages import (
    END,
    GBK_TEXT,
    NOTICE,
    SITE,
    WEATHER,
    chunk,
    chunked_head,
    fetch,
    in_packets,
    once,
    request,
    response,
    responses_of,
    talk,
)
from tests.replay import packet_sizes, plan

JAPANESE = "本日は晴天なり。明日の予定を確認してください。"


def labelled(media, label):
    return f"{media}; charset={label}".encode() if label else media.encode()


@pytest.mark.parametrize("media", ["text/plain", "text/html"])
@pytest.mark.parametrize(
    ("label", "route", "text", "actual"),
    [
        # The declaration is believed,
        ("koi8-r", "auto", "ж", "koi8-r"),
        ("koi8-r", "gbk", WEATHER, "koi8-r"),
        ("gbk", "auto", "目录", "gbk"),
        ("iso-8859-1", "windows-1251", "Grüße aus Köln", "latin-1"),
        ("iso-8859-1", "auto", "ÄÖÜ", "latin-1"),
        ("windows-1252", "auto", WEATHER.encode("cp1251").decode("cp1252"), "cp1252"),
        ("iso-2022-jp", "auto", "Re: " + JAPANESE, "iso2022_jp"),
        ("utf-16", "auto", "plain", "utf-16-le"),
        ("utf-16", "auto", WEATHER, "utf-16-be"),
        ("cp037", "auto", "Plain words", "cp037"),
        # unless the bytes are invalid in it and fit another,
        ("utf-8", "auto", NOTICE, "gbk"),
        ("utf-8", "auto", "Schröder", "latin-1"),
        ("euc-jp", "gbk", JAPANESE, "cp932"),
        # or are UTF-8,
        ("iso-8859-1", "auto", "café", "utf-8"),
        ("gbk", "gbk", NOTICE, "utf-8"),
        ("utf-16", "auto", "plain words", "utf-8"),
        # or it is a server's default.
        ("iso-8859-1", "auto", WEATHER, "cp1251"),
        ("", "auto", "'„'\n'“'\n'‚'\n'‘'\n'’'\n" + f"{WEATHER}\n" * 2, "cp1251"),
        ("us-ascii", "gbk", "中文", "gbk"),
        ("iso-8859-1", "koi8-r,gbk", WEATHER, "koi8-r"),
        ("us-ascii", "auto", JAPANESE, "iso2022_jp"),
        # Without one, the route decides, but leaves UTF-8 alone.
        ("", "koi8-r", "ж", "koi8-r"),
        ("unknown", "gbk", "目录", "gbk"),
        ("", "gbk", NOTICE, "utf-8"),
        ("", "gbk", "by J\ufffdrja", "utf-8"),
        ("", "windows-1252", "by P\ufffddraig", "utf-8"),
        ("", "euc-jp", JAPANESE, "iso2022_jp"),
        ("", "shift_jis", "Re: " + JAPANESE, "iso2022_jp"),
        ("", "shift_jis", "\x1b(B\x1b[m" + JAPANESE, "cp932"),
        ("", "auto", JAPANESE, "euc-jp"),
        ("", "auto", "Plain words\n", "utf-16-le"),
        ("", "auto", JAPANESE, "iso2022_jp"),
        ("", "big5,koi8-r", WEATHER, "koi8-r"),
    ],
)
def test_which_charset(media, label, route, text, actual):
    assert (
        fetch(labelled(media, label), text.encode(actual), route=plan(upstream=route)).body.decode() == text
    )


@pytest.mark.parametrize("actual", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_bom_beats_everything_and_is_dropped(actual):
    assert fetch(GBK_TEXT, "\ufeffé".encode(actual), route=plan(upstream="big5")).body.decode() == "é"


def test_a_mark_after_the_start_is_no_bom():
    assert fetch(b"text/plain; charset=utf-8", "text\ufeffé".encode()).body.decode() == "text\ufeffé"


@pytest.mark.parametrize(
    ("label", "body", "text"),
    [
        ("utf-8", b"a\xffb", "a\ufffdb"),
        ("utf-8", b"\xff" * 20, "\ufffd" * 20),
        ("utf-8", NOTICE.encode() + b"\xd6\xd0", NOTICE + "\ufffd\ufffd"),
        ("gbk", NOTICE.encode("gbk") + b"\xff", NOTICE + "\ufffd"),
        ("latin1", NOTICE.encode() + b"\xff", NOTICE + "\ufffd"),
    ],
)
def test_damage_is_replaced_and_counted_and_changes_no_verdict(label, body, text):
    dialogue = talk([(CLIENT, request()), (UPSTREAM, response(labelled("text/plain", label), body))])
    assert responses_of(dialogue)[0].body.decode() == text
    assert dialogue.stats[UPSTREAM].invalid == text.count("\ufffd")


def test_the_header_beats_the_document():
    assert fetch(b"text/html; charset=koi8-r", b"<meta charset=cp1251>\xd6").body.decode().endswith("ж")


def test_the_document_settles_what_a_default_header_leaves_open():
    page = "<meta charset=iso-8859-2>Dzień dobry, życzę miłego dnia"
    assert fetch(b"text/html; charset=iso-8859-1", page.encode("iso8859-2")).body.decode()[20:] == page[25:]


@pytest.mark.parametrize(
    ("label", "actual", "text"),
    [("iso-8859-1", "utf-8", "Новости"), ("iso-8859-1", "gbk", NOTICE[:8]), ("utf-8", "gbk", NOTICE[:8])],
)
def test_a_teaser_that_is_cut_inside_a_character_does_not_save_a_false_label(label, actual, text):
    body = b"<li>%s...</li>" % text.encode(actual)[:-1]
    assert fetch(labelled("text/html", label), body).body.decode() == f"<li>{text[:-1]}\ufffd...</li>"


@pytest.mark.parametrize("label", ["iso-8859-1", "windows-1252"])
def test_utf8_that_is_pasted_into_a_line_does_not_cost_it_its_own_letters(label):
    body = "<b>Telefónica</b>".encode("cp1252") + "<p>Según él, la canción está aquí</p>".encode()
    assert fetch(labelled("text/html", label), body).body.decode().startswith("<b>Telefónica</b>")


def test_nor_does_legacy_text_that_is_pasted_into_a_line_of_utf8():
    body = "許金龍 | ".encode() + "增加計時器分鐘秒".encode("big5")
    assert fetch(b"text/plain; charset=utf-8", body).body.decode().startswith("許金龍")


@pytest.mark.parametrize("charset", ["utf-8", "gbk"])
def test_a_calendar_keeps_the_characters_that_its_folds_part(charset):
    text = NOTICE.encode(charset)
    body = b"BEGIN:VCALENDAR\r\nSUMMARY:%s\r\n %s\r\n" % (text[:22], text[22:])
    assert NOTICE.encode() in fetch(b"text/calendar; charset=utf-8", body).body.replace(b"\r\n ", b"")


@pytest.mark.parametrize(
    "code", [rb'["<meta content=\"text/html; charset=gbk\">"]', b'write("<meta charset=" + name + ">")']
)
def test_a_meta_tag_in_code_that_is_typed_as_html_keeps_its_quotes(code):
    assert fetch(b"text/html; charset=gbk", code).body == code


def test_only_a_verdict_of_the_gateway_counts_as_a_detection():
    for label, detected in (("gbk", ()), ("iso-8859-1", (lookup("gbk"),))):
        answer = response(labelled("text/plain", label), NOTICE.encode("gbk"))
        assert once([(CLIENT, request()), (UPSTREAM, answer)]).stats[UPSTREAM].detected == detected


@pytest.mark.parametrize("gap", [2_000, 40_000, 200_000])
def test_thin_evidence_is_corrected_by_what_comes_much_later(gap):
    body = b"\xa9 " + b"x " * (gap // 2) + WEATHER.encode("cp1251") * 2
    answer = response(b"text/html; charset=iso-8859-1", body)
    for dialogue in in_packets([(CLIENT, request()), (UPSTREAM, answer)]):
        assert responses_of(dialogue)[0].body.decode() == body.decode("cp1251")


@given(
    st.sampled_from([("gbk", NOTICE), ("cp1251", WEATHER), ("sjis", JAPANESE), ("utf-8", NOTICE)]),
    st.sampled_from(["text/plain", "text/html", "text/event-stream", "application/xml"]),
    st.sampled_from(["own", "iso-8859-1", "utf-8", ""]),
    st.lists(st.sampled_from([None, None, "\n", " words " * 30, " x" * 600]), max_size=8),
    packet_sizes,
)
def test_any_text_at_any_split(language, media, label, parts, sizes):
    actual, sentence = language
    text = "".join(part or sentence for part in parts)
    body = text.encode(actual)
    assert (
        fetch(labelled(media, actual if label == "own" else label), body, sizes=sizes).body.decode() == text
    )


@given(
    st.lists(
        st.binary(max_size=6).map(lambda data: data.translate(None, CONTROLS))  # or it might be no text
        | st.sampled_from([b"\xd6\xd0", "é".encode(), b"\n", b"\x1b$B", b"<form>", b"x" * 700]),
        max_size=12,
    ),
    st.sampled_from(["text/plain", "text/html", "text/event-stream", "text/css"]),
    st.sampled_from(["", "iso-8859-1", "utf-8", "gbk", "utf-16", "iso-2022-jp"]),
    st.sampled_from([SITE, plan(upstream="sjis"), plan(upstream="gbk,big5"), plan(repair="auto")]),
    packet_sizes,
)
def test_any_bytes_leave_as_the_same_valid_utf8(parts, media, label, route, sizes):
    body = fetch(labelled(media, label), b"".join(parts), route=route, sizes=sizes).body
    assert body.decode().encode() == body


@pytest.mark.parametrize(("text", "actual"), [("中{} caf茅\n\n", "gbk"), ("ü{} café\n\n", "utf-8")])
def test_a_long_line_stays_in_the_charset_that_its_start_has_proved(text, actual):
    text = text.format("x" * 700)
    assert fetch(b"text/event-stream; charset=gbk", text.encode(actual)).body.decode() == text


def streaming(media, route=SITE):
    return once([(CLIENT, request()), (UPSTREAM, chunked_head(media))], route)


def so_far(dialogue, data, seconds=0):
    return responses_of(dialogue.play([(UPSTREAM, chunk(data)), seconds]))[0].body.decode()


@pytest.mark.parametrize("media", [b"text/html", b"text/xml", b"text/css", b"application/json"])
def test_ascii_is_not_held_for_a_declaration(media):
    assert so_far(streaming(media), b"wait a<b", 0.03) == "wait a<b"


def test_an_unlabelled_event_waits_for_no_survey():
    events = "data: '„'\n\ndata: '“'\n\ndata: '”'\n\ndata: '‚'\n\ndata: '‘'\n\n"
    assert so_far(streaming(b"text/event-stream"), events.encode("cp1252")).count("data") > 1


def test_each_event_goes_as_it_ends():
    dialogue, event = streaming(b"text/event-stream; charset=gbk"), "data: 中文\n\n"
    assert [so_far(dialogue, event.encode("gbk")) for _ in range(2)] == [event, event * 2]


def test_a_long_poll_waits_one_hold_and_then_goes_line_by_line():
    dialogue = streaming(GBK_TEXT)
    assert so_far(dialogue, "中文".encode("gbk"), 0.26) == "中文"
    assert so_far(dialogue, "再见\n".encode("gbk")) == "中文再见\n"


@pytest.mark.parametrize(
    ("label", "actual", "words"),
    [
        ("utf-8", "cp1250", ["Dobrý večer, přátelé, děkujeme", "č", "ě"]),
        ("iso-8859-1", "cp1252", ["café", "è"]),
    ],
)
def test_a_short_piece_after_a_pause_follows_the_page_so_far(label, actual, words):
    dialogue = streaming(labelled("text/html", label), plan())
    lines = [f"<p>{each}</p>\n" for each in words]
    assert [so_far(dialogue, each.encode(actual), 3) for each in lines][-1] == "".join(lines)


def test_a_trickle_is_held_for_two_seconds_at_most():
    dialogue = streaming(GBK_TEXT)
    dialogue.play([(UPSTREAM, chunk("好".encode("gbk"))), 0.2] * 11)
    assert so_far(dialogue, "好".encode("gbk")).startswith("好" * 10)


@pytest.mark.parametrize(
    ("label", "actual", "pause"), [("latin1", "utf-8", 1.5), ("gbk", "utf-8", 1.5), ("gbk", "gbk", 30)]
)
def test_a_pause_inside_a_character_does_not_spoil_it(label, actual, pause):
    dialogue, data = streaming(labelled("text/plain", label)), ("say " + NOTICE).encode(actual)
    dialogue.play([(UPSTREAM, chunk(data[:5])), pause, (UPSTREAM, chunk(data[5:]) + END)])
    assert responses_of(dialogue)[0].body.decode() == "say " + NOTICE


def test_a_pause_inside_a_pair_of_an_unknown_charset_does_not_spoil_it():
    dialogue, data = streaming(b"text/html"), "<p>北京大学的通知".encode("gbk")
    dialogue.play([(UPSTREAM, chunk(data[:4])), 1.5, (UPSTREAM, chunk(data[4:]) + END)])
    assert responses_of(dialogue)[0].body.decode() == "<p>北京大学的通知"


def test_text_that_began_as_utf8_does_not_turn_into_utf16():
    assert fetch(b"text/plain; charset=utf-16", b"plain words\n" * 9 + b"\x80").body.decode() == (
        "plain words\n" * 9 + "\ufffd"
    )


@pytest.mark.parametrize("media", [b"text/html", b"text/html; charset=utf-8", b"application/json"])
def test_repair_reaches_a_body_that_is_utf8_already(media):
    text = "<p>Schöne Grüße aus Köln</p>\n<p>Viele Grüße</p>"
    garbled = text.encode().decode("cp1252").encode()
    assert fetch(media, garbled, route=plan(repair="auto")).body.decode() == text
    assert fetch(media, garbled).body == garbled


@pytest.mark.parametrize("start", ["系", "目录", "学校"])
def test_a_pause_after_characters_that_are_valid_utf8_does_not_overrule_the_label(start):
    whole, rest = (
        response(b"text/plain; charset=gbk", f"{start}已经更新".encode("gbk")),
        "已经更新".encode("gbk"),
    )
    dialogue = talk([(CLIENT, request()), (UPSTREAM, whole.removesuffix(rest)), 5, (UPSTREAM, rest)])
    assert responses_of(dialogue)[0].body.decode() == f"{start}已经更新"


@pytest.mark.parametrize("media", [b"text/html", b"text/csv; charset=iso-8859-1"])
@pytest.mark.parametrize(
    ("row", "prose", "codec"),
    [
        ("<li>» <a>x</a></li>", WEATHER, "cp1251"),
        ("21.5°C", WEATHER, "cp1251"),
        ("Kraków", "Zażółć gęślą jaźń, śnieg pada, a właściciel się śmieje.", "cp1250"),
        ("<td>\u3000</td>", NOTICE, "gbk"),
    ],
)
def test_a_repeated_symbol_does_not_settle_the_charset(media, row, prose, codec):
    text = f"{row}\n" * 130 + f"<p>{prose}</p>\n" * 3
    assert fetch(media, text.encode(codec)).body.decode() == text


def test_a_guess_is_corrected_after_any_length_of_thin_evidence():
    text = "<td>20°C</td>\n" * 60_000 + f"<p>{WEATHER}</p>\n" * 3
    dialogue = once([(CLIENT, request()), (UPSTREAM, response(b"text/html", text.encode("cp1251")))])
    assert responses_of(dialogue)[0].body.decode() == text


@pytest.mark.parametrize("media", [b"application/xml", b"text/html", b"text/css"])
@pytest.mark.parametrize("text", ["<unit>Ω</unit>", "<p>Let σ=2 here.</p>"])
def test_valid_utf8_that_nothing_labels_leaves_as_it_came(media, text):
    assert fetch(media, text.encode()).body.decode() == text


def with_a_pause(start, rest):
    """A script in which an unlabelled page pauses after its `start`."""
    whole = response(b"text/html", (start + rest).encode("cp1251"))
    return [(CLIENT, request()), (UPSTREAM, whole[: -len(rest)]), 1, (UPSTREAM, whole[-len(rest) :])]


def test_a_form_waits_for_better_evidence_of_its_pages_charset_than_a_symbol():
    dialogue = talk(with_a_pause("<p>© 2003 <form></form>", f"<p>{WEATHER}</p>"))
    assert b'<form accept-charset="windows-1251">' in responses_of(dialogue)[0].body


def test_a_form_waits_for_evidence_that_lies_far_behind_it():
    for dialogue in in_packets(with_a_pause("<p><form></form>", "x" * 70_000 + f"<p>{WEATHER}</p>")):
        assert b'<form accept-charset="windows-1251">' in responses_of(dialogue)[0].body


POLISH = "Jeśli będzie padać, weź ze sobą żółty płaszcz, bo późno wrócimy z wycieczki do Łodzi."
HEBREW = "מחר בבוקר יהיה קר בעיר ולכן כדאי לקחת מעיל לבית הספר"
ALBANIAN = "Nesër në mëngjes do të bëjë ftohtë, prandaj është mirë të merrni një xhaketë për në shkollë."


@pytest.mark.parametrize(
    ("label", "text", "actual"),
    [
        ("windows-1252", WEATHER, "cp1251"),
        ("koi8-r", WEATHER, "cp1251"),
        ("windows-1251", HEBREW, "cp1255"),
        ("windows-1252", POLISH, "cp1250"),
        ("windows-1251", POLISH, "cp1250"),
        ("windows-1252", NOTICE, "gbk"),
        ("gbk", "明日は朝から雨が降るので、図書館へ行く時は傘を忘れないでください", "euc-jp"),
        ("windows-1252", ALBANIAN, "cp1252"),
        ("windows-1251", WEATHER.upper(), "cp1251"),
    ],
)
def test_a_label_is_overruled_from_the_first_line_on_if_it_is_plainly_wrong(label, text, actual):
    body = text[:8] + "\n" + (text + "\n") * 8
    assert fetch(labelled("text/plain", label), body.encode(actual)).body.decode() == body


def test_references_in_a_page_with_no_label_do_not_cost_a_step_each():
    dialogue = once([(CLIENT, request())])
    dialogue.relay.keep(UPSTREAM, response(b"text/html", b"<p>&nbsp;\n" * 1000), dialogue.now)
    steps = [dialogue.relay.pull(CLIENT, dialogue.now) for _ in range(50)]
    assert b"".join(filter(None, steps)).count(b"&nbsp;") == 1000


def test_a_bom_overrules_the_label_though_a_pause_splits_it():
    body = b"\xff\xfe" + WEATHER.encode("utf-16-le")
    start = chunked_head(b"text/plain; charset=windows-1250") + chunk(body[:1])
    dialogue = once([(CLIENT, request()), (UPSTREAM, start), 0.3, (UPSTREAM, chunk(body[1:]) + END)])
    assert responses_of(dialogue)[0].body == WEATHER.encode()


@pytest.mark.parametrize("value", ["£££", "««« Back", "€€€", "««« Back | Next »»»"])
def test_a_true_default_label_stands_over_runs_of_symbols(value):
    text = f'{{"value": "{value}"}}'
    assert fetch(labelled("application/json", "iso-8859-1"), text.encode("cp1252")).body.decode() == text


@pytest.mark.parametrize(
    ("codec", "values"),
    [
        ("gbk", ["未知", "目录", "钱伟", "状态"]),
        ("utf-8", ["¥", "é", "10Ω", "β-1", "©", "史强", "Да", "θɪŋk", "25 ºС", "Өглөө"]),
    ],
)
def test_a_label_of_utf8_yields_to_the_named_charset_only_if_that_reads_clearly_better(codec, values):
    media = labelled("application/json", "UTF-8")
    for text in (f'{{"value": "{value}"}}' for value in values):
        assert fetch(media, text.encode(codec), route=plan(upstream="gbk")).body.decode() == text


@pytest.mark.parametrize("letters", ["ÄÖÜäöüß", "éèà", "áéíóú"])
def test_a_row_of_accented_letters_keeps_a_default_label(letters):
    body = f"<name>{letters}</name>"
    answer = response(labelled("text/xml", "iso-8859-1"), body.encode("latin-1"))
    assert responses_of(talk([(CLIENT, request()), (UPSTREAM, answer)]))[0].body.decode() == body


@pytest.mark.parametrize(("label", "route"), [("", "auto"), ("", "euc-jp"), ("us-ascii", "auto")])
def test_a_form_after_text_in_iso_2022_jp_asks_for_that_charset(label, route):
    page = "<title>晴天</title><form action=a><input name=q></form>".encode("iso2022_jp")
    body = fetch(labelled("text/html", label), page, route=plan(upstream=route)).body.decode()
    assert body.startswith('<title>晴天</title><form accept-charset="ISO-2022-JP"')
