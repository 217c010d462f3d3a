"""The decoder study, and its stages on their own."""

from tellmore.study.job import Study, study
from tellmore.study.linking import link_file
from tellmore.study.stages import cache_features
from tellmore.study.writing import Decoding, generate

__all__ = ["Decoding", "Study", "cache_features", "generate", "link_file", "study"]
