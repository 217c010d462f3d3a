"""Flickr8k (Hodosh, Young and Hockenmaier 2013): captions as a table or as the original token file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tellmore.errors import InputError, some_of
from tellmore.records import fields
from tellmore.records.image_files import images_by_name
from tellmore.records.tables import read_table
from tellmore.records.text_files import Row, open_text
from tellmore.records.types import Example

SOURCE = "Put captions.txt or Flickr8k.token.txt, the three Flickr_8k.*Images.txt lists and the images in one folder"
_TABLE, _TOKENS = "captions.txt", "Flickr8k.token.txt"
_TOKEN_LINE = re.compile(r"(?P<image>\S+)#\d+\s+(?P<caption>.*)")


def _captions_file(folder: Path) -> Path | None:
    places = (place / name for place in (folder, folder / "Flickr8k_text") for name in (_TABLE, _TOKENS))
    return next((path for path in places if path.is_file()), None)


def is_flickr(folder: Path) -> bool:
    return _captions_file(folder) is not None


def read_flickr(folder: Path) -> Iterator[Example]:
    """One example an image, named by its file. Images on none of the three lists form the split `extra`."""
    path = _captions_file(folder)
    if path is None:
        raise InputError(f"{folder}: no Flickr8k captions are there. {SOURCE}")
    captions: dict[str, list[Row]] = defaultdict(list)
    for row in _token_rows(path) if path.name == _TOKENS else read_table(path, ("image", "caption")):
        for column in ("image", "caption"):
            if not row.values.get(column, "").strip():
                raise row.error(f"{column!r} is missing")
        captions[row.values["image"].strip()].append(row)
    splits = _splits(path.parent)
    if absent := [name for name in splits if name not in captions]:
        raise InputError(f"{path}: no captions for {some_of(absent)}, which the split lists name")
    images = images_by_name(folder)
    for name, rows in captions.items():
        yield Example(
            id=name,
            image=images.get(name, folder / "images" / name),
            split=splits.get(name, "extra" if splits else None),
            references=tuple(fields.text_value(row, "caption", row.values["caption"].strip()) for row in rows),
            origin=rows[0].origin,
        )


def _token_rows(path: Path) -> Iterator[Row]:
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if match := _TOKEN_LINE.fullmatch(line.strip()):
                yield Row(match.groupdict(), f"{path}, line {number}")
            elif line.strip():
                raise InputError(f"{path}, line {number}: expected 'image.jpg#0', a tab and a caption")


def _splits(folder: Path) -> dict[str, str]:
    splits: dict[str, str] = {}
    for part in ("train", "dev", "test"):
        path, split = folder / f"Flickr_8k.{part}Images.txt", fields.split_name(part)
        if not path.is_file():
            continue
        with open_text(path) as file:
            for number, name in enumerate(map(str.strip, file), 1):
                if name and splits.setdefault(name, split) != split:
                    raise InputError(f"{path}, line {number}: {name} is in the {splits[name]} split too")
    return splits
