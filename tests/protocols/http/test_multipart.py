import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.protocols.relay import CLIENT
from tests.protocols.http.messages import NOTICE, OK, exchange, once, post, requests_of, statuses
from tests.replay import packet_sizes, plan

MEDIA = b'multipart/form-data; boundary="edge"'


def part(parameters, content, *lines):
    return b"\r\n".join(
        [b"--edge", b"Content-Disposition: form-data; " + parameters, *lines, b"", content, b""]
    )


def form(*parts):
    return b"".join(parts) + b"--edge--\r\n"


def converted(body, route, sizes=(3, 1, 7)):
    return exchange(post(MEDIA, body), OK, route, sizes)[0].body


_NAMES = st.sampled_from(["a", "表", "名前", "予定表;x", "C:\\資料\\表"])
_TEXTS = st.lists(
    st.sampled_from(["表示", "ソフト", "\r\n", "--edg", "\r\n--edgy", " ", "a"]), max_size=6
).map("".join)
_FILES = st.lists(
    st.binary(max_size=9) | st.sampled_from([b"\r\n--edge-", b"\r", b"\x95\x5c"]), max_size=5
).map(b"x".join)


@given(
    st.lists(st.tuples(_NAMES, _TEXTS | st.tuples(_NAMES, _FILES)), max_size=4), st.booleans(), packet_sizes
)
def test_fields_and_names_are_converted_and_files_are_not(fields, legacy_client, sizes):
    def written(codec):
        parts = (
            part(f'name="{name}"'.encode(codec), value.encode(codec))
            if isinstance(value, str)
            else part(
                f'name="{name}"; filename="{value[0]}"'.encode(codec), value[1], b"Content-Type: text/plain"
            )
            for name, value in fields
        )
        return b"before \x95\r\n" + form(*parts) + b"after \x95"

    if legacy_client:
        assert converted(written("cp932"), plan("sjis"), sizes) == written("utf-8")
    else:
        assert converted(written("utf-8"), plan(upstream="sjis"), sizes) == written("cp932")


def test_when_detecting_fields_are_judged_together_and_binary_ones_are_left():
    def written(codec):
        upload = part(b'name="f"; filename="%s"' % "小".encode(codec), b"\xff" * 300)
        return form(upload, part(b"name=b", b"\x01\xd6\xd0"), part(b"name=c", NOTICE.encode(codec)))

    assert converted(written("gbk"), plan("auto")) == written("utf-8")


@pytest.mark.parametrize("label", ["koi8-r", "utf-16le"])
def test_a_part_with_its_own_charset_is_relabelled_and_loses_its_length(label):
    sent = part(
        b"name=a",
        "ж".encode(label),
        b"Content-Type: text/plain; charset=" + label.encode(),
        b"Content-Length: 1",
    )
    assert converted(form(sent), plan("gbk")) == form(
        part(b"name=a", "ж".encode(), b"Content-Type: text/plain; charset=utf-8")
    )


def test_the_charset_field_follows_and_what_the_charset_lacks_is_a_reference():
    sent = form(
        part(b'name="_charset_"', b"UTF-8"),
        part("name=f; filename=한".encode(), b""),
        part(b"name=a", "好한".encode()),
    )
    expected = form(
        part(b'name="_charset_"', b"GBK"),
        part(b'name=f; filename="&#54620;"', b""),
        part(b"name=a", b"\xba\xc3&#54620;"),
    )
    assert converted(sent, plan(upstream="gbk")) == expected


@pytest.mark.parametrize("label", ["iso-2022-jp", "iso-2022-jp-1"])
def test_a_quote_inside_an_iso_2022_jp_name_is_escaped(label):
    utf8, jis = (form(part(b'name="%s"' % name, b"")) for name in ("あ".encode(), b"\x1b$B$%22\x1b(B"))
    assert converted(utf8, plan(upstream=label)) == jis
    assert converted(jis, plan(label)) == utf8


@pytest.mark.parametrize(
    "body",
    [
        form(part(b"name=a", b"\xd6\xd0", b"Content-Type: application/octet-stream")),
        form(part(b"name=a", b"\xd6\xd0", b"Content-Transfer-Encoding: quoted-printable")),
        form(part(b"name=a; filename*=gbk''%D6%D0", b"\xd6\xd0")),
        form(part(b'name=a; filename=""', b"\xd6\xd0")),
        b"\xd6\xd0 with no boundary",
        b"--edge\r\nContent-Disposition: form-data; name=\xd6\xd0",
        b"--edge\r\nContent-Disposition: form-data; name=a\r\n\r\n--edge--",
    ],
)
def test_what_is_not_a_text_field_passes(body):
    assert converted(body, plan("gbk")) == body


@pytest.mark.parametrize("name", ["予定表.txt", "C:\\表\\a.txt"])
def test_a_name_whose_backslashes_are_doubled(name):
    def written(codec):
        return form(part(b'name=f; filename="%s"' % name.encode(codec).replace(b"\\", b"\\\\"), b""))

    assert converted(written("cp932"), plan("sjis")) == written("utf-8")


def test_a_field_cannot_become_a_boundary():
    hidden = part(
        b"name=a", "x\r\n--edge\r\n".encode("utf-16le"), b"Content-Type: text/plain; charset=utf-16le"
    )
    assert statuses(once([(CLIENT, post(MEDIA, form(hidden)))], plan("gbk"))) == [400]


def test_the_head_of_a_part_has_a_limit():
    assert statuses(once([(CLIENT, post(MEDIA, form(part(b"name=" + b"a" * 9000, b""))))], plan("gbk"))) == [
        413
    ]


def test_a_file_of_any_size_streams_behind_a_field_that_waits_for_evidence():
    upload = part(b"name=f; filename=f", bytes(17 << 20))
    [forwarded] = requests_of(
        once([(CLIENT, post(MEDIA, form(part(b"name=a", "中文".encode("gbk")), upload)))], plan("auto"))
    )
    assert forwarded.body == form(part(b"name=a", "中文".encode()), upload)
    assert "transfer-encoding" in forwarded.framing


def test_parts_under_a_default_label_are_judged_together():
    def written(codec, label):
        line = b"Content-Type: text/plain; charset=" + label
        return form(*(part(b"name=a", text.encode(codec), line) for text in ("小", NOTICE)))

    assert converted(written("gbk", b"ISO-8859-1"), plan("auto")) == written("utf-8", b"utf-8")


def test_the_label_of_a_part_hints_at_the_name_of_a_file():
    def written(codec):
        field = part(b"name=a", "mięso".encode(codec), b"Content-Type: text/plain; charset=" + codec.encode())
        return form(field, part('name=f; filename="Unimięs.txt"'.encode(codec), b"x"))

    assert converted(written("iso-8859-2"), plan("auto")) == written("utf-8")


def test_a_labelled_part_with_a_control_is_converted():
    def written(codec):
        return form(
            part(b"name=a", "café\0".encode(codec), b"Content-Type: text/plain; charset=" + codec.encode())
        )

    assert converted(written("iso-8859-1"), plan("auto")) == written("utf-8")
