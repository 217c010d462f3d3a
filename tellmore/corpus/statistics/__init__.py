"""The analyses of the Concadia paper, for any corpus of descriptions and captions."""

from tellmore.corpus.statistics.analysis import corpus_statistics

__all__ = ["corpus_statistics"]
