"""Opening and passing on images, without torch.

The code that opens an image lies in the models' package, because checkpoints carry it. Importing that package takes
torch and several seconds, so this module runs that one file as a private module of its own.
"""

import io
import os
import threading
import warnings
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING, Any

from PIL import Image

if TYPE_CHECKING:
    from modeling_relation_transformer import images as _images
else:
    _spec = PathFinder.find_spec("images", find_spec("modeling_relation_transformer").submodule_search_locations)
    _spec.loader.exec_module(_images := module_from_spec(_spec))

__all__ = ["MOST_PIXELS", "UnreadableImageError", "as_viewed", "open_image", "plain_jpeg"]

MOST_PIXELS, as_viewed = _images.MOST_PIXELS, _images.as_viewed
UnreadableImageError = _images.UnreadableImageError


class _PixelLimit:
    """Raises Pillow's limit on pixels to ours, and silences its warnings about size and damaged EXIF data.

    Both are settings of the whole process. They hold from when the first thread comes in until the last one leaves, so
    that threads decode side by side.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MOST_PIXELS
                warnings.filterwarnings("ignore", module=r"PIL\.")  # catch_warnings is not safe in threads
                self._filters: Any = warnings.filters
                self._filter = self._filters[0]
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                Image.MAX_IMAGE_PIXELS = self._before
                with suppress(ValueError):
                    self._filters.remove(self._filter)


_PIXEL_LIMIT = _PixelLimit()


def open_image(path: str | os.PathLike[str]) -> Image.Image:
    """Reads an image file of up to `MOST_PIXELS` as a viewer shows it, or raises `UnreadableImageError`."""
    with _PIXEL_LIMIT:
        return _images.open_image(path)


def plain_jpeg(image: Image.Image, longest_side: int, quality: int) -> bytes:
    """Encodes a JPEG with no metadata, which can hold a caption or a place. It shrinks `image` in place."""
    image.thumbnail((longest_side, longest_side))
    image.info.clear()
    image.save(stream := io.BytesIO(), "JPEG", quality=quality)
    return stream.getvalue()
