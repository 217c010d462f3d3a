"""CLIPScore and RefCLIPScore (Hessel et al. 2021), from any model that embeds images and texts in one space."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tellmore.records.types import Text
from tellmore.runtime import pretrained
from tellmore.runtime.devices import find_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import name_to_load, user_path
from tellmore.scoring.measurement import Measurement, Statistics, divide
from tellmore.scoring.texts import References, Texts

DEFAULT_CLIP = "openai/clip-vit-base-patch32"
LONG_TEXTS = ("split", "truncate")
_PROMPT = "A photo depicts "
_SCALE = 2.5
_BATCH = 32
_WORD = re.compile(r"\S+")


class ImageTextEncoder:
    """A transformers model with `get_image_features` and `get_text_features`: CLIP, SigLIP and their like."""

    def __init__(self, name: str, device: str | None) -> None:
        from transformers import AutoModel, AutoProcessor

        from modeling_relation_transformer.completeness import load_complete, require_vocabulary

        self._device, source = find_device(device), name_to_load(name)
        with pretrained.loading(source, "CLIP-like model"):
            self._model = load_complete(AutoModel, source).to(self._device).eval()
            if not all(hasattr(self._model, f"get_{side}_features") for side in ("image", "text")):
                raise InputError(f"{name}: a {type(self._model).__name__} does not embed both images and texts")
            self._processor = AutoProcessor.from_pretrained(source)
            require_vocabulary(self._processor.tokenizer)
        self.identity = f"{name}@{pretrained.revision(source)[:8]}"
        positions = getattr(self._model.config.get_text_config(), "max_position_embeddings", 512)
        self.window = min(self._processor.tokenizer.model_max_length, positions)

    def fits(self, text: str) -> bool:
        return len(self._processor.tokenizer(_PROMPT + text, verbose=False)["input_ids"]) <= self.window

    def images(self, images: Sequence[Any]) -> np.ndarray:
        return self._embed(self._model.get_image_features, self._processor(images=images, return_tensors="pt"))

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        # SigLIP reads its last position, so it needs the padding that it was trained with. CLIP ignores padding.
        options = {"padding": "max_length", "truncation": True, "max_length": self.window, "return_tensors": "pt"}
        inputs = self._processor(text=[_PROMPT + text for text in texts], **options)
        return self._embed(self._model.get_text_features, inputs)

    def _embed(self, tower: Any, inputs: Any) -> np.ndarray:
        import torch

        inputs = {
            name: value.to(self._device, self._model.dtype if value.is_floating_point() else value.dtype)
            for name, value in inputs.items()
        }
        with torch.inference_mode():
            output = tower(**inputs)
        return _unit(getattr(output, "pooler_output", output).cpu().double().numpy())


class ClipScore:
    """2.5 times the cosine of image and text, and its harmonic mean with the cosine to the best reference.

    A text that is too long for the model is `split` at sentences, or else words, into pieces that fit; its embedding is
    their mean, weighted by words. `truncate` reads only its start, as the published code does. Both are reported.
    """

    def __init__(
        self, references: References, images: Sequence[Any], encoder: ImageTextEncoder, long_texts: str
    ) -> None:
        self._references, self._images, self._encoder, self._long_texts = references, images, encoder, long_texts

    def __call__(self, predictions: Texts, *, with_references: bool) -> Measurement:
        references = self._references
        vectors, long, cut = self._embed(predictions)
        values = _SCALE * np.maximum(np.einsum("rd,rd->r", vectors, self._image_vectors), 0)
        notes = self._notes("prediction", long, cut)
        if with_references:
            theirs, their_long, their_cut = self._reference_vectors
            cosines = np.einsum("rd,rd->r", vectors[references.row], theirs)
            best = np.maximum(np.maximum.reduceat(cosines, references.starts), 0)
            values = divide(2 * values * best, values + best)
            in_rows = (np.logical_or.reduceat(marked, references.starts) for marked in (their_long, their_cut))
            notes += self._notes("reference", *in_rows)
        settings = {"tok": "model", "model": self._encoder.identity, "long": self._long_texts}
        key = "ref_clip_score" if with_references else "clip_score"
        return Measurement({key: Statistics.mean(values)}, settings, tuple(notes))

    def _notes(self, kind: str, long: np.ndarray, cut: np.ndarray) -> list[str]:
        return [
            f"A {kind} is longer than the {self._encoder.window} tokens that CLIPScore's model reads, and was {fate}, "
            f"in {self._references.named(np.flatnonzero(rows))}."
            for rows, fate in ((long & ~cut, "embedded in pieces"), (cut, "truncated"))
            if rows.any()
        ]

    @cached_property
    def _reference_vectors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._embed(self._references)

    @cached_property
    def _image_vectors(self) -> np.ndarray:
        first_rows: dict[object, int] = {}
        same_as = [
            first_rows.setdefault(Path(image) if isinstance(image, str | PathLike) else id(image), row)
            for row, image in enumerate(self._images)
        ]
        rows, vectors = iter(first_rows.values()), []
        with progress("Embedding images", len(first_rows)) as advance:
            while batch := list(islice(rows, _BATCH)):
                vectors.append(self._encoder.images([self._open(row) for row in batch]))
                advance(len(batch))
        return np.concatenate(vectors)[np.unique(same_as, return_inverse=True)[1]]

    def _open(self, row: int) -> Any:
        from PIL.Image import Image

        from tellmore.runtime.images import as_viewed, open_image

        image = self._images[row]
        if not isinstance(image, str | PathLike | Image):
            raise InputError(f"{self._references.named([row])}: an image is a path or a PIL image, not {image!r:.60}")
        try:
            return as_viewed(image) if isinstance(image, Image) else open_image(user_path(image))
        except ValueError as error:
            raise InputError(f"{self._references.named([row])}: {error}") from error

    def _embed(self, texts: Texts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Unit vectors, zero for an empty text; which texts are too long; and which lost some words."""
        long = np.array([not self._encoder.fits(text) for text in texts.strings])
        pieces = [
            self._pieces(Text.of(given)) if is_long and self._long_texts == "split" else [text]
            for given, text, is_long in zip(texts.given, texts.strings, long, strict=True)
        ]
        cut = [is_long and not all(map(self._encoder.fits, parts)) for is_long, parts in zip(long, pieces, strict=True)]
        distinct = list(dict.fromkeys(piece for parts in pieces for piece in parts))
        batches = [self._encoder.texts(distinct[start : start + _BATCH]) for start in range(0, len(distinct), _BATCH)]
        vectors = dict(zip(distinct, np.concatenate(batches), strict=True))
        sums = [sum(len(piece.split()) * vectors[piece] for piece in parts) for parts in pieces]
        return _unit(np.array(sums)), long, np.array(cut)

    def _pieces(self, text: Text) -> list[str]:
        units = [
            unit
            for sentence in text.sentences or [text.string]
            for unit in ([sentence] if self._encoder.fits(sentence) else _WORD.findall(sentence))
        ]
        pieces = units[:1]
        for unit in units[1:]:
            if self._encoder.fits(joined := f"{pieces[-1]} {unit}"):
                pieces[-1] = joined
            else:
                pieces.append(unit)
        return pieces


def _unit(vectors: np.ndarray) -> np.ndarray:
    return divide(vectors, np.linalg.norm(vectors, axis=1, keepdims=True))
