"""Images as a viewer shows them."""

import os

import numpy as np
from PIL import Image, ImageOps

_DEEP_MODES = ("I;16", "I;16B", "I;16L", "I;16N", "I", "F")


class UnreadableImageError(ValueError):
    """A file that is missing, damaged, too large or not an image. `cause` is the message without the path."""

    def __init__(self, path: str | os.PathLike[str], cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.cause = cause


def open_image(path: str | os.PathLike[str]) -> Image.Image:
    try:
        with Image.open(path) as image:
            image.load()
            return as_viewed(image)
    except FileNotFoundError as error:
        raise UnreadableImageError(path, "no such file") from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableImageError(path, "not an image in a known format") from error
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise UnreadableImageError(path, str(getattr(error, "strerror", None) or error)) from error


def as_viewed(image: Image.Image) -> Image.Image:
    """Upright, 8-bit RGB, with white behind whatever is transparent."""
    image = ImageOps.exif_transpose(image)
    if image.mode in _DEEP_MODES:
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    return image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    # Pillow's own conversion clips at 255, which turns a 16-bit picture white.
    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    # The 32-bit modes state no range, so take the smallest usual one that holds the values.
    ranges = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    white = next((top for top in ranges if values.max() <= top), values.max())
    return Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))
