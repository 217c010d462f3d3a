"""Concadia's context experiment: models by target by context by seed."""

from tellmore.grid.experiment import Grid, grid, pending_runs

__all__ = ["Grid", "grid", "pending_runs"]
