"""Finding an image's regions: the object detector, and the base of the processors that read regions."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from .backbones import Backbone, Box, RegionSettings, exact_convolutions
from .completeness import load_complete
from .inputs import ImageTextProcessor, as_images, one_each, padded_regions, unit_boxes


@dataclass(frozen=True)
class Detection:
    label: str
    score: float
    box: Box


class Detector:
    """Finds labelled boxes. Only images of one size share a batch, so that padding never moves them."""

    def __init__(self, settings: RegionSettings, device: torch.device | str = "cpu") -> None:
        self.settings = settings
        self.processor = AutoImageProcessor.from_pretrained(settings.detector)
        model = load_complete(AutoModelForObjectDetection, str(settings.detector))
        self.model = model.to(device, memory_format=torch.channels_last).eval()

    def __call__(self, image: Image.Image) -> list[Detection]:
        return self.detect([self.inputs(image)])[0]

    def inputs(self, image: Image.Image) -> dict[str, Tensor]:
        """The part of the work that needs no device, and that may run in another thread."""
        side = self.settings.detector_size
        resizable = self.processor.size.get("shortest_edge") is not None
        size = {"size": {"shortest_edge": side, "longest_edge": side * 5 // 3}} if resizable else {}
        return dict(self.processor(images=_not_a_sliver(image), return_tensors="pt", **size))

    @torch.inference_mode()
    @exact_convolutions()
    def detect(self, inputs: Sequence[Mapping[str, Tensor]]) -> list[list[Detection]]:
        found: dict[int, list[Detection]] = {}
        for shape in {image["pixel_values"].shape for image in inputs}:
            rows = [row for row, image in enumerate(inputs) if image["pixel_values"].shape == shape]
            batch = {name: torch.cat([inputs[row][name].to(self.model.device) for row in rows]) for name in inputs[0]}
            kept = self.processor.post_process_object_detection(self.model(**batch), self.settings.min_score)
            found.update(zip(rows, map(self._best, kept), strict=True))
        return [found[row] for row in range(len(inputs))]

    def _best(self, found: Mapping[str, Tensor]) -> list[Detection]:
        best = found["scores"].argsort(descending=True, stable=True)[: self.settings.max_regions]
        labels, scores, boxes = (found[key][best].tolist() for key in ("labels", "scores", "boxes"))
        return [
            Detection(self.model.config.id2label[label], round(score, 4), _inside_image(box))
            for label, score, box in zip(labels, scores, boxes, strict=True)
        ]


def _not_a_sliver(image: Image.Image) -> Image.Image:
    # Resized in proportion, a rule or a banner would be less than one pixel high. Boxes in 0..1 survive a stretch.
    least = max(image.size) // 8 + 1
    return image if min(image.size) >= least else image.resize((max(image.width, least), max(image.height, least)))


def _inside_image(box: Sequence[float]) -> Box:
    x1, y1, x2, y2 = (round(min(max(value, 0.0), 1.0), 4) for value in box)
    return x1, y1, x2, y2


# Outside the processor, which is copied whole whenever it is saved or printed.
_detector, _backbone = lru_cache(maxsize=1)(Detector), lru_cache(maxsize=1)(Backbone)


class RegionProcessor(ImageTextProcessor):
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
