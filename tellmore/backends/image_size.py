"""Bounding what one image costs a pretrained model."""

from typing import Any

from PIL import Image

from tellmore.backends.interface import IMAGE_SIZE


def limit_images(images: Any, asked: int | None, *, on_cpu: bool) -> int | None:
    """Sets an image processor's tiles, and gives the longest side to shrink images to, or None if none is needed.

    Some families choose their tiles by an image's shape, however small it is, so shrinking alone would not do. Unless
    a size is `asked` for, a CPU gets one tile.
    """
    if on_cpu and getattr(images, "do_image_splitting", False):  # SmolVLM, with up to 17 tiles
        images.do_image_splitting = False
    elif asked and hasattr(images, "max_image_size"):
        images.size = {"longest_edge": min(images.size["longest_edge"], asked)}
    if hasattr(images, "crop_to_patches"):  # InternVL, with up to 13
        across = 1 if on_cpu and not asked else (asked or IMAGE_SIZE) // images.size["height"]
        images.max_patches = min(images.max_patches, max(across, 1) ** 2)
        return asked or IMAGE_SIZE
    return asked or (IMAGE_SIZE if _values(images, 320) != _values(images, 1280) else None)


def shrunk(image: Image.Image, longest_side: int | None) -> Image.Image:
    if longest_side:
        image.thumbnail((longest_side, longest_side))
    return image


def _values(images: Any, width: int) -> int:
    """How many numbers the model gets for an image of this width."""
    made = images(images=[Image.new("RGB", (width, width * 3 // 4), "grey")], return_tensors="pt")
    return sum(value.numel() for value in made.values() if hasattr(value, "numel"))
