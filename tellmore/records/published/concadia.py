"""Concadia (Kreiss et al. 2022) in its published layout, which `tellmore corpus build` also writes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from tellmore.records import fields
from tellmore.records.files.archives import unpacked
from tellmore.records.files.image_files import images_by_name
from tellmore.records.files.json_stream import stream_json_records
from tellmore.records.files.text_files import Row
from tellmore.records.types import Example, Text
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path

RECORDS_FILE, IMAGE_FOLDER, IMAGE_ARCHIVE = "wiki_split.json", "resized", "resized.zip"
SOURCE = (
    f"Get {RECORDS_FILE} and {IMAGE_ARCHIVE} by the links in Concadia_dataset/README.md of "
    "https://github.com/elisakreiss/concadia, and put them in one folder"
)


@dataclass(frozen=True, slots=True)
class ImageLicense:
    name: str | None = None
    url: str | None = None
    author: str | None = None


@dataclass(frozen=True, slots=True)
class ConcadiaRecord:
    """An image in an article. `description` is its alt text, and `context` the paragraph beside it.

    `id` is `filename` without its suffix. `image` is where the file is or belongs, so it may not exist.
    """

    id: str
    filename: str
    image: Path
    description: str
    caption: str
    context: str
    article_id: str | None
    source_url: str | None
    split: str
    license: ImageLicense | None = None
    origin: str = field(default="", compare=False)


def is_concadia(folder: Path) -> bool:
    return (folder / RECORDS_FILE).is_file()


def read_concadia(folder: Path) -> Iterator[Example]:
    """One example a record, with the description as its reference and the paragraph as its context."""
    for record in read_concadia_records(folder):
        references = (Text(record.description.strip()),) if record.description.strip() else ()
        context = record.context.strip() or None
        yield Example(record.id, record.image, record.split, context, references, origin=record.origin)


def read_concadia_records(folder: str | Path, *, images: bool = True) -> Iterator[ConcadiaRecord]:
    """The records in file order, read one at a time, with their texts exactly as stored.

    With `images=False` no image is looked for, and no archive is unpacked.
    """
    folder = user_path(folder)
    if not is_concadia(folder):
        raise InputError(f"{folder}: {RECORDS_FILE} is not there. {SOURCE}")
    found = concadia_images(folder) if images else {}
    return (_record(row, found, folder / IMAGE_FOLDER) for row in stream_json_records(folder / RECORDS_FILE, "images"))


def concadia_images(folder: Path) -> dict[str, Path]:
    """The images by name: those in `resized/`, or else in `resized.zip`, or else anywhere below `folder`."""
    if found := images_by_name(folder / IMAGE_FOLDER):
        return found
    return images_by_name(unpacked(folder / IMAGE_ARCHIVE) if (folder / IMAGE_ARCHIVE).is_file() else folder)


def count_records(path: Path) -> int:
    """Reads a whole file of records, and so checks it."""
    return len([_record(row, {}, path.parent).id for row in stream_json_records(path, "images")])


def _record(row: Row, images: Mapping[str, Path], usual_folder: Path) -> ConcadiaRecord:
    file = PureWindowsPath(_required_name(row, "filename"))  # only its last part counts, so no path leads elsewhere
    if file.name in ("", "..") or "\0" in file.name:
        raise row.error(f"'filename' is not a file's name: {str(file)!r}")
    return ConcadiaRecord(
        id=file.stem,
        filename=file.name,
        image=images.get(file.name) or usual_folder / file.name,
        description=_text(row, "description"),
        caption=_text(row, "caption"),
        context=_text(row, "context"),
        article_id=_optional_name(row, "article_id"),
        source_url=_optional_name(row, "orig_filename"),
        split=fields.split_name(_required_name(row, "split")),
        license=_license(row),
        origin=row.origin,
    )


def _required_name(row: Row, key: str) -> str:
    name = fields.name_field(row, key)
    if name is None:
        raise row.error(f"{key!r} is missing")
    return name


def _optional_name(row: Row, key: str) -> str | None:
    value = row.values.get(key)
    is_blank = isinstance(value, float) and math.isnan(value)  # the authors' tables went through pandas
    return None if is_blank else fields.name_field(row, key)


def _text(row: Row, key: str) -> str:
    """`{"raw": ..., "tokens": [...]}`, or the text alone."""
    value = row.values.get(key)
    text = fields.string_field(Row({key: value.get("raw")}, row.origin) if isinstance(value, dict) else row, key)
    if text is None:
        raise row.error(f'{key!r} is missing. It is a text, or {{"raw": "a text"}}')
    return text


def _license(row: Row) -> ImageLicense | None:
    value = row.values.get("license")
    if isinstance(value, dict):
        inner = Row(value, f"{row.origin}, license")
        return ImageLicense(*(fields.name_field(inner, key) for key in ("name", "url", "author")))
    name = fields.name_field(row, "license")
    return ImageLicense(name) if name else None
