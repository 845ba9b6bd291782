"""Bytes in, a ranking of charsets out. It knows nothing of streams.

>>> best = rank("Да\\n".encode("cp1251"))[0]
>>> best.charset, best.language
(windows-1251, 'ru')

A signature settles the matter at once. Otherwise `first_stage` answers if pairs of bytes leave no doubt,
and failing that `pricing` asks the whole model about a shortlist. At the opening of a stream,
`wide` then weighs UTF-16, UTF-32 and EBCDIC against the best of those.
"""

import re
from collections.abc import Mapping

from ..charsets import ISO_2022_JP, ISO_2022_JP_1, UTF_8, Charset, marked_by_bom
from . import first_stage
from .guess import Guess, Query, ranked
from .pairs import charset_costs
from .pricing import price_compatible, price_in
from .priors import AUTO
from .recitals import favouring_recitals
from .sample import Sample
from .wide import HEAD, add_wide, unlike_ascii

#: A switch to JIS X 0208, or to JIS X 0212 (RFC 2237). A terminal's ESC ( B is not one.
_JIS_ESCAPE = re.compile(rb"\x1b\$(?:[@B]|\(D)")
#: Java and Android write an emoji as two surrogates (CESU-8). That is a fault, but it speaks for UTF-8.
_EMOJI_IN_HALVES = re.compile(rb"\xed\xa0[\xbc-\xbe]\xed[\xb0-\xbf][\x80-\xbf]")


def rank(
    data: bytes,
    candidates: tuple[Charset, ...] | None = None,
    *,
    truncated: bool = False,
    opening: bool = True,
    prior: Mapping[Charset, float] | None = None,
    languages: tuple[str, ...] = (),
) -> list[Guess]:
    """The charsets that could explain `data`, the likeliest reading first. The list is never empty.

    Under `auto`, charsets that are far behind are left out. A sample of the data is judged, in bounded time.

    - `candidates` take the place of `auto`. All start level, and each ASCII-compatible one is priced.
    - `truncated` says that the data may end inside a character.
    - Only an `opening` can have a BOM, or be UTF-16, UTF-32 or EBCDIC.
    - `prior` adds to the cost of some charsets, or takes from it. Under `auto` each of them is priced.
    - `languages`, from `parse_languages`, make text in any other language dearer. They leave UTF-8 as far
      from its best rival as it was.
    """
    if opening and (marked := marked_by_bom(data)):
        return [Guess(marked)]
    query = Query(candidates or None, truncated, prior or {}, languages)
    if not data.isascii():
        if recited := favouring_recitals(query.prior, data):
            query.prior = recited
            opening &= 0 in data  # It may be UTF-16. But it reads so badly that EBCDIC would win too.
        sound = _EMOJI_IN_HALVES.sub("😀".encode(), data) if 0xED in data else data
        guesses = first_stage.decide(sound, query) or price_compatible(sound, query)
    elif jis := _iso_2022_jp(data, candidates or AUTO):
        return [Guess(jis)]
    else:
        guesses = [Guess(charset) for charset in candidates or (UTF_8,) if charset.ascii_compatible]

    if not guesses:  # no candidate is ASCII-compatible
        head = Sample(data[:HEAD], [])
        guesses = price_in(list(candidates or ()), head, data, Query(candidates, True, {}, languages))
    elif opening:
        guesses = add_wide(guesses, data, query)
    return ranked(guesses)


def _iso_2022_jp(data: bytes, allowed: tuple[Charset, ...]) -> Charset | None:
    # Among NULs, the escape is more likely a part of some UTF-16.
    if not _JIS_ESCAPE.search(data) or b"\0" in data:
        return None
    if b"\x1b$(D" in data and ISO_2022_JP in allowed:  # JIS X 0212, which only the larger one has
        return ISO_2022_JP_1
    return next((charset for charset in (ISO_2022_JP, ISO_2022_JP_1) if charset in allowed), None)


def load() -> None:
    """Read the model and the charsets' tables now, so that the first verdict need not wait for them."""
    charset_costs((), False)
    unlike_ascii(b"B0D0")
    favouring_recitals({}, b"")
    for charset in AUTO:
        charset.decode(b"\xa4\xa2")
