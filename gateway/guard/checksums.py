"""The checks that devices put after a record. Each runs at the speed of C, with no loop over the bytes."""

from binascii import crc_hqx
from zlib import adler32

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
#: x^15 + x + 1. The polynomial of CRC-16/ARC is this times x + 1.
_TRINOMIAL = 0x8003


def xor_check(data: bytes | bytearray) -> int:
    """Folding one long number in halves is ten times faster than a loop over its bytes."""
    number = int.from_bytes(data)
    size = len(data)
    while size > 1:
        size = (size + 1) // 2
        number = (number >> 8 * size) ^ (number & ((1 << 8 * size) - 1))
    return number


def sum_check(data: bytes | bytearray, modulus: int = 256) -> int:
    """The low half of an Adler-32 is the sum of the bytes modulo 65,521, which 256 of them cannot reach."""
    return sum([adler32(data[start : start + 256], 0) for start in range(0, len(data), 256)]) % modulus


def byte_checks(data: bytes) -> tuple[int, int, int]:
    """A sum may be negated, so that a record and its check add up to zero."""
    return xor_check(data), (total := sum_check(data)), -total % 256


def long_sums(data: bytes) -> tuple[int, int]:
    total = sum_check(data, 1 << 16)
    return total, -total % (1 << 16)


def crcs(data: bytes) -> tuple[int, ...]:
    """CRC-16/ARC, MODBUS, KERMIT, XMODEM and CCITT-FALSE. The first three take each byte's low bit first."""
    mirrored = data.translate(_MIRRORED)
    message = int.from_bytes(mirrored) << 16
    with_ones = message ^ (0xFFFF << 8 * len(data))
    reflected = (_arc_remainder(message), _arc_remainder(with_ones), crc_hqx(mirrored, 0))
    upright = (int.from_bytes(crc.to_bytes(2).translate(_MIRRORED), "little") for crc in reflected)
    return (*upright, crc_hqx(data, 0), crc_hqx(data, 0xFFFF))


def _arc_remainder(message: int) -> int:
    """A polynomial over GF(2), modulo x^16 + x^15 + x^2 + 1.

    Modulo the trinomial, x^(15n) is x^n + 1 for any power of two n, which halves the number at each step.
    The factor x + 1 then says that the remainder has the parity of the message.
    """
    rest = message
    while rest >> 15:
        n = 1 << ((rest.bit_length() - 1) // 15).bit_length() - 1
        high = rest >> 15 * n
        rest ^= (high << 15 * n) ^ (high << n) ^ high
    return rest if (rest.bit_count() ^ message.bit_count()) & 1 == 0 else rest ^ _TRINOMIAL
