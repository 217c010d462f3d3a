"""The base class of the processors, and the forms in which they take images, boxes and texts."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision.transforms.functional import to_pil_image
from transformers import ProcessorMixin
from transformers.utils import cached_file

from .configuration_base import BUNDLED_KEY, if_installed
from .generation import IGNORED_LABEL
from .images import as_viewed, open_image

ImageInput = Image.Image | np.ndarray | Tensor | str | os.PathLike[str]
_FETCH_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")


class _StandaloneProcessor:
    def push_to_hub(self, *_: Any, **__: Any) -> Any:
        raise RuntimeError("uploading a processor with its encoders needs tellmore: install it, and import it first")


_Extras: Any = if_installed("sharing", "SharedProcessorMixin") or _StandaloneProcessor


class ImageTextProcessor(_Extras, ProcessorMixin):
    @classmethod
    def get_processor_dict(cls, pretrained_model_name_or_path: Any, **kwargs: Any) -> tuple[dict[str, Any], Any]:
        source, options = pretrained_model_name_or_path, {key: kwargs[key] for key in _FETCH_OPTIONS if key in kwargs}
        settings, unused = super().get_processor_dict(source, **kwargs)
        return _with_folders(settings, lambda name: cached_file(source, name, **options)), unused

    def labels(self, texts: Sequence[str]) -> Tensor:
        """The token ids to learn, padded with -100. A text that is cut at `max_text_length` gets no end token."""
        end = self.tokenizer.eos_token_id if self.tokenizer.sep_token_id is None else self.tokenizer.sep_token_id
        rows = [torch.tensor([*ids, end][: self.max_text_length]) for ids in self._token_ids(texts)]
        return pad_sequence(rows, batch_first=True, padding_value=IGNORED_LABEL)

    def _token_ids(self, texts: Sequence[str | None]) -> list[list[int]]:
        strings = list(map(as_text, texts))  # in which a "[SEP]" or "</s>" stays text
        return self.tokenizer(strings, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]


def _with_folders(value: Any, fetch: Callable[[str], str]) -> Any:
    """Settings with a local folder in place of each list of bundled files. `fetch` gives a file's local path."""
    if not isinstance(value, dict):
        return value
    if BUNDLED_KEY not in value:
        return {key: _with_folders(item, fetch) for key, item in value.items()}
    paths = [fetch(name) for name in value[BUNDLED_KEY]]
    return str(Path(paths[0]).parent.absolute())


def as_images(images: Any) -> list[Image.Image]:
    if isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 4:
        if not len(images):
            raise ValueError("images is empty")
        return [image for item in images for image in as_images(item)]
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


def one_each(values: Any, count: int, name: str) -> list[Any]:
    values = [values] * count if isinstance(values, str) else list(values)
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} entries for {count} images")
    return values


def as_text(text: object) -> str:
    """None is empty. A lone surrogate, as a damaged command line gives, would stop a tokenizer and becomes `?`."""
    if text is not None and not isinstance(text, str):
        raise ValueError(f"a context or text is a string or None, not {type(text).__name__}")
    return (text or "").encode(errors="replace").decode()


def _floats(values: Any) -> Tensor:
    return values.float() if isinstance(values, Tensor) else torch.from_numpy(np.array(values, dtype=np.float32))


def unit_boxes(boxes: Any) -> Tensor:
    values = _floats(boxes)
    if len(values) and (values.ndim != 2 or values.shape[1] != 4 or not ((values > -0.02) & (values < 1.02)).all()):
        raise ValueError("each image's boxes must be a list of [x1, y1, x2, y2] in 0..1, not pixels")
    if len(values) and (values[:, 2:] < values[:, :2]).any():
        raise ValueError("a box ends before it starts. Boxes are [x1, y1, x2, y2], not width and height")
    return values


def padded_regions(features: Sequence[Any], boxes: Sequence[Any]) -> dict[str, Tensor]:
    feature_rows = [_floats(feature) for feature in features]
    box_rows = [unit_boxes(image_boxes) for image_boxes in one_each(boxes, len(feature_rows), "boxes")]
    for index, (values, corners) in enumerate(zip(feature_rows, box_rows, strict=True)):
        if values.ndim != 2 or len(values) != len(corners) or not len(corners):
            raise ValueError(f"image {index} has features of shape {list(values.shape)} and {len(corners)} boxes")
    return {
        "region_features": pad_sequence(feature_rows, batch_first=True),
        "boxes": pad_sequence(box_rows, batch_first=True),
        "region_mask": pad_sequence([torch.ones(len(row), dtype=torch.long) for row in box_rows], batch_first=True),
    }
