import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.charsets import lookup
from gateway.protocols.http.content.markup import MAX_TAG, Page
from gateway.protocols.relay import CLIENT, UPSTREAM
from tests.protocols.http.messages import (
    END,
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
from tests.replay import packet_sizes, plan, split

HTML = b"text/html; charset=gbk"


def converted(page, media=HTML, actual="gbk", route=SITE, sizes=(3, 1, 7)):
    return fetch(media, page.encode(actual), route=route, sizes=sizes).body.decode()


@pytest.mark.parametrize(
    ("media", "template"),
    [
        (b"text/html", "<meta charset={}>"),
        (b"text/html", "<META content='text/html;charset={}; x' http-equiv=content-type />"),
        (b"text/html", "<script>write('<meta charset={}>')</script>"),
        (b"text/html", "<meta charset={0}><title>a</title><meta charset='{0}'>"),
        (HTML, "<head><style>" + "a{{}}" * 900 + '</style><meta charset="{}">'),
        (HTML, "<body><p><meta charset={}>"),
        (b"application/xhtml+xml", "<?xml version='1.0' encoding='{0}'?><script/><meta charset='{0}'/>"),
        (b"text/xml", '\n<?xml version="1.0" encoding="{}"?>'),
        (b"text/css", '@charset "{}";'),
    ],
)
@pytest.mark.parametrize("route", [SITE, plan(upstream="big5")])
def test_declarations_say_utf8(media, template, route):
    assert converted(template.format("gb2312") + "喆", media, route=route) == template.format("utf-8") + "喆"


def test_a_declaration_in_utf16_is_rewritten_too():
    template = "<?xml version='1.0' encoding='{}'?><a>é</a>"
    assert converted(template.format("UTF-16"), b"text/xml", "utf-16") == template.format("utf-8")


DECOYS = [
    "<!-- <meta charset=gbk> <form> -->",
    "<textarea><meta charset=gbk><form><a href='?中'></textarea >",
    "<script>s = \"<form action='?中'>\" + '<meta charset=' + name + '>'; a<b</SCRIPT>",
    '<script><!-- w("<script></script><form><script src=//a></script>") //--></script>',
    "<script><!--><script></script>",
    "<script src=a.js charset=utf-8></script>",
    "<title><form></title>",
    "<p title='><form>'>charset=gbk ?中</p>",
    "<meta name=a content='charset=gbk'>",
    "<meta name=a content='0; url=?中'><link rel=icon href=//a><form accept-charset='x,utf-8'>",
    "<b title='<i><form>'>a='>?中' <i a=\">\" <form>",
    "<formula><form accept-charset=big5>",
    "<a href='mailto:a@b?subject=中'><a href=\"javascript:f('?中')\"><a href='/中#?中' title='?中'>",
    "<a href='?a=1&amp;b=%D6&copy=2&#38;c'>",
]
PINS = [
    ("<form>", '<form accept-charset="GBK">'),
    ("<FORM\naction=/f?q=中>", '<FORM accept-charset="GBK"\naction=/f?q=%D6%D0>'),
    ('<a href="/中?q=中&amp;r=文 a#中">中</a>', '<a href="/中?q=%D6%D0&amp;r=%CE%C4 a#中">中</a>'),
    ("<a onclick='a>b' HREF = 'HTTPS://a/?\"中'>", "<a onclick='a>b' HREF = 'HTTPS://a/?\"%D6%D0'>"),
    ("<img src=//a/?中>", "<img src=//a/?%D6%D0>"),
    ("<script src='a.js?中'></script>", "<script charset=\"GBK\" src='a.js?%D6%D0'></script>"),
    ("<a href='?&#20013;&eacute;&#x1F600;'>", "<a href='?%D6%D0%A8%A6%26%23128512%3B'>"),
    ("<img srcset='a?中 1x,b?文, c?中,文 2x'>", "<img srcset='a?%D6%D0 1x,b?%CE%C4, c?%D6%D0,%CE%C4 2x'>"),
    ("<style>a{b: URL( '/中?中' ); c: '?中'}</style>", "<style>a{b: URL( '/中?%D6%D0' ); c: '?中'}</style>"),
    ("<a href='?&#20013a&#x4e2d&reg_no=1'>", "<a href='?%D6%D0a%D6%D0&reg_no=1'>"),
    ("<a xlink:href='?中&#中'>", "<a xlink:href='?%D6%D0&#中'>"),
    ("<td background=a?中>", "<td background=a?%D6%D0>"),
    (
        "<meta content=\"0; URL='/中?中'\" http-equiv=Refresh>",
        "<meta content=\"0; URL='/中?%D6%D0'\" http-equiv=Refresh>",
    ),
    ("<form accept-charset=''>", "<form accept-charset=\"GBK\" accept-charset=''>"),
    ("<form accept-charset='unknown'>", "<form accept-charset='GBK'>"),
    ("<script src=//a/b></script>", '<script charset="GBK" src=//a/b></script>'),
    ("<link rel=stylesheet href=a>", '<link charset="GBK" rel=stylesheet href=a>'),
    ("<svg><title/><style /></svg><form>", '<svg><title/><style /></svg><form accept-charset="GBK">'),
    ("<a href='?乗'>", "<a href='?%81%5C'>"),
]


@given(st.lists(st.sampled_from([*PINS, *((decoy, decoy) for decoy in DECOYS)]), max_size=8), packet_sizes)
def test_forms_and_links_are_pinned_and_nothing_else_changes(parts, sizes):
    page, expected = ("<p>" + "".join(part[index] for part in parts) for index in (0, 1))
    assert converted(page, sizes=sizes) == expected


@pytest.mark.parametrize(("page", "expected"), [*PINS, *((decoy, decoy) for decoy in DECOYS)])
def test_each_alone(page, expected):
    assert converted(page) == expected


_SOUP = "< > <!-- --> - ! = ' \" / ? & &#20013; 中 a href= charset=gbk "
_SOUP += "<style> </style> url( ) <a <link src=// <form <meta <body <title </title> "
_SOUP += "<script <script> </script </script>"


@given(
    st.lists(st.sampled_from([" ", " ", *_SOUP.split()]), max_size=40),
    st.booleans(),
    st.booleans(),
    packet_sizes,
)
def test_any_tag_soup_is_rewritten_alike_at_any_split(soup, xml, pinning, sizes):
    data, pin = "".join(soup).encode(), lookup("gbk") if pinning else None

    def rewritten(pieces, last=b""):
        page = Page(xml, lookup("utf-8"))
        output = b"".join(page.rewrite(piece, False, pin, pinning) for piece in pieces)
        return output + page.rewrite(last, True, pin, pinning)

    assert (
        rewritten([], data)
        == rewritten([data])
        == rewritten(split(data, (1,)))
        == rewritten(split(data, sizes))
    )


@pytest.mark.parametrize(
    "route", [plan(), plan(upstream="gbk"), plan(upstream="gbk", reverse="encode"), plan(upstream="auto")]
)
def test_a_page_is_pinned_under_every_option(route):
    assert converted("<form>中", route=route) == '<form accept-charset="GBK">中'


@pytest.mark.parametrize(
    ("media", "page", "is_visual"),
    [
        (b"text/html; charset=iso-8859-8", "<p>בוט רקוב", True),
        (b"text/html", "<meta charset=visual><p>בוט רקוב", True),
        (b"text/html", "<p>" + "שלום לכל התלמידים והמורים בבית הספר, היום אין לימודים"[::-1], True),
        (b"text/html", "<p>שלום לכל התלמידים והמורים בבית הספר, היום אין לימודים", False),
        (b"text/html; charset=iso-8859-8-i", "<p>םולש", False),
        (b"text/html; charset=windows-1255", "<p>םולש", False),
    ],
)
def test_visual_hebrew_keeps_its_order(media, page, is_visual):
    text, _, style = converted(page, media, "iso8859-8").partition("<style>")
    assert (text, "bidi-override" in style) == (page.replace("=visual", "=utf-8"), is_visual)


@pytest.mark.parametrize(("media", "actual"), [(HTML, "utf-8"), (b"text/html", "utf-16")])
def test_a_page_that_was_unicode_is_not_pinned(media, actual):
    page = f"<form><a href='?中'>{NOTICE}"
    assert converted(page, media, actual) == page


@pytest.mark.parametrize("media", [b"text/html", b"text/html; charset=iso-8859-1"])
def test_a_form_waits_for_the_text_that_tells_its_charset(media):
    assert converted("<p><form>" + "x " * 2000 + NOTICE, media).startswith('<p><form accept-charset="GBK">')


@pytest.mark.parametrize(("meta", "route"), [("<meta charset=gbk>", SITE), ("", plan(upstream="gbk"))])
def test_a_form_in_plain_ascii_is_not_pinned_to_a_servers_default(meta, route):
    page = converted(meta + "<form>", b"text/html; charset=iso-8859-1", route=route)
    assert page.endswith('<form accept-charset="GBK">')


def test_a_utf8_page_with_a_legacy_advertisement_is_not_pinned():
    page = f"<p>{NOTICE}\n<form><a href='?中'>\n{{}}\n<form>"
    body = page.encode().replace(b"{}", WEATHER.encode("cp1251") * 3)
    assert fetch(b"text/html; charset=utf-8", body).body.decode() == page.format(WEATHER * 3)


def test_a_page_that_names_no_charset_and_needs_none_is_not_pinned():
    assert converted("<form>", b"text/html", route=plan()) == "<form>"


def test_a_frame_in_plain_ascii_is_pinned_as_its_site_is_unless_it_has_a_late_label():
    visit = [(CLIENT, request()), (UPSTREAM, response(HTML, NOTICE.encode("gbk"))), (CLIENT, request())]
    for meta, form in (
        (b"", b'<form accept-charset="GBK">'),
        (b"<meta charset=koi8-r>", b'<form accept-charset="KOI8-R">'),
        (b"<meta charset=utf-8>", b"<form>"),
    ):
        frame = response(b"text/html", b"<!--%s-->%s<form>" % (b" " * 1024, meta))
        assert responses_of(talk([*visit, (UPSTREAM, frame)], plan()))[1].body.endswith(form)


def test_a_late_label_counts_for_more_than_a_weak_guess():
    page = f"<!--{' ' * 1024}--><meta charset=iso-8859-2>Dobrý den<form>"
    assert converted(page, b"text/html", "iso8859-2", plan()).endswith('accept-charset="ISO-8859-2">')


def test_json_that_is_labelled_as_html_stays_json():
    assert converted('{"a": "<form>中"}') == '{"a": "<form accept-charset=GBK >中"}'


def test_a_tag_too_long_to_hold_passes_and_the_parse_goes_on():
    image = "<img src='?中" + "><form>" * (MAX_TAG // 4) + "'>"
    answer = response(HTML, (image + "<form>").encode("gbk"))
    for dialogue in in_packets([(CLIENT, request()), (UPSTREAM, answer)]):
        assert responses_of(dialogue)[0].body.decode() == image + '<form accept-charset="GBK">'


def test_a_page_that_takes_several_steps_keeps_its_order_while_a_label_is_unfinished():
    first = b"BEGIN:VCARD\r\nNOTE:" + b"<!-- a -->" * 200 + b"\r\nTEL;TYPE=wo"
    rest = b"rk:1\r\nEND:VCARD\r\n"
    answer = [(UPSTREAM, chunked_head(HTML) + chunk(first)), (UPSTREAM, chunk(rest) + END)]
    assert responses_of(once([(CLIENT, request()), *answer]))[0].body == first + rest
