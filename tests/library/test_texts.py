import codecs
import io
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gateway
from gateway.detection.detector import Detector
from tests.detection.texts import CASES
from tests.process import ROOT
from tests.replay import packet_sizes, split

RUSSIAN = "Смена закрыта, отчёт отправлен.\n"


def test_importing_loads_only_what_is_used():
    code = """if True:
        import sys, gateway
        assert [name for name in sys.modules if name.startswith("gateway.")] == []
        assert gateway.encode(gateway.decode(b"\\xd6\\xd0", "gbk"), "gbk") == b"\\xd6\\xd0"
        assert not {"gateway.model", "gateway.detection.ranking", "asyncio"} & set(sys.modules)
        from gateway import *
        assert callable(detect) and "start_server" in dir(gateway) and not hasattr(gateway, "absent")
    """
    subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT, check=True)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_any_bytes_will_do(kind):
    data = kind(RUSSIAN.encode("koi8-r"))
    assert gateway.decode(data) == gateway.decode(data, "KOI8_R") == gateway.Decoder().decode(data) == RUSSIAN
    assert gateway.detect(data)[0] == gateway.Guess("KOI8-R", pytest.approx(1, abs=0.01))


@pytest.mark.parametrize("label", ["auto", "utf-8", "utf-16"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16-be", "utf-32-le"])
def test_a_bom_picks_the_encoding_and_is_dropped(label, codec):
    assert gateway.decode("\ufeffé".encode(codec), label) == "é"


def test_a_list_and_languages_narrow_detection():
    assert gateway.decode(b"\xe8\xe4\xe8", "utf-8, koi8-r") == "ХДХ"
    assert gateway.decode(b"\xe8\xe4\xe8", language=["ar", "ja"]) == "ولو"


def test_a_long_text_is_decoded_whole():
    assert gateway.decode(RUSSIAN.encode("cp866") * 9000) == RUSSIAN * 9000


@pytest.mark.parametrize(
    ("data", "label", "span"),
    [(b"\x82\xa0\xfd!", "sjis", (2, 3)), (b"a\x82", "sjis", (1, 2)), (b"\xef\xbb\xbfa\xff", "auto", (4, 5))],
)
def test_a_decode_error_points_into_the_data(data, label, span):
    with pytest.raises(UnicodeDecodeError) as caught:
        gateway.decode(data, label)
    assert (caught.value.object, caught.value.start, caught.value.end) == (data, *span)


@pytest.mark.parametrize(
    ("text", "index"), [("あ😀😀", 1), ("😀", 0), ("\ufeffa😀b", 2), ("カ\u3099a\u3099", 3), ("a\ud800", 1)]
)
def test_an_encode_error_points_into_the_text(text, index):
    with pytest.raises(UnicodeEncodeError) as caught:
        gateway.encode(text, "sjis")
    assert (caught.value.object, caught.value.start, caught.value.end) == (text, index, index + 1)


@pytest.mark.parametrize(
    ("errors", "text", "data"), [("replace", "\ufffd", b"?"), ("escape", r"\xfd", rb"\ud55c")]
)
def test_faults_can_be_replaced_or_escaped(errors, text, data):
    assert gateway.decode(b"\xfd", "sjis", errors=errors) == text
    assert gateway.encode("한", "sjis", errors=errors) == data


def test_encoding_composes_and_drops_a_bom():
    assert gateway.encode("\ufeff" + unicodedata.normalize("NFD", "ガ"), "sjis") == "ガ".encode("cp932")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: gateway.decode(b"", "shift-jiz"), LookupError, "did you mean shift_jis"),
        (lambda: gateway.Decoder("zlib"), LookupError, "zlib"),
        (lambda: gateway.encode("", "auto"), LookupError, "one charset"),
        (lambda: gateway.decode(b"", "gbk", errors="ignore"), LookupError, "escape or translit"),
        (lambda: gateway.decode(b"", "gbk", language="xx"), ValueError, "unknown language"),
        (lambda: gateway.decode("text"), TypeError, "bytes-like"),
        (lambda: gateway.decode(5), TypeError, "bytes-like"),
        (lambda: gateway.decode(b"", None), TypeError, "str"),
        (lambda: gateway.encode(b"", "gbk"), TypeError, "str"),
    ],
)
def test_a_mistake_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


@given(st.sampled_from(CASES), st.booleans(), packet_sizes)
def test_pieces_give_the_same_text_as_the_whole(case, is_named, sizes):
    text, charset = case
    label = charset.name if is_named else "auto"
    data = gateway.encode(text, charset.name)
    decoder = gateway.Decoder(label)
    pieces = [decoder.decode(piece) for piece in split(data, sizes)]
    assert "".join(pieces) + decoder.decode(b"", final=True) == gateway.decode(data, label) == text


def test_flush_gives_up_waiting_but_not_on_half_a_character():
    decoder = gateway.Decoder(language="ru")
    assert (decoder.decode(b"name: \xe8\xe4\xe8"), decoder.charset) == ("name: ", None)
    assert (decoder.flush(), decoder.charset) == ("иди", "windows-1251")
    decoder = gateway.Decoder("sjis")
    assert [decoder.decode(b"\x95"), decoder.flush(), decoder.decode(b"\x5c")] == ["", "", "表"]


def test_a_decoder_starts_anew_after_final():
    decoder = gateway.Decoder()
    assert isinstance(decoder, codecs.IncrementalDecoder)
    assert [decoder.decode(RUSSIAN.encode(codec), True) for codec in ("utf-16", "cp866")] == [RUSSIAN] * 2


def test_an_error_stays_until_reset_and_errors_may_change():
    decoder = gateway.Decoder("sjis")
    decoder.decode(b"abc")
    for data in (b"\xfd", b"sound"):
        with pytest.raises(UnicodeDecodeError, match="offset 3"):
            decoder.decode(data)
    decoder.reset()
    decoder.errors = "escape"
    assert decoder.decode(b"\xfd") == r"\xfd"


def test_state_is_saved_or_refused():
    first, second = gateway.Decoder("sjis"), gateway.Decoder("sjis")
    first.decode(b"\x95")
    second.setstate(first.getstate())
    assert first.decode(b"\x5c") == second.decode(b"\x5c") == "表"
    detecting = gateway.Decoder()
    detecting.decode(b"\xe8")
    with pytest.raises(io.UnsupportedOperation):
        detecting.setstate(detecting.getstate())


@pytest.mark.parametrize(
    ("label", "codec"),
    [("auto", "koi8-r"), ("koi8-r", "koi8-r"), ("utf-16", "utf-16"), ("iso-2022-jp", "iso2022_jp")],
)
def test_a_seekable_text_wrapper_reads_lines_with_a_decoder(label, codec):
    info = codecs.CodecInfo(
        None, None, None, None, codecs.IncrementalEncoder, lambda _: gateway.Decoder(label)
    )
    codecs.register(search := {"of_the_gateway": info}.get)
    try:
        file = io.TextIOWrapper(io.BytesIO((f"{RUSSIAN}\n" * 900).encode(codec)), "of_the_gateway")
    finally:
        codecs.unregister(search)
    first = file.readline()
    assert first + "".join(iter(file.readline, "")) == f"{RUSSIAN}\n" * 900
    file.seek(0)
    assert file.readline() == first


@pytest.mark.parametrize("charset", ["utf-8", "sjis"])
def test_errors_may_turn_strict_after_a_replacement(charset):
    decoder = gateway.Decoder(charset, errors="replace")
    assert decoder.decode(b"one\xfd ") == "one\ufffd "
    decoder.errors = "strict"
    with pytest.raises(UnicodeDecodeError, match="offset 8"):
        decoder.decode(b"two\xfd three")


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        (
            "Ｗｎｎ  Ｖ４ について\n" * 2 + "バージョン４について、変更点を中心にまとめておきます。\n",
            "euc-jp",
        ),
        ("ＡＢＣ１２３４５\n合計金額\n", "euc-jp"),
        ("ＡＢＣ１２３４５\n감사합니다\n", "euc-kr"),
    ],
)
def test_characters_that_east_asian_charsets_share_settle_none(text, codec):
    assert gateway.decode(text.encode(codec)) == text


def test_a_symbol_that_has_been_judged_needs_no_verdict_and_settles_nothing(monkeypatch):
    verdicts = []
    judge = Detector.judge
    monkeypatch.setattr(Detector, "judge", lambda *args, **more: verdicts.append(1) or judge(*args, **more))
    text = "".join(f"ＡＢＣ１２３４５,{row}\n" for row in range(200)) + "合計金額\n"
    assert gateway.decode(text.encode("euc-jp")) == text
    assert len(verdicts) < 20
