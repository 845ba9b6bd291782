"""Visual Hebrew, whose letters are stored from left to right, in the order in which they are shown.

A browser shows a page in ISO-8859-8 in its stored order, and would show the same letters in UTF-8
backwards. So such a page gains a style that keeps the order. The letters stay as they are.

    visual_lead(" םולש ")    # 1, since a final letter starts the word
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


def visual_lead(text: str) -> int:
    """How many more words are in visual order than are not.

    Five letters have a form for the end of a word. In visual order that form comes first.
    """
    return len(_STARTS_A_WORD.findall(text)) - len(_ENDS_A_WORD.findall(text))
