"""Rebuild gateway/charsets/tables/ from the indexes of the WHATWG Encoding Standard.

    python3 tools/build_tables.py FOLDER

FOLDER holds encodings.json and the index-*.txt files of https://github.com/whatwg/encoding.
For a multi-byte charset only the differences from CPython's codec are kept. A digest of each whole
mapping goes to the tests, which so notice a Python whose codecs have changed.
"""

import argparse
import hashlib
import importlib
import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from encodings.aliases import aliases
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
Index = dict[int, str]
Decoding = dict[bytes, str]
Encoding = dict[str, bytes]

# The charset that senders mean by each of these Python codecs.
PYTHON_NAMES = {
    "UTF-8": "utf_8 utf_8_sig",
    "UTF-16LE": "utf_16 utf_16_le",
    "UTF-16BE": "utf_16_be",
    "UTF-32LE": "utf_32 utf_32_le",
    "UTF-32BE": "utf_32_be",
    "IBM866": "cp866",
    "KOI8-R": "koi8_r",
    "KOI8-U": "koi8_u",
    "macintosh": "mac_roman",
    "x-mac-cyrillic": "mac_cyrillic",
    "windows-874": "cp874 tis_620 iso8859_11",
    "GBK": "gbk gb2312",
    "gb18030": "gb18030",
    "Big5": "big5 cp950 big5hkscs",
    "EUC-JP": "euc_jp",
    "ISO-2022-JP": "iso2022_jp",
    "Shift_JIS": "shift_jis cp932",
    "EUC-KR": "euc_kr cp949",
    "johab": "johab",
    **{f"ISO-8859-{n}": f"iso8859_{n}" for n in (2, 3, 4, 5, 6, 7, 8, 10, 13, 14, 15, 16)},
    **{f"windows-{n}": f"cp{n}" for n in range(1250, 1259)},
    "windows-1252": "cp1252 latin_1 iso8859_1 ascii",
    "windows-1254": "cp1254 iso8859_9",
}
PYTHON_PAGES = """
    cp437 cp720 cp737 cp775 cp850 cp852 cp855 cp856 cp857 cp858 cp860 cp861 cp862 cp863 cp864 cp865 cp869
    cp1006 cp1125 cp037 cp273 cp424 cp500 cp875 cp1026 cp1140 mac_arabic mac_croatian mac_farsi mac_greek
    mac_iceland mac_latin2 mac_romanian mac_turkish hp_roman8 koi8_t kz1048 palmos ptcp154
"""
# Characters that the standard's encoders lose or turn into ASCII, and the twin that stands in for each.
TWINS = dict(zip("〜‖−¢£¬¥‾", "～∥－￠￡￢￥￣", strict=True))
# §10.2.2: private-use code points that GB18030-2005 had where the index now has real characters.
GB_2005 = dict(
    zip(
        "\ue78d\ue78e\ue78f\ue790\ue791\ue792\ue793\ue794\ue795\ue796"
        "\ue81e\ue826\ue82b\ue82c\ue832\ue843\ue854\ue864",
        bytes.fromhex("a6d9a6daa6dba6dca6dda6dea6dfa6eca6eda6f3fe59fe61fe66fe67fe6dfe7efe90fea0")
        .hex(" ", 2)
        .split(),
        strict=True,
    )
)
CHARACTERS = [chr(code) for code in range(0x80, 0x110000) if not 0xD800 <= code < 0xE000]
HALF_WIDTH_KANA = {byte: chr(0xFF61 - 0xA1 + byte) for byte in range(0xA1, 0xE0)}


def first_of_each(pairs: Iterable[tuple[bytes, str]]) -> Encoding:
    return {text: sequence for sequence, text in reversed(list(pairs))}


def shift_jis(index: Callable[[str], Index]) -> tuple[Decoding, Encoding]:
    def spell(pointer: int) -> bytes:
        lead, trail = divmod(pointer, 188)
        return bytes([lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)])

    singles = {b"\x80": "\x80"} | {bytes([byte]): kana for byte, kana in HALF_WIDTH_KANA.items()}
    pairs = index("jis0208").items()
    user_defined = {spell(p): chr(0xE000 - 8836 + p) for p in range(8836, 10716)}
    encodable = [*singles.items(), *((spell(p), c) for p, c in pairs if not 8272 <= p <= 8835)]
    return singles | {spell(p): c for p, c in pairs} | user_defined, first_of_each(encodable)


def euc_jp(index: Callable[[str], Index]) -> tuple[Decoding, Encoding]:
    def plane(name: str, prefix: bytes) -> Decoding:
        return {
            prefix + bytes([p // 94 + 0xA1, p % 94 + 0xA1]): c for p, c in index(name).items() if p < 8836
        }

    main = plane("jis0208", b"") | {bytes([0x8E, byte]): kana for byte, kana in HALF_WIDTH_KANA.items()}
    return main | plane("jis0212", b"\x8f"), first_of_each(main.items())


def big5(index: Callable[[str], Index]) -> tuple[Decoding, Encoding]:
    def spell(pointer: int) -> bytes:
        lead, trail = divmod(pointer, 157)
        return bytes([lead + 0x81, trail + (0x40 if trail < 0x3F else 0x62)])

    accented = {1133: "Ê\u0304", 1135: "Ê\u030c", 1164: "ê\u0304", 1166: "ê\u030c"}
    decoding = {spell(p): c for p, c in (index("big5") | accented).items()}
    encodable = [(sequence, c) for sequence, c in decoding.items() if sequence[0] >= 0xA1]
    last = {c: sequence for sequence, c in encodable if c in "═╞╡╪十卅"}
    return decoding, first_of_each(encodable) | last


def euc_kr(index: Callable[[str], Index]) -> tuple[Decoding, Encoding]:
    decoding = {bytes([p // 190 + 0x81, p % 190 + 0x41]): c for p, c in index("euc-kr").items()}
    return decoding, first_of_each(decoding.items())


def gb_quads(ranges: Index) -> Iterator[tuple[bytes, str]]:
    starts = sorted(ranges)
    for pointer in (*range(39420), *range(189000, 1237576)):
        start = starts[bisect_right(starts, pointer) - 1]
        character = "\ue7c7" if pointer == 7457 else chr(ord(ranges[start]) + pointer - start)
        digits = pointer // 12600, pointer // 1260 % 10, pointer // 10 % 126, pointer % 10
        yield bytes(digit + base for digit, base in zip(digits, b"\x810\x810", strict=True)), character


def gb(index: Callable[[str], Index], is_gbk: bool) -> tuple[Decoding, Encoding]:
    pairs = {
        bytes([p // 190 + 0x81, p % 190 + (0x40 if p % 190 < 0x3F else 0x41)]): c
        for p, c in index("gb18030").items()
    }
    quads = dict(gb_quads(index("gb18030-ranges")))
    encoding = first_of_each(pairs.items()) | {c: bytes.fromhex(pair) for c, pair in GB_2005.items()}
    encoding = encoding | {"€": b"\x80"} if is_gbk else first_of_each(quads.items()) | encoding
    return {b"\x80": "€"} | pairs | quads, encoding


def johab(_: Callable[[str], Index]) -> tuple[Decoding, Encoding]:
    """The standard has no Johab, so CPython's mapping is the reference."""
    return accepted_by("johab", ()), {c: data for c in CHARACTERS if (data := c.encode("johab", "ignore"))}


MULTI_BYTE: dict[str, tuple[Callable[..., tuple[Decoding, Encoding]], str, str]] = {
    "Shift_JIS": (shift_jis, "cp932", "cp932"),
    "EUC-JP": (euc_jp, "euc_jp", "euc_jp"),
    "GBK": (lambda index: gb(index, True), "gb18030", "gbk"),
    "gb18030": (lambda index: gb(index, False), "gb18030", "gb18030"),
    "Big5": (big5, "big5hkscs", "cp950"),
    "EUC-KR": (euc_kr, "cp949", "cp949"),
    "johab": (johab, "johab", "johab"),
}


def accepted_by(codec: str, longer: Iterable[bytes]) -> Decoding:
    """What the C codec makes of each single sequence that it accepts."""

    def decode(sequence: bytes) -> str:
        try:
            return sequence.decode(codec)
        except UnicodeDecodeError:
            return ""

    singles = {bytes([byte]): decode(bytes([byte])) for byte in range(0x80, 0x100)}
    pairs = [lead + bytes([trail]) for lead, text in singles.items() if not text for trail in range(256)]
    triples = [b"\x8f" + pair for pair in pairs if pair[0] >= 0xA1] if codec == "euc_jp" else []
    every = singles | {sequence: decode(sequence) for sequence in (*pairs, *triples, *longer)}
    return {sequence: text for sequence, text in every.items() if text}


def differences(decoding: Decoding, encoding: Encoding, codec: str, encode_codec: str) -> dict[str, Any]:
    theirs = accepted_by(codec, decoding)
    differing = {
        s: decoding.get(s, "") for s in sorted({*decoding, *theirs}) if decoding.get(s) != theirs.get(s)
    }
    sources = Counter([*theirs.values(), *map(chr, range(128))])
    misread = [sequence for sequence in differing if sequence in theirs]
    return {
        "decode": {sequence.hex(): text for sequence, text in differing.items()},
        "corrections": {theirs[s]: differing[s] for s in misread if sources[theirs[s]] == 1},
        "collisions": {s.hex(): theirs[s] for s in misread if sources[theirs[s]] > 1},
        "encode": {
            c: encoding.get(c, b"").hex()
            for c in CHARACTERS
            if encoding.get(c, b"") != c.encode(encode_codec, "ignore")
        },
    }


def digest(pairs: Iterable[tuple[bytes, str]]) -> str:
    """The same sum as tests/charsets/test_tables.py makes, over all but the four-byte astral planes."""
    kept = sorted(pair for pair in pairs if len(pair[0]) < 4 or pair[1] <= "\uffff")
    return hashlib.sha256(b"".join(sequence + text.encode() for sequence, text in kept)).hexdigest()[:16]


def labels(standard: list[dict[str, Any]]) -> dict[str, Any]:
    """For each charset its labels: first the `web` that the standard has, then Python's."""
    rows: dict[str, Any] = {e["name"]: {"labels": e["labels"], "web": len(e["labels"])} for e in standard}
    rows |= {name: {"labels": [name.lower()]} for name in ("UTF-32LE", "UTF-32BE", "johab")}
    codecs = {name: names.split() for name, names in PYTHON_NAMES.items()}
    for codec in PYTHON_PAGES.split():
        name, table = codec.replace("_", "-"), importlib.import_module(f"encodings.{codec}").decoding_table
        rows[name] = {"labels": [], "codec": codec, "ascii": table[:128] == bytes(range(128)).decode()}
        codecs[name] = [codec]
    taken = {label.replace("_", "-") for row in rows.values() for label in row["labels"]}
    for name, names in codecs.items():
        for alias in (*names, *sorted(alias for alias, codec in aliases.items() if codec in names)):
            if (label := alias.lower().replace("_", "-")) not in taken:
                taken.add(label)
                rows[name]["labels"].append(label)
    return rows


def write(path: Path, table: dict[str, Any]) -> None:
    rows = ",\n".join(
        f"{json.dumps(key)}: {json.dumps(row, ensure_ascii=False)}" for key, row in table.items()
    )
    path.write_text(f"{{\n{rows}\n}}\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder, tables = parser.parse_args().folder, ROOT / "gateway/charsets/tables"

    def index(name: str) -> Index:
        lines = (folder / f"index-{name}.txt").read_text("utf-8").split("\n")
        rows = (line.split("\t") for line in lines if line and not line.startswith("#"))
        return {int(row[0]): chr(int(row[1], 16)) for row in rows}

    groups = {
        group["heading"]: group["encodings"] for group in json.loads((folder / "encodings.json").read_bytes())
    }
    write(
        tables / "labels.json", labels([e for g in groups.values() for e in g if e["name"] != "replacement"])
    )

    pages = {
        e["name"]: index(e["name"].lower().removesuffix("-i")) for e in groups["Legacy single-byte encodings"]
    }
    pages["x-user-defined"] = {pointer: chr(0xF780 + pointer) for pointer in range(128)}
    halves = {name: "".join(page.get(p, "\ufffd") for p in range(128)) for name, page in pages.items()}
    write(tables / "single-byte.json", halves)
    write(tables / "ISO-2022-JP.json", {"katakana": "".join(index("iso-2022-jp-katakana").values())})

    digests = {}
    for name, (build, codec, encode_codec) in MULTI_BYTE.items():
        decoding, encoding = build(index)
        encoding = {c: encoding[twin] for c, twin in TWINS.items() if twin in encoding} | encoding
        write(tables / f"{name}.json", differences(decoding, encoding, codec, encode_codec))
        digests[name] = {
            "decode": digest(decoding.items()),
            "encode": digest((s, c) for c, s in encoding.items()),
        }
    write(ROOT / "tests/charsets/digests.json", digests)


if __name__ == "__main__":
    main()
