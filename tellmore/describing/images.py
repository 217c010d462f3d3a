"""The images that were asked for, each with the text around it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tellmore.features import Picture, require_images
from tellmore.features.images import picture_at
from tellmore.records import Example
from tellmore.records.files.image_files import files_below, is_image_name
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path


@dataclass(frozen=True)
class ImageInContext:
    """An image file, or a folder of them, with the caption under it and a paragraph near it."""

    path: str | Path
    caption: str | None = None
    paragraph: str | None = None


Images = str | Path | ImageInContext | Iterable[str | Path | ImageInContext]


def open_pictures(images: Images, context: str | None) -> list[tuple[Picture, ImageInContext]]:
    """A named file must open. One that was found in a folder is passed over with a warning if it does not.

    `context` stands in for the caption of an image that has no text of its own.
    """
    opened = []
    for item in images if isinstance(images, Iterable) and not isinstance(images, str) else [images]:
        if not isinstance(item, str | os.PathLike | ImageInContext):
            raise InputError(f"an image must be a path or an ImageInContext, not {item!r:.60}")
        given = item if isinstance(item, ImageInContext) else ImageInContext(item)
        if not (given.caption or given.paragraph):
            given = replace(given, caption=context)
        opened += [(picture, given) for picture in _pictures(user_path(given.path))]
    # A back end tells pictures apart by their ids, and one file may come twice.
    return [
        (replace(picture, example=replace(picture.example, id=str(number))), given)
        for number, (picture, given) in enumerate(opened)
    ]


def _pictures(path: Path) -> list[Picture]:
    if not path.is_dir():
        return [picture_at(path)]
    files = [file for file in files_below(path) if is_image_name(file.name)]
    if not files:
        raise InputError(f"{path}: there is no image in this folder")
    return require_images([Example(str(file), file, origin=str(path)) for file in files])[0]
