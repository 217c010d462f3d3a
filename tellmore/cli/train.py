from pathlib import Path
from typing import Annotated

import typer

from tellmore.cli import options
from tellmore.cli.data_options import with_data_options
from tellmore.runtime.errors import InputError
from tellmore.runtime.processes import is_first_process


@with_data_options
def train(
    recipe: Annotated[
        str,
        typer.Option(metavar="NAME|FILE", help="A shipped recipe, such as relation-transformer-small, or a YAML file."),
    ],
    data: options.Data,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for best/, last/, training.json and curves.png.")
    ],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, as in epochs=5.")
    ] = None,
    data_dir: options.DataDir = None,
    resume: Annotated[bool, typer.Option("--resume", help="Fail unless there is a checkpoint to continue.")] = False,
    device: options.Device = None,
    tracker: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An experiment tracker, such as tensorboard. Repeatable.")
    ] = None,
    push_to_hub: Annotated[str | None, typer.Option(metavar="REPO", help="Upload best/ when training ends.")] = None,
    private: Annotated[bool, typer.Option("--private", help="Upload only to a private repository.")] = False,
) -> None:
    """Train a model. Started again, it continues where it stopped."""
    from tellmore import training

    if private and push_to_hub is None:
        raise InputError("--private needs --push-to-hub")
    if push_to_hub is not None and is_first_process():
        from tellmore import hub

        hub.reserve(push_to_hub, private=private)
    changes, trackers = overrides or (), tracker or ()
    run = training.train(
        recipe, data, out, data_dir=data_dir, overrides=changes, resume=resume, device=device, trackers=trackers
    )
    if is_first_process():
        print(f"{run.checkpoint}: epoch {run.best.epoch}, validation CIDEr {run.best.scores['cider']:.3f}", flush=True)
        if push_to_hub is not None:
            print(hub.publish(run.checkpoint, push_to_hub, private=private).location)
