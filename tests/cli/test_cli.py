import os
import socket
import subprocess

import pytest

from gateway import __version__
from gateway.cli.options import with_bare_repair
from tests.process import COMMAND, ROOT, run


def test_version_and_help():
    assert run("--version").stdout.decode() == f"utf8-gateway {__version__}\n"
    assert b"utf8-gateway serve --upstream" in run("serve", "--help").stdout
    assert run("convert", "-h").stdout.startswith(b"usage: utf8-gateway convert [OPTIONS] [FILE ...]")


def test_charsets_lists_names_with_their_labels():
    assert "sjis" in next(
        line for line in run("charsets").stdout.decode().splitlines() if line.startswith("Shift_JIS")
    )


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("sevre", 2, "did you mean serve?"),
        ("serve --client-charst gbk", 2, "did you mean --client-charset?"),
        ("convert --inplace", 2, "did you mean --in-place?"),
        ("convert --encoding gbk", 2, "see `utf8-gateway convert --help`"),
        ("serve --listen", 2, "--listen"),
        ("--listen=1", 2, "must come first"),
        ("--verison", 2, "did you mean --version?"),
        ("serve --config gone.toml", 2, "gone.toml: no such file"),
        ("check --tls-cert gone.pem", 2, "gone.pem: no such file"),
        ("convert --charset \x1b[2J", 2, r"\x1b[2J"),
        ("convert --charset gbk gone.txt", 1, "gone.txt: no such file"),
        ("convert --charset gbk tests", 1, "tests: is a directory"),
        ("serve --listen unix:gone/socket", 1, "cannot listen on unix:gone/socket"),
    ],
)
def test_a_mistake_gets_one_line(arguments, status, words):
    done = run(*arguments.split())
    assert (done.returncode, done.stderr.count(b"\n")) == (status, 1)
    assert words in done.stderr.decode()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("a --repair -- -b", "éa\néb\n"),
        ("a --repair auto a -- -b", "éa\néa\néb\n"),
        ("--repair - a", "é\néa\n"),
    ],
)
def test_files_may_come_among_the_flags(tmp_path, words, expected):
    (tmp_path / "a").write_text("Ã©a\n", "utf-8")
    (tmp_path / "-b").write_text("Ã©b\n", "utf-8")
    command = [*COMMAND, "convert", *words.split()]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, input="Ã©\n".encode(), cwd=tmp_path, env=env, capture_output=True)
    assert (done.stdout.decode(), done.returncode) == (expected, 0)


def test_a_wildcard_is_not_the_value_of_repair():
    assert with_bare_repair(["--repair", "*.txt"]) == ["--repair=auto", "*.txt"]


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
    done = run("check", env={"UTF8_GATEWAY_CONFIG": str(tmp_path / "g.toml")})
    assert done.returncode == status
    assert b"GBK to UTF-8" in done.stdout if status == 0 else b"save the file as UTF-8" in done.stderr


def test_convert_reads_each_file_on_its_own(tmp_path):
    texts = {"koi8-r": "Смена закрыта, отчёт отправлен.\r\n", "euc_jp": "本日の売上を集計しました。\n"}
    for charset, text in texts.items():
        (tmp_path / charset).write_bytes(text.encode(charset))
    assert run("convert", *(tmp_path / charset for charset in texts)).stdout.decode() == "".join(
        texts.values()
    )


@pytest.mark.parametrize(
    ("policy", "status", "output"),
    [("replace", 0, "あ\ufffd!\ufffd"), ("escape", 0, r"あ\xfd!\x82"), ("close", 1, "あ")],
)
def test_convert_reports_invalid_bytes(policy, status, output):
    done = run("convert", "--charset", "sjis", "--on-invalid", policy, stdin=b"\x82\xa0\xfd!\x82")
    assert (done.returncode, done.stdout.decode()) == (status, output)
    assert b"invalid Shift_JIS at offset 2 (bytes fd)" in done.stderr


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
