"""Whole records: syslog, framed records, HL7 and datagrams. No proxy gets the same text twice."""

from collections.abc import Callable, Iterator
from itertools import chain

from . import loads, texts, wire
from .bulk import CASES
from .measure import ROUNDS, Load, Misreads, rates, verify
from .proxies import Proxy, all_started, gateway
from .tables import Table, ratio, whole

#: The records of one round.
MESSAGES = 2000
HL7_MESSAGES = 400

_SYSLOG_HEADER = "<14>1 2026-03-04T05:06:07Z till{:05} pos - - - "
_LANGUAGES = {"ascii": "en", "gbk": "zh_CN", "cp932": "ja", "cp1251": "ru", "cp1252": "fr"}
_NAMED = ("--client-charset", "gbk")

#: A record's text, and Python's name for the charset in which it is sent.
Record = tuple[str, str]
#: Puts encoded records through a proxy, and returns the records that arrived.
Transport = Callable[[Proxy, list[bytes]], list[bytes]]


def _plain(codec: str, size: int = 200) -> list[Record]:
    return [(piece, codec) for piece in texts.pieces(_LANGUAGES[codec], codec, size, ROUNDS * MESSAGES)]


def _syslog(codec: str) -> list[Record]:
    bodies = _plain(codec, 200 - len(_SYSLOG_HEADER.format(0)))
    return [(_SYSLOG_HEADER.format(number) + body, codec) for number, (body, _) in enumerate(bodies)]


def _as_octet_counted(proxy: Proxy, records: list[bytes]) -> list[bytes]:
    received = loads.carry(proxy, b"".join(map(wire.octet_counted, records)))
    messages = wire.split_octet_counted(received)
    verify(b"".join(map(wire.octet_counted, messages)) == received, "an octet count is wrong")
    return messages


def _load(records: list[Record], transport: Transport, misreads: Misreads | None = None) -> Load:
    """Each round takes the next records. Without `misreads`, every one of them must be right."""
    batches = (records[start : start + MESSAGES] for start in range(0, len(records), MESSAGES))

    def one_round(proxy: Proxy) -> None:
        batch = next(batches)
        received = transport(proxy, [text.encode(codec) for text, codec in batch])
        due = [text.encode() for text, _ in batch]
        if misreads:
            misreads.compare(received, due)
        else:
            verify(received == due)

    return one_round


def _exact_load(sent: list[bytes], due: list[bytes]) -> Load:
    size = len(sent) // ROUNDS
    starts = iter(range(0, len(sent), size))

    def one_round(proxy: Proxy) -> None:
        start = next(starts)
        batch = slice(start, start + size)
        loads.stream(proxy, b"".join(sent[batch]), b"".join(due[batch]), 1)

    return one_round


def _framed_load(wrap: Callable[[bytes], bytes]) -> Load:
    records = _plain("gbk")
    sent = [wrap(text.encode(codec)) for text, codec in records]
    return _exact_load(sent, [wrap(text.encode()) for text, _ in records])


def _hl7_load() -> Load:
    """A result with eight observations in Chinese comes to 1 KB."""
    notes = iter(texts.pieces("zh_CN", "gbk", 90, 8 * ROUNDS * HL7_MESSAGES))
    without_delimiters = str.maketrans("|^~\\&", "     ")
    sent = []
    due = []
    for number in range(ROUNDS * HL7_MESSAGES):
        segments = [f"PID|1||{number:08}||王^小明||19700101|M", f"OBR|1||{number:08}|NOTE"]
        for line in range(1, 9):
            segments.append(f"OBX|{line}|TX|NOTE||{next(notes).translate(without_delimiters)}|||||F")
        sent.append(wire.hl7_block("ORU^R01", number, segments, "GB 18030-2000", "gbk"))
        due.append(wire.hl7_block("ORU^R01", number, segments, wire.HL7_UTF_8, "utf-8"))
    return _exact_load(sent, due)


def _detected_syslog() -> Table:
    rows = []
    for case in CASES:
        if case.codec in _LANGUAGES and case.codec != "ascii":
            messages = _syslog(case.codec)
            misreads = Misreads()
            each_load = [_load(messages, _as_octet_counted), _load(messages, _as_octet_counted, misreads)]
            with all_started(gateway("--client-charset", case.label), gateway()) as proxies:
                named, detected = rates(MESSAGES, list(zip(proxies, each_load, strict=True)))
            rows.append([case.name, whole(named), whole(detected), ratio(detected / named), str(misreads)])
    return Table(
        ["200-byte syslog messages, per CPU-second", "Named", "Detected", "Detected ÷ named", "Misread"], rows
    )


def records() -> Iterator[Table]:
    yield _detected_syslog()
    chinese = _syslog("gbk")
    mixed = list(chain.from_iterable(zip(chinese, _syslog("cp932"), _syslog("cp1251"), strict=True)))
    of_mixed = Misreads()
    length = ("--framing", "length:u16be")
    check_byte = ("--framing", "delimited:02..03,check=xor")
    cases = [
        ("Syslog in GBK, named", _NAMED, _load(chinese, _as_octet_counted), None),
        ("Syslog in three charsets by turns", (), _load(mixed, _as_octet_counted, of_mixed), of_mixed),
        ("Syslog in ASCII, no option", (), _load(_syslog("ascii"), _as_octet_counted), None),
        ("GBK with a length, named", _NAMED + length, _framed_load(wire.with_length), None),
        ("GBK with a check byte, named", _NAMED + check_byte, _framed_load(wire.with_check_byte), None),
    ]
    with all_started(*(gateway(*options) for _, options, _, _ in cases)) as proxies:
        measured = rates(MESSAGES, [(proxy, case[2]) for proxy, case in zip(proxies, cases, strict=True)])
    rows = [
        [name, whole(rate), ratio(rate / measured[0]), str(misreads or "")]
        for (name, _, _, misreads), rate in zip(cases, measured, strict=True)
    ]
    yield Table(["200-byte records", "Per CPU-second", "÷ named syslog", "Misread"], rows)

    with all_started(gateway(), gateway(*_NAMED, "--protocol", "hl7")) as proxies:
        unnamed, named = rates(HL7_MESSAGES, [(proxy, _hl7_load()) for proxy in proxies])
    rows = [["No option", whole(unnamed)], ["`--protocol hl7 --client-charset gbk`", whole(named)]]
    yield Table(["1 KB HL7 messages, labelled GB 18030", "Per CPU-second"], rows)


def datagrams() -> Iterator[Table]:
    messages = _syslog("gbk")
    misreads = Misreads()
    each_load = [_load(messages, loads.datagrams), _load(messages, loads.datagrams, misreads)]
    with all_started(gateway(*_NAMED, udp=True), gateway(udp=True), udp=True) as proxies:
        named, detected = rates(MESSAGES, list(zip(proxies, each_load, strict=True)))
    rows = [["Named", whole(named), ""], ["Detected", whole(detected), str(misreads)]]
    yield Table(["200-byte syslog datagrams in GBK, from UDP to UDP", "Per CPU-second", "Misread"], rows)
