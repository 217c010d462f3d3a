"""The decoder study, its stages on their own, and the context grid."""

from tellmore.study.context_grid import Grid, grid, pending_runs
from tellmore.study.job import Study, study
from tellmore.study.linking import link_file
from tellmore.study.stages import cache_features
from tellmore.study.writing import Decoding, generate

__all__ = ["Decoding", "Grid", "Study", "cache_features", "generate", "grid", "link_file", "pending_runs", "study"]
