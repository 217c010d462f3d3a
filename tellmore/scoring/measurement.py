"""What every metric returns: statistics for each row, and a function that turns any sum of them into a score.

That one function scores a row, the corpus, a bootstrap sample and a trial of a paired test.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

MANY_ROWS = 1024  # up to here a metric is too quick for a progress bar


@dataclass(frozen=True, eq=False)
class Statistics:
    """A `table` of numbers for each row, and the function that gives the `score` of a sum of its rows.

    Where rows affect each other's scores, `table` holds each row's effect on the corpus, and `own` its score.
    """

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
        """The mean of the rows' values. A row whose value is NaN does not count."""
        values = np.asarray(values, np.float64)
        return cls(np.column_stack([np.nan_to_num(values), ~np.isnan(values)]), _mean)


@dataclass(frozen=True)
class Measurement:
    """A metric's result for one system: statistics by key, `settings` for the signature, and `notes` for the user.

    A metric that does not use the tokenizer says what it uses in the setting `tok`. `details` have a JSON value for
    each row, such as the words that were counted against it. `own_settings` are those that concern one key alone.
    """

    statistics: Mapping[str, Statistics]
    settings: Mapping[str, object] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    details: Mapping[str, Sequence[object]] = field(default_factory=dict)
    own_settings: Mapping[str, Mapping[str, object]] = field(default_factory=dict)


def divide(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """`parts / wholes`, and 0 where the whole is 0."""
    return np.divide(parts, wholes, out=np.zeros(np.shape(parts)), where=wholes != 0)


def _mean(sums: np.ndarray) -> np.ndarray:
    return np.where(sums[..., 1] != 0, _ratio(sums), np.nan)


def _ratio(sums: np.ndarray) -> np.ndarray:
    return divide(sums[..., 0], sums[..., 1])
