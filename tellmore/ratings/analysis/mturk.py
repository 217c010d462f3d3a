"""Turn a Mechanical Turk batch file into a table with one row for each trial."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from tellmore.ratings.columns import ROLES, is_yes
from tellmore.records.files.tables import column_key
from tellmore.records.files.text_files import Row
from tellmore.records.text_rows import TextRows

INPUTS = "input."
"""The name of an added column that joins all of a trial's inputs, which together identify the rated item."""

_NO_ANSWER = "{}"  # how a batch file writes a field that was left empty
_PLACE = re.compile(r"(.*?[^\d_])_?(\d{1,6})")
_SHOWN = {f"input.{name}" for role in ("id", "image", "text") for name in ROLES[role]}


def is_batch(file: TextRows) -> bool:
    return "workerid" in file.names and any(name.startswith("answer.") for name in file.names)


def as_trials(file: TextRows) -> TextRows:
    """Split a batch into trials, with the worker, the status, the inputs, and the answers without their prefix."""
    rows = [trial for row in file.rows for trial in _trials(row)]
    return replace(file, rows=rows, names={name: name for row in rows for name in row.values})


def _trials(row: Row) -> Iterator[Row]:
    cells = {column_key(name): value for name, value in row.values.items()}
    values = {name: value for name, value in cells.items() if name.startswith("input.")} | _answers(row, cells)
    about = {"workerid": cells["workerid"], "assignmentstatus": cells.get("assignmentstatus")}
    for place, own in _by_place(values).items():
        inputs = [value for name, value in own.items() if name.startswith("input.")]
        identity = json.dumps(inputs or [cells.get("hitid"), place], default=str)
        yield Row({**about, **_with_chosen_points(own), INPUTS: identity}, row.origin)


def _by_place(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Split a HIT by its columns' numbers: `Input.text_1`, `Answer.x_1` and the same with 2 are two trials."""
    numbered = {name: match.groups() for name in values if (match := _PLACE.fullmatch(name))}
    shown = {place for stem, place in numbered.values() if stem in _SHOWN}
    places = sorted(shown & {place for stem, place in numbered.values() if not stem.startswith("input.")}, key=int)
    if len(places) < 2:
        return {"": dict(values)}
    shared = {name: value for name, value in values.items() if name not in numbered or numbered[name][1] not in places}
    return {
        place: shared | {stem: values[name] for name, (stem, own) in numbered.items() if own == place}
        for place in places
    }


def _with_chosen_points(values: Mapping[str, Any]) -> dict[str, Any]:
    """Add one answer for radio buttons that each have a column, as when `flow_2` is `on` and `flow_1` is empty."""
    points: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, value in values.items():
        if (match := _PLACE.fullmatch(name)) and value in ("on", ""):
            points[match[1]][match[2]] = value
    chosen = {
        stem: ", ".join(point for point, value in own.items() if value) for stem, own in points.items() if len(own) > 1
    }
    return chosen | dict(values)


def _answers(row: Row, cells: Mapping[str, Any]) -> dict[str, Any]:
    """Read the `Answer.x` columns and the JSON in `Answer.taskAnswers`. A radio button may have its own column."""
    flat = {name.removeprefix("answer."): value for name, value in cells.items() if name.startswith("answer.")}
    flat = {name: "" if value == _NO_ANSWER else value for name, value in flat.items()}
    if packed := flat.pop("taskanswers", None):
        try:
            flat |= dict(_flattened(json.loads(packed)[0]))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise row.error("'Answer.taskAnswers' must be a JSON list with one object") from error
    answers: dict[str, Any] = {}
    buttons: dict[str, list[str]] = defaultdict(list)
    for name, value in flat.items():
        question, dot, option = name.partition(".")
        if dot and str(value).lower() in ("true", "false", ""):
            buttons[question] += ["on" if option == question else option] if is_yes(value) else []
        else:
            answers[name] = value
    for question, options in buttons.items():
        prefix = re.compile(rf"^{re.escape(question)}_?(?=\d)")
        answers.setdefault(question, ", ".join(prefix.sub("", option) for option in options))
    return answers


def _flattened(answers: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in answers.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{column_key(name)}.")
        else:
            yield prefix + column_key(name), value
