"""The one way to load a model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoImageProcessor, AutoModelForImageTextToText, AutoProcessor, AutoTokenizer, ProcessorMixin

from modeling_relation_transformer import ContextLSTMProcessor, OscarProcessor, RelationTransformerProcessor
from modeling_relation_transformer.completeness import load_complete, require_vocabulary
from modeling_relation_transformer.kernels import has_bf16, packer
from modeling_relation_transformer.packed_weights import PRECISIONS
from tellmore.backends.encodings import KeptEncodings
from tellmore.backends.lstm_writer import LSTMWriter
from tellmore.backends.oscar_writer import OscarWriter
from tellmore.backends.prompted_writer import PromptedWriter
from tellmore.backends.region_writer import RegionWriter
from tellmore.backends.writer import Writer
from tellmore.runtime.devices import find_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import loading, revision
from tellmore.runtime.storage import name_to_load

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_WRITERS: dict[type, Callable[[Any, Any, int | None], Writer]] = {
    RelationTransformerProcessor: RegionWriter,
    ContextLSTMProcessor: LSTMWriter,
    OscarProcessor: OscarWriter,
}


@dataclass(frozen=True)
class LoadedModel:
    """A writer, and `record`: the model's identity and every setting that shapes its texts."""

    name: str
    writer: Writer
    record: dict[str, Any]


class _Captioner(ProcessorMixin):
    """For a model that was saved with an image processor and a tokenizer, but no processor around them."""

    def __init__(self, image_processor: Any, tokenizer: Any) -> None:
        super().__init__(image_processor, tokenizer)


def load_model(
    name: str | Path,
    *,
    prompt: str | None = None,
    sentences: int = 0,
    max_new_tokens: int | None = None,
    precision: str = "auto",
    device: str | None = None,
    keep_encodings: bool = False,
) -> LoadedModel:
    """One of tellmore's checkpoints, a training run's folder, or any `AutoModelForImageTextToText` model.

    tellmore's own models pass `precision` to `for_inference`. Others have no int8, and `auto` is bf16 on hardware that
    has it. With `keep_encodings`, what a chat model on a CPU makes of each image is kept in the cache.
    """
    if precision not in PRECISIONS:
        raise InputError(f"unknown precision {precision!r}: choose {', '.join(PRECISIONS)}")
    name, place = model_source(str(name)), find_device(device)
    if precision == "int8" and packer(precision, place) is None:
        remedy = "this build of torch has no routine for it" if place.type == "cpu" else "add --device cpu"
        raise InputError(f"the precision int8 cannot be had on {place.type}: {remedy}")
    with loading(name):
        version = revision(name)
        processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
        if not isinstance(processor, ProcessorMixin):
            processor = _Captioner(AutoImageProcessor.from_pretrained(name), AutoTokenizer.from_pretrained(name))
        ours = next((writer for kind, writer in _WRITERS.items() if isinstance(processor, kind)), None)
        require_vocabulary(processor.tokenizer)
        if ours:
            if prompt is not None:
                raise InputError(f"{name}: tellmore's own models take no prompt")
            model = _weights(name, torch.float32, place).for_inference(precision)
            precision, writer = model.inference_precision, ours(model, processor, max_new_tokens)
        else:
            if precision == "int8":
                raise InputError(f"{name}: int8 is only for tellmore's own models. Choose auto, fp32 or bf16")
            if precision == "auto":
                precision = "bf16" if has_bf16(place) else "fp32"
            model = _weights(name, torch.bfloat16 if precision == "bf16" else torch.float32, place)
            writer = PromptedWriter(model, processor, prompt, sentences, max_new_tokens)
    if keep_encodings and isinstance(writer, PromptedWriter) and place.type == "cpu":
        writer.kept = KeptEncodings(version, model, processor)
    return LoadedModel(name, writer, {"revision": version, "precision": precision, **writer.record()})


def _weights(name: str, dtype: torch.dtype, place: torch.device) -> Any:
    return load_complete(AutoModelForImageTextToText, name, unused="pooler", dtype=dtype).to(place).eval()


def model_source(name: str) -> str:
    """The folder or Hub name to load. A training run stands for its best checkpoint."""
    folder = Path(name := name_to_load(name))
    if folder.is_dir() and not (folder / "config.json").is_file():
        if (folder / "best" / "config.json").is_file():
            return str(folder / "best")
        raise InputError(f"{name}: there is no config.json, so this is not a model's folder")
    if folder.is_file():
        raise InputError(f"{name}: a model is a folder or a Hub name. For published weights, see `tellmore convert`")
    if not folder.exists() and (name.startswith((".", "/", "~")) or name.count("/") > 1):
        raise InputError(f"{name}: no such folder")
    return name
