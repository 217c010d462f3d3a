"""How much closer an image's own description and caption are than those of two images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import ks_2samp

from tellmore.corpus.statistics.estimates import Distribution
from tellmore.scoring.significance import derangement


@dataclass(frozen=True)
class Contrast:
    """With the two-sample Kolmogorov-Smirnov test. A p-value too small for a float is 0."""

    matched: Distribution
    shuffled: Distribution
    ks_statistic: float
    ks_p: float

    @classmethod
    def of(cls, matched: np.ndarray, shuffled: np.ndarray, limits: tuple[float, float], seed: int) -> "Contrast":
        test = ks_2samp(matched, shuffled)
        own, other = (Distribution.of(values, limits, seed) for values in (matched, shuffled))
        return cls(own, other, float(test.statistic), float(test.pvalue))


def cosine_contrast(descriptions: np.ndarray, captions: np.ndarray, seed: int) -> Contrast:
    """Of unit vectors."""
    others = captions[derangement(len(captions))]
    matched, shuffled = (np.einsum("nd,nd->n", descriptions, some) for some in (captions, others))
    lowest = min(0.0, float(np.floor(4 * min(matched.min(), shuffled.min())) / 4))
    return Contrast.of(matched, shuffled, (lowest, 1.0), seed)


def jaccard_contrast(
    descriptions: Sequence[str], captions: Sequence[str], tokens: Callable[[str], list[str]], seed: int
) -> Contrast:
    def distance(description: str, caption: str) -> float:
        first, second = set(tokens(description)), set(tokens(caption))
        return len(first ^ second) / (len(first | second) or 1)

    others = [captions[at] for at in derangement(len(captions))]
    matched, shuffled = (np.array(list(map(distance, descriptions, some))) for some in (captions, others))
    return Contrast.of(matched, shuffled, (0.0, 1.0), seed)
