"""ADE20K's object polygons (Zhou et al. 2019), as the release of 2021 has them: one JSON file an image."""

from pathlib import Path
from typing import Any

from tellmore.records.files.image_files import files_below
from tellmore.records.files.text_files import read_json
from tellmore.records.types import ImageObject
from tellmore.runtime.errors import InputError

_STATES = ("on", "off")  # of a lamp; nobody writes "an off lamp"


def annotation_files(folder: Path) -> dict[str, Path]:
    """The annotations anywhere below `folder`, by the name of their image without its suffix."""
    found: dict[str, Path] = {}
    for path in files_below(folder):
        if path.suffix.lower() == ".json" and path.name.startswith("ADE_"):
            found.setdefault(path.stem, path)
    return found


def read_ade20k(path: Path, parts: bool = True) -> tuple[ImageObject, ...]:
    """An image's objects, each with the box around its polygon. Parts, such as a bed's legs, follow the wholes.

    The label is the name that the annotator typed (`window`), not WordNet's (`windowpane, window`).
    """
    document = read_json(path)
    try:
        height, width = document["annotation"]["imsize"][:2]
        listed = document["annotation"].get("object") or []
        marked = sorted([listed] if isinstance(listed, dict) else listed, key=_is_part)
        return tuple(
            _object(item, width, height) for item in marked if _corners(item, "x") and (parts or not _is_part(item))
        )
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(
            f"{path}: not an ADE20K annotation, which has 'annotation' with 'imsize' and objects that have a 'name' "
            f"and a 'polygon' ({type(error).__name__}: {error})"
        ) from error


def _is_part(item: dict[str, Any]) -> bool:
    return bool(int((item.get("parts") or {}).get("part_level") or 0))


def _corners(item: dict[str, Any], axis: str) -> list[float]:
    values = item["polygon"][axis]
    return [float(value) for value in (values if isinstance(values, list) else [values])]  # a lone point has no list


def _object(item: dict[str, Any], width: int, height: int) -> ImageObject:
    xs, ys = (
        [min(max(0.0, value / side), 1.0) for value in _corners(item, axis)]
        for axis, side in (("x", width), ("y", height))
    )
    label = (item.get("raw_name") or item["name"].partition(",")[0]).strip()
    noted = item.get("attributes")
    attribute = noted.strip() if isinstance(noted, str) and "," not in noted and noted not in _STATES else None
    return ImageObject(label, (min(xs), min(ys), max(xs), max(ys)), attribute=attribute or None)
