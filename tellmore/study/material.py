"""What a study is about: examples, and each system's texts for them."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from modeling_relation_transformer import WordAttention
from tellmore.discourse.order_corpus import training_paragraphs
from tellmore.errors import InputError, some_of
from tellmore.features import Picture, Skipped, check_images
from tellmore.records import Data, Example, Prediction, Text, in_split
from tellmore.records.hub_datasets import PendingImages
from tellmore.records.joined import Systems, all_ids, joined_example, line_up, match_rows, read_systems
from tellmore.records.objects import detected_objects
from tellmore.records.sources import read_data
from tellmore.records.text_rows import are_positions
from tellmore.study.objects import ObjectFinder, Source
from tellmore.study.selection import select

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Material:
    """`texts` has, for each system, one prediction for each of `examples`, in their order.

    `pictures` are the examples whose image opens, and `skipped` those whose image does not. `rows` counts the rows
    that were looked at, and `settings` is all that shaped the texts.
    """

    examples: list[Example]
    texts: dict[str, list[Prediction]]
    pictures: list[Picture]
    skipped: list[Skipped]
    rows: int
    settings: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    paragraphs: list[Text] = field(default_factory=list)  # of the train split, to fit sentence order on
    read_contexts: bool = False
    attention: Callable[[Sequence[Picture], Sequence[str]], list[WordAttention]] | None = None  # of pictures and texts
    sources: list[Source] | None = None  # of the objects, if a decoder needed them

    @property
    def predictions(self) -> list[Prediction]:
        return [row for rows in self.texts.values() for row in rows]


def with_region_labels(examples: Sequence[Example], finder: ObjectFinder) -> list[Example]:
    """Labelled regions are the objects of examples that have none, unless `finder` is to look elsewhere."""
    rows = [(one, one.regions) for one in examples if one.regions and one.regions.has_labels and one.objects is None]
    if not rows or finder.file is not None or finder.detector not in (None, "none"):
        return list(examples)
    try:
        found = detected_objects(rows, finder.labels if isinstance(finder.labels, str | Path) else None).objects
    except InputError as error:  # the features serve without their labels
        _log.warning("the regions' labels are not used: %s", error)
        return list(examples)
    return [replace(example, objects=found.get(example.id, example.objects)) for example in examples]


def check_references(examples: Sequence[Example]) -> None:
    """Either every example has references, or none has and the study does without them."""
    lacking = [example for example in examples if not example.references]
    if 0 < len(lacking) < len(examples):
        raise InputError(
            f"{lacking[0].origin}: 'references' is missing, but other rows have them. "
            f"These ids have none: {some_of(example.id for example in lacking)}"
        )


def from_predictions(
    file: Data,
    data: Data | None,
    data_dir: str | Path | None,
    split: str | None,
    limit: int | None,
    finder: ObjectFinder,
) -> Material:
    """The texts of a predictions file. A row whose image is absent is still scored."""
    if data is None and (split or data_dir):
        raise InputError("--split and --data-dir need --data")
    path, systems, notes = Path(str(file)), _read_systems(file, data), []
    pending = PendingImages()
    if data is None:
        known, given = [], dict.fromkeys(all_ids(systems))
    else:
        known, chosen = read_data(data, data_dir, pending), None
        if split or any(map(are_positions, systems.values())):  # a file without ids follows the order of the split
            chosen = select(known, data, split)
            known, notes = chosen.everything, chosen.notes
        for system, rows in systems.items():
            among = chosen.examples if chosen and are_positions(rows) else known
            paired = match_rows(rows, {example.id: example for example in among}, data, "example with the id")
            systems[system] = {identity: replace(row, id=identity) for identity, row in paired.items()}
        given = {example.id: example for example in known}
    about = {identity: [rows[identity] for rows in systems.values() if identity in rows] for identity in given}
    examples = [joined_example(rows, given[identity]) for identity, rows in about.items() if rows]
    examples = in_split(examples, split, path) if split else examples
    texts = {name: rows[:limit] for name, rows in line_up(systems, [example.id for example in examples]).items()}

    splits, covered = {example.split for example in examples}, {example.id for example in examples}
    if absent := [example.id for example in known if example.split in splits and example.id not in covered]:
        notes.append(
            f"{len(absent):,} rows of the data have no prediction, and are left out: ids {some_of(absent, 3)}."
        )
    examples = with_region_labels(examples[:limit], finder)
    check_references(examples)
    pending.copy(examples)
    pictures, skipped = check_images([example for example in examples if example.image])
    settings = {
        "predictions": str(path),
        **(data.record() if data else {"data": None}),
        "data_dir": data_dir and str(data_dir),
        "split": split,
        "limit": limit,
    }
    return Material(
        examples, texts, pictures, skipped, len(examples), settings, notes, training_paragraphs(known, examples)
    )


def _read_systems(file: Data, data: Data | None) -> Systems:
    if file.regions or file.columns.split:
        raise InputError("--regions and --split-column need --data")
    if data and data.columns.id and not file.columns.id:
        with suppress(InputError):  # the predictions may call their ids as the data does, or by a usual name
            return read_systems([Path(str(file))], replace(file.columns, id=data.columns.id))
    return read_systems([Path(str(file))], file.columns)
