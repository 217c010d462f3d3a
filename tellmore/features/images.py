"""Which examples have an image that can be used."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from stat import S_ISREG

import PIL

from tellmore.features.cache import Cache, fill
from tellmore.records import Example
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.images import MOST_PIXELS, UnreadableImageError, open_image
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import file_digest

_log = logging.getLogger(__name__)
_WARNINGS = 10
_BATCH = 8


@dataclass(frozen=True)
class Picture:
    """An example whose image opens. `digest` names the file's content, so a moved image keeps its cached work.

    From `require_inputs`, it may instead be one with precomputed regions, and `path` and `digest` are then theirs.
    """

    example: Example
    path: Path
    digest: str


@dataclass(frozen=True)
class Skipped:
    """An example without a usable image. `reason` is `missing` or `unreadable`."""

    id: str
    reason: str
    detail: str


def picture_at(path: Path) -> Picture:
    """Gives the picture of an image file, or raises an `InputError` if it does not open."""
    try:
        open_image(path)
    except UnreadableImageError as error:
        raise InputError(str(error)) from error
    return Picture(Example(str(path), path), path, file_digest(path))


def check_images(examples: Sequence[Example], limit: int | None = None) -> tuple[list[Picture], list[Skipped]]:
    """Finds the first `limit` examples whose image opens, and reports those that it passes over."""
    _check_limit(limit)
    pictures: list[Picture] = []
    skipped: list[Skipped] = []
    while len(pictures) != limit and (start := len(pictures) + len(skipped)) < len(examples):
        for result in _check(examples[start:], limit and limit - len(pictures)):
            if isinstance(result, Picture):
                pictures.append(result)
            else:
                skipped.append(result)
    _report(skipped, len(pictures) + len(skipped))
    return pictures, skipped


def require_images(examples: Sequence[Example], limit: int | None = None) -> tuple[list[Picture], list[Skipped]]:
    """Does what `check_images` does, but raises an `InputError` if no image opens."""
    pictures, skipped = check_images(examples, limit)
    if not pictures:
        advice = ". See --data-dir and --image-column, or give --regions" if skipped[0].reason == "missing" else ""
        raise InputError(
            f"none of the {len(examples):,} rows has an image that can be read. {skipped[0].detail}{advice}"
        )
    return pictures, skipped


def require_inputs(examples: Sequence[Example], limit: int | None = None) -> tuple[list[Picture], list[Skipped]]:
    """Does what `require_images` does, unless the examples come with precomputed regions.

    Then those are needed, and no image is.
    """
    if not any(example.regions for example in examples):
        return require_images(examples, limit)
    _check_limit(limit)
    pictures: list[Picture] = []
    skipped: list[Skipped] = []
    for example in takewhile(lambda _: len(pictures) != limit, examples):
        if example.regions:
            pictures.append(Picture(example, example.regions.file.path, example.regions.digest))
        else:
            skipped.append(Skipped(example.id, "missing", f"{example.origin}: it has no row in the files of regions"))
    _report(skipped, len(pictures) + len(skipped), "the regions are")
    return pictures, skipped


def _check_limit(limit: int | None) -> None:
    if limit is not None and limit < 1:
        raise InputError(f"limit must be at least 1, not {limit}")


def _check(examples: Sequence[Example], most: int | None) -> list[Picture | Skipped]:
    """Stops after `most` files. The cache knows the contents that opened before, and those are not decoded again."""
    found, files = [], 0
    with progress("Reading images", min(len(examples), most or len(examples))) as advance:
        for example in examples:
            found.append(_identify(example))
            is_file = isinstance(found[-1], Picture)
            advance(int(is_file or most is None))
            if (files := files + is_file) == most:
                break
    paths = {picture.digest: picture.path for picture in found if isinstance(picture, Picture)}
    cache = Cache("readable-images", {"pillow": PIL.__version__, "most_pixels": MOST_PIXELS})
    faults: dict[str, str] = {}

    def store(keys: Sequence[str], causes: list[str | None]) -> None:
        for key, cause in zip(keys, causes, strict=True):
            if cause is not None:
                faults[key] = cause
                continue
            with suppress(OSError):  # a cache that cannot be written only costs time here
                cache.write_json(key, True)

    fill(
        "Checking images",
        cache.folder,
        list(paths),
        size=_BATCH,
        has=cache.has_json,
        read=lambda key: _fault(paths[key]),
        store=store,
    )
    return [
        _skipped(picture.example, "unreadable", faults[picture.digest])
        if isinstance(picture, Picture) and picture.digest in faults
        else picture
        for picture in found
    ]


def _identify(example: Example) -> Picture | Skipped:
    if example.image is None:
        return Skipped(example.id, "missing", f"{example.origin}: 'image' is missing")
    try:
        if not S_ISREG(example.image.stat().st_mode):  # a pipe or a device may never end
            return _skipped(example, "unreadable", "it is not a file")
        return Picture(example, example.image, file_digest(example.image))
    except FileNotFoundError:
        return _skipped(example, "missing", "no such file")
    except (OSError, ValueError) as error:
        return _skipped(example, "unreadable", str(getattr(error, "strerror", None) or error))


def _fault(path: Path) -> str | None:
    try:
        open_image(path)
    except UnreadableImageError as error:
        return f"{error.cause}. Convert SVG files to PNG first" if path.suffix.lower() == ".svg" else error.cause
    return None


def _skipped(example: Example, reason: str, cause: str) -> Skipped:
    places = dict.fromkeys([example.origin, str(example.image)])  # in a folder of images, the two are the same
    return Skipped(example.id, reason, ": ".join(filter(None, [*places, cause])))


def _report(skipped: Sequence[Skipped], rows: int, what: str = "the image is") -> None:
    missing = [row.id for row in skipped if row.reason == "missing"]
    if missing:
        _log.warning("%s missing for %d of %d rows: ids %s", what, len(missing), rows, some_of(missing, 3))
    unreadable = [row for row in skipped if row.reason == "unreadable"]
    for row in unreadable[:_WARNINGS]:
        _log.warning("unreadable image: %s", row.detail)
    if len(unreadable) > _WARNINGS:
        _log.warning("%d more images are unreadable", len(unreadable) - _WARNINGS)
