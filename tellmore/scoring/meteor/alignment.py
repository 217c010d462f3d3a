"""Choosing among the matches: a beam search along the reference, in which no word is matched twice.

METEOR's search is not optimal, and its scores depend on how it ranks. So the ranking here is the same: the most
words covered, then the fewest chunks, then the least distance, and ties in the order of discovery.
"""

from functools import reduce
from operator import and_, itemgetter
from typing import Any

from tellmore.scoring.meteor.matching import EXACT, Match

_BEAM = 40
# A path's cost is one integer, with the three criteria in fields of falling weight.
_CHUNK = 1 << 40
_WORD = 1 << 60
_NO_BOUND = 1 << 100
_NO_CHUNK = -1

_Path = tuple[int, int, int, int, Any]
"""Cost; the prediction's used words as bits; where the open chunk ends in the prediction; the next free word of the
reference; and the matches so far as a linked list, (last, earlier)."""
_cost, _used = itemgetter(0), itemgetter(1)
_Option = tuple[int, int, int, int, int, int, Match]
"""The largest gain of this match and of all later ones; its words of the prediction as bits; their start and end; its
end in the reference; its gain; and the match."""


def align(candidates: list[list[Match]], prediction_length: int) -> list[Match]:
    """The chosen matches, in the reference's order."""
    certain = _uncontested(candidates, prediction_length)
    if len(certain) == sum(map(len, candidates)):
        return list(certain.values())
    paths: list[_Path] = [(0, 0, _NO_CHUNK, 0, None)]
    for start, matches in enumerate(candidates):
        if start in certain:
            paths = sorted(_take(paths, certain[start]), key=_cost)
        elif matches:
            paths = _branch(paths, start, matches)
        else:
            paths = sorted(_skip(paths, start), key=_cost)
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


def _skip(paths: list[_Path], start: int) -> list[_Path]:
    """A word with no match closes the open chunk, unless it lies inside a match of several words."""
    return [
        path if path[2] == _NO_CHUNK or start < path[3] else (path[0] + _CHUNK, path[1], _NO_CHUNK, path[3], path[4])
        for path in paths
    ]


def _branch(paths: list[_Path], start: int, matches: list[Match]) -> list[_Path]:
    """The best of the paths' continuations, in order: each path with each match that is still free, and with none.

    Distance only grows along the list of matches, so a path stops trying them once none can enter the beam.
    """
    options = _options(paths, start, matches)
    most_gain = options[0][0] if options else 0
    last_at = {option[2]: option for option in options}
    beam: list[_Path] = []
    bound = _first_bound(paths, start, options)  # a continuation must cost less to enter the beam
    for path in paths:
        cost, used, end, free, history = path
        if len(beam) >= _BEAM + _BEAM // 2:
            beam.sort(key=_cost)
            del beam[_BEAM:]
            bound = beam[-1][0]
        if cost - most_gain >= bound:
            break
        if start < free:
            beam.append(path)
            continue
        closed = cost if end == _NO_CHUNK else cost + _CHUNK
        least = cost if end in last_at else closed  # a match at `end` would continue the open chunk
        distance = 0
        for option in options:
            gain_ahead, words, place, new_end, new_free, gain, match = option
            if least + distance - gain_ahead >= bound:
                break
            if not used & words:
                if (new_cost := (cost if place == end else closed) + distance - gain) < bound:
                    beam.append((new_cost, used | words, new_end, new_free, (match, history)))
                distance += abs(start - place)  # METEOR charges a match's distance to the choices that follow it
            if place == end and option is last_at[end]:
                least = closed
        else:
            if closed + distance < bound:
                beam.append((closed + distance, used, _NO_CHUNK, free, history))
    return sorted(beam, key=_cost)[:_BEAM]


def _first_bound(paths: list[_Path], start: int, options: list[_Option]) -> int:
    """A cost that a whole beam of continuations is sure to beat: those that take each path's first free match."""
    if len(paths) < _BEAM:
        return _NO_BOUND
    worst = -_NO_BOUND
    for cost, used, end, free, _ in paths:
        if start >= free:
            continues = False
            for _, words, place, _, _, gain, _ in options:
                if not used & words:
                    cost, continues = cost - gain, place == end
                    break
            if end != _NO_CHUNK and not continues:
                cost += _CHUNK
        if cost > worst:
            worst = cost
    return worst + 1


def _options(paths: list[_Path], start: int, matches: list[Match]) -> list[_Option]:
    """The matches that at least one path can still take."""
    used_by_all = reduce(and_, map(_used, paths))
    options, gain_ahead = [], 0
    for match in reversed(matches):
        _, length, place, size, _ = match
        if not used_by_all & (words := ((1 << size) - 1) << place):
            if (gain := _gain(match)) > gain_ahead:
                gain_ahead = gain
            options.append((gain_ahead, words, place, place + size, start + length, gain, match))
    return options[::-1]
