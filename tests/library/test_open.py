import csv
import io
import os
import tracemalloc
import unicodedata
from unittest import mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import gateway
from gateway import files
from gateway.detection.priors import AUTO
from tests.replay import packet_sizes, split

ROWS = [["品名", "備考"], *[["髙級ボルト①", "在庫は\r\n倉庫にあります"]] * 4000]
newlines = st.sampled_from([None, "", "\n", "\r", "\r\n"])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("open") / "file.csv"


@given(
    st.text("a表\r\n\x0c", max_size=40),
    st.sampled_from([("sjis", "cp932"), ("auto", "utf-16"), ("utf-8", "utf-8-sig"), ("auto", "utf-8")]),
    newlines,
    st.integers(1, 9),
    st.lists(st.tuples(st.sampled_from(["read", "readline", "next"]), st.integers(-1, 5)), max_size=8),
)
@example("\r\naa", ("sjis", "cp932"), "\r\n", 3, [("read", 5)])
@example("\r\naa", ("sjis", "cp932"), "\r\n", 3, [("readline", 5), ("readline", -1)])
def test_it_reads_as_the_built_in_does_wherever_its_reads_end(path, text, charset, newline, step, calls):
    def results(file):
        with file:
            lines = iter(file)
            got = [next(lines, "") if name == "next" else getattr(file, name)(size) for name, size in calls]
            return [*got, *lines]

    label, codec = charset
    path.write_bytes(f"text{text}".encode(codec))
    with mock.patch.object(files, "STEP", step):
        ours = results(gateway.open(path, charset=label, newline=newline))
    assert ours == results(open(path, encoding=codec, newline=newline))  # noqa: SIM115


@given(st.lists(st.sampled_from([*"a表\r\n", "カ\u3099"]), max_size=20).map("".join), newlines, packet_sizes)
@pytest.mark.parametrize("codec", ["iso2022_jp", "cp932"])
def test_it_writes_the_same_wherever_the_writes_end(path, codec, text, newline, sizes):
    due = unicodedata.normalize("NFC", text).replace("\n", newline or "\n").encode(codec)
    with gateway.open(path, "w", charset=codec, errors="replace", newline=newline) as file:
        file.writelines(split(text, sizes))
    assert path.read_bytes() == due


def test_csv_writes_and_reads_a_table(path):
    with gateway.open(path, "w", charset="shift_jis", newline="") as file:
        csv.writer(file).writerows(ROWS)
    with gateway.open(path, newline="") as file:
        assert list(csv.reader(file)) == ROWS and file.encoding == "Shift_JIS"


@pytest.mark.parametrize("engine", ["c", "python"])
def test_pandas_writes_and_reads_a_table(path, engine):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame(ROWS[1:], columns=ROWS[0])
    with gateway.open(path, "w", charset="shift_jis", newline="") as file:
        table.to_csv(file, index=False)
    with gateway.open(path, newline="") as file:
        assert pandas.read_csv(file, engine=engine).equals(table)
    assert pandas.read_csv(path, encoding=gateway.detect(path.read_bytes())[0].codec).equals(table)
    path.write_bytes(path.read_bytes() + b"\xfd,\n")
    with gateway.open(path, charset="sjis", newline="") as file, pytest.raises(UnicodeDecodeError):
        pandas.read_csv(file, engine=engine)


@pytest.mark.parametrize("charset", AUTO, ids=str)
def test_every_guess_has_a_codec(charset):
    assert charset.encode("Bolt 17").decode(gateway.Guess(charset.name, 1.0).codec) == "Bolt 17"


@pytest.mark.parametrize("data", [b"\xfd and more", b"\x95"], ids=["invalid", "cut"])
@pytest.mark.parametrize("text", ["", "表\n", "表\n表\r"])
@pytest.mark.parametrize("read", [iter, lambda file: iter(lambda: file.read(2), "")], ids=["lines", "sized"])
def test_all_the_text_before_a_fault_is_given_and_then_it_is_raised(path, data, text, read):
    path.write_bytes(text.encode("cp932") + data)
    got = io.StringIO(newline="")
    with gateway.open(path, charset="sjis", newline="") as file:
        with pytest.raises(UnicodeDecodeError, match=f"offset {len(text.encode('cp932'))} "):
            got.writelines(read(file))
        with pytest.raises(UnicodeDecodeError):
            file.readline()
    assert got.getvalue() == text


def test_a_write_raises_its_own_fault_and_keeps_the_text_before_it(path):
    with gateway.open(path, "w", charset="iso-2022-jp") as file:
        file.write("表")
        for text in ("示€", "more"):
            with pytest.raises(UnicodeEncodeError):
                file.write(text)
    assert path.read_bytes() == "表示".encode("iso2022_jp")


@pytest.mark.parametrize("charset", ["shift_jis", "gbk", "big5", "iso-2022-jp", "koi8-r", "cp037", "utf-16"])
def test_gathered_lines_keep_their_order_and_their_spelling(path, monkeypatch, charset):
    monkeypatch.setattr(files, "_MANY_WRITES", 1)
    texts = [*["row\n"] * 150, "髙€😀\n", *["表Ж\n"] * 3, "e", "\u0301\n", "", *["row\n"] * 3]
    with gateway.open(path, "w", charset=charset, errors="replace", newline="") as file:
        file.writelines(texts)
        file.flush()
        assert path.read_bytes() == gateway.encode("".join(texts), charset, errors="replace")
        file.writelines(["row\n"] * 3)
    assert path.read_bytes() == gateway.encode("".join(texts) + "row\n" * 3, charset, errors="replace")
    with pytest.raises(ValueError):
        file.write("row\n")


def test_a_fault_late_in_a_long_file_is_raised_by_its_own_write(path):
    with gateway.open(path, "w", charset="shift_jis", newline="") as file:
        file.writelines(["表\n"] * 12_345)
        for text in ("示€\n", "表\n"):
            with pytest.raises(UnicodeEncodeError):
                file.write(text)
    assert path.read_text("cp932") == "表\n" * 12_345 + "示"


def test_appending_adds_no_second_bom(path):
    for mode, text in (("w", "\ufeffa"), ("at", "b")):
        with gateway.open(path, mode, charset="utf-8-sig") as file:
            file.write(text)
    assert path.read_bytes() == gateway.encode("\ufeffab", "utf-8-sig") == b"\xef\xbb\xbfab"


@pytest.mark.parametrize(
    "wrong", [{"charset": "auto"}, {"mode": "wb"}, {"errors": "ignore"}, {"newline": "x"}], ids=str
)
def test_a_mistake_leaves_the_file_as_it_is(path, wrong):
    path.write_bytes(b"kept")
    with pytest.raises((ValueError, LookupError)):
        gateway.open(path, **{"mode": "w", "charset": "gbk"} | wrong)
    assert path.read_bytes() == b"kept"


def test_a_closed_file_cannot_be_used(path):
    with gateway.open(path, "w", charset="gbk") as written, gateway.open(path) as read:
        pass
    for use in (lambda: written.write("a"), read.read, read.readline):
        with pytest.raises(ValueError, match="closed"):
            use()


def test_memory_stays_flat_even_with_no_line_end(path):
    path.write_bytes("表".encode("cp932") * 4_000_000)
    with gateway.open(path, charset="sjis") as file:
        file.read(1)
        tracemalloc.start()
        while file.read(5000):
            pass
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 1_000_000


def test_a_writer_names_its_charset(tmp_path):
    with gateway.open(tmp_path / "out", "w", charset="sjis") as file:
        assert file.encoding == "Shift_JIS"


def test_appended_utf16_follows_the_byte_order_of_the_file(tmp_path):
    (path := tmp_path / "log.txt").write_bytes("\ufeffодин\n".encode("utf-16-be"))
    with gateway.open(path, "a", charset="utf-16", newline="") as file:
        file.write("два\n")
    assert path.read_text("utf-16") == "один\nдва\n"


def test_what_is_appended_follows_the_bom_by_which_the_file_is_read(path):
    path.write_bytes("\ufeffодин\n".encode())
    with gateway.open(path, "a", charset="cp1251", newline="") as file:
        file.write("два\n")
    assert path.read_text("utf-8-sig") == "один\nдва\n"


def test_a_read_between_two_lines_does_not_cut_a_long_one(path):
    long = "b" * 3 * files.STEP + "\n"
    path.write_text(f"first\n{long}")
    with gateway.open(path, charset="gbk") as file:
        lines = iter(file)
        assert [next(lines), file.read(1), *lines] == ["first\n", "b", long[1:]]


@pytest.mark.parametrize("charset", ["utf-8-sig", "utf-16"])
def test_a_bom_outranks_the_named_charset(path, charset):
    path.write_text("имя,город\n", charset)
    with gateway.open(path, charset="cp1251") as file:
        assert file.read() == "имя,город\n"


def test_a_short_first_line_of_a_pipe_waits_for_no_more():
    reading, writing = os.pipe()
    with open(writing, "wb", buffering=0) as pipe, gateway.open(reading, charset="cp1251") as file:
        pipe.write(b"ok\n")
        assert file.readline() == "ok\n"
