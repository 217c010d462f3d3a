import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from tellmore.backends.endpoint import CONCURRENCY, TIMEOUT
from tellmore.cli import options
from tellmore.cli.data_options import column, predictions_file, with_data_options
from tellmore.runtime.errors import InputError


@with_data_options
def verify(
    predictions: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="A predictions file, or an image with --text. Default: a demonstration."),
    ] = None,
    text: Annotated[str | None, typer.Option(help="One text to check against the image.")] = None,
    data: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help=f"Has the images of the rows' ids. {options.DATA_HELP}")
    ] = None,
    data_dir: options.DataDir = None,
    prediction_column: Annotated[list[str] | None, column("The predictions' texts. Repeat it for systems.")] = None,
    system_column: Annotated[str | None, column("What tells the predictions' systems apart.")] = None,
    judge: options.Judge = None,
    endpoint: options.EndpointUrl = None,
    concurrency: options.Concurrency = CONCURRENCY,
    request_timeout: options.RequestTimeout = TIMEOUT,
    precision: Annotated[Literal["fp32", "bf16"], typer.Option(help="A local judge's arithmetic.")] = "fp32",
    detector: Annotated[str | None, typer.Option(metavar="NAME", help="An OWL-ViT or OWLv2, for the boxes.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Gets claims.jsonl, results.json and report.html.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each text's claims as JSON Lines.")] = False,
    device: options.Device = None,
) -> None:
    """Say which claims of each text its image bears out."""
    from tellmore import verification

    settings: dict[str, Any] = {
        "judge": judge,
        "detector": detector,
        "out": out,
        "device": device,
        "precision": precision,
    }
    settings["endpoint"] = options.endpoint(endpoint, concurrency, request_timeout)
    if predictions is None:
        if text is not None or data or data_dir or prediction_column or system_column:
            raise InputError("name the file to check: predictions, or an image with --text")
        done = verification.verify_demo(**settings)
    elif text is None:
        file = predictions_file(predictions, prediction_column, system_column)
        done = verification.verify(file, data, data_dir=data_dir, **settings)
    elif data or data_dir or prediction_column or system_column:
        raise InputError("--text checks one image, so it takes no --data, --data-dir or columns")
    else:
        done = verification.verify_text(str(predictions), text, **settings)
    if done and as_json:
        print(*map(json.dumps, done.rows), sep="\n")
    elif done:
        print(done.summary(colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR")))
        if predictions is None:
            print(f"\n{done.results['settings']['demo']}\nNow try your own: tellmore verify photo.jpg --text '...'")
        if done.report:
            print(f"\nReport: {done.report}")
