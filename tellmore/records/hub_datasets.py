"""Examples from the `datasets` library: a name on the Hub, a saved folder, or an object in memory."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tellmore.errors import InputError, some_of
from tellmore.offline import cached_if_unreachable
from tellmore.progress import progress
from tellmore.records.data import Data
from tellmore.records.emptied_cells import with_emptied_cells
from tellmore.records.examples import Sheet, examples_of
from tellmore.records.fields import split_name
from tellmore.records.files.image_files import is_image_name
from tellmore.records.files.text_files import Row
from tellmore.records.files.typed_rows import StoredImage, place_image, store_image, typed_row
from tellmore.records.splits import without_lone_train
from tellmore.records.text_rows import TextRows
from tellmore.records.types import Example
from tellmore.storage import digest, name_to_load

_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)?")
_FILE = re.compile(r".*\.(?:jsonl?|ndjson|csv|tsv|txt|token|parquet|zip|gz|xlsx?|pkl)", re.IGNORECASE)
_CONFIGS = re.compile(rb"\A---.*?^configs:", re.DOTALL | re.MULTILINE)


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


class _LoneSplit(dict[str, Any]):
    """What `load_split` fetched: a `Dataset` for each name of the split."""


def may_be_name(name: str) -> bool:
    """Whether a path that does not exist is worth asking the Hub about."""
    looks_local = _FILE.fullmatch(name) or is_image_name(name) or Path(name.partition("/")[0]).exists()
    return bool(_NAME.fullmatch(name)) and not looks_local


def is_saved(folder: Path) -> bool:
    return (folder / "dataset_dict.json").is_file() or all(
        (folder / name).is_file() for name in ("state.json", "dataset_info.json")
    )


def has_configs(folder: Path) -> bool:
    """A data set's repository, whose card says which files make which split."""
    card = folder / "README.md"
    return card.is_file() and bool(_CONFIGS.search(card.read_bytes()[: 1 << 20]))


def read_dataset(data: Data, image_folder: Path | None, pending: PendingImages | None = None) -> list[Example]:
    source = data.source if data.path is None else _load(name_to_load(str(data)), data.config)
    is_as_loaded = data.path is not None or isinstance(source, _LoneSplit)  # a user's own may be filtered or shuffled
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


def load_split(name: str, config: str | None, wanted: Sequence[str]) -> _LoneSplit | None:
    """The first of `wanted` that a data set on the Hub has, or None. No other split is fetched.

    `load_dataset(split=...)` fetches them all.
    """
    if (builder := _builder_apart(name, config, f"one-split-{digest(list(wanted))[:8]}")) is None:
        return None
    if files := builder.config.data_files:  # a copy that was found offline has none
        fitting = ({key: some for key, some in files.items() if split_name(str(key)) == one} for one in wanted)
        chosen = next(filter(None, fitting), {})  # `val` and `dev` are one split
        if len(chosen) in (0, len(files)) or builder.name == "csv":
            return None
        builder.config.data_files = type(files)(chosen)
    with _loading(name):
        builder.download_and_prepare(verification_mode="no_checks")  # the card lists every split
        return _LoneSplit(builder.as_dataset())


def _load(name: str, config: str | None) -> Any:
    import datasets

    with _loading(name):
        if is_saved(Path(name)):
            return datasets.load_from_disk(name)
        builder = _builder_apart(name, config, "na-as-text")
        if builder is None or builder.name not in ("csv", "cache"):  # `cache` is a table's copy, found offline
            return datasets.load_dataset(name, config)
        builder.config.keep_default_na = False
        builder.download_and_prepare()
        return builder.as_dataset()


def _builder_apart(name: str, config: str | None, folder: str) -> Any | None:
    """For a copy that differs from `load_dataset`'s.

    It gets a cache `folder` of its own, so that neither is taken for the other, and each is found again offline.
    """
    import datasets

    with suppress(InputError), _loading(name):  # `load_dataset` finds its own copy offline, or gives the cause
        cache = Path(datasets.config.HF_DATASETS_CACHE, folder)
        return datasets.load_dataset_builder(name, config, cache_dir=str(cache))
    return None


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Keeps progress bars out of a log, waits for no absent Hub, and turns a failure into an `InputError`."""
    import datasets

    hides_bars = not sys.stderr.isatty() and not datasets.are_progress_bars_disabled()
    try:
        if hides_bars:
            datasets.disable_progress_bars()
        with cached_if_unreachable(name, "dataset"):
            yield
    except Exception as error:  # the library and its HTTP client raise many kinds
        cause = str(error.__cause__ if isinstance(error, datasets.exceptions.DatasetGenerationError) else error).strip()
        if "onfig" in cause and isinstance(error, ValueError):
            raise InputError(f"{name}: choose a configuration with --data-config. {cause}") from error
        what = "" if Path(name).exists() else "no such file or folder, and "
        raise InputError(f"{name}: {what}`datasets` cannot load it: {cause}") from error
    finally:
        if hides_bars:
            datasets.enable_progress_bars()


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
