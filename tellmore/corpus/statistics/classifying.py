"""Training the description-or-caption classifier, and testing it once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from tellmore.corpus.statistics.estimates import Estimate, estimate
from tellmore.corpus.statistics.splits import Splits
from tellmore.runtime.progress import progress
from tellmore.scoring.measurement import Statistics
from tellmore.scoring.purpose_features import features, rarity

_STRENGTHS = (0.5, 1.0, 2.0)  # scikit-learn's C
_Rows: TypeAlias = np.ndarray | sparse.csr_matrix


@dataclass(frozen=True)
class Accuracy:
    """The interval of `test` is over pairs. `embeddings_only` is that of the paper's kind of classifier."""

    test: Estimate
    validation: float
    embeddings_only: float
    c: float
    pairs: dict[str, int]
    split_rule: str


@dataclass(frozen=True, eq=False)
class Trained:
    weights: np.ndarray
    bias: float
    idf: np.ndarray
    accuracy: Accuracy


def train_classifier(texts: Sequence[str], embeddings: np.ndarray, splits: Splits, seed: int) -> Trained:
    """`texts` are all the descriptions, and then all the captions."""
    size = len(texts) // 2
    train, validation, test = (np.r_[rows, rows + size] for rows in (splits.train, splits.validation, splits.test))
    labels, known = np.arange(len(texts)) < size, np.r_[train, validation]
    idf = rarity([texts[at] for at in train])

    def fit(
        rows_at: Callable[[np.ndarray], _Rows], advance: Callable[[int], None]
    ) -> tuple[LogisticRegression, float, np.ndarray]:
        """The best model on validation, trained again with it; its accuracy there; and its hits on test."""
        rows = rows_at(known)
        learned, tuned = _first_rows(rows, len(train)), rows[len(train) :]
        scores = {}
        for c in _STRENGTHS:
            scores[c] = _model(c).fit(learned, labels[train]).score(tuned, labels[validation])
            advance(1)
        best = max(scores, key=scores.__getitem__)
        model = _model(best).fit(rows, labels[known])
        advance(1)
        return model, float(scores[best]), model.predict(rows_at(test)) == labels[test]

    def all_features(rows: np.ndarray) -> _Rows:
        return features([texts[at] for at in rows], idf, embeddings[rows])

    with progress("Fitting classifiers", 2 * (len(_STRENGTHS) + 1)) as advance:
        model, on_validation, right = fit(all_features, advance)
        paper_kind = fit(embeddings.__getitem__, advance)[2]
    (on_test,) = estimate([Statistics.mean(right.reshape(2, -1).mean(axis=0))], seed)
    pairs = {"train": len(splits.train), "validation": len(splits.validation), "test": len(splits.test)}
    accuracy = Accuracy(on_test, on_validation, float(paper_kind.mean()), model.C, pairs, splits.rule)
    return Trained(model.coef_[0], float(model.intercept_[0]), idf, accuracy)


def _first_rows(rows: _Rows, count: int) -> _Rows:
    """In the same memory. A slice of a sparse matrix would be a copy."""
    if isinstance(rows, np.ndarray):
        return rows[:count]
    return sparse.csr_matrix((rows.data, rows.indices, rows.indptr[: count + 1]), (count, rows.shape[1]))


def _model(c: float) -> LogisticRegression:
    return LogisticRegression(C=c, solver="newton-cg")
