"""Which column of a ratings table plays which part, and what its cells mean."""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tellmore.records.files.tables import column_key
from tellmore.records.files.text_files import Row
from tellmore.records.text_rows import TextRows
from tellmore.runtime.errors import InputError, some_of

_PEOPLE = "participant worker anon_worker rater annotator judge coder subject respondent user"
ROLES = {
    role: names.split()
    for role, names in {
        "participant": " ".join(f"{one}_id {one}id {one}" for one in _PEOPLE.split()) + " prolific_pid pid",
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
    """`criterion` is None where each row names its own, and `rater` where the column is not one rater's."""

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
    """The column of each role that the table has. A chosen name of `none` leaves a role out."""
    if unknown := [role for role in chosen if role not in ROLES]:
        raise InputError(f"no column plays the part {some_of(unknown)}. Choose from {', '.join(ROLES)}")
    roles = {role: _named(file, name) for role, name in chosen.items() if name != "none"}
    for role in (role for role in ROLES if role not in chosen):
        usual = (file.names.get(prefix + name) for name in ROLES[role] for prefix in ("", "input."))
        free = (one for one in usual if one and one not in roles.values() and (role == "rating" or one not in criteria))
        if column := next((one for one in free if _suits(role, file.rows, one)), None):
            roles[role] = column
    if not {"attention_check", "passed"} & chosen.keys() and "passed" not in roles and _tells_who_passed(file, roles):
        roles["passed"] = roles.pop("attention_check")
    if "system" in roles and "system" not in chosen:
        _warn_of_other_systems(file, roles)
    return roles


def _tells_who_passed(file: TextRows, roles: Mapping[str, str]) -> bool:
    """A column `attention_check` may mark the checks or say who passed them. Checks are never most of the trials."""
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
    usual = (file.names.get(prefix + name) for name in ROLES["system"] for prefix in ("", "input."))
    for other in dict.fromkeys(one for one in usual if one and one not in roles.values()):
        pairs = {(str(row.values.get(column)), str(row.values.get(other))) for row in file.rows}
        if len(pairs) > len(dict(pairs)):
            _log.warning(
                "%s: %r is read as the system, so rows that differ in %r are taken together. Choose with "
                "--column system=NAME, or join the two in one column",
                *(file.path, column, other),
            )


def _suits(role: str, rows: Sequence[Row], column: str) -> bool:
    """A column `language` with marks from 1 to 5 is a criterion, and a column `answer` with words is no rating."""
    if role == "rating":
        return column_key(column) == "ratings" or _is_numeric(rows, column)
    if role not in ("text", "languages", "understood") or not _is_numeric(rows, column):
        return True
    codes = {None, 0, 1, 404}  # Concadia's authors write 404 for "I was confused"
    return role != "text" and {_number(row.values.get(column)) for row in rows} <= codes


def _named(file: TextRows, name: str) -> str:
    """Mechanical Turk's `Answer.x` is read as `x`, and its `Input.x` may be named `x`."""
    key = column_key(name)
    alias = file.names.get(key.removeprefix("answer.")) or file.names.get(f"input.{key}")
    return file.names.get(name) or alias or str(file.column(name))


def rating_columns(
    file: TextRows, roles: Mapping[str, str], criteria: Sequence[str], raters: Sequence[str]
) -> list[RatingColumn]:
    """In a wide table, these are the columns in which most cells are numbers, but for ids, times and the like."""
    if raters:
        return [RatingColumn(_named(file, name), None if "criterion" in roles else "rating", name) for name in raters]
    if "rating" in roles and ("criterion" in roles or column_key(roles["rating"]) == "ratings"):
        return [RatingColumn(roles["rating"], None if "criterion" in roles else "rating")]
    taken = {column for role, column in roles.items() if role != "rating"}
    numeric = [one for one in dict.fromkeys(file.names.values()) if one not in taken and _is_numeric(file.rows, one)]
    columns = [one for one in numeric if not _is_metadata(one)]
    if len(columns) < len(numeric) and not criteria:
        others = some_of(one for one in numeric if one not in columns)
        _log.info("%s: not read as ratings, unless --criteria names them: %s", file.path, others)
    if "criterion" in roles and len(columns) == 1:
        return [RatingColumn(columns[0], None)]
    found = _by_rater(columns, roles)
    for name in criteria:
        if name not in {one.criterion for one in found} and not any(one.criterion is None for one in found):
            column = _named(file, name)
            found = [*(one for one in found if one.column != column), RatingColumn(column, name)]
    if not found:
        raise file.lacks("found no column of ratings. Name those with --criteria")
    return found


def _by_rater(columns: Sequence[str], roles: Mapping[str, str]) -> list[RatingColumn]:
    """Without a participant column, `rater_1` and `rater_1_fluency` are one rater's, and `fluency_1` is anyone's."""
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
    numbers = sum(_number(value) is not None for value in cells)
    return numbers > 0 and 2 * numbers >= len(cells)


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in _MISSING
    return value is None or (isinstance(value, float) and math.isnan(value))


def _number(value: object) -> float | None:
    text = str(value).strip().lower().replace("\u2212", "-")
    if (label := _LABEL.search(text)) and label.start() <= len("-10"):
        text = text[: label.start()]
    if not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):  # that comma might mark thousands
        text = text.replace(",", ".")
    return float(text) + 0.0 if _NUMBER.fullmatch(text) and abs(float(text)) < 1e100 else None


def rating_value(row: Row, column: str, value: object) -> float | None:
    if is_missing(value):
        return None
    if (number := _number(value)) is None:
        raise row.error(f"{column!r} must be a number, not {str(value)[:60]!r}")
    return number


def is_yes(value: object) -> bool:
    return str(value).strip().lower() in _YES


def flag(row: Row, column: str | None) -> bool | None:
    """None for a cell that is empty, or a column that the table lacks."""
    value = row.values.get(column) if column else None
    if is_missing(value):
        return None
    if not is_yes(value) and str(value).strip().lower() not in _NO:
        raise row.error(f"{column!r} must be true or false, not {str(value)[:60]!r}")
    return is_yes(value)
