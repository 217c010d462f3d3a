"""What a study is about: examples, and each system's texts for them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tellmore.discourse.order_corpus import training_paragraphs
from tellmore.errors import InputError, some_of
from tellmore.features import Picture, Skipped, check_images
from tellmore.records import Example, Prediction, Text, in_split, read_examples, read_predictions
from tellmore.records.joined import id_order, match_rows
from tellmore.records.text_rows import are_positions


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

    @property
    def predictions(self) -> list[Prediction]:
        return [row for rows in self.texts.values() for row in rows]


def chosen_split(examples: Sequence[Example], split: str | None) -> str:
    return split or ("test" if any(example.split for example in examples) else "all")


def check_references(examples: Sequence[Example]) -> None:
    """Either every example has references, or none has and the study does without them."""
    lacking = [example for example in examples if not example.references]
    if 0 < len(lacking) < len(examples):
        raise InputError(
            f"{lacking[0].origin}: 'references' is missing, but other rows have them. "
            f"These ids have none: {some_of(example.id for example in lacking)}"
        )


def from_predictions(
    path: Path, data: str | Path | None, data_dir: str | Path | None, split: str | None, limit: int | None
) -> Material:
    """The texts of a predictions file. A row whose image is absent is still scored."""
    systems: dict[str, dict[str, Prediction]] = defaultdict(dict)
    for prediction in read_predictions(path):
        systems[prediction.system][prediction.id] = prediction
    if data is None and (split or data_dir):
        raise InputError("--split and --data-dir need --data")
    known = None if data is None else read_examples(data, data_dir)
    for system, rows in systems.items():
        if known and are_positions(rows):  # a file without ids follows the order of the split
            in_order = {example.id: example for example in in_split(known, chosen_split(known, split), data)}
            paired = match_rows(rows, in_order, Path(str(data)))
            systems[system] = {identity: replace(row, id=identity) for identity, row in paired.items()}
    examples = _examples_of([row for rows in systems.values() for row in rows.values()], known, data)
    examples = in_split(examples, split, path) if split else examples
    for system, rows in systems.items():
        if absent := [example.id for example in examples if example.id not in rows]:
            raise InputError(f"{path}: the system {system!r} has no text for the ids {some_of(absent)}, as others have")

    notes = []
    splits, covered = {example.split for example in examples}, {example.id for example in examples}
    if absent := [example.id for example in known or () if example.split in splits and example.id not in covered]:
        notes.append(
            f"{len(absent):,} rows of the data have no prediction, and are left out: ids {some_of(absent, 3)}."
        )
    examples = examples[:limit]
    check_references(examples)
    pictures, skipped = check_images([example for example in examples if example.image])
    texts = {system: [rows[example.id] for example in examples] for system, rows in systems.items()}
    settings = {
        "predictions": str(path),
        "data": data and str(data),
        "data_dir": data_dir and str(data_dir),
        "split": split,
        "limit": limit,
    }
    return Material(
        examples, texts, pictures, skipped, len(examples), settings, notes, training_paragraphs(known or [])
    )


def _examples_of(predictions: Sequence[Prediction], known: Sequence[Example] | None, data: object) -> list[Example]:
    """One example for each id, in an order that the file's does not change. What a row carries goes before the data."""
    rows: dict[str, list[Prediction]] = defaultdict(list)
    for prediction in predictions:
        rows[prediction.id].append(prediction)
    if known is None:
        known = [Example(identity, origin=rows[identity][0].origin) for identity in sorted(rows, key=id_order)]
    ids = {example.id for example in known}
    if strange := [identity for identity in rows if identity not in ids]:
        raise InputError(f"{rows[strange[0]][0].origin}: {data} has no example with the id {some_of(strange)}")
    return [replace(example, **_carried(rows[example.id])) for example in known if example.id in rows]


def _carried(rows: Sequence[Prediction]) -> dict[str, Any]:
    carried = {}
    for name, absent in (("references", ()), ("objects", None), ("image", None), ("context", None)):
        stating = [row for row in rows if getattr(row, name) != absent]
        for row in stating:
            carried[name] = getattr(stating[0], name)
            if getattr(row, name) != carried[name]:
                raise InputError(f"{row.origin}: {name!r} differs from that of the same id at {stating[0].origin}")
    return carried
