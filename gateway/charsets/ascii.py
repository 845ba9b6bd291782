"""What can be said of bytes before their charset is known: where ASCII ends, and whether they are UTF-8."""

import codecs

ASCII_BYTES = bytes(range(0x80))
HIGH_BYTES = bytes(range(0x80, 0x100))
ESCAPE = 0x1B
#: No charset that agrees with ASCII has a smaller byte inside a character.
LOWEST_TRAIL = 0x30

_IS_HIGH = bytes(128) + b"\1" * 128
_NEAR = 256


def found_in(data: bytes, wanted: bytes) -> bytes:
    """Those of the `wanted` bytes that `data` has, each once.

    `translate` marks the bytes that it is to delete faster than it copies, so `data` takes that role.
    """
    return wanted.translate(None, wanted.translate(None, data))


def first_high(data: bytes | bytearray) -> int:
    """The offset of the first byte outside ASCII, or the length if there is none."""
    # The decoder is far quicker on a long text, but its exception costs as much as translating 2 KiB.
    if (at := data[:_NEAR].translate(_IS_HIGH).find(1)) >= 0:
        return at
    try:
        return len(data.decode("ascii"))
    except UnicodeDecodeError as error:
        return error.start


def is_valid_utf8(data: bytes, truncated: bool = False) -> bool:
    """If `data` is `truncated`, it may end inside a character."""
    try:
        codecs.utf_8_decode(data, "strict", not truncated)
    except UnicodeDecodeError:
        return False
    return True
