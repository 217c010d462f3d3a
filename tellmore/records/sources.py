"""The one way in for examples: a data set's name, a folder, a file or a `datasets` object."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tellmore.records import hub_copies, hub_datasets
from tellmore.records.data import Columns, Data, DataLike
from tellmore.records.example_columns import SPLIT_COLUMNS
from tellmore.records.examples import Sheet, examples_of, read_example_file
from tellmore.records.files.image_files import images_by_name, is_image_name
from tellmore.records.files.image_search import find_images
from tellmore.records.files.tables import column_key
from tellmore.records.files.text_files import Row
from tellmore.records.folders import read_folder
from tellmore.records.hub_datasets import PendingImages
from tellmore.records.matching import match_entries
from tellmore.records.published import concadia, flickr, tell_me_more
from tellmore.records.published.named_sets import download_dataset
from tellmore.records.regions.rows import by_key, is_region_file, region_rows
from tellmore.records.text_rows import TextRows
from tellmore.records.types import Example
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path


def _read_concadia(folder: Path, columns: Columns) -> Iterable[Example]:
    if not columns.names:
        return concadia.read_concadia(folder)
    rows = []
    for record in concadia.read_concadia_records(folder):
        texts = {name: getattr(record, name).strip() or None for name in ("description", "caption", "context")}
        names = {name: getattr(record, name) for name in ("id", "split", "filename", "article_id")}
        rows.append(Row({**names, **texts, "image": str(record.image)}, record.origin))
    columns = replace(columns, reference=columns.reference or "description")
    return examples_of([Sheet(TextRows.of(folder / concadia.RECORDS_FILE, "json", rows), Path())], columns)


def _read_tell_me_more(folder: Path, columns: Columns) -> Iterable[Example]:
    if columns.names:
        raise InputError(
            f"{folder}: Tell-me-more's layout is fixed, so the column {columns.names[0]!r} cannot be chosen"
        )
    return tell_me_more.read_tell_me_more(folder)


@dataclass(frozen=True)
class _Layout:
    fits: Callable[[Path], bool]
    read: Callable[[Path, Columns], Iterable[Example]]
    file: str


_LAYOUTS = {
    "concadia": _Layout(concadia.is_concadia, _read_concadia, concadia.RECORDS_FILE),
    "tell_me_more": _Layout(tell_me_more.is_tell_me_more, _read_tell_me_more, tell_me_more.SEQUENCES),
}
_FOLDER_NAMES = ("flickr8k", "flickr30k", "coco", "imagefolder")


def read_examples(data: DataLike, data_dir: str | Path | None = None) -> list[Example]:
    """Reads all examples of `data`, in its order.

    docs/formats.md lists what it can be; `Data` adds columns and regions.

    `data_dir` is the folder of a named data set. For anything else it is where image paths start.

        read_examples("photos/")
        read_examples(Data("captions.csv", Columns(image="Foto")), data_dir="photos/")
    """
    return read_data(Data.of(data, data_dir))


def read_data(data: Data, pending: PendingImages | None = None, *, left_out: bool = False) -> list[Example]:
    """`read_examples`. With `pending`, the images inside a `Dataset` have no file until that has copied them.

    With `left_out`, the examples that the source excludes are kept, so that predictions can be matched to them.
    """
    folder = data.folder
    if folder is not None and not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    seen: dict[str, Example] = {}
    for example in _read(data, pending):
        if example.left_out and not left_out:
            continue
        first = seen.setdefault(example.id, example)
        if first is not example:
            raise InputError(f"{example.origin}: the id {example.id!r} is repeated (first at {first.origin})")
    if not seen:
        raise InputError(f"{data}: there are no examples")
    return _with_regions(list(seen.values()), data.regions) if data.regions else list(seen.values())


def read_hub_split(data: Data, wanted: Sequence[str], pending: PendingImages | None = None) -> list[Example] | None:
    """The first of the splits `wanted` that a data set on the Hub has, without fetching the others.

    None for other data, and where the others could change these examples: a column may put their rows in this split,
    and an image's name is its id only if no split has that name again.
    """
    if not _is_on_hub(data) or data.columns.split:
        return None
    if not (loaded := hub_copies.load_split(str(data), data.config, wanted)):
        return None
    if any(column_key(name) in SPLIT_COLUMNS for part in loaded.values() for name in part.column_names):
        return None
    examples = read_data(replace(data, source=loaded, name=str(data)), pending=pending)
    return None if any(example.image and example.image.name == example.id for example in examples) else examples


def is_source(path: Path) -> bool:
    """Whether `path` is more than one file of rows, so that only `read_examples` can read it."""
    if path.exists():
        return path.is_dir() or _layout_beside(path) is not None
    return _name(str(path)) in _LAYOUTS or hub_datasets.may_be_name(path.as_posix())


def check_source(source: str, data_dir: str | Path | None = None) -> None:
    """Refuses a path or a name that leads to no data, without reading any and without importing `datasets`."""
    name = _name(source)
    if user_path(source).exists() or name in _LAYOUTS or (name in _FOLDER_NAMES and data_dir):
        return
    if name in _FOLDER_NAMES:
        raise InputError(f"{source} needs --data-dir" + f". {flickr.SOURCE}" * (name == "flickr8k"))
    if not hub_datasets.may_be_name(source):
        raise InputError(f"{source}: no such file or folder")
    if hub_copies.is_absent(source):
        raise InputError(f"{source}: no such file or folder, and the Hub has no such data set that you may read")


def _name(data: str) -> str:
    return data.lower().replace("-", "_")


def _is_on_hub(data: Data) -> bool:
    is_ours = _name(str(data)) in (*_LAYOUTS, *_FOLDER_NAMES)
    return data.path is not None and not is_ours and hub_datasets.may_be_name(str(data))


def _layout_beside(path: Path) -> _Layout | None:
    return next((layout for layout in _LAYOUTS.values() if path.name == layout.file and layout.fits(path.parent)), None)


def _read(data: Data, pending: PendingImages | None) -> Iterable[Example]:
    data_dir = data.folder
    if isinstance(data.source, Sequence) and data.source and all(isinstance(item, Example) for item in data.source):
        return data.source
    if data.path is None:
        return hub_datasets.read_dataset(data, data_dir, pending)
    path, name = data.path, _name(str(data))
    layout = _LAYOUTS.get(name)
    is_named = bool(layout or name in _FOLDER_NAMES)
    if _is_on_hub(data) or (not is_named and hub_datasets.has_configs(path)):
        return hub_datasets.read_dataset(data, data_dir, pending)
    if data.config:
        raise InputError(f"{data}: --data-config is for a data set on the Hub, or a folder whose card lists configs")
    if layout:
        return layout.read(data_dir or (path if layout.fits(path) else download_dataset(name)), data.columns)
    if is_named and data_dir and not (name == "coco" and path.exists()):
        return _read_folder(replace(data, source=data_dir, data_dir=None), data_dir, pending)
    check_source(str(data))
    return _read_folder(data, path, pending) if path.is_dir() else _read_file(data, path)


def _read_folder(data: Data, folder: Path, pending: PendingImages | None) -> Iterable[Example]:
    data_dir = data.folder
    if (folder / "examples.jsonl").is_file():
        return read_example_file(folder / "examples.jsonl", data.columns, data_dir)
    if layout := next((layout for layout in _LAYOUTS.values() if layout.fits(folder)), None):
        return _with_images_in(layout.read(folder, data.columns), data_dir)
    if hub_copies.is_saved(folder):
        return hub_datasets.read_dataset(data, data_dir, pending)
    return read_folder(folder, data.columns, data_dir)


def _read_file(data: Data, path: Path) -> Iterable[Example]:
    data_dir = data.folder
    if layout := _layout_beside(path):
        return _with_images_in(layout.read(path.parent, data.columns), data_dir)
    if is_image_name(path.name):
        return [Example(path.name, path, origin=str(path))]
    if is_region_file(path):
        rows = by_key(region_rows([path]))
        images = find_images(rows, data_dir, data_dir) if data_dir else {}
        return [
            Example(key, images.get(key), origin=row.origin, regions=row if row.has_features else None)
            for key, row in rows.items()
        ]
    return read_example_file(path, data.columns, data_dir)


def _with_images_in(examples: Iterable[Example], folder: Path | None) -> Iterable[Example]:
    if folder is None:
        return examples
    found = images_by_name(folder)
    return (
        replace(example, image=example.image and found.get(example.image.name, example.image)) for example in examples
    )


def _with_regions(examples: list[Example], paths: Sequence[Path]) -> list[Example]:
    source = ", ".join(map(str, paths))
    rows = by_key([row for row in region_rows([*map(user_path, paths)]) if row.has_features])
    if not rows:
        raise InputError(
            f"{source}: it has no features. VinVL keeps them in features.tsv, or in each object's 'feature'"
        )
    if len(extractors := {row.file.extractor for row in rows.values()}) > 1:
        raise InputError(f"{source}: the features come from different extractors: {' and '.join(sorted(extractors))}")
    matched = match_entries(examples, dict.fromkeys(rows), source)
    return [
        replace(example, regions=rows[matched[example.id]] if example.id in matched else None) for example in examples
    ]
