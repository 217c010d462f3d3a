"""A whole grid, from its recipe to its report."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tellmore.grid.design import load_design
from tellmore.grid.material import read_material
from tellmore.grid.prompting import load_prompted
from tellmore.grid.results import grid_results
from tellmore.grid.running import CellRun
from tellmore.records import Data, DataLike
from tellmore.report.grid import grid_summary, render_grid
from tellmore.report.output import Output
from tellmore.runtime.devices import on_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import remembered_revisions
from tellmore.runtime.processes import claim_each, is_first_process, training_alone
from tellmore.runtime.storage import user_path

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Grid:
    """The result of `grid`. `results` is what `results.json` holds."""

    results: dict[str, Any]
    report: Path

    @property
    def summary(self) -> str:
        return grid_summary(self.results)


@remembered_revisions()
def grid(
    recipe: str | Path,
    data: DataLike,
    out: str | Path,
    *,
    data_dir: str | Path | None = None,
    overrides: Sequence[str] = (),
    device: str | None = None,
) -> Grid | None:
    """Trains and scores every cell that `out` lacks, and writes `results.json` and `report.html` there.

    Under `accelerate launch` the processes share out the cells. The first reports, and the others return None.

        grid("concadia-tiny", "concadia", "runs/grid", data_dir="DATA/concadia", overrides=["seeds=[0, 1]"])
    """
    runs = _plan(recipe, Data.of(data, data_dir), out, overrides)
    output = Output(out, Data.of(data).path)
    pending = {run.folder / ".cell.lock": run for run in _unfinished(runs)}
    _log.info("%d of %d cells are finished", len(runs) - len(pending), len(runs))
    with training_alone(), on_device(device):
        _try_models(list(pending.values()))
        claim_each(list(pending), lambda lock: _finish(pending[lock], runs), wait=is_first_process())
    if not is_first_process():
        return None
    results = grid_results(runs[0].design, runs[0].material, runs)
    output.write_results(results)
    return Grid(results, output.write_report(render_grid(results)))


def pending_runs(
    recipe: str | Path,
    data: DataLike,
    out: str | Path,
    *,
    data_dir: str | Path | None = None,
    overrides: Sequence[str] = (),
) -> list[Path]:
    """Checks a grid and its data, and gives the folders of the cells that `grid` would run. It writes none."""
    return [run.folder for run in _unfinished(_plan(recipe, Data.of(data, data_dir), out, overrides))]


def _plan(recipe: str | Path, data: Data, out: str | Path, overrides: Sequence[str]) -> list[CellRun]:
    design = load_design(recipe, overrides)
    material = read_material(design, data)
    return [CellRun(design, material, cell, user_path(out) / "cells") for cell in design.cells()]


def _unfinished(runs: Sequence[CellRun]) -> list[CellRun]:
    pending = [run for run in runs if not run.is_finished()]
    if conflicts := [(run.folder, cause) for run in pending if (cause := run.conflict())]:
        folder, cause = conflicts[0]
        others = f", and {len(conflicts)} cells differ in all" if len(conflicts) > 1 else ""
        raise InputError(f"{folder} was trained with {cause}{others}. Choose another --out, or remove what differs")
    return pending


def _try_models(pending: Sequence[CellRun]) -> None:
    """A model that cannot be had, or cannot take a context, must not show only after days of training the others."""
    with_context_last = sorted(pending, key=lambda run: bool(run.cell.condition.context))
    for name, run in {run.cell.model: run for run in with_context_last}.items():
        column = run.design.models[name]
        first = [max(run.material.of_cell(run.cell), key=lambda item: bool(item.example.context))]
        if column.prompted and first[0].example.regions:
            raise InputError(f"{name} needs images. Give precomputed regions only to the models that take them")
        if column.prompted:
            load_prompted(run.design, run.cell)
        else:
            run.recipe().check(first)


def _finish(run: CellRun, runs: Sequence[CellRun]) -> None:
    if not run.is_finished():
        number = next(place for place, other in enumerate(runs, 1) if other is run)
        _log.info("Cell %d of %d: %s", number, len(runs), run.cell.path.as_posix())
        run.run()
