import json
from pathlib import Path
from typing import Annotated

import typer

from tellmore.cli import options
from tellmore.grounding.linker_table import DEFAULT_LINKER


def link(
    file: Annotated[Path, typer.Argument(help="Prediction rows that carry their objects or their image.")],
    linker: options.Linker = DEFAULT_LINKER,
    detector: options.Detector = None,
    objects: options.Objects = None,
    vocabulary: options.Vocabulary = None,
    min_object_score: options.MinObjectScore = None,
    embedding_model: options.EmbeddingModel = None,
    device: options.Device = None,
) -> None:
    """Print each text's noun phrases with their objects and boxes, as JSON Lines."""
    from tellmore.study import link_file

    rows = link_file(
        file,
        linker=linker,
        embedding_model=embedding_model,
        device=device,
        detector=detector,
        objects=objects,
        vocabulary=vocabulary,
        min_object_score=min_object_score,
    )
    for row in rows:
        print(json.dumps(row))
