"""Tell-me-more (Ilinykh, Zarrieß and Schlangen 2019) in its published files."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from tellmore.errors import InputError, some_of
from tellmore.records import fields
from tellmore.records.image_files import images_by_name
from tellmore.records.tables import read_table
from tellmore.records.text_files import read_json
from tellmore.records.types import Example, Text

SOURCE = (
    "Get sequences.csv and splits.json from data/ in https://github.com/clp-research/image-description-sequences, "
    "and put them in one folder with ADE20K's images anywhere below it"
)
_SENTENCES = ("d1", "d2", "d3", "d4", "d5")
_COLUMNS = ("image_id", "image_path", *_SENTENCES)


def _texts_folder(folder: Path) -> Path | None:
    return next((place for place in (folder, folder / "data") if (place / "sequences.csv").is_file()), None)


def is_tell_me_more(folder: Path) -> bool:
    return _texts_folder(folder) is not None


def read_tell_me_more(folder: Path) -> Iterator[Example]:
    """One example an image, with its five sentences as one reference."""
    return (example for example, _ in read_descriptions(folder))


def read_descriptions(folder: Path) -> Iterator[tuple[Example, str | None]]:
    """Each example with its room category."""
    texts = _texts_folder(folder)
    if texts is None:
        raise InputError(f"{folder}: sequences.csv is not there. {SOURCE}")
    splits = read_json(texts / "splits.json")  # keyed by image_id, not seq_id
    if not isinstance(splits, dict) or not all(isinstance(name, str) and name for name in splits.values()):
        raise InputError(f"{texts / 'splits.json'}: expected an object that maps each image_id to its split's name")
    images = images_by_name(folder)
    for row in read_table(texts / "sequences.csv", _COLUMNS):
        if absent := [column for column in _COLUMNS if column not in row.values]:
            raise row.error(f"the header lacks {some_of(absent)}")
        identity = fields.name_field(row, "image_id")
        if identity is None or identity not in splits:
            raise row.error(f"the image_id {identity!r} is not in {texts / 'splits.json'}")
        sentences = [(fields.string_field(row, column) or "").strip() for column in _SENTENCES]
        if not any(sentences):
            raise row.error("all five sentences are empty")
        name = PureWindowsPath(row.values["image_path"].strip()).name  # splits at both kinds of slash
        example = Example(
            id=identity,
            image=images.get(name, folder / "images" / name),
            split=fields.split_name(splits[identity]),
            references=(Text.of(sentences),),
            origin=row.origin,
        )
        yield example, fields.name_field(row, "image_cat")
