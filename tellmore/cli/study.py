from pathlib import Path
from typing import Annotated, Literal

import typer

from tellmore.backends.endpoint import CONCURRENCY, TIMEOUT
from tellmore.cli import options
from tellmore.cli.data_options import column, predictions_file, with_data_options
from tellmore.grounding.linker_table import DEFAULT_LINKER
from tellmore.scoring.catalogue import metric_names

_METRICS_HELP = f"Any of {', '.join(metric_names(without=['linker', 'classifier']))}. Default: the paper's Table 1."


@with_data_options
def study(
    data: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help=f"{options.DATA_HELP} Default: a synthetic sample.")
    ] = None,
    data_dir: options.DataDir = None,
    model: options.Models = None,
    endpoint: options.EndpointUrl = None,
    concurrency: options.Concurrency = CONCURRENCY,
    request_timeout: options.RequestTimeout = TIMEOUT,
    max_image_size: options.MaxImageSize = None,
    predictions: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Texts to study, in place of a model. Repeatable.")
    ] = None,
    prediction_column: Annotated[list[str] | None, column("The predictions' texts. Repeat it for systems.")] = None,
    system_column: Annotated[str | None, column("What tells the predictions' systems apart.")] = None,
    decoders: options.Decoders = None,
    linker: options.Linker = DEFAULT_LINKER,
    verify: Annotated[bool, typer.Option("--verify", help="Check each claim against its image.")] = False,
    judge: options.Judge = None,
    judge_endpoint: Annotated[str | None, typer.Option(metavar="URL", help="A server that has the judge.")] = None,
    split: options.Split = None,
    limit: options.Limit = None,
    seeds: options.Seeds = "0",
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the report and its files.")] = Path("tellmore-study"),
    metrics: Annotated[str | None, typer.Option(metavar="a,b", help=_METRICS_HELP)] = None,
    tokenizer: Annotated[Literal["ptb", "none"], typer.Option(help="none keeps case and splits at spaces.")] = "ptb",
    word_vectors: Annotated[Path | None, typer.Option(metavar="FILE", help="word2vec or GloVe, for wmd.")] = None,
    synonyms: options.Synonyms = None,
    plain: Annotated[bool, typer.Option("--plain", help="Judge texts without their reasoning and Markdown.")] = False,
    detector: options.Detector = None,
    objects: options.Objects = None,
    vocabulary: options.Vocabulary = None,
    min_object_score: options.MinObjectScore = None,
    order_corpus: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|PATH", help="Data to learn sentence order from. Default: the train split of --data."
        ),
    ] = None,
    embedding_model: options.EmbeddingModel = None,
    examples: Annotated[int, typer.Option(min=0, metavar="N", help="Images shown in the report.")] = 12,
    prompt: options.Prompts = None,
    sentences: options.Sentences = None,
    max_new_tokens: options.MaxNewTokens = None,
    precision: options.Precision = "auto",
    batch_size: options.BatchSize = None,
    device: options.Device = None,
) -> None:
    """Compare models, prompts and decoders, and report their scores and discourse."""
    from tellmore.report import summary
    from tellmore.study import decoder_study as job

    done = job.study(
        data,
        model=model,
        endpoint=options.endpoint(endpoint, concurrency, request_timeout),
        predictions=predictions_file(predictions, prediction_column, system_column),
        out=out,
        data_dir=data_dir,
        split=split,
        limit=limit,
        decoding=options.decoding(
            decoders, seeds, prompt, sentences, max_new_tokens, precision, batch_size, max_image_size
        ),
        metrics=job.METRICS if metrics is None else options.names(metrics.lower()),
        tokenizer=tokenizer,
        word_vectors=word_vectors,
        plain=plain,
        linker=linker,
        verify=verify,
        judge=judge,
        judge_endpoint=options.endpoint(judge_endpoint, concurrency, request_timeout),
        synonyms=synonyms,
        embedding_model=embedding_model,
        detector=detector,
        objects=objects,
        vocabulary=vocabulary,
        min_object_score=min_object_score,
        order_corpus=order_corpus,
        examples=examples,
        device=device,
    )
    if done:
        print(f"{summary(done.results)}\n\nReport: {done.report}")
