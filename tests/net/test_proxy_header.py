import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.config.values import Address
from gateway.net import handshake, proxy_header
from gateway.net.proxy_header import ProxyHeaderError, compose
from tests.loopback import running
from tests.replay import packet_sizes, split

SIGNATURE = bytes.fromhex("0d0a0d0a000d0a515549540a")
V1 = b"PROXY TCP4 192.0.2.1 192.0.2.2 50000 514\r\n"
V2 = SIGNATURE + bytes.fromhex("2111 000c c0000201 c0000202 c350 0202")
PATH = Address("192.0.2.1", 50000), Address("192.0.2.2", 514)

paths = st.sampled_from([4, 6]).flatmap(
    lambda v: st.tuples(
        *[
            st.builds(
                lambda host, port: Address(host, port),
                st.ip_addresses(v=v).filter(lambda a: not getattr(a, "ipv4_mapped", None)).map(str),
                st.integers(0, 65535),
            )
        ]
        * 2
    )
)


def read(data):
    """The header's path, and the bytes after it."""

    async def receive(count):
        nonlocal data
        if count > len(data):
            raise EOFError
        piece, data = data[:count], data[count:]
        return piece

    try:
        proxy_header.read(receive).send(None)
    except StopIteration as stop:
        return stop.value, data


def test_both_versions_as_the_specification_lays_them_out():
    assert (compose("v1", PATH), compose("v2", PATH)) == (V1, V2)


@given(st.sampled_from(["v1", "v2"]), paths, st.binary(max_size=9))
def test_a_header_gives_its_path_and_takes_nothing_past_its_end(version, path, rest):
    assert read(compose(version, path) + rest) == (path, rest)


@pytest.mark.parametrize(
    "header",
    [
        b"PROXY UNKNOWN\r\n",
        b"PROXY UNKNOWN ::1 ::1 1 2\r\n",
        SIGNATURE + b"\x20\x00\x00\x03abc",
        compose("v2", (Address("/s"),) * 2),
    ],
)
def test_a_header_without_addresses(header):
    assert read(header + b"rest") == (None, b"rest")


def test_version_2_extensions_are_skipped():
    assert read(V2.replace(b"\x00\x0c", b"\x00\x10") + b"\x04\x00\x01\x00rest") == (PATH, b"rest")


@pytest.mark.parametrize(
    "header",
    [
        b"G",
        b"PO",
        V1.replace(b"50000", b"65536"),
        V1.replace(b"514", b"0514"),
        V1.replace(b"TCP4", b"TCP6"),
        V1.replace(b"\r", b""),
        b"PROXY UNKNOWN" + b" " * 94,
        V2.replace(b"\x21\x11", b"\x11\x11"),
        V2.replace(b"\x21\x11", b"\x21\x21"),
    ],
)
def test_a_malformed_header_is_refused_as_soon_as_it_shows(header):
    with pytest.raises(ProxyHeaderError):
        read(header)


@given(st.sampled_from([V1, V2]), st.integers(0, 44), st.integers(0, 3), st.binary(max_size=3))
def test_a_mutated_header_is_refused_or_names_real_addresses(header, at, count, inserted):
    try:
        path, _ = read(header[:at] + inserted + header[at + count :])
    except (ProxyHeaderError, EOFError):
        return
    assert path is None or read(compose("v2", path)) == (path, b"")


@given(st.sampled_from([V1, V2]), packet_sizes)
async def test_the_first_address_is_carried_through_at_any_split(header, sizes):
    async with running(accept_proxy="127.0.0.0/8", send_proxy="v2", client_charset="gbk") as gateway:
        client = gateway.network.dial(gateway.name)
        for packet in split(header + b"\xd6\xd0", sizes):
            await client.send(packet)
            await asyncio.sleep(0)
        client.half_close()
        upstream = await gateway.network.accept()
        assert await upstream.rest() == (V2 + "中".encode(), "close")
        upstream.half_close()
        assert (await gateway.logged("connection ended"))["peer"] == "192.0.2.1:50000"


@pytest.mark.parametrize(
    ("trusted", "sent", "cause"),
    [
        ("192.0.2.0/24", V1, "trusts"),
        ("127.0.0.1", b"hello", "does not begin"),
        ("127.0.0.1", V1[:9], "within"),
    ],
)
async def test_a_stranger_a_missing_header_and_a_slow_one_are_refused(trusted, sent, cause, monkeypatch):
    monkeypatch.setattr(handshake, "HEADER_TIMEOUT", 0.1)
    async with running(accept_proxy=trusted, client_charset="gbk") as gateway:
        client = gateway.network.dial(gateway.name)
        await client.send(sent)
        assert await client.rest() == (b"", "reset")
        assert cause in (await gateway.logged("connection refused"))["error"]
        assert (gateway.metric("errors_total", "proxy_header"), gateway.metric("connections_active")) == (
            1,
            0,
        )


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_every_connection_to_an_http_upstream_begins_with_the_header(host):
    async with running(upstream=host + ":{upstream}", accept_proxy="127.0.0.1", send_proxy="v1") as gateway:
        client = gateway.network.dial(gateway.name)
        await client.send(V1)
        for _ in range(2):
            await client.send(b"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n")
            upstream = await gateway.network.accept()
            assert await upstream.read(len(V1) + 5) == V1 + b"GET /"
            await upstream.send(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
            assert (await client.receive()).startswith(b"HTTP/1.1 204")
