"""An open-vocabulary detector that encodes each image once, and can then be asked for any phrase."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torchvision.ops import box_convert, nms
from transformers import AutoConfig, AutoModelForZeroShotObjectDetection, AutoProcessor

from modeling_relation_transformer.completeness import load_complete
from modeling_relation_transformer.kernels import FastLinear
from tellmore.features.cache import Cache
from tellmore.features.images import Picture
from tellmore.records import Box
from tellmore.runtime.devices import find_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.images import open_image
from tellmore.runtime.pretrained import loading, revision
from tellmore.runtime.storage import digest, name_to_load

DEFAULT_PHRASE_DETECTOR = "google/owlvit-base-patch32"
_FAMILIES = ("owlvit", "owlv2")
_PHRASES_A_BATCH = 64
_PHRASES_IN_MEMORY = 5_000
_MOST_BOXES = 13
_OVERLAP = 0.3  # of two boxes that overlap more, only the better one is kept


class Sighting(NamedTuple):
    """A box that may show a phrase. `patch` numbers the image's boxes, whatever the phrase."""

    score: float
    box: Box
    patch: int


Search = Callable[..., list[Sighting]]


class PhraseDetector:
    """OWL-ViT or OWLv2. Their image and text towers are independent, so the output of each is cached on its own."""

    def __init__(self, name: str | None = None) -> None:
        self.name, self._device = name_to_load(name or DEFAULT_PHRASE_DETECTOR), find_device()
        with loading(self.name, "object detector"):
            self._family = AutoConfig.from_pretrained(self.name, trust_remote_code=False).model_type
        if self._family not in _FAMILIES:
            raise InputError(
                f"{name} cannot be asked for any phrase. Choose an OWL-ViT or OWLv2, such as {DEFAULT_PHRASE_DETECTOR}"
            )
        self.revision = revision(self.name)
        self.cache = Cache("box-proposals", {"revision": self.revision})
        self._phrases = Cache("phrase-embeddings", {"revision": self.revision})
        self.embedding = lru_cache(_PHRASES_IN_MEMORY)(self._embedding)

    def search(self, picture: Picture) -> Search:
        """Gives a function from wordings of a phrase to its best boxes, by the geometric mean of their scores."""
        if not self.cache.has_array(picture.digest):
            self.cache.write_array(picture.digest, self._encode(open_image(picture.path)))
        table = torch.tensor(self.cache.require_array(picture.digest), dtype=torch.float32)
        boxes, shift, scale, embeddings = table[:, :4], table[:, 4:5], table[:, 5:6], table[:, 6:]

        @cache
        def search(*wordings: str) -> list[Sighting]:
            phrases = torch.from_numpy(np.stack([self.embedding(wording) for wording in wordings], 1))  # [D, wordings]
            scores = torch.nn.functional.logsigmoid((embeddings @ phrases + shift) * scale).mean(1).exp()
            best = scores.argsort(descending=True)[: 4 * _MOST_BOXES]
            kept = best[nms(boxes[best], scores[best], _OVERLAP)][:_MOST_BOXES].tolist()
            return [Sighting(scores[patch].item(), _rounded(boxes[patch]), patch) for patch in kept]

        return search

    @torch.inference_mode()
    def embed(self, phrases: Iterable[str]) -> None:
        """Puts the phrases' embeddings into the cache, in batches, which is cheaper than one at a time."""
        lacking = sorted((text for text in set(phrases) if not self._phrases.has_array(digest(text))), key=len)
        for first in range(0, len(lacking), _PHRASES_A_BATCH):
            batch, towers = lacking[first : first + _PHRASES_A_BATCH], getattr(self._model, self._family)
            longest = self._model.config.text_config.max_position_embeddings
            tokens = self._processor.tokenizer(
                batch, padding=True, truncation=True, max_length=longest, split_special_tokens=True, return_tensors="pt"
            )
            vectors = towers.text_projection(towers.text_model(**tokens.to(self._device)).pooler_output)
            for text, vector in zip(batch, torch.nn.functional.normalize(vectors).cpu().numpy(), strict=True):
                self._phrases.write_array(digest(text), vector)

    def _embedding(self, phrase: str) -> np.ndarray:
        self.embed([phrase])
        return np.array(self._phrases.require_array(digest(phrase)))

    @cached_property
    def _processor(self) -> Any:
        with loading(self.name, "object detector"):
            return AutoProcessor.from_pretrained(self.name)

    @cached_property
    def _model(self) -> Any:
        with loading(self.name, "object detector"):
            return load_complete(AutoModelForZeroShotObjectDetection, self.name).to(self._device).eval()

    @torch.inference_mode()
    def _encode(self, image: Any) -> np.ndarray:
        """[patches, 4 + 2 + D]: each patch's box, the shift and scale of its logits, and its embedding."""
        pixels = self._processor.image_processor(images=image, return_tensors="pt")["pixel_values"]
        with FastLinear():
            grid = self._model.image_embedder(pixels.to(self._device))[0]  # [1, H, W, D]
        patches, head = grid.flatten(1, 2), self._model.class_head
        boxes = box_convert(self._model.box_predictor(patches, grid)[0], "cxcywh", "xyxy")
        if self._family == "owlv2":  # it pads the image to a square
            boxes *= max(image.size) / boxes.new_tensor(image.size * 2)
        shift, scale = head.logit_shift(patches[0]), head.elu(head.logit_scale(patches[0])) + 1
        embeddings = torch.nn.functional.normalize(head.dense0(patches[0]))
        return torch.cat([boxes.clamp(0, 1), shift, scale, embeddings], 1).half().cpu().numpy()


def _rounded(box: torch.Tensor) -> Box:
    x1, y1, x2, y2 = (round(value, 4) for value in box.tolist())
    return x1, y1, x2, y2
