"""Tables of IBM's host pages and of EUC-TW, read from ICU by running its `uconv`.

A double-byte table is kept as rows. A row's key is all but the last byte of a sequence, in hex, and its
text has one character for each last byte, with U+FFFD where there is none.
"""

import subprocess
from collections import Counter
from typing import Any

from .whatwg import TWINS

# CPython has 037, 500 and 1140. Its 273, 424, 875 and 1026 differ from IBM's own tables.
SINGLE_BYTE_PAGES = (
    *(273, 277, 278, 280, 284, 285, 290, 297, 420, 424, 838, 870, 871, 875, 1025, 1026, 1047),
    *range(1141, 1150),
)
SHIFTED_PAGES = (930, 933, 935, 937, 939, 1390, 1399)
#: The Japanese pages come in twos, which differ only in their single bytes.
SHARES_PAIRS_WITH = {939: 930, 1399: 1390}

HOLE = "\ufffd"
SHIFT_OUT = b"\x0e"
SHIFT_IN = b"\x0f"
# IBM and Microsoft chose different code points for these signs, so text may come with either.
STAND_INS = [*TWINS.items(), ("～", "〜"), ("∥", "‖"), ("－", "−"), ("―", "—"), ("—", "―"), ("￤", "¦")]


def uconv(source: str, target: str, data: bytes) -> bytes:
    command = ["uconv", "--no-fallback", "--callback", "escape-c", "-f", source, "-t", target]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def decode_each(converter: str, sequences: list[bytes]) -> list[str]:
    """The text of each sequence, or U+FFFD. One run of `uconv` does them all."""
    separator = uconv("utf-8", converter, b" END ")
    texts = uconv(converter, "utf-8", separator.join(sequences)).decode().split(" END ")
    assert len(texts) == len(sequences)
    return [HOLE if "\\x" in text or not text else text for text in texts]


def single_bytes(number: int) -> str:
    """The 256 characters of a page. z/OS ends the lines of page 1047 with byte 15, not 25."""
    converter = "ibm-1047,swaplfnl" if number == 1047 else f"ibm-{number}"
    sequences = [bytes([byte]) for byte in range(256)]
    if number in SHIFTED_PAGES:
        sequences[SHIFT_OUT[0]] = SHIFT_OUT + SHIFT_IN
    return "".join(decode_each(converter, sequences))


def host_pairs(number: int) -> dict[str, Any]:
    leads = [bytes([lead]) for lead in range(0x40, 0xFF)]
    return rows_of(f"ibm-{number}", leads, range(0x40, 0xFF), SHIFT_OUT, SHIFT_IN)


def euc_tw() -> dict[str, Any]:
    planes = [b"", *(bytes([0x8E, plane]) for plane in range(0xA2, 0xB1))]
    starts = [plane + bytes([lead]) for plane in planes for lead in range(0xA1, 0xFF)]
    return rows_of("EUC-TW", starts, range(0xA1, 0xFF))


def rows_of(
    converter: str, starts: list[bytes], last_bytes: range, before: bytes = b"", after: bytes = b""
) -> dict[str, Any]:
    sequences = [start + bytes([last]) for start in starts for last in last_bytes]
    texts = decode_each(converter, [before + sequence + after for sequence in sequences])
    decoding = {sequence: text for sequence, text in zip(sequences, texts, strict=True) if text != HOLE}

    rows = {}
    for start in starts:
        cells = [decoding.get(start + bytes([last]), HOLE) for last in last_bytes]
        row = "".join(cell if len(cell) == 1 else HOLE for cell in cells).rstrip(HOLE)
        if row:
            rows[start.hex()] = row

    # Of several sequences for one character, the gateway writes the one that ICU writes.
    encoding = {text: sequence for sequence, text in decoding.items()}
    preferred = {}
    for text, count in Counter(decoding.values()).items():
        if count > 1:
            written = uconv("utf-8", converter, text.encode())
            preferred[text] = written.removeprefix(before).removesuffix(after)
            assert decoding[preferred[text]] == text
    for lacking, twin in STAND_INS:
        if lacking not in encoding and twin in encoding:
            preferred[lacking] = encoding[twin]

    return {
        "rows": rows,
        "clusters": {sequence.hex(): text for sequence, text in decoding.items() if len(text) > 1},
        "encode": {text: sequence.hex() for text, sequence in preferred.items()},
    }
