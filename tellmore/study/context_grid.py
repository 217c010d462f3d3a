"""The earlier address of `tellmore.grid`."""

from tellmore.grid import Grid, grid, pending_runs

__all__ = ["Grid", "grid", "pending_runs"]
