"""Bulk text in the shapes that real senders give it, beside Node. Each has bytes that the guard watches."""

from collections.abc import Callable, Iterator
from functools import partial

from . import loads, texts
from .bulk import CASES, ROUND_SIZE
from .measure import MB, rates
from .proxies import all_started, gateway, node
from .tables import Table, ratio

#: Takes lines, and the charset that an XML declaration names.
Shape = Callable[[list[str], str], str]

_CASES = [case for case in CASES if case.name not in ("UTF-8", "UTF-16")]


def _with_declarations(lines: list[str], label: str) -> str:
    """One every fifty lines."""
    declaration = '<?xml version="1.0"?>\n'
    return "".join(declaration * (number % 50 == 0) + f"{line}\n" for number, line in enumerate(lines))


def _each_line(template: str) -> Shape:
    return lambda lines, label: "".join(template.format(line=line, label=label) for line in lines)


SHAPES: dict[str, Shape] = {
    "Prose with XML declarations": _with_declarations,
    "Short XML documents": _each_line('<?xml version="1.0" encoding="{label}"?><note>{line:.60}</note>\n'),
    "NUL-padded records": _each_line("{line:\0<64.60}"),
    "STX records": _each_line("\x02{line:.60}\x03"),
    "STX records with a trailer": _each_line("\x02{line:.60}\x03OK\r\n"),
    "Colour codes": _each_line("\x1b[1;33m{line:.20}\x1b[0m {line:.40}\r\n"),
    "Rows of numbers": _each_line('00017,2026-03-04,"{line:.40}",$12.50\r\n'),
}


def shapes() -> Iterator[Table]:
    columns = []
    for case in _CASES:
        lines = texts.prose(case.language, case.codec)[:10_000]
        column = []
        with all_started(gateway("--client-charset", case.label), node(case.label)) as (ours, theirs):
            for shape in SHAPES.values():
                text = shape(lines, case.label)
                times = ROUND_SIZE // len(text.encode(case.codec)) + 1
                load = partial(loads.stream, block=text.encode(case.codec) * times, count=1)
                # Node leaves a declaration as it is, and so false.
                relabelled = partial(load, expected=shape(lines, "utf-8").encode() * times)
                contenders = [(ours, relabelled), (theirs, partial(load, expected=text.encode() * times))]
                named, peer = rates(len(load.keywords["block"]) / MB, contenders)
                column.append(ratio(named / peer))
        columns.append(column)
    rows = [list(row) for row in zip(SHAPES, *columns, strict=True)]
    yield Table(["Named ÷ Node, by shape of record", *(case.name for case in _CASES)], rows)
