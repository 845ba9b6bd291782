import gc
import tracemalloc

from gateway.config.settings import Route
from gateway.detection.ranking import rank
from gateway.net import senders
from gateway.net.senders import MAX_SENDERS, Senders
from tests.loopback import running

CZECH = "Zákazník si objednal žlutý čaj, děkujeme za příští návštěvu.\n"
FRENCH = "Le café était très bon, à côté de la forêt où l'élève rêve.\n"
AMBIGUOUS = b"\xe8\n"


async def teach(gateway):
    for _ in range(3):
        await gateway.carry(CZECH.encode("cp1250"), "127.2.0.1")
        await gateway.carry(FRENCH.encode("cp1252"), "127.2.0.2")


async def readings(gateway):
    return [(await gateway.carry(AMBIGUOUS, source)).decode() for source in ("127.2.0.1", "127.2.0.2")]


async def test_each_sender_is_read_by_its_own_past_and_a_reload_keeps_that_unless_it_rules_it_out():
    async with running() as gateway:
        await teach(gateway)
        for options in ({}, {"hold": 0.5}, {"language": "cs,it"}):
            gateway.reload(**options)
            assert await readings(gateway) == ["č\n", "è\n"]
        gateway.reload(language="ru")
        assert len(set(await readings(gateway))) == 1


async def test_with_memory_off_the_past_counts_for_nothing():
    async with running(sender_memory="off") as gateway:
        await teach(gateway)
        assert len(set(await readings(gateway))) == 1


async def test_a_history_expires_and_the_counts_stay():
    async with running(sender_memory=1e-6) as gateway:
        await teach(gateway)
        assert len(set(await readings(gateway))) == 1
        assert (await gateway.senders())["127.2.0.1"]["bytes"] == 3 * len(CZECH) + 2


async def test_the_longest_prefix_names_a_sender():
    async with running(senders="127.2.0.0/16=koi8-r,127.2.7.7=gbk") as gateway:
        sources = ("127.2.7.7", "127.2.7.8", "127.3.0.1")
        assert [(await gateway.carry(b"\xc2\xbd\n", s)).decode() for s in sources] == ["陆\n", "б╫\n", "½\n"]


async def test_a_senders_first_uncertain_verdict_is_a_warning_and_all_are_counted():
    async with running(sender_memory="off") as gateway:
        await gateway.carry(CZECH.encode("cp1250"))
        assert (await gateway.logged("charset detected"))["confidence"] > 0.95
        for source in ("127.2.0.1", "127.2.0.1", "127.2.0.2"):
            await gateway.carry(AMBIGUOUS, source)
        warnings = [record for record in gateway.records if record["message"] == "uncertain verdict"]
        assert [record["peer"].split(":")[0] for record in warnings] == ["127.2.0.1", "127.2.0.2"]
        assert "--language" in warnings[0]["hint"] and warnings[0]["confidence"] < 0.95
        assert gateway.metric("uncertain_verdicts_total") == 3


def test_a_client_with_no_address_has_no_history():
    table = Senders(Route())
    assert table.histories(None, table.client(None, 1.0), 1.0)[0] is None


def test_a_reset_is_no_trouble_and_hides_none():
    sender = senders.Sender()
    sender.note_error("a reset", is_reset=True)
    assert (sender.state, sender.last_error) == ("fine", "a reset")
    sender.note_error("a false length")
    sender.note_error("a reset", is_reset=True)
    assert (sender.state, sender.last_error) == ("trouble", "a false length")


def test_a_full_table_drops_the_least_recently_seen(monkeypatch):
    monkeypatch.setattr(senders, "MAX_SENDERS", 8)
    monkeypatch.setattr(senders, "DROPPED_AT_ONCE", 2)
    table = Senders(Route())
    for time, host in enumerate("abcdefghai", 1):
        table.client(host, 10.0 * time)
    assert sorted(table.clients) == list("adefghi")
    for number in range(100):
        table.client(str(number), 500.0)
    assert len(table.clients) <= 8 and "99" in table.clients


def test_a_full_table_takes_under_20_mib():

    guesses = rank(CZECH.encode("cp1250"))
    sample = MAX_SENDERS // 32
    tracemalloc.start()
    table = Senders(Route())
    for number in range(sample):
        sender = table.client(f"192.168.{100 + number // 250}.{number % 250}", number / 20)
        sender.learn(guesses)
        sender.received += 1000 + number
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 32 * size < 20 << 20


async def test_a_senders_charset_is_logged_when_it_is_new_and_counted_each_time():
    async with running() as gateway:
        for codec in ("cp1250", "cp1250", "utf-8"):
            await gateway.carry(CZECH.encode(codec))
        await gateway.logged("connection ended", 3)
        logged = [record["charset"] for record in gateway.records if record["message"] == "charset detected"]
        assert logged == ["windows-1250", "UTF-8"]
        assert gateway.metric("detections_total", "windows-1250") == 2
