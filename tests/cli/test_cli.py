import os
import socket
import subprocess
from pathlib import Path

import pytest

from gateway import __version__
from gateway.cli.options import with_bare_repair
from tests.process import COMMAND, ROOT, run, run_here


def test_version_and_help():
    assert run("--version").stdout.decode() == f"utf8-gateway {__version__}\n"
    assert b"  convert   Convert files" in run_here("--help").stdout
    assert b"utf8-gateway serve --upstream" in run("serve", "--help").stdout
    assert run("convert", "-h").stdout.startswith(b"usage: utf8-gateway convert [OPTIONS] [FILE ...]")


def test_charsets_lists_names_with_their_labels():
    [line] = [each for each in run_here("charsets").stdout.splitlines() if each.startswith(b"Shift_JIS ")]
    assert b"sjis" in line.split()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("sevre", "did you mean serve?"),
        ("serve --client-charst gbk", "did you mean --client-charset?"),
        ("convert --inplace", "did you mean --in-place?"),
        ("convert --encoding gbk", "see `utf8-gateway convert --help`"),
        ("serve --listen", "--listen"),
        ("--listen=1", "must come first"),
        ("--verison", "did you mean --version?"),
        ("serve --config gone.toml", "gone.toml: no such file"),
        ("check --tls-cert gone.pem", "gone.pem: no such file"),
        ("convert --charset \x1b[2J", r"\x1b[2J"),
    ],
)
def test_a_mistake_gets_one_line(arguments, words):
    done = run_here(*arguments.split())
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert words in done.stderr.decode()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("convert --charset gbk gone.txt", "gone.txt: no such file"),
        ("convert --charset gbk tests", "tests: is a directory"),
        ("serve --listen unix:gone/socket", "cannot listen on unix:gone/socket"),
    ],
)
def test_so_does_a_failure(arguments, words):
    done = run(*arguments.split())
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert words in done.stderr.decode()


@pytest.mark.parametrize(
    ("arguments", "due"),
    [
        ("--repair a b", "éa\néb\n"),
        ("a --repair b", "éa\néb\n"),
        ("a --repair -- -c", "éa\néc\n"),
        ("a --repair auto a -- -c", "éa\néa\néc\n"),
        ("a --bom b --repair a --charset utf-8 b", "\ufefféa\néb\néa\néb\n"),
    ],
)
def test_files_may_come_among_the_flags_and_keep_their_order(convert, arguments, due):
    for name in ("a", "b", "-c"):
        Path(name).write_text(f"Ã©{name[-1]}\n", "utf-8")
    assert convert(arguments) == (0, due.encode(), "")


@pytest.mark.parametrize("word", ["-", "*.txt"])
def test_standard_input_or_a_wildcard_is_not_the_value_of_repair(word):
    assert with_bare_repair(["--repair", word]) == ["--repair=auto", word]


def test_standard_input_may_come_among_the_files(tmp_path):
    (tmp_path / "a").write_bytes(b"file\n")
    done = run("convert", tmp_path / "a", "--charset", "gbk", "-", tmp_path / "a", stdin=b"pipe\n")
    assert (done.returncode, done.stdout) == (0, b"file\npipe\nfile\n")


def test_senders_may_be_given_twice_so_that_pins_can_be_pasted():
    printed = run_here("check", "--senders", "10.0.0.1=gbk", "--senders", "10.0.0.2=big5").stdout
    assert b'senders."10.0.0.1" = "GBK"\nsenders."10.0.0.2" = "Big5"\n' in printed


def test_a_port_in_use_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = run("serve", "--listen", port)
    assert (done.returncode, done.stderr.decode()) == (
        1,
        f"utf8-gateway: cannot listen on 127.0.0.1:{port}: address already in use\n",
    )


@pytest.mark.parametrize(("encoding", "status"), [("utf-8-sig", 0), ("utf-16", 2)])
def test_a_config_as_notepad_saves_it(tmp_path, encoding, status):
    (tmp_path / "g.toml").write_text('[[route]]\nclient-charset = "GBK"\n', encoding, newline="\r\n")
    done = run_here("check", env={"UTF8_GATEWAY_CONFIG": str(tmp_path / "g.toml")})
    assert done.returncode == status
    assert b"GBK to UTF-8" in done.stdout if status == 0 else b"save the file as UTF-8" in done.stderr


def test_convert_reads_each_file_on_its_own(convert):
    texts = {"koi8-r": "Смена закрыта, отчёт отправлен.\r\n", "euc_jp": "本日の売上を集計しました。\n"}
    for charset, text in texts.items():
        Path(charset).write_bytes(text.encode(charset))
    assert convert("koi8-r euc_jp").output.decode() == "".join(texts.values())


@pytest.mark.parametrize(
    ("policy", "status", "output"),
    [("replace", 0, "あ\ufffd!\ufffd"), ("escape", 0, r"あ\xfd!\x82"), ("close", 1, "あ")],
)
def test_convert_reports_invalid_bytes(convert, policy, status, output):
    done = convert(f"--charset sjis --on-invalid {policy}", b"\x82\xa0\xfd!\x82")
    assert done[:2] == (status, output.encode())
    assert "invalid Shift_JIS at offset 2 (bytes fd)" in done.errors


def test_convert_does_not_wait_for_the_end_of_a_pipe():
    with subprocess.Popen(
        [*COMMAND, "convert"], cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        os.write(process.stdin.fileno(), "Введите пароль: ".encode("cp1251"))
        assert process.stdout.read(29).decode() == "Введите пароль: "


@pytest.mark.parametrize(
    ("script", "status", "output", "errors"),
    [
        ('echo a | "$@" >&-', 1, b"", b"utf8-gateway: bad file descriptor\n"),
        ('echo a | "$@" -o $OUT >&- && cat $OUT', 0, b"a\n", b""),
        ('"$@" --help >&-', 1, b"", b"utf8-gateway: bad file descriptor\n"),
        ('"$@" -o $OUT <&-', 1, b"", b"bad file descriptor\n"),
        ("printf '\\377' | \"$@\" 2>&-", 0, "\ufffd".encode(), b""),
        ('ulimit -f 1; printf %2000s | PYTHONUNBUFFERED=1 "$@" >$OUT', 1, b"", b"file too large\n"),
    ],
)
def test_a_standard_stream_that_is_closed_or_full(tmp_path, script, status, output, errors):
    command = ["sh", "-c", script, "sh", *COMMAND, "convert", "--charset", "utf-8"]
    environment = os.environ | {"OUT": str(tmp_path / "out"), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, capture_output=True, cwd=ROOT, env=environment, timeout=60)
    assert (done.returncode, done.stdout) == (status, output) and done.stderr.endswith(errors)
