"""Measures the gateway beside its peers, in one run on loopback, and prints Markdown tables.

    python3 -m tools.benchmark --fetch                        # once: the Node peer's library, and the texts
    python3 -m tools.benchmark bulk http                      # some sections
    python3 -m tools.benchmark --write docs/performance.md    # all of them, and renew that page's tables

It needs Debian or a relative, with node, nginx and haproxy. docs/performance.md has the method.
"""

import argparse
import compileall
from pathlib import Path

from . import texts
from .bulk import bulk, repair
from .files import convert, library
from .going_live import going_live
from .machine import machine
from .proxies import ROOT, raise_descriptor_limit
from .records import datagrams, records
from .scaling import scaling, workers
from .shapes import shapes
from .small import paused, small
from .web import forms, http

_IN_ORDER = (
    machine,
    bulk,
    shapes,
    small,
    paused,
    http,
    forms,
    records,
    datagrams,
    going_live,
    convert,
    library,
    repair,
    scaling,
    workers,
)
SECTIONS = {section.__name__: section for section in _IN_ORDER}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; all by default"
    )
    parser.add_argument("--fetch", action="store_true", help="download what a run needs, and stop")
    parser.add_argument("--write", type=Path, metavar="PAGE", help="also replace the tables in this page")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    if arguments.fetch:
        texts.fetch()
        return

    texts.require()
    raise_descriptor_limit()
    # An installed package has its bytecode, so compiling it is no part of what `convert` costs.
    compileall.compile_dir(ROOT / "gateway", quiet=1)
    for name in arguments.sections or SECTIONS:
        for table in SECTIONS[name]():
            print(table, flush=True)
            if arguments.write:
                table.write_into(arguments.write)


if __name__ == "__main__":
    main()
