import pytest

from gateway.charsets import CHARSETS, LABELS, is_web_label, lookup, suggest_label


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("SJIS", "Shift_JIS"),
        ("cp932", "Shift_JIS"),
        (" gb2312\t", "GBK"),
        ("EUC_KR", "EUC-KR"),
        ("latin-1", "windows-1252"),
        ("ascii", "windows-1252"),
        ("utf-16", "UTF-16LE"),
        ("mac_roman", "macintosh"),
        ("IBM037", "cp037"),
        ("unicode", "UTF-16LE"),
        ("8859/2", "ISO-8859-2"),
        ("ISO IR87", "ISO-2022-JP-1"),
        ("iso ir 159", "ISO-2022-JP-1"),
        ("GB 18030-2000", "gb18030"),
        ("KS X 1001", "EUC-KR"),
        ("BIG-5", "Big5"),
        ("CNS11643-1992", "EUC-TW"),
        ("UNICODE UTF-8", "UTF-8"),
    ],
)
def test_labels_mean_what_senders_mean(label, name):
    assert lookup(label).name == name


@pytest.mark.parametrize(
    "label", ["utf-7", "hz-gb-2312", "iso-2022-cn", "replacement", "zlib", "", "\u212aoi8-r"]
)
def test_other_labels_are_unknown(label):
    assert lookup(label) is None


def test_every_name_and_label_leads_to_its_own_charset():
    assert all(lookup(label) is charset for charset in CHARSETS for label in (charset.name, *LABELS[charset]))


def test_the_webs_labels_are_the_standards_228_less_the_six_of_replacement():
    assert sum(is_web_label(label) for labels in LABELS.values() for label in labels) == 222


@pytest.mark.parametrize("number", [37, 273, 290, 500, 875, 930, 1025, 1047, 1140, 1149, 1399])
def test_a_host_page_takes_each_prefix(number):
    assert {lookup(f"{prefix}{number}").name for prefix in ("cp", "IBM", "ibm-")} == {f"cp{number:03}"}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("shift-jiz", "shift_jis"),
        ("widnows-1251", "windows-1251"),
        ("win1250", "windows-1250"),
        ("uft-8", "utf-8"),
        ("latin-2", "latin2"),
        ("cp-1047", "cp1047"),
        ("koi-8r", "koi8-r"),
    ],
)
def test_a_slip_gets_a_suggestion(typed, meant):
    assert suggest_label(typed) == meant


@pytest.mark.parametrize(
    "label",
    [
        *("cp931", "ibm942", "windows-1259", "iso-8859-12", "iso-2022-cn", "iso-2022-jp-2", "utf-7"),
        *("euc-kp", "koi8-f", "big5e", "iscii", "viscii", "hz-gb-2312", "mac-hebrew", "", "中"),
    ],
)
def test_another_charset_is_never_suggested(label):
    assert suggest_label(label) is None


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("cp5026", "cp930"),
        ("IBM-5035", "cp939"),
        ("ibm-943", "Shift_JIS"),
        ("x-IBM943C", "Shift_JIS"),
        ("x-IBM930", "cp930"),
        ("x-IBM1025", "cp1025"),
        ("x-IBM737", "cp737"),
    ],
)
def test_ibms_and_javas_names(label, name):
    assert lookup(label).name == name
