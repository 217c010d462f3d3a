"""Turn a database's answers into rows, for `tellmore ratings export` and for the analyses."""

import csv
import io
import json
import logging
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tellmore.ratings.columns import is_reserved
from tellmore.ratings.design import Design
from tellmore.ratings.site.database import Database, naming_errors
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.spreadsheets import escape_formula
from tellmore.runtime.storage import only_writer, remove_drafts, user_path, write_text

FORMAT = 1
_log = logging.getLogger(__name__)
_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
FIRST_COLUMNS = ("participant", "trial", "id", "system", "text", "attention_check")
LAST_COLUMNS = (
    "seconds",
    "answered_at",
    "question_order",
    "platform",
    "finished",
    "completion_code",
    "image",
    "references",
)
_ANSWERED = """
SELECT participants.id AS rater, platform, code, question_order, closing, position, answered_at, seconds, unrelated,
    answers, trials.image, path, objects, system, text, refs,
    NOT EXISTS (SELECT 1 FROM trials WHERE participant = participants.number AND answered_at IS NULL) AS all_answered
FROM trials JOIN participants ON participant = participants.number JOIN items ON item = items.number
    JOIN images ON trials.image = images.id
WHERE answered_at IS NOT NULL ORDER BY participant, position
"""


def check_names(design: Design) -> None:
    """Refuse a rating question whose name would be read as another kind of column in the export."""
    names = [question.name for question in design.questions if question.is_rating]
    if taken := [name for name in names if name in (*FIRST_COLUMNS, *LAST_COLUMNS) or is_reserved(name)]:
        raise InputError(f"{some_of(taken)} means something else in a table of ratings. Rename that question")


def answered_trials(database: Database) -> list[dict[str, Any]]:
    """One row for each answered trial, with its participant's closing answers."""
    with naming_errors(database.path):
        return [_row(trial, database.design) for trial in database.rows(_ANSWERED)]


def _row(trial: sqlite3.Row, design: Design) -> dict[str, Any]:
    answers, closed = json.loads(trial["answers"]), json.loads(trial["closing"] or "{}")
    finished = bool(trial["all_answered"]) and (trial["closing"] is not None or not design.closing)
    return {
        "format": FORMAT,
        "participant": trial["rater"],
        "trial": trial["position"],
        "id": trial["image"],
        "system": trial["system"] or "attention_check",
        "text": json.loads(trial["text"]),
        "attention_check": trial["system"] is None,
        **({"unrelated": bool(trial["unrelated"])} if design.unrelated else {}),
        "ratings": {asked.name: answers.get(asked.name) for asked in design.questions if asked.is_rating},
        **{f"answer_{asked.name}": answers.get(asked.name) for asked in design.questions if not asked.is_rating},
        **{f"closing_{asked.name}": closed.get(asked.name) for asked in design.closing},
        "seconds": round(trial["seconds"], 1),
        "answered_at": datetime.fromtimestamp(trial["answered_at"], UTC).isoformat(timespec="seconds"),
        "question_order": " ".join(json.loads(trial["question_order"])),
        "platform": trial["platform"],
        "finished": finished,
        "completion_code": trial["code"] if finished else None,
        "image": trial["path"],
        "references": json.loads(trial["refs"]),
        "objects": json.loads(trial["objects"] or "null"),
    }


def export_ratings(
    database: str | Path, out: str | Path | None = None, format: str | None = None, force: bool = False
) -> str:
    """Export every answer of a ratings database as CSV or JSON Lines. Nobody is excluded, and the site may be running.

    Returns the text, and writes it to `out`, whose suffix gives the format. Only `force` replaces a file.
    """
    database, path = user_path(database), user_path(out) if out else None
    format = format or (_FORMATS.get(path.suffix.lower()) if path else "csv")
    if format not in _FORMATS.values():
        raise InputError("name a .csv or .jsonl file, or give --format csv or --format jsonl")
    with closing(Database(database)) as stored:
        rows, design = answered_trials(stored), stored.design
    text = _csv(rows, design) if format == "csv" else "".join(json.dumps(row) + "\n" for row in rows)
    if path:
        if path.is_dir() or (path.exists() and path.samefile(database)):
            kind = "a folder" if path.is_dir() else "the database itself"
            raise InputError(f"{path} is {kind}. Choose another --out")
        with only_writer(path):
            if path.exists() and not force:
                raise InputError(f"{path} exists. Choose another --out, or replace it with --force")
            remove_drafts(path)
            write_text(path, text)
        _log.info("Wrote %s to %s", answers_from(len(rows), len({row["participant"] for row in rows})), path)
    return text


def answers_from(answers: int, people: int) -> str:
    return f"{answers:,} answer{'' if answers == 1 else 's'} from {people:,} participant{'' if people == 1 else 's'}"


def _csv(rows: Sequence[dict[str, Any]], design: Design) -> str:
    asked = [question.name if question.is_rating else f"answer_{question.name}" for question in design.questions]
    closing_columns = [f"closing_{question.name}" for question in design.closing]
    header = [*FIRST_COLUMNS, *(["unrelated"] if design.unrelated else []), *asked, *closing_columns, *LAST_COLUMNS]
    writer = csv.writer(stream := io.StringIO())
    writer.writerow(header)
    for row in rows:
        references = json.dumps([_joined(text) for text in row["references"]], ensure_ascii=False)
        cells = row | row["ratings"] | {"text": _joined(row["text"]), "references": references}
        writer.writerow(escape_formula(cells[name]) for name in header)
    return stream.getvalue()


def _joined(text: str | list[str]) -> str:
    return text if isinstance(text, str) else " ".join(text)
