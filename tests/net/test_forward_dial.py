"""A forward proxy's dialler, with a fake resolver. It connects only to a server that the test started."""

import socket

import pytest

from gateway.config.settings import Route
from gateway.config.values import Address
from gateway.net.dial import DialError, ForwardDialler
from gateway.protocols.http.allow_list import REFUSAL, parse_allow_list
from gateway.protocols.relay import Dial
from tests.loopback import Network


@pytest.fixture
def lookups(monkeypatch):
    """The names that have been looked up. Only `site.test` has an address, which is 127.0.0.1."""
    asked = []

    def getaddrinfo(host, port, type, flags):
        if not flags & socket.AI_NUMERICHOST:
            asked.append(host)
            if host == "site.test":
                return [(socket.AF_INET, type, 0, "", ("127.0.0.1", port))]
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return asked


def proxy(entries, own=()):
    return ForwardDialler(Route(forward_proxy=parse_allow_list(entries)), None, lambda: own)


async def dial(dialler, host, port):
    site = dialler.for_target(Dial((host, port)))
    sock, _ = await site.dial(site.begin()[0], b"")
    sock.close()


async def test_a_name_is_resolved_once_and_its_address_is_dialled(lookups):
    with Network() as network:
        await dial(proxy("127.0.0.1"), "site.test", int(network.upstream))
        await network.accept()
    assert lookups == ["site.test"]


@pytest.mark.parametrize(
    ("entries", "own_host", "looked_up"),
    [
        ("public", None, ["site.test"]),
        ("other.test", None, []),
        ("127.0.0.1", "127.0.0.1", ["site.test"]),
        ("127.0.0.1", "0.0.0.0", ["site.test"]),
        ("127.0.0.1", "localhost", ["site.test"]),
    ],
)
async def test_what_is_refused_gets_no_connection(lookups, entries, own_host, looked_up):
    with Network() as network:
        port = int(network.upstream)
        with pytest.raises(DialError, match=f"^{REFUSAL} site.test"):
            await dial(proxy(entries, [(own_host, port)] if own_host else []), "site.test", port)
        with pytest.raises(BlockingIOError):
            network.origin.accept()
    assert lookups == looked_up


async def test_a_name_with_no_address_fails_at_once_with_the_cause(lookups):
    with pytest.raises(DialError, match=r"^cannot connect to gone\.test:80: name or service not known"):
        await dial(proxy("public"), "gone.test", 80)
    assert lookups == ["gone.test"]


def test_of_several_addresses_only_the_allowed_ones_are_kept():
    targets = [(socket.AF_INET, (host, 80)) for host in ("10.0.0.1", "93.184.216.34", "169.254.0.1")]
    assert proxy("public").permitted(Address("site.test", 80), targets, is_tunnel=False) == [targets[1]]
