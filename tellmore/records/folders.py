"""Folders of images, with or without files that describe them."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from tellmore.records import fields
from tellmore.records.data import Columns
from tellmore.records.examples import Sheet, examples_of, read_example_file, read_rows
from tellmore.records.files.image_files import files_below, is_file, is_image_name
from tellmore.records.files.shards import read_shard
from tellmore.records.files.text_files import Row, lines_of, open_text
from tellmore.records.published import flickr
from tellmore.records.splits import SPLIT_WORD, folder_split, has_splits, with_folder_splits, without_lone_train
from tellmore.records.text_rows import TextRows
from tellmore.records.types import Example, Text
from tellmore.runtime.errors import InputError, some_of

_log = logging.getLogger(__name__)
_TABLE = r"\.(?:(?:jsonl?|jsonlines|ndjson|csv|tsv)(?:\.gz)?|parquet|xlsx)"
_METADATA = re.compile(f"metadata{_TABLE}")
_CAPTIONS = re.compile(
    rf"(?:captions|docci_descriptions){_TABLE}|results\.csv|dataset(?:_coco|_flickr\w+)?\.json|paragraphs\w*\.json"
)
_BY_SPLIT = re.compile(rf"(?:captions_)?{SPLIT_WORD}(?:\d{{4}}|_captions|-\d+(?:-of-\d+.*)?)?{_TABLE}|.*\.parquet")
_SHARD, _STATS = re.compile(r".*\d\.tar(?:\.gz)?"), re.compile(r"\d+_stats\.json")
_SPLIT_IN_NAME = re.compile(rf"(?:captions_)?{SPLIT_WORD}(?![a-z])|(extra)-\d")


def read_folder(folder: Path, columns: Columns, image_folder: Path | None = None) -> list[Example]:
    """Through its shards, its metadata files, its file of captions, its files named after splits, or its images."""
    files = list(files_below(folder))
    near = [path for path in files if len(path.relative_to(folder).parts) <= 2]
    if shards := _shards(files):
        sheets = [
            Sheet(TextRows.of(path, "json", read_shard(path)), folder, split=_shard_split(path, folder))
            for path in shards
        ]
        return without_lone_train(examples_of(sheets, columns))
    if metadata := [path for path in files if _METADATA.fullmatch(path.name.lower())]:
        return _described(metadata, files, folder, columns, image_folder)
    flickrs = ([path for path in near if path.name == name] for name in flickr.FILES)
    if captions := next(filter(None, flickrs), None) or [
        path for path in near if _CAPTIONS.fullmatch(path.name.lower())
    ]:
        if all(folder_split(path, folder) for path in captions):
            return _described(captions, files, folder, columns, image_folder)
        captions = [path for path in captions if path.parent == folder] or captions
        _check_one(captions, lambda _: folder)
        _report_unread(files, captions, folder)
        return read_example_file(captions[0], columns, image_folder or folder)
    if tables := [path for path in near if _BY_SPLIT.fullmatch(path.name.lower())]:
        _check_one(tables, lambda path: path.with_suffix(""))
        _report_unread(files, tables, folder)
        sheets = [_split_sheet(path, folder, columns, image_folder or folder) for path in tables]
        return without_lone_train(examples_of(sheets, columns))
    return _images_alone(files, folder, columns)


def _shards(files: Sequence[Path]) -> list[Path]:
    """img2dataset's numbered folders or tar files, or any numbered tar files in a folder with no other data."""
    stems = [path.with_name(path.name.removesuffix("_stats.json")) for path in files if _STATS.fullmatch(path.name)]
    if found := [path for stem in stems for path in (stem, stem.with_suffix(".tar")) if path.exists()]:
        return [path for path in found if path.suffix or not path.with_suffix(".tar").exists()]  # one may be unpacked
    packed = [path for path in files if _SHARD.fullmatch(path.name.lower())]
    names = [path.name.lower() for path in files]
    if packed and any(is_image_name(name) or _METADATA.fullmatch(name) or _CAPTIONS.fullmatch(name) for name in names):
        _log.warning("%s is not read, since there is other data beside it. Give a shard itself as the data", packed[0])
        return []
    return packed


def _shard_split(path: Path, folder: Path) -> str | None:
    named = re.search(rf"(?<![a-z]){SPLIT_WORD}(?![a-z])", path.name.lower())
    return fields.split_name(named[1]) if named else folder_split(path, folder)


def _check_one(paths: Iterable[Path], subject: Callable[[Path], Path]) -> None:
    firsts: dict[Path, Path] = {}
    for path in paths:
        if (first := firsts.setdefault(subject(path), path)) != path:
            raise InputError(f"{first} and {path} could both describe the images. Give one of them as the data")


def _report_unread(files: Iterable[Path], read: Sequence[Path], folder: Path) -> None:
    """Tables of the same kind, beside those that are read, may hold more rows. JSON may hold anything."""
    kinds, known = {(path.parent, path.suffix) for path in read if path.suffix not in (".json", ".txt")}, set(read)
    if left := [path.name for path in files if (path.parent, path.suffix) in kinds and path not in known]:
        _log.warning("%s: it is read from %s, without %s", folder, some_of(path.name for path in read), some_of(left))


def _split_sheet(path: Path, folder: Path, columns: Columns, root: Path) -> Sheet:
    """The names in `train.csv` may start from `train/`."""
    rows, split = read_rows(path, columns), _named_split(path) or folder_split(path, folder)
    cells = (cell for row in rows.rows[:20] for cell in row.values.values() if isinstance(cell, str))
    if any(is_file(root / path.stem / cell) for cell in cells if is_image_name(cell) and not Path(cell).anchor):
        return Sheet(rows, root / path.stem, root, split, f"{path.stem}/")
    return Sheet(rows, root, root, split)


def _described(
    metadata: Sequence[Path], files: Sequence[Path], folder: Path, columns: Columns, image_folder: Path | None
) -> list[Example]:
    _check_one(metadata, lambda path: path.parent)
    _report_unread(files, metadata, folder)
    sheets = []
    for path in metadata:
        inside = path.parent.relative_to(folder)
        images, prefix = (image_folder or folder) / inside, "".join(f"{part}/" for part in inside.parts)
        sheets.append(Sheet(read_rows(path, columns), images, images, folder_split(path, folder), prefix))
    examples = examples_of(sheets, columns)
    if not has_splits(examples):
        examples = with_folder_splits(examples, image_folder or folder)
    named = {example.image for example in examples}
    if not image_folder and (left := [path.name for path in files if is_image_name(path.name) and path not in named]):
        _log.warning(
            "%s: %d images are in no row of the metadata, and are left out: %s", folder, len(left), some_of(left, 3)
        )
    return without_lone_train(examples)


def _images_alone(files: Sequence[Path], folder: Path, columns: Columns) -> list[Example]:
    """`a.txt` or `a.jpg.txt` beside `a.jpg` holds its references, one a line."""
    images = [path for path in files if is_image_name(path.name)]
    texts = {path.with_suffix(""): path for path in files if path.suffix.lower() == ".txt"}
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
            split=folder_split(path, folder),
            references=_lines(text) if (text := texts.get(path) or texts.get(path.with_suffix(""))) else (),
            origin=str(path),
        )
        for path in images
    ]
    return without_lone_train(examples)


def check_text_files(lacking: Sequence[Example]) -> None:
    """For examples without references, among others that have them. In a folder of images, they lack a file."""
    if names := [
        example.image.with_suffix(".txt")
        for example in lacking
        if example.image and example.origin == str(example.image)
    ]:
        others = f" The same holds for {some_of(path.name for path in names[1:])}." if names[1:] else ""
        raise InputError(
            f"{names[0]} is missing or empty, but other images have their references in such a file.{others} "
            "Write one for every image, or move the images that lack one out of the folder"
        )


def _lines(path: Path) -> tuple[Text, ...]:
    with open_text(path) as file:
        lines = [line.strip() for line in lines_of(file, path) if line.strip()]
    return fields.references_field(Row({"references": lines}, str(path)))


def _named_split(path: Path) -> str | None:
    match = _SPLIT_IN_NAME.match(path.name.lower())
    return fields.split_name(match[1] or match[2]) if match else None
