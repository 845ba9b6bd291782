from types import SimpleNamespace

from gateway.config.settings import Route
from gateway.config.values import Address
from gateway.net.journal import Journal
from gateway.net.senders import Senders
from gateway.telemetry.metrics import Counters
from gateway.telemetry.stats import Reason


class Report:
    """A client's stats, with what has been counted and logged of them."""

    def __init__(self):
        self.counters = Counters("route")
        self.records = []
        route = Route()
        runtime = SimpleNamespace(route=route, counters=self.counters, senders=Senders(route), log=self.log)
        self.journal = Journal(runtime, Address("192.0.2.7", 5000), 0.0)
        self.stats = self.journal.stats[0]
        self.post = self.journal.post_news

    def log(self, level, message, fields):
        self.records.append({"level": level, "message": message, **fields})


def test_every_warning_is_counted_and_few_are_logged():
    report = Report()
    for _ in range(120):
        report.stats.warn("a wrong check byte")
        report.post()
    assert report.counters.errors[Reason.PROTOCOL] == 120
    assert [(r["level"], r["count"], r["cause"]) for r in report.records] == [
        ("warning", count, "a wrong check byte") for count in (1, 10, 100)
    ]
    assert report.stats.error is None


def test_a_notice_is_logged_once_and_on_one_line():
    report = Report()
    for _ in range(3):
        report.stats.inform("passing\nuntouched")
        report.post()
    assert [(r["level"], r["message"]) for r in report.records] == [("info", "passing\\nuntouched")]


def test_a_protocol_failure_makes_the_last_line_a_warning_with_its_cause():
    report = Report()
    report.stats.stop(Reason.PROTOCOL, "a length that cannot be true")
    report.journal.close("text", lost=0)
    assert [(r["level"], r["error"]) for r in report.records] == [("warning", "a length that cannot be true")]
