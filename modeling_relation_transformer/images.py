"""Opening images as a viewer shows them. `tellmore.runtime.images` loads this file alone, so it imports no sibling."""

import io
import os
import struct
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

MOST_PIXELS = 250_000_000  # phones take 200 million
_DEEP_MODES = ("I;16", "I;16B", "I;16L", "I;16N", "I", "F")
_STRAIGHT_ALPHA = {"La": "LA", "RGBa": "RGBA"}


class UnreadableImageError(ValueError):
    """A file that is missing, damaged, too large or not an image. `cause` is the message without the path."""

    def __init__(self, path: str | os.PathLike[str], cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.cause = cause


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
    try:
        # Given a name, Pillow maps an uncompressed TIFF into memory, and then scrambles one that is turned.
        with _PIXEL_LIMIT, Path(path).open("rb") as file, Image.open(file) as image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"it has {image.width:,} x {image.height:,} pixels; the limit is {MOST_PIXELS:,}")
            if image.format == "EPS":
                raise ValueError("it is PostScript, a program, which is never run")
            image.load()
            return as_viewed(image)
    except FileNotFoundError as error:
        raise UnreadableImageError(path, "no such file") from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableImageError(path, "not an image in a known format") from error
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(path, f"it has too many pixels; the limit is {MOST_PIXELS:,}") from error
    except (OSError, ValueError, SyntaxError, EOFError, struct.error) as error:
        raise UnreadableImageError(path, str(getattr(error, "strerror", None) or error)) from error


def as_viewed(image: Image.Image) -> Image.Image:
    """The image as a viewer shows it: upright, in 8-bit sRGB, with white behind whatever is transparent."""
    with suppress(ValueError, SyntaxError, TypeError, struct.error):  # a viewer passes over damaged EXIF data
        if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
            image = ImageOps.exif_transpose(image)
    if image.mode in _DEEP_MODES:
        image = _to_eight_bits(image)
    if image.mode in _STRAIGHT_ALPHA:
        image = image.convert(_STRAIGHT_ALPHA[image.mode])
    profile = image.info.get("icc_profile")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    viewed = (_to_srgb(image, profile) if profile else None) or image.convert("RGB")
    viewed.info.pop("icc_profile", None)
    return viewed


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image | None:
    """Applies a colour profile. The result is None if the profile is sRGB's, damaged, or for another mode."""
    with suppress(OSError, ValueError, ImageCms.PyCMSError):
        own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" not in (own.profile.profile_description or "").lower():
            image = image if image.mode in ("CMYK", "L", "LAB") else image.convert("RGB")
            return ImageCms.profileToProfile(image, own, ImageCms.createProfile("sRGB"), outputMode="RGB")
    return None


def _to_eight_bits(image: Image.Image) -> Image.Image:
    # Pillow's own conversion clips at 255, which turns a 16-bit picture white.
    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    # The 32-bit modes state no range, so take the smallest usual one that holds the values.
    ranges = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    white = next((top for top in ranges if values.max() <= top), values.max())
    grey = (values.clip(0) * (255 / white)).round().astype(np.uint8)
    return Image.fromarray(np.where(values == image.info.get("transparency"), np.uint8(255), grey))
