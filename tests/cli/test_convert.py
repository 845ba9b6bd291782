import io
import os
import pty
import random
import signal
import subprocess
import sys
import tarfile
import tempfile
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gateway
from gateway.cli import reading
from gateway.cli.conversion import Conversion, Plan
from gateway.config import values
from gateway.config.settings import Route
from tests.process import COMMAND, PATIENCE, ROOT
from tests.replay import packet_sizes, split

PNG = b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\xff\xfe"
RUSSIAN = "Смена закрыта, отчёт отправлен.\r\n"


# What is not plain text.


def archive():
    with io.BytesIO() as buffer:
        with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as tar:
            tar.addfile(tarfile.TarInfo("empty.txt"))
        return buffer.getvalue()


@pytest.mark.parametrize(
    "options", ["", "--charset gbk", "--to gbk", "--protocol syslog", "--framing fixed:2"]
)
def test_a_magic_number_is_refused_before_anything_is_written(convert, options):
    message = "not plain text at offset 0: a PDF document, which is binary; --protocol text converts it"
    done = convert(options, b"%PDF-1.4\n" + b"ASCII\n" * 20000 + b"\xe2\xe3")
    assert done[:2] == (1, b"") and done.errors.startswith(f"utf8-gateway: in: {message}")


@pytest.mark.parametrize(
    "data", [b"head\n" + random.Random(1).randbytes(3000), archive()], ids=["noise", "tar"]
)
def test_so_is_other_binary_data(convert, data):
    done = convert("", data)
    assert done[:2] == (1, b"") and "binary" in done.errors


@pytest.mark.parametrize("options", ["", "--charset cp866 --in-place"])
def test_a_dbase_table_is_refused_though_it_has_few_controls(convert, options):
    header = b"\3\x7c\1\5\x0a\0\0\0A\0)\0".ljust(32, b"\0")
    field = b"NAME\0\0\0\0\0\0\0C\0\0\0\0(".ljust(32, b"\0")
    table = header + field + b"\r" + " Савойская капуста".encode("cp866").ljust(41) * 10 + b"\x1a"
    done = convert(options, table)
    assert done[:2] == (1, b"") and "dBASE" in done.errors and Path("in").read_bytes() == table


def test_a_log_that_starts_with_a_hole_is_text(convert):
    assert convert("", bytes(600) + RUSSIAN.encode("cp866")) == (0, bytes(600) + RUSSIAN.encode(), "")


def test_protocol_text_converts_anything(convert):
    assert convert("--protocol text --charset latin1", PNG) == (0, PNG.decode("cp1252").encode(), "")


def test_binary_data_far_into_a_file_is_placed(convert):
    done = convert("--charset gbk", b"line\n" * 30000 + b"\x00\x01\x00\xd6\xd0")
    assert done.status == 1 and "at offset 150003: binary data" in done.errors


def test_counted_records_are_refused_with_the_framing_that_converts_them(convert):
    data = "0004张三0004李四".encode("gbk")
    done = convert("--charset gbk", data)
    assert done[:2] == (1, b"") and "offset 4" in done.errors and "--framing length:decimal4" in done.errors
    assert convert("--charset gbk --framing length:decimal4", data) == (0, "0006张三0006李四".encode(), "")
    assert convert("--to gbk --framing length:decimal4", "0006张三0006李四".encode()) == (0, data, "")


@pytest.mark.parametrize("ending", [b"", b"\r\n", b"0010123"])
def test_a_true_length_is_found_among_digits_and_in_a_capture_that_was_cut(convert, ending):
    done = convert("--charset gbk", "0010123456张三".encode("gbk") * 40 + ending)
    assert done[:2] == (1, b"") and "--framing length:decimal4 " in done.errors


def test_an_option_of_serve_is_not_suggested(convert):
    done = convert("--charset gbk", b"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n\xd6\xd0")
    assert "a PROXY header; --protocol text" in done.errors and "--accept-proxy" not in done.errors


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{number:04}山田{number * 37:08}\r\n" for number in range(4, 300)),
        "0004山田00012000\r\n0005田中00003400\r\n",
        "GET /menu 定食\n",
        "\x0c第一頁\r\n\x1a",
        "最後の行に改行がない",
        "",
    ],
    ids=["table", "short table", "request", "controls", "unfinished", "empty"],
)
def test_plain_text_is_neither_refused_nor_marked(convert, text):
    assert convert("--charset sjis", text.encode("cp932")) == (0, text.encode(), "")
    assert convert("--to sjis", text.encode()) == (0, text.encode("cp932"), "")


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-be", "utf-32", "utf-8-sig"])
def test_unicode_files_are_not_binary(convert, codec):
    assert convert("", f"Report: {RUSSIAN}".encode(codec)) == (0, f"Report: {RUSSIAN}".encode(), "")


# Records.


def test_syslog_is_recognised_and_recounted_in_both_directions(convert):
    legacy, modern = b"6 <14>\xd6\xd0", "7 <14>中".encode()
    assert convert("--charset gbk", legacy) == (0, modern, "")
    assert convert("--to gbk", modern) == (0, legacy, "")


def test_hl7_is_recognised_and_relabelled_in_both_directions(convert):
    message = "\x0bMSH|^~\\&|LAB||||||ADT^A01|1|P|2.5||||||{}\rPID|1||7||Jaroš\r\x1c\r"
    legacy, modern = message.format("8859/2").encode("iso8859-2"), message.format("UNICODE UTF-8").encode()
    assert convert("", legacy) == (0, modern, "")
    assert convert("--to iso-8859-2", modern) == (0, legacy, "")


def test_columns_keep_their_widths_in_both_directions(convert):
    legacy, modern = "张三  |".encode("gbk"), "张三    |".encode()
    assert convert("--charset gbk --framing fixed:6,1", legacy) == (0, modern, "")
    assert convert("--to gbk --framing fixed:6,1", modern) == (0, legacy, "")


def test_faults_among_records_have_the_files_offsets(convert):
    done = convert("--charset gbk --framing length:decimal4", b"0002\xd6\xd00002a\xff0009cut")
    assert done[:2] == (1, "0003中0004a\ufffd".encode())
    assert "invalid GBK at offset 11" in done.errors and "offset 12: the stream ends inside" in done.errors


CONFIG = """
[[route]]
name = "board"
listen = 1
upstream = 2
upstream-charset = "shift_jis"
table = "names.txt"
on-invalid = "escape"

[[route]]
name = "site"
listen = 3
upstream = 4
protocol = "http"
"""


def test_a_route_gives_its_options_and_a_flag_outranks_them(convert):
    Path("g.toml").write_text(CONFIG)
    Path("names.txt").write_text("0xF040 0x20BB7\n")
    route = "--config g.toml --route board"
    assert convert(route, b"\xf0\x40\xfd")[:2] == (0, "𠮷\\xfd".encode())
    assert convert(f"{route} --on-invalid replace", b"\xf0\x40\xfd")[:2] == (0, "𠮷\ufffd".encode())
    assert convert(f"{route} --to sjis", "𠮷".encode()) == (0, b"\xf0\x40", "")
    assert convert("--table names.txt --to sjis", "𠮷".encode()) == (0, b"\xf0\x40", "")
    assert convert("--table names.txt --charset sjis --to gb18030", b"\xf0\x40").output == "𠮷".encode(
        "gb18030"
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--config g.toml in", "choose among board, site"),
        ("--config g.toml --route bord in", "no route 'bord'; choose among board, site"),
        ("--config g.toml --route site in", "carries http"),
        ("--route board in", "--route needs --config"),
        ("--table names.txt in", "--table needs one legacy charset"),
        ("--framing fixed:1 --protocol text in", "either --framing or --protocol"),
        ("--protocol http in", "not one of"),
        ("--to auto in", "--to"),
        ("--in-place", "needs files"),
        ("--in-place -o out in", "not allowed"),
        ("-o a -o b in", "given twice"),
        ("-o in in", "both input and output"),
        ("-o link in", "both input and output"),
    ],
)
def test_a_wrong_option_gets_one_line_and_changes_nothing(convert, arguments, words):
    Path("g.toml").write_text(CONFIG)
    Path("names.txt").write_text("0xF040 0x20BB7")
    Path("in").write_bytes(b"\xe9")
    os.link("in", "link")
    done = convert(arguments)
    assert (done.status, done.errors.count("\n")) == (2, 1) and words in done.errors
    assert Path("in").read_bytes() == b"\xe9"


# Choosing a charset, and going back to one.


def test_a_language_decides_a_short_text(convert):
    texts = [convert(f"--language {tag}", b"\xe8\xe4\xe8").output.decode() for tag in ("ru", "ar")]
    assert texts == ["иди", "ولو"]


def test_a_doubtful_guess_is_pointed_out(convert):
    assert "which is a guess" in convert("", b"\xe8\xe4\xe8").errors
    assert "read as UTF-8, which is a guess; it may be GBK" in convert("", "谢谢".encode("gbk")).errors


def test_to_utf8_still_detects(convert):
    assert convert("--to utf-8", RUSSIAN.encode("koi8-r")) == (0, RUSSIAN.encode(), "")


def test_the_way_back_composes_drops_a_bom_and_ends_in_the_first_mode(convert):
    data = unicodedata.normalize("NFD", "ガイド").encode("utf-8-sig")
    assert convert("--to iso-2022-jp", data) == (0, "ガイド".encode("iso2022_jp"), "")


@pytest.mark.parametrize(
    ("policy", "status", "end", "outcome"),
    [("replace", 0, b"?!?", "2 replaced in all"), ("close", 1, b"", "stopped there")],
)
@pytest.mark.parametrize("source", ["utf-8", "gb18030"])
def test_an_unencodable_character_is_named_and_placed(convert, source, policy, status, end, outcome):
    start = "日本語\n" * 20000
    done = convert(f"--charset {source} --to sjis --on-unencodable {policy}", f"{start}한!글".encode(source))
    assert done[:2] == (status, start.encode("cp932") + end)
    assert f"Shift_JIS lacks U+D55C 한 at offset {len(start.encode(source))}; {outcome}" in done.errors


@pytest.mark.parametrize("options", ["", "--protocol text"])
def test_an_xml_declaration_stays_true(convert, options):
    document = '<?xml version="1.0" encoding="{}"?><n>Jaroš</n>'
    legacy, modern = document.format("ISO-8859-2").encode("iso8859-2"), document.format("utf-8").encode()
    assert convert(options, legacy) == (0, modern, "")
    assert convert(f"{options} --to latin2", modern) == (0, legacy, "")


@pytest.mark.parametrize(
    "document",
    [
        "<!DOCTYPE html>\r\n<title>иди</title><meta charset={}><body>иди",
        '<!-- saved -->\n<HTML\n><META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset={}">иди',
        '<%@ Language=VBScript %>\n<html><meta charset="{}">иди',
        '<?xml version="1.0"?><html xmlns="x"><meta charset="{}"/>иди</html>',
        "<meta charset={}>иди",
        "<link rel=icon href=a.ico><meta charset={}>иди",
        '@charset "{}"; /* иди */',
    ],
)
def test_a_documents_label_is_believed_and_stays_true(convert, document):
    legacy, modern = document.format("iso-8859-5").encode("iso8859-5"), document.format("utf-8").encode()
    assert convert("--language ar", legacy) == (0, modern, "")
    # An XML parser does not look at a meta tag, so XHTML needs the charset in its declaration too.
    declared = legacy.replace(b'"1.0"?>', b'"1.0" encoding="ISO-8859-5"?>')
    assert convert("--to iso-8859-5", modern) == (0, declared.replace(b'@charset "iso', b'@charset "ISO'), "")
    assert convert("", document.format("utf-16").encode("utf-16")) == (0, modern, "")


def test_a_file_goes_by_its_bom_then_its_label_then_the_flag(convert):
    script = "# coding: {}\nprint('Дом')\n"
    for data in (script.format("cp866").encode("utf-8-sig"), script.format("cp866").encode("cp866")):
        assert convert("--charset koi8-r", data) == (0, script.format("utf-8").encode(), "")


def test_a_file_whose_labels_cannot_be_kept_true_is_refused_in_place_of_a_change(convert):
    status, output, errors = convert("", b"{\\rtf1\\ansi caf\xe9 au lait}")
    assert (status, output, "RTF" in errors) == (1, b"", True)
    assert convert("--to latin1", "{\\rtf1\\ansi café au lait}".encode())[:2] == (1, b"")
    assert convert("", b"{\\rtf1\\ansi tea}") == (0, b"{\\rtf1\\ansi tea}", "")


def test_a_pasted_svg_does_not_displace_the_meta_tag(convert):
    page = '<html><meta charset={}><body>\n<?xml version="1.0" encoding="UTF-8"?>\n<svg/>5 €'
    assert convert("", page.format("iso-8859-15").encode("iso8859-15")).output.decode() == page.format(
        "utf-8"
    )


def test_a_wrong_meta_tag_yields_to_the_flag_and_to_clear_utf8(convert):
    page = "<html><meta charset={}>" + RUSSIAN
    modern = page.format("utf-8").encode()
    status, output, errors = convert("--charset koi8-r", page.format("cp1251").encode("koi8-r"))
    assert (status, output) == (0, modern)
    assert "labelled windows-1251 reads clearly better as KOI8-R" in errors
    assert convert("", page.format("cp1251").encode()) == (0, modern, "")


@pytest.mark.parametrize("text", ["Write <meta charset=gbk>", "<!-- notes -->\n# <meta charset=gbk>"])
def test_a_meta_tag_counts_only_in_a_page(convert, text):
    assert convert("", text.encode()) == (0, text.encode(), "")
    Path("in").rename("in.HTM")
    assert convert("in.HTM").output == text.replace("gbk", "utf-8").encode()


@given(st.text("aカガ\u3099表😀\n", max_size=30), packet_sizes)
def test_reads_may_end_anywhere(text, sizes):
    source = Route(client_charset=values.charsets("utf-8")).options
    conversion = Conversion(Plan("auto", source, values.charset("sjis")))
    output = b"".join(conversion.convert(piece, 0.0) for piece in split(text.encode(), sizes))
    assert output + conversion.convert(b"", 0.0, final=True) == unicodedata.normalize("NFC", text).encode(
        "cp932", "replace"
    )


# Writing files.


def test_an_output_file_is_whole_or_as_it_was(convert):
    Path("first").write_bytes(b"\x95\x5c")
    assert convert("--charset sjis -o out first", b"\n") == (0, b"", "")
    assert Path("out").stat().st_mode == Path("in").stat().st_mode
    assert convert("--charset sjis -o out first", PNG).status == 1
    assert Path("out").read_bytes() == "表\n".encode() and sorted(os.listdir()) == ["first", "in", "out"]


def test_a_device_is_written_and_not_replaced(convert):
    assert convert(f"-o {os.devnull}", b"text").status == 0 and Path(os.devnull).is_char_device()


def test_in_place_keeps_the_mode_and_a_link_and_converts_once(convert):
    os.symlink("in", "link")
    Path("in").touch(0o640)
    assert convert("--charset cp1251 --in-place in link", RUSSIAN.encode("cp1251")) == (0, b"", "")
    assert Path("link").is_symlink() and Path("in").stat().st_mode & 0o777 == 0o640
    again = convert("--charset cp1251 --in-place in")
    assert again.status == 1 and "UTF-8 already" in again.errors
    assert Path("in").read_bytes() == RUSSIAN.encode()


def test_in_place_loses_nothing_unless_asked_and_goes_on_to_the_next_file(convert):
    Path("bad").write_bytes(b"\x95\x5c\xfd")
    done = convert("--charset sjis --in-place bad gone .", b"\x95\x5c")
    assert (done.status, done.errors.count("\n")) == (
        1,
        3,
    ) and "bad: invalid Shift_JIS at offset 2" in done.errors
    assert (Path("bad").read_bytes(), Path("in").read_bytes()) == (b"\x95\x5c\xfd", "表".encode())
    assert convert("--charset sjis --in-place --on-invalid replace bad").status == 0
    assert Path("bad").read_bytes() == "表\ufffd".encode() and sorted(os.listdir()) == ["bad", "in"]


def test_in_place_spares_a_file_that_grows_meanwhile(convert, monkeypatch):
    make_temporary = tempfile.mkstemp

    def append_first(**keywords):
        with open("in", "ab") as log:
            log.write(b"more")
        return make_temporary(**keywords)

    monkeypatch.setattr(tempfile, "mkstemp", append_first)
    assert "another program" in convert("--charset sjis --in-place", b"\x95\x5c").errors
    assert Path("in").read_bytes() == b"\x95\x5cmore"


def test_a_terminated_conversion_leaves_no_file(tmp_path):
    command = [*COMMAND, "convert", "--charset", "gbk", "-o", tmp_path / "out"]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"line\n" * 100000)  # This is more than a pipe holds, so work has begun.
        process.stdin.flush()
        process.terminate()
        assert process.wait(PATIENCE) == 128 + signal.SIGTERM
    assert os.listdir(tmp_path) == []


def test_long_work_shows_progress_on_a_terminal_alone(convert, monkeypatch):
    monkeypatch.setattr(reading, "monotonic", iter(range(0, 1000, 2)).__next__)
    data = b"line\n" * 400_000
    assert convert("--charset gbk -o out", data) == (0, b"", "")
    screen, terminal = pty.openpty()
    with (
        open(screen, "rb", buffering=0) as shown,
        open(terminal, "w") as stderr,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stderr", stderr)
        assert convert("--charset gbk -o out", data).status == 0
        drawn = b""
        while not drawn.endswith(b"in: 2 MB of 2 (100%)\r\x1b[K"):
            drawn += shown.read(4096)
    assert b"in: 1 MB of 2 (52%)" in drawn


BARE_HL7 = "MSH|^~\\&|A||||||ADT^A01|1|P|2.5||||||{}\rPID|1||7||Jaroš\r"


@pytest.mark.parametrize("flag", ["", "--protocol hl7"])
@pytest.mark.parametrize("start", ["", "\r\n", "FHS|^~\\&|A\rBHS|^~\\&|A\r"])
def test_an_hl7_file_with_no_wrapper_is_converted_and_relabelled(convert, flag, start):
    legacy = (start + BARE_HL7.format("8859/2") * 1500).encode("iso8859-2")
    converted = (start + BARE_HL7.format("UNICODE UTF-8") * 1500).encode()
    assert convert(flag, legacy) == (0, converted, "")
    assert convert(f"{flag} --to iso-8859-2", converted) == (0, legacy, "")


def test_a_file_that_is_not_hl7_does_not_pass_for_it_silently(convert):
    assert "outside any MLLP block" in convert("--protocol hl7", b"Jaro\xb9\n").errors


@pytest.mark.parametrize("flag", ["", "--protocol text"])
@pytest.mark.parametrize(
    "declaration", ['<?xml version="1.0"?>', "<?xml version = '1.0' standalone='yes' ?>"]
)
@pytest.mark.parametrize("root", ["a", "html"])
def test_xml_that_leaves_utf8_says_what_it_is_in(convert, flag, declaration, root):
    document = f"{declaration}<{root}>Müller</{root}>".encode()
    assert ElementTree.fromstring(convert(f"{flag} --to latin1", document).output).text == "Müller"
    assert convert(flag, document).output == document


@pytest.mark.parametrize("codec", ["utf-16", "utf-16be", "cp037"])
def test_wide_hl7_is_not_left_with_a_false_label(convert, codec):
    message = "MSH|^~\\&|A||||||ADT^A01|1|P|2.5||||||{}\rPID|1||7||Müller\r"
    for options in ("", "--to latin1"):
        done = convert(f"--charset {codec} {options}", message.format("UNICODE UTF-16").encode(codec))
        assert done[:2] == (1, b"") and "MSH-18" in done.errors
    as_text = convert(f"--charset {codec} --protocol text in").output
    assert convert("", as_text).output == message.format("UNICODE UTF-8").encode()
    unlabelled = message.format("")
    assert convert(f"--charset {codec}", unlabelled.encode(codec)) == (0, unlabelled.encode(), "")


def test_a_file_named_xml_is_no_page_for_its_first_tag(convert):
    Path("in.xml").write_bytes("<table><я/><style>я</style></table>".encode())
    done = convert("--to ascii in.xml")
    assert done.output == b"<table><?/><style>&#1103;</style></table>" and "lacks" in done.errors


@pytest.mark.parametrize("flag", ["", "--protocol text"])
def test_every_xml_document_of_a_file_says_what_it_is_in(convert, flag):
    done = convert(f"{flag} --to latin1", '<?xml version="1.0"?><a>Müller</a>\n'.encode() * 3)
    assert [ElementTree.fromstring(line).text for line in done.output.splitlines()] == ["Müller"] * 3


@pytest.mark.parametrize(
    "template",
    [
        '<html><meta http-equiv=Content-Type content="text/html; charset=<?php echo $cs ?>">é',
        '<html><meta charset="{{ charset }}">é',
        '<html><meta charset="##CODEPAGE##">é',
        '<?xml version="1.0" encoding="<%= @charset %>"?><a>é</a>',
        '<?xml version="1.0" encoding="${encoding}"?><a>é</a>',
    ],
)
def test_a_templates_placeholder_is_no_label(convert, template):
    assert convert("--charset cp1252", template.encode("cp1252")) == (0, template.encode(), "")


def test_a_file_waits_for_evidence_far_after_its_first_doubtful_byte(convert, tmp_path):
    text = "№;sku\n" + "17;A-1000-000-000-000-000\n" * 4000 + "Итого по складу за прошлый месяц\n"
    data = text.encode("cp1251")
    (tmp_path / "stock.csv").write_bytes(data)
    with gateway.open(tmp_path / "stock.csv") as file:
        assert convert("", data)[1].decode() == gateway.decode(data) == file.read() == text


QUOTES = "$open = '„';\n$close = '“';\n$single = '‚';\n$end = '‘';\n$apostrophe = '’';\n"
GERMAN = "".join(f"$text{n} = 'Größe ändern für Schritt {n}, später prüfen';\n" for n in range(6))
RUSSIAN = "Файл не найден\nЗапись сохранена\nПароль изменён\nСтраница удалена\nСписок пуст\n"


@pytest.mark.parametrize(
    ("text", "charset"),
    [
        (QUOTES + GERMAN, "cp1252"),
        (QUOTES + RUSSIAN, "cp1251"),
        ("a ａ\nb ｂ\nc ｃ\n/ ・\n" + "/* 入力した文字を確定して次の候補を表示する */\n" * 2, "euc_jp"),
    ],
)
def test_later_lines_put_right_a_first_line_that_misleads(convert, text, charset):
    data = text.encode(charset)
    assert convert("", data)[1].decode() == gateway.decode(data) == text


def test_a_file_that_does_change_its_charset_is_still_read_in_both(convert):
    data = GERMAN.encode("cp1252") + (RUSSIAN * 20).encode("cp1251")
    assert convert("", data)[1].decode() == GERMAN + RUSSIAN * 20


@pytest.mark.parametrize(
    "parts",
    [
        [("Příští týden začíná škola\n" + "Acme® Widget\n" * 30, "cp1250")],
        [("Tradicinės vardo formos\n" + "Opération réussie\n" * 30, "cp1257")],
        [("Se questo non è il caso, esegui\n", "cp1252"), (RUSSIAN, "cp1251")],
        [("明天上午九点在三楼会议室\n锟斤拷\n", "gbk")],
    ],
)
def test_later_lines_do_not_overrule_a_first_line_of_words(convert, parts):
    data = b"".join(text.encode(charset) for text, charset in parts)
    assert convert("", data)[1].decode() == "".join(text for text, _ in parts)
