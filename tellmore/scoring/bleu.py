"""BLEU 1-4 (Papineni et al. 2002), as the COCO caption evaluation computes it."""

from functools import partial

import numpy as np

from tellmore.scoring.measurement import Measurement, Statistics
from tellmore.scoring.ngrams import ORDERS
from tellmore.scoring.texts import References, Texts

# COCO's guards against 0 / 0. They also rank rows that have no match of some order, so correlations depend on them.
_ADDED_ABOVE, _ADDED_BELOW = 1e-15, 1e-9


class Bleu:
    def __init__(self, references: References) -> None:
        self._references = references
        self._most = []  # for each order, the highest count of each n-gram in any one reference of its row
        for counts, in_row in zip(references.ngrams.counts, references.row_ngrams, strict=True):
            most = np.zeros(len(in_row.keys), np.int32)
            np.maximum.at(most, in_row.slots, counts.count)
            self._most.append(most)

    def __call__(self, predictions: Texts) -> Measurement:
        matches = [
            np.bincount(in_row.row, np.minimum(in_row.counts_in(counts), most), len(predictions))
            for counts, in_row, most in zip(
                predictions.ngrams.counts, self._references.row_ngrams, self._most, strict=True
            )
        ]
        lengths = predictions.ngrams.lengths
        table = bleu_table(lengths, closest_lengths(self._references, lengths), matches)
        return Measurement(
            {f"bleu_{order}": Statistics(table, partial(bleu, order=order)) for order in range(1, ORDERS + 1)}
        )


def closest_lengths(references: References, lengths: np.ndarray) -> np.ndarray:
    """For each row, the reference length nearest to the prediction's; the shorter on a tie."""
    offsets = references.ngrams.lengths - lengths[references.row]
    ranks = np.minimum.reduceat(2 * np.abs(offsets) + (offsets > 0), references.starts)
    return lengths + np.where(ranks % 2, ranks // 2, -(ranks // 2))


def bleu_table(lengths: np.ndarray, reference_lengths: np.ndarray, matches: list[np.ndarray]) -> np.ndarray:
    """[rows, 10]: the two lengths, the matched n-grams of each order, and all n-grams of each order."""
    totals = [np.maximum(lengths - order, 0) for order in range(ORDERS)]
    return np.column_stack([lengths, reference_lengths, *matches, *totals]).astype(np.float64)


def bleu(sums: np.ndarray, order: int) -> np.ndarray:
    precision = np.ones(sums.shape[:-1])
    for column in range(2, 2 + order):
        precision *= (sums[..., column] + _ADDED_ABOVE) / (sums[..., column + ORDERS] + _ADDED_BELOW)
    ratio = (sums[..., 0] + _ADDED_ABOVE) / (sums[..., 1] + _ADDED_BELOW)
    brevity = np.exp(np.minimum(1 - 1 / ratio, 0))
    return np.where(sums[..., 0] > 0, precision ** (1 / order) * brevity, 0.0)
