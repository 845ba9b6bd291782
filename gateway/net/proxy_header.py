"""The PROXY protocol's header, versions 1 and 2 (HAProxy's proxy-protocol.txt, §2.1 and §2.2)."""

import ipaddress
import re
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ..config.values import Address

#: The client's address and the one that it dialled.
Path = tuple[Address, Address]

_SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"
_V1_LIMIT = 107
_V1 = re.compile(
    rb"""
    PROXY [ ] TCP([46])         # the family
    [ ] ([0-9A-Fa-f:.]+)        # the source address
    [ ] ([0-9A-Fa-f:.]+)        # the destination address
    [ ] (0 | [1-9][0-9]*)       # the source port, with no leading zero
    [ ] (0 | [1-9][0-9]*)       # the destination port
    \r\n
    """,
    re.VERBOSE,
)
# The version, 2, and the command.
_LOCAL = 0x20
_PROXY = 0x21
# The family and the transport.
_TCP4 = 0x11
_TCP6 = 0x21
_ADDRESS_SIZES = {_TCP4: 4, _TCP6: 16}
_OTHER_FAMILIES = (0x00, 0x12, 0x22, 0x31, 0x32)  # valid, but they name no TCP peer


class ProxyHeaderError(Exception):
    pass


async def read(receive: Callable[[int], Awaitable[bytes]]) -> Path | None:
    """`receive` gives exactly so many bytes. It is asked for nothing past the header.

    Returns None for a header that carries no addresses, as a health check's does.
    """
    start = await receive(1)
    while b"PROXY ".startswith(start[:6]):
        if start.endswith(b"\n") or len(start) >= _V1_LIMIT:
            return _parse_v1(start)
        start += await receive(1)
    if start != _SIGNATURE[:1] or start + await receive(len(_SIGNATURE) - 1) != _SIGNATURE:
        raise ProxyHeaderError("the connection does not begin with a PROXY header")
    command, family, length = struct.unpack("!BBH", await receive(4))
    if command not in (_LOCAL, _PROXY):
        raise ProxyHeaderError("a PROXY header has an unknown version or command")
    body = await receive(length)
    if command == _LOCAL or family in _OTHER_FAMILIES:
        return None
    size = _ADDRESS_SIZES.get(family)
    if size is None or length < 2 * size + 4:
        raise ProxyHeaderError("a PROXY header has an unknown family or too few bytes for it")
    source, target, source_port, target_port = struct.unpack_from(f"!{size}s{size}sHH", body)
    return _address(source, source_port), _address(target, target_port)


def _parse_v1(line: bytes) -> Path | None:
    if line.startswith(b"PROXY UNKNOWN") and line.endswith(b"\r\n"):
        return None
    match = _V1.fullmatch(line)
    if match and max(int(match[4]), int(match[5])) <= 65535:
        kind = ipaddress.IPv4Address if match[1] == b"4" else ipaddress.IPv6Address
        with suppress(ValueError):
            source, target = (kind(host.decode()).packed for host in match.group(2, 3))
            return _address(source, int(match[4])), _address(target, int(match[5]))
    raise ProxyHeaderError("a version 1 PROXY header is malformed")


def _address(packed: bytes, port: int) -> Address:
    address = ipaddress.ip_address(packed)
    return Address(str(getattr(address, "ipv4_mapped", None) or address), port)


def compose(version: str, path: Path) -> bytes:
    source, target = path
    if source.port is None or target.port is None:
        return b"PROXY UNKNOWN\r\n" if version == "v1" else _SIGNATURE + struct.pack("!BBH", _PROXY, 0, 0)
    hosts = [address.host.partition("%")[0] for address in path]  # without an IPv6 zone
    is_ipv6 = any(":" in host for host in hosts)
    # A header has one family, so an IPv4 address beside an IPv6 one is mapped.
    ends = [ipaddress.ip_address(f"::ffff:{host}" if is_ipv6 and ":" not in host else host) for host in hosts]
    if version == "v1":
        return f"PROXY TCP{ends[0].version} {ends[0]} {ends[1]} {source.port} {target.port}\r\n".encode()
    body = ends[0].packed + ends[1].packed + struct.pack("!HH", source.port, target.port)
    return _SIGNATURE + struct.pack("!BBH", _PROXY, _TCP6 if is_ipv6 else _TCP4, len(body)) + body
