"""Find the role of each column in a table of ratings, and read its cells."""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tellmore.ratings.design import nfc
from tellmore.records.files.tables import column_key
from tellmore.records.files.text_files import Row
from tellmore.records.text_rows import TextRows
from tellmore.runtime.errors import InputError, some_of

_PEOPLE = "participant worker anon_worker rater annotator judge coder subject respondent user"
ROLES = {
    role: names.split()
    for role, names in {
        "participant": " ".join(f"{who}_id {who}id {who}" for who in _PEOPLE.split()) + " prolific_pid pid",
        "id": "item_id item id seg_id stimulus text_id caption_id sample_id example_id unit",
        "image": "image_id img_id imgid image img picture image_url img_url image_path img_file file_name filename",
        "system": "system sys condition decoder model method system_name model_name",
        "text": "text prediction pred generated hypothesis hyp candidate output caption description",
        "context": "context",
        "criterion": "criterion criteria question dimension aspect measure variable",
        "rating": "ratings rating score value response answer slider_value slider_val judgment judgement",
        "unrelated": "unrelated checkbox",
        "attention_check": "attention_check is_attention_check is_check catch_trial",
        "trial_type": "trial_type trialtype",
        "passed": "passed_attention passed_attention_check passed_attention_checks attention_passed",
        "languages": "closing_languages languages native_languages native_language language native_english english",
        "understood": "closing_understood understood understanding did_correctly hitcorrect",
        "finished": "finished completed",
        "status": "assignmentstatus",
    }.items()
}
_NOT_RATINGS = re.compile(
    r"(.*_)?(id|number|num|no|index|idx|order|position|time|seconds|duration|date|code|seed|length|words|at)"
    r"|(.*_)?(time|duration|rt)_\(?(in|taken|spent|ms|s|secs?|mins?|minutes)([_)].*)?|.*_\((seconds|ms)\)"
    r"|(closing_|answer_|input\.|unnamed:).*|format|trial|row|batch|block|split|age|year|rt|timestamp|progress|comments?"
)
_MISSING = ("", "na", "n/a", "nan", "null", "none", "-", ".", "#n/a")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_LABEL = re.compile(r"(?<=\d)(?: ?[-–:=_] ?| \()[^\W\d_]{2}[^\d.]*$")  # as in "5 - Excellent" and "1 (poor)"
_VERDICTS = ("pass", "passed", "fail", "failed")
_YES = ("true", "1", "1.0", "yes", "y", "t", "on", "x", "checked", *_VERDICTS[:2])
_NO = ("false", "0", "0.0", "no", "n", "f", "off", *_VERDICTS[2:])
_ONE_RATER = rf"(?P<rater>(?!judged)(?:{_PEOPLE.replace(' ', '|')}|expert|human)(?:_?\d+|_[a-z]|[a-h])|r\d+)"
_RATER_LAST = re.compile(rf"(?:(?P<criterion>.+)[_.])?{_ONE_RATER}")
_RATER_FIRST = re.compile(rf"{_ONE_RATER}[_.](?P<criterion>.+)")
_CHECK_SYSTEM = re.compile(r"(?:(?:attention|attn)_?check|catch_?trial)_?\d*")  # `attention` alone may be a model
_NUMBERED = re.compile(r"(?!(?:q|question|item|criterion)_?\d)(?P<criterion>[^\W\d]{3,}?)_?(?P<place>\d+)")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RatingColumn:
    """A column of ratings. `criterion` is None if each row names its own, and `rater` unless it is one rater's."""

    column: str
    criterion: str | None
    rater: str | None = None
    anonymous: bool = False


def _is_metadata(name: str) -> bool:
    key = column_key(name)
    return bool(_NOT_RATINGS.fullmatch(key)) or any(key in ROLES[role] for role in ("participant", "id", "image"))


def is_reserved(name: str) -> bool:
    """Whether a column of this name may be taken for something other than one criterion's ratings."""
    return name == "ratings" or _is_metadata(name) or any(name in ROLES[role] for role in ROLES.keys() - {"rating"})


def find_roles(file: TextRows, chosen: Mapping[str, str], criteria: Sequence[str]) -> dict[str, str]:
    """Map each role to its column. `chosen` overrides the usual headers, and the name `none` leaves a role out."""
    if unknown := [role for role in chosen if role not in ROLES]:
        raise InputError(f"there is no column role {some_of(unknown)}. Choose from {', '.join(ROLES)}")
    roles = {role: _named(file, name) for role, name in chosen.items() if name != "none"}
    for role in (role for role in ROLES if role not in chosen):
        free = (name for name in _unused(file, role, roles) if role == "rating" or name not in criteria)
        if column := next((name for name in free if _suits(role, file.rows, name)), None):
            roles[role] = column
    if not {"attention_check", "passed"} & chosen.keys() and "passed" not in roles and _tells_who_passed(file, roles):
        roles["passed"] = roles.pop("attention_check")
    if "system" in roles and "system" not in chosen:
        _warn_of_other_systems(file, roles)
    return roles


def _unused(file: TextRows, role: str, roles: Mapping[str, str]) -> list[str]:
    """The columns that have one of the role's usual headers, and no role yet."""
    usual = (file.names.get(prefix + name) for name in ROLES[role] for prefix in ("", "input."))
    return list(dict.fromkeys(name for name in usual if name and name not in roles.values()))


def _tells_who_passed(file: TextRows, roles: Mapping[str, str]) -> bool:
    """Whether `attention_check` says who passed, and does not mark the checks, which are never most of the trials."""
    if "attention_check" not in roles:
        return False
    cells = [row.values.get(roles["attention_check"]) for row in file.rows if not _is_named_a_check(row, roles)]
    return 2 * sum(map(is_yes, cells)) > len(cells) or any(str(cell).strip().lower() in _VERDICTS for cell in cells)


def is_check(row: Row, roles: Mapping[str, str]) -> bool:
    return bool(flag(row, roles.get("attention_check"))) or _is_named_a_check(row, roles)


def _is_named_a_check(row: Row, roles: Mapping[str, str]) -> bool:
    system, kind = (
        column_key(str(row.values.get(roles[role]))) if role in roles else "" for role in ("system", "trial_type")
    )
    return bool(_CHECK_SYSTEM.fullmatch(system)) or kind.startswith(("attention", "attn", "catch", "check"))


def _warn_of_other_systems(file: TextRows, roles: Mapping[str, str]) -> None:
    column = roles["system"]
    for other in _unused(file, "system", roles):
        pairs = {(str(row.values.get(column)), str(row.values.get(other))) for row in file.rows}
        if len(pairs) > len(dict(pairs)):
            _log.warning(
                "%s: %r is read as the system, so rows that differ in %r are taken together. Choose with "
                "--column system=NAME, or join the two in one column",
                *(file.path, column, other),
            )


def _suits(role: str, rows: Sequence[Row], column: str) -> bool:
    """Whether a column's cells fit a role: `language` with marks from 1 to 5 does not, nor `answer` with words."""
    if role == "rating":
        return column_key(column) == "ratings" or _is_numeric(rows, column)
    if role not in ("text", "languages", "understood") or not _is_numeric(rows, column):
        return True
    codes = {None, 0, 1, 404}  # Concadia's authors write 404 for "I was confused"
    return role != "text" and {number(row.values.get(column)) for row in rows} <= codes


def _named(file: TextRows, name: str) -> str:
    """The column that the user named. Mechanical Turk's `Answer.x` and `Input.x` may both be named `x`."""
    names, key = {nfc(header): column for header, column in file.names.items()}, column_key(nfc(name))
    found = names.get(nfc(name)) or names.get(key.removeprefix("answer.")) or names.get(f"input.{key}")
    return found or str(file.column(name))


def rating_columns(
    file: TextRows, roles: Mapping[str, str], criteria: Sequence[str], raters: Sequence[str]
) -> list[RatingColumn]:
    """Find the columns of ratings. In a wide table they hold mostly numbers, and are not ids, times or the like."""
    if raters:
        return [RatingColumn(_named(file, name), None if "criterion" in roles else "rating", name) for name in raters]
    if "rating" in roles and ("criterion" in roles or column_key(roles["rating"]) == "ratings"):
        return [RatingColumn(roles["rating"], None if "criterion" in roles else "rating")]
    taken = {column for role, column in roles.items() if role != "rating"}
    numeric = [name for name in file.keys if name not in taken and _is_numeric(file.rows, name)]
    columns = [name for name in numeric if not _is_metadata(name)]
    if len(columns) < len(numeric) and not criteria:
        others = some_of(name for name in numeric if name not in columns)
        _log.info("%s: not read as ratings, unless --criteria names them: %s", file.path, others)
    if "criterion" in roles and len(columns) == 1:
        return [RatingColumn(columns[0], None)]
    found = _by_rater(columns, roles)
    for name in criteria:
        if not {name, None} & {known.criterion for known in found}:
            column = _named(file, name)
            found = [*(known for known in found if known.column != column), RatingColumn(column, name)]
    if not found:
        raise file.lacks("found no column of ratings. Name those with --criteria")
    return found


def _by_rater(columns: Sequence[str], roles: Mapping[str, str]) -> list[RatingColumn]:
    """Read raters from headers, if no column names them: `rater_1_fluency` names one, and `fluency_1` is anonymous."""
    if "participant" in roles:
        return [RatingColumn(column, column) for column in columns]
    numbered = {column: match for column in columns if (match := _NUMBERED.fullmatch(column_key(column)))}
    stems = [match["criterion"] for match in numbered.values()]
    found = []
    for column in columns:
        if named := _RATER_LAST.fullmatch(column_key(column)) or _RATER_FIRST.fullmatch(column_key(column)):
            criterion = named["criterion"] or (None if "criterion" in roles else "rating")
            found.append(RatingColumn(column, criterion, named["rater"]))
        elif (match := numbered.get(column)) and stems.count(match["criterion"]) > 1:
            criterion = None if "criterion" in roles else match["criterion"]
            found.append(RatingColumn(column, criterion, match["place"], anonymous=True))
        else:
            found.append(RatingColumn(column, column))
    return found


def _is_numeric(rows: Sequence[Row], column: str) -> bool:
    cells = [value for row in rows if not is_missing(value := row.values.get(column))]
    numbers = sum(number(value) is not None for value in cells)
    return numbers > 0 and 2 * numbers >= len(cells)


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in _MISSING
    return value is None or (isinstance(value, float) and math.isnan(value))


def number(value: object) -> float | None:
    """Read a cell such as `4`, `4,5` or `5 - Excellent`. Returns None for anything else."""
    text = str(value).strip().lower().replace("\u2212", "-")
    if (label := _LABEL.search(text)) and label.start() <= len("-10"):
        text = text[: label.start()]
    if not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):  # that comma might mark thousands
        text = text.replace(",", ".")
    return float(text) + 0.0 if _NUMBER.fullmatch(text) and abs(float(text)) < 1e100 else None


def rating_value(row: Row, column: str, value: object) -> float | None:
    if is_missing(value):
        return None
    if (rating := number(value)) is None:
        raise row.error(f"{column!r} must be a number, not {str(value)[:60]!r}")
    return rating


def is_yes(value: object) -> bool:
    return str(value).strip().lower() in _YES


def flag(row: Row, column: str | None) -> bool | None:
    """Read a yes-or-no cell. Returns None if it is empty, or if the table lacks the column."""
    value = row.values.get(column) if column else None
    if is_missing(value):
        return None
    if not is_yes(value) and str(value).strip().lower() not in _NO:
        raise row.error(f"{column!r} must be true or false, not {str(value)[:60]!r}")
    return is_yes(value)
