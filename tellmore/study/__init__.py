"""The decoder study, its stages on their own, and the context grid.

Each is imported when it is first used, so that one stage does not wait for the libraries of all the others.
"""

from typing import TYPE_CHECKING

from tellmore.lazy_names import lazy_names

if TYPE_CHECKING:
    from tellmore.study.caching import cache_features
    from tellmore.study.context_grid import Grid, grid, pending_runs
    from tellmore.study.job import Study, study
    from tellmore.study.linking import link_file
    from tellmore.study.writing import Decoding, generate

__all__ = ["Decoding", "Grid", "Study", "cache_features", "generate", "grid", "link_file", "pending_runs", "study"]
__getattr__, __dir__ = lazy_names(
    __name__,
    caching=("cache_features",),
    context_grid=("Grid", "grid", "pending_runs"),
    job=("Study", "study"),
    linking=("link_file",),
    writing=("Decoding", "generate"),
)
