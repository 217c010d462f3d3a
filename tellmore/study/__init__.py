"""The decoder study, its stages on their own, and the context grid.

Each is imported when it is first used, so that one stage does not wait for the libraries of all the others.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tellmore.study.context_grid import Grid, grid, pending_runs
    from tellmore.study.job import Study, study
    from tellmore.study.linking import link_file
    from tellmore.study.stages import cache_features
    from tellmore.study.writing import Decoding, generate

__all__ = ["Decoding", "Grid", "Study", "cache_features", "generate", "grid", "link_file", "pending_runs", "study"]
_MODULES = {
    **dict.fromkeys(("Grid", "grid", "pending_runs"), "context_grid"),
    **dict.fromkeys(("Study", "study"), "job"),
    **dict.fromkeys(("Decoding", "generate"), "writing"),
    "link_file": "linking",
    "cache_features": "stages",
}


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
