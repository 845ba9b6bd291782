"""The table of labels: the Encoding Standard's, Python's, IBM's, Java's and HL7's."""

import importlib
import re
from encodings.aliases import aliases
from typing import Any

from .icu import SHIFTED_PAGES, SINGLE_BYTE_PAGES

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
    "Big5": "big5 cp950",
    "Big5-HKSCS": "big5hkscs",
    "EUC-JP": "euc_jp",
    "ISO-2022-JP": "iso2022_jp",
    "ISO-2022-JP-1": "iso2022_jp_1",
    "ISO-2022-KR": "iso2022_kr",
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
# Further names from IANA's registry, and common spellings.
OTHER_NAMES = {
    "EUC-TW": ["euctw", "x-euc-tw", "cns11643"],
    "ISO-2022-JP-1": ["iso2022jp1"],
    "ISO-2022-KR": ["iso2022kr"],
    "cp037": ["cp37", "ibm37", "ibm-37"],
    "cp838": ["ibm-thai"],
    "cp930": ["cp5026", "ibm5026"],
    "cp939": ["cp5035", "ibm5035"],
    "Shift_JIS": ["cp943", "cp943c", "ibm943", "x-ibm943", "x-ibm943c"],
    **{f"cp{n}": [f"ibm0{n}", f"cp0{n}", f"ccsid0{n}"] for n in range(1140, 1150)},
}
# HL7's table 0211. Its `ASCII` and `UNICODE` are labels of the Encoding Standard already.
HL7_NAMES = {
    "windows-1252": ["8859/1", "ISO IR6"],
    "windows-1254": ["8859/9"],
    **{f"ISO-8859-{n}": [f"8859/{n}"] for n in (2, 3, 4, 5, 6, 7, 8, 15)},
    "ISO-2022-JP-1": ["ISO IR14", "ISO IR87", "ISO IR159"],
    "gb18030": ["GB 18030-2000"],
    "EUC-KR": ["KS X 1001"],
    "Big5": ["BIG-5"],
    "EUC-TW": ["CNS 11643-1992"],
    "UTF-8": ["UNICODE UTF-8"],
    "UTF-16LE": ["UNICODE UTF-16"],
    "UTF-32LE": ["UNICODE UTF-32"],
}


def fold(label: str) -> str:
    return label.lower().replace("_", "-")


def label_table(standard: dict[str, list[str]]) -> dict[str, Any]:
    """For each charset its labels, of which the first `web` are the Encoding Standard's."""
    rows: dict[str, Any] = {name: {"labels": labels, "web": len(labels)} for name, labels in standard.items()}
    # The standard reads this label as Big5. So does the gateway, but it also writes Hong Kong's characters.
    rows["Big5"]["labels"].remove("big5-hkscs")
    rows["Big5"]["web"] -= 1
    rows["Big5-HKSCS"] = {"labels": ["big5-hkscs"], "web": 1}
    for name in ("UTF-32LE", "UTF-32BE", "johab", "EUC-TW", "ISO-2022-JP-1", "ISO-2022-KR"):
        rows[name] = {"labels": [name.lower()]}

    codecs = {name: names.split() for name, names in PYTHON_NAMES.items()}
    for codec in PYTHON_PAGES.split():
        table = importlib.import_module(f"encodings.{codec}").decoding_table
        agrees_with_ascii = table[:128] == bytes(range(128)).decode()
        rows[fold(codec)] = {"labels": [], "codec": codec, "ascii": agrees_with_ascii}
        codecs[fold(codec)] = [codec]
    for number in (*SINGLE_BYTE_PAGES, *SHIFTED_PAGES):
        rows[f"cp{number}"] = {"labels": [f"cp{number}", f"ibm{number}", str(number)], "ascii": False}

    taken = {fold(label) for row in rows.values() for label in row["labels"]}

    def add(name: str, labels: list[str]) -> None:
        for label in labels:
            if fold(label) not in taken:
                taken.add(fold(label))
                rows[name]["labels"].append(label)

    for name, names in codecs.items():
        others = sorted(alias for alias, codec in aliases.items() if codec in names)
        add(name, [fold(alias) for alias in (*names, *others)])
    for name, labels in OTHER_NAMES.items():
        add(name, labels)
    for name, row in rows.items():
        add(name, [f"ibm-{label[3:]}" for label in row["labels"] if re.fullmatch("ibm[0-9]+", label)])
    # Java has this form for the pages that IANA has not registered.
    for name in rows:
        if re.fullmatch("cp[0-9]+", name):
            add(name, [f"x-ibm{name[2:]}"])
    for name, labels in HL7_NAMES.items():
        add(name, labels)
    return rows
