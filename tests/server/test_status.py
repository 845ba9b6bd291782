import http.client
import json

import pytest

from gateway.server import status, status_page
from gateway.server.status import _SUMMED, _summed
from tests.loopback import Network, running
from tests.process import NAMED, PATIENCE, Gateway, port_of

JAPANESE = "hunter2 本日の注文は倉庫から発送しました\n".encode("shift_jis")


def ask(gateway, path, host="127.0.0.1", source="127.0.0.1"):
    port = port_of(gateway.logged("admin listening"))
    admin = http.client.HTTPConnection("127.0.0.1", port, PATIENCE, (source, 0))
    admin.request("GET", path, headers={"Host": host})
    with admin.getresponse() as response:
        return response.status, response.read().decode()


async def test_trouble_comes_first_then_doubt_and_each_has_its_setting():
    async with running(senders="127.2.0.1=sjis") as gateway:
        await gateway.carry(b"a\xff\n", "127.2.0.1")
        await gateway.carry(b"\xe8\n", "127.2.0.2")
        await gateway.carry(JAPANESE, "127.2.0.3")
        rows = await gateway.senders()
    assert list(rows) == ["127.2.0.1", "127.2.0.2", "127.2.0.3"]
    assert {"charset": "Shift_JIS", "invalid": 1, "pin": None}.items() <= rows["127.2.0.1"].items()
    assert rows["127.2.0.2"]["uncertain"] == 1
    assert rows["127.2.0.3"]["pin"] == "--senders 127.2.0.3=shift_jis"


async def test_an_open_connection_shows_and_is_counted_once():
    async with running(client_charset="gbk") as gateway:
        client, upstream = await gateway.link()
        await client.send(b"\xd6\xd0")
        await upstream.read(3)
        row = (await gateway.senders())["127.0.0.1"]
        assert (row["connections_active"], row["bytes"], row["charset"]) == (1, 2, "GBK")
        client.reset()
        await gateway.logged("connection ended")
        row = (await gateway.senders())["127.0.0.1"]
        assert (row["connections_active"], row["bytes"]) == (0, 2)
        assert "reset" in row["last_error"] and row["state"] == "fine"


async def test_the_list_is_bounded_and_keeps_those_in_trouble(monkeypatch):
    monkeypatch.setattr(status, "MAX_SHOWN", 3)
    async with running(client_charset="sjis") as gateway:
        for number in range(1, 11):
            await gateway.carry(b"a\xff" if number == 2 else b"a", f"127.2.0.{number}")
        document = status.merge(await gateway.proxy.describe_routes(), gateway.settings)
    [route] = document["routes"]
    assert (len(route["senders"]), route["senders_omitted"]) == (3, 7)
    assert route["senders"][0]["address"] == "127.2.0.2"


async def test_a_filter_reaches_past_the_bound_and_changes_no_total(monkeypatch):
    async def found(wanted):
        [route] = status.merge(await gateway.proxy.describe_routes(wanted), gateway.settings, wanted)[
            "routes"
        ]
        assert (route["senders_known"], route["states"]["trouble"]) == (12, 1)
        return [int(row["address"].rpartition(".")[2]) for row in route["senders"]]

    monkeypatch.setattr(status, "MAX_SHOWN", 3)
    async with running(client_charset="sjis", name="tills") as gateway:
        for number in range(12, 0, -1):
            await gateway.carry(b"a\xff" if number == 7 else b"a", f"127.2.0.{number}")
        assert await found("") == await found("tills") == [7, 1, 2]
        assert await found("127.2.0.1") == [1, 10, 11]
        assert await found("In Trouble") == await found("invalid shift") == [7]
        assert await found("fine .0.9") == [9]
        assert await found("doubt") == []


async def test_a_filter_does_not_hide_that_the_upstream_is_in_trouble():
    async with running(upstream_charset="sjis") as gateway:
        client, upstream = await gateway.link()
        await upstream.send(b"a\xff\n")
        await client.read(5)
        document = status.merge(await gateway.proxy.describe_routes(), gateway.settings, "client")
    document |= {"draining": False, "workers": 1, "worker_deaths": 0}
    assert "upstream in trouble" in status_page.render(document, gateway.settings, "client")


async def test_workers_are_summed_and_no_payload_shows():
    with (
        Network() as network,
        Gateway("--upstream", network.upstream, "--admin", 0, "--workers", 2) as gateway,
    ):
        gateway.logged("worker ready", 2)
        for _ in range(6):
            await network.carry(gateway.port, JAPANESE)
        gateway.logged("connection ended", 6)
        text = ask(gateway, "/status")[1]
        assert "hunter2" not in text + ask(gateway, "/")[1]
    [sender] = json.loads(text)["routes"][0]["senders"]
    assert (sender["charset"], sender["bytes"]) == ("Shift_JIS", 6 * len(JAPANESE))


def test_who_may_see_it():
    with Gateway("--admin", 0, "--admin-allow", "127.0.0.1", *NAMED) as gateway:
        paths = ("/", "/status", "/healthz", "/metrics")
        assert [ask(gateway, path, source="127.2.0.1")[0] for path in paths] == [403, 403, 200, 200]
        assert [ask(gateway, path, host="site.test")[0] for path in paths] == [403, 403, 200, 200]
        hosts = ("LocalHost:9901", "[::1]:9901", "10.0.0.1", "localhost.site.test", "[")
        assert [ask(gateway, "/status", host)[0] for host in hosts] == [200, 200, 200, 403, 403]


@pytest.mark.parametrize(
    ("usages", "due"),
    [(("GBK", "gb18030"), "gb18030"), (("Big5-HKSCS", "Big5"), "Big5-HKSCS"), (("GBK", "Big5"), None)],
)
def test_workers_agree_on_the_pin_that_covers_what_each_has_seen(usages, due):
    usual = dict.fromkeys(_SUMMED, 0) | dict.fromkeys(("last_error", "language", "charset", "confidence"))
    usual |= {"side": "client", "address": "192.0.2.7", "last_seen": "", "state": "fine"}
    [row] = _summed([usual | {"usage": usage, "pin": usage} for usage in usages])
    assert row["pin"] == due
