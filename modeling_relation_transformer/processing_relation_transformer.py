"""Turns images and text into the relation transformer's inputs."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision.transforms.functional import to_pil_image
from transformers import BatchFeature, ProcessorMixin

from .images import as_viewed, open_image
from .modeling_relation_transformer import IGNORED_LABEL
from .regions import Backbone, Box, Detector, RegionSettings
from .sharing import SharedProcessorMixin

ImageInput = Image.Image | np.ndarray | Tensor | str | os.PathLike[str]

# Outside the processor, which is copied whole whenever it is saved or printed.
_detector, _backbone = lru_cache(maxsize=1)(Detector), lru_cache(maxsize=1)(Backbone)


class RelationTransformerProcessor(SharedProcessorMixin, ProcessorMixin):
    """Finds an image's regions in the way that the checkpoint was trained on, and tokenizes text.

    Args:
        tokenizer: The checkpoint's tokenizer.
        regions: `RegionSettings` or some of their fields. `"external"` marks a checkpoint whose features came from a
            tool outside this package: it takes `region_features`, and refuses raw images.
        max_text_length: Longer `text_target`s are cut to this many tokens.
    """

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

    @property
    def model_input_names(self) -> list[str]:
        return ["region_features", "boxes", "region_mask", "decoder_input_ids"]

    def __call__(
        self,
        images: ImageInput | Sequence[ImageInput] | None = None,
        text: str | Sequence[str] | None = None,
        *,
        boxes: Sequence[Any] | None = None,
        region_features: Sequence[Any] | None = None,
        text_target: str | Sequence[str] | None = None,
        device: torch.device | str = "cpu",
        padding: bool | str = True,
        truncation: bool | str = True,
        return_tensors: str | None = "pt",
    ) -> BatchFeature:
        """Inputs for `model(...)` or `model.generate(...)`, always padded to the longest in the batch.

        `padding` and `truncation` are taken as other processors take them, and change nothing.

        Args:
            images: PIL images, arrays or paths.
            text: The beginning of each text, for the model to continue. This model reads no other context.
            boxes: For each image its [N, 4] boxes in 0..1, or None to find them.
            region_features: For each image its [N, feature_size] features, with `boxes` and in place of `images`.
            text_target: The texts to learn, returned as `labels`.
            device: Where the detector and the backbone run.
        """
        if (images is None) == (region_features is None):
            raise ValueError("pass either images, or region_features with their boxes")
        if images is not None:
            region_features, boxes = self._extract(_as_images(images), boxes, str(device))
        if region_features is None or boxes is None:
            raise ValueError("region_features need their boxes")
        inputs = _padded_regions(region_features, boxes)
        count = len(inputs["boxes"])
        if text_target is None:
            inputs |= self._beginnings(_one_each(text or [""] * count, count, "text"))
        elif text is None:
            inputs["labels"] = self.labels(_one_each(text_target, count, "text_target"))
        else:
            raise ValueError("pass text, a beginning to continue, or text_target, a whole text to learn, not both")
        return BatchFeature(inputs, tensor_type=return_tensors)

    def labels(self, texts: Sequence[str]) -> Tensor:
        """[texts, tokens], padded with -100. A text that is cut gets no end token, since it does not end there."""
        rows = [[*ids, self.tokenizer.eos_token_id][: self.max_text_length] for ids in self._token_ids(texts)]
        return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=IGNORED_LABEL)

    def _beginnings(self, texts: Sequence[str]) -> dict[str, Tensor]:
        rows = [torch.tensor([self.tokenizer.bos_token_id, *ids]) for ids in self._token_ids(texts)]
        ids = pad_sequence(rows, batch_first=True, padding_value=self.tokenizer.pad_token_id, padding_side="left")
        mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True, padding_side="left")
        return {"decoder_input_ids": ids} | ({} if mask.all() else {"decoder_attention_mask": mask})

    def _token_ids(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer(list(texts), add_special_tokens=False)["input_ids"]

    def _extract(
        self, images: list[Image.Image], given: Sequence[Any] | None, device: str
    ) -> tuple[list[Tensor], list[list[Box]]]:
        settings = self.region_settings
        given = [None] * len(images) if given is None else _one_each(given, len(images), "boxes")
        boxes = []
        for image, own in zip(images, given, strict=True):
            own = None if own is None else _checked_boxes(own).tolist()
            detected = _detector(settings, device)(image) if settings.needs_detector(own) else []
            boxes.append(settings.choose_boxes(own, [found.box for found in detected]))
        backbone = _backbone(settings, device)
        return backbone([backbone.pixels(image) for image in images], boxes), boxes


def _as_images(images: Any) -> list[Image.Image]:
    if isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 4:
        if not len(images):
            raise ValueError("images is empty")
        return [image for item in images for image in _as_images(item)]
    if isinstance(images, str | os.PathLike):
        return [open_image(images)]
    return [as_viewed(images if isinstance(images, Image.Image) else _from_array(images))]


def _from_array(array: np.ndarray | Tensor) -> Image.Image:
    """NumPy's [H, W, C] or torch's [C, H, W], as bytes, or as other numbers in 0..1 or 0..255."""
    values = _floats(array)
    if not ((values >= 0) & (values <= 255)).all():
        raise ValueError("an image's values must lie in 0..1 or 0..255: pass it before any normalisation")
    in_unit_range = "float" in str(array.dtype) and values.max() <= 1
    pixels = (values * (255 if in_unit_range else 1)).round().byte()
    return to_pil_image(pixels if isinstance(array, Tensor) else pixels.numpy())


def _one_each(values: Any, count: int, name: str) -> list[Any]:
    values = [values] * count if isinstance(values, str) else list(values)
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} entries for {count} images")
    return values


def _floats(values: Any) -> Tensor:
    return values.float() if isinstance(values, Tensor) else torch.from_numpy(np.array(values, dtype=np.float32))


def _checked_boxes(boxes: Any) -> Tensor:
    values = _floats(boxes)
    if len(values) and (values.ndim != 2 or values.shape[1] != 4 or not ((values > -0.02) & (values < 1.02)).all()):
        raise ValueError("each image's boxes must be a list of [x1, y1, x2, y2] in 0..1, not pixels")
    if len(values) and (values[:, 2:] < values[:, :2]).any():
        raise ValueError("a box ends before it starts. Boxes are [x1, y1, x2, y2], not width and height")
    return values


def _padded_regions(features: Sequence[Any], boxes: Sequence[Any]) -> dict[str, Tensor]:
    feature_rows = [_floats(one) for one in features]
    box_rows = [_checked_boxes(one) for one in _one_each(boxes, len(feature_rows), "boxes")]
    for index, (values, corners) in enumerate(zip(feature_rows, box_rows, strict=True)):
        if values.ndim != 2 or len(values) != len(corners) or not len(corners):
            raise ValueError(f"image {index} has features of shape {list(values.shape)} and {len(corners)} boxes")
    return {
        "region_features": pad_sequence(feature_rows, batch_first=True),
        "boxes": pad_sequence(box_rows, batch_first=True),
        "region_mask": pad_sequence([torch.ones(len(row), dtype=torch.long) for row in box_rows], batch_first=True),
    }
