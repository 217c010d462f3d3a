"""Opening and passing on images, without torch.

The code that opens an image lies in the models' package, because checkpoints carry it. Importing that package takes
torch and several seconds, so this module runs that one file as a private module of its own.
"""

import io
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING

from PIL import Image
from pillow_heif import register_heif_opener

if TYPE_CHECKING:
    from modeling_relation_transformer import images as _images
else:
    _spec = PathFinder.find_spec("images", find_spec("modeling_relation_transformer").submodule_search_locations)
    _spec.loader.exec_module(_images := module_from_spec(_spec))

register_heif_opener()  # phones save HEIC

__all__ = ["MOST_PIXELS", "UnreadableImageError", "as_viewed", "open_image", "plain_jpeg"]

MOST_PIXELS, UnreadableImageError = _images.MOST_PIXELS, _images.UnreadableImageError
as_viewed, open_image = _images.as_viewed, _images.open_image


def plain_jpeg(image: Image.Image, longest_side: int, quality: int) -> bytes:
    """Encodes a JPEG with no metadata, which can hold a caption or a place. It shrinks `image` in place."""
    image.thumbnail((longest_side, longest_side))
    image.info.clear()
    image.save(stream := io.BytesIO(), "JPEG", quality=quality)
    return stream.getvalue()
