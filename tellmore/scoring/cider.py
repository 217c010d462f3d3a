"""CIDEr-D (Vedantam et al. 2015), which the COCO caption evaluation reports as CIDEr."""

from collections.abc import Iterable

import numpy as np

from tellmore.records.types import Text
from tellmore.scoring.measurement import Measurement, Statistics, divide
from tellmore.scoring.ngrams import ORDERS, Counts
from tellmore.scoring.texts import References, Texts

_SIGMA = 6.0  # of the length penalty, in words
_SCALE = 10.0
_FEW_ROWS = 30
_HEAVY_PENALTY = 0.5


class DocumentFrequencies:
    """CIDEr's n-gram weights, taken from a larger corpus than the rows being scored.

    Build it once, from one list of references for each image, and pass it to any number of scorers: for single
    images, or for the batches of self-critical training.

        frequencies = DocumentFrequencies(training_references)
        Scorer([["a dog runs"]], ["cider"], document_frequencies=frequencies).score(["a dog runs"])
    """

    def __init__(self, references: Iterable[Iterable[str | Text]], tokenizer: str = "ptb") -> None:
        self._corpus = References(references, tokenizer)
        self._weights = _Weights(self._corpus)


class _Weights:
    """Inverse document frequencies. An n-gram that the corpus lacks weighs as much as one that it has once."""

    def __init__(self, corpus: References) -> None:
        self._tables = []
        for in_row, size in zip(corpus.row_ngrams, corpus.ngrams.sizes, strict=True):
            documents = np.bincount(in_row.ngram, minlength=size + 1)  # the last stands for all unknown n-grams
            self._tables.append(np.log(corpus.row_count) - np.log(np.maximum(documents, 1)))

    def of(self, counts: Counts, order: int) -> np.ndarray:
        return self._tables[order].take(counts.ngram, mode="clip")


class Cider:
    def __init__(self, references: References, document_frequencies: DocumentFrequencies | None) -> None:
        self._references = references
        self._corpus = document_frequencies._corpus if document_frequencies else references
        self._weights = document_frequencies._weights if document_frequencies else _Weights(references)
        self._scaled = []  # for each order and entry: weight squared, times count, over the reference's norm
        for order, counts in enumerate(references.ngrams.counts):
            weights = self._weights.of(counts, order)
            norms = _norms(counts, weights, len(references))
            self._scaled.append(divide(weights**2 * counts.count, norms[counts.text]))

    def __call__(self, predictions: Texts) -> Measurement:
        references = self._references
        similarity = np.zeros(len(references))
        for order, (counts, theirs) in enumerate(zip(predictions.ngrams.counts, references.ngrams.counts, strict=True)):
            in_row = references.row_ngrams[order]
            clipped = np.minimum(in_row.counts_in(counts)[in_row.slots], theirs.count)
            products = np.bincount(theirs.text, clipped * self._scaled[order], len(references))
            norms = _norms(counts, self._weights.of(counts, order), len(predictions))
            similarity += divide(products, norms[references.row])

        # COCO measures length in bigrams, which differs from words only for an empty text, and that scores 0 anyway.
        gaps = predictions.ngrams.lengths[references.row] - references.ngrams.lengths
        penalties = np.exp(-(gaps**2) / (2 * _SIGMA**2))
        values = np.add.reduceat(similarity * penalties, references.starts) * _SCALE / ORDERS / references.per_row
        source = "references" if self._corpus is references else f"{self._corpus.row_count}-{self._corpus.digest}"
        notes = (*self._corpus_notes(), *self._length_notes(predictions, gaps, penalties))
        return Measurement({"cider": Statistics.mean(values)}, {"variant": "D", "idf": source}, notes)

    def _corpus_notes(self) -> Iterable[str]:
        rows = self._corpus.row_count
        advice = (
            "Score more images together, or take the weights from a larger corpus: "
            "tellmore score has --document-frequencies, and Python has DocumentFrequencies."
        )
        if rows == 1:
            yield (
                "CIDEr is 0 for a single image, even on an exact match: it weighs each n-gram by how few images "
                f"have it, and here every n-gram is in all of them. {advice}"
            )
        elif rows < _FEW_ROWS:
            yield f"CIDEr's n-gram weights come from only {rows} images, so it is not comparable with others. {advice}"

    def _length_notes(self, predictions: Texts, gaps: np.ndarray, penalties: np.ndarray) -> Iterable[str]:
        references = self._references
        kept = np.maximum.reduceat(penalties, references.starts).mean()
        ours, theirs = predictions.ngrams.lengths.mean(), references.ngrams.lengths.mean()
        if kept < _HEAVY_PENALTY and theirs:
            cause = (
                f"predictions have {ours:.1f} words and references {theirs:.1f}, a length ratio of {ours / theirs:.2f}"
            )
            gap = np.minimum.reduceat(np.abs(gaps), references.starts).mean()
            if abs(ours - theirs) < gap / 2:  # long and short texts cancel out in the ratio
                cause = f"some predictions are too long and others too short, by a mean of {gap:.1f} words"
            yield f"CIDEr's length penalty leaves at most {kept:.0%} of a row's score on average: {cause}."


def _norms(counts: Counts, weights: np.ndarray, texts: int) -> np.ndarray:
    return np.sqrt(np.bincount(counts.text, (counts.count * weights) ** 2, texts))
