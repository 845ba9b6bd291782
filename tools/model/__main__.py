"""Rebuilds the detection model from public packages.

    python3 -m tools.model CACHE

CACHE is a folder for the Debian packages that it fetches. docs/model.md says what to install first.
"""

import argparse
import json
import lzma
import sys
from pathlib import Path

from gateway.model.storage import MODEL_FILE

from . import letters, pairs, shapes, sources, trees
from .vocabulary import vocabulary


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m tools.model", description=__doc__.splitlines()[0])
    parser.add_argument("cache", type=Path, help="a folder for the fetched packages")
    parser.add_argument("--output", type=Path, default=MODEL_FILE)
    arguments = parser.parse_args()
    cache = arguments.cache
    cache.mkdir(parents=True, exist_ok=True)

    english = sources.sentences("en", cache)
    letter_models = {}
    lines = {}
    records = {}
    for language in sources.LANGUAGES:
        sentences = sources.sentences(language, cache)
        weighted = vocabulary(language, cache)
        letter_models[language] = letters.train(language, weighted)
        lines[language] = list(shapes.lines(language, sentences, english))
        records[language] = pairs.records(language, weighted)
        print(f"{language}: {len(sentences)} sentences, {len(weighted)} words", file=sys.stderr)
    shape_model = shapes.train([line for own in lines.values() for line in own])
    pair_table = pairs.train({language: lines[language] + records[language] for language in lines})
    arguments.output.write_bytes(pack(letter_models, shape_model, *pair_table))
    print(f"{arguments.output}: {arguments.output.stat().st_size} bytes", file=sys.stderr)


def pack(
    languages: dict[str, letters.LetterModel], shape_model: dict, pair_charsets: list[str], pair_costs: bytes
) -> bytes:
    """The file that `gateway.model.storage` reads."""
    sections = {"pairs": pair_costs}
    first_lanes = {}
    for script, users in sources.LANGUAGES_OF_SCRIPT.items():
        first_lanes[script] = list(languages).index(users[0])
        tree = trees.build(script, [languages[language].weights for language in users])
        sections |= {f"{script}.{part}": data for part, data in tree.items()}
    header = shape_model | {
        "languages": list(languages),
        "letters": [["".join(alone), "".join(map(chr, alone.values()))] for _, alone in languages.values()],
        "first_lanes": first_lanes,
        "pair_charsets": pair_charsets,
        "sections": {name: len(data) for name, data in sections.items()},
    }
    first_line = json.dumps(header, ensure_ascii=False, separators=(",", ":")) + "\n"
    # A reader needs as much memory as the dictionary, which is 8 MiB unless it is set.
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 6 | lzma.PRESET_EXTREME, "dict_size": 1 << 20, "pb": 0}]
    return lzma.compress(first_line.encode() + b"".join(sections.values()), filters=filters)


if __name__ == "__main__":
    main()
