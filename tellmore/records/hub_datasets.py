"""Examples from the `datasets` library: a name on the Hub, a saved folder, or an object in memory."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from tellmore.records.data import Data
from tellmore.records.examples import Sheet, examples_of
from tellmore.records.fields import split_name
from tellmore.records.files.image_files import is_image_name
from tellmore.records.files.tables import column_key, read_table
from tellmore.records.files.text_files import Row
from tellmore.records.files.typed_rows import StoredImage, place_image, store_image, typed_row
from tellmore.records.hub_copies import LoneSplit, load
from tellmore.records.splits import without_lone_train
from tellmore.records.text_rows import TextRows
from tellmore.records.types import Example
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import name_to_load

_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)?")
_FILE = re.compile(r".*\.(?:jsonl?|ndjson|csv|tsv|txt|token|parquet|zip|gz|xlsx?|pkl)", re.IGNORECASE)
_CONFIGS = re.compile(rb"\A---.*?^configs:", re.DOTALL | re.MULTILINE)
_METADATA, _FILE_COLUMN = "metadata.csv", "file_name"


class PendingImages:
    """The images inside a `Dataset` that a job copies into the cache only when it needs them."""

    def __init__(self) -> None:
        self._cells: dict[Path, tuple[Any, int, str]] = {}

    def note(self, part: Any, number: int, column: str, cell: dict[str, Any]) -> StoredImage:
        image = place_image(cell["bytes"], cell["path"])
        self._cells[image.path] = part, number, column
        return image

    def __bool__(self) -> bool:
        return bool(self._cells)

    def copy(self, examples: Iterable[Example]) -> None:
        for example in examples:
            if example.image in self._cells:
                part, number, column = self._cells.pop(example.image)
                cell = part[number][column]
                store_image(cell["bytes"], cell["path"])


def may_be_name(name: str) -> bool:
    """Whether a path that does not exist is worth asking the Hub about."""
    looks_local = _FILE.fullmatch(name) or is_image_name(name) or Path(name.partition("/")[0]).exists()
    return bool(_NAME.fullmatch(name)) and not looks_local


def has_configs(folder: Path) -> bool:
    """A data set's repository, whose card says which files make which split."""
    card = folder / "README.md"
    return card.is_file() and bool(_CONFIGS.search(card.read_bytes()[: 1 << 20]))


def read_dataset(data: Data, image_folder: Path | None, pending: PendingImages | None = None) -> list[Example]:
    source = data.source if data.path is None else load(name_to_load(str(data)), data.config)
    is_as_loaded = data.path is not None or isinstance(source, LoneSplit)  # a user's own may be filtered or shuffled
    if hasattr(source, "iterrows"):  # a DataFrame
        source = source.to_dict("records")
    own_split = str(getattr(source, "split", None) or "")
    parts = (
        source if isinstance(source, Mapping) else {own_split.partition("[")[0] if "+" not in own_split else "": source}
    )
    sheets, root = [], image_folder or (data.path if data.path and data.path.is_dir() else None)
    for split, part in parts.items():
        origin = f"{data}, {split} row" if split else f"{data}, row"
        rows = _rows(part, origin, pending if hasattr(part, "__len__") else None)
        if is_as_loaded and part.info.builder_name == "imagefolder":
            rows = with_emptied_cells(rows)
        sheets.append(
            Sheet(TextRows.of(Path(str(data)), "json", rows), root or Path(), root, split_name(str(split)) or None)
        )
    return without_lone_train(examples_of(sheets, data.columns))


def _rows(part: Any, origin: str, pending: PendingImages | None) -> Iterator[Row]:
    if not hasattr(part, "__iter__"):
        raise InputError(f"data is a path, a name, a `datasets` object or rows as dicts, not {type(part).__name__}")
    labels, images = {}, []
    if hasattr(part, "cast_column"):
        from datasets import ClassLabel, Image

        part, features = part.with_format(None), part.features or {}
        labels = {name: kind for name, kind in features.items() if isinstance(kind, ClassLabel)}
        images = [name for name, kind in features.items() if isinstance(kind, Image)]
        for name in images:
            part = part.cast_column(name, Image(decode=False))
        if others := [name for name, kind in features.items() if name not in images and hasattr(kind, "decode")]:
            part = part.remove_columns(others)  # sound and video, which need libraries of their own
    with progress("Reading rows", len(part) if hasattr(part, "__len__") else 0) as advance:
        for number, values in enumerate(part):
            if not isinstance(values, Mapping):
                raise InputError(f"{origin} {number}: expected a dict of columns, not {some_of([values])[:60]}")
            named = {
                name: kind.int2str(values[name]) if values[name] not in (None, -1) else None
                for name, kind in labels.items()
            }
            files = {
                name: pending.note(part, number, name, values[name])
                if pending is not None and values[name] and values[name]["bytes"] is not None
                else _image_file(values[name], f"{origin} {number}")
                for name in images
            }
            yield typed_row({**values, **named, **files}, f"{origin} {number}")
            advance(1)


def _image_file(cell: Any, origin: str) -> Any:
    """A file that is on disk stays where it is. One in an archive or in a streamed repository is copied."""
    path = cell["path"] if isinstance(cell, dict) and cell["bytes"] is None else None
    if path and path.startswith(("hf://", "zip://", "tar://")):
        from datasets.utils.file_utils import xopen

        try:
            with xopen(path, "rb") as file:
                return store_image(file.read(), path.partition("::")[0])
        except OSError as error:
            raise InputError(f"{origin}: cannot read the image {path}: {error}") from error
    return StoredImage(Path(path), Path(path).name) if path and Path(path).is_absolute() else cell


def with_emptied_cells(rows: Iterable[Row]) -> Iterator[Row]:
    """Restores the cells of an image folder's `metadata.csv`, such as `NA` and `null`, that `datasets` read as empty.

    It has no option against that, so they are taken from the file. The rows of one image come in the file's order.
    """
    written_in = cache(_rows_by_image)
    for row in rows:
        image = row.values.get("image")
        path = Path(os.path.normpath(image.path)) if isinstance(image, StoredImage) else Path()
        if waiting := next(filter(None, (written_in(folder).get(path) for folder in path.parents)), None):
            cells = waiting.popleft().values
            lost = {key: cells.get(column_key(key)) or None for key, value in row.values.items() if value is None}
            yield Row({**row.values, **lost}, row.origin)
        else:
            yield row


def _rows_by_image(folder: Path) -> dict[Path, deque[Row]]:
    found: dict[Path, deque[Row]] = defaultdict(deque)
    if (folder / _METADATA).is_file():
        with suppress(InputError):  # pandas has read it, and is less strict. The rows before the fault still serve
            for row in read_table(folder / _METADATA, [_FILE_COLUMN]):
                name = row.values.get(_FILE_COLUMN, "").replace("\\", "/")
                found[Path(os.path.normpath(folder / name))].append(row)
    return found
