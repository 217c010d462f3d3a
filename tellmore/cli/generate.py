from pathlib import Path
from typing import Annotated

import typer

from tellmore.backends.endpoint import CONCURRENCY, TIMEOUT
from tellmore.cli import options
from tellmore.cli.data_options import with_data_options


@with_data_options
def generate(
    data: options.Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for predictions.jsonl.")],
    data_dir: options.DataDir = None,
    model: options.Models = None,
    endpoint: options.EndpointUrl = None,
    concurrency: options.Concurrency = CONCURRENCY,
    request_timeout: options.RequestTimeout = TIMEOUT,
    max_image_size: options.MaxImageSize = None,
    decoders: options.Decoders = None,
    split: options.Split = None,
    limit: options.Limit = None,
    seeds: options.Seeds = "0",
    prompt: options.Prompts = None,
    sentences: options.Sentences = None,
    max_new_tokens: options.MaxNewTokens = None,
    precision: options.Precision = "auto",
    batch_size: options.BatchSize = None,
    device: options.Device = None,
) -> None:
    """Generate texts with each decoder, without scoring them."""
    from tellmore import study

    decoding = options.decoding(
        decoders, seeds, prompt, sentences, max_new_tokens, precision, batch_size, max_image_size
    )
    print(
        study.generate(
            data,
            out,
            model=model,
            endpoint=options.endpoint(endpoint, concurrency, request_timeout),
            data_dir=data_dir,
            split=split,
            limit=limit,
            decoding=decoding,
            device=device,
        )
    )
