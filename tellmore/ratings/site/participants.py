"""A participant's way through the study. Nothing returned here names a system or holds an earlier answer."""

import json
import secrets
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from tellmore.ratings.design import Question
from tellmore.ratings.site.assignment import assign
from tellmore.ratings.site.database import Database
from tellmore.ratings.site.platforms import Arrival
from tellmore.ratings.site.tally import attention_checks, least_rated

_SOME_TEXTS = """
SELECT count(*) FROM (SELECT DISTINCT CASE WHEN ? THEN number ELSE image END FROM items WHERE system NOTNULL LIMIT ?)
"""
_CODE_LETTERS = "ACDEFHJKLMNPRTUVWXY34679"  # none that look alike


@dataclass(frozen=True)
class Participant:
    """`position` is the first trial without an answer, from 1, and `text` what it shows. Both are None at the end."""

    number: int
    token: str
    arrival: Arrival
    code: str
    questions: list[Question]
    trials: int
    position: int | None
    text: str | None
    has_closed: bool


def with_token(database: Database, token: str) -> Participant | None:
    return _participant(database, database.rows("SELECT * FROM participants WHERE token = ?", token))


def with_id(database: Database, identity: str) -> Participant | None:
    return _participant(database, database.rows("SELECT * FROM participants WHERE id = ?", identity))


def _participant(database: Database, rows: list[sqlite3.Row]) -> Participant | None:
    if not rows:
        return None
    row, questions = rows[0], {question.name: question for question in database.design.questions}
    trials = database.rows(
        "SELECT position, shown, answered_at FROM trials JOIN items ON item = number WHERE participant = ? ORDER BY 1",
        row["number"],
    )
    position, text = next(((one[0], one[1]) for one in trials if one["answered_at"] is None), (None, None))
    return Participant(
        number=row["number"],
        token=row["token"],
        arrival=Arrival(row["id"], row["platform"], row["session"], row["submit_to"]),
        code=row["code"],
        questions=[questions[name] for name in json.loads(row["question_order"])],
        trials=len(trials),
        position=position,
        text=text,
        has_closed=row["closing"] is not None,
    )


def most_trials(database: Database) -> int:
    """The design's number, unless the study has too few texts for it."""
    design, checks = database.design, len(database.design.attention_checks)
    [(texts,)] = database.rows(_SOME_TEXTS, design.repeat_images, design.trials - checks)
    return texts + checks


def has_room(database: Database) -> bool:
    if (wanted := database.design.ratings_per_item) is None:
        return True
    with database.transaction(writing=False) as connection:
        return any(slot.load < wanted for slot in least_rated(connection, database.design))


def enrol(database: Database, arrival: Arrival) -> None:
    """Gives a new participant their trials. Nothing happens if the id is known, or if no text needs a rating."""
    design = database.design
    with database.transaction() as connection:
        if connection.execute("SELECT 1 FROM participants WHERE id = ?", [arrival.participant]).fetchone():
            return
        number = connection.execute("SELECT coalesce(max(number), 0) + 1 FROM participants").fetchone()[0]
        slots, checks = least_rated(connection, design), attention_checks(connection, design)
        random = Random(f"{design.seed}/{number}")
        if not (trials := assign(slots, checks, design, random)):
            return
        order = [question.name for question in design.questions]
        if design.shuffle_questions:
            random.shuffle(order)
        code = design.completion_code or "".join(secrets.choice(_CODE_LETTERS) for _ in range(8))
        link, now = [arrival.platform, arrival.session, arrival.submit_to], time.time()
        connection.execute(
            "INSERT INTO participants VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            [number, arrival.participant, secrets.token_hex(16), *link, code, json.dumps(order), now, now],
        )
        connection.executemany(
            "INSERT INTO trials (participant, position, item, image) VALUES (?, ?, ?, ?)",
            [(number, position, *trial) for position, trial in enumerate(trials, 1)],
        )


def image(database: Database, participant: Participant, position: int) -> bytes | None:
    """Only of the participant's own trials, up to the present one."""
    if not 0 < position <= (participant.position or participant.trials):
        return None
    query = "SELECT jpeg FROM trials JOIN images ON image = id WHERE participant = ? AND position = ?"
    return database.rows(query, participant.number, position)[0][0]


def save_trial(database: Database, participant: Participant, answers: Mapping[str, object], unrelated: bool) -> None:
    """The first answer to a trial stands."""
    with database.transaction() as connection:
        now, number = time.time(), participant.number
        connection.execute(
            "UPDATE trials SET answered_at = :now, unrelated = :unrelated, answers = :answers, "
            "seconds = :now - (SELECT active_at FROM participants WHERE number = :number) "
            "WHERE participant = :number AND position = :position AND answered_at IS NULL",
            {
                "now": now,
                "unrelated": unrelated,
                "answers": json.dumps(answers),
                "number": number,
                "position": participant.position,
            },
        )
        connection.execute("UPDATE participants SET active_at = ? WHERE number = ?", [now, number])


def save_closing(database: Database, participant: Participant, answers: Mapping[str, object]) -> None:
    with database.transaction() as connection:
        connection.execute(
            "UPDATE participants SET closing = ?, active_at = ? WHERE number = ? AND closing IS NULL",
            [json.dumps(answers), time.time(), participant.number],
        )
