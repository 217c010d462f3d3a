"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tellmore.backends.endpoint import KEY_VARIABLE, Endpoint
from tellmore.backends.interface import IMAGE_SIZE
from tellmore.backends.models import backend_forms
from tellmore.decoding.decoders import decoder_forms
from tellmore.grounding.linker_table import LINKERS
from tellmore.runtime.errors import InputError

if TYPE_CHECKING:
    from tellmore.study import Decoding


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


DATA_HELP = (
    "A folder of images; JSON Lines, JSON, CSV, TSV or Parquet; COCO, Karpathy, Stanford or Flickr captions; "
    "concadia, tell_me_more or any data set on the Hub."
)
DECODERS_HELP = f"Choose from {decoder_forms()}."

Data = Annotated[str, typer.Option(metavar="NAME|PATH", help=DATA_HELP)]
DataDir = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder of a named data set, or of its images.")]
Synonyms = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The authors' synonyms.txt, for chair. Default: our own words.")
]
Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:1, mps and so on. Found by itself if not given.")]
Model = Annotated[str | None, typer.Option(metavar="NAME|PATH", help=f"The model: {backend_forms()}.")]
Models = Annotated[
    list[str] | None, typer.Option(metavar="NAME|PATH", help=f"The model: {backend_forms()}. Repeat it to compare.")
]
EndpointUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help=f"An OpenAI-compatible server that has the model. The key is in {KEY_VARIABLE}."),
]
Concurrency = Annotated[int, typer.Option(metavar="N", help="The most requests open at a server at once.")]
RequestTimeout = Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for a server's answer.")]
MaxImageSize = Annotated[
    int | None,
    typer.Option(
        metavar="PIXELS", help=f"The longest side of a model's images. Default: {IMAGE_SIZE}, where size adds to cost."
    ),
]
Split = Annotated[str | None, typer.Option(help="The split to use, or all. Default: test, or what the model held out.")]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Use only the first N usable rows.")]
Decoders = Annotated[
    str | None,
    typer.Option(
        metavar="g,b2,...",
        help=f"Default: those of the paper's 11 that the model can run. {DECODERS_HELP}",
    ),
]
Seeds = Annotated[str, typer.Option(metavar="0,1,...", help="Each sampling decoder runs once for each seed.")]
Prompts = Annotated[list[str] | None, typer.Option(help="What a pretrained model is asked. Repeat it to compare.")]
Sentences = Annotated[
    int | None,
    typer.Option(
        min=0, metavar="N", help="Sentences that a chat model must write; 0 for any. Default: as the references."
    ),
]
MaxNewTokens = Annotated[int | None, typer.Option(min=1, metavar="N", help="The most tokens that a text may have.")]
Precision = Annotated[
    str,
    typer.Option(metavar="auto|fp32|bf16|int8", help="The precision of the arithmetic. int8 is for a CPU."),
]
BatchSize = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Images decoded at once. Default: 16, or 64 for our models.")
]
_LINKER_HELP = "; ".join(
    f"{name} {entry.summary} (needs {' and '.join(entry.needs)})" for name, entry in LINKERS.items()
)
Linker = Annotated[str, typer.Option(metavar="|".join(LINKERS), help=f"How phrases get boxes: {_LINKER_HELP}.")]
Judge = Annotated[
    str | None, typer.Option(metavar="NAME|PATH", help="The chat model that judges claims. Default: SmolVLM-500M.")
]
Detector = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|none", help="Finds objects where the data has none. Default: DETR, or OWL-ViT for --linker open."
    ),
]
Objects = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="COCO instances, ADE20K annotations, or a VinVL or LXMERT file of objects."),
]
Vocabulary = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Labels, one a line: what a zero-shot detector seeks, or the objects may have."),
]
MinObjectScore = Annotated[
    float | None, typer.Option(min=0, max=1, metavar="X", help="Objects below it count as absent. Default: 0.4.")
]
EmbeddingModel = Annotated[str | None, typer.Option(metavar="NAME|PATH", help="The linker's sentence transformer.")]


def endpoint(url: str | None, concurrency: int, timeout: float) -> Endpoint | None:
    return None if url is None else Endpoint(url, concurrency, timeout)


def decoding(
    decoders: str | None,
    seeds: str,
    prompts: list[str] | None,
    sentences: int | None,
    max_new_tokens: int | None,
    precision: str,
    batch_size: int | None,
    max_image_size: int | None,
) -> "Decoding":
    from tellmore.study import Decoding

    try:
        numbers = tuple(int(seed) for seed in names(seeds))
    except ValueError as error:
        raise InputError(f"--seeds takes whole numbers with commas between them, not {seeds!r}") from error
    return Decoding(
        decoders=Decoding.decoders if decoders is None else names(decoders),
        seeds=numbers,
        prompt=prompts or None,
        sentences=sentences,
        max_new_tokens=max_new_tokens,
        precision=precision,
        batch_size=batch_size,
        max_image_size=max_image_size,
    )
