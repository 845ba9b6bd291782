"""The PROXY protocol's header, versions 1 and 2 (HAProxy's proxy-protocol.txt, §2.1 and §2.2)."""

import ipaddress
import re
import struct
from collections.abc import Generator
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


def parse() -> Generator[int, bytes, Path | None]:
    """Yields how many bytes it needs next, and is sent them. So it takes nothing past the header.

    Returns None for a header that carries no addresses, as a health check's does.
    """
    start = yield 1
    if start == b"P":
        return (yield from _parse_v1(start))
    if start != _SIGNATURE[:1] or start + (yield len(_SIGNATURE) - 1) != _SIGNATURE:
        raise ProxyHeaderError("the connection does not begin with a PROXY header")
    command, family, length = struct.unpack("!BBH", (yield 4))
    if command not in (_LOCAL, _PROXY):
        raise ProxyHeaderError("a PROXY header has an unknown version or command")
    body = yield length
    if command == _LOCAL or family in _OTHER_FAMILIES:
        return None
    size = _ADDRESS_SIZES.get(family)
    if size is None or length < 2 * size + 4:
        raise ProxyHeaderError("a PROXY header has an unknown family or too few bytes for it")
    source, target, source_port, target_port = struct.unpack_from(f"!{size}s{size}sHH", body)
    return _address(source, source_port), _address(target, target_port)


def _parse_v1(line: bytes) -> Generator[int, bytes, Path | None]:
    while not line.endswith(b"\n") and len(line) < _V1_LIMIT:
        line += yield 1
        if not b"PROXY ".startswith(line[:6]):
            raise ProxyHeaderError("the connection does not begin with a PROXY header")
    if line.startswith(b"PROXY UNKNOWN") and line.endswith(b"\r\n"):
        return None
    match = _V1.fullmatch(line)
    if match:
        with suppress(ValueError):
            return _v1_address(match[1], match[2], match[4]), _v1_address(match[1], match[3], match[5])
    raise ProxyHeaderError("a version 1 PROXY header is malformed")


def _v1_address(family: bytes, host: bytes, port: bytes) -> Address:
    """Raises ValueError unless the host is an address of that family, and the port is in range."""
    if int(port) > 65535:
        raise ValueError("the port is out of range")
    kind = ipaddress.IPv4Address if family == b"4" else ipaddress.IPv6Address
    return _address(kind(host.decode()).packed, int(port))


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
    packed = [
        ipaddress.ip_address(f"::ffff:{host}" if is_ipv6 and ":" not in host else host).packed
        for host in hosts
    ]
    if version == "v1":
        names = " ".join(str(ipaddress.ip_address(address)) for address in packed)
        return f"PROXY TCP{6 if is_ipv6 else 4} {names} {source.port} {target.port}\r\n".encode()
    body = b"".join(packed) + struct.pack("!HH", source.port, target.port)
    return _SIGNATURE + struct.pack("!BBH", _PROXY, _TCP6 if is_ipv6 else _TCP4, len(body)) + body
