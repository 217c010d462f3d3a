"""ROUGE-L (Lin 2004), as the COCO caption evaluation computes it: beta 1.2, the best precision and the best recall."""

import numpy as np
from rapidfuzz.distance import LCSseq

from tellmore.scoring.measurement import Measurement, Statistics, divide
from tellmore.scoring.texts import References, Texts

_BETA = 1.2


def rouge_l(predictions: Texts, references: References) -> Measurement:
    texts = predictions.tokenized
    # Unlike its BLEU and CIDEr, COCO's ROUGE splits at single spaces only: two in a row make an empty word.
    common = np.array(
        [
            LCSseq.similarity(texts[row].split(" "), reference.split(" ")) if texts[row].strip() else 0
            for row, reference in zip(references.row.tolist(), references.tokenized, strict=True)
        ]
    )
    precision = np.maximum.reduceat(common, references.starts) / _lengths(predictions)
    recall = np.maximum.reduceat(common / _lengths(references), references.starts)
    values = divide((1 + _BETA**2) * precision * recall, recall + _BETA**2 * precision)
    return Measurement({"rouge_l": Statistics.mean(values)}, {"beta": _BETA})


def _lengths(texts: Texts) -> np.ndarray:
    return np.array([text.count(" ") + 1 for text in texts.tokenized])
