"""`gateway.open`: a text file in a named or a detected charset.

    with gateway.open("sales.csv", newline="") as file:
        rows = list(csv.reader(file))

`io.TextIOWrapper` takes only a registered codec, and at a fault it drops the text before that.
"""

import builtins
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import BinaryIO, TextIO, cast

from .charsets import Charset, bom_unfinished, marked_by_bom
from .charsets.search import LAST_OF_BMP, SHORT, ranges
from .stream.options import DecodeOptions
from .stream.readers import to_utf8
from .stream.stage import END, NO_HURRY, STEP, drain
from .texts import DetailedStats, Errors, Languages, decode_options, drops_bom, policy_for, target_of

_LONGEST_BOM = 4
#: The pattern for a plain line takes up to 60 ms to build, which only a long file earns back.
_MANY_WRITES = 10_000
#: About as many lines as fill a file's own buffer.
_MAX_GATHERED = 100


def open(
    path: str | bytes | int | os.PathLike[str],
    mode: str = "r",
    *,
    charset: str = "auto",
    language: Languages = None,
    errors: Errors = "strict",
    newline: str | None = None,
) -> TextIO:
    """Like the built-in `open` in the text modes r, w, a and x. Writing needs a named charset.

    Under `strict`, lines and sized reads give all the text before an invalid byte, and the next call raises.
    """
    # A mistake must show before the file is emptied.
    mode = mode.replace("t", "", 1)
    if mode not in ("r", "w", "a", "x"):
        raise ValueError(f"mode must be r, w, a or x, not {mode!r}")
    if newline not in (None, "", "\n", "\r", "\r\n"):
        raise ValueError(f"illegal newline value: {newline!r}")
    stats = DetailedStats(policy_for(errors), policy_for(errors))
    if mode == "r":
        decoding = decode_options(charset, language)
        return cast(TextIO, _Reader(builtins.open(path, "rb"), decoding, stats, newline))
    target, bom = target_of(charset)
    if mode == "a" and not isinstance(path, int) and os.path.isfile(path) and os.access(path, os.R_OK):
        with builtins.open(path, "rb") as old:  # The file will be read by its own mark.
            target = marked_by_bom(old.read(_LONGEST_BOM)) or target
    file = cast(BinaryIO, builtins.open(path, f"{mode}b"))  # noqa: SIM115
    return cast(TextIO, _Writer(file, target, bom, stats, newline))


class _Reader(io.TextIOBase):
    """It decodes a piece at a time, and leaves the lines of that piece to a file in memory, which is C."""

    # A slot is quicker to reach than the dictionary of an `io` class, by a twentieth of a short line's time.
    __slots__ = ("_whole_lines",)

    def __init__(
        self, file: io.BufferedReader, decoding: DecodeOptions, stats: DetailedStats, newline: str | None
    ) -> None:
        self.name = file.name
        self._file = file
        self._stats = stats
        self._line_ends = (newline,) if newline else ("\n", "\r")
        self._newline = newline
        texts = _decoded(file, decoding, stats)
        self._texts = filter(None, _in_whole_lines(texts, self._line_ends))
        self._piece: TextIO = io.StringIO()
        if newline in ("\r", "\r\n"):
            # `StringIO` would put these in place of each LF. So all the text is one piece, of a slower kind.
            self._piece = io.TextIOWrapper(cast(BinaryIO, _InUtf8(texts)), "utf-8", newline=newline)
        #: The same, if it ends with a line. Otherwise this is an empty file.
        self._whole_lines: TextIO = self._piece

    @property
    def encoding(self) -> str | None:  # type: ignore[override]
        """The name of the charset, or None while only ASCII has been detected."""
        return self._stats.charset.name if self._stats.charset else None

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> str:
        size = -1 if size is None else size
        texts = [self._piece.read(size)]
        count = len(texts[0])
        while count != size and self._take_piece(has_text=0 < count < size):
            texts.append(self._piece.read(size - count))
            count += len(texts[-1])
        return "".join(texts)

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        return self._whole_lines.readline(size) or self._join_line(size)

    def _join_line(self, size: int) -> str:
        line = self._piece.readline(size)
        while not line.endswith(self._line_ends) and len(line) != size and self._take_piece(bool(line)):
            line += self._piece.readline(size - len(line))
        return line

    def __iter__(self) -> Iterator[str]:  # type: ignore[override]
        return chain.from_iterable(self._runs_of_lines())

    def close(self) -> None:
        self._piece.close()
        self._file.close()
        super().close()

    def _runs_of_lines(self) -> Iterator[Iterable[str]]:
        """A call of `readline` for every line would take twice as long."""
        while line := self.readline():
            yield from ((line,), self._piece)  # A read between the two may take a piece that ends in no line.

    def _take_piece(self, has_text: bool) -> bool:
        """Returns whether there was another. A fault waits for the next call if this one `has_text`."""
        text = next(self._texts, "")
        if text:
            self._piece = io.StringIO(text, self._newline)
            self._whole_lines = self._piece if text.endswith(self._line_ends) else io.StringIO()
        elif not has_text:
            self._stats.raise_if_stopped()
        return bool(text)


def _decoded(file: io.BufferedReader, decoding: DecodeOptions, stats: DetailedStats) -> Iterator[str]:
    opening = b""
    while bom_unfinished(opening) and (byte := file.read(1)):  # A pipe may have only a short line to give.
        opening += byte
    marked = marked_by_bom(opening)
    start = len(marked.bom) if marked else 0
    reads = chain([opening[start:]], iter(lambda: b"" if stats.stopped else file.read1(STEP), b""))
    if charset := marked or decoding.charset:  # A stage would go by way of UTF-8, at half the speed.
        stats.charset = charset
        decoder = charset.decoder(stats)
        decoder.position = start
        yield from map(decoder.decode, reads)
        yield decoder.decode(b"", final=True)
    else:
        # A pipe may fall silent, and there is no clock here to end a hold.
        stage = to_utf8(decoding.for_document() if file.seekable() else decoding, stats)
        yield from (drain(stage, data, NO_HURRY).decode() for data in reads)
        yield drain(stage, b"", END).decode()


def _in_whole_lines(texts: Iterable[str], line_ends: tuple[str, ...]) -> Iterator[str]:
    """Each piece but the last ends with a line, or has no line end at all. None ends between CR and LF."""
    rest = ""
    for text in texts:
        text = rest + text
        limit = len(text) - text.endswith("\r")
        end = max(text.rfind(mark, 0, limit) for mark in line_ends) + 1
        rest = text[end or limit :]
        yield text[: end or limit]
    yield rest


class _InUtf8(io.BufferedIOBase):
    """What `io.TextIOWrapper` needs of a file. It takes as many bytes as it is given."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._pieces = map(str.encode, filter(None, texts))

    def readable(self) -> bool:
        return True

    def read1(self, size: int = -1) -> bytes:
        return next(self._pieces, b"")

    def read(self, size: int | None = -1) -> bytes:
        return b"".join(self._pieces)


@cache
def _plain_line(charset: Charset) -> re.Pattern[str]:
    """Matches a short text that ends a line, and in which no character needs more than the bulk function."""
    speller = charset.speller
    plain = {each for each in speller.repertoire() if each <= LAST_OF_BMP}
    plain -= {text[0] for text in speller.exceptions}
    return re.compile(f"[{ranges(plain)}]{{1,{SHORT}}}+(?<=\n)")


class _Writer(io.TextIOBase):
    """After a fault, the file has all the text before it, and every later `write` raises too."""

    # Slots are for speed, as in `_Reader`.
    __slots__ = ("_gathered", "_is_plain")

    def __init__(
        self, file: BinaryIO, charset: Charset, bom: bytes, stats: DetailedStats, newline: str | None
    ) -> None:
        self.name = file.name
        self._file = file
        self._charset = charset
        self._stats = stats
        self._encoder = charset.encoder(stats, compose=True)
        self._newline = os.linesep if newline is None else newline or "\n"
        self._drops_bom = drops_bom(charset, bom)
        #: The encoder has nothing that bears on the next text.
        self._is_at_rest = False
        #: Lines that are sure to encode wait here. Encoding many in one call makes `csv.writer` half as
        #: fast again.
        self._gathered: list[str] = []
        #: Tells such a line, while the encoder is at rest.
        self._is_plain: Callable[[str], object] | None = None
        self._writes = 0
        if not (file.seekable() and file.tell()):
            file.write(bom)

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._charset.name

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        is_plain = self._is_plain
        if is_plain and is_plain(text):
            gathered = self._gathered
            gathered.append(text)
            if len(gathered) > _MAX_GATHERED:
                self._write_gathered()
        else:
            self._write_at_once(text if self._newline == "\n" else text.replace("\n", self._newline))
        return len(text)

    def _write_gathered(self) -> None:
        text = "".join(self._gathered).replace("\n", self._newline)
        self._gathered.clear()
        self._file.write(self._charset.speller.bulk(text)[0])

    def _write_at_once(self, text: str) -> None:
        if self._gathered:
            self._write_gathered()
        self._writes += 1
        # Most writes are whole lines that the charset has, and the encoder would take four times as long.
        if self._is_at_rest and text.endswith("\n") and (data := self._charset.speller.in_bulk(text)):
            self._file.write(data)
            self._is_plain = _plain_line(self._charset).fullmatch if self._writes > _MANY_WRITES else None
        else:
            self._is_plain = None
            self._file.write(self._encode(text))
            self._stats.raise_if_stopped(self._charset.name)

    def _encode(self, text: str) -> bytes:
        if self._drops_bom and text:
            self._drops_bom = False
            text = text.removeprefix("\ufeff")
        encoder = self._encoder
        data = b"" if self._stats.stopped else encoder.encode(text)
        # The last character waits for its marks. But a line end has none, and a fault belongs to this call.
        if encoder.pending == "\n" or not all(map(self._charset.speller.spell, encoder.pending)):
            data += encoder.flush()
        self._is_at_rest = not (
            encoder.pending or self._drops_bom or self._charset.stateful or self._stats.stopped
        )
        return data

    def flush(self) -> None:
        self._write_gathered()
        self._file.write(self._encoder.flush())
        self._file.flush()

    def close(self) -> None:
        if not self.closed:
            self._is_plain = None
            with self._file:
                self._write_gathered()
                self._file.write(self._encoder.encode("", final=True))
                super().close()
