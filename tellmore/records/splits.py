"""Splits: choosing one, reading them from lists of ids, and making them where the data has none."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tellmore.records import fields
from tellmore.records.data import Data
from tellmore.records.files.text_files import Row, lines_of, open_text, read_json
from tellmore.records.published import flickr
from tellmore.records.types import Example
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.storage import digest

_log = logging.getLogger(__name__)
SPLIT_WORD = r"(train(?:ing)?|val(?:id|idation)?|dev|test(?:ing)?)"
_SPLIT_FOLDER = re.compile(rf"(?:split=)?{SPLIT_WORD}(?:\d{{4}})?")
_HELD_OUT = 0.1
_FEWEST_HELD_OUT = 2  # CIDEr is 0 for one image


def has_splits(examples: Sequence[Example]) -> bool:
    return any(example.split for example in examples)


def seeded_splits(examples: Sequence[Example], seed: int = 0) -> list[Example]:
    """Splits data that has no splits: a tenth of its images go to `validation`, and another tenth to `test`.

    The order of the rows does not matter, and rows about one image stay together. Fewer than five images are all
    `train`. Data that has splits is returned as it is.
    """
    if has_splits(examples):
        return list(examples)
    first_id: dict[object, str] = {}
    for example in sorted(examples, key=lambda example: example.id):
        first_id.setdefault(example.image or example.id, example.id)
    drawn = sorted(first_id, key=lambda image: digest([seed, first_id[image]]))
    count = max(_FEWEST_HELD_OUT, round(len(drawn) * _HELD_OUT)) if len(drawn) > 2 * _FEWEST_HELD_OUT else 0
    held = dict.fromkeys(drawn[:count], "test") | dict.fromkeys(drawn[count : 2 * count], "validation")
    return [replace(example, split=held.get(example.image or example.id, "train")) for example in examples]


def in_split(examples: Sequence[Example], split: str, source: object) -> list[Example]:
    """The examples of one split, or of `all`. Data that has no splits gets `seeded_splits`.

    `source` names the data in messages. If it is a `Data`, its `split_seed` counts.
    """
    wanted = fields.split_name(split)
    if wanted != "all" and not has_splits(examples):
        seed = source.split_seed if isinstance(source, Data) else 0
        examples = seeded_splits(examples, seed)
        _log.info("%s has no splits, so it is split with the seed %d: %s", source, seed, sizes_of(examples))
    chosen = [example for example in examples if wanted in ("all", example.split)]
    if not chosen:
        raise InputError(
            f"{source}: no example is in the split {split!r}. It has: {sizes_of(examples)}. Choose one, or 'all'"
        )
    return chosen


def without_lone_train(examples: list[Example]) -> list[Example]:
    """`datasets` calls everything `train` that was never split, and names files and folders so."""
    if any(example.split != "train" for example in examples):
        return examples
    return [replace(example, split=None) for example in examples]


def sizes_of(examples: Sequence[Example]) -> str:
    sizes = Counter(example.split or "no split" for example in examples)
    return ", ".join(f"{name} ({size:,})" for name, size in sizes.items())


def folder_split(path: Path, root: Path) -> str | None:
    """The split that a folder between `root` and the file `path` is named after."""
    parts = path.relative_to(root).parts[:-1] if path.is_relative_to(root) else ()
    return next(
        (fields.split_name(match[1]) for part in parts if (match := _SPLIT_FOLDER.fullmatch(part.lower()))), None
    )


def with_folder_splits(examples: Sequence[Example], root: Path) -> list[Example]:
    splits = (folder_split(example.image, root) if example.image else None for example in examples)
    return [
        replace(example, split=split) if split else example for example, split in zip(examples, splits, strict=True)
    ]


def with_listed_splits(examples: list[Example], path: Path) -> list[Example]:
    """Flickr8k and the Stanford paragraphs keep their splits in lists beside `path`. The unlisted are `extra`."""
    is_flickr = path.name in flickr.FILES
    if has_splits(examples) or not (is_flickr or path.name.startswith("paragraphs")):
        return examples
    splits: dict[str, str] = {}
    for part in ("train", "dev", "val", "test"):
        listed = path.with_name(f"Flickr_8k.{part}Images.txt" if is_flickr else f"{part}_split.json")
        split = fields.split_name(part)
        for row in _listed_ids(listed) if listed.is_file() else ():
            if (identity := fields.id_field(row, "id")) and splits.setdefault(identity, split) != split:
                raise row.error(f"{identity} is in the {splits[identity]} split too")
    known = {example.id for example in examples}
    if absent := [identity for identity in splits if identity not in known]:
        _log.warning("%s: no text for %s, which the split lists name", path, some_of(absent))
    return [replace(example, split=splits.get(example.id, "extra")) for example in examples] if splits else examples


def _listed_ids(path: Path) -> Iterator[Row]:
    if path.suffix == ".json":
        if not isinstance(ids := read_json(path), list):
            raise InputError(f"{path}: expected a list of image ids")
        yield from (Row({"id": identity}, f"{path}, record {number}") for number, identity in enumerate(ids, 1))
    else:
        with open_text(path) as file:
            yield from (Row({"id": line}, f"{path}, line {n}") for n, line in enumerate(lines_of(file, path), 1))
