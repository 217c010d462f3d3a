"""CLIPScore and RefCLIPScore (Hessel et al. 2021), from any model that embeds images and texts in one space."""

import hashlib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tellmore.features.image_text import ImageTextEncoder
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest, file_digest, user_path
from tellmore.scoring.measurement import Measurement, Statistics, divide
from tellmore.scoring.notes import Namer
from tellmore.scoring.texts import References, Texts

DEFAULT_CLIP = "openai/clip-vit-base-patch32"
LONG_TEXTS = ("split", "truncate")
_SCALE = 2.5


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
        same_as = first_rows(self._images)
        keys = {row: _content_digest(self._images[row], named([row])) for row in dict.fromkeys(same_as)}
        rows = {key: row for row, key in keys.items()}
        return self._encoder.images(
            [keys[row] for row in same_as], lambda key: open_row_image(self._images[rows[key]], named([rows[key]]))
        )

    def _embed(self, texts: Texts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns unit vectors (zero for an empty text), which texts are too long, and which of those lost words."""
        encoder = self._encoder
        long = np.array([not encoder.fits(text) for text in texts.strings])
        pieces = [encoder.pieces(text) if self._long_texts == "split" else [text.string] for text in texts.given]
        cut = [is_long and not all(map(encoder.fits, parts)) for is_long, parts in zip(long, pieces, strict=True)]
        return encoder.texts(pieces), long, np.array(cut)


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
