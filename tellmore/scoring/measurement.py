"""What every metric returns: numbers for each row, and one function that turns any sum of them into a score.

The score of a row, of the corpus, of a bootstrap sample and of a shuffled pair of systems are all that function.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

MANY_ROWS = 1024  # up to here a metric is too quick for a progress bar


@dataclass(frozen=True, eq=False)
class Statistics:
    """Where rows affect each other's scores, `table` holds each row's effect on the corpus, and `own` its score."""

    table: np.ndarray  # [rows, K], float64
    score: Callable[[np.ndarray], np.ndarray]  # [..., K] -> [...]
    own: np.ndarray | None = None  # [rows]

    @property
    def corpus(self) -> np.ndarray:
        return self.score(self.table.sum(axis=0))

    @property
    def rows(self) -> np.ndarray:
        return self.score(self.table) if self.own is None else self.own

    @classmethod
    def ratio(cls, parts: ArrayLike, wholes: ArrayLike) -> "Statistics":
        """The sum of the parts over the sum of the wholes, and 0 where that is 0."""
        return cls(np.column_stack([parts, wholes]).astype(np.float64), _ratio)

    @classmethod
    def mean(cls, values: ArrayLike) -> "Statistics":
        return cls.ratio(values, np.ones_like(values))


@dataclass(frozen=True)
class Measurement:
    """`settings` go into the signature, and `notes` to the user."""

    statistics: Mapping[str, Statistics]
    settings: Mapping[str, object] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def divide(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """`parts / wholes`, and 0 where the whole is 0."""
    return np.divide(parts, wholes, out=np.zeros(np.shape(parts)), where=wholes != 0)


def _ratio(sums: np.ndarray) -> np.ndarray:
    return divide(sums[..., 0], sums[..., 1])
