"""Choose the texts that a participant gets, and their order.

The least rated texts are found without reading all trials: triggers keep the counts in temporary tables of the
connection, which roll back with a failed transaction and are not stored in the file.
"""

import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import NamedTuple

from tellmore.ratings.design import Design
from tellmore.runtime.storage import digest

_TABLES = ("tally", "systems", "unanswered")
_COUNTING = (
    "CREATE TEMP TABLE tally (item INTEGER PRIMARY KEY, image TEXT, system TEXT, answers INTEGER, tie TEXT)",
    """INSERT INTO tally SELECT number, image, system, coalesce(given, 0), tie(number, coalesce(given, 0))
    FROM items LEFT JOIN (SELECT item, count(answered_at) AS given FROM trials GROUP BY item) ON item = number""",
    "CREATE INDEX temp.queues ON tally (system, answers, tie)",
    "CREATE TEMP TABLE systems AS SELECT DISTINCT system AS name FROM items WHERE system IS NOT NULL",
    "CREATE TEMP TABLE unanswered (participant INTEGER, item INTEGER, PRIMARY KEY (participant, item))",
    "INSERT INTO unanswered SELECT participant, item FROM trials WHERE answered_at IS NULL",
    """CREATE TEMP TRIGGER IF NOT EXISTS assigned AFTER INSERT ON trials BEGIN
        INSERT INTO unanswered VALUES (new.participant, new.item);
    END""",
    """CREATE TEMP TRIGGER IF NOT EXISTS answered AFTER UPDATE OF answered_at ON trials BEGIN
        DELETE FROM unanswered WHERE participant = new.participant AND item = new.item;
        UPDATE tally SET answers = answers + 1, tie = tie(item, answers + 1) WHERE item = new.item;
    END""",
)
_HELD = """
SELECT item, count(*) FROM unanswered CROSS JOIN participants ON number = participant WHERE active_at > ? GROUP BY item
"""
_FIRST_OF_EACH = """
SELECT item, image, system, answers FROM systems CROSS JOIN tally
WHERE item IN (SELECT item FROM tally WHERE system = name ORDER BY answers, tie LIMIT ?) ORDER BY item
"""


class ItemLoad(NamedTuple):
    """An item, with its `load`: the number of participants who have rated it or are assigned to it."""

    item: int
    image: str
    system: str
    load: int


def assign(slots: Sequence[ItemLoad], checks: Sequence[int], design: Design, random: Random) -> list[tuple[int, str]]:
    """Choose the item and the image of each trial, in random order. There are none once all items are fully rated.

    The items with the fewest ratings go first. Among those, new images and the systems least seen so far are
    preferred; a balanced design takes the systems in turn before all else.
    """
    left = [slot for slot in slots if design.ratings_per_item is None or slot.load < design.ratings_per_item]
    random.shuffle(left)
    queues: dict[str, dict[ItemLoad, int]] = defaultdict(dict)  # by system, the least rated first, with tie-breakers
    for tie_breaker, slot in sorted(enumerate(left), key=lambda entry: entry[1].load):
        queues[slot.system][slot] = tie_breaker
    images: Counter[str] = Counter()
    systems: Counter[str] = Counter()

    def rank(slot: ItemLoad) -> tuple[int, ...]:
        seen = systems[slot.system]
        return design.balanced * seen, slot.load, images[slot.image], seen, queues[slot.system][slot]

    trials: list[tuple[int, str]] = []
    while len(trials) < design.trials - len(checks):
        choices = [slot for queue in queues.values() for slot in _front(queue, images, design)]
        if not choices:
            break
        chosen = min(choices, key=rank)
        del queues[chosen.system][chosen]
        trials.append((chosen.item, chosen.image))
        images[chosen.image] += 1
        systems[chosen.system] += 1
    if not trials:
        return []
    spare = sorted({slot.image for slot in slots})
    random.shuffle(spare)
    spare.sort(key=lambda image: images[image])
    trials += [(check, spare[place % len(spare)]) for place, check in enumerate(checks)]
    random.shuffle(trials)
    return trials


def _front(queue: Iterable[ItemLoad], shown: Counter[str], design: Design) -> Iterator[ItemLoad]:
    """A queue's items up to the first with an unseen image. No later item can rank higher than that one."""
    for slot in queue:
        if design.repeat_images or not shown[slot.image]:
            yield slot
        if not shown[slot.image]:
            break


def least_rated(connection: sqlite3.Connection, design: Design) -> list[ItemLoad]:
    """The least loaded items of each system, as many as `assign` could need for one participant.

    Ties are broken by a hash that changes with each rating, so that the same texts do not always go together.
    The texts of someone who has been silent for `hold_minutes` count as unassigned.
    """
    _count(connection, design.seed)
    held = dict(connection.execute(_HELD, [time.time() - 60 * design.hold_minutes]))
    first = connection.execute(_FIRST_OF_EACH, [design.trials + len(held)])
    return [ItemLoad(item, image, system, answers + held.get(item, 0)) for item, image, system, answers in first]


def attention_checks(connection: sqlite3.Connection, design: Design) -> list[int]:
    _count(connection, design.seed)
    return sorted(row[0] for row in connection.execute("SELECT item FROM tally WHERE system IS NULL"))


def _count(connection: sqlite3.Connection, seed: int) -> None:
    """Build the counts on first use, and again after another program has changed the file, which fires no trigger."""
    version = connection.execute("PRAGMA data_version").fetchone()[0]
    if version != connection.execute("PRAGMA temp.user_version").fetchone()[0]:
        connection.create_function("tie", 2, lambda item, answers: digest([seed, item, answers]))
        for statement in (*(f"DROP TABLE IF EXISTS temp.{name}" for name in _TABLES), *_COUNTING):
            connection.execute(statement)
        connection.execute(f"PRAGMA temp.user_version = {version}")
