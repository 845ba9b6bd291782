"""The two interfaces that have no socket: `convert` beside iconv, and the library beside Python's codec."""

import csv
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

import gateway

from . import texts
from .bulk import CASES, Case
from .measure import MB, ROUNDS, Misreads, verify
from .proxies import GATEWAY, ROOT, program
from .tables import Table, ratio, whole

LARGE_FILE = 100 * MB
OPENED_FILE = 20 * MB
SMALL_FILE = 4000
SHORT_TEXTS = 2000

_CASES = [case for case in CASES if case.name in ("Shift_JIS", "GBK", "windows-1251")]


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _milliseconds(command: list[str], due: bytes, is_detected: bool) -> float:
    """Of CPU time, from the program's start to its end."""
    costs = []
    for _ in range(ROUNDS):
        before = _cpu_of_children()
        output = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        costs.append(_cpu_of_children() - before)
        if output != due:
            verify(is_detected)
            Misreads().compare(output.splitlines(keepends=True), due.splitlines(keepends=True))
    return 1000 * statistics.median(costs[1:])


def _content(case: Case, size: int) -> bytes:
    text = "".join(texts.whole(kind, case.language, case.codec) for kind in texts.KINDS)
    data = text.encode(case.codec)
    data = (data * (size // len(data) + 1))[:size]
    return data[: data.rindex(b"\n") + 1]


def convert() -> Iterator[Table]:
    rows = []
    # A small file costs the start of the program, whatever its charset.
    files = [(_CASES[0], "4 kB", SMALL_FILE), *((case, "100 MB", LARGE_FILE) for case in _CASES)]
    for case, name, size in files:
        sent = _content(case, size)
        due = sent.decode(case.codec).encode()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "old.txt")
            path.write_bytes(sent)
            ours = [*GATEWAY, "convert", str(path)]
            iconv = [program("iconv"), "-f", case.codec, "-t", "utf-8", str(path)]
            theirs = _milliseconds(iconv, due, is_detected=False)
            named = _milliseconds([*ours, "--charset", case.label], due, is_detected=False)
            detected = _milliseconds(ours, due, is_detected=True)
        figures = [whole(theirs), whole(named), ratio(theirs / named), whole(detected)]
        rows.append([f"{name} of {case.name}", *figures])
    headings = ["`convert`, CPU-milliseconds for a file", "iconv", "Named", "Speed ÷ iconv's", "Detected"]
    yield Table(headings, rows)
    yield _start_up()


def _start_up() -> Table:
    """`-S` leaves out the start-up hooks of whatever else this Python has installed."""
    line = "本日の売上です\n"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "old.txt")
        path.write_bytes(line.encode("cp932"))
        bare = _milliseconds([sys.executable, "-S", "-c", "import site, argparse"], b"", is_detected=False)
        ours = [sys.executable, "-S", "-m", "gateway", "convert", str(path)]
        named = _milliseconds([*ours, "--charset", "shift_jis"], line.encode(), is_detected=False)
        detected = _milliseconds(ours, line.encode(), is_detected=False)
    costs = {"Python, importing only argparse": bare, "Named": named, "Detected": detected}
    rows = [[name, whole(cost), f"{cost / bare:.1f}"] for name, cost in costs.items()]
    return Table(["`convert` of one line", "CPU-milliseconds", "÷ Python"], rows)


def _speed(decode: Callable[[bytes], str], inputs: list[bytes]) -> tuple[float, list[bytes]]:
    """MB for each CPU-second, and the results in UTF-8."""
    before = time.process_time()
    results = [decode(data) for data in inputs]
    seconds = time.process_time() - before
    return sum(map(len, inputs)) / MB / seconds, [result.encode() for result in results]


def library() -> Iterator[Table]:
    rows = []
    for case in _CASES:
        short = texts.pieces(case.language, case.codec, 100, SHORT_TEXTS)
        documents = [texts.whole(kind, case.language, case.codec) for kind in texts.KINDS]
        bare = partial(bytes.decode, encoding=case.codec)
        named = partial(gateway.decode, charset=case.label)
        for name, originals in (("100 bytes", short), ("Whole texts", documents)):
            inputs = [text.encode(case.codec) for text in originals]
            due = [text.encode() for text in originals]
            medians = []
            for decode in (bare, named):
                rounds = [_speed(decode, inputs) for _ in range(ROUNDS)]
                verify(all(results == due for _, results in rounds))
                medians.append(statistics.median(speed for speed, _ in rounds[1:]))
            theirs, ours = medians

            # Detection has one round, once the model is loaded, since a second would meet known text.
            gateway.decode(inputs[0])
            detected, results = _speed(partial(gateway.decode, errors="replace"), inputs)
            misreads = Misreads()
            misreads.compare(b"\n".join(results).split(b"\n"), b"\n".join(due).split(b"\n"))
            figures = [whole(theirs), whole(ours), ratio(ours / theirs), f"{detected:,.1f}", str(misreads)]
            rows.append([f"{name} in {case.name}", *figures])
    title = "`gateway.decode`, MB per CPU-second"
    yield Table([title, "Python's codec", "Named", "Named ÷ codec", "Detected", "Lines misread"], rows)
    yield _open()


def _seconds(opener: Callable[[], TextIO], pieces: Callable[[TextIO], Iterable[object]]) -> float:
    costs = []
    for _ in range(ROUNDS):
        before = time.process_time()
        with opener() as file:
            deque(pieces(file), maxlen=0)
        costs.append(time.process_time() - before)
    return statistics.median(costs[1:])


def _seconds_to_write(opener: Callable[..., TextIO]) -> float:
    with opener() as file:
        rows = [line.split() for line in file]
    return _seconds(partial(opener, "w"), lambda file: map(csv.writer(file).writerow, rows))


def _open() -> Table:
    ways: dict[str, Callable[[TextIO], Iterable[object]]] = {
        "Lines": iter,
        "`csv.reader`": partial(csv.reader, quoting=csv.QUOTE_NONE),
        "`read(65536)`": lambda file: iter(partial(file.read, 1 << 16), ""),
        "`read()`": lambda file: [file.read()],
        "`readline()`": lambda file: iter(file.readline, ""),
    }
    rows = []
    for case in _CASES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "old.txt")
            path.write_bytes(_content(case, OPENED_FILE))
            theirs = partial(open, path, encoding=case.codec)
            named = partial(gateway.open, path, charset=case.label)
            with theirs() as one, named() as other:
                verify(list(one) == list(other))
            ratios = [_seconds(theirs, way) / _seconds(named, way) for way in ways.values()]
            ratios.append(_seconds(theirs, iter) / _seconds(partial(gateway.open, path), iter))
            ratios.append(_seconds_to_write(theirs) / _seconds_to_write(named))
        rows.append([case.name, *map(ratio, ratios)])
    return Table(["`gateway.open`, speed ÷ the built-in's", *ways, "Lines, detected", "`csv.writer`"], rows)
