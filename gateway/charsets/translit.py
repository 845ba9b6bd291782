"""Near spellings in ASCII, for the policy `translit`.

    near_spelling("ź"), near_spelling("œ"), near_spelling("中")    # "z", "oe", "?"

Unicode's decompositions alone would not do. They miss Ł and ø, and they turn ≠ into = and 10² into 102.
"""

import unicodedata

#: In XML, a near spelling with one of these could start a tag or end a value.
MARKUP = "\"'<>"
#: Each run of characters, and the spelling that they share.
_LISTED = """
    ‘’‚‛′ʼʻ´‹›' “”„‟″«»" ‐‑‒–—―−- …... •* ×x ⁄∕/ ©(C) ®(R) ™(TM) €EUR №No ≤<= ≥>= ≠!= ±+/-
    ÆAE æae ŒOE œoe ẞSS ßss ÞTh þth ÐĐD ðđd ĦH ħh ıi ŁĿL łŀl ŊN ŋn ØO øo ŦT ŧt ƏE əe µu
"""
_SPELLINGS = {
    character: "".join(filter(str.isascii, entry))
    for entry in _LISTED.split()
    for character in entry
    if not character.isascii()
}
#: The accents of Latin letters. U+0334 to U+0338 are left out, since they strike through: = and U+0338 is ≠.
_ACCENTS = [*range(0x300, 0x334), *range(0x339, 0x363)]
#: A soft hyphen, a zero-width space, a word joiner and a stray BOM.
_INVISIBLE = [0xAD, 0x200B, 0x2060, 0xFEFF]
_TABLE = str.maketrans(_SPELLINGS) | dict.fromkeys(_ACCENTS + _INVISIBLE)
#: Raised, lowered and circled digits and fractions would join the number beside them.
_CHANGES_MEANING = ("<super>", "<sub>", "<fraction>", "<circle>")


def near_spelling(character: str) -> str:
    """It is `?` if there is none, and empty for an accent that stands by itself."""
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if unicodedata.decomposition(character).startswith(_CHANGES_MEANING):
        return "?"
    spelling = unicodedata.normalize("NFKD", character).translate(_TABLE)
    # A full-width comma or bracket is only text, and ASCII's could be syntax.
    is_harmless = spelling.isalnum() or not spelling or unicodedata.category(character) == "Zs"
    return spelling if spelling.isascii() and is_harmless else "?"
