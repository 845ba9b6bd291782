import json

import pytest

import gateway
from gateway.cli.detect import MAX_READ, candidates
from tests.detection.texts import KOREAN, RUSSIAN, encoded
from tests.process import run, run_here


@pytest.fixture
def detect(tmp_path, monkeypatch):
    """What the command prints for a file, `in`, that holds `data`."""
    monkeypatch.chdir(tmp_path)

    def report(data, *flags):
        (tmp_path / "in").write_bytes(data)
        done = run_here("detect", *flags, "in")
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    return report


def test_json_has_one_object_for_each_file(tmp_path):
    (tmp_path / "a").write_bytes(encoded(RUSSIAN, "koi8-r"))
    done = run("detect", "--json", tmp_path / "a", "-", stdin=encoded(KOREAN, "euc-kr"))
    first, second = map(json.loads, done.stdout.splitlines())
    assert (first["file"], first["charset"], second["charset"]) == (str(tmp_path / "a"), "KOI8-R", "EUC-KR")
    assert first["confidence"] > 0.99 and first["candidates"][0]["preview"] == RUSSIAN.strip()
    assert "KOI8-U" in first["candidates"][0]["same_text"]


def test_the_table_escapes_controls_and_warns_of_valid_utf8(detect):
    output = detect(encoded("\x1b[1m目录 系统", "gbk"))
    assert output.startswith("in: GBK\n") and "目录 系统" in output and "\x1b" not in output
    assert "valid UTF-8 too" in output


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "no such file or directory"), (".", "is a directory")]
)
def test_a_file_that_cannot_be_read_gets_one_line_and_does_not_hide_those_after_it(tmp_path, name, cause):
    (tmp_path / "a.txt").write_text("text")
    done = run_here("detect", tmp_path / name, tmp_path / "a.txt")
    assert (done.returncode, done.stderr.decode()) == (1, f"utf8-gateway: {tmp_path / name}: {cause}\n")
    assert b"a.txt: UTF-8" in done.stdout


def test_previews_show_where_the_readings_differ():
    found = candidates(b"plain line\n" * 50 + b"\xe0\xe1\n", truncated=False)
    previews = [entry["preview"] for entry in found]
    assert len(set(previews)) == len(previews) > 1 and not any("plain" in preview for preview in previews)
    assert sum(entry["confidence"] for entry in found) <= 1.001


@pytest.mark.parametrize("data", [b"", b"plain\n"])
def test_nothing_and_ascii_are_utf8(detect, data):
    assert detect(data).startswith("in: UTF-8\n")


def test_earlier_damage_is_pointed_out_with_the_pair_that_mends_it(detect):
    text = "Смена закрыта, отчёт отправлен"
    garbled = text.encode("cp1251").decode("cp1252").encode()
    assert f"--repair windows-1251:windows-1252 gives: {text}" in detect(garbled)
    assert json.loads(detect(garbled, "--json"))["repair"]["preview"] == text
    assert json.loads(detect(text.encode(), "--json"))["repair"] is None


def test_a_binary_file_gets_no_charset(detect):
    picture = b"\x89PNG\r\n\x1a\n\xff\xfe"
    assert detect(picture) == "in: binary\n  It is not text but a PNG picture.\n"
    report = json.loads(detect(picture, "--json"))
    assert (report["binary"], report["charset"], report["candidates"]) == (True, None, [])


def test_text_that_convert_refuses_is_pointed_out(detect):
    report = json.loads(detect("0004张三0004李四".encode("gbk"), "--json"))
    assert (report["binary"], report["seen"]) == (False, "records that start with their length")
    assert "It is not plain text: RTF" in detect(b"{\\rtf1\\ansi caf\xe9 au lait}")


def test_a_language_tips_the_ranking(detect):
    assert detect(b"\xe8\xe4\xe8", "--language", "ar").split()[4] == "ولو"


@pytest.mark.parametrize("size", [MAX_READ - 1, MAX_READ, 3 * MAX_READ + 100])
def test_it_reads_on_past_plain_ascii(detect, size):
    assert detect((b"1,ok\n" * size)[-size:] + encoded(RUSSIAN, "koi8-r")).startswith("in: KOI8-R\n")


@pytest.mark.parametrize(("legacy", "utf8", "charset"), [(60, 1, "windows-1252"), (3, 50, "UTF-8")])
def test_a_mixed_file_is_named_for_its_larger_part(detect, legacy, utf8, charset):
    data = "1;Müller;Köln\n".encode("cp1252") * legacy + "4;Jörg;München\n".encode() * utf8
    report = json.loads(detect(data, "--json"))
    assert (report["charset"], report["mixed"], report["repair"]) == (charset, True, None)
    assert gateway.detect(data)[0].charset == charset
    assert "both UTF-8 and legacy" in detect(data)


def test_a_name_that_is_valid_utf8_by_chance_does_not_make_a_file_mixed(detect):
    assert not json.loads(detect("卢\n殷\n王小明\n".encode("gbk"), "--json"))["mixed"]
