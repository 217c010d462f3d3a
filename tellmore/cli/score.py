from pathlib import Path
from typing import Annotated, Literal

import typer

from tellmore import scoring
from tellmore.cli.data_options import column
from tellmore.cli.options import Device, Judge, Synonyms, names
from tellmore.runtime.errors import InputError
from tellmore.scoring.catalogue import DEFAULT_METRICS, metric_names

_DEFAULT_METRICS = ",".join(DEFAULT_METRICS)
_METRICS_HELP = f"Any of {', '.join(metric_names(without=['linker']))}."


def score(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Predictions: JSON Lines, COCO results, a table, or one text a line."),
    ],
    references: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="In the same formats, or any data that train reads. Repeatable."),
    ] = None,
    prediction_column: Annotated[list[str] | None, column("Repeat it to compare columns as systems.")] = None,
    reference_column: Annotated[list[str] | None, column("Repeat it for several references.")] = None,
    id_column: Annotated[str | None, column("The id that matches a prediction with its references.")] = None,
    system_column: Annotated[str | None, column("The name of each row's system.")] = None,
    context_column: Annotated[str | None, column("The context, for the metric copied.")] = None,
    image_column: Annotated[str | None, column("The images, for faithfulness and the CLIP scores.")] = None,
    metrics: Annotated[str, typer.Option(metavar="A,B,...", help=_METRICS_HELP)] = _DEFAULT_METRICS,
    tokenizer: Annotated[Literal["ptb", "none"], typer.Option(help="none keeps case and splits at spaces.")] = "ptb",
    plain: Annotated[
        bool, typer.Option("--plain", help="Score the answers without reasoning blocks and Markdown.")
    ] = False,
    format: Annotated[
        Literal["table", "json", "markdown", "latex"], typer.Option(help="The output's format.")
    ] = "table",
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    per_row: Annotated[Path | None, typer.Option(metavar="FILE", help="Write each row's scores as JSON Lines.")] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed of the intervals and tests.")] = 0,
    document_frequencies: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A larger file of references, for CIDEr's weights.")
    ] = None,
    word_vectors: Annotated[Path | None, typer.Option(metavar="FILE", help="word2vec or GloVe, for wmd.")] = None,
    sentence_model: Annotated[
        str, typer.Option(metavar="NAME|PATH", help="For embedding_similarity and claim_f1.")
    ] = "sentence-transformers/all-MiniLM-L6-v2",
    clip_model: Annotated[
        str, typer.Option(metavar="NAME|PATH", help="For the CLIP scores.")
    ] = "openai/clip-vit-base-patch32",
    long_texts: Annotated[
        Literal["split", "truncate"], typer.Option(help="What happens to a text that CLIP cannot read whole.")
    ] = "split",
    classifier: Annotated[str | None, typer.Option(metavar="NAME|PATH", help="For text_purpose.")] = None,
    objects: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="COCO instances: with the references, the true labels for chair."),
    ] = None,
    synonyms: Synonyms = None,
    judge: Judge = None,
    image_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder that image paths are relative to.")
    ] = None,
    device: Device = None,
) -> None:
    """Score texts against references, with intervals and tests between systems."""
    if as_json and format != "json" and getattr(context.get_parameter_source("format"), "name", None) != "DEFAULT":
        raise InputError(f"--json and --format {format} contradict each other. Give one of them")

    result = scoring.score_files(
        files,
        references or (),
        metrics=names(metrics.lower()),
        tokenizer=tokenizer,
        columns=scoring.Columns(
            prediction_column or (), reference_column or (), id_column, system_column, context_column, image_column
        ),
        image_dir=image_dir,
        document_frequencies=document_frequencies,
        per_row=per_row,
        seed=seed,
        word_vectors=word_vectors,
        sentence_model=sentence_model,
        clip_model=clip_model,
        long_texts=long_texts,
        classifier=classifier,
        objects=objects,
        synonyms=synonyms,
        judge=judge,
        plain=plain,
        device=device,
    )
    print(scoring.render(result, "json" if as_json else format))
