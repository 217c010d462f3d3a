"""Bootstrap intervals of scores, and paired tests between systems."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tellmore.runtime.errors import InputError
from tellmore.runtime.progress import progress
from tellmore.scoring.measurement import MANY_ROWS, Statistics
from tellmore.scoring.scores import Scores, check_alike

LEVEL = 0.05
BOOTSTRAP_SAMPLES = 1000
_FEWEST_TRIALS = 10_000
_TRIALS_IN_TAIL = 10  # expected beyond the strictest corrected threshold, so that it can be reached and resolved
_MOST_SYSTEMS_FOR_TRIALS = 15  # trials grow with the pairs, so their cost grows with the fourth power of the systems
_EXACT_ROWS = 64  # the rows with the largest effects, whose swaps are all counted
_GRID_STEPS = 512  # for each standard deviation of the sum of effects
_BLOCK = 1 << 20  # weights drawn at a time
_ROUNDING, _ROUNDING_OF_A_ROW = 1e-9, 1e-13  # relative to the score


@dataclass(frozen=True)
class Comparison:
    """The paired test of two systems on one metric.

    `difference` is `first` minus `second`. `p_adjusted` has Holm's correction for all pairs of systems on this metric.
    """

    metric: str
    first: str
    second: str
    difference: float
    p: float
    p_adjusted: float
    significant: bool


def intervals(scores: Scores, seed: int = 0) -> dict[str, tuple[float, float]]:
    """The 95% percentile interval of each score, over 1,000 bootstrap samples of the rows."""
    if undefined := [key for key, value in scores.corpus.items() if math.isnan(value)]:
        raise InputError(f"the metric {undefined[0]!r} is undefined for every text of a system, so it has no score")
    random = np.random.default_rng(seed)

    def draw(samples: int, rows: int) -> np.ndarray:
        return np.array([np.bincount(random.integers(rows, size=rows), minlength=rows) for _ in range(samples)])

    sums = _weighted_sums([part for run in scores._runs for part in run.values()], BOOTSTRAP_SAMPLES, draw)
    bounds = {}
    for key in scores.corpus:
        values = np.mean([run[key].score(sums[run[key]]) for run in scores._runs], axis=0)
        low, high = np.quantile(values[~np.isnan(values)], [LEVEL / 2, 1 - LEVEL / 2])  # a rate of nothing is NaN
        bounds[key] = float(low), float(high)
    return bounds


def compare(systems: Mapping[str, Scores], seed: int = 0) -> list[Comparison]:
    """Tests every pair of systems on every metric, with a two-sided paired randomization test.

    Each trial swaps the two systems' texts on a random half of the images. Unlike a paired bootstrap, this is valid
    for any number of images: a handful of them cannot make a difference significant. With more than 15 systems, the
    distribution over all swaps is computed in place of random trials, and `seed` has no effect.
    """
    if len(systems) < 2:
        return []
    check_alike(systems)
    pairs, keys = list(combinations(systems, 2)), next(iter(systems.values())).corpus
    test = _computed_p if len(systems) > _MOST_SYSTEMS_FOR_TRIALS else _RandomTrials(systems, len(pairs), seed)
    comparisons = []
    with progress("Testing pairs of systems", len(pairs) * len(keys), show=len(systems) > 2) as advance:
        for key in keys:
            p_values = []
            for first, second in pairs:
                p_values.append(test(systems[first], systems[second], key))
                advance(1)
            for (first, second), p, adjusted in zip(pairs, p_values, holm(p_values), strict=True):
                difference = systems[first].corpus[key] - systems[second].corpus[key]
                comparisons.append(Comparison(key, first, second, difference, p, adjusted, adjusted <= LEVEL))
    return comparisons


def rows_needed(rows: int, significant: Sequence[bool]) -> int | None:
    """The fewest rows with which one of these tests could pass Holm's correction, or None if `rows` are enough.

    Of the 2**rows ways to swap, two always give the whole difference, so no p lies below 2 / 2**rows. Random trials
    may still pass a test near that bound, and then the answer is None too.
    """
    if not significant or any(significant):
        return None
    fewest = math.ceil(math.log2(2 * len(significant) / LEVEL))
    return fewest if rows < fewest else None


def derangement(size: int) -> list[int]:
    """A fixed shuffle of `range(size)` in which nothing keeps its place, unless the size is 1."""
    order = np.random.default_rng(0).permutation(size)
    return np.roll(order, 1)[order.argsort()].tolist()


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which bounds the chance of any false finding among the tests."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _paired_runs(first: Scores, second: Scores, key: str) -> Iterator[tuple[Statistics, Statistics]]:
    """Pairs the runs of two systems so that every run of a system takes part equally often."""
    for turn in range(math.lcm(len(first._runs), len(second._runs))):
        yield first._runs[turn % len(first._runs)][key], second._runs[turn % len(second._runs)][key]


class _RandomTrials:
    """Estimates p-values from random swaps, which are the same for all pairs of systems."""

    def __init__(self, systems: Mapping[str, Scores], pairs: int, seed: int) -> None:
        self._trials = max(_FEWEST_TRIALS, math.ceil(_TRIALS_IN_TAIL * pairs / LEVEL))
        random = np.random.default_rng(seed)
        parts = [part for scores in systems.values() for run in scores._runs for part in run.values()]
        self._swapped = _weighted_sums(parts, self._trials, lambda *shape: random.integers(2, size=shape, dtype=bool))

    def __call__(self, first: Scores, second: Scores, key: str) -> float:
        by_chance = []
        for ours, theirs in _paired_runs(first, second, key):
            moved = self._swapped[theirs] - self._swapped[ours]  # [trials, K]
            by_chance.append(ours.score(ours.table.sum(axis=0) + moved) - ours.score(theirs.table.sum(axis=0) - moved))
        slack = _ROUNDING * max(abs(first.corpus[key]), abs(second.corpus[key]))
        smaller = int(np.sum(np.abs(np.mean(by_chance, axis=0)) < abs(first.corpus[key] - second.corpus[key]) - slack))
        return (1 + self._trials - smaller) / (1 + self._trials)


def _computed_p(first: Scores, second: Scores, key: str) -> float:
    """The p-value of the sum of each row's effect on the difference, which for a mean of rows is the difference.

    Effects are measured at the midpoint of the two systems. No swap moves that point, so swapping a row only flips the
    sign of its effect, and the test is also valid for a score such as BLEU that is not a mean.
    """
    by_run = []
    for ours, theirs in _paired_runs(first, second, key):
        middle, half_gaps = (ours.table + theirs.table).sum(axis=0) / 2, (ours.table - theirs.table) / 2
        by_run.append(ours.score(middle + half_gaps) - ours.score(middle - half_gaps))
    effects = np.nan_to_num(np.mean(by_run, axis=0))
    effects = effects[np.abs(effects) > _ROUNDING_OF_A_ROW * max(abs(first.corpus[key]), abs(second.corpus[key]))]
    same_direction = effects.sum() * (first.corpus[key] - second.corpus[key]) > 0
    return sign_flip_p(effects) if same_direction else 1.0


def sign_flip_p(effects: np.ndarray) -> float:
    """The probability that non-zero effects with random signs sum to at least as far from 0 as they do.

    The largest are rounded to a grid, and their sums are counted exactly. The sum of any others is taken as normal.
    """
    effects = effects[np.argsort(-np.abs(effects), kind="stable")] * _GRID_STEPS / np.linalg.norm(effects)
    if (smallest := abs(effects[-1])) >= 1:  # with it on the grid, so are its multiples, and equal sums stay equal
        effects *= round(smallest) / smallest
    large, small = effects[:_EXACT_ROWS], effects[_EXACT_ROWS:]
    sizes = np.maximum(np.rint(np.abs(large)), 1).astype(int)
    ways = np.zeros(sizes.sum() + 1)  # for each total, the number of subsets of the sizes that have it
    ways[0] = 1
    for size in sizes.tolist():
        ways[size:] += ways[:-size]
    excess = 2 * np.arange(len(ways)) - sizes.sum() - abs(np.sign(large) @ sizes + small.sum())
    if len(small):
        deviates = (excess + abs(small[0])) / np.linalg.norm(small)  # with a continuity correction
        reached = np.fromiter(map(math.erfc, (-deviates / math.sqrt(2)).tolist()), float) / 2  # lite has no SciPy
    else:
        reached = excess >= 0
    return min(1.0, 2 * float(ways @ reached / ways.sum()))


def _weighted_sums(
    parts: Sequence[Statistics], samples: int, draw: Callable[[int, int], np.ndarray]
) -> dict[Statistics, np.ndarray]:
    """Sums each part's rows with random weights, which are the same for all parts. Each result is [samples, K]."""
    tables = {id(part.table): part.table for part in parts}  # the four BLEUs share one
    joined = np.hstack(list(tables.values()))
    step = max(1, _BLOCK // len(joined))
    sums = np.empty((samples, joined.shape[1]), order="F")  # score functions read whole columns
    with progress("Resampling", samples, show=len(joined) > MANY_ROWS) as advance:
        for start in range(0, samples, step):
            count = min(step, samples - start)
            sums[start : start + count] = draw(count, len(joined)).astype(np.float64) @ joined
            advance(count)
    edges = np.cumsum([table.shape[1] for table in tables.values()])[:-1]
    by_table = dict(zip(tables, np.hsplit(sums, edges), strict=True))
    return {part: by_table[id(part.table)] for part in parts}
