"""Trains the classifier that tells descriptions from captions, and tests it once on held-out pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from tellmore.corpus.statistics.measures import Estimate, estimate
from tellmore.corpus.statistics.pairs import Pair
from tellmore.runtime.progress import progress
from tellmore.scoring.measurement import Statistics
from tellmore.scoring.text_purpose import features, inverse_document_frequencies

_BLOCKS = 200
_HELD_OUT = 0.1
_C_VALUES = (0.5, 1.0, 2.0)  # scikit-learn's inverse strength of regularisation
_Rows: TypeAlias = np.ndarray | sparse.csr_matrix


@dataclass(frozen=True)
class Splits:
    """The indices of the pairs in each split, and in `rule` how they were chosen."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    rule: str


def split_pairs(pairs: Sequence[Pair], seed: int) -> Splits:
    """Uses the corpus's own splits if it has all three, and otherwise draws 80/10/10 with each article in one split.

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
    """Draws whole groups with about `size` rows in all. Returns their rows, and the others."""
    order = random.permutation(np.unique(groups[rows]))
    reached = np.cumsum(np.bincount(groups[rows])[order])
    held = np.isin(groups[rows], order[: np.searchsorted(reached, size) + 1])
    return rows[held], rows[~held]


@dataclass(frozen=True)
class Accuracy:
    """The classifier's accuracies. `embeddings_only` is the test accuracy from embeddings alone, as in the paper."""

    test: Estimate
    validation: float
    embeddings_only: float
    c: float
    pairs: dict[str, int]
    split_rule: str


@dataclass(frozen=True, eq=False)
class Fitted:
    weights: np.ndarray
    bias: float
    idf: np.ndarray
    accuracy: Accuracy


def train_classifier(texts: Sequence[str], embeddings: np.ndarray, splits: Splits, seed: int) -> Fitted:
    """Fits and tests a logistic regression. `texts` are all the descriptions, followed by all the captions."""
    size = len(texts) // 2
    train, validation, test = (np.r_[rows, rows + size] for rows in (splits.train, splits.validation, splits.test))
    labels, known = np.arange(len(texts)) < size, np.r_[train, validation]
    idf = inverse_document_frequencies([texts[row] for row in train])

    def fit(
        features_of: Callable[[np.ndarray], _Rows], advance: Callable[[int], None]
    ) -> tuple[LogisticRegression, float, np.ndarray]:
        """Tunes C, and refits with the validation rows. Returns the model, its validation accuracy and test hits."""
        rows = features_of(known)
        train_rows, validation_rows = _first_rows(rows, len(train)), rows[len(train) :]
        scores = {}
        for c in _C_VALUES:
            scores[c] = _model(c).fit(train_rows, labels[train]).score(validation_rows, labels[validation])
            advance(1)
        best = max(scores, key=scores.__getitem__)
        model = _model(best).fit(rows, labels[known])
        advance(1)
        return model, float(scores[best]), model.predict(features_of(test)) == labels[test]

    def all_features(rows: np.ndarray) -> _Rows:
        return features([texts[row] for row in rows], idf, embeddings[rows])

    with progress("Fitting classifiers", 2 * (len(_C_VALUES) + 1)) as advance:
        model, on_validation, right = fit(all_features, advance)
        embeddings_only = fit(embeddings.__getitem__, advance)[2]
    (on_test,) = estimate([Statistics.mean(right.reshape(2, -1).mean(axis=0))], seed)
    pairs = {"train": len(splits.train), "validation": len(splits.validation), "test": len(splits.test)}
    accuracy = Accuracy(on_test, on_validation, float(embeddings_only.mean()), model.C, pairs, splits.rule)
    return Fitted(model.coef_[0], float(model.intercept_[0]), idf, accuracy)


def _first_rows(rows: _Rows, count: int) -> _Rows:
    """A view of the first rows. A slice of a sparse matrix would be a copy."""
    if isinstance(rows, np.ndarray):
        return rows[:count]
    return sparse.csr_matrix((rows.data, rows.indices, rows.indptr[: count + 1]), (count, rows.shape[1]))


def _model(c: float) -> LogisticRegression:
    return LogisticRegression(C=c, solver="newton-cg")
