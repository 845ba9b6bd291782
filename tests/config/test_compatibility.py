"""The example files of earlier versions still load, and mean what they meant.

`files_of_0_1` and `files_of_0_2` have unchanged copies. The expected values are the effective settings that
each version printed for them, with its account of each direction.
"""

import re
import tomllib
from pathlib import Path

import pytest

from gateway.config import values
from gateway.config.describe import as_toml
from gateway.config.sources import Sources, read_text, resolve

FILES = Path(__file__).parent / "files_of_0_1"
FILES_OF_0_2 = Path(__file__).parent / "files_of_0_2"

PROCESS_DEFAULTS = {"workers": 1, "drain-timeout": 25, "log-format": "text", "log-level": "info"}
ROUTE_DEFAULTS = {
    "protocol": "auto",
    "on-invalid": "replace",
    "on-unencodable": "replace",
    "hold": 0.25,
}
#: Options that came later, and that have a value even where a file does not name them.
NEWER_PROCESS_OPTIONS = {"memory-limit", "capture-limit"}
NEWER_ROUTE_OPTIONS = {"on-unsupported", "sender-memory"}

EXPECTED = {
    "many-routes.toml": {
        "admin": "127.0.0.1:9901",
        "workers": 2,
        "log-format": "json",
        "route": [
            {
                "from-client": "cp037 to UTF-8",
                "from-upstream": "UTF-8 to cp037",
                "name": "mainframe",
                "listen": "0.0.0.0:9000",
                "upstream": "127.0.0.1:8080",
                "client-charset": "cp037",
                "protocol": "text",
            },
            {
                "from-client": "windows-1250 to UTF-8",
                "from-upstream": "UTF-8 to windows-1250",
                "name": "payments",
                "listen": "0.0.0.0:9001",
                "upstream": "127.0.0.1:8081",
                "client-charset": "windows-1250",
                "on-invalid": "close",
                "on-unencodable": "close",
            },
            {
                "from-client": "detected among GBK, Big5 to UTF-8",
                "from-upstream": "untouched",
                "name": "scanners",
                "listen": "0.0.0.0:9002",
                "upstream": "unix:/run/inventory/service.sock",
                "client-charset": "GBK,Big5",
                "max-connections": 500,
                "idle-timeout": 3600.0,
            },
            {
                "from-client": "UTF-8 to cp850",
                "from-upstream": "cp850 to UTF-8",
                "name": "labels",
                "listen": "127.0.0.1:9100",
                "upstream": "printer.example:9100",
                "upstream-charset": "cp850",
                "protocol": "text",
            },
        ],
    },
    "old-site.toml": {
        "admin": "127.0.0.1:9901",
        "route": [
            {
                "from-client": "UTF-8 to GBK",
                "from-upstream": "GBK to UTF-8",
                "name": "site",
                "listen": "127.0.0.1:8000",
                "upstream": "127.0.0.1:8081",
                "upstream-charset": "GBK",
                "upstream-host": "www.example.com",
                "protocol": "http",
            }
        ],
    },
    "repair.toml": {
        "admin": "127.0.0.1:9901",
        "route": [
            {
                "from-client": "detected to UTF-8, repaired",
                "from-upstream": "detected to UTF-8, repaired",
                "name": "unknown-mistake",
                "listen": "127.0.0.1:9000",
                "upstream": "127.0.0.1:8080",
                "repair": "auto",
            },
            {
                "from-client": "UTF-8 to UTF-8, repaired",
                "from-upstream": "UTF-8 to UTF-8",
                "name": "known-mistake",
                "listen": "127.0.0.1:9001",
                "upstream": "127.0.0.1:8080",
                "client-charset": "UTF-8",
                "repair": "windows-1251:windows-1252",
            },
        ],
    },
    "sidecar.toml": {
        "admin": "0.0.0.0:9901",
        "drain-timeout": 20.0,
        "log-format": "json",
        "route": [
            {
                "from-client": "detected to UTF-8",
                "from-upstream": "detected to UTF-8",
                "name": "any",
                "listen": "0.0.0.0:9000",
                "upstream": "127.0.0.1:8080",
                "connect-timeout": 30.0,
            }
        ],
    },
    "syslog-relay.toml": {
        "admin": "127.0.0.1:9901",
        "route": [
            {
                "from-client": "detected among UTF-8, Shift_JIS, windows-1251, windows-1252 to UTF-8",
                "from-upstream": "untouched",
                "name": "syslog",
                "listen": "0.0.0.0:5514",
                "upstream": "127.0.0.1:6601",
                "client-charset": "UTF-8,Shift_JIS,windows-1251,windows-1252",
                "protocol": "syslog",
                "on-invalid": "escape",
            }
        ],
    },
    "telnet-board.toml": {
        "route": [
            {
                "from-client": "UTF-8 to Big5",
                "from-upstream": "Big5 to UTF-8",
                "name": "board",
                "listen": "127.0.0.1:2323",
                "upstream": "bbs.example:23",
                "upstream-charset": "Big5",
                "protocol": "telnet",
            }
        ]
    },
    "tills.toml": {
        "admin": "127.0.0.1:9901",
        "route": [
            {
                "from-client": "Shift_JIS to UTF-8",
                "from-upstream": "UTF-8 to Shift_JIS",
                "name": "tills",
                "listen": "0.0.0.0:9000",
                "upstream": "127.0.0.1:8080",
                "client-charset": "Shift_JIS",
                "protocol": "text",
                "on-invalid": "escape",
            }
        ],
    },
    "tls.toml": {
        "admin": "127.0.0.1:9901",
        "route": [
            {
                "from-client": "EUC-KR to UTF-8",
                "from-upstream": "UTF-8 to EUC-KR",
                "name": "branches",
                "listen": "0.0.0.0:9443",
                "upstream": "tls://127.0.0.1:8443",
                "client-charset": "EUC-KR",
                "upstream-host": "service.example",
                "tls-cert": "certs/gateway.pem",
                "tls-key": "certs/gateway.key",
                "tls-client-ca": "certs/clients-ca.pem",
                "upstream-ca": "certs/service-ca.pem",
                "accept-proxy": "127.0.0.1/32,10.0.0.0/24",
                "send-proxy": "v2",
            }
        ],
    },
    "gateway.toml": {
        "admin": "0.0.0.0:9901",
        "drain-timeout": 5.0,
        "route": [
            {
                "from-client": "detected to UTF-8",
                "from-upstream": "detected to UTF-8",
                "name": "any",
                "listen": "0.0.0.0:9000",
                "upstream": "127.0.0.1:8080",
            },
            {
                "from-client": "Shift_JIS to UTF-8",
                "from-upstream": "UTF-8 to Shift_JIS",
                "name": "tills",
                "listen": "0.0.0.0:9001",
                "upstream": "127.0.0.1:8080",
                "client-charset": "Shift_JIS",
            },
            {
                "from-client": "UTF-8 to GBK",
                "from-upstream": "GBK to UTF-8",
                "name": "site",
                "listen": "0.0.0.0:8000",
                "upstream": "old-site:8081",
                "upstream-charset": "GBK",
                "protocol": "http",
            },
        ],
    },
}


def parsed(printed):
    """The comment on each direction becomes a key, so that it is compared too."""
    return tomllib.loads(re.sub(r"(?m)^# from (\w+): (.*)$", r'from-\1 = "\2"', printed))


def effective_settings(name, folder=FILES):
    return parsed(as_toml(resolve(Sources({"config": name}, {}, read_text(str(folder / name))))))


def without(settings, names):
    return {name: value for name, value in settings.items() if name not in names}


@pytest.mark.parametrize("name", sorted({*EXPECTED, *(path.name for path in FILES.iterdir())}))
def test_a_file_of_version_0_1_means_the_same(name):
    settings = effective_settings(name)
    settings["route"] = [without(route, NEWER_ROUTE_OPTIONS) for route in settings["route"]]
    routes = [ROUTE_DEFAULTS | route for route in EXPECTED[name]["route"]]
    assert without(settings, NEWER_PROCESS_OPTIONS) == PROCESS_DEFAULTS | EXPECTED[name] | {"route": routes}


@pytest.mark.parametrize("path", sorted(FILES_OF_0_2.glob("*.toml")), ids=lambda path: path.name)
def test_a_file_of_version_0_2_means_the_same(path):
    now = without(effective_settings(path.name, FILES_OF_0_2), {"capture-limit"})
    then = parsed(path.with_suffix(".printed").read_text("utf-8"))
    for old, new in zip(then["route"], now["route"], strict=True):
        new.setdefault(
            "connect-timeout", 5
        )  # The default is no longer printed, since one-way traffic has none.
        if "senders" in old:
            old["from-client"] += "; for listed senders, GBK to UTF-8 or Shift_JIS to UTF-8"
            old["senders"] = values.senders(old["senders"])
            new["senders"] = values.senders(",".join(map("=".join, new["senders"].items())))
    assert now == then
