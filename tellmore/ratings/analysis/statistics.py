"""Bootstrap intervals, Krippendorff's alpha and correlations, over plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, stats

SAMPLES = 2000
_SAMPLES_AT_ONCE = 100
_FEWEST_PAIRS = 3


def codes(labels: Sequence[str | int]) -> np.ndarray:
    """Number the labels 0, 1, 2... in sorted order, so that the order of the rows does not matter."""
    # np.unique would pad every label to the longest, and a label may be a whole text.
    places = {label: place for place, label in enumerate(sorted(set(labels)))}
    return np.array([places[label] for label in labels])


def bootstrap_interval(
    values: ArrayLike,
    rows: Sequence[str | int],
    columns: Sequence[str | int],
    seed: int,
    advance: Callable[[int], None] = lambda _: None,
) -> tuple[float, float] | None:
    """The 95% percentile interval of the mean, with the labels in `rows` and in `columns` resampled independently.

    A side with a single label is not resampled, and the result is None if that holds for both.
    `advance` is called with the number of samples drawn.
    """
    place = codes(rows), codes(columns)
    sums = sparse.csr_array((np.asarray(values, float), place))
    counts = sparse.csr_array((np.ones(len(place[0])), place))
    if sums.shape == (1, 1):
        advance(SAMPLES)
        return None
    random, means = np.random.default_rng(seed), []
    for _ in range(SAMPLES // _SAMPLES_AT_ONCE):
        left, right = (random.multinomial(size, np.full(size, 1 / size), _SAMPLES_AT_ONCE) for size in sums.shape)
        total, count = (((left @ table) * right).sum(axis=1) for table in (sums, counts))
        means.append(total[count > 0] / count[count > 0])
        advance(_SAMPLES_AT_ONCE)
    low, high = np.percentile(np.concatenate(means), [2.5, 97.5])
    return float(low), float(high)


def krippendorff_alpha(units: Sequence[Sequence[float]], level: str = "interval") -> float | None:
    """Krippendorff's alpha, the agreement between raters, at the `level` nominal, ordinal or interval.

    Each unit lists the values that raters gave one item. Returns None where no unit has two values, or all are equal.
    """
    pairable = [unit for unit in units if len(unit) > 1]
    values = np.array([value for unit in pairable for value in unit], float)
    if len(np.unique(values)) < 2:
        return None
    if level == "ordinal":  # Krippendorff's ordinal distance is the difference of mid-ranks
        values = stats.rankdata(values)
    spread = {"nominal": _unlike_pairs, "ordinal": _squared_differences, "interval": _squared_differences}[level]
    within = np.split(values, np.cumsum([len(unit) for unit in pairable])[:-1])
    observed = sum(spread(unit) / (len(unit) - 1) for unit in within)
    return float(1 - observed / (spread(values) / (len(values) - 1)))


def _unlike_pairs(values: np.ndarray) -> float:
    return len(values) ** 2 - float((np.unique(values, return_counts=True)[1] ** 2).sum())


def _squared_differences(values: np.ndarray) -> float:
    return 2 * len(values) * float(((values - values.mean()) ** 2).sum())


@dataclass(frozen=True)
class Coefficients:
    """Correlations and two-sided p-values; tau-b and tau-c share theirs. If they are None, `undefined` says why."""

    n: int
    pearson: float | None = None
    pearson_p: float | None = None
    spearman: float | None = None
    spearman_p: float | None = None
    kendall_b: float | None = None
    kendall_c: float | None = None
    kendall_p: float | None = None
    undefined: str | None = None


def coefficients(scores: np.ndarray, ratings: np.ndarray) -> Coefficients:
    """Correlate scores with ratings, leaving out the pairs whose score is NaN."""
    scores, ratings = scores[~np.isnan(scores)], ratings[~np.isnan(scores)]
    if len(scores) < _FEWEST_PAIRS:
        return Coefficients(len(scores), undefined=f"there are fewer than {_FEWEST_PAIRS} pairs")
    for column, cause in ((ratings, "the ratings are constant"), (scores, "the metric is constant")):
        if np.ptp(column) <= 1e-9 * np.abs(column).max():
            return Coefficients(len(scores), undefined=cause)
    pearson, spearman = stats.pearsonr(scores, ratings), stats.spearmanr(scores, ratings)
    tau_b, tau_c = (stats.kendalltau(scores, ratings, variant=variant) for variant in "bc")
    numbers = map(float, (*pearson, *spearman, tau_b.statistic, tau_c.statistic, tau_b.pvalue))
    return Coefficients(len(scores), *numbers)  # type: ignore[arg-type]
