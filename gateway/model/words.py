"""The price of a word in every language at once, from n-grams of its letters.

    prices = WordPrices(header, sections)
    least, beyond = prices.total(["dzień", "dobry"])

`least` is what the words cost in the languages that suit them best, and `beyond` has, in a lane for each
language, what they cost there in addition.
"""

import codecs
import struct
from array import array
from collections.abc import Iterable
from itertools import accumulate

from .alphabet import LATIN, LETTER_ORDER, UNITS
from .lanes import LANE_BITS, Lanes
from .storage import Header, Sections

#: What a word costs at most, beyond its cost in the language that suits it best. Text borrows words
#: and names, from English most of all, and text in another script borrows its ASCII words as a rule.
FOREIGN_WORD = 9 * UNITS
ENGLISH_WORD = round(3.5 * UNITS)
ASCII_AMID_OTHER_SCRIPT = round(0.75 * UNITS)
#: A stored cost is this much more than the true one, which may be negative.
COST_BIAS = 24 * UNITS
#: The words whose prices are remembered. A full memo starts again.
MEMO_LIMIT = 10_000

_from_bytes = int.from_bytes


class NgramTree:
    """The n-grams of one script, in flat arrays, which load at once and take a tenth of a dict's memory.

    The path from the root to a node spells an n-gram backwards, so the longest known n-gram that ends on
    a letter is found by walking back from that letter. Nodes are numbered level by level, which puts the
    children of a node side by side. For each node:

    - `letters` has its letter, in UTF-16LE;
    - `child_counts` has the number of its children, in two bytes, the low one first;
    - `costs` has one byte for each language, the cost of the n-gram's last letter after the others. The
      root's is the cost of an unknown letter. All of the first language's bytes come first.
    """

    def __init__(self, letters: bytes, child_counts: bytes, costs: bytes) -> None:
        self._letters = letters.decode("utf-16-le")
        node_count = len(self._letters)
        self._first_child = array("I", accumulate(struct.unpack(f"<{node_count}H", child_counts), initial=1))
        self._row_size = len(costs) // node_count
        self.lanes = Lanes(self._row_size)
        self._bias = COST_BIAS * self.lanes.ones
        # Each node's costs are put side by side, in a row. Lanes would take twice the memory, so the rows
        # are kept as Latin-1 text. In UTF-16, such a row is its own lanes.
        rows = bytearray(len(costs))
        for language in range(self._row_size):
            rows[language :: self._row_size] = costs[language * node_count : (language + 1) * node_count]
        self._rows = rows.decode("latin-1")

    def price(self, word: str) -> int:
        """The cost of the word's letters and of its end, in a lane for each language of the script."""
        # This loop is where a verdict spends most of its time, and local names are quicker.
        find = self._letters.find
        first_child = self._first_child
        row_size = self._row_size

        backwards = f" {word[::-1]} "
        total = 0
        for start in range(len(word) + 1):
            node = 0
            for letter in backwards[start : start + LETTER_ORDER]:
                child = find(letter, first_child[node], first_child[node + 1])
                if child < 0:
                    break
                node = child
            row, _ = codecs.utf_16_le_encode(self._rows[node * row_size : (node + 1) * row_size])
            total += _from_bytes(row, "little")
        return total - (len(word) + 1) * self._bias


class WordPrices(dict[str, int]):
    """A memo of the words met. A value has `beyond` in its lanes, and `least` in the bits above them."""

    def __init__(self, header: Header, sections: Sections) -> None:
        languages = header["languages"]
        self._ones = Lanes(len(languages)).ones
        self._classes: str = header["classes"]
        #: Each script's tree, and the first lane of its languages. They are always neighbours.
        self._scripts: dict[str, tuple[NgramTree, int]] = {}
        for name, first_lane in header["first_lanes"].items():
            # Taking the sections out frees each as soon as it has been read.
            parts = (sections.pop(f"{name}.{part}") for part in ("letters", "child_counts", "costs"))
            self._scripts[name] = (NgramTree(*parts), first_lane)
        self._english: int = languages.index("en") - header["first_lanes"][LATIN]
        self._above_lanes = LANE_BITS * len(languages)
        self._all_lanes = (1 << self._above_lanes) - 1

    def total(self, words: Iterable[str]) -> tuple[int, int]:
        total = sum(map(self.__getitem__, words))
        return total >> self._above_lanes, total & self._all_lanes

    def __missing__(self, word: str) -> int:
        # A word that starts with a combining mark has a class of its own, and is Latin.
        tree, first_lane = self._scripts.get(self._classes[ord(word[0])]) or self._scripts[LATIN]
        lanes = tree.lanes
        packed = tree.price(word)
        costs = lanes.unpack(packed)
        least = min(costs)
        if word.isascii():
            as_english = costs[self._english] - least
            in_own_script = as_english + ENGLISH_WORD
            in_other_scripts = as_english + ASCII_AMID_OTHER_SCRIPT
        else:
            in_own_script = in_other_scripts = FOREIGN_WORD
        own = lanes.minimum(packed - least * lanes.ones, in_own_script * lanes.ones)
        shift = first_lane * LANE_BITS
        others = in_other_scripts * (self._ones - (lanes.ones << shift))
        price = (least << self._above_lanes) + (own << shift) + others

        if len(self) >= MEMO_LIMIT:
            self.clear()
        self[word] = price
        return price
