"""Region features: their settings, and a frozen vision model of timm or transformers that is pooled over boxes."""

import inspect
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoImageProcessor, AutoModel
from transformers.utils import cached_file

from .completeness import load_complete

Box = tuple[float, float, float, float]
WHOLE_IMAGE: Box = (0.0, 0.0, 1.0, 1.0)
DEFAULT_DETECTOR = "facebook/detr-resnet-50"


@dataclass(frozen=True)
class RegionSettings:
    """How an image's regions and their features are made. A checkpoint keeps this, as its weights suit no others.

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


@contextmanager
def exact_convolutions() -> Iterator[None]:
    """By default CUDA convolves with 10 bits of precision, and features would depend on where they were made."""
    convolutions = getattr(torch.backends.cudnn, "conv")  # noqa: B009 (it has no type stub)
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        yield
    finally:
        convolutions.fp32_precision = before


def backbone_source(name: str) -> str:
    """The folder or Hub repository of a backbone. One of timm's may be named as timm does: `resnet50`."""
    name = name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    if "/" in name or Path(name).is_dir():
        return name
    repository = getattr(timm.models.get_pretrained_cfg(name), "hf_hub_id", None)
    if not repository:
        raise ValueError(f"timm has no pretrained model named {name!r}")
    return str(repository)


class TimmMap(nn.Module):
    def __init__(self, source: str, side: int) -> None:
        super().__init__()
        prefix = "local-dir:" if Path(source).is_dir() else "hf-hub:"
        try:
            self.model: Any = timm.create_model(prefix + source, pretrained=True)
        except KeyError as error:
            raise ValueError(f"{source} is not a timm model: its config has no {error}") from error
        config = self.model.pretrained_cfg
        self.side: int = config["input_size"][-1] if config.get("fixed_input_size") else side
        self.mean, self.std = config["mean"], config["std"]

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.model.forward_features(pixels)
        if features.ndim == 3:  # a vision transformer's [B, tokens, C]
            return _as_map(features, isqrt(features.shape[1] - getattr(self.model, "num_prefix_tokens", 0)))
        return features.permute(0, 3, 1, 2) if getattr(self.model, "output_fmt", "") == "NHWC" else features


class TransformersMap(nn.Module):
    def __init__(self, source: str, side: int) -> None:
        super().__init__()
        model = load_complete(AutoModel, source, unused="pooler", dtype=torch.float32)
        self.model: Any = getattr(model, "vision_model", model)  # of CLIP and its kin
        config = self.model.config
        if self.model.main_input_name != "pixel_values" or hasattr(config, "num_queries"):
            raise ValueError(f"it is a {config.model_type} model, and not an image encoder like DINOv2 or ResNet")
        if getattr(config, "mask_ratio", 0):
            raise ValueError("it hides and shuffles an image's patches, so they make no map")
        processor = AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
        normalizes = getattr(processor, "do_normalize", False)
        self.mean: Any = processor.image_mean if normalizes else 0
        self.std: Any = processor.image_std if normalizes else 1
        stretches = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if stretches else {}
        self.side: int = side if self._takes(side) else config.image_size

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.model(pixel_values=pixels, **self.options).last_hidden_state
        if features.ndim == 4:
            return features
        cells, patch = isqrt(features.shape[1]), getattr(self.model.config, "patch_size", None)
        return _as_map(features, min(cells, pixels.shape[-1] // patch) if isinstance(patch, int) else cells)

    @torch.no_grad()
    def _takes(self, side: int) -> bool:
        """No config says whether its model is bound to the size that it was trained at."""
        try:
            self(torch.zeros(1, 3, side, side))
        except (ValueError, RuntimeError):
            if getattr(self.model.config, "image_size", side) == side:
                raise
            return False
        return True


def load_feature_map(name: str, side: int) -> TimmMap | TransformersMap:
    """The model maps [B, 3, side, side] to [B, C, H, W]. Its own `side` differs if it needs a fixed size."""
    source = backbone_source(name)
    config = json.loads(Path(str(cached_file(source, "config.json"))).read_bytes())
    of_transformers = "model_type" in config and "architecture" not in config
    return (TransformersMap if of_transformers else TimmMap)(source, side).eval()


def _as_map(tokens: Tensor, cells: int) -> Tensor:
    """The patches are the last of [B, tokens, C]; class and register tokens come before them."""
    return tokens[:, -cells * cells :].unflatten(1, (cells, cells)).permute(0, 3, 1, 2)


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
        channels_last = torch.stack([pixel.permute(1, 2, 0).to(self.device) for pixel in pixels])
        maps = self.feature_map(channels_last.permute(0, 3, 1, 2)).cpu()
        return [pool_boxes(grid, torch.tensor(own)).half() for grid, own in zip(maps, boxes, strict=True)]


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
