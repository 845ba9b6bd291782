"""HL7's escape sequences (v2 §2.7), as far as they bear on the charset.

    M\\XFC\\ller    ->    M\\XC3BC\\ller        bytes in hex are converted with the message
    \\C2D46\\                                 a switch of charsets, which cannot be followed
    83 \\S\\       ->    タ                  a character's second byte was escaped, as if it were ^

The policy `escape` writes `\\xff` for an invalid byte and `\\u20ac` for an unencodable character. In HL7 a
lone backslash opens an escape sequence, so here each is written as HL7's own `\\E\\`.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

from ...charsets import Charset, Faults
from ...charsets.ascii import first_high
from ...framing.converter import PIECE, Work
from ...guard.controls import has_binary_byte
from .message import Header

#: A field with no space in it is searched for sequences in parts of this size.
MAX_RUN = 1 << 16
#: So much of the ASCII before a hex escape is evidence of its charset.
_CONTEXT = 128
#: ISO-2022-JP, from its shift out of ASCII to its return.
_KANJI_RUN = re.compile(rb"\x1b\$.+\x1b\([BJ]")
_USUAL_DELIMITERS = "|^~\\&"


class Sequences:
    """Those of one escape character. Each is taken whole, so `\\E\\` hides what follows it."""

    def __init__(self, escape: bytes) -> None:
        self._escape = escape
        words = {b"e": rb"\x%02x" % escape[0], b"byte": rb"[0-9A-Fa-f]{2}"}
        self._hint = re.compile(rb"%(e)s(?:[XCM]%(byte)s|(?<=[\x80-\xff].)[FSRE]%(e)s)" % words)
        self._switch_hint = re.compile(rb"%(e)s[CM]%(byte)s" % words)
        # Hex sequences that touch are taken together, since a character may span two.
        self._sequence = re.compile(
            rb"""
            %(e)s (?: (?P<hex> X (?>(?:%(byte)s)+) (?: %(e)s%(e)s X (?>(?:%(byte)s)+) )* )
                    | (?P<switch> C (?:%(byte)s){2} | M (?:%(byte)s){2,3} )
                    | [A-Z.] [^%(e)s|^\r\n]{0,200} ) %(e)s
            """
            % words,
            re.VERBOSE,
        )
        # In decoded text: a character, and what would be the rest of a sequence if that had opened one.
        self._split_character = re.compile(
            rb"""
            (?P<character> [\xc2-\xf4][\x80-\xbf]+ ) (?P<name> [FSRE] ) %(e)s
            (?! [FSRETHN]%(e)s | \.[a-z]{2} | X%(byte)s )     # unless that escape character opens its own
            """
            % words,
            re.VERBOSE,
        )

    def may_be_in(self, pieces: list[bytes], only_switches: bool = False) -> bool:
        """A quick test for bytes in hex, a switch, or an escaped half of a character."""
        hint = self._switch_hint if only_switches else self._hint
        joints = (before[-3:] + piece for before, piece in pairwise([b"", *pieces]))
        return any(self._escape in joint and hint.search(joint) for joint in joints)

    def _realigned(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """The same bytes, in pieces that do not end inside a sequence."""
        rest = b""
        for piece in pieces:
            piece = rest + piece
            end = max(piece.rfind(b"\r"), piece.rfind(b"\n"), piece.rfind(b"|")) + 1
            if len(piece) - end > MAX_RUN or (piece[end:].isascii() and self._escape not in piece[end:]):
                end = len(piece)
            rest = piece[end:]
            yield piece[:end]
        yield rest

    def find_switch(self, pieces: Iterable[bytes]) -> Work[bool]:
        for piece in self._realigned(pieces):
            if any(match["switch"] for match in self._sequence.finditer(piece)):
                return True
            yield b""
        return False

    def rejoined(self, pieces: list[bytes], charset: Charset, delimiters: bytes) -> Iterator[bytes]:
        """UTF-8 from a sender that escapes bytes, with the characters that it has cut in two made whole.

        Read as `charset`, such a character's first byte has joined the escape character after it.
        """

        def rejoin(match: re.Match[bytes]) -> bytes:
            misread = charset.encode(match["character"].decode())
            meant = misread[:-1] + delimiters[b"FSRE".index(match["name"]) :][:1]
            is_cut = misread.endswith(self._escape) and not charset.count_faults(meant, truncated=False)
            return charset.decode(meant).encode() if is_cut else match[0]

        return (self._split_character.sub(rejoin, piece) for piece in self._realigned(pieces))

    def find_text(self, pieces: list[bytes]) -> Work[bytes]:
        """Some of the first piece that has text in hex, with that undone. It is empty if none has."""
        for piece in self._realigned(pieces):
            if (undone := self._with_text_as(piece, bytes)) != piece:
                return undone[max(first_high(undone) - _CONTEXT, 0) :][:PIECE]
            yield b""
        return b""

    def _with_text_as(self, piece: bytes, spell: Callable[[bytes], bytes | None]) -> bytes:
        """`spell` is given the bytes of each hex sequence that may be text outside ASCII. None keeps it."""

        def replace(match: re.Match[bytes]) -> bytes:
            data = bytes.fromhex((match["hex"] or b"").translate(None, b"X" + self._escape).decode())
            is_foreign = not data.isascii() or _KANJI_RUN.search(data)
            return (is_foreign and not has_binary_byte(data) and spell(data)) or match[0]

        return self._sequence.sub(replace, piece)

    def converted(
        self, pieces: list[bytes], source: Charset, target: Charset, faults: Faults
    ) -> Iterator[bytes]:
        """With the hex sequences that are text in `source` spelt in `target`."""

        def spell(data: bytes) -> bytes | None:
            if source.count_faults(data, truncated=False):
                return None
            spelt = target.encoder(faults, compose=True).encode(source.decode(data), final=True)
            return b"%sX%s%s" % (self._escape, spelt.hex().upper().encode(), self._escape)

        return (self._with_text_as(piece, spell) for piece in self._realigned(pieces))


sequences_for = lru_cache(maxsize=8)(Sequences)


def sequences_in(message: list[bytes], header: Header | None) -> Sequences | None:
    """Those of the message's escape character, unless it plainly has none that bear on its charset."""
    sequences = sequences_for(header.escape) if header and header.escape else None
    return sequences if sequences and sequences.may_be_in(message) else None


def protect_delimiters(faults: Faults, header: Header | None) -> None:
    """Keep what stands in for a fault from breaking the fields of the message with this header."""
    faults.delimiters = header.delimiters.decode("latin-1") if header else _USUAL_DELIMITERS
    if header is None or header.escape == b"\\":
        faults.backslash = "\\E\\"
    else:
        faults.backslash = "?" if "\\" in faults.delimiters else "\\"
