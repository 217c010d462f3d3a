from pathlib import Path
from typing import Annotated

import typer


def convert(
    weights: Annotated[Path, typer.Argument(help="The published weights, as .pth or .safetensors.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the checkpoint.")],
    vocabulary: Annotated[Path | None, typer.Option(metavar="JSON", help="The file that holds ix_to_word.")] = None,
) -> None:
    """Turn a published relation transformer checkpoint into one of ours."""
    from tellmore import training

    print(training.convert(weights, out, vocabulary))
