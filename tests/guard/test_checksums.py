from functools import reduce
from operator import xor

from hypothesis import given
from hypothesis import strategies as st

from gateway.guard.checksums import crcs, sum_check, xor_check


def crc_bit_by_bit(data, polynomial, start, is_reflected):
    crc = start
    for byte in data:
        crc ^= byte if is_reflected else byte << 8
        for _ in range(8):
            if is_reflected:
                crc = crc >> 1 ^ polynomial * (crc & 1)
            else:
                crc = (crc << 1 & 0xFFFF) ^ polynomial * (crc >> 15)
    return crc


def test_the_crcs_have_their_published_check_values():
    assert crcs(b"123456789") == (0xBB3D, 0x4B37, 0x2189, 0x31C3, 0x29B1)


@given(st.binary(min_size=1, max_size=40) | st.binary(min_size=200, max_size=1200))
def test_each_check_is_that_of_its_definition(data):
    definitions = [(0xA001, 0, True), (0xA001, 0xFFFF, True), (0x8408, 0, True)]
    definitions += [(0x1021, 0, False), (0x1021, 0xFFFF, False)]
    assert crcs(data) == tuple(crc_bit_by_bit(data, *definition) for definition in definitions)
    assert xor_check(data) == reduce(xor, data)
    assert sum_check(data) == sum(data) % 256
    assert sum_check(data + b"\xff" * 600) == (sum(data) + 600 * 255) % 256
