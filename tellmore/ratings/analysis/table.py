"""Ratings from anywhere, as items, trials and what participants said about themselves."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tellmore.ratings.analysis import mturk
from tellmore.ratings.analysis.columns import (
    ROLES,
    RatingColumn,
    find_roles,
    flag,
    is_check,
    is_missing,
    rating_columns,
    rating_value,
)
from tellmore.ratings.design import Design
from tellmore.ratings.site.database import Database, is_sqlite
from tellmore.ratings.site.export import FORMAT, answered_trials
from tellmore.records import fields
from tellmore.records.files.text_files import Row, check_format
from tellmore.records.predictions import DEFAULT_SYSTEM
from tellmore.records.text_rows import TextRows
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.storage import user_path

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """What cannot be told from a table's header.

    `columns` gives the column of a role, as in `{"system": "context"}`. `criteria` are the only ones to be read.
    `raters` are columns that each hold one rater's ratings.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    criteria: Sequence[str] = ()
    raters: Sequence[str] = ()


@dataclass(frozen=True, eq=False, slots=True)
class Item:
    """One text about one image. `row` is the first that names it."""

    id: str
    image: str
    system: str
    is_check: bool
    row: Row


@dataclass(frozen=True, eq=False, slots=True)
class Trial:
    """What one participant, who may be unknown, answered about one item."""

    participant: str | None
    item: Item
    row: Row
    unrelated: bool
    ratings: dict[str, float]


@dataclass(frozen=True)
class Ratings:
    """`roles` gives the columns of `file` by the part that they play. A database also has its `design`."""

    trials: list[Trial]
    criteria: list[str]
    file: TextRows
    roles: dict[str, str]
    design: Design | None


def read_ratings(path: str | Path, layout: Layout | None = None) -> Ratings:
    """A ratings database, a Mechanical Turk batch file, a long or wide table, or rows that carry `ratings`."""
    path, layout = user_path(path), layout or Layout()
    file, design = _read_database(path) if is_sqlite(path) else (_read_file(path, layout), None)
    if not file.rows:
        raise InputError(f"{path}: there are no ratings{' yet' if design else ''}")
    roles = _without_row_numbers(file, find_roles(file, layout.columns, layout.criteria), layout)
    columns = rating_columns(file, roles, layout.criteria, layout.raters)
    if "criterion" in roles and all(one.criterion for one in columns):  # a wide table's question is part of the item
        roles.setdefault("context", roles.pop("criterion"))
    trials = _trials(file, roles, columns, layout.criteria)
    found = list(dict.fromkeys(criterion for trial in trials for criterion in trial.ratings))
    if lacking := [name for name in layout.criteria if name not in found]:
        raise InputError(f"{path}: there are no ratings of {some_of(lacking)}")
    if not found:
        raise InputError(f"{path}: no row has a rating")
    if blank := [one for one in trials if not (one.ratings or one.unrelated or one.item.is_check)]:
        _log.warning("%s: there is no rating here; %d trials have none", blank[0].row.origin, len(blank))
    _warn_of_repeats(trials)
    _warn_of_spellings(trials)
    return Ratings(trials, list(dict.fromkeys(layout.criteria)) or found, file, roles, design)


def _read_database(path: Path) -> tuple[TextRows, Design]:
    with closing(Database(path)) as database:
        trials, design = answered_trials(database), database.design
    rows = [Row(one, f"{path}, participant {one['participant']!r}, trial {one['trial']}") for one in trials]
    return TextRows(path, "json", rows, {name: name for one in trials[:1] for name in one}), design


def _read_file(path: Path, layout: Layout) -> TextRows:
    usual = [name for role in ("participant", "id", "image", "system", "text", "rating") for name in ROLES[role]]
    named = [*layout.columns.values(), *layout.criteria, *layout.raters]
    file = TextRows.read(
        path, [*named, "participant", "item", "image", "system", "rating", *usual, "rater1", "rater_1"]
    )
    if file.names.keys() >= {"format", "participant", "trial", "ratings"}:  # as `ratings export` writes them
        for row in file.rows:
            check_format(row.origin, row.values.get("format"), FORMAT)
    return mturk.as_trials(file) if mturk.is_batch(file) else file


def _without_row_numbers(file: TextRows, roles: dict[str, str], layout: Layout) -> dict[str, str]:
    """An id that differs in each row, where each row is one participant's, numbers the answers and not the items."""
    if "id" not in layout.columns and {"id", "image", "participant"} <= roles.keys():
        ids, images = ({str(row.values.get(roles[role])) for row in file.rows} for role in ("id", "image"))
        if len(ids) == len(file.rows) > len(images):
            return {role: column for role, column in roles.items() if role != "id"}
    return roles


def _trials(
    file: TextRows, roles: Mapping[str, str], columns: Sequence[RatingColumn], criteria: Sequence[str]
) -> list[Trial]:
    """The rows of a long table are joined into one trial, until a criterion comes again."""
    items: dict[object, Item] = {}
    trials: dict[object, Trial] = {}
    answered: Counter[object] = Counter()
    for place, row in enumerate(file.rows, 1):
        item = _item(row, roles, place, items)
        participant = _name(row, roles, "participant", literal=file.format == "json")
        unrelated = bool(flag(row, roles.get("unrelated")))
        for (rater, anonymous), cells in _cells(row, roles, columns, criteria).items():
            key = (item, participant, rater)
            turn = max(answered[key, criterion] for criterion in cells)
            answered.update((key, criterion) for criterion in cells)
            who = participant if anonymous or not rater else rater
            trial = trials.setdefault((key, turn), Trial(who, item, row, unrelated, {}))
            trial.ratings.update({name: value for name, value in cells.items() if value is not None})
            if unrelated:  # in any row of the trial
                trials[key, turn] = replace(trial, unrelated=True)
    return list(trials.values())


def _name(row: Row, roles: Mapping[str, str], role: str, literal: bool = False) -> str | None:
    """A `literal` name has been through no spreadsheet, so `7.0` is not `7`."""
    if role not in roles:
        return None
    name = (fields.name_field if literal else fields.id_field)(row, roles[role])
    if name is None and role in ("participant", "criterion"):
        raise row.error(f"{roles[role]!r} is empty")
    return name


def _item(row: Row, roles: Mapping[str, str], place: int, known: dict[object, Item]) -> Item:
    identity, image, system = (_name(row, roles, role) for role in ("id", "image", "system"))
    shown = [row.values.get(column) for column in (roles.get("text", ""), roles.get("context", ""), mturk.INPUTS)]
    shown = [" ".join(value.split()) if isinstance(value, str) else value for value in shown]
    named, check = identity or image or shown[0] or shown[2], is_check(row, roles)
    for role, value in (("system", system), ("id", named), ("image", named)):
        if not (value or check) and role in roles and row.values.get(roles[role]) is not None:
            raise row.error(f"{roles[role]!r} is empty. Merged cells must be filled in")
    name = str(named or f"#{place}")
    key = json.dumps([name, image, system, check, shown], default=str)
    if key not in known:
        known[key] = Item(name, image or name, system or DEFAULT_SYSTEM, check, row)
    return known[key]


def _cells(
    row: Row, roles: Mapping[str, str], columns: Sequence[RatingColumn], criteria: Sequence[str]
) -> dict[tuple[str | None, bool], dict[str, float | None]]:
    """A row's ratings by rater and criterion. A cell may be a list with one for each rater, or an object of those."""
    found: dict[tuple[str | None, bool], dict[str, float | None]] = defaultdict(dict)
    for one in columns:
        cell = _unpacked(row.values.get(one.column))
        by_criterion = cell if isinstance(cell, dict) else {one.criterion or _name(row, roles, "criterion"): cell}
        for criterion, given in by_criterion.items():
            if criteria and criterion not in criteria:
                continue
            if isinstance(given, list):
                for place, value in enumerate(given):
                    found[str(place), True][str(criterion)] = rating_value(row, one.column, value)
            elif not (one.rater and is_missing(given)):
                found[one.rater, one.anonymous][str(criterion)] = rating_value(row, one.column, given)
    return found


def _unpacked(cell: Any) -> Any:
    """A table holds a list as text."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        try:
            return json.loads(cell.replace("'", '"'))
        except (ValueError, RecursionError):
            return cell
    return cell


def _warn_of_repeats(trials: Sequence[Trial]) -> None:
    first: dict[object, Trial] = {}
    again = [one for one in trials if one.participant and first.setdefault((one.participant, one.item), one) is not one]
    if again:
        _log.warning(
            "%s: %r rates the same item again; %d trials do that, and all are kept. If the items differ, name what "
            "tells them apart with --column",
            *(again[0].row.origin, again[0].participant, len(again)),
        )


def _warn_of_spellings(trials: Sequence[Trial]) -> None:
    first: dict[str, str] = {}
    for system, row in {trial.item.system: trial.row for trial in reversed(trials)}.items():
        if (other := first.setdefault(system.casefold().strip(" ."), system)) != system:
            _log.warning("%s: %r and %r count as two systems", row.origin, system, other)
