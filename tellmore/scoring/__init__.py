"""Text metrics, with signatures, intervals and paired tests. torch is imported only by a metric that needs it."""

from tellmore.scoring.cider import DocumentFrequencies
from tellmore.scoring.scorer import DEFAULT_METRICS, METRICS, Scorer
from tellmore.scoring.scores import Scores, average
from tellmore.scoring.significance import Comparison, compare, intervals

__all__ = [
    "DEFAULT_METRICS",
    "METRICS",
    "Comparison",
    "DocumentFrequencies",
    "Scorer",
    "Scores",
    "average",
    "compare",
    "intervals",
]
