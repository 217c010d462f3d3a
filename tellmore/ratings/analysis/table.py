"""Read ratings from a database or a table, as items and trials."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tellmore.ratings import columns
from tellmore.ratings.analysis import mturk
from tellmore.ratings.columns import RatingColumn
from tellmore.ratings.design import Design, nfc
from tellmore.ratings.site.database import Database, is_sqlite
from tellmore.ratings.site.export import FIRST_COLUMNS, FORMAT, LAST_COLUMNS, answered_trials
from tellmore.records import fields
from tellmore.records.files.text_files import Row, check_format
from tellmore.records.predictions import DEFAULT_SYSTEM
from tellmore.records.text_rows import TextRows
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.spreadsheets import unescape_formula
from tellmore.runtime.storage import user_path

_EXPORTED = (*FIRST_COLUMNS, *LAST_COLUMNS, "format", "objects")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """How to read a table of ratings whose headers are not the usual ones.

    `columns` gives the column of a role, as in `{"system": "context"}`. `criteria` are the only ones to be read.
    `raters` are columns that each hold one rater's ratings.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    criteria: Sequence[str] = ()
    raters: Sequence[str] = ()


@dataclass(frozen=True, eq=False, slots=True)
class Item:
    """One text about one image. `row` is the first row that names it."""

    id: str
    image: str
    system: str
    is_check: bool
    row: Row


@dataclass(frozen=True, eq=False, slots=True)
class Trial:
    """One participant's answers about one item. `participant` is None if the table does not name raters."""

    participant: str | None
    item: Item
    row: Row
    unrelated: bool
    ratings: dict[str, float]


@dataclass(frozen=True)
class Ratings:
    """The trials of a source. `roles` maps roles to the columns of `file`, and only a database has a `design`.

    `answer_columns` hold the site's answers that are not ratings, and `unread` are the columns that nothing uses.
    """

    trials: list[Trial]
    criteria: list[str]
    file: TextRows
    roles: dict[str, str]
    design: Design | None
    answer_columns: Sequence[str] = ()
    unread: Sequence[str] = ()


def read_ratings(path: str | Path, layout: Layout | None = None) -> Ratings:
    """Read a ratings database, a long or wide table, rows that carry `ratings`, or a Mechanical Turk batch file."""
    path, layout = user_path(path), layout or Layout()
    criteria, raters = (list(dict.fromkeys(map(nfc, names))) for names in (layout.criteria, layout.raters))
    file, design = _read_database(path) if is_sqlite(path) else (_read_file(path, layout), None)
    if not file.rows:
        raise InputError(f"{path}: there are no ratings{' yet' if design else ''}")
    roles = _without_row_numbers(file, columns.find_roles(file, layout.columns, criteria), layout)
    for question in design.closing if design else ():
        if question.is_rating and (question.min, question.max) != (0, 1):  # there, an answer of 1 does not mean yes
            roles = {role: name for role, name in roles.items() if name != f"closing_{question.name}"}
    rated = columns.rating_columns(file, roles, criteria, raters)
    if "criterion" in roles and all(column.criterion for column in rated):  # a wide table's question is the item's
        roles.setdefault("context", roles.pop("criterion"))
    trials = _trials(file, roles, rated, criteria)
    found = list(dict.fromkeys(criterion for trial in trials for criterion in trial.ratings))
    if lacking := [name for name in criteria if name not in found]:
        raise InputError(f"{path}: there are no ratings of {some_of(lacking)}")
    if not found:
        raise InputError(f"{path}: no row has a rating")
    _warn_of_doubtful_trials(trials)
    others = [name for name in file.keys if name not in {column.column for column in rated}]
    answers = [name for name in others if name.startswith(("answer_", "closing_"))]
    used = {*answers, *roles.values(), *(_EXPORTED if _is_export(file) else ())}
    unread = [name for name in others if name not in used and not name.startswith(mturk.INPUTS)]
    if design and not criteria:
        unread += [question.name for question in design.questions if question.is_rating and question.name not in found]
    return Ratings(trials, criteria or found, file, roles, design, answers, unread)


def _read_database(path: Path) -> tuple[TextRows, Design]:
    with closing(Database(path)) as database:
        trials, design = answered_trials(database), database.design
    rows = (Row(trial, f"{path}, participant {trial['participant']!r}, trial {trial['trial']}") for trial in trials)
    return TextRows.of(path, "json", rows), design


def _read_file(path: Path, layout: Layout) -> TextRows:
    roles = ("participant", "id", "image", "system", "text", "rating")
    headers = [*layout.columns.values(), *layout.criteria, *layout.raters, "participant", "item", "image", "system"]
    headers += ["rating", *(name for role in roles for name in columns.ROLES[role]), "rater1", "rater_1"]
    file = TextRows.read(path, headers)
    if file.names.keys() >= {"format", "participant", "trial", "ratings"}:  # an export in JSON Lines
        for row in file.rows:
            check_format(row.origin, row.values.get("format"), FORMAT)
    elif _is_export(file):
        for row in file.rows:
            fields.id_field(row, file.names["participant"])  # refuses an id that a spreadsheet has rounded
        rows = [
            Row({name: unescape_formula(cell) for name, cell in row.values.items()}, row.origin) for row in file.rows
        ]
        file = replace(file, rows=rows)
    return mturk.as_trials(file) if mturk.is_batch(file) else file


def _is_export(file: TextRows) -> bool:
    """Whether the rows come from the rating site, even if some of the export's columns were removed."""
    names = file.names.keys()
    return names >= set(FIRST_COLUMNS) or bool("participant" in names and names & {"question_order", "answered_at"})


def _without_row_numbers(file: TextRows, roles: dict[str, str], layout: Layout) -> dict[str, str]:
    """Drop the role `id` if that column only numbers the rows, and does not identify the rated items."""
    if "id" not in layout.columns and {"id", "image", "participant"} <= roles.keys():
        ids, images = ({str(row.values.get(roles[role])) for row in file.rows} for role in ("id", "image"))
        if len(ids) == len(file.rows) > len(images):
            return {role: column for role, column in roles.items() if role != "id"}
    return roles


def _trials(file: TextRows, roles: Mapping[str, str], rated: list[RatingColumn], criteria: list[str]) -> list[Trial]:
    """Group the rows into trials. In a long table, a trial ends where one of its criteria comes again."""
    items: dict[object, Item] = {}
    trials: dict[object, Trial] = {}
    answered: Counter[object] = Counter()
    is_export = _is_export(file)
    for place, row in enumerate(file.rows, 1):
        system = _name(row, roles, "system", literal=is_export)
        item = _item(row, roles, system, place, items)
        participant = _name(row, roles, "participant", literal=is_export or file.format == "json")
        unrelated = bool(columns.flag(row, roles.get("unrelated")))
        for (rater, anonymous), cells in _cells(row, roles, rated, criteria).items():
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
    """Read the name in a role's column. `7.0` is taken for a spreadsheet's way to write `7`, unless `literal`."""
    if role not in roles:
        return None
    name = (fields.name_field if literal else fields.id_field)(row, roles[role])
    if name is None and role in ("participant", "criterion"):
        raise row.error(f"{roles[role]!r} is empty")
    return name and nfc(name)


def _item(row: Row, roles: Mapping[str, str], system: str | None, place: int, known: dict[object, Item]) -> Item:
    identity, image = _name(row, roles, "id"), _name(row, roles, "image")
    shown = [row.values.get(column) for column in (roles.get("text", ""), roles.get("context", ""), mturk.INPUTS)]
    shown = [" ".join(value.split()) if isinstance(value, str) else value for value in shown]
    named, check = identity or image or shown[0] or shown[2], columns.is_check(row, roles)
    for role, value in (("system", system), ("id", named), ("image", named)):
        if not (value or check) and role in roles and row.values.get(roles[role]) is not None:
            raise row.error(f"{roles[role]!r} is empty. Merged cells must be filled in")
    name = nfc(str(named or f"#{place}"))
    key = nfc(json.dumps([name, image, system, check, shown], default=str, ensure_ascii=False))
    if key not in known:
        known[key] = Item(name, image or name, system or DEFAULT_SYSTEM, check, row)
    return known[key]


def _cells(
    row: Row, roles: Mapping[str, str], rated: list[RatingColumn], criteria: list[str]
) -> dict[tuple[str | None, bool], dict[str, float | None]]:
    """A row's ratings by rater and criterion. A cell may hold a list of raters' values, or an object by criterion."""
    found: dict[tuple[str | None, bool], dict[str, float | None]] = defaultdict(dict)
    for column in rated:
        cell = _unpacked(row.values.get(column.column))
        by_criterion = cell if isinstance(cell, dict) else {column.criterion or _name(row, roles, "criterion"): cell}
        for name, given in by_criterion.items():
            criterion = nfc(str(name))
            if criteria and criterion not in criteria:
                continue
            if isinstance(given, list):
                for place, value in enumerate(given):
                    found[str(place), True][criterion] = columns.rating_value(row, column.column, value)
            elif not (column.rater and columns.is_missing(given)):
                found[column.rater, column.anonymous][criterion] = columns.rating_value(row, column.column, given)
    return found


def _unpacked(cell: Any) -> Any:
    """Parse a list or an object that a table holds as text."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        try:
            return json.loads(cell.replace("'", '"'))
        except (ValueError, RecursionError):
            return cell
    return cell


def _warn_of_doubtful_trials(trials: Sequence[Trial]) -> None:
    """Warn of trials without ratings, of repeated trials, and of systems whose names nearly agree."""
    if blank := [trial for trial in trials if not (trial.ratings or trial.unrelated or trial.item.is_check)]:
        _log.warning("%s: there is no rating here; %d trials have none", blank[0].row.origin, len(blank))
    first = {(trial.participant, trial.item): trial for trial in reversed(trials)}
    if again := [trial for trial in trials if trial.participant and first[trial.participant, trial.item] is not trial]:
        _log.warning(
            "%s: %r rates the same item again; %d trials do that, and all are kept. If the items differ, name what "
            "tells them apart with --column",
            *(again[0].row.origin, again[0].participant, len(again)),
        )
    spellings: dict[str, str] = {}
    for system, row in {trial.item.system: trial.row for trial in reversed(trials)}.items():
        if (other := spellings.setdefault(system.casefold().strip(" ."), system)) != system:
            _log.warning("%s: %r and %r count as two systems", row.origin, system, other)
