"""Computes METEOR's score from the alignments of predictions with their references."""

import numpy as np

from tellmore.runtime.progress import progress
from tellmore.scoring.measurement import MANY_ROWS, Measurement, Statistics, divide
from tellmore.scoring.meteor.alignment import align, count_chunks
from tellmore.scoring.meteor.language import english
from tellmore.scoring.meteor.matching import EXACT, Analyzer, Match, Matcher, Segment, Word
from tellmore.scoring.meteor.paraphrases import paraphrase_table
from tellmore.scoring.texts import References, Texts

# The parameters of METEOR 1.5 for English, under the paper's names.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_MATCHER_WEIGHTS = (1.0, 0.6, 0.8, 0.6)


class Meteor:
    """METEOR 1.5 against fixed references.

    Each row counts with its best reference, and the corpus score comes from the rows' summed counts.
    """

    def __init__(self, references: References) -> None:
        self._references = references
        self._analyzer = Analyzer(english(), paraphrase_table())
        self._segments = self._analyzer.segments(references.tokenized)

    def __call__(self, predictions: Texts) -> Measurement:
        """Scores one system's predictions, which have one text for each row of the references."""
        segments = self._analyzer.segments(predictions.tokenized)
        links = self._analyzer.links(self._segments, segments), self._analyzer.links(segments, self._segments)
        counts = []
        with progress("METEOR", len(segments), show=len(segments) > MANY_ROWS) as advance:
            for prediction, references in zip(segments, self._references.by_row(self._segments), strict=True):
                matcher = Matcher(prediction, *links)
                counts += [_counts(prediction, text, _alignment(prediction, text, matcher)) for text in references]
                advance(1)
        table = np.array(counts, np.float64)
        best = np.lexsort((-_score(table), self._references.row))[self._references.starts]
        settings = {"version": "1.5", "norm": "yes", "matchers": "exact+stem+synonym+paraphrase"}
        return Measurement({"meteor": Statistics(table[best], _score)}, settings)


def _alignment(prediction: Segment, reference: Segment, matcher: Matcher) -> list[Match]:
    if prediction.words == reference.words:
        return [(place, 1, place, 1, EXACT) for place in range(len(reference.words))]
    return align(matcher.candidates(reference), len(prediction.words))


def _counts(prediction: Segment, reference: Segment, matches: list[Match]) -> tuple[float, ...]:
    """Weighted matches and weighted length of the prediction, the same of the reference, chunks, and matched words."""
    in_prediction = in_reference = 0.0
    matched = 0
    for start, length, place, size, matcher in matches:
        in_prediction += _MATCHER_WEIGHTS[matcher] * _weight(prediction.words[place : place + size])
        in_reference += _MATCHER_WEIGHTS[matcher] * _weight(reference.words[start : start + length])
        matched += length + size
    chunks = count_chunks(matches)
    if chunks == 1 and matched == len(prediction.words) + len(reference.words):
        chunks = 0  # a whole text in one piece is not fragmented
    return in_prediction, _weight(prediction.words), in_reference, _weight(reference.words), chunks, matched / 2


def _weight(words: list[Word]) -> float:
    return sum([1 - _DELTA if word.is_function else _DELTA for word in words])


def _score(sums: np.ndarray) -> np.ndarray:
    precision, recall, fragmentation = (divide(sums[..., column], sums[..., column + 1]) for column in (0, 2, 4))
    mean = divide(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    return mean * (1 - _GAMMA * np.maximum(fragmentation, 0) ** _BETA)
