import json
from pathlib import Path
from typing import Annotated

import typer

from tellmore.cli import options


def stats(
    corpus: Annotated[
        str,
        typer.Argument(
            metavar="CORPUS", help="A corpus's folder, a table with two columns of texts, or concadia to download it."
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for results.json, report.html and the classifier.")
    ] = Path("corpus-stats"),
    description_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The descriptions. Default: description or alt.")
    ] = None,
    caption_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The captions. Default: caption.")
    ] = None,
    sentence_model: Annotated[
        str, typer.Option(metavar="NAME|PATH", help="Embeds the texts, for the similarity and the classifier.")
    ] = "sentence-transformers/all-MiniLM-L6-v2",
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed for the intervals and splits.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print results.json, not a summary.")] = False,
    device: options.Device = None,
) -> None:
    """Compare descriptions with captions as the Concadia paper does, and train a classifier of the two."""
    from tellmore.corpus import corpus_statistics
    from tellmore.report.corpus import corpus_summary

    results = corpus_statistics(
        corpus,
        out,
        description_column=description_column,
        caption_column=caption_column,
        sentence_model=sentence_model,
        seed=seed,
        device=device,
    )
    print(json.dumps(results, indent=1) if as_json else f"{corpus_summary(results)}\n\nReport: {out / 'report.html'}")
