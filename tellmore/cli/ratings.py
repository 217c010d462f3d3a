import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tellmore.cli.options import DataDir, Device, Judge, Linker, Synonyms, Vocabulary, names
from tellmore.grounding.linker_table import DEFAULT_LINKER
from tellmore.runtime.errors import InputError

if TYPE_CHECKING:
    from tellmore.ratings import Layout

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Collect human ratings, and analyse them.")

_DATABASE = Path("ratings.sqlite")
_ROLES = (
    "participant, id, image, system, text, context, criterion, rating, unrelated, attention_check, trial_type, passed, "
    "languages, understood, finished or status"
)
_RatingsFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A ratings database, a long or wide table, or a Mechanical Turk batch.")
]
_Column = Annotated[
    list[str] | None,
    typer.Option(metavar="ROLE=NAME", help=f"A column with an unusual name, for {_ROLES}. Repeatable."),
]
_Criteria = Annotated[
    str, typer.Option(metavar="A,B,...", help="The criteria to read. Default: all.", show_default=False)
]
_Raters = Annotated[
    str, typer.Option(metavar="A,B,...", help="Columns that each hold one rater's ratings.", show_default=False)
]
_Exclusions = Annotated[bool, typer.Option(help="Apply Concadia's exclusion rules, where the data allows.")]
_Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _layout(columns: list[str] | None, criteria: str, raters: str) -> "Layout":
    from tellmore.ratings import Layout

    chosen: dict[str, str] = {}
    for pair in columns or ():
        role, equals, name = pair.partition("=")
        if not equals:
            raise InputError(f"--column takes ROLE=NAME, as in participant=worker, not {pair!r}")
        if role in chosen:
            raise InputError(f"--column is given twice for {role!r}: {chosen[role]!r} and {name!r}")
        chosen[role] = name
    return Layout(chosen, names(criteria), names(raters))


def _count(purpose: str) -> typer.models.OptionInfo:
    return typer.Option(min=1, metavar="N", help=purpose)


@app.command()
def serve(
    source: Annotated[
        Path, typer.Argument(metavar="STUDY", help="A study's folder, a predictions file, or a database to continue.")
    ],
    design: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="paragraphs (the default), concadia, or a YAML file.")
    ] = None,
    database: Annotated[
        Path | None, typer.Option("--database", "--db", metavar="FILE", help="Default: ratings.sqlite.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="The examples, for their images and references.")
    ] = None,
    data_dir: DataDir = None,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines connect.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    images: Annotated[int | None, _count("The size of the sample of images.")] = None,
    systems: Annotated[str | None, typer.Option(metavar="N|A,B,...", help="The best N by CIDEr, or names.")] = None,
    ratings_per_item: Annotated[int | None, _count("How many participants rate each text.")] = None,
    trials: Annotated[int | None, _count("Texts for each participant.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="Seeds the sample and the assignments.")] = None,
    completion_code: Annotated[
        str | None, typer.Option(metavar="CODE", help="One code for all, as Prolific needs. Default: one each.")
    ] = None,
) -> None:
    """Serve a rating site, and keep its answers in a database. Options override the design's values."""
    from tellmore import ratings

    given = {
        "images": images,
        "systems": systems if systems is None or systems.isdecimal() else names(systems),
        "ratings_per_item": ratings_per_item,
        "trials": trials,
        "seed": seed,
        "completion_code": completion_code,
    }
    changes = {key: value for key, value in given.items() if value is not None}
    path = ratings.prepare(source, design, database=database, data=data, data_dir=data_dir, **changes)
    ratings.serve(path, host, port, lambda address: print(f"Serving {address} until Ctrl+C", flush=True))


@app.command()
def link(
    database: Annotated[Path, typer.Argument(metavar="DATABASE", help="What `ratings serve` wrote.")],
    participant: Annotated[str, typer.Argument(metavar="ID", help="The participant's id.")],
    site: Annotated[str, typer.Option(metavar="URL", help="The address that raters use.")] = "http://127.0.0.1:8000/",
) -> None:
    """Print a participant's personal link, which continues their run in any browser."""
    from tellmore.ratings import participant_link

    print(participant_link(database, participant, site))


@app.command()
def export(
    database: Annotated[Path, typer.Argument(metavar="DATABASE", help="What `ratings serve` wrote.")] = _DATABASE,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A .csv or .jsonl file. Default: print.")] = None,
    format: Annotated[Literal["csv", "jsonl"] | None, typer.Option(help="Default: by the suffix, or csv.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
) -> None:
    """Write every answer as CSV or JSON Lines, one row a trial."""
    from tellmore.ratings import export_ratings

    text = export_ratings(database, out, format, force)
    if out is None:
        typer.echo(text.encode(), nl=False)


@app.command()
def analyze(
    source: _RatingsFile = _DATABASE,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the page, the figure and the numbers.")] = Path(
        "tellmore-ratings"
    ),
    column: _Column = None,
    criteria: _Criteria = "",
    raters: _Raters = "",
    exclusions: _Exclusions = True,
    hypothesis: Annotated[
        list[str] | None,
        typer.Option(metavar="CRITERION,HIGHER,LOWER", help="That one system is rated above another. Repeatable."),
    ] = None,
    regression: Annotated[
        bool | None,
        typer.Option("--regression/--no-regression", help="Default: if there are hypotheses and the bayes extra."),
    ] = None,
    resample: Annotated[
        Literal["both", "participants", "images", "ratings"], typer.Option(help="What the bootstrap draws.")
    ] = "both",
    seed: Annotated[int, typer.Option(min=0, max=2**32, metavar="N", help="Seeds the bootstrap and the sampler.")] = 0,
    as_json: _Json = False,
) -> None:
    """Report means, agreement and other answers, with Concadia's exclusions, Figure 4 and regression."""
    from tellmore import ratings

    result = ratings.analyze(
        source,
        _layout(column, criteria, raters),
        hypotheses=[
            ratings.Hypothesis.parse(text, f"test {number}") for number, text in enumerate(hypothesis or (), 1)
        ],
        regression=regression,
        exclude=exclusions,
        resample=resample,
        seed=seed,
    )
    page = ratings.write_analysis(result, out)
    print(json.dumps(result.to_json(), indent=1) if as_json else f"{ratings.render(result)}\n\nReport: {page}")


@app.command()
def correlate(
    source: _RatingsFile,
    metrics: Annotated[
        str, typer.Option(metavar="A,B,...", help="Those of `tellmore score`, or grounded ones such as object_recall.")
    ] = "bleu,meteor,rouge_l,cider,wmd",
    per_rating: Annotated[bool, typer.Option("--per-rating", help="Do not average a text's ratings.")] = False,
    references: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="As for `tellmore score`, if the rows carry none.")
    ] = None,
    image_dir: Annotated[Path | None, typer.Option(metavar="DIR", help="Where image paths start.")] = None,
    column: _Column = None,
    criteria: _Criteria = "",
    raters: _Raters = "",
    exclusions: _Exclusions = True,
    tokenizer: Annotated[Literal["ptb", "none"], typer.Option(help="none keeps case and splits at spaces.")] = "ptb",
    word_vectors: Annotated[Path | None, typer.Option(metavar="FILE", help="word2vec or GloVe, for wmd.")] = None,
    synonyms: Synonyms = None,
    judge: Judge = None,
    sentence_model: Annotated[str | None, typer.Option(metavar="NAME|PATH", help="For embedding_similarity.")] = None,
    clip_model: Annotated[str | None, typer.Option(metavar="NAME|PATH", help="For the CLIP scores.")] = None,
    linker: Linker = DEFAULT_LINKER,
    detector: Annotated[
        str | None, typer.Option(metavar="NAME", help="Finds objects where the rows have none. Default: DETR.")
    ] = None,
    vocabulary: Vocabulary = None,
    classifier: Annotated[str | None, typer.Option(metavar="NAME|PATH", help="For text_purpose.")] = None,
    device: Device = None,
    as_json: _Json = False,
) -> None:
    """Correlate metrics with human ratings, for each system and criterion."""
    from tellmore import ratings

    result = ratings.correlate(
        source,
        names(metrics.lower()),
        _layout(column, criteria, raters),
        per_rating=per_rating,
        references=references or (),
        image_dir=image_dir,
        exclude=exclusions,
        options=ratings.MetricOptions(
            tokenizer,
            word_vectors,
            sentence_model,
            clip_model,
            linker,
            detector,
            classifier,
            device,
            vocabulary=vocabulary,
            synonyms=synonyms,
            judge=judge,
        ),
    )
    print(json.dumps(result.to_json(), indent=1) if as_json else ratings.render(result))
