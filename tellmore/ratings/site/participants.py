"""Participants: the link that brings them, their enrolment and their answers.

Nothing that is returned here names a system or holds an earlier answer, so no page can show one.
"""

import json
import secrets
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from unicodedata import normalize

from tellmore.ratings.design import Question, nfc
from tellmore.ratings.site.assignment import assign, attention_checks, least_rated
from tellmore.ratings.site.database import Database

MTURK_SITES = ("https://www.mturk.com", "https://workersandbox.mturk.com")
LONGEST_ID = 200
_IDS = {"prolific_pid": "prolific", "workerid": "mturk", "participant": "", "participant_id": "", "pid": "", "id": ""}
_PREVIEW = "ASSIGNMENT_ID_NOT_AVAILABLE"
_CODE_LETTERS = "ACDEFHJKLMNPRTUVWXY34679"  # none that look alike
_TEXT_COUNT = """
SELECT count(*) FROM (SELECT DISTINCT CASE WHEN ? THEN number ELSE image END FROM items WHERE system NOTNULL LIMIT ?)
"""
_SAVE_TRIAL = """
UPDATE trials SET answered_at = ?1, unrelated = ?2, answers = ?3,
    seconds = ?1 - (SELECT active_at FROM participants WHERE number = participant)
WHERE participant = ?4 AND position = ?5 AND answered_at IS NULL
"""
_MARK_ACTIVE = "UPDATE participants SET active_at = ?, code = coalesce(?, code) WHERE number = ?"


@dataclass(frozen=True)
class Arrival:
    """What a participant's link says. `session` is the platform's key for this run, which other raters do not know."""

    participant: str = ""
    platform: str = ""
    session: str = ""
    submit_to: str = ""
    preview: bool = False


def read_link(query: Mapping[str, str]) -> Arrival:
    """Read the parameters of a plain, Prolific or Mechanical Turk link."""
    values = {key.lower(): value.strip() for key, value in query.items()}
    key = next((key for key in _IDS if is_id(values.get(key, ""))), "")
    session = next((values[name] for name in ("session_id", "assignmentid") if is_id(values.get(name, ""))), "")
    site = values.get("turksubmitto", "").rstrip("/")
    submit_to = f"{site}/mturk/externalSubmit" if site in MTURK_SITES and session else ""
    return Arrival(values[key] if key else "", _IDS.get(key, ""), session, submit_to, session == _PREVIEW)


def is_id(text: str) -> bool:
    """Whether a text can be an id. A placeholder that a platform did not fill, such as `{{%PROLIFIC_PID%}}`, cannot."""
    return 0 < len(text) <= LONGEST_ID and text.isprintable() and not text.startswith(("{{", "${"))


@dataclass(frozen=True)
class Participant:
    """A participant and their progress.

    `position` is the first unanswered trial, from 1, and `text` is what it shows. Both are None after the last trial.
    `step` names the form that is due: the position, `closing`, or None when all is done.
    """

    number: int
    token: str
    arrival: Arrival
    code: str
    questions: list[Question]
    trials: int
    position: int | None
    text: str | None
    step: str | None
    active_at: float


def with_token(database: Database, token: str) -> Participant | None:
    return _participant(database, database.rows("SELECT * FROM participants WHERE token = ?", token))


def with_id(database: Database, identity: str) -> Participant | None:
    return _participant(database, database.rows(*_id_query(identity)))


def _id_query(identity: str) -> tuple[str, str, str, str]:
    """The query and values that find an id in either Unicode form. An older database may hold both."""
    query = "SELECT * FROM participants WHERE id IN (?1, ?2, ?3) ORDER BY id != ?1"
    return query, identity, nfc(identity), normalize("NFD", identity)


def _participant(database: Database, rows: list[sqlite3.Row]) -> Participant | None:
    if not rows:
        return None
    row, design = rows[0], database.design
    questions = {question.name: question for question in design.questions}
    trials = database.rows(
        "SELECT position, shown, answered_at FROM trials JOIN items ON item = number WHERE participant = ? ORDER BY 1",
        row["number"],
    )
    position, text = next((trial[:2] for trial in trials if trial["answered_at"] is None), (None, None))
    return Participant(
        number=row["number"],
        token=row["token"],
        arrival=Arrival(row["id"], row["platform"], row["session"], row["submit_to"]),
        code=design.completion_code or row["code"],
        questions=[questions[name] for name in json.loads(row["question_order"])],
        trials=len(trials),
        position=position,
        text=text,
        step=str(position) if position else "closing" if design.closing and row["closing"] is None else None,
        active_at=row["active_at"],
    )


def trial_count(database: Database) -> int:
    """The most trials that a participant can get: the design's number, or fewer if the study has too few texts."""
    design, checks = database.design, len(database.design.attention_checks)
    [(texts,)] = database.rows(_TEXT_COUNT, design.repeat_images, design.trials - checks)
    return texts + checks


def has_room(database: Database) -> bool:
    """Whether any text still needs a rating."""
    if (wanted := database.design.ratings_per_item) is None:
        return True
    with database.transaction(writing=False) as connection:
        return any(slot.load < wanted for slot in least_rated(connection, database.design))


def enrol(database: Database, arrival: Arrival) -> bool:
    """Add a participant and assign their trials. Returns False if the id is known or no text needs a rating."""
    design, (query, *forms) = database.design, _id_query(arrival.participant)
    with database.transaction() as connection:
        if connection.execute(query, forms).fetchone():
            return False
        number = connection.execute("SELECT coalesce(max(number), 0) + 1 FROM participants").fetchone()[0]
        slots, checks = least_rated(connection, design), attention_checks(connection, design)
        random = Random(f"{design.seed}/{number}")
        if not (trials := assign(slots, checks, design, random)):
            return False
        order = [question.name for question in design.questions]
        if design.shuffle_questions:
            random.shuffle(order)
        code = design.completion_code or "".join(secrets.choice(_CODE_LETTERS) for _ in range(8))
        link, now = [arrival.platform, arrival.session, arrival.submit_to], time.time()
        connection.execute(
            "INSERT INTO participants VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            [number, nfc(arrival.participant), secrets.token_hex(16), *link, code, json.dumps(order), now, now],
        )
        connection.executemany(
            "INSERT INTO trials (participant, position, item, image) VALUES (?, ?, ?, ?)",
            [(number, position, *trial) for position, trial in enumerate(trials, 1)],
        )
    return True


def image(database: Database, participant: Participant, position: int) -> bytes | None:
    """The JPEG of one of the participant's trials, or None for a trial that they have not reached."""
    if not 0 < position <= (participant.position or participant.trials):
        return None
    query = "SELECT jpeg FROM trials JOIN images ON image = id WHERE participant = ? AND position = ?"
    return database.rows(query, participant.number, position)[0][0]


def save_trial(database: Database, participant: Participant, answers: Mapping[str, object], unrelated: bool) -> None:
    """Store the answers to the participant's current trial, unless it already has some."""
    with database.transaction() as connection:
        now, number = time.time(), participant.number
        connection.execute(_SAVE_TRIAL, [now, unrelated, json.dumps(answers), number, participant.position])
        connection.execute(_MARK_ACTIVE, [now, database.design.completion_code, number])


def save_closing(database: Database, participant: Participant, answers: Mapping[str, object]) -> None:
    """Store the answers to the closing questions, unless there already are some."""
    with database.transaction() as connection:
        query = "UPDATE participants SET closing = ? WHERE number = ? AND closing IS NULL"
        connection.execute(query, [json.dumps(answers), participant.number])
        connection.execute(_MARK_ACTIVE, [time.time(), database.design.completion_code, participant.number])


def save_assignment(database: Database, participant: Participant, arrival: Arrival) -> None:
    """Store a returning Mechanical Turk worker's new assignment, which their last page must submit."""
    with database.transaction() as connection:
        query = "UPDATE participants SET session = ?, submit_to = ? WHERE number = ?"
        connection.execute(query, [arrival.session, arrival.submit_to, participant.number])
