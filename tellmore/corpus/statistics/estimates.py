"""Means and shares with their bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tellmore.scoring import intervals
from tellmore.scoring.measurement import Statistics
from tellmore.scoring.scores import summarize

_BINS = 40


@dataclass(frozen=True)
class Estimate:
    """`interval` is the 95% percentile interval over 1,000 bootstrap samples of the rows."""

    mean: float
    interval: tuple[float, float]


def estimate(statistics: Sequence[Statistics], seed: int) -> list[Estimate]:
    """Of statistics over the same rows, all from the same samples."""
    named = {str(at): one for at, one in enumerate(statistics)}
    scores = summarize([named], dict.fromkeys(named, ""), (), "")
    return [Estimate(scores.corpus[name], interval) for name, interval in intervals(scores, seed).items()]


@dataclass(frozen=True)
class Distribution(Estimate):
    """`histogram` counts the values in equal bins over `range`."""

    range: tuple[float, float]
    histogram: list[int]

    @classmethod
    def of(cls, values: ArrayLike, limits: tuple[float, float], seed: int) -> "Distribution":
        (mean,) = estimate([Statistics.mean(values)], seed)
        counts = np.histogram(np.clip(values, *limits), _BINS, limits)[0]
        return cls(mean.mean, mean.interval, limits, counts.tolist())
