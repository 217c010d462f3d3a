from pathlib import Path
from typing import Annotated

import typer

from tellmore.cli.data_options import with_data_options
from tellmore.cli.options import DataDir


@with_data_options
def publish(
    data: Annotated[
        str,
        typer.Argument(metavar="PATH|NAME", help="A checkpoint's or a run's folder, a data set, or a metric's name."),
    ],
    repo: Annotated[str, typer.Argument(help="The repository, as you/name. It is created if need be.")],
    dry_run: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the same files to a new folder, and upload nothing.")
    ] = None,
    private: Annotated[bool, typer.Option("--private", help="Upload only to a private repository.")] = False,
    license: Annotated[str | None, typer.Option(metavar="ID", help="The Hub's licence id, such as mit.")] = None,
    data_dir: DataDir = None,
    images: Annotated[
        bool | None, typer.Option(help="Whether to upload a data set's images. Default: all but ADE20K's.")
    ] = None,
    results: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A study's results.json, for the checkpoint's card.")
    ] = None,
) -> None:
    """Put a checkpoint, a data set or a metric on the Hugging Face Hub, with its card."""
    from tellmore import hub

    published = hub.publish(
        data,
        repo,
        dry_run=dry_run,
        private=private,
        license=license,
        data_dir=data_dir,
        images=images,
        results=results,
    )
    print(published.location)
