"""Tell-me-more (Ilinykh, Zarrieß and Schlangen 2019) in its published files."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from tellmore.records import fields
from tellmore.records.files.image_files import images_by_name
from tellmore.records.files.tables import read_table
from tellmore.records.files.text_files import Row, read_json
from tellmore.records.types import Example, Text
from tellmore.runtime.errors import InputError, some_of

SEQUENCES, SPLITS, CAPTIONS = "sequences.csv", "splits.json", "captions.csv"
SOURCE = (
    f"Get {SEQUENCES}, {SPLITS} and {CAPTIONS} from data/ in "
    "https://github.com/clp-research/image-description-sequences, "
    "and put them in one folder with ADE20K's images anywhere below it"
)
_SENTENCES = ("d1", "d2", "d3", "d4", "d5")


@dataclass(frozen=True)
class Description:
    """A row of `sequences.csv`. `image_path` is the picture's place in the 2016 release of ADE20K."""

    example: Example
    image_path: str
    category: str | None
    subcategory: str | None


def texts_folder(folder: Path) -> Path:
    """A clone of the authors' repository has the texts in `data/`."""
    return folder / "data" if (folder / "data" / SEQUENCES).is_file() and not (folder / SEQUENCES).exists() else folder


def is_tell_me_more(folder: Path) -> bool:
    return (texts_folder(folder) / SEQUENCES).is_file()


def read_tell_me_more(folder: Path) -> Iterator[Example]:
    """One example an image, with its five sentences as one reference."""
    return (description.example for description in read_descriptions(folder))


def read_descriptions(folder: Path, *, images: bool = True) -> Iterator[Description]:
    """The rows in file order. With `images=False` no image is looked for."""
    texts = texts_folder(folder)
    for name in (SEQUENCES, SPLITS):
        if not (texts / name).is_file():
            raise InputError(f"{folder}: {name} is not there. {SOURCE}")
    splits, found = _splits(texts / SPLITS), images_by_name(folder) if images else {}
    for row, sentences in _sequences(texts / SEQUENCES):
        identity = fields.id_field(row, "image_id")
        if identity is None or identity not in splits:
            raise row.error(f"the image_id {identity!r} is not in {texts / SPLITS}")
        path = PureWindowsPath(row.values["image_path"].strip())  # splits at both kinds of slash
        example = Example(
            id=identity,
            image=found.get(path.name, folder / "images" / path.name),
            split=fields.split_name(splits[identity]),
            references=(Text.of(sentences),),
            origin=row.origin,
        )
        categories = (fields.name_field(row, column) for column in ("image_cat", "image_subcat"))
        yield Description(example, path.as_posix(), *categories)


def read_captions(folder: Path, known_ids: Collection[str]) -> dict[str, list[str]]:
    """The one-sentence captions that some images also have, by `image_id`. Their file is optional."""
    path = texts_folder(folder) / CAPTIONS
    captions: dict[str, list[str]] = {}
    for row in _caption_rows(path) if path.is_file() else ():
        identity = fields.id_field(row, "image_id")
        if identity is None or identity not in known_ids:
            raise row.error(f"the image_id {identity!r} is not in {SEQUENCES}")
        if not (caption := (fields.string_field(row, "caption") or "").strip()):
            raise row.error("the caption is empty")
        captions.setdefault(identity, []).append(caption)
    return captions


def _splits(path: Path) -> dict[str, str]:
    splits = read_json(path)  # keyed by image_id, not seq_id
    if not isinstance(splits, dict) or not all(isinstance(name, str) and name for name in splits.values()):
        raise InputError(f"{path}: expected an object that maps each image_id to its split's name")
    return splits


def _sequences(path: Path) -> Iterator[tuple[Row, list[str]]]:
    for row in _rows(path, ("image_id", "image_path", *_SENTENCES)):
        sentences = [(fields.string_field(row, column) or "").strip() for column in _SENTENCES]
        if not any(sentences):
            raise row.error("all five sentences are empty")
        yield row, sentences


def _caption_rows(path: Path) -> Iterator[Row]:
    return _rows(path, ("image_id", "caption"))


def _rows(path: Path, columns: tuple[str, ...]) -> Iterator[Row]:
    for row in read_table(path, columns):
        if absent := [column for column in columns if column not in row.values]:
            raise row.error(f"the header lacks {some_of(absent)}")
        yield row


COUNTERS: dict[str, Callable[[Path], int]] = {
    SEQUENCES: lambda path: len(list(_sequences(path))),
    SPLITS: lambda path: len(_splits(path)),
    CAPTIONS: lambda path: len(list(_caption_rows(path))),
}
"""For each file, a function that reads all of it and counts its records."""
