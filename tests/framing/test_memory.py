"""What a framed stream does while the process is short of memory."""

from gateway import budget
from gateway.protocols.relay import CLIENT, UPSTREAM
from gateway.protocols.syslog import SyslogRelay
from gateway.telemetry.stats import Reason
from tests.replay import Dialogue, plan

TEXT = "<14>" + "中" * 30_000


def short_of_memory(data):
    budget.PROCESS.charge(None, budget.PROCESS.free + budget.SMALL)
    return Dialogue(SyslogRelay, plan(client="gbk")).play([(CLIENT, data)], (1 << 16,))


def counted(message):
    return b"%d %s" % (len(message), message)


def test_a_small_message_passes_though_it_grows_in_conversion():
    assert short_of_memory(counted(TEXT.encode("gbk"))).got(UPSTREAM) == counted(TEXT.encode())


def test_a_large_unfinished_message_is_cut():
    dialogue = short_of_memory(counted(TEXT.encode("gbk") * 4)[:-1])
    assert (dialogue.got(UPSTREAM), dialogue.stats[CLIENT].error[0]) == (b"", Reason.LIMIT)
