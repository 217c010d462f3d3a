"""Folders of images, with or without files that describe them."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tellmore.errors import InputError, some_of
from tellmore.records import fields, flickr
from tellmore.records.data import Columns
from tellmore.records.examples import Sheet, examples_of, read_example_file, read_rows
from tellmore.records.image_files import files_below, is_image_name
from tellmore.records.splits import without_lone_train
from tellmore.records.text_files import Row, lines_of, open_text
from tellmore.records.types import Example, Text

_log = logging.getLogger(__name__)
_TABLE = r"\.(?:jsonl?|ndjson|csv|tsv|parquet)"
_SPLIT = r"(train(?:ing)?|val(?:id|idation)?|dev|test(?:ing)?)"
_METADATA = re.compile(f"metadata{_TABLE}")
_CAPTIONS = re.compile(rf"captions{_TABLE}|results\.csv|dataset(?:_coco|_flickr\w+)?\.json|paragraphs\w*\.json")
_BY_SPLIT = re.compile(rf"(?:captions_)?{_SPLIT}(?:\d{{4}}|-\d+(?:-of-\d+.*)?)?{_TABLE}|.*\.parquet")
_SPLIT_IN_NAME = re.compile(rf"(?:captions_)?{_SPLIT}(?![a-z])|(extra)-\d")
_SPLIT_FOLDER = re.compile(rf"{_SPLIT}(?:\d{{4}})?")


def read_folder(folder: Path, columns: Columns, image_folder: Path | None = None) -> list[Example]:
    """Through its metadata files, its one file of captions, its files named after splits, or else its images alone."""
    files = list(files_below(folder))
    near = [path for path in files if len(path.relative_to(folder).parts) <= 2]
    if metadata := [path for path in files if _METADATA.fullmatch(path.name.lower())]:
        return _described(metadata, files, folder, columns, image_folder)
    flickrs = ([path for path in near if path.name == name] for name in flickr.FILES)
    if captions := next(filter(None, flickrs), None) or [one for one in near if _CAPTIONS.fullmatch(one.name.lower())]:
        if all(_folder_split(path, folder) for path in captions):
            return _described(captions, files, folder, columns, image_folder)
        captions = [path for path in captions if path.parent == folder] or captions
        _check_one(captions)
        return read_example_file(captions[0], columns, image_folder or folder)
    if tables := [path for path in near if _BY_SPLIT.fullmatch(path.name.lower())]:
        root = image_folder or folder
        splits = {path: _named_split(path) or _folder_split(path, folder) for path in tables}
        sheets = [Sheet(read_rows(path, columns), root, root, split) for path, split in splits.items()]
        return without_lone_train(examples_of(sheets, columns))
    return _images_alone(files, folder, columns)


def _check_one(paths: Sequence[Path]) -> None:
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} could both describe the images. Give one of them as the data")


def _described(
    metadata: Sequence[Path], files: Sequence[Path], folder: Path, columns: Columns, image_folder: Path | None
) -> list[Example]:
    sheets = []
    for path in metadata:
        _check_one([other for other in metadata if other.parent == path.parent])
        inside = path.parent.relative_to(folder)
        images, prefix = (image_folder or folder) / inside, "".join(f"{part}/" for part in inside.parts)
        sheets.append(Sheet(read_rows(path, columns), images, images, _folder_split(path, folder), prefix))
    examples = examples_of(sheets, columns)
    if not any(example.split for example in examples):
        examples = [replace(one, split=_folder_split(one.image or folder, folder)) for one in examples]
    named = {example.image for example in examples}
    if not image_folder and (left := [path.name for path in files if is_image_name(path.name) and path not in named]):
        _log.warning(
            "%s: %d images are in no row of the metadata, and are left out: %s", folder, len(left), some_of(left, 3)
        )
    return without_lone_train(examples)


def _images_alone(files: Sequence[Path], folder: Path, columns: Columns) -> list[Example]:
    """`a.txt` beside `a.jpg` holds its references, one a line."""
    images, present = [path for path in files if is_image_name(path.name)], set(files)
    tables = [path.name for path in files if path.parent == folder and re.search(f"{_TABLE}$", path.name.lower())]
    if not images or columns.names:
        lacking = "no table whose columns could be named" if images else "no images, and no metadata.jsonl or .csv"
        advice = f". Give one of {some_of(tables)} as the data" if tables else ""
        raise InputError(f"{folder}: it holds {lacking}{advice}")
    if tables:
        _log.warning(
            "%s: only its images are read. To use the texts in %s, give that as the data", folder, some_of(tables)
        )
    examples = [
        Example(
            id=path.relative_to(folder).as_posix().encode(errors="backslashreplace").decode(),
            image=path,
            split=_folder_split(path, folder),
            references=_lines(text) if (text := path.with_suffix(".txt")) in present else (),
            origin=str(path),
        )
        for path in images
    ]
    return without_lone_train(examples)


def _lines(path: Path) -> tuple[Text, ...]:
    with open_text(path) as file:
        lines = [line.strip() for line in lines_of(file, path) if line.strip()]
    return fields.references_field(Row({"references": lines}, str(path)))


def _named_split(path: Path) -> str | None:
    match = _SPLIT_IN_NAME.match(path.name.lower())
    return fields.split_name(match[1] or match[2]) if match else None


def _folder_split(path: Path, root: Path) -> str | None:
    parts = path.relative_to(root).parts[:-1] if path.is_relative_to(root) else ()
    return next(
        (fields.split_name(match[1]) for part in parts if (match := _SPLIT_FOLDER.fullmatch(part.lower()))), None
    )
