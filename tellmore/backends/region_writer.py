"""Writing with one of tellmore's own models, from cached or precomputed regions."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from torch import Tensor

from modeling_relation_transformer.inputs import padded_regions
from tellmore.backends.writer import Writer
from tellmore.features import Picture, Regions, StoredRegions, extract_regions, stored_regions
from tellmore.features.regions import backbone_record
from tellmore.runtime.errors import InputError


class RegionWriter(Writer):
    batch_size, rows_at_once = 64, 256

    def __init__(self, model: Any, processor: Any, max_new_tokens: int | None = None) -> None:
        super().__init__(model, processor.tokenizer, max_new_tokens or model.config.max_text_length)
        self.processor = processor
        # A converted checkpoint names no extractor: the published ones were trained on bottom-up features.
        self.extractor = (
            getattr(model.config, "region_extractor", "bottom-up") if processor.regions == "external" else None
        )
        self.settings = None if self.extractor else processor.region_settings
        self._regions: dict[str, Regions | StoredRegions] = {}

    def record(self) -> dict[str, Any]:
        if self.settings is None:
            return {"regions": {"extractor": self.extractor}, "max_new_tokens": self.max_new_tokens}
        regions = asdict(self.settings) | {"backbone_revision": backbone_record(self.settings)["revision"]}
        return {"regions": regions, "max_new_tokens": self.max_new_tokens}

    def prepare(self, pictures: Sequence[Picture]) -> list[str]:
        self._check_extractor(pictures)
        regions: Sequence[Regions | StoredRegions]
        if self.settings is None:
            regions = stored_regions(pictures, self.model.config.feature_size)
        else:
            regions = extract_regions(pictures, self.settings, str(self.model.device))
        self._regions = {picture.example.id: regions[place] for place, picture in enumerate(pictures)}
        return [one.key for one in regions]

    def _check_extractor(self, pictures: Sequence[Picture]) -> None:
        for row in (picture.example.regions for picture in pictures):
            if row is None and self.extractor:
                raise InputError(
                    f"{self.model.name_or_path}: this checkpoint was trained on features from another extractor "
                    f"({self.extractor}), and would write gibberish from images. Give that extractor's with --regions"
                )
            if row and row.file.extractor != self.extractor:
                own = self.extractor or self.processor.region_settings.backbone
                raise InputError(
                    f"{row.file.path}: these are {row.file.extractor} features, but the checkpoint was trained on "
                    f"those of another extractor ({own}), and would write gibberish from them"
                )

    def encode(self, pictures: Sequence[Picture]) -> dict[str, Any]:
        inputs = region_inputs([self._regions[picture.example.id] for picture in pictures])
        inputs = {name: value.to(self.model.device) for name, value in inputs.items()}
        return {"encoder_outputs": self.model.encode(**inputs), "region_mask": inputs["region_mask"]}


def region_inputs(regions: Sequence[Regions | StoredRegions]) -> dict[str, Tensor]:
    return padded_regions([one.features for one in regions], [one.boxes for one in regions])
