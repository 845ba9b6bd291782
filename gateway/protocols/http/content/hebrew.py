"""Visual Hebrew, whose letters are stored from left to right, in the order in which they are shown.

A browser shows a page in ISO-8859-8 in its stored order, and would show the same letters in UTF-8
backwards. So such a page gains a style that keeps the order. The letters stay as they are.

    order = HebrewOrder()
    order.read("םולש".encode())
    order.looks_visual    # True, since a final letter starts the word
"""

import re

#: The label `iso-8859-8-i`, which means the usual order, is another charset to the gateway too.
VISUAL_CHARSET = "ISO-8859-8"
HEBREW_CHARSETS = frozenset((VISUAL_CHARSET, "windows-1255"))
#: Chromium and Safari have a property for this. The second rule is the HTML standard's, for the others.
KEEP_THE_ORDER = (
    b"<style>html{-webkit-rtl-ordering:visual}"
    b"@supports not (-webkit-rtl-ordering:visual){:not(input,textarea){unicode-bidi:bidi-override}}</style>"
)

_FINAL_LETTER = "[ךםןףץ]"
_STARTS_A_WORD = re.compile(f"[^א-ת]{_FINAL_LETTER}[א-ת]")
_ENDS_A_WORD = re.compile(f"[א-ת]{_FINAL_LETTER}[^א-ת]")


class HebrewOrder:
    """Five letters have a form for the end of a word. In visual order that form comes first."""

    def __init__(self) -> None:
        self._balance = 0
        #: The last two characters, since a word may be split between pieces.
        self._tail = " "

    @property
    def looks_visual(self) -> bool:
        return self._balance > 0

    def read(self, piece: bytes) -> None:
        text = self._tail + piece.decode(errors="ignore")
        self._balance += len(_STARTS_A_WORD.findall(text)) - len(_ENDS_A_WORD.findall(text))
        self._tail = text[-2:]
