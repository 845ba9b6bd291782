"""Scores the gateway's detection, and that of any peers installed, on labelled corpora.

    python3 -m tools.evaluate CORPUS.jsonl...

A corpus has one JSON object a line: `text` (the truth), `charset` (a label), and perhaps `data` (the
bytes, in base64; otherwise the text is encoded), `tier` (`common`, unless it says otherwise) and
`language` (a tag, with which the gateway is scored once more, as if by --language).
A case counts as right if the true text comes out, whatever the charset is called.

The gateway gets each case as a whole stream. The peers are PyPI's chardet, charset-normalizer and
chardetng-py; each names a charset, in which the case is then decoded.
"""

import argparse
import base64
import importlib
import json
import statistics
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from gateway.charsets import ISO_2022_JP, MultiByte, lookup
from gateway.detection.languages import parse_languages
from gateway.detection.ranking import load, rank
from gateway.stream.options import DecodeOptions
from gateway.stream.readers import to_utf8
from gateway.stream.stage import drain
from gateway.telemetry.stats import Stats

GATEWAY = "utf8-gateway"
#: The lower edges of the bands in which confidence is compared with accuracy.
BANDS = (0, 0.5, 0.8, 0.95, 0.99, 0.999)
# Vendors' tables for the East Asian charsets give these characters for the same bytes.
_VARIANTS = ("～〜∼", "∥‖", "－−", "￠¢", "￡£", "￢¬", "―—", "\\¥", "~‾", "·•‧・", "﹑､")
_ONE_VARIANT = {ord(variant): group[0] for group in _VARIANTS for variant in group}
# How each peer is asked for the name of a charset.
_PEERS = {
    "chardet": lambda peer, data: peer.detect(data)["encoding"],
    "charset_normalizer": lambda peer, data: peer.detect(data)["encoding"],
    "chardetng_py": lambda peer, data: peer.detect(data, allow_utf8=True),
}


class Case(NamedTuple):
    data: bytes
    text: str
    label: str
    common: bool
    languages: tuple[str, ...] = ()

    def accepts(self, text: str) -> bool:
        charset = lookup(self.label)
        is_east_asian = isinstance(charset, MultiByte) or charset is ISO_2022_JP

        def folded(text: str) -> str:
            composed = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
            return composed.translate(_ONE_VARIANT) if is_east_asian else composed

        return folded(text) == folded(self.text)


def read_corpus(path: Path) -> list[Case]:
    cases = []
    for row in map(json.loads, path.read_bytes().splitlines()):
        data = base64.b64decode(row["data"]) if "data" in row else lookup(row["charset"]).encode(row["text"])
        is_common = row.get("tier", "common") == "common"
        languages = ()
        with suppress(ValueError):  # a language that is not given, or that the model lacks, is no hint
            languages = parse_languages(row.get("language") or "")
        cases.append(Case(data, row["text"], row["charset"], is_common, languages))
    return cases


def through_gateway(data: bytes, languages: tuple[str, ...] = ()) -> str:
    return drain(to_utf8(DecodeOptions(languages=languages), Stats()), data).decode()


def decoders(cases: list[Case]) -> Iterator[tuple[str, Callable[[Case], str]]]:
    """The gateway, and then each peer that is installed."""
    yield GATEWAY, lambda case: through_gateway(case.data)
    if any(case.languages for case in cases):
        yield "  with --language", lambda case: through_gateway(case.data, case.languages)
    for name, ask in _PEERS.items():
        with suppress(ImportError):
            yield name, partial(_through_peer, importlib.import_module(name), ask)


def _through_peer(peer: ModuleType, ask: Callable[[ModuleType, bytes], str | None], case: Case) -> str:
    return _decode(case.data, ask(peer, case.data) or "utf-8")


def _decode(data: bytes, label: str) -> str:
    """As the gateway would, since `gb2312` and `shift_jis` stand for supersets; failing that, as Python."""
    charset = lookup(label)
    if charset and not label.lower().startswith("utf"):
        return charset.decode(data)
    try:
        return data.decode(label, "replace")
    except LookupError:
        return ""


def score(name: str, decode: Callable[[Case], str], cases: list[Case], show_errors: bool) -> None:
    decode(cases[0])  # so that a peer's loading is not timed
    results = []
    times = []
    for case in cases:
        start = time.process_time()
        text = decode(case)
        times.append(time.process_time() - start)
        results.append(case.accepts(text))
        if show_errors and not results[-1]:
            print(f"    {case.label}: {case.text[:50]!r} came out as {text[:50]!r}")
    common = [right for right, case in zip(results, cases, strict=True) if case.common]
    shares = f"{sum(common) / max(len(common), 1):7.1%} {statistics.mean(results):7.1%}"
    print(f"  {name:20}{shares} {statistics.median(times) * 1e6:10.0f}")


def calibrate(cases: list[Case]) -> None:
    """Compare the confidence of the best guess with how often it is right."""
    bands = {edge: [] for edge in BANDS}
    for case in cases:
        best = rank(case.data)[0]
        edge = max(edge for edge in BANDS if edge <= best.confidence)
        bands[edge].append((best.confidence, case.accepts(best.charset.decode(case.data))))
    print(f"{'confidence from':16}{'cases':>7}{'claimed':>9}{'right':>9}")
    for edge, band in bands.items():
        if band:
            claimed, right = map(statistics.mean, zip(*band, strict=True))
            print(f"{edge:<16.1%}{len(band):7}{claimed:9.2%}{right:9.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python3 -m tools.evaluate", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--errors", action="store_true", help="list the cases that the gateway gets wrong")
    arguments = parser.parse_args()
    load()
    everything = []
    for path in arguments.corpora:
        cases = read_corpus(path)
        everything += cases
        print(f"{path.name}: {len(cases)} cases\n  {'':20}{'common':>7}{'all':>8}{'median µs':>11}")
        for name, decode in decoders(cases):
            score(name, decode, cases, show_errors=arguments.errors and name == GATEWAY)
    calibrate(everything)


if __name__ == "__main__":
    main()
