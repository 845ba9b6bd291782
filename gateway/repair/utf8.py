"""Finds the page, if there is one, as which the UTF-8 in a line was misread.

    undo_utf8("cafÃ©", PAGES, margin=11, truncated=False)[0].text    # "café"

Two questions are asked in turn. Does any page's reading beat the line as it stands? `supposition`
answers that. If so, which of the pages that account for as much of the line gives the likeliest text?
"""

from itertools import groupby

from ..charsets import SingleByte
from .misreading import Repair
from .pages import Priors, likeliest
from .supposition import Supposition

#: The pages whose gain is worked out for one line. This bounds the time on garbage.
MAX_WEIGHED = 4


def undo_utf8(line: str, pages: Priors, margin: float, truncated: bool) -> list[Repair]:
    """The likeliest repair and its close rivals, or nothing if none gains more than `margin`."""
    allowance = MAX_WEIGHED
    for strays, group in groupby(_suppositions(line, pages, truncated), key=lambda each: each.strays):
        rivals = list(group)
        weighed = rivals[:allowance]
        allowance -= len(weighed)
        if not any(rival.gain > margin for rival in weighed):
            continue
        if strays:
            # Each page mends its own part of the line, so only their gains can be compared.
            return [max(weighed, key=lambda rival: rival.gain).repair]
        return _likeliest_of(rivals) if len(rivals) > 1 else [rivals[0].repair]
    return []


def undo_named_utf8(line: str, page: SingleByte, margin: float, truncated: bool) -> Repair | None:
    """The repair for a page that the user named, which all of the line must fit."""
    supposition = Supposition(line, page, 0.0, truncated, named=True)
    if supposition.runs and not supposition.strays and supposition.gain > margin:
        return supposition.repair
    return None


def _likeliest_of(rivals: list[Supposition]) -> list[Repair]:
    """`rivals` come in the order of their priors."""
    contenders = likeliest((rival.cost_of_result(), rival.repair) for rival in rivals)
    favourite = rivals[0]
    if favourite.repair not in contenders and favourite.may_be_an_unknown_language():
        contenders.append(favourite.repair)
    return contenders


def _suppositions(line: str, pages: Priors, truncated: bool) -> list[Supposition]:
    """One for each way of reading the line, those that leave least unexplained first."""
    distinct: list[Supposition] = []
    for page in sorted(pages, key=pages.__getitem__):
        supposition = Supposition(line, page, pages[page], truncated)
        if supposition.runs and all(supposition.runs != other.runs for other in distinct):
            distinct.append(supposition)
    return sorted(distinct, key=lambda supposition: supposition.strays)
