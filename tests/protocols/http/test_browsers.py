"""A browser is to see the site that it would see direct, and a program is to get UTF-8."""

from itertools import cycle
from urllib.parse import quote

import pytest

from gateway.protocols.relay import CLIENT, SIDES, UPSTREAM
from tests.protocols.http.messages import (
    GBK_TEXT,
    NOTICE,
    OK,
    exchange,
    fetch,
    head,
    in_packets,
    once,
    post,
    request,
    requests_of,
    response,
    responses_of,
)
from tests.replay import plan

AGENT = b"User-Agent: Mozilla/5.0"
FROM_A_PAGE = [AGENT, b"Referer: http://shop.example/"]
LINK = [*FROM_A_PAGE, b"Accept: text/html,*/*"]
SCRIPT_TAG = [b"Sec-Fetch-Site: same-origin", b"Sec-Fetch-Dest: script"]
BOM = "\ufeff".encode()
ATTACHMENT = b"Content-Disposition: attachment"
FORM = b"application/x-www-form-urlencoded"


@pytest.mark.parametrize(
    ("fields", "route", "charset"),
    [
        (FROM_A_PAGE, plan(upstream="gbk"), "utf-8"),
        ([AGENT, b"Origin: null"], plan(upstream="gbk"), "utf-8"),
        ([b"Sec-Fetch-Site: none"], plan(upstream="gbk"), "utf-8"),
        ([AGENT], plan(upstream="gbk"), "gbk"),
        ([b"User-Agent: Scrapy", b"Referer: /"], plan(upstream="gbk"), "gbk"),
        (FROM_A_PAGE, plan(upstream="gbk", reverse="encode"), "gbk"),
        (FROM_A_PAGE, plan(upstream="cp850"), "cp850"),
    ],
)
def test_a_browsers_request_is_left_alone_if_its_page_could_be_pinned(fields, route, charset):
    sent = "q=" + quote("été")
    forwarded, _ = exchange(post(FORM, sent.encode(), *fields, target=b"/?" + sent.encode()), OK, route)
    expected = ("q=" + quote("été", encoding=charset)).encode()
    assert (forwarded.start, forwarded.body) == (b"/?" + expected, expected)


def test_a_pinned_form_in_plain_text_reaches_the_server_as_it_was_sent():
    body = f"a={NOTICE}".encode("gbk")
    assert exchange(post(b"text/plain", body, *FROM_A_PAGE), OK, plan())[0].body == body


@pytest.mark.parametrize("route", [plan(), plan(upstream="gbk")])
@pytest.mark.parametrize("charset", ["gbk", "utf-8"])
@pytest.mark.parametrize(
    ("media", "fields"),
    [(b"text/html", SCRIPT_TAG), (b"text/css", FROM_A_PAGE), (b"text/plain", [*FROM_A_PAGE, b"Accept: */*"])],
)
def test_code_keeps_its_bytes_for_a_browser_and_is_labelled_truly(media, fields, charset, route):
    code = f'{"a" * 2000} "<form>{NOTICE}"'.encode(charset)
    _, received = exchange(request(b"/a.js", *fields), response(media, code), route)
    assert (received.body, received.fields["content-type"]) == (code, f"{media.decode()}; charset={charset}")
    assert "User-Agent" in received.fields["vary"]


def test_a_program_gets_code_in_utf8_under_another_tag():
    answer = response(b"text/javascript", NOTICE.encode("gbk"), b'ETag: "a"')
    for_program = exchange(request(), answer)[1]
    browsers_tag = exchange(request(b"/", *SCRIPT_TAG), answer)[1].fields["etag"]
    assert for_program.body.decode() == NOTICE
    assert for_program.fields["etag"] != browsers_tag

    condition = b"If-None-Match: " + browsers_tag.encode()
    unchanged = head(b'ETag: "a"', b"Content-Type: text/javascript", status=b"304 Not Modified")
    forwarded, received = exchange(request(b"/", condition, *SCRIPT_TAG), unchanged)
    assert (forwarded.fields["if-none-match"], received.fields["etag"]) == ('"a"', browsers_tag)
    assert "content-type" not in received.fields
    assert exchange(request(b"/", condition), answer)[0].fields["if-none-match"] == browsers_tag


@pytest.mark.parametrize(
    ("text", "charset"), [("保存", "big5"), ("確認", "euc-jp"), ("Да", "koi8-r"), ("ł", "cp1250")]
)
def test_a_few_words_of_script_are_read_in_the_charset_of_their_site(text, charset):
    page = response(b"text/html; charset=" + charset.encode(), text.encode(charset))
    script = response(b"text/javascript", f'alert("{text}")'.encode(charset))
    route = plan()
    once([(CLIENT, request()), (UPSTREAM, page)], route)
    received = responses_of(once([(CLIENT, request()), (UPSTREAM, script)], route))[0]
    assert received.body.decode() == f'alert("{text}")'


@pytest.mark.parametrize(
    ("site", "media", "text", "actual"),
    [
        (b"windows-1250", b"text/html; charset=iso-8859-1", "<li>Łeba", "cp1250"),
        (b"windows-1251", b"application/json; charset=utf-8", '["со"]', "cp1251"),
        (b"windows-1251", b"text/html; charset=iso-8859-1", "<li>à Köln", "cp1252"),
    ],
)
def test_a_servers_default_label_can_yield_to_the_charset_of_its_site(site, media, text, actual):
    page = response(b"text/html; charset=" + site, b"<p>Menu")
    messages = (request(), page, request(), response(media, text.encode(actual)))
    assert responses_of(once(list(zip(cycle(SIDES), messages)), plan()))[-1].body.decode() == text


def after_a_gbk_page(*messages):
    """The last of the responses, where requests and responses take turns."""
    messages = (request(), response(b"text/html; charset=gbk", NOTICE.encode("gbk")), *messages)
    return responses_of(once(list(zip(cycle(SIDES), messages)), plan()))[-1]


@pytest.mark.parametrize(("code", "label"), [("100元".encode("gbk"), ""), ("Да".encode(), "; charset=utf-8")])
def test_code_that_may_or_may_not_be_utf8_is_left_to_its_tag(code, label):
    received = after_a_gbk_page(request(b"/", *SCRIPT_TAG), response(b"text/javascript", code))
    assert (received.body, received.fields["content-type"]) == (code, "text/javascript" + label)


@pytest.mark.parametrize(("target", "label"), [(b"/lib.js?v=2", ""), (b"/jsonp?f=a", "; charset=gbk")])
def test_a_named_charset_does_not_outrank_the_tag_of_a_library(target, label):
    library = response(b"text/javascript", "a ||\xa0b".encode())
    _, received = exchange(request(target, *SCRIPT_TAG), library, plan(upstream="gbk"))
    assert received.fields["content-type"] == "text/javascript" + label


@pytest.mark.parametrize(("start", "label"), [("", ""), ("保存", "; charset=iso-2022-jp")])
def test_a_library_that_shows_no_charset_in_time_is_left_to_its_tag(start, label):
    library = response(b"text/javascript", start.encode("iso2022_jp") + b"a();\n" * 70_000 + "é".encode())
    received = after_a_gbk_page(request(b"/lib.js", *SCRIPT_TAG), library)
    assert received.fields["content-type"] == "text/javascript" + label


def test_what_a_script_fetches_says_nothing_of_the_charset_of_pages():
    fetched = request(b"/", *FROM_A_PAGE), response(b"text/html; charset=UTF-8", b'{"hits":7}')
    frame = after_a_gbk_page(*fetched, request(b"/", *LINK), response(b"text/html", b"<form>"))
    assert frame.body == b'<form accept-charset="GBK">'


@pytest.mark.parametrize(
    ("media", "fields", "body"),
    [
        (b"text/csv", [ATTACHMENT], BOM + NOTICE.encode()),
        (b"text/csv", [ATTACHMENT], NOTICE.encode()),
        (b"text/csv; charset=gbk", [ATTACHMENT], b"a,b"),
        (b"text/html", [ATTACHMENT], f"<meta charset=gbk>{NOTICE}".encode()),
        (b"text/javascript", [], BOM + b"a()"),
        (b"text/css", [], f'@charset "gbk"; /* {NOTICE} */'.encode()),
    ],
)
@pytest.mark.parametrize("asked", [[], LINK])
def test_a_file_that_is_utf8_already_keeps_every_byte(media, fields, body, asked):
    assert exchange(request(b"/", *asked), response(media, body, *fields))[1].body == body


@pytest.mark.parametrize(
    ("media", "fields"),
    [
        (b"application/csv", [ATTACHMENT]),
        (b"text/csv", []),
        (b"text/plain", [ATTACHMENT + b"; filename=a.CSV"]),
    ],
)
def test_a_converted_table_gains_a_bom_only_for_a_browser(media, fields):
    table = "a,b\n" * 500 + NOTICE
    answer = response(media, table.encode("gbk"), b"Vary: Cookie", *fields)
    saved, read = (exchange(request(b"/", *asked), answer, sizes=(99,))[1] for asked in (LINK, []))
    assert (saved.body, read.body) == (BOM + table.encode(), table.encode())
    assert saved.fields["vary"] == read.fields["vary"]
    assert saved.fields["vary"].startswith("Cookie, User-Agent")


def test_plain_text_in_visual_hebrew_is_left_for_the_browser_to_show():
    answer = response(b"text/plain; charset=iso-8859-8", "םולש".encode("iso8859-8"))
    assert exchange(request(b"/", *LINK), answer)[1].body.decode("iso8859-8") == "םולש"
    assert exchange(request(), answer)[1].body.decode() == "םולש"


@pytest.mark.parametrize(
    ("media", "sent", "expected"),
    [
        (
            b"text/xml",
            '<?xml version="1.0" encoding="UTF-8"?>中😀',
            '<?xml version="1.0" encoding="GBK"?>中&#128512;',
        ),
        (b"text/xml", "<?xml version='1.0'?><a>中</a>", "<?xml version='1.0' encoding='GBK'?><a>中</a>"),
        (b"text/xml", "# coding: utf-8\n中", "# coding: GBK\n中"),
        (b"text/html", "<meta charset=utf-8><form>e\u0301", "<meta charset=gbk><form>é"),
        (b"application/json", '"中😀"', '"中\\ud83d\\ude00"'),
        (b"text/plain", "中😀", "中?"),
    ],
)
def test_text_for_a_named_side_is_encoded_only_on_request(media, sent, expected):
    asked, answered = post(media, sent.encode()), response(media, sent.encode())
    forwarded = exchange(asked, OK, plan(upstream="gbk", reverse="encode"))[0]
    received = exchange(request(), answered, plan(client="gbk", reverse="encode"))[1]
    for message in (forwarded, received):
        assert message.body.decode("gbk") == expected
        assert message.fields["content-type"].endswith("charset=gbk")
    assert exchange(asked, OK, plan(upstream="gbk"))[0].body.decode() == sent
    assert exchange(request(), answered, plan(client="gbk"))[1].body.decode() == sent


@pytest.mark.parametrize(
    ("route", "sent", "expected"),
    [
        (plan(client="gbk"), b"charset=gb2312&a=%D6%D0", b"charset=UTF-8&a=%E4%B8%AD"),
        (plan(client="auto"), b"a=%D6%D0&_input_charset=gb18030", b"a=%E4%B8%AD&_input_charset=UTF-8"),
        (plan(client="gbk"), b"charset=koi8-r&a=%D6%D0", b"charset=koi8-r&a=%E4%B8%AD"),
        (plan(client="auto"), b"charset=gbk&a=b", b"charset=gbk&a=b"),
        (plan(upstream="gbk"), b"charset=utf-8&a=%E4%B8%AD", b"charset=GBK&a=%D6%D0"),
        (plan(client="gbk"), b"a=%u4E2D%CE%C4+%uD83D%uDE00%u0026", b"a=%E4%B8%AD%E6%96%87+%F0%9F%98%80%26"),
        (plan(client="auto"), b"a=%u4E2D%uD83D&b=%u12", b"a=%E4%B8%AD%EF%BF%BD&b=%u12"),
        (plan(upstream="gbk"), b"a=%u4E2D", b"a=%u4E2D"),
        (plan(upstream="cp1252"), b"a=e%CC%81", b"a=%E9"),
    ],
)
def test_charset_fields_and_unicode_escapes_follow_the_conversion(route, sent, expected):
    assert exchange(post(FORM, sent), OK, route)[0].body == expected
    assert exchange(request(b"/?" + sent), OK, route)[0].start == b"/?" + expected


@pytest.mark.parametrize("padding", range(12))
def test_no_step_ends_inside_a_unicode_escape(padding):
    form = b"a" * padding + b"%uD83D%uDE00" * 700
    for dialogue in in_packets([(CLIENT, post(FORM, form))], plan(client="gbk")):
        assert requests_of(dialogue)[0].body == b"a" * padding + quote("😀" * 700).encode()


@pytest.mark.parametrize(
    ("parameter", "name", "charset"),
    [
        ('filename="%s"', "年度销售报告.pdf", "gbk"),
        ("filename=%s; size=1", "Отчёт за год.xls", "cp1251"),
        ('filename="%s"', "売上の一覧表", "cp932"),
    ],
)
def test_a_legacy_file_name_gains_its_utf8_form(parameter, name, charset):
    for written in (name.encode(charset), quote(name, encoding=charset).encode()):
        field = b"Content-Disposition: inline; " + parameter.encode() % written
        disposition = fetch(b"image/png", b"", field).fields["content-disposition"]
        assert f"filename*=UTF-8''{quote(name)}" in disposition.split("; ")
        assert written.decode("latin-1") in disposition


def test_a_repeated_disposition_gives_one_name():
    field = ATTACHMENT + f"; filename={NOTICE}.pdf".encode("gbk")
    disposition = fetch(b"image/png", b"", field, field).fields["content-disposition"]
    assert disposition.endswith(f"''{quote(NOTICE)}.pdf")


def test_a_quoted_pair_in_a_file_name_is_understood():
    field = ATTACHMENT + '; filename="Отчёт \\"Север\\" за год.pdf"'.encode("cp1251")
    disposition = fetch(b"image/png", b"", field).fields["content-disposition"]
    assert f"filename*=UTF-8''{quote('Отчёт ' + chr(34) + 'Север' + chr(34) + ' за год.pdf')}" in disposition


def test_a_quoted_pair_before_a_semicolon_does_not_end_the_name():
    received = fetch(b"image/png", b"", ATTACHMENT + b'; filename="Gr\xf6\xdfe \\"S\\"; neu.png"')
    assert "''Gr%C3%B6%C3%9Fe%20%22S%22%3B%20neu.png;" in received.fields["content-disposition"]


@pytest.mark.parametrize(
    "value",
    [
        b"filename=a.pdf",
        b"filename=growth_10%CAGR.xlsx",
        b"filename=lager_5%ABV.pdf",
        b"filename=%DATE%.log",
        b'filename="top%EBITDA 5%fee.pdf"',
        "filename=报告".encode(),
        b"filename=\xd6\xd0; filename*=a''b",
    ],
)
def test_another_file_name_stays(value):
    received = fetch(b"image/png", b"", ATTACHMENT + b"; " + value)
    assert received.fields["content-disposition"] == "attachment; " + value.decode("latin-1")


@pytest.mark.parametrize("name", ["Location", "Content-Location", "Link", "Refresh"])
def test_raw_bytes_in_a_url_are_escaped_as_they_are(name):
    assert fetch(b"image/png", b"", name.encode() + b": /\xd6\xd0 %41").fields[name.lower()] == "/%D6%D0 %41"


def test_a_copy_that_was_cached_under_other_settings_is_fetched_anew():
    page = response(GBK_TEXT, b"\xd6\xd0", b'ETag: "a"')
    routes = [plan(), plan(upstream="big5"), plan(upstream="gbk,big5"), plan(repair="auto")]
    given = [exchange(request(), page, route)[1].fields["etag"] for route in routes]
    assert len(set(given)) == len(routes)
    for tag in (*given[1:], '"a-utf8gw"'):
        again = request(
            b"/", b"If-None-Match: " + tag.encode(), b"If-Modified-Since: Thu, 01 Jan 2026 00:00:00 GMT"
        )
        fields = exchange(again, page, plan())[0].fields
        assert (fields["if-none-match"], fields.get("if-modified-since")) == (tag, None)


@pytest.mark.parametrize(
    ("fields", "page", "media"),
    [
        (LINK, b"<form>", "text/html"),
        ([], b"<form>", "text/html; charset=utf-8"),
        (LINK, b"<meta charset=gbk><form>", "text/html; charset=utf-8"),
        (LINK, "<form>日本語".encode("iso2022_jp"), "text/html; charset=utf-8"),
    ],
)
def test_a_page_that_shows_no_charset_is_left_to_the_browsers_default(fields, page, media):
    _, received = exchange(request(b"/", *fields), response(b"text/html", page), plan())
    assert received.fields["content-type"] == media


@pytest.mark.parametrize(
    ("name", "codec"), [("图片.zip", "gbk"), ("图片.zip", "utf-8"), ("café.zip", "utf-8")]
)
def test_an_escaped_file_name_that_is_valid_utf8_may_still_be_in_the_named_charset(name, codec):
    field = ATTACHMENT + b"; filename=" + quote(name, encoding=codec).encode()
    disposition = fetch(b"image/png", b"", field, route=plan(upstream="gbk")).fields["content-disposition"]
    assert disposition.partition("filename*=UTF-8''")[2] == (quote(name) if codec == "gbk" else "")


def test_webdav_gets_its_own_tag_back():
    tag = fetch(GBK_TEXT, b"\xd6\xd0", b'ETag: "a"').fields["etag"]
    forwarded, _ = exchange(request(b"/", b"If: (<urn:lock> [%s])" % tag.encode(), method=b"DELETE"))
    assert tag != '"a"' and forwarded.fields["if"] == '(<urn:lock> ["a"])'
