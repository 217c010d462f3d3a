"""Text metrics, with signatures, intervals and paired tests. torch is imported only by a metric that needs it."""

from tellmore.records.data import Columns
from tellmore.scoring.cider import DocumentFrequencies
from tellmore.scoring.files import FileScores, score_files
from tellmore.scoring.ptb import tokenize
from tellmore.scoring.scorer import DEFAULT_METRICS, METRICS, Scorer
from tellmore.scoring.scores import Scores, average
from tellmore.scoring.significance import Comparison, compare, intervals
from tellmore.scoring.tables import render

__all__ = [
    "DEFAULT_METRICS",
    "METRICS",
    "Columns",
    "Comparison",
    "DocumentFrequencies",
    "FileScores",
    "Scorer",
    "Scores",
    "average",
    "compare",
    "intervals",
    "render",
    "score_files",
    "tokenize",
]
