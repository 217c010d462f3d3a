"""Which pairs the classifier learns from, is tuned on, and is tested on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tellmore.corpus.statistics.pairs import Pair

_BLOCKS = 200
_HELD_OUT = 0.1


@dataclass(frozen=True)
class Splits:
    """Indices of pairs, so that a pair's two texts are always on one side. `rule` says how they were made."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    rule: str


def split_pairs(pairs: Sequence[Pair], seed: int) -> Splits:
    """The corpus's own splits, if it has all three. Otherwise 80/10/10 at random, with each article on one side.

    Where articles are unknown, runs of neighbouring rows stand in for them, as neighbours tend to share a source.
    """
    names = np.array([pair.split or "" for pair in pairs])
    train, validation, test = (np.flatnonzero(names == name) for name in ("train", "validation", "test"))
    if len(train) and len(validation) and len(test):
        return Splits(train, validation, test, "the corpus's own splits")
    articles = [pair.article for pair in pairs]
    if all(articles) and len(set(articles)) >= 1 / _HELD_OUT:
        groups, unit = np.unique(np.array(articles), return_inverse=True)[1], "article"
    else:
        groups, unit = np.arange(len(pairs)) * _BLOCKS // len(pairs), "runs of neighbouring rows"
    random = np.random.default_rng(seed)
    if len(train) and len(test):
        validation, train = _hold_out(train, groups, _HELD_OUT * len(train), random)
        return Splits(train, validation, test, f"the corpus's own test split, and a tenth of train by {unit}")
    test, rest = _hold_out(np.arange(len(pairs)), groups, _HELD_OUT * len(pairs), random)
    validation, train = _hold_out(rest, groups, _HELD_OUT * len(pairs), random)
    return Splits(train, validation, test, f"80/10/10 by {unit}")


def _hold_out(
    rows: np.ndarray, groups: np.ndarray, size: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Whole groups of about `size` rows in all, and the other rows."""
    order = random.permutation(np.unique(groups[rows]))
    reached = np.cumsum(np.bincount(groups[rows])[order])
    held = np.isin(groups[rows], order[: np.searchsorted(reached, size) + 1])
    return rows[held], rows[~held]
