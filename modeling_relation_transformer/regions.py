"""From an image to regions: boxes from a detector, from the data or from a grid, and a backbone pooled over each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor
from transformers import AutoImageProcessor, AutoModelForObjectDetection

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
        backbone: A timm model's name, Hub name or folder.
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


class Detector:
    """Finds labelled boxes, one image at a time, so that padding for a batch never moves them."""

    def __init__(self, settings: RegionSettings, device: torch.device | str = "cpu") -> None:
        self.settings = settings
        self.processor = AutoImageProcessor.from_pretrained(settings.detector)
        model, found = AutoModelForObjectDetection.from_pretrained(settings.detector, output_loading_info=True)
        if missing := sorted(found["missing_keys"]):
            raise ValueError(f"it lacks {len(missing)} weights, such as {missing[0]}, which would be random")
        self.model = model.to(device, memory_format=torch.channels_last).eval()

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> list[Detection]:
        side = self.settings.detector_size
        resizable = self.processor.size.get("shortest_edge") is not None
        size = {"size": {"shortest_edge": side, "longest_edge": side * 5 // 3}} if resizable else {}
        inputs = self.processor(images=_not_a_sliver(image), return_tensors="pt", **size).to(self.model.device)
        found = self.processor.post_process_object_detection(self.model(**inputs), self.settings.min_score)[0]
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


def backbone_source(name: str) -> str:
    """The folder or Hub repository of a timm model, which may be named as timm does: `resnet50`."""
    name = name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    if "/" in name or Path(name).is_dir():
        return name
    repository = getattr(timm.models.get_pretrained_cfg(name), "hf_hub_id", None)
    if not repository:
        raise ValueError(f"timm has no pretrained model named {name!r}")
    return str(repository)


class Backbone:
    """A frozen timm model whose last feature map is averaged over boxes."""

    def __init__(self, settings: RegionSettings, device: torch.device | str = "cpu") -> None:
        source = backbone_source(settings.backbone)
        prefix = "local-dir:" if Path(source).is_dir() else "hf-hub:"
        try:
            self.model = timm.create_model(prefix + source, pretrained=True).to(device).eval()
        except KeyError as error:
            raise ValueError(f"{source} is not a timm model: its config has no {error}") from error
        self.model.to(memory_format=torch.channels_last)
        self.device = device
        config = self.model.pretrained_cfg
        self.side = config["input_size"][-1] if config.get("fixed_input_size") else settings.backbone_size
        self.mean, self.std = torch.tensor(config["mean"]), torch.tensor(config["std"])

    def pixels(self, image: Image.Image) -> Tensor:
        """The whole image, squashed and not cropped, so that boxes in 0..1 still fit. [3, side, side]"""
        values = np.array(image.resize((self.side, self.side), Image.Resampling.BICUBIC), dtype=np.float32)
        return ((torch.from_numpy(values) / 255 - self.mean) / self.std).permute(2, 0, 1)

    @torch.no_grad()
    def __call__(self, pixels: Sequence[Tensor], boxes: Sequence[Sequence[Box]]) -> list[Tensor]:
        """[N, C] for each image. In float16, as the cache holds them, so that cached and fresh features agree."""
        batch = torch.stack(list(pixels)).to(self.device, memory_format=torch.channels_last)
        maps = self._channels_first(self.model.forward_features(batch)).cpu()
        return [pool_boxes(one, torch.tensor(some)).half() for one, some in zip(maps, boxes, strict=True)]

    def _channels_first(self, features: Tensor) -> Tensor:
        if features.ndim == 3:  # a vision transformer's [B, tokens, C]
            patches = features[:, getattr(self.model, "num_prefix_tokens", 0) :]
            side = round(patches.shape[1] ** 0.5)
            return patches.unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return features.permute(0, 3, 1, 2) if getattr(self.model, "output_fmt", "") == "NHWC" else features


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
