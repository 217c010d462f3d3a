"""COCO's annotation files (Lin et al. 2014): captions, and instances with their boxes."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tellmore.records import fields
from tellmore.records.files.text_files import Row
from tellmore.records.types import ImageObject
from tellmore.runtime.errors import InputError, some_of

_log = logging.getLogger(__name__)


def is_coco(document: Mapping[str, Any]) -> bool:
    return isinstance(document.get("annotations"), list)


def has_instances(document: Mapping[str, Any]) -> bool:
    return is_coco(document) and bool(document.get("categories")) and not _has_captions(document)


def _has_captions(document: Mapping[str, Any]) -> bool:
    return any(isinstance(entry, dict) and "caption" in entry for entry in document["annotations"])


def images_of(document: Mapping[str, Any], path: Path) -> dict[str, Row]:
    return {_needed_id(row, "id"): row for row in _rows(document, "images", "image", path)}


def caption_rows(document: Mapping[str, Any], path: Path) -> Iterator[Row]:
    """One row a caption, with `image_id`, `caption` and the image's file name as `image`.

    Captions that VizWiz marks as canned or rejected are left out, as in its own scorer. An image that has no others
    gets one row that is marked `left_out`.
    """
    images, captioned, refused = images_of(document, path), set(), Counter[str]()
    for row in _rows(document, "annotations", "annotation", path):
        if "caption" not in row.values:
            raise row.error("'caption' is missing. Of COCO's annotation files, use captions_*.json")
        identity = _needed_id(row, "image_id")
        if row.values.get("is_precanned") or row.values.get("is_rejected"):
            refused[identity] += 1
            continue
        name = images[identity].values.get("file_name") if identity in images else None
        yield Row({"image_id": identity, "caption": row.values["caption"], "image": name}, row.origin)
        captioned.add(identity)
    if refused:
        _log.warning("%s: %d captions that are marked is_precanned or is_rejected are left out", path, refused.total())
    if emptied := [identity for identity in refused if identity not in captioned]:
        _log.warning(
            "%s: left out, since they have no other caption: %d images, %s", path, len(emptied), some_of(emptied)
        )
        yield from (
            Row({"image_id": key, "caption": [], "image": None, "left_out": True}, str(path)) for key in emptied
        )
    if bare := [identity for identity in images if identity not in captioned and identity not in refused]:
        _log.warning("%s: left out, since they have no caption: the images %s", path, some_of(bare))


def instance_rows(document: Mapping[str, Any], path: Path) -> Iterator[Row]:
    """One row an image, with `id`, `image` and `objects` as examples have them."""
    found = instances_of(document, path)
    for identity, row in images_of(document, path).items():
        objects = [item.to_json() for item in found[identity]]
        yield Row({"id": identity, "image": row.values.get("file_name"), "objects": objects}, row.origin)


def categories_of(document: Mapping[str, Any], path: Path) -> dict[str, str]:
    return {_needed_id(row, "id"): _needed_id(row, "name") for row in _rows(document, "categories", "category", path)}


def instances_of(document: Mapping[str, Any], path: Path) -> dict[str, list[ImageObject]]:
    """The objects of every listed image, by its id. An image without an annotation has none."""
    images, categories = images_of(document, path), categories_of(document, path)
    found: dict[str, list[ImageObject]] = {identity: [] for identity in images}
    for row in _rows(document, "annotations", "annotation", path):
        image, category = _needed_id(row, "image_id"), _needed_id(row, "category_id")
        if image not in images:
            raise row.error(f"the image {image!r} is not in 'images', so its size is unknown")
        if category not in categories:
            raise row.error(f"the category {category!r} is not in 'categories'")
        found[image].append(
            ImageObject(categories[category], _box(row, images[image]), fields.score_field(row, "score"))
        )
    return found


def _box(row: Row, image: Row) -> tuple[float, float, float, float]:
    size, box = [image.values.get("width", 0), image.values.get("height", 0)], row.values.get("bbox")
    if not all(fields.is_number(side) and side > 0 for side in size):
        raise image.error("'width' and 'height' must be numbers above 0")
    if not isinstance(box, list) or len(box) != 4 or not all(map(fields.is_number, box)) or min(box[2:]) < 0:
        raise row.error("'bbox' must be four numbers: x, y, width and height in pixels")
    corners = (box[0], box[1], box[0] + box[2], box[1] + box[3])
    x1, y1, x2, y2 = (min(max(value / side, 0.0), 1.0) for value, side in zip(corners, size * 2, strict=True))
    return x1, y1, x2, y2


def _rows(document: Mapping[str, Any], key: str, noun: str, path: Path) -> Iterator[Row]:
    listed = document.get(key) or []
    if not isinstance(listed, list):
        raise InputError(f"{path}: {key!r} must be a list")
    for number, values in enumerate(listed, 1):
        yield Row(values if isinstance(values, dict) else {}, f"{path}, {noun} {number}")


def _needed_id(row: Row, key: str) -> str:
    identity = fields.id_field(row, key)
    if identity is None:
        raise row.error(f"{key!r} is missing")
    return identity
