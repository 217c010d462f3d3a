"""Which texts have the fewest ratings, found without reading all of them.

The counts are temporary tables of the connection, which triggers keep up to date. They roll back with a transaction
that fails, and are no part of the file.
"""

import sqlite3
import time

from tellmore.ratings.design import Design
from tellmore.ratings.site.assignment import Slot
from tellmore.runtime.storage import digest

_TABLES = ("tally", "systems", "unanswered")
_COUNTING = (
    "CREATE TEMP TABLE tally (item INTEGER PRIMARY KEY, image TEXT, system TEXT, answers INTEGER, lot TEXT)",
    """INSERT INTO tally SELECT number, image, system, coalesce(given, 0), lot(number, coalesce(given, 0))
    FROM items LEFT JOIN (SELECT item, count(answered_at) AS given FROM trials GROUP BY item) ON item = number""",
    "CREATE INDEX temp.queues ON tally (system, answers, lot)",
    "CREATE TEMP TABLE systems AS SELECT DISTINCT system AS name FROM items WHERE system IS NOT NULL",
    "CREATE TEMP TABLE unanswered (participant INTEGER, item INTEGER, PRIMARY KEY (participant, item))",
    "INSERT INTO unanswered SELECT participant, item FROM trials WHERE answered_at IS NULL",
    """CREATE TEMP TRIGGER IF NOT EXISTS assigned AFTER INSERT ON trials BEGIN
        INSERT INTO unanswered VALUES (new.participant, new.item);
    END""",
    """CREATE TEMP TRIGGER IF NOT EXISTS answered AFTER UPDATE OF answered_at ON trials BEGIN
        DELETE FROM unanswered WHERE participant = new.participant AND item = new.item;
        UPDATE tally SET answers = answers + 1, lot = lot(item, answers + 1) WHERE item = new.item;
    END""",
)
_HELD = """
SELECT item, count(*) FROM unanswered CROSS JOIN participants ON number = participant WHERE active_at > ? GROUP BY item
"""
_FIRST_OF_EACH = """
SELECT item, image, system, answers FROM systems CROSS JOIN tally
WHERE item IN (SELECT item FROM tally WHERE system = name ORDER BY answers, lot LIMIT ?) ORDER BY item
"""


def least_rated(connection: sqlite3.Connection, design: Design) -> list[Slot]:
    """The least loaded items of each system: enough that no other could be a better choice for one participant.

    Lots settle ties. They are drawn anew after each rating, so that the same texts do not always go together.
    The texts of someone who has been silent for `hold_minutes` count as free.
    """
    _count(connection, design.seed)
    held = dict(connection.execute(_HELD, [time.time() - 60 * design.hold_minutes]))
    first = connection.execute(_FIRST_OF_EACH, [design.trials + len(held)])
    return [Slot(item, image, system, answers + held.get(item, 0)) for item, image, system, answers in first]


def attention_checks(connection: sqlite3.Connection, design: Design) -> list[int]:
    _count(connection, design.seed)
    return sorted(row[0] for row in connection.execute("SELECT item FROM tally WHERE system IS NULL"))


def _count(connection: sqlite3.Connection, seed: int) -> None:
    """On first use, and after another program has changed the file, since that sets off no trigger here."""
    now, then = (connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("data_version", "temp.user_version"))
    if now != then:
        connection.create_function("lot", 2, lambda item, answers: digest([seed, item, answers]))
        for statement in (*(f"DROP TABLE IF EXISTS temp.{name}" for name in _TABLES), *_COUNTING):
            connection.execute(statement)
        connection.execute(f"PRAGMA temp.user_version = {now}")
