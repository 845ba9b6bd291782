"""Real sockets on loopback: a proxy in the test's own event loop, and the peers on either side of it."""

import asyncio
import socket
import struct
from contextlib import ExitStack, asynccontextmanager

from gateway.config.sources import Sources
from gateway.net.listening import listen
from gateway.server import status
from gateway.server.proxy import Proxy, load

PATIENCE = 15


async def until(condition):
    """Let the loop turn until the proxy, which runs in it, has done something."""
    async with asyncio.timeout(PATIENCE):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0)


class Peer:
    def __init__(self, sock):
        self.sock = sock
        sock.setblocking(False)
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    async def send(self, data):
        await asyncio.get_running_loop().sock_sendall(self.sock, data)

    async def receive(self, limit=1 << 18):
        return await asyncio.wait_for(asyncio.get_running_loop().sock_recv(self.sock, limit), PATIENCE)

    async def read(self, count):
        data = b""
        while len(data) < count and (piece := await self.receive(count - len(data))):
            data += piece
        return data

    async def rest(self):
        """The rest of the stream, and how it ended."""
        data = bytearray()
        try:
            while piece := await self.receive():
                data += piece
        except ConnectionResetError:
            return bytes(data), "reset"
        return bytes(data), "close"

    def half_close(self):
        self.sock.shutdown(socket.SHUT_WR)

    def reset(self):
        self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.sock.close()


class Network(ExitStack):
    """An upstream that is bound at once and listens when told to. Closes every socket on exit."""

    def __init__(self, family=socket.AF_INET, name=("127.0.0.1", 0), listening=True):
        super().__init__()
        self.origin = self.enter_context(socket.socket(family))
        self.origin.bind(name)
        self.origin.setblocking(False)
        self.upstream = f"unix:{name}" if family == socket.AF_UNIX else str(self.origin.getsockname()[1])
        if listening:
            self.origin.listen(1024)

    def dial(self, name, source=None):
        """`name` is a port on 127.0.0.1, or what `getsockname` gives."""
        name = ("127.0.0.1", name) if isinstance(name, int) else name
        family = (
            socket.AF_UNIX if isinstance(name, str) else socket.AF_INET6 if ":" in name[0] else socket.AF_INET
        )
        sock = self.enter_context(socket.socket(family))
        if source:
            sock.bind((source, 0))
        sock.connect(name)
        return Peer(sock)

    async def accept(self):
        sock, _ = await asyncio.wait_for(asyncio.get_running_loop().sock_accept(self.origin), PATIENCE)
        return Peer(self.enter_context(sock))

    async def link(self, name, source=None):
        return self.dial(name, source), await self.accept()

    async def carry(self, name, data, source=None):
        client, upstream = await self.link(name, source)
        await client.send(data)
        client.half_close()
        received, ending = await upstream.rest()
        upstream.sock.close()
        assert (ending, await client.rest()) == ("close", (b"", "close"))
        return received


class Running:
    def __init__(self, network):
        self.network, self.records = network, []
        self._logged = asyncio.Event()
        self.proxy = Proxy(self._log)

    def _log(self, level, message, fields):
        self.records.append({"level": level, "message": message, **fields})
        self._logged.set()

    async def logged(self, message, count=1):
        async with asyncio.timeout(PATIENCE):
            while len(found := [record for record in self.records if record["message"] == message]) < count:
                self._logged.clear()
                await self._logged.wait()
        return found[count - 1]

    def metric(self, name, label=""):
        return sum(
            value for (metric, _, other), value in self.proxy.samples() if (metric, other) == (name, label)
        )

    async def link(self):
        return await self.network.link(self.name)

    async def carry(self, data, source=None):
        return await self.network.carry(self.name, data, source)

    async def status(self):
        [route] = status.merge(await self.proxy.describe_routes(), self.settings)["routes"]
        return route

    async def senders(self):
        """The rows of the status document, by address."""
        return {row["address"]: row for row in (await self.status())["senders"]}

    async def has_read(self, count):
        """Wait until clients have sent so many bytes in all."""
        await until(lambda: self.metric("bytes_total", "client") >= count)

    def reload(self, **changes):
        """None takes an option away."""
        flags = self.flags | {name.replace("_", "-"): value for name, value in changes.items()}
        self.flags = {name: str(value) for name, value in flags.items() if value is not None}
        loaded = load(Sources(self.flags, {}))
        self.settings = loaded.settings
        self.proxy.apply(loaded, self.sockets)


@asynccontextmanager
async def running(network=None, **options):
    """A proxy with these options, in front of the network's upstream."""
    with network or Network() as network:
        flags = {
            name.replace("_", "-"): str(value).replace("{upstream}", network.upstream)
            for name, value in options.items()
        }
        loaded = load(Sources({"listen": "0", "upstream": network.upstream} | flags, {}))
        address = loaded.settings.routes[0].listen
        sockets = [network.enter_context(sock) for sock in listen(address)]
        gateway = Running(network)
        gateway.name = sockets[0].getsockname()
        gateway.settings = loaded.settings
        gateway.flags = dict(loaded.sources.flags)
        gateway.sockets = {address: sockets}
        gateway.proxy.apply(loaded, gateway.sockets)
        try:
            yield gateway
        finally:
            gateway.proxy.drain(0)
            gateway.proxy.close()
    assert not [record for record in gateway.records if record["message"] == "internal error"]
