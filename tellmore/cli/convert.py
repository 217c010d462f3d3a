from pathlib import Path
from typing import Annotated

import typer


def convert(
    weights: Annotated[
        Path, typer.Argument(help="The published weights, as .pth, .bin or .safetensors, or their folder.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the checkpoint.")],
    vocabulary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The JSON with ix_to_word, or OSCAR's vocab.txt.")
    ] = None,
) -> None:
    """Convert a published relation transformer or OSCAR checkpoint into tellmore's format."""
    from tellmore import training

    print(training.convert(weights, out, vocabulary))
