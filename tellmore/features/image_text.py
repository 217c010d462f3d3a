"""A model that embeds images and texts in one space, such as CLIP or SigLIP."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tellmore.features.cache import Cache, fill
from tellmore.records.types import Text
from tellmore.runtime import pretrained
from tellmore.runtime.devices import find_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest, name_to_load

_PROMPT = "A photo depicts "
_BATCH, _IMAGES = 32, 8
_WORD = re.compile(r"\S+")


class ImageTextEncoder:
    """A transformers model with `get_image_features` and `get_text_features`. Its weights load on first use."""

    def __init__(self, name: str) -> None:
        from transformers import MODEL_MAPPING, AutoConfig, AutoProcessor

        from modeling_relation_transformer.context_encoders import require_vocabulary

        self._device, self._source = find_device(), name_to_load(name)
        with pretrained.loading(self._source, "CLIP-like model"):
            config = AutoConfig.from_pretrained(self._source)
            kind = MODEL_MAPPING.get(type(config), type(config))
            if not all(hasattr(kind, f"get_{side}_features") for side in ("image", "text")):
                raise InputError(f"{name}: a {kind.__name__} does not embed both images and texts")
            self._processor = AutoProcessor.from_pretrained(self._source)
            require_vocabulary(self._processor.tokenizer)
        self.identity = f"{name}@{pretrained.revision(self._source)[:8]}"
        positions = getattr(config.get_text_config(), "max_position_embeddings", 512)
        self.window = min(self._processor.tokenizer.model_max_length, positions)

    def fits(self, text: str) -> bool:
        return len(self._processor.tokenizer(_PROMPT + text, verbose=False)["input_ids"]) <= self.window

    def pieces(self, text: Text) -> list[str]:
        """The text, or if it is too long its parts, which are split at sentences or else at words."""
        if self.fits(text.string):
            return [text.string]
        units = [
            unit
            for sentence in text.sentences or [text.string]
            for unit in ([sentence] if self.fits(sentence) else _WORD.findall(sentence))
        ]
        pieces = units[:1]
        for unit in units[1:]:
            if self.fits(joined := f"{pieces[-1]} {unit}"):
                pieces[-1] = joined
            else:
                pieces.append(unit)
        return pieces

    def images(self, keys: Sequence[str], read: Callable[[str], Any], *, alone: bool = False) -> np.ndarray:
        """A unit vector for each key, which names an image's content. `read` opens those that the cache lacks.

        Under a launcher the processes share the work, unless each is `alone` with other images.
        """
        cache = Cache("image-embeddings", {"model": self.identity})

        def store(batch: Sequence[str], images: list[Any]) -> None:
            vectors = self._embed("image", self._processor(images=images, return_tensors="pt"))
            for key, vector in zip(batch, vectors, strict=True):
                cache.write_array(key, vector)

        if not alone:
            distinct = list(dict.fromkeys(keys))
            fill("Embedding images", cache.folder, distinct, size=_IMAGES, has=cache.has_array, read=read, store=store)
        for key in keys if alone else ():
            if not cache.has_array(key):
                store([key], [read(key)])
        return np.stack([np.array(cache.require_array(key)) for key in keys])

    def texts(self, texts: Sequence[Sequence[str]]) -> np.ndarray:
        """A unit vector for each text in pieces: their mean, weighted by words. An empty text gets zeros."""
        cache = Cache("phrase-embeddings", {"model": self.identity})
        keys = {piece: digest(piece) for pieces in texts for piece in pieces}
        lacking = [piece for piece, key in keys.items() if not cache.has_array(key)]
        # SigLIP reads its last position, so it needs the padding that it was trained with. CLIP ignores padding.
        options = {"padding": "max_length", "truncation": True, "max_length": self.window, "return_tensors": "pt"}
        for batch in (lacking[start : start + _BATCH] for start in range(0, len(lacking), _BATCH)):
            vectors = self._embed("text", self._processor(text=[_PROMPT + piece for piece in batch], **options))
            for piece, vector in zip(batch, vectors, strict=True):
                cache.write_array(keys[piece], vector)
        sums = [
            sum(len(piece.split()) * np.array(cache.require_array(keys[piece])) for piece in some) for some in texts
        ]
        return _unit(np.array(sums))

    @cached_property
    def _model(self) -> Any:
        from transformers import AutoModel

        from modeling_relation_transformer.completeness import load_complete

        with pretrained.loading(self._source, "CLIP-like model"):
            return load_complete(AutoModel, self._source).to(self._device).eval()

    def _embed(self, side: str, inputs: Any) -> np.ndarray:
        import torch

        from modeling_relation_transformer.kernels import FastLinear

        inputs = {
            name: value.to(self._device, self._model.dtype if value.is_floating_point() else value.dtype)
            for name, value in inputs.items()
        }
        with torch.inference_mode(), FastLinear():
            output = getattr(self._model, f"get_{side}_features")(**inputs)
        return _unit(getattr(output, "pooler_output", output).cpu().double().numpy())


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths == 0, 1, lengths)
