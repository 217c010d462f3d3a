"""What the processors of the models that read regions have in common."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from PIL import Image
from torch import Tensor
from transformers import ProcessorMixin

from .inputs import as_images, one_each, padded_regions, unit_boxes
from .regions import Backbone, Box, Detector, RegionSettings
from .sharing import SharedProcessorMixin

# Outside the processor, which is copied whole whenever it is saved or printed.
_detector, _backbone = lru_cache(maxsize=1)(Detector), lru_cache(maxsize=1)(Backbone)


class RegionProcessor(SharedProcessorMixin, ProcessorMixin):
    def __init__(
        self, tokenizer: Any, regions: RegionSettings | dict[str, Any] | str | None = None, max_text_length: int = 100
    ) -> None:
        super().__init__(tokenizer)
        if isinstance(regions, str) and regions != "external":
            raise ValueError(f"regions must be settings or 'external', not {regions!r}")
        settings = RegionSettings(**(regions or {})) if regions is None or isinstance(regions, dict) else regions
        self.regions = settings if isinstance(settings, str) else asdict(settings)
        self.max_text_length = max_text_length

    @property
    def reads_images(self) -> bool:
        return self.regions != "external"

    @property
    def region_settings(self) -> RegionSettings:
        if isinstance(self.regions, str):
            raise ValueError(
                "this checkpoint was trained on features from another extractor, and would write gibberish from "
                "ours. Pass that extractor's region_features and boxes to the processor, not images"
            )
        return RegionSettings(**self.regions)

    def _region_inputs(
        self, images: Any, features: Sequence[Any] | None, boxes: Sequence[Any] | None, device: str
    ) -> tuple[dict[str, Tensor], list[list[str]] | None]:
        """The padded regions, and for raw images the labels of what was detected in each."""
        if (images is None) == (features is None):
            raise ValueError("pass either images, or region_features with their boxes")
        labels = None
        if images is not None:
            features, boxes, labels = self._extract(as_images(images), boxes, device)
        if features is None or boxes is None:
            raise ValueError("region_features need their boxes")
        return padded_regions(features, boxes), labels

    def _extract(
        self, images: list[Image.Image], given: Sequence[Any] | None, device: str
    ) -> tuple[list[Tensor], list[list[Box]], list[list[str]]]:
        settings = self.region_settings
        given = [None] * len(images) if given is None else one_each(given, len(images), "boxes")
        boxes, labels = [], []
        for image, own in zip(images, given, strict=True):
            own = None if own is None else unit_boxes(own).tolist()
            detected = _detector(settings, device)(image) if settings.needs_detector(own) else []
            boxes.append(settings.choose_boxes(own, [found.box for found in detected]))
            labels.append([found.label for found in detected])
        backbone = _backbone(settings, device)
        return backbone([backbone.pixels(image) for image in images], boxes), boxes, labels
