import json

from gateway.cli.detect import candidates
from tests.detection.texts import KOREAN, RUSSIAN, encoded
from tests.process import run


def test_json_has_one_object_for_each_file(tmp_path):
    (tmp_path / "a").write_bytes(encoded(RUSSIAN, "koi8-r"))
    reports = run(
        "detect", "--json", tmp_path / "a", "-", stdin=encoded(KOREAN, "euc-kr")
    ).stdout.splitlines()
    first, second = map(json.loads, reports)
    assert (first["file"], first["charset"], second["charset"]) == (str(tmp_path / "a"), "KOI8-R", "EUC-KR")
    assert first["confidence"] > 0.99 and first["candidates"][0]["preview"] == RUSSIAN.strip()
    assert "KOI8-U" in first["candidates"][0]["same_text"]


def test_the_table_escapes_controls_and_warns_of_valid_utf8():
    output = run("detect", stdin=encoded("\x1b[1m目录 系统", "gbk")).stdout.decode()
    assert output.startswith("stdin: GBK\n") and "目录 系统" in output and "\x1b" not in output
    assert "valid UTF-8 too" in output


def test_a_missing_file_is_one_line(tmp_path):
    result = run("detect", tmp_path / "absent")
    assert result.returncode == 1 and result.stderr.count(b"\n") == 1 and b"absent" in result.stderr


def test_previews_show_where_the_readings_differ():
    found = candidates(b"plain line\n" * 50 + b"\xe0\xe1\n", truncated=False)
    previews = [entry["preview"] for entry in found]
    assert len(set(previews)) == len(previews) > 1 and not any("plain" in preview for preview in previews)
    assert sum(entry["confidence"] for entry in found) <= 1.001


def test_nothing_and_ascii_are_utf8():
    assert [candidates(data, truncated=False)[0]["charset"] for data in (b"", b"plain\n")] == [
        "UTF-8",
        "UTF-8",
    ]


def test_earlier_damage_is_pointed_out_with_the_pair_that_mends_it():
    text = "Смена закрыта, отчёт отправлен"
    garbled = text.encode("cp1251").decode("cp1252").encode()
    assert f"--repair windows-1251:windows-1252 gives: {text}" in run("detect", stdin=garbled).stdout.decode()
    assert json.loads(run("detect", "--json", stdin=garbled).stdout)["repair"]["preview"] == text
    assert json.loads(run("detect", "--json", stdin=text.encode()).stdout)["repair"] is None


def test_a_binary_file_gets_no_charset(tmp_path):
    (tmp_path / "picture").write_bytes(b"\x89PNG\r\n\x1a\n\xff\xfe")
    assert run("detect", tmp_path / "picture").stdout.endswith(
        b": binary\n  It is not text but a PNG picture.\n"
    )
    reports = run("detect", "--json", tmp_path / "picture", "-", stdin="0004张三0004李四".encode("gbk"))
    picture, counted = map(json.loads, reports.stdout.splitlines())
    assert (picture["binary"], picture["charset"], picture["candidates"]) == (True, None, [])
    assert (counted["binary"], counted["seen"]) == (False, "records that start with their length")


def test_a_language_tips_the_ranking():
    assert run("detect", "--language", "ar", stdin=b"\xe8\xe4\xe8").stdout.split()[4].decode() == "ولو"


def test_a_folder_among_the_files_does_not_hide_those_after_it(tmp_path):
    (tmp_path / "a.txt").write_text("text")
    done = run("detect", tmp_path, tmp_path / "a.txt")
    assert done.returncode == 1 and b"is a directory" in done.stderr and b"a.txt: UTF-8" in done.stdout


def test_a_file_that_convert_refuses_for_its_labels_is_pointed_out():
    assert b"It is not plain text: RTF" in run("detect", stdin=b"{\\rtf1\\ansi caf\xe9 au lait}").stdout
