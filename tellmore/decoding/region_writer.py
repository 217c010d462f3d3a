"""Writing with one of tellmore's own models, from cached regions."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch

from tellmore.decoding.writer import Writer
from tellmore.features import Picture, Regions, extract_regions
from tellmore.features.regions import backbone_record


class RegionWriter(Writer):
    batch_size = 64

    def __init__(self, model: Any, processor: Any, max_new_tokens: int | None = None) -> None:
        super().__init__(model, processor.tokenizer, max_new_tokens or model.config.max_text_length)
        self.processor, self.settings = processor, processor.region_settings
        self._regions: dict[str, Regions] = {}

    def record(self) -> dict[str, Any]:
        regions = asdict(self.settings) | {"backbone_revision": backbone_record(self.settings)["revision"]}
        return {"regions": regions, "max_new_tokens": self.max_new_tokens}

    def prepare(self, pictures: Sequence[Picture]) -> list[str]:
        regions = extract_regions(pictures, self.settings, str(self.model.device))
        self._regions = {picture.example.id: one for picture, one in zip(pictures, regions, strict=True)}
        return [one.key for one in regions]

    @torch.no_grad()
    def encode(self, pictures: Sequence[Picture]) -> dict[str, Any]:
        regions = [self._regions[picture.example.id] for picture in pictures]
        inputs = self.processor(region_features=[one.features for one in regions], boxes=[one.boxes for one in regions])
        inputs = inputs.to(self.model.device)
        encoded = self.model.encoder(inputs["region_features"], inputs["boxes"], inputs["region_mask"])
        return {"encoder_outputs": encoded, "region_mask": inputs["region_mask"]}
