import json
from pathlib import Path
from typing import Annotated

import typer

from tellmore.backends.endpoint import Endpoint
from tellmore.cli import options
from tellmore.cli.data_options import with_data_options


@with_data_options
def grid(
    recipe: Annotated[str, typer.Option(metavar="NAME|FILE", help="concadia, concadia-tiny, or a grid's YAML file.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for cells/, results.json and report.html.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, as in seeds=[0].")
    ] = None,
    data: Annotated[
        str, typer.Option(metavar="NAME|PATH", help="Concadia's layout, or a table with description and caption.")
    ] = "concadia",
    data_dir: options.DataDir = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the recipe and the data, and list the unfinished cells.")
    ] = False,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="A server for the prompted models.")] = None,
    device: options.Device = None,
) -> None:
    """Train and score models by target, context and seed. Finished cells are skipped."""
    from tellmore import study

    overrides = [*(overrides or ()), *([] if endpoint is None else [f"endpoint={json.dumps(Endpoint(endpoint).url)}"])]
    if dry_run:
        for folder in study.pending_runs(recipe, data, out, data_dir=data_dir, overrides=overrides):
            print(folder)
    elif done := study.grid(recipe, data, out, data_dir=data_dir, overrides=overrides, device=device):
        print(f"{done.summary}\n\n{done.report}")
