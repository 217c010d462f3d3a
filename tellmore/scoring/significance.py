"""How far scores would move with other images: bootstrap intervals, and paired tests between systems."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tellmore.runtime.progress import progress
from tellmore.scoring.measurement import MANY_ROWS, Statistics
from tellmore.scoring.scores import Scores, check_alike

LEVEL = 0.05
BOOTSTRAP_SAMPLES = 1000
_FEWEST_TRIALS = 10_000
_TRIALS_IN_TAIL = 10  # expected beyond the strictest corrected threshold, so that it can be reached and resolved
_BLOCK = 1 << 20  # weights drawn at a time
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Comparison:
    """`difference` is `first` minus `second`. `p_adjusted` is Holm's, over all pairs of systems on this metric."""

    metric: str
    first: str
    second: str
    difference: float
    p: float
    p_adjusted: float
    significant: bool


def intervals(scores: Scores, seed: int = 0) -> dict[str, tuple[float, float]]:
    """The 95% percentile interval of each score, over 1,000 bootstrap samples of the rows."""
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
    """A two-sided paired randomization test of every pair of systems on every metric.

    Each trial swaps the two systems' texts on a random half of the images. Unlike a paired bootstrap, this is valid
    for any number of images: a handful of them cannot make a difference significant.
    """
    if len(systems) < 2:
        return []
    check_alike(systems)
    pairs = list(combinations(systems, 2))
    trials = max(_FEWEST_TRIALS, math.ceil(_TRIALS_IN_TAIL * len(pairs) / LEVEL))
    random = np.random.default_rng(seed)
    parts = [part for scores in systems.values() for run in scores._runs for part in run.values()]
    swapped = _weighted_sums(parts, trials, lambda *shape: random.integers(2, size=shape, dtype=np.bool_))

    comparisons = []
    for key in next(iter(systems.values())).corpus:
        runs = {name: [run[key] for run in scores._runs] for name, scores in systems.items()}
        differences = [systems[first].corpus[key] - systems[second].corpus[key] for first, second in pairs]
        p_values = []
        for (first, second), difference in zip(pairs, differences, strict=True):
            by_chance = _swapped_differences(runs[first], runs[second], swapped)
            slack = _ROUNDING * max(abs(systems[name].corpus[key]) for name in (first, second))
            smaller = int(np.sum(np.abs(by_chance) < abs(difference) - slack))
            p_values.append((1 + trials - smaller) / (1 + trials))
        for (first, second), difference, p, adjusted in zip(pairs, differences, p_values, holm(p_values), strict=True):
            comparisons.append(Comparison(key, first, second, difference, p, adjusted, adjusted <= LEVEL))
    return comparisons


def rows_needed(rows: int, significant: Sequence[bool]) -> int | None:
    """How many rows these tests, corrected together, need before one can pass. None if `rows` are enough.

    Of the 2**rows ways to swap, two always give the whole difference, so no p lies below 2 / 2**rows. Trials are
    random, and near that bound a test may pass all the same. It then stands.
    """
    if not significant or any(significant):
        return None
    fewest = math.ceil(math.log2(2 * len(significant) / LEVEL))
    return fewest if rows < fewest else None


def derangement(size: int) -> list[int]:
    """For controls: a fixed shuffle in which nothing keeps its place, unless it is alone."""
    order = np.random.default_rng(0).permutation(size)
    return np.roll(order, 1)[order.argsort()].tolist()


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which bounds the chance of any false finding among the tests."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _swapped_differences(
    first: Sequence[Statistics], second: Sequence[Statistics], swapped: Mapping[Statistics, np.ndarray]
) -> np.ndarray:
    differences = []
    for turn in range(math.lcm(len(first), len(second))):  # every run of a system takes part equally often
        ours, theirs = first[turn % len(first)], second[turn % len(second)]
        moved = swapped[theirs] - swapped[ours]  # [trials, K]
        differences.append(ours.score(ours.table.sum(axis=0) + moved) - ours.score(theirs.table.sum(axis=0) - moved))
    return np.mean(differences, axis=0)


def _weighted_sums(
    parts: Sequence[Statistics], samples: int, draw: Callable[[int, int], np.ndarray]
) -> dict[Statistics, np.ndarray]:
    """[samples, K] for each part: its rows summed with random weights, the same weights for all parts."""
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
