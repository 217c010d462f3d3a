from typing import Annotated

import typer

from tellmore.cli import options
from tellmore.cli.data_options import with_data_options


@with_data_options
def features(
    data: options.Data,
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe: regions.grid=4.")
    ] = None,
    data_dir: options.DataDir = None,
    recipe: Annotated[str, typer.Option(metavar="NAME|FILE", help="The training recipe.")] = "relation-transformer",
    split: Annotated[str, typer.Option(help="The split to use.")] = "all",
    limit: options.Limit = None,
    device: options.Device = None,
) -> None:
    """Find regions and cache their features ahead of training."""
    from tellmore.study import cache_features

    done = cache_features(
        data, data_dir=data_dir, split=split, limit=limit, recipe=recipe, overrides=overrides or (), device=device
    )
    print(f"{done.images} images with {done.regions} regions are cached in {done.folder}; {len(done.skipped)} skipped")
