"""Sentence embeddings, and the similarity of a prediction to its references."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from tellmore.runtime import pretrained
from tellmore.runtime.devices import find_device, requested_device
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import name_to_load
from tellmore.scoring.measurement import MANY_ROWS, Measurement, Statistics
from tellmore.scoring.texts import References, Texts, as_list

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_BATCH, _BATCH_OF_LONG, _LONG = 64, 16, 400  # texts, and characters. Long texts need far more memory


class SentenceEncoder:
    """A sentence-transformers model, by Hub name or folder. It loads on first use and embeds each string once."""

    def __init__(self, name: str = DEFAULT_ENCODER, device: str | None = None) -> None:
        self.name, self._source, self._device = str(name), name_to_load(str(name)), device or requested_device()
        self._vectors: dict[str, np.ndarray] = {}

    @cached_property
    def revision(self) -> str:
        return pretrained.revision(self._source)

    def encode(self, texts: Iterable[str]) -> np.ndarray:
        """The texts' embeddings as unit vectors: float32 [N, D]."""
        texts = as_list(texts, "texts", 'as in ["a text"]')
        if not texts:
            return np.empty((0, self.encode([""]).shape[1]), np.float32)
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            size = _BATCH_OF_LONG if max(map(len, new)) > _LONG else _BATCH
            if many := len(new) > MANY_ROWS:
                new.sort(key=len, reverse=True)  # as the library does within one call, so that batches need no padding
            with progress("Embedding texts", len(new), show=many) as advance:
                for start in range(0, len(new), MANY_ROWS):
                    self._embed(chunk := new[start : start + MANY_ROWS], size)
                    advance(len(chunk))
        return np.stack([self._vectors[text] for text in texts])

    def _embed(self, texts: list[str], size: int) -> None:
        with pretrained.loading(self._source, "sentence encoder"):  # a model for images loads, and fails only here
            vectors = self._model.encode(texts, batch_size=size, normalize_embeddings=True, show_progress_bar=False)
        self._vectors.update(zip(texts, np.asarray(vectors, np.float32), strict=True))

    def _too_long(self, texts: list[str]) -> np.ndarray:
        """Whether each text is longer than the model's limit, so that it is truncated."""
        limit = self._model.max_seq_length
        if not limit or not np.isfinite(limit):
            return np.zeros(len(texts), np.bool_)
        return np.array([len(ids) > limit for ids in self._model.tokenizer(texts, verbose=False)["input_ids"]])

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer

        device = find_device(self._device)
        with pretrained.loading(self._source, "sentence encoder"):
            return SentenceTransformer(self._source, device=str(device))


def as_encoder(model: str | SentenceEncoder) -> SentenceEncoder:
    """The encoder itself, so that its embeddings are shared, or a new one for a name."""
    return model if isinstance(model, SentenceEncoder) else SentenceEncoder(model)


class EmbeddingSimilarity:
    """The mean cosine between a prediction and each of its references, on the texts as written."""

    def __init__(self, references: References, sentence_model: str | SentenceEncoder) -> None:
        encoder = as_encoder(sentence_model)
        self._references, self._encoder = references, encoder
        self._means = np.add.reduceat(encoder.encode(references.strings), references.starts, dtype=np.float64)
        self._means /= references.per_row[:, None]
        self._cut = np.logical_or.reduceat(encoder._too_long(references.strings), references.starts)

    def __call__(self, predictions: Texts) -> Measurement:
        encoder = self._encoder
        values = np.einsum("rd,rd->r", encoder.encode(predictions.strings), self._means)
        values[[not text.strip() for text in predictions.strings]] = 0
        cut = np.flatnonzero(self._cut | encoder._too_long(predictions.strings))
        notes = [f"{encoder.name} read only the start of a long text in {self._references.named(cut)}."]
        return Measurement(
            {"embedding_similarity": Statistics.mean(values)},
            {"tok": "model", "model": f"{encoder.name}@{encoder.revision[:8]}"},
            tuple(notes if len(cut) else ()),
        )
