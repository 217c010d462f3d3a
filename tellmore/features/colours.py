"""A colour for each object, from its pixels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tellmore.lexicon import COLOURS
from tellmore.records import Box, ImageObject
from tellmore.runtime.images import open_image

_SIDE = 192
_SURROUNDINGS = 0.25  # how far around a box the background is sampled, as a share of the box
_SECOND_COLOUR = 0.6  # named too, if it has this much of the first one's share


def with_colours(image: Path, objects: Sequence[ImageObject]) -> tuple[ImageObject, ...]:
    """Names the colours of objects from their pixels.

    Each object that has no attribute gets its main colour, or two as in "black and white", and their share.
    """
    if all(item.attribute for item in objects):
        return tuple(objects)
    colours = _name_pixels(np.asarray(open_image(image).resize((_SIDE, _SIDE)).convert("HSV")) / 255)
    return tuple(item if item.attribute else _coloured(item, colours) for item in objects)


def _name_pixels(pixels: np.ndarray) -> np.ndarray:
    """[H, W, 3] hue, saturation and value -> [H, W] indices into `COLOURS`. The first rule that fits decides."""
    hue, saturation, value = pixels[..., 0] * 360, pixels[..., 1], pixels[..., 2]
    plain, reddish = (saturation < 0.18) | (saturation * value < 0.11), (hue < 12) | (hue >= 340)
    rules = [
        ("black", (value < 0.16) | (plain & (value < 0.33))),
        ("white", plain & (value > 0.62)),
        ("grey", plain),
        ("pink", reddish & (saturation < 0.5) & (value > 0.65)),
        ("red", reddish & (saturation >= 0.45)),
        ("orange", (hue < 40) & (saturation > 0.68) & (value > 0.7)),
        ("brown", reddish | (hue < 40) | ((hue < 55) & ((saturation < 0.5) | (value < 0.6)))),
        ("yellow", (hue < 68) & (value > 0.55)),
        ("green", hue < 170),
        ("blue", hue < 255),
        ("purple", (hue < 300) | (value < 0.6)),
    ]
    return np.select([where for _, where in rules], [COLOURS.index(name) for name, _ in rules], COLOURS.index("pink"))


def _coloured(item: ImageObject, colours: np.ndarray) -> ImageObject:
    """A box also holds background, so its middle counts most, and a colour that surrounds it counts less."""
    rows, columns = _cells(item.box)
    across, down = (np.hanning(part.stop - part.start + 2)[1:-1] for part in (columns, rows))
    inside = _counts(colours[rows, columns], np.outer(down, across))
    outside = _counts(colours[_cells(item.box, _SURROUNDINGS)]) - _counts(colours[rows, columns])
    shares = inside / (1 + 4 * outside / max(outside.sum(), 1))
    shares /= shares.sum()
    first, second = np.argsort(-shares, kind="stable")[:2]
    named = [first, second] if shares[second] >= _SECOND_COLOUR * shares[first] else [first]
    attribute = " and ".join(COLOURS[index] for index in named)
    return replace(item, attribute=attribute, attribute_score=round(float(shares[named].sum()), 3), from_pixels=True)


def _cells(box: Box, margin: float = 0) -> tuple[slice, slice]:
    """Rows and columns, and at least one of each."""

    def between(low: float, high: float) -> slice:
        more = margin * (high - low)
        start = min(max(int((low - more) * _SIDE), 0), _SIDE - 1)
        return slice(start, min(max(round((high + more) * _SIDE), start + 1), _SIDE))

    return between(box[1], box[3]), between(box[0], box[2])


def _counts(colours: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.bincount(colours.ravel(), None if weights is None else weights.ravel(), minlength=len(COLOURS))
