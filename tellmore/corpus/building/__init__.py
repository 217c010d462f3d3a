"""A Concadia-style corpus from saved pages, or from Wikipedia's API."""

from tellmore.corpus.building.build import build_corpus
from tellmore.corpus.building.results import BuiltCorpus

__all__ = ["BuiltCorpus", "build_corpus"]
