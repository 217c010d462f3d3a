import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from tellmore.backends.endpoint import CONCURRENCY, TIMEOUT
from tellmore.cli import options


def describe(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Image files, or folders of them.")],
    purpose: Annotated[
        Literal["description", "caption", "paragraph"],
        typer.Option(help="A description replaces the image, and a caption accompanies it."),
    ] = "description",
    context: Annotated[str | None, typer.Option(metavar="TEXT", help="A caption or paragraph near the images.")] = None,
    model: options.Model = None,
    endpoint: options.EndpointUrl = None,
    concurrency: options.Concurrency = CONCURRENCY,
    request_timeout: options.RequestTimeout = TIMEOUT,
    max_image_size: options.MaxImageSize = None,
    decoders: Annotated[
        str | None,
        typer.Option(
            "--decoders",
            "--decoder",
            metavar="g,b2,...",
            help=f"Default: g, or diverse beams for several candidates. {options.DECODERS_HELP}",
        ),
    ] = None,
    candidates: Annotated[int, typer.Option(min=1, metavar="N", help="Texts from each decoder.")] = 1,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Of the sampling decoders.")] = 0,
    links: Annotated[bool, typer.Option("--links", help="List the object that each noun phrase names.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an HTML page that shows those links on the images.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything as JSON.")] = False,
    prompt: Annotated[str | None, typer.Option(help="Ask this instead, and decode without guidance.")] = None,
    sentences: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Of each text; 0 for any. Default: 1, or 5 for a paragraph.")
    ] = None,
    max_new_tokens: options.MaxNewTokens = None,
    detector: Annotated[str | None, typer.Option(metavar="NAME|PATH", help="For links and steered decoders.")] = None,
    vocabulary: options.Vocabulary = None,
    precision: options.Precision = "auto",
    batch_size: options.BatchSize = None,
    device: options.Device = None,
) -> None:
    """Write a description, a caption or a paragraph for each image."""
    from tellmore import describing

    result = describing.describe(
        images,
        purpose=purpose,
        context=context,
        model=model,
        endpoint=options.endpoint(endpoint, concurrency, request_timeout),
        max_image_size=max_image_size,
        decoders=None if decoders is None else options.names(decoders),
        candidates=candidates,
        seed=seed,
        links=links,
        report=report,
        prompt=prompt,
        sentences=sentences,
        max_new_tokens=max_new_tokens,
        detector=detector,
        vocabulary=vocabulary,
        precision=precision,
        batch_size=batch_size,
        device=device,
    )
    print(json.dumps(result.to_json(), indent=1) if as_json else result)
