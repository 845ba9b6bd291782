"""Scores `--repair auto`, and PyPI's ftfy if it is installed, on labelled corpora.

    python3 -m tools.evaluate_repair CORPUS.jsonl...

A corpus has one JSON object a line, of either kind:

- `input` and `expect`: damaged text with its repair, or, if the two are equal, text that must not change.
  Cases are scored by `kind`, if they have one. `tools.repair_corpus` makes such a corpus.
- `text`, and perhaps `charset` and `data` as for `tools.evaluate`: sound text, which must not change.
  If its charset is one for CJK, Cyrillic, Greek, Hebrew or Arabic, or UTF-8, and it has more than 16
  bytes outside ASCII, it is also misread as windows-1252, and must then be restored.

The gateway gets each case as a whole stream of UTF-8. ftfy's `fix_encoding` gets it as a string.
"""

import argparse
import base64
import importlib
import json
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gateway.charsets import UTF_8, lookup
from gateway.repair.misreading import WESTERN
from gateway.stream.options import DecodeOptions
from gateway.stream.readers import prepare, to_utf8
from gateway.stream.stage import drain
from gateway.telemetry.stats import Stats
from tools.evaluate import Case

READING = DecodeOptions(UTF_8, repair="auto")
MISREAD_CHARSETS = {
    *("UTF-8", "GBK", "gb18030", "Big5", "Shift_JIS", "EUC-JP", "EUC-KR"),
    *("windows-1251", "KOI8-R", "windows-1253", "windows-1255", "windows-1256"),
}
MIN_HIGH_BYTES = 17
SOUND = "sound, unchanged"

#: An input, and whether an output is right for it.
Trial = tuple[str, Callable[[str], bool]]


def read_corpus(path: Path) -> dict[str, list[Trial]]:
    trials = defaultdict(list)
    for row in map(json.loads, path.read_bytes().splitlines()):
        if "input" in row:
            if not row["input"].startswith("\ufeff"):  # which decoding drops, before any repair
                kind = "look-alikes, spared" if row["input"] == row["expect"] else "mojibake, repaired"
                trials[row.get("kind", kind)].append((row["input"], row["expect"].__eq__))
            continue
        text, charset = row["text"], lookup(row.get("charset", ""))
        trials[SOUND].append((text, text.__eq__))
        if charset and charset.name in MISREAD_CHARSETS:
            data = base64.b64decode(row["data"]) if "data" in row else charset.encode(text)
            if sum(byte > 0x7F for byte in data) >= MIN_HIGH_BYTES:
                case = Case(data, text, row["charset"], True)
                trials["misread as windows-1252, restored"].append((WESTERN.decode(data), case.accepts))
    return trials


def through_gateway(text: str) -> str:
    return drain(to_utf8(READING, Stats()), text.encode()).decode()


def megabytes_a_second(texts: list[str]) -> float:
    data = "".join(text.rstrip("\n") + "\n" for text in texts).encode()
    start = time.process_time()
    drain(to_utf8(READING, Stats()), data)
    return len(data) / (time.process_time() - start) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--failures", action="store_true", help="print what the gateway gets wrong")
    arguments = parser.parse_args()
    repairers = {"gateway": through_gateway}
    with suppress(ImportError):
        ftfy = importlib.import_module("ftfy")
        repairers[f"ftfy {ftfy.__version__}"] = ftfy.fix_encoding
    prepare(READING)
    for path in arguments.corpora:
        print(path.name)
        corpus = read_corpus(path)
        if sound := [text for text, _ in corpus.get(SOUND, ())]:
            # The model remembers the words that it has priced.
            first, again = megabytes_a_second(sound), megabytes_a_second(sound)
            print(f"  sound text as one stream: {first:.0f} MB per CPU-second, and {again:.0f} a second time")
        for kind, trials in corpus.items():
            for name, repair in repairers.items():
                wrong = [(text, output) for text, is_right in trials if not is_right(output := repair(text))]
                right = len(trials) - len(wrong)
                harmed = sum(text != output for text, output in wrong)
                score = f"{right / len(trials):7.2%}  {right} of {len(trials)}, {harmed} changed wrongly"
                print(f"  {kind:58} {name:12} {score}")
                for text, output in wrong if arguments.failures and name == "gateway" else ():
                    print(f"    {text!r}\n    {output!r}")


if __name__ == "__main__":
    main()
