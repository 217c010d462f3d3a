"""Boxes in pixels as boxes in 0..1, for which VinVL's rows need their image's size from somewhere else."""

import logging
from pathlib import Path

import numpy as np

from tellmore.records.fields import plain_id
from tellmore.records.files.text_files import lines_of, open_text, parse_json
from tellmore.records.regions.content import RegionContent
from tellmore.records.regions.rows import RegionRow
from tellmore.records.types import Box
from tellmore.runtime.errors import InputError

_log = logging.getLogger(__name__)
_OVERSHOOT = 1.05
_TURNED = (5, 6, 7, 8)  # EXIF orientations that swap width and height
_Size = tuple[float, float]


class BoxScaler:
    """Takes the size from the row, from a `*hw.tsv` beside its file, from the image, or else from the boxes."""

    def __init__(self) -> None:
        self._listed: dict[Path, dict[str, _Size]] = {}
        self._guessed: set[Path] = set()

    def __call__(self, row: RegionRow, content: RegionContent, image: Path | None) -> list[Box]:
        boxes = content.boxes.astype(np.float64)
        if not len(boxes):
            return []
        extent = boxes[:, 2:].max(axis=0)
        size = (1.0, 1.0) if extent.max() <= 1 else content.size or self._beside(row) or _image_size(image)
        if size is None:
            size = tuple(extent.clip(1))
            self._warn(row)
        if (extent > np.multiply(size, _OVERSHOOT)).any():
            raise InputError(
                f"{row.origin}: the boxes reach to {extent[0]:g} x {extent[1]:g}, but the image's width and height "
                f"are {size[0]:g} x {size[1]:g}. They may be swapped, or the image resized since (then add a hw.tsv)"
            )
        return [tuple(box) for box in (boxes / np.tile(size, 2)).clip(0, 1).tolist()]

    def _beside(self, row: RegionRow) -> _Size | None:
        path = row.file.path
        if path not in self._listed:
            # `train.hw.tsv` goes with `train.label.tsv`, and is read last so that it counts.
            files = sorted(
                path.parent.glob("*hw.tsv"), key=lambda file: file.name.split(".")[0] == path.name.split(".")[0]
            )
            self._listed[path] = {key: size for file in files for key, size in _read_sizes(file).items()}
        return self._listed[path].get(row.key)

    def _warn(self, row: RegionRow) -> None:
        if row.file.path not in self._guessed:
            self._guessed.add(row.file.path)
            _log.warning(
                "%s: neither the image nor a hw.tsv beside the file gives the image's size. In such rows it is taken "
                "to end where the outermost boxes do",
                row.origin,
            )


def _read_sizes(path: Path) -> dict[str, _Size]:
    sizes = {}
    with open_text(path) as file:
        for number, line in enumerate(lines_of(file, path), 1):
            key, _, rest = line.strip().partition("\t")
            if not key:
                continue
            value = parse_json(rest, path, number)
            try:
                value = value[0] if isinstance(value, list) and len(value) == 1 else value
                height, width = map(float, (value["height"], value["width"]) if isinstance(value, dict) else value)
                if not (0 < height < np.inf and 0 < width < np.inf):
                    raise ValueError
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                raise InputError(f'{path}, line {number}: expected [{{"height": ..., "width": ...}}]') from error
            sizes[plain_id(key)] = width, height
    return sizes


def _image_size(path: Path | None) -> _Size | None:
    from PIL import ExifTags, Image

    if path is None:
        return None
    try:
        with Image.open(path) as image:
            # Pillow gives a TIFF's size as turned already.
            turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in _TURNED
            return (image.height, image.width) if turned else image.size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
