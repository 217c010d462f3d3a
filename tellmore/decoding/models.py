"""The one way to load a model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoImageProcessor, AutoModelForImageTextToText, AutoProcessor, AutoTokenizer, ProcessorMixin

from modeling_relation_transformer import ContextLSTMProcessor, OscarProcessor, RelationTransformerProcessor
from tellmore.decoding.encodings import KeptEncodings
from tellmore.decoding.lstm_writer import LSTMWriter
from tellmore.decoding.oscar_writer import OscarWriter
from tellmore.decoding.prompted_writer import PromptedWriter
from tellmore.decoding.region_writer import RegionWriter
from tellmore.decoding.writer import Writer
from tellmore.errors import InputError, some_of
from tellmore.pretrained import find_device, has_bf16, loading, revision

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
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

    `precision="auto"` is bf16 for a pretrained model on hardware that has it, and fp32 otherwise. With
    `keep_encodings`, what a chat model on a CPU makes of each image is kept in the cache.
    """
    if precision not in ("auto", *_DTYPES):
        raise InputError(f"unknown precision {precision!r}: choose auto, {', '.join(_DTYPES)}")
    name, place = _checkpoint(str(name)), find_device(device)
    with loading(name):
        version = revision(name)
        processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
        if not isinstance(processor, ProcessorMixin):
            processor = _Captioner(AutoImageProcessor.from_pretrained(name), AutoTokenizer.from_pretrained(name))
        ours = next((writer for kind, writer in _WRITERS.items() if isinstance(processor, kind)), None)
        if precision == "auto":
            precision = "bf16" if has_bf16(place) and not ours else "fp32"
        model, found = AutoModelForImageTextToText.from_pretrained(
            name, dtype=_DTYPES[precision], trust_remote_code=False, output_loading_info=True
        )
        model = model.to(place).eval()
        # The library fills these at random. Only an encoder's pooler, which generation never uses, may be absent.
        if missing := sorted(key for key in found["missing_keys"] if ".pooler." not in key):
            raise InputError(f"{name}: the checkpoint lacks the weights {some_of(missing)}")
        if ours and prompt is not None:
            raise InputError(f"{name}: tellmore's own models take no prompt")
        writer = (
            ours(model, processor, max_new_tokens)
            if ours
            else PromptedWriter(model, processor, prompt, sentences, max_new_tokens)
        )
    if keep_encodings and isinstance(writer, PromptedWriter) and place.type == "cpu":
        writer.kept = KeptEncodings(version, model, processor)
    return LoadedModel(name, writer, {"revision": version, "precision": precision, **writer.record()})


def _checkpoint(name: str) -> str:
    folder = Path(name)
    if folder.is_dir() and not (folder / "config.json").is_file():
        if (folder / "best" / "config.json").is_file():
            return str(folder / "best")
        raise InputError(f"{name}: there is no config.json, so this is not a model's folder")
    if folder.is_file():
        raise InputError(f"{name}: a model is a folder or a Hub name. For published weights, see `tellmore convert`")
    if not folder.exists() and (name.startswith((".", "/", "~")) or name.count("/") > 1):
        raise InputError(f"{name}: no such folder")
    return name
