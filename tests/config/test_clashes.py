"""Settings are refused if their listeners could not all be bound."""

import pytest

from gateway import system
from gateway.config.sources import ConfigError, Sources, resolve


@pytest.mark.parametrize(
    ("first", "second", "is_dual_stack", "is_refused"),
    [
        ("9000", "0.0.0.0:9000", True, True),
        ("udp://0.0.0.0:9000", "udp://localhost:9000", True, True),
        ("localhost:9000", "9000", True, True),
        ("[::]:9000", "[::1]:9000", False, True),
        ("[::]:9000", "0.0.0.0:9000", True, True),
        ("[::]:9000", "0.0.0.0:9000", False, False),
        ("0.0.0.0:9000", "[::1]:9000", True, False),
        ("0.0.0.0:9000", "udp://9000", True, False),
        ("127.0.0.2:9000", "9000", True, False),
        ("0.0.0.0:0", "0", True, False),
    ],
)
def test_routes_whose_addresses_overlap(first, second, is_dual_stack, is_refused, monkeypatch):
    monkeypatch.setattr(system, "is_dual_stack", lambda: is_dual_stack)
    sources = Sources({}, {}, f'[[route]]\nlisten = "{first}"\n[[route]]\nlisten = "{second}"\n')
    if is_refused:
        with pytest.raises(ConfigError, match="cannot listen on"):
            resolve(sources)
    else:
        assert len(resolve(sources).routes) == 2


def test_the_admin_server_counts_too():
    with pytest.raises(ConfigError, match="so the admin server cannot listen"):
        resolve(Sources({"listen": "0.0.0.0:9000", "admin": "9000"}, {}))
