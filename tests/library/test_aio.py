import asyncio
import gc
import socket
import ssl
import struct
from contextlib import asynccontextmanager, suppress

import pytest

import gateway
from tests.certificates import Authority

HOST = "127.0.0.1"
RUSSIAN = "Смена закрыта, отчёт отправлен.\n"


@asynccontextmanager
async def connected(role="client", **options):
    """The library's reader and writer, and then those of a plain peer."""
    accepted = asyncio.Queue()
    listen, connect = asyncio.start_server, gateway.open_connection
    server_options, client_options = {}, options
    if role == "server":
        listen, connect = gateway.start_server, asyncio.open_connection
        server_options, client_options = options, {}
    async with asyncio.timeout(15):
        server = await listen(lambda *streams: accepted.put_nowait(streams), HOST, 0, **server_options)
        client = await connect(*server.sockets[0].getsockname(), **client_options)
        served = await accepted.get()
        try:
            yield (*served, *client) if role == "server" else (*client, *served)
        finally:
            for _, writer in (client, served):
                with suppress(AttributeError):  # asyncio raises it once a close has sent its backlog.
                    writer.transport.abort()
            server.close()


@pytest.mark.parametrize("role", ["client", "server"])
async def test_both_directions_and_a_half_close(role):
    async with connected(role, charset="iso-2022-jp") as (reader, writer, peer_reader, peer_writer):
        gc.collect()
        peer_writer.write("注文".encode("iso2022_jp"))
        peer_writer.write_eof()
        assert await reader.read() == "注文".encode() and reader.at_eof()
        writer.writelines(bytes([byte]) for byte in "了".encode())
        for byte in "解".encode():
            writer.write(bytearray([byte]))
        writer.close()
        await writer.wait_closed()
        assert await peer_reader.read() == "了解".encode("iso2022_jp")


async def test_auto_detects_what_is_read_and_leaves_what_is_written():
    async with connected() as (reader, writer, peer_reader, peer_writer):
        assert writer.get_extra_info("charset") is None
        peer_writer.write(RUSSIAN.encode("koi8-r"))
        assert await reader.readline() == RUSSIAN.encode()
        assert (writer.get_extra_info("charset"), writer.get_extra_info("peername")[0]) == ("KOI8-R", HOST)
        writer.write(b"\xd0\xb4\xff")
        assert await peer_reader.readexactly(3) == b"\xd0\xb4\xff"


async def test_a_silence_ends_the_hold_in_each_direction():
    async with connected(language="ru", hold=0.01) as (reader, _, _, peer_writer):
        peer_writer.write(b"\xe8\xe4\xe8 ")
        assert await reader.readexactly(7) == "иди ".encode()
    async with connected(charset="big5-hkscs", hold=0.01) as (_, writer, peer_reader, _):
        writer.write("Ê".encode())  # A macron could follow, and the two would share one code.
        assert await peer_reader.readexactly(2) == b"\x88\x66"


@pytest.mark.parametrize("read", [("readline",), ("read",), ("read", 9), ("readexactly", 9)])
@pytest.mark.parametrize("ending", [b"\xfd later\n", b"\x95"])
async def test_a_fault_reaches_the_reader_after_the_text_before_it(read, ending):
    async with connected(charset="sjis") as (reader, writer, peer_reader, peer_writer):
        peer_writer.write(b"\x95\x5c\n" + ending)
        peer_writer.write_eof()
        assert await reader.readline() == "表\n".encode()
        with pytest.raises(UnicodeDecodeError, match="offset 3"):
            await getattr(reader, read[0])(*read[1:])
        assert not reader.at_eof()
        writer.write(b"bad input\n")
        await writer.drain()
        assert await peer_reader.readline() == b"bad input\n"


async def test_nothing_of_a_write_that_fails_is_sent():
    async with connected(charset="sjis") as (_, writer, peer_reader, _):
        writer.write(b"first\n")
        for data in ("pay 100€\n".encode(), b"third\n"):
            with pytest.raises(UnicodeEncodeError, match="u20ac"):
                writer.write(data)
        writer.close()
        assert await peer_reader.read() == b"first\n"


async def test_write_eof_ends_in_the_first_mode_and_leaves_the_reader_open():
    async with connected(charset="iso-2022-jp") as (reader, writer, peer_reader, peer_writer):
        writer.write("注文".encode())
        writer.write_eof()
        assert await peer_reader.read() == "注文".encode("iso2022_jp")
        peer_writer.write(b"ok\n")
        assert await reader.readline() == b"ok\n"


async def test_closing_inside_a_character_is_an_error():
    async with connected(charset="sjis") as (_, writer, _, _):
        writer.write("表".encode()[:2])
        with pytest.raises(UnicodeDecodeError):
            writer.close()
        assert writer.is_closing()


async def test_errors_replace_goes_on():
    async with connected(charset="sjis", errors="replace") as (reader, writer, peer_reader, peer_writer):
        peer_writer.write(b"\xfd\n")
        writer.write("€\n".encode())
        assert (await reader.readline(), await peer_reader.readline()) == ("\ufffd\n".encode(), b"?\n")


async def test_a_reset_reaches_a_reader_whose_text_was_held():
    async with connected(hold=10) as (reader, _, _, peer_writer):
        peer_writer.write(b"line\n\xe8\xe4\xe8")
        await reader.readline()
        linger = struct.pack("ii", 1, 0)
        peer_writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        peer_writer.transport.abort()
        with pytest.raises(ConnectionResetError):
            await reader.readline()


async def test_a_cancelled_read_loses_nothing():
    async with connected(charset="sjis") as (reader, _, _, peer_writer):
        peer_writer.write(b"a\x95\x5c\x95")
        await reader.readexactly(1)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(reader.readline(), 0.001)
        peer_writer.write(b"\x5c\n")
        assert await reader.readline() == "表表\n".encode()


async def test_a_reader_that_falls_behind_stops_the_peer_and_is_no_silence():
    async with connected(hold=0.01, limit=16, language="ar") as (reader, writer, _, peer_writer):
        start = b"plain\n" * 10
        peer_writer.write(start + "иди".encode("cp1251"))  # Alone, this would be read as Arabic.
        await reader.readexactly(1)
        assert not writer.transport.is_reading()
        peer_writer.write(f" домой. {RUSSIAN}".encode("cp1251"))
        peer_writer.write_eof()
        await asyncio.sleep(0.03)  # The hold would run out now.
        assert await reader.read() == start[1:] + f"иди домой. {RUSSIAN}".encode()


async def test_drain_waits_for_a_slow_peer():
    async with connected(charset="koi8-r") as (_, writer, peer_reader, _):
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        text = RUSSIAN * 100_000
        writer.write(text.encode())
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(writer.drain(), 0.001)
        assert await peer_reader.readexactly(len(text)) == text.encode("koi8-r")
        await writer.drain()


@pytest.mark.parametrize("starts_later", [False, True])
async def test_tls(tmp_path, starts_later):
    authority = Authority(tmp_path)
    as_server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    as_server.load_cert_chain(*authority.issue("any", f"IP:{HOST}"))
    as_client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    as_client.load_verify_locations(authority.certificate)

    async def shout(reader, writer):
        if starts_later:
            await writer.start_tls(as_server)
            gc.collect()
        writer.write((await reader.readline()).decode().upper().encode())
        writer.close()

    server_ssl, client_ssl = (None, None) if starts_later else (as_server, as_client)
    async with (
        asyncio.timeout(15),
        await gateway.start_server(shout, HOST, 0, charset="cp866", ssl=server_ssl) as server,
    ):
        address = server.sockets[0].getsockname()
        reader, writer = await gateway.open_connection(*address, charset="cp866", ssl=client_ssl)
        if starts_later:
            await writer.start_tls(as_client, server_hostname=HOST)
        writer.write(RUSSIAN.encode())
        assert await reader.read() == RUSSIAN.upper().encode()
        writer.close()


async def test_a_wrong_option_shows_before_there_is_a_socket():
    with pytest.raises(LookupError):
        await gateway.start_server(print, HOST, 0, charset="shift-jiz")
    with pytest.raises(ValueError, match="hold"):
        await gateway.start_server(print, HOST, 0, hold=-1)


@pytest.mark.parametrize("first", ["readline", "readuntil"])
async def test_an_unfinished_line_before_a_fault_can_be_read(first):
    async with connected(charset="sjis") as (reader, _, _, peer_writer):
        peer_writer.write(b"total \x95\x5c\xfd\n")
        if first == "readuntil":
            with pytest.raises(UnicodeDecodeError):
                await reader.readuntil(b"\n")
        assert await reader.readline() == "total 表".encode()
        with pytest.raises(UnicodeDecodeError):
            await reader.readline()


async def test_a_write_after_close_is_not_sent_unconverted_behind_a_backlog():
    async with connected(charset="koi8-r") as (_, writer, peer_reader, _):
        while not writer.transport.get_write_buffer_size():
            writer.write(b"a" * 100_000)
        writer.close()
        writer.write(RUSSIAN.encode())
        assert not (await peer_reader.read()).strip(b"a")
