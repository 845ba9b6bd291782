"""What `--to` and `--bom` write, and UTF-16 that was appended to other text."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

LOG = "07:30 backup started\r\n" * 4000


@pytest.mark.parametrize(
    ("label", "data"),
    [
        ("US-ASCII", b"????"),
        ("iso-ir-6", b"????"),
        ("l1", b"\xe9???"),
        ("8859/9", b"\xe9?\xfe?"),
        ("tis-620", b"???\xa1"),
        ("windows-1252", b"\xe9\x85??"),
        ("cp1254", b"\xe9\x85\xfe?"),
        ("cp874", b"?\x85?\xa1"),
    ],
)
def test_a_label_is_written_as_itself(convert, label, data):
    assert convert(f"--to {label}", "é…şก".encode()).output == data


@pytest.mark.parametrize(("label", "name"), [("latin1", "8859/1"), ("latin5", "8859/9"), ("ascii", "ASCII")])
def test_hl7_names_such_a_charset(convert, label, name):
    message = "MSH|^~\\&|A||||||ADT^A01|1|P|2.5||||||{}\rNTE|1||5 {}\r"
    done = convert(f"--to {label}", message.format("UNICODE UTF-8", "€").encode())
    assert done.output == message.format(name, "?").encode()


def test_a_table_lies_over_such_a_charset(convert):
    Path("own.txt").write_text("0xA4 0x20AC")
    assert convert("--to ascii --table own.txt", "€é".encode()).output == b"\xa4?"


@pytest.mark.parametrize("content", ["", "# bytes, code points\n\n"])
def test_an_empty_table_is_an_error(convert, content):
    Path("own.txt").write_text(content)
    done = convert("--charset sjis --table own.txt", b"")
    assert done.status == 2 and "own.txt: the table has no entries" in done.errors


@pytest.mark.parametrize(
    ("options", "codec"),
    [("--bom", "utf-8"), ("--to UTF_8_SIG", "utf-8"), ("--to utf-32be --bom", "utf-32be")],
)
def test_joined_files_get_one_bom(convert, options, codec):
    assert convert(f"{options} in", "é\n".encode("utf-16")) == (0, "\ufeffé\né\n".encode(codec), "")


def test_no_bom_is_written_for_a_legacy_charset_a_length_or_a_refused_file(convert):
    assert convert("--bom --framing length:u8", b"\x01a")[:2] == (2, b"")
    assert convert("--bom --to gb18030", b"a")[:2] == (2, b"")
    assert convert("--bom", b"%PDF-1.4\n\xe2\xe3")[:2] == (1, b"")


def test_references_lose_nothing_and_the_rest_of_a_page_is_reported(convert):
    page = "<html><meta charset={}><p title='{}'>{}<script>say('{}')</script>"
    done = convert("--to ascii --on-unencodable translit", page.format("utf-8", "ж", "é", "l’été").encode())
    assert done.output == page.format("us-ascii", "&#1078;", "&#233;", "l?ete").encode()
    assert "3 respelled or replaced in all" in done.errors
    assert convert("--to koi8-r --in-place", '<?xml version="1.0"?><a>ж€</a>'.encode()) == (0, b"", "")
    assert ElementTree.parse("in").getroot().text == "ж€"


def test_a_near_spelling_does_not_end_a_value_of_a_table(convert):
    Path("in.CSV").write_text('1,"the “Żubr” inn"\n', "utf-8")
    assert convert("--to ascii --on-unencodable translit in.CSV").output == b"1,\"the 'Zubr' inn\"\n"


@pytest.mark.parametrize("options", ["", "--charset cp1251", "--to koi8-r"])
@pytest.mark.parametrize(
    "before", ["started\r\n", LOG[:65530] + "\r\n", LOG], ids=["short", "across", "long"]
)
@pytest.mark.parametrize(
    "added",
    [
        "done\r\n".encode("utf-16le"),
        "Готово\r\n".encode("utf-16le"),
        "\ufeff5".encode("utf-16le"),
        "backup ended".encode("utf-16be"),
        "DONE 12:00\n".encode("utf-16le"),
        "Готово\n".encode("utf-16le"),
    ],
    ids=range(6),
)
def test_appended_utf16_stops_the_conversion_by_name(convert, options, before, added):
    done = convert(options, before.encode() + added)
    assert done.status == 1 and "turns into UTF-16" in done.errors
    assert done.output.startswith(before.encode()[:-2])


@pytest.mark.parametrize("options", ["", "--charset utf-16", "--to cp1251 --charset auto"])
@pytest.mark.parametrize("codec", ["utf-16le", "utf-16be"])
def test_so_does_a_line_of_single_bytes_that_is_appended_to_utf16(convert, options, codec):
    assert convert("", "\ufeff“ഊ” 不\r\n".encode(codec)) == (0, "“ഊ” 不\r\n".encode(), "")
    done = convert(options, "\ufeffbegun\r\n".encode(codec) + b"copied\r\n" + "done\r\n".encode(codec))
    assert done[:2] == (1, b"begun\r\n") and "one byte for each character" in done.errors


def test_a_change_of_script_is_reported_with_the_option_that_reads_it(convert):
    russian, japanese = "Смена закрыта, отчёт отправлен.\n", "本日の売上です\n"
    data = russian.encode("cp1251") + japanese.encode("cp932")
    assert "read as windows-1251, then Shift_JIS" in convert("", data).errors
    assert convert("--detect line", data) == (0, (russian + japanese).encode(), "")


def test_charsets_that_draw_a_screen_alike_are_no_change_of_script(convert):
    text = (
        "".join(f"\x1b[1m{row * 20}\r\n" for row in "█▄▀░▒▓═─■")
        + "the café is open, and it is 20° inside\r\n"
    )
    assert convert("", text.encode("cp437")) == (0, text.encode(), "")


def test_a_legacy_file_under_to_is_told_how_to_be_read(convert):
    assert "--to reads UTF-8, unless --charset" in convert("--to koi8-r", "Смена".encode("cp1251")).errors


@pytest.mark.parametrize("text", ["name\0\0\0\0town\0\0\0\0\r\n" * 9, "flags:" + "Y\0N\0" * 9])
def test_padding_is_not_utf16(convert, text):
    assert convert("--charset cp1252", text.encode()) == (0, text.encode(), "")


def test_xml_is_not_html_for_having_a_table(convert):
    done = convert(
        "--to ascii --on-unencodable close", '<?xml version="1.0"?><table><цена/></table>'.encode()
    )
    assert done.status == 1 and b"&#" not in done.output


def test_xml_with_no_declaration_is_known_by_its_name(convert):
    Path("in.xml").write_text("<a>é</a>", "utf-8")
    assert convert("--to ascii in.xml") == (0, b"<a>&#233;</a>", "")


@pytest.mark.parametrize(
    "text", ["\ufeffa", "{\\rtf1 a}"], ids=["a second one", "in a file that cannot change"]
)
def test_a_bom_that_reading_has_left_is_not_doubled(convert, text):
    assert convert("--bom", text.encode("utf-8-sig")).output == text.lstrip("\ufeff").encode("utf-8-sig")


@pytest.mark.parametrize("target", ["latin1", "utf-16be", "utf-16 --bom"])
@pytest.mark.parametrize(
    ("name", "start"),
    [("a.xml", ""), ("a.xhtml", "\n"), ("a.svg", "\ufeff"), ("a.xsl", '<?xml-stylesheet href="a"?>')],
)
def test_xml_with_no_declaration_is_still_read_rightly(convert, target, name, start):
    Path(name).write_text(f"{start}<html>é€</html>", "utf-8")
    assert ElementTree.fromstring(convert(f"--to {target} {name}").output).text == "é€"


def test_a_document_in_parts_is_given_one_declaration(convert):
    Path("a.xml").write_text("<a>é", "utf-8")
    Path("b.xml").write_text("</a>", "utf-8")
    assert (
        convert("--to latin1 a.xml b.xml").output == b'<?xml version="1.0" encoding="ISO-8859-1"?><a>\xe9</a>'
    )
