"""The code pages that text may have been misread as, and the choice between readings that differ by page.

Many pages have the same characters at different bytes. `MĂĄte` is Czech `Máte` if the page was
ISO-8859-2, and `Måte` if it was windows-1250. Either is far likelier than the input, so it is not enough
that a repair beats the input. It must also beat what every other page would make of the line.
"""

from collections.abc import Iterable, Mapping

from ..charsets import CHARSETS, Charset, SingleByte
from ..charsets.spelling import ASCII
from .misreading import CONTROLS, WESTERN, Repair, fits, high_bytes, is_windows, single_byte

#: Each page with the cost, in nats, of supposing that text was misread as it.
Priors = Mapping[SingleByte, float]

# Those that cost most have letters on both sides of a UTF-8 sequence, so that short sound words pass for one.
_COMMON = {
    0.0: ["windows-1252"],
    1.0: ["windows-1251"],
    2.0: ["windows-1250", "iso-8859-2", "macintosh"],
    3.0: ["windows-1254", "windows-1257", "windows-1258", "windows-1255", "cp437"],
    4.0: ["windows-1253", "windows-1256", "windows-874"],
}
#: The pages that are looked for in any part of a line.
PAGES: Priors = {single_byte(label): prior for prior, labels in _COMMON.items() for label in labels}
#: Those of them as which legacy text is looked for.
LEGACY_PAGES: Priors = {
    page: prior for page, prior in PAGES.items() if is_windows(page) or page.name == "ISO-8859-2"
}

#: The cost of any other page, which is considered only if it accounts for all of a line.
RARE = 8.0
_LESS_RARE = dict.fromkeys(map(single_byte, ["iso-8859-15", "iso-8859-5", "koi8-r", "cp850", "cp866"]), 5.0)

#: The cost of a control at a byte where the page has a character. It points to one of ISO's pages.
FOREIGN_CONTROL = 8.0
#: These agree with ISO's page from A0 up, so they stand for it too.
_ALSO_ISO = {WESTERN, single_byte("windows-1254"), single_byte("windows-874")}

#: Readings whose costs are this near cannot be told apart. A wrong repair is worse than none.
TOO_CLOSE = 1.5

_ASCII_BASED = [page for page in CHARSETS if isinstance(page, SingleByte) and page.ascii_compatible]


def pages_for(line: str, common: Priors, actual: Charset) -> Priors:
    """The `common` pages, and each other under which all of the line is another text in `actual`."""
    characters = set(line).difference(ASCII)
    controls = characters.intersection(CONTROLS)
    priors = {}
    for page, prior in common.items():
        has_foreign_control = page not in _ALSO_ISO and any(control not in page.table for control in controls)
        priors[page] = prior + FOREIGN_CONTROL * has_foreign_control

    # Most pages lack one of the characters, and most of the rest agree with a likelier page on them all.
    fitting = [page for page in _ASCII_BASED if characters <= high_bytes(page).keys()]
    every_prior = {page: _LESS_RARE.get(page, RARE) for page in fitting} | priors
    seen = set()
    for page in sorted(fitting, key=every_prior.__getitem__):
        as_bytes = bytes(map(high_bytes(page).__getitem__, characters))
        if as_bytes not in seen and page not in priors and _is_valid(line, page, actual):
            priors[page] = every_prior[page]
        seen.add(as_bytes)
    return priors


def _is_valid(line: str, page: SingleByte, actual: Charset) -> bool:
    data = page.speller.in_bulk(line)
    return data is not None and fits(actual, data, truncated=True)


def likeliest(priced: Iterable[tuple[float, Repair]]) -> list[Repair]:
    """The repair that costs least, and after it any other text that is too close to call."""
    ranked = sorted(priced, key=lambda pair: pair[0])
    least, best = ranked[0]
    rivals = [repair for cost, repair in ranked if cost < least + TOO_CLOSE and repair.text != best.text]
    return [best, *rivals]
