"""From an image to regions: boxes from a detector, from the data or from a grid, and a backbone pooled over each."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from .backbones import load_feature_map
from .completeness import load_complete

Box = tuple[float, float, float, float]
WHOLE_IMAGE: Box = (0.0, 0.0, 1.0, 1.0)
DEFAULT_DETECTOR = "facebook/detr-resnet-50"


@dataclass(frozen=True)
class RegionSettings:
    """How regions are made. A checkpoint keeps these, because its weights suit no other features.

    Args:
        detector: Any transformers object detector, or None for a grid of cells.
        detector_size: The shorter side of the image that the detector sees, unless it needs a fixed size.
        min_score: Detections below this are no regions.
        max_regions: The most detections kept, best first.
        grid: Cells along each side, when there is no detector.
        given_boxes: Whether boxes that come with the data take the place of detections or cells.
        backbone: The Hub name or folder of a vision model of timm or transformers, or timm's own name for one.
        backbone_size: The side of the square that the backbone sees, unless it needs a fixed size.
    """

    detector: str | None = DEFAULT_DETECTOR
    detector_size: int = 448
    min_score: float = 0.1
    max_regions: int = 36
    grid: int = 6
    given_boxes: bool = True
    backbone: str = "timm/resnet50.a1_in1k"
    backbone_size: int = 224

    def __post_init__(self) -> None:
        for name, least in (("detector_size", 32), ("backbone_size", 32), ("max_regions", 1), ("grid", 1)):
            if getattr(self, name) < least:
                raise ValueError(f"{name} must be at least {least}, not {getattr(self, name)}")
        if not 0 <= self.min_score <= 1:
            raise ValueError(f"min_score must lie in 0..1, not {self.min_score}")

    def needs_detector(self, given: Sequence[object] | None) -> bool:
        return self.detector is not None and (given is None or not self.given_boxes)

    def choose_boxes(self, given: Sequence[Box] | None, detected: Sequence[Box] = ()) -> list[Box]:
        """An image's regions. With no box at all, the whole image is one region."""
        if self.needs_detector(given):
            return list(detected) or [WHOLE_IMAGE]
        if given is not None and self.given_boxes:
            return list(given) or [WHOLE_IMAGE]
        side = self.grid
        return [(x / side, y / side, (x + 1) / side, (y + 1) / side) for y in range(side) for x in range(side)]


@dataclass(frozen=True)
class Detection:
    label: str
    score: float
    box: Box


@contextmanager
def exact_convolutions() -> Iterator[None]:
    """By default CUDA convolves with 10 bits of precision, and features would depend on where they were made."""
    convolutions = getattr(torch.backends.cudnn, "conv")  # noqa: B009 (it has no type stub)
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        yield
    finally:
        convolutions.fp32_precision = before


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
        for shape in {one["pixel_values"].shape for one in inputs}:
            rows = [row for row, one in enumerate(inputs) if one["pixel_values"].shape == shape]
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


class Backbone:
    """A frozen vision model whose last feature map is averaged over boxes."""

    def __init__(self, settings: RegionSettings, device: torch.device | str = "cpu") -> None:
        self.feature_map = load_feature_map(settings.backbone, settings.backbone_size)
        self.model = self.feature_map.model.to(device, memory_format=torch.channels_last)
        self.device, self.side = device, self.feature_map.side
        self.mean, self.std = np.array(self.feature_map.mean, np.float32), np.array(self.feature_map.std, np.float32)

    def pixels(self, image: Image.Image) -> Tensor:
        """The whole image, squashed and not cropped, so that boxes in 0..1 still fit. [3, side, side]"""
        values = np.array(image.resize((self.side, self.side), Image.Resampling.BICUBIC), dtype=np.float32)
        return torch.from_numpy((values / 255 - self.mean) / self.std).permute(2, 0, 1)

    @torch.no_grad()
    @exact_convolutions()
    def __call__(self, pixels: Sequence[Tensor], boxes: Sequence[Sequence[Box]]) -> list[Tensor]:
        """[N, C] for each image. In float16, as the cache holds them, so that cached and fresh features agree."""
        channels_last = torch.stack([one.permute(1, 2, 0).to(self.device) for one in pixels])
        maps = self.feature_map(channels_last.permute(0, 3, 1, 2)).cpu()
        return [pool_boxes(one, torch.tensor(some)).half() for one, some in zip(maps, boxes, strict=True)]


def pool_boxes(feature_map: Tensor, boxes: Tensor) -> Tensor:
    """The mean of a [C, H, W] map over each of [N, 4] boxes, each cell weighted by its area inside the box."""
    _, height, width = feature_map.shape
    rows, columns = _shares(boxes[:, 1], boxes[:, 3], height), _shares(boxes[:, 0], boxes[:, 2], width)
    return (rows[:, :, None] * columns[:, None, :]).flatten(1) @ feature_map.flatten(1).T


def _shares(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """The share of each interval that falls in each cell. An empty interval takes the cell that it lies in."""
    least = 1e-4
    start = start.float().clamp(0, 1 - least)
    end = torch.maximum(end.float().clamp(max=1), start + least)
    edges = torch.linspace(0, 1, cells + 1)
    overlap = (torch.minimum(end[:, None], edges[1:]) - torch.maximum(start[:, None], edges[:-1])).clamp(min=0)
    return overlap / overlap.sum(1, keepdim=True)  # [N, cells]
