"""Frozen vision models of timm and of transformers, each as a function from a square image to its last feature map."""

import inspect
import json
from math import isqrt
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from transformers import AutoImageProcessor, AutoModel
from transformers.utils import cached_file

from .completeness import load_complete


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
