"""What a row of a bottom-up, LXMERT or VinVL file holds."""

import base64
import binascii
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tellmore.records.files.text_files import parse_json
from tellmore.records.regions.rows import RegionRow
from tellmore.runtime.errors import InputError

_GEOMETRY = 6  # VinVL's feature files end each vector with x1, y1, x2, y2, width and height in 0..1


@dataclass(frozen=True)
class Label:
    """A class or an attribute: its name, or its place in Visual Genome's list."""

    value: str | int
    score: float


@dataclass(frozen=True)
class RegionContent:
    """`boxes` are [regions, 4] in the pixels of `size`, the image's width and height, which VinVL's rows may omit."""

    boxes: np.ndarray
    size: tuple[float, float] | None
    features: np.ndarray | None = None  # [regions, width]
    classes: Sequence[Label] | None = None
    attributes: Sequence[Label | None] | None = None


def read_content(row: RegionRow) -> RegionContent:
    cells = row.cells()
    try:
        if "json" in cells:
            content = _vinvl(parse_json(cells["json"].decode(), row.file.path, row.line))
        else:
            content = _counted(cells) if "boxes" in cells else _with_geometry(cells)
        _check(content)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{row.origin}: {error} is missing") from error
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"{row.origin}: {error}") from error
    return content


def _counted(cells: Mapping[str, bytes]) -> RegionContent:
    count, size = _count(cells), (_number(cells, "image_w"), _number(cells, "image_h"))
    boxes, features = _array(cells, "boxes", count, 4), _array(cells, "features", count)
    if "objects_id" not in cells:
        return RegionContent(boxes, size, features)
    return RegionContent(boxes, size, features, _numbered(cells, "objects", count), _numbered(cells, "attrs", count))


def _numbered(cells: Mapping[str, bytes], part: str, count: int) -> list[Label]:
    places, scores = _array(cells, f"{part}_id", count, 1, "<i8"), _array(cells, f"{part}_conf", count, 1)
    return [Label(place, score) for place, score in zip(places.ravel().tolist(), scores.ravel().tolist(), strict=True)]


def _with_geometry(cells: Mapping[str, Any]) -> RegionContent:
    values = _array(cells, "features", _count(cells))
    if not len(values):
        return RegionContent(np.zeros((0, 4)), (1, 1), values)
    boxes, sides = values[:, -_GEOMETRY:-2], values[:, -2:]
    if values.shape[1] <= _GEOMETRY or not np.allclose(boxes[:, 2:] - boxes[:, :2], sides, atol=0.05):
        raise ValueError("the features do not end with their boxes, as VinVL's 2,048 + 6 numbers do. It may be cut off")
    return RegionContent(boxes, (1, 1), values[:, :-_GEOMETRY])


def _vinvl(document: Any) -> RegionContent:
    if isinstance(document, dict) and "objects" not in document:
        return _with_geometry(document)
    about, found = (document, document["objects"] or []) if isinstance(document, dict) else ({}, document)
    if not all(
        isinstance(region, dict) and isinstance(region["rect"], list) and len(region["rect"]) == 4 for region in found
    ):
        raise ValueError("each object needs a 'rect' of four numbers")
    size = (_number(about, "image_w"), _number(about, "image_h")) if "image_w" in about else None
    vectors = [_array(region, "feature", 1) for region in found] if any("feature" in region for region in found) else []
    if len({vector.shape for vector in vectors}) > 1:
        raise ValueError("the objects' features differ in length")
    return RegionContent(
        boxes=np.array([region["rect"] for region in found], dtype=np.float64).reshape(-1, 4),
        size=size,
        features=np.concatenate(vectors) if vectors else None,
        classes=[Label(region["class"], float(region.get("conf", 1))) for region in found],
        attributes=[_best_attribute(region) for region in found],
    )


def _best_attribute(found: Mapping[str, Any]) -> Label | None:
    names = found.get("attributes") or []
    scores = found.get("attr_scores") or [1.0] * len(names)
    if not isinstance(names, list) or len(names) != len(scores):
        raise ValueError("'attributes' and 'attr_scores' must be lists of one length")
    return max(map(Label, names, map(float, scores)), key=lambda label: label.score, default=None)


def _number(cells: Mapping[str, Any], name: str) -> float:
    try:
        return float(cells[name])
    except ValueError as error:
        raise ValueError(f"{name!r} is not a number") from error


def _count(cells: Mapping[str, Any]) -> int:
    return int(_number(cells, "num_boxes"))


def _array(cells: Mapping[str, Any], name: str, count: int, width: int | None = None, kind: str = "<f4") -> np.ndarray:
    try:
        data = base64.b64decode(cells[name], validate=True)
    except binascii.Error as error:
        raise ValueError(f"{name!r} is not whole base64. The row may be cut off") from error
    item = np.dtype(kind)
    width = width or len(data) // item.itemsize // max(count, 1)
    if len(data) != count * width * item.itemsize or (count and not width):
        raise ValueError(f"{name!r} has {len(data):,} bytes, which are no {item.name} rows for {count} boxes")
    return np.frombuffer(data, item).reshape(count, width)


def _check(content: RegionContent) -> None:
    if not all(np.isfinite(values).all() for values in (content.boxes, content.features) if values is not None):
        raise ValueError("a box or a feature is not a finite number")
    if (content.boxes[:, 2:] < content.boxes[:, :2]).any():
        raise ValueError("a box ends before it starts. Boxes are x1, y1, x2, y2, not width and height")
    if content.size and not all(0 < side < np.inf for side in content.size):
        raise ValueError("the image's width and height must be above 0")
    for label in (*(content.classes or ()), *(content.attributes or ())):
        if label and not (0 <= label.score <= 1.001 and isinstance(label.value, str | int) and label.value != ""):
            raise ValueError(f"expected a label with a confidence in 0..1, not {label.value!r} with {label.score}")
