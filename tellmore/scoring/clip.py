"""CLIPScore and RefCLIPScore (Hessel et al. 2021), from any model that embeds images and texts in one space."""

import hashlib
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tellmore.features.cache import Cache, fill
from tellmore.records.types import Text
from tellmore.runtime import pretrained
from tellmore.runtime.devices import find_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest, file_digest, name_to_load, user_path
from tellmore.scoring.measurement import Measurement, Statistics, divide
from tellmore.scoring.notes import Namer
from tellmore.scoring.texts import References, Texts

DEFAULT_CLIP = "openai/clip-vit-base-patch32"
LONG_TEXTS = ("split", "truncate")
_PROMPT = "A photo depicts "
_SCALE = 2.5
_BATCH, _IMAGES = 32, 8
_WORD = re.compile(r"\S+")


class ImageTextEncoder:
    """A transformers model with `get_image_features` and `get_text_features`: CLIP, SigLIP and their like."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModel, AutoProcessor

        from modeling_relation_transformer.completeness import load_complete
        from modeling_relation_transformer.context_encoders import require_vocabulary

        self._device, source = find_device(), name_to_load(name)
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
    """CLIPScore, 2.5 times the cosine of image and text. Given references, also RefCLIPScore.

    RefCLIPScore is the harmonic mean of CLIPScore and the cosine to the best reference.

    A text that is too long for the model is `split` at sentences, or else words, into pieces that fit; its embedding is
    their mean, weighted by words. `truncate` reads only its start, as the published code does. Both are reported.
    """

    def __init__(
        self, images: Sequence[Any], clip_model: str, long_texts: str, references: References | None = None
    ) -> None:
        self._references, self._images, self._long_texts = references, images, long_texts
        self._encoder = ImageTextEncoder(str(clip_model))
        self._embedded_references = None if references is None else self._embed(references)
        self._image_vectors: np.ndarray | None = None

    def __call__(self, predictions: Texts) -> Measurement:
        if self._image_vectors is None:
            self._image_vectors = self._embed_images(predictions.named)
        vectors, long, cut = self._embed(predictions)
        values = _SCALE * np.maximum(np.einsum("rd,rd->r", vectors, self._image_vectors), 0)
        statistics = {"clip_score": Statistics.mean(values)}
        notes = self._notes("prediction", predictions.named, long, cut)
        if (references := self._references) and self._embedded_references:
            reference_vectors, *flags = self._embedded_references
            cosines = np.einsum("rd,rd->r", vectors[references.row], reference_vectors)
            best = np.maximum(np.maximum.reduceat(cosines, references.starts), 0)
            statistics["ref_clip_score"] = Statistics.mean(divide(2 * values * best, values + best))
            long, cut = (np.logical_or.reduceat(flagged, references.starts) for flagged in flags)
            notes += self._notes("reference", references.named, long, cut)
        settings = {"tok": "model", "model": self._encoder.identity, "long": self._long_texts}
        return Measurement(statistics, settings, tuple(notes))

    def _notes(self, role: str, named: Namer, long: np.ndarray, cut: np.ndarray) -> list[str]:
        return [
            f"A {role} is longer than the {self._encoder.window} tokens that CLIPScore's model reads, and was "
            f"{outcome}, in {named(np.flatnonzero(rows))}."
            for rows, outcome in ((long & ~cut, "embedded in pieces"), (cut, "truncated"))
            if rows.any()
        ]

    def _embed_images(self, named: Namer) -> np.ndarray:
        """A unit vector for each row. An image is embedded once, for all rows and later runs."""
        cache, same_as = Cache("image-embeddings", {"model": self._encoder.identity}), first_rows(self._images)
        keys = {row: _content_digest(self._images[row], named([row])) for row in dict.fromkeys(same_as)}
        rows = {key: row for row, key in keys.items()}

        def read(key: str) -> Any:
            return open_row_image(self._images[rows[key]], named([rows[key]]))

        def store(batch: Sequence[str], images: list[Any]) -> None:
            for key, vector in zip(batch, self._encoder.images(images), strict=True):
                cache.write_array(key, vector)

        fill("Embedding images", cache.folder, list(rows), size=_IMAGES, has=cache.has_array, read=read, store=store)
        return np.stack([np.array(cache.require_array(keys[row])) for row in same_as])

    def _embed(self, texts: Texts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns unit vectors (zero for an empty text), which texts are too long, and which of those lost words."""
        long = np.array([not self._encoder.fits(text) for text in texts.strings])
        pieces = [
            self._pieces(text) if is_long and self._long_texts == "split" else [text.string]
            for text, is_long in zip(texts.given, long, strict=True)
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


def first_rows(images: Sequence[Any]) -> list[int]:
    """For each row, the first row that has the same path or the same image in memory."""
    first: dict[object, int] = {}
    return [
        first.setdefault(Path(image) if isinstance(image, str | PathLike) else id(image), row)
        for row, image in enumerate(images)
    ]


def _content_digest(image: Any, row: str) -> str:
    if isinstance(image, str | PathLike) and user_path(image).is_file():
        return file_digest(user_path(image))
    opened = open_row_image(image, row)
    return digest([opened.mode, opened.size, hashlib.sha256(opened.tobytes()).hexdigest()])


def open_row_image(image: Any, row: str) -> Any:
    """A path or a PIL image as it is viewed. An error names the row."""
    from PIL.Image import Image

    from tellmore.runtime.images import as_viewed, open_image

    if not isinstance(image, str | PathLike | Image):
        raise InputError(f"{row}: an image is a path or a PIL image, not {image!r:.60}")
    try:
        return as_viewed(image) if isinstance(image, Image) else open_image(user_path(image))
    except ValueError as error:
        raise InputError(f"{row}: {error}") from error


def _unit(vectors: np.ndarray) -> np.ndarray:
    return divide(vectors, np.linalg.norm(vectors, axis=1, keepdims=True))
