"""A data set's files for the Hub: Parquet and a card, which `load_dataset` reads with no code of ours."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import datasets

from modeling_relation_transformer.uploading import Staged
from tellmore.hub.dataset_card import CONFIG_FOLDERS, dataset_card
from tellmore.hub.parquet import SplitSize, write_split
from tellmore.records import Data, Example, read_examples, seeded_splits
from tellmore.records.published.named_sets import holds_dataset
from tellmore.registration.dataset_builders import DATASET_NAMES, load_dataset
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path

_log = logging.getLogger(__name__)
_ADE20K_NAME = re.compile(r"ADE_[a-z]+_\d{8}", re.IGNORECASE)
_TEXT, _NUMBER = datasets.Value("string"), datasets.Value("float64")
_OBJECT = {"label": _TEXT, "attribute": _TEXT, "attribute_score": _NUMBER, "score": _NUMBER}
_EXAMPLE = datasets.Features(
    {
        "id": _TEXT,
        "image": datasets.Image(),
        "context": _TEXT,
        "references": datasets.List(_TEXT),
        "sentences": datasets.List(datasets.List(_TEXT)),
        "objects": datasets.List(_OBJECT | {"box": datasets.List(_NUMBER)}),
        "synthetic": datasets.Value("bool"),
    }
)


def stage_dataset(data: Data, folder: Path, data_dir: str | Path | None = None, images: bool | None = None) -> Staged:
    if data.regions:
        raise InputError("precomputed regions are not published with a data set. Leave out --regions")
    name, data_dir = (None, data_dir) if data.path is None or data.columns.names else _named(str(data), data_dir)
    splits = _named_splits(name, data_dir, images) if name else _example_splits(data, data_dir)

    def keep(image: Path) -> bool:
        return not _ADE20K_NAME.match(image.name) if images is None else images

    sizes = {}
    for split, rows in splits.items():
        rows = _without_local_sources(rows, split)
        sizes[split] = write_split(rows, split, folder / CONFIG_FOLDERS["default"], keep)
        write_split(rows.remove_columns("image"), split, folder / CONFIG_FOLDERS["text"], keep)
    if images is None and (name == "tell_me_more" or any(size.withheld for size in sizes.values())):
        _log.warning("ADE20K's images are left out, as its terms restrict passing them on. --images includes them")
    if not name and images is not False:
        _report_absent_images(sizes.values(), str(data))
    built_here = data_dir and (user_path(data_dir) / "articles.json").is_file()  # by `tellmore corpus build`
    synthetic = any("synthetic" in rows.features and any(rows["synthetic"]) for rows in splits.values())
    card = dataset_card(name, sizes, is_original=not built_here, synthetic=synthetic)
    outdates = [f"{place}/*-?????-of-?????.parquet" for place in CONFIG_FOLDERS.values()]
    return Staged(folder, card, "dataset", outdates)


def _report_absent_images(sizes: Collection[SplitSize], source: str) -> None:
    if absent := sum(size.rows - size.images - size.withheld for size in sizes):
        total = sum(size.rows for size in sizes)
        _log.warning(f"{source}: {absent:,} of {total:,} rows have no image file, and get None as their image")


def _named(source: str, data_dir: str | Path | None) -> tuple[str | None, str | Path | None]:
    """Which of our data sets `source` names or holds, if any, and its folder."""
    path, spelled = user_path(source), source.lower().replace("-", "_")
    folder = path.parent if path.is_file() and path.name in ("wiki_split.json", "sequences.csv") else path
    held = next((name for name in DATASET_NAMES if holds_dataset(name, folder)), None)
    if spelled in DATASET_NAMES and (data_dir or not held):
        return spelled, data_dir
    if held and data_dir:
        raise InputError(f"{source} is a data set's folder already, so --data-dir has no use")
    return (held, folder) if held else (None, data_dir)


def _named_splits(name: str, data_dir: str | Path | None, images: bool | None) -> Mapping[str, datasets.Dataset]:
    if images or (images is None and name != "tell_me_more"):
        return load_dataset(name, data_dir=data_dir)
    texts = load_dataset(name, "text", data_dir=data_dir)
    return {split: _with_empty_images(rows) for split, rows in texts.items()}


def _with_empty_images(rows: datasets.Dataset) -> datasets.Dataset:
    first, *others = rows.column_names
    return rows.add_column("image", [None] * len(rows), feature=datasets.Image()).select_columns(
        [first, "image", *others]
    )


def _example_splits(data: Data, data_dir: str | Path | None) -> Mapping[str, datasets.Dataset]:
    examples = _without_local_ids(read_examples(data, data_dir))
    if not any(example.split for example in examples):
        _log.info("%s has no splits, so they are drawn with the seed %d", data, data.split_seed)
        examples = seeded_splits(examples, data.split_seed)
    rows: dict[str, list[dict[str, Any]]] = {}
    for example in examples:
        split = example.split or "unassigned"
        if split == "all" or not re.fullmatch(r"\w+", split, re.ASCII):
            raise InputError(f"{example.origin}: the Hub names splits with letters, digits and _, not {split!r}")
        rows.setdefault(split, []).append(_example_row(example))
    return {split: datasets.Dataset.from_list(members, _EXAMPLE) for split, members in rows.items()}


def _without_local_ids(examples: list[Example]) -> list[Example]:
    """Where a table has no ids, its images' paths serve as such. Only what tells them apart is kept."""
    paths = {
        example.id: PureWindowsPath(example.id).parts
        for example in examples
        if example.image and PureWindowsPath(example.id).anchor
    }
    for depth in range(1, max(map(len, paths.values()), default=0) + 1):
        ids = ["/".join(paths[example.id][-depth:]) if example.id in paths else example.id for example in examples]
        if len(set(ids)) == len(ids):
            return [replace(example, id=identity) for example, identity in zip(examples, ids, strict=True)]
    return examples


def _example_row(example: Example) -> dict[str, Any]:
    objects = example.objects
    return {
        "id": example.id,
        "image": str(example.image) if example.image and example.image.is_file() else None,
        "context": example.context,
        "references": [text.string for text in example.references],
        "sentences": [text.sentences for text in example.references],
        "objects": None if objects is None else [{"attribute": None, **item.to_json()} for item in objects],
        "synthetic": example.synthetic,
    }


def _without_local_sources(rows: datasets.Dataset, split: str) -> datasets.Dataset:
    """A corpus that was built from saved pages may name files of this machine as its images' sources."""
    if "source_url" not in rows.features:
        return rows
    sources = list(rows["source_url"])
    public = [source if source and re.match("(https?:)?//", source) else None for source in sources]
    if public == sources:
        return rows
    _log.warning("in the split %s, sources that are not web addresses are left out", split)
    return (
        rows.remove_columns("source_url")
        .add_column("source_url", public, feature=_TEXT)
        .select_columns(rows.column_names)
    )
