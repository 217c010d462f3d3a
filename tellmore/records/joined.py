"""Predictions of one or more systems, lined up with their references by id."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from tellmore.records.data import Columns, Data
from tellmore.records.examples import read_example_file
from tellmore.records.matching import match_entries
from tellmore.records.predictions import DEFAULT_SYSTEM, read_predictions
from tellmore.records.sources import is_source, read_examples
from tellmore.records.text_rows import are_positions
from tellmore.records.types import Example, Prediction, Text
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.storage import user_path

_log = logging.getLogger(__name__)
_ABSENT: dict[str, Any] = {"references": (), "objects": None, "image": None, "context": None, "labels": None}
Systems = dict[str, dict[str, Prediction]]
"""For each system, its rows by id."""


@dataclass(frozen=True)
class Joined:
    """Sorted by id, so that nothing computed from it depends on the order of a file."""

    examples: list[Example]
    systems: dict[str, list[Text]]


def read_joined(
    files: Sequence[Path], reference_files: Sequence[Path], columns: Columns, image_dir: Path | None = None
) -> Joined:
    """Reference files take the place of any references in the predictions' rows, and `columns.reference` is theirs."""
    own_columns = replace(columns, reference=()) if reference_files else columns
    systems = read_systems(files, own_columns, image_dir, objects=False)
    given = read_reference_files(reference_files, columns, image_dir)
    if reference_files:
        systems = {name: match_rows(rows, given, reference_files[0]) for name, rows in systems.items()}
    ids = all_ids(systems)
    lined_up = line_up(systems, ids)
    if unscored := [key for key, row in given.items() if not row.left_out and key not in next(iter(systems.values()))]:
        _log.warning("%s: left out, since they have no prediction: the ids %s", reference_files[0], some_of(unscored))
    examples = []
    for identity in ids:
        about, example = [rows[identity] for rows in systems.values()], given.get(identity)
        if example:  # here the file of references goes first
            stated = {
                part: absent for part, absent in _ABSENT.items() if part == "references" or getattr(example, part)
            }
            about = [replace(row, **stated) for row in about]
        examples.append(joined_example(about, example))
    return Joined(examples, {name: [row.text for row in rows] for name, rows in lined_up.items()})


def all_ids(systems: Systems) -> list[str]:
    return sorted({identity for rows in systems.values() for identity in rows}, key=id_order)


def line_up(systems: Systems, ids: Sequence[str]) -> dict[str, list[Prediction]]:
    """Each system's rows in the order of `ids`, all of which it must have."""
    for name, rows in systems.items():
        if missing := [identity for identity in ids if identity not in rows]:
            other = next(rows[missing[0]] for rows in systems.values() if missing[0] in rows)
            raise InputError(
                f"{other.origin}: the system {other.system!r} has the id {other.id!r}, but {name!r} lacks "
                f"{some_of(missing)}. Systems are compared on the same rows"
            )
    return {name: [rows[identity] for identity in ids] for name, rows in systems.items()}


def id_order(identity: str) -> tuple[int, str]:
    """Sorts "9" before "10"."""
    return len(identity), identity


def read_reference_files(files: Sequence[Path], columns: Columns, image_dir: Path | None = None) -> dict[str, Example]:
    """Each file adds its references to those of the same id, or of the same line."""
    merged: dict[str, Example] = {}
    sizes = {}
    for path in files:
        examples = read_references(path, columns, image_dir)
        sizes[path] = len(examples) if are_positions(example.id for example in examples) else None
        for example in examples:
            if (first := merged.setdefault(example.id, example)) is not example:
                merged[example.id] = replace(first, references=first.references + example.references)
    if any(sizes.values()):
        while merged and not next(reversed(merged.values())).references:  # blank lines at the end
            merged.popitem()
        if with_ids := next((path for path, size in sizes.items() if size is None), None):
            raise InputError(f"{with_ids}: it has ids, but another file of references is matched line by line")
        for path, size in sizes.items():
            if size and size < len(merged):
                raise InputError(f"{path}: it has {size:,} rows, but another file of references has {len(merged):,}")
    return merged


def read_systems(
    files: Sequence[Path], columns: Columns, image_dir: Path | None = None, *, objects: bool = True
) -> Systems:
    systems: Systems = {}
    stems_differ = len({path.stem for path in files}) == len(files)
    for path in files:
        label, earlier = path.stem if stems_differ else str(path), set(systems)
        for row in read_predictions(path, columns, image_dir, objects=objects):
            if len(files) > 1 and row.system == DEFAULT_SYSTEM:
                row = replace(row, system=label)
            if row.system in earlier:
                raise InputError(f"{row.origin}: the system {row.system!r} is in an earlier file too")
            systems.setdefault(row.system, {})[row.id] = row
    return systems


def match_rows(
    rows: dict[str, Prediction], given: dict[str, Example], source: object, lacks: str = "references for the ids"
) -> dict[str, Prediction]:
    """The rows under the examples' ids, without those of examples that are left out.

    Where either side has no ids, rows are paired in order. Rows whose ids are all unknown may name their examples'
    images instead. `lacks` words the error for other ids.
    """
    return {key: row for key, row in _paired(rows, given, source, lacks).items() if not given[key].left_out}


def _paired(
    rows: dict[str, Prediction], given: dict[str, Example], source: object, lacks: str
) -> dict[str, Prediction]:
    if not are_positions(rows) and not are_positions(given):
        if not (unknown := [row for identity, row in rows.items() if identity not in given]):
            return rows
        composed = {normalize("NFC", identity): identity for identity in given}  # macOS stores an accent apart
        respelt = {composed.get(normalize("NFC", identity), identity): row for identity, row in rows.items()}
        if len(respelt) == len(rows) and respelt.keys() <= given.keys():
            return respelt
        with suppress(InputError):
            named = match_entries(list(given.values()), dict.fromkeys(rows), source)
            if len(unknown) == len(named) == len(set(named.values())) == len(rows):
                _log.info("%s has other ids than the predictions, so they are matched by image name", source)
                return {identity: rows[key] for identity, key in named.items()}
        raise InputError(
            f"{unknown[0].origin}: {source} has no {lacks} {some_of(row.id for row in unknown)}. "
            f"Its ids are {some_of(given, 3)}"
        )
    ordered = list(rows.values())
    while are_positions(rows) and len(ordered) > len(given) and not ordered[-1].text.string.strip():
        ordered.pop()
    if len(ordered) != len(given) or not given:
        raise InputError(
            f"{next(reversed(rows.values())).origin}: the predictions end after {len(ordered):,} rows, and {source} "
            f"has {len(given):,}. Without ids on both sides, they are paired in order and must be equally many"
        )
    if are_positions(rows) != are_positions(given):
        _log.warning("only one of the predictions and %s has ids, so their rows are paired in order", source)
    return dict(zip(given, ordered, strict=True))


def joined_example(rows: Sequence[Prediction], given: Example | None) -> Example:
    """What the systems' rows about one image say together. What none of them carries comes from `given`.

    They must agree, in any order, on the references, and on the objects, labels and image's name. Each system may have
    had a context of its own, and the first counts.
    """
    carried = {}
    for part, absent in _ABSENT.items():
        if not (stating := [row for row in rows if getattr(row, part) != absent]):
            continue
        first, *others = stating
        carried[part] = getattr(first, part)
        if row := next((row for row in others if _compared(row, part) != _compared(first, part)), None):
            what = "another image" if part == "image" else f"other {part}"
            raise InputError(f"{row.origin}: {part!r} differs: the id {row.id!r} has {what} at {first.origin}")
    origin = next((row for row in rows if row.references), rows[0]).origin
    return replace(given, **carried) if given else Example(rows[0].id, **carried, origin=origin)


def _compared(row: Prediction, part: str) -> object:
    if part == "references":
        return sorted(text.string for text in row.references)
    return {"objects": row.objects, "labels": set(row.labels or ()), "image": row.image and row.image.name}.get(part)


def read_references(path: str | Path, columns: Columns | None = None, image_dir: Path | None = None) -> list[Example]:
    """Whatever `read_examples` reads, or one text a line.

    Where each row holds one reference, an id may come several times. Rows of a file without ids are `#1`, `#2`...
    """
    path, columns, image_dir = user_path(path), columns or Columns(), image_dir and user_path(image_dir)
    if is_source(path):  # the other names are those of the predictions' columns
        return read_examples(Data(path, Columns(reference=columns.reference)), image_dir if path.exists() else None)
    examples = read_example_file(path, columns, image_dir, scoring=True)
    if not examples:
        raise InputError(f"{path}: the file has no references")
    return examples
