import pytest

from gateway.charsets import lookup
from gateway.detection.declarations import CSS
from gateway.detection.relabeller import declared_label
from gateway.protocols.http.content.declarations import in_html

LATER = b"<meta charset=big5>"


def in_css(opening):
    return declared_label(opening, (CSS,))


@pytest.mark.parametrize(
    ("opening", "label"),
    [
        (b"<META/CHARSET = 'KOI8-R'>", "koi8-r"),
        (b"<meta content='a;CHARSET = \"koi8-r\"' http-equiv=Content-Type>", "koi8-r"),
        (b"<meta http-equiv=content-type content='charset; charset=koi8-r;x'>", "koi8-r"),
        (b"<meta charset=koi8-r charset=gbk>", "koi8-r"),
        (b"<meta http-equiv=content-type content='charset=gbk' charset=koi8-r>", "koi8-r"),
        (b"<!--><meta charset=koi8-r>-->", "koi8-r"),
        (b"1 < 2 <3 <meta charset=koi8-r>", "koi8-r"),
        (b"<script>'<meta charset=koi8-r>'</script>", "koi8-r"),
        (b"<meta charset=utf-16be>", "utf-8"),
        (b"<meta charset=x-user-defined>", "windows-1252"),
        (b"<meta content='text/html; charset=gbk'>", "big5"),
        (b"<meta http-equiv=refresh content='charset=gbk'>", "big5"),
        (b"<meta http-equiv=content-type content='charset=\"gbk'>", "big5"),
        (b"<meta charset=nonsense>", "big5"),
        (b"<meta charset=cp850>", "big5"),
        (b"<metadata charset=gbk>", "big5"),
        (b"<!-- > <meta charset=gbk> -->", "big5"),
        (b"<p title='> <meta charset=gbk>'>", "big5"),
        (b"<?php <meta charset=gbk>", "big5"),
        (b"<?xml version='1.0' encoding='gbk'?>", "big5"),
        (b" " * (1024 - len(LATER)), "big5"),
        (b" " * (1025 - len(LATER)), None),
        (b"<!-- ", None),
        (b"<p title='", None),
    ],
)
def test_the_prescan(opening, label):
    found = in_html(opening + LATER)
    assert (found and found.charset) == (label and lookup(label))


@pytest.mark.parametrize(
    ("find", "opening", "label"),
    [
        (in_html, b"<meta charset=cp850>", "cp850"),
        (in_html, b"<meta charset=cp037>", None),
        (in_html, b"<?xml version='1.0' encoding='gbk'?><html>", "gbk"),
        (declared_label, b'\n<?xml version="1.0" encoding = "gbk"?>', "gbk"),
        (declared_label, b"<?xml version='1.0'?><a encoding='gbk'/>", None),
        (declared_label, b"<?xml-stylesheet encoding='gbk'?>", None),
        (in_css, b'@charset "gbk";', "gbk"),
        (in_css, b'@charset "utf-16";', "utf-8"),
        (in_css, b'a {} @charset "gbk";', None),
    ],
)
def test_other_declarations(find, opening, label):
    found = find(opening)
    assert (found and found.charset) == (label and lookup(label))
