from pathlib import Path
from typing import Annotated

import typer

from tellmore.cli import options
from tellmore.cli.data_options import with_data_options
from tellmore.cli.running import is_first_process


@with_data_options
def train(
    recipe: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="relation-transformer, its -small or -tiny twin, or a YAML file.")
    ],
    data: options.Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets best/, last/ and training.json.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, as in epochs=5.")
    ] = None,
    data_dir: options.DataDir = None,
    resume: Annotated[bool, typer.Option("--resume", help="Fail unless there is a checkpoint to continue.")] = False,
    device: options.Device = None,
) -> None:
    """Train a model. Started again, it continues where it stopped."""
    from tellmore import training

    run = training.train(recipe, data, out, data_dir=data_dir, overrides=overrides or (), resume=resume, device=device)
    if is_first_process():
        print(f"{run.checkpoint}: epoch {run.best.epoch}, validation CIDEr {run.best.scores['cider']:.3f}")
