"""Choosing among the matches: a beam search along the reference, in which no word is matched twice.

METEOR's search is not optimal, and its scores depend on how it ranks. So the ranking here is the same: the most
words covered, then the fewest chunks, then the least distance, and ties in the order of discovery.
"""

from operator import itemgetter
from typing import Any

from tellmore.scoring.meteor.matching import EXACT, Match

_BEAM = 40
# A path's cost is one integer, with the three criteria in fields of falling weight.
_CHUNK = 1 << 40
_WORD = 1 << 60
_NO_CHUNK = -1

_Path = tuple[int, int, int, int, Any]
"""Cost; the prediction's used words as bits; where the open chunk ends in the prediction; the next free word of the
reference; and the matches so far as a linked list, (last, earlier)."""
_cost = itemgetter(0)


def align(candidates: list[list[Match]], prediction_length: int) -> list[Match]:
    """The chosen matches, in the reference's order."""
    certain = _uncontested(candidates, prediction_length)
    if len(certain) == sum(map(len, candidates)):
        return list(certain.values())
    paths: list[_Path] = [(0, 0, _NO_CHUNK, 0, None)]
    for start, matches in enumerate(candidates):
        if start in certain:
            paths = _take(paths, certain[start])
        elif matches:
            paths = _branch(paths, start, matches)
        elif any(path[2] != _NO_CHUNK for path in paths):
            paths = _branch(paths, start, [])
        else:
            continue
        paths.sort(key=_cost)
        del paths[_BEAM:]
    chosen, history = [], min(paths, key=lambda path: path[0] + _CHUNK * (path[2] != _NO_CHUNK))[4]
    while history:
        match, history = history
        chosen.append(match)
    return chosen[::-1]


def count_chunks(matches: list[Match]) -> int:
    """Runs of matches that are adjacent in both texts."""
    ends = {(start + length, place + size) for start, length, place, size, _ in matches}
    return sum((start, place) not in ends for start, _, place, _, _ in matches)


def _uncontested(candidates: list[list[Match]], prediction_length: int) -> dict[int, Match]:
    """The matches that share no word with another. They are always taken."""
    in_reference, in_prediction = [0] * len(candidates), [0] * prediction_length
    for matches in candidates:
        for start, length, place, size, _ in matches:
            for word in range(start, start + length):
                in_reference[word] += 1
            for word in range(place, place + size):
                in_prediction[word] += 1
    alone = [matches[0] for matches in candidates if len(matches) == 1]
    return {
        match[0]: match
        for match in alone
        if sum(in_reference[match[0] : match[0] + match[1]]) == match[1]
        and sum(in_prediction[match[2] : match[2] + match[3]]) == match[3]
    }


def _gain(match: Match) -> int:
    """An inexact match covers half its words on each side, rounded down: one of single words covers nothing."""
    _, length, _, size, matcher = match
    return _WORD * (length + size if matcher == EXACT else length // 2 + size // 2)


def _take(paths: list[_Path], match: Match) -> list[_Path]:
    """Every path gains the same from an uncontested match, so only its effect on chunks can change their order."""
    start, length, place, size, _ = match
    return [
        (cost if end in (_NO_CHUNK, place) else cost + _CHUNK, used, place + size, start + length, (match, history))
        for cost, used, end, _, history in paths
    ]


def _branch(paths: list[_Path], start: int, matches: list[Match]) -> list[_Path]:
    """Each path with each match that is still free, and then with none."""
    options = [
        (((1 << match[3]) - 1) << match[2], match[2], match[2] + match[3], start + match[1], _gain(match), match)
        for match in matches
    ]
    extended = []
    for path in paths:
        cost, used, end, free, history = path
        if start < free:
            extended.append(path)
            continue
        closed = cost if end == _NO_CHUNK else cost + _CHUNK
        distance = 0
        for words, place, new_end, new_free, gain, match in options:
            if not used & words:
                new_cost = (cost if place == end else closed) + distance - gain
                extended.append((new_cost, used | words, new_end, new_free, (match, history)))
                distance += abs(start - place)  # METEOR charges a match's distance to the choices that follow it
        extended.append((closed + distance, used, _NO_CHUNK, free, history))
    return extended
