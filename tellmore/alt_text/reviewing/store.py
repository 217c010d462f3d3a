"""`decisions.sqlite`: the images under review, and every decision that was ever made about them."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple
from pathlib import Path

from tellmore.alt_text.checked_drafts import Draft, Mark
from tellmore.alt_text.reviewing.decisions import Action, Decision, Item, Place
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import new_file

FORMAT, NAME = 1, "decisions.sqlite"
_APPLICATION = int.from_bytes(b"tlma")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE images (
    number INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, drafts TEXT NOT NULL DEFAULT '[]', note TEXT,
    waiting INTEGER NOT NULL DEFAULT 1, requests INTEGER NOT NULL DEFAULT 0, changed INTEGER NOT NULL DEFAULT 1
);
CREATE TABLE places (
    id INTEGER PRIMARY KEY AUTOINCREMENT, image TEXT NOT NULL, page TEXT NOT NULL, line INTEGER NOT NULL,
    position INTEGER NOT NULL, twins TEXT NOT NULL, src TEXT NOT NULL, problem TEXT NOT NULL, message TEXT NOT NULL,
    old TEXT, caption TEXT, paragraph TEXT, obstacle TEXT, written TEXT
);
CREATE TABLE decisions (  -- rows are only added, and the latest for an image and place holds
    revision INTEGER PRIMARY KEY, image TEXT NOT NULL, place INTEGER, action TEXT NOT NULL, text TEXT NOT NULL,
    time REAL NOT NULL
);
CREATE INDEX by_change ON images (changed);
CREATE INDEX places_by_image ON places (image);
CREATE INDEX decisions_by_image ON decisions (image);
"""
_CHANGED = "changed = (SELECT max(changed) + 1 FROM images)"


class Conflict(InputError):
    """Someone has changed it since it was shown."""


class Store:
    """Each call is one transaction on a connection of its own, and is on disk when it returns."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.path = folder / NAME
        if create and not self.path.exists():
            with new_file(self.path, durable=True) as draft, closing(sqlite3.connect(draft)) as connection:
                connection.executescript(_SCHEMA)
        if not self.path.is_file():
            raise InputError(f"{folder} holds no decisions. Name the --out folder of `tellmore alt-text --review`")
        with self._transaction() as database:
            kind, version = (
                database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
            )
        if kind != _APPLICATION:
            raise InputError(f"{self.path}: this is not a file of decisions")
        if version != FORMAT:
            raise InputError(f"{self.path}: its format is {version}, and this version reads {FORMAT}. Update tellmore")

    @contextmanager
    def _transaction(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            address = f"{self.path.resolve().as_uri()}?mode=rw"  # never a new, empty file
            with closing(sqlite3.connect(address, timeout=30, isolation_level=None, uri=True)) as database, database:
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield database
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: {error}") from error

    def items(self) -> list[Item]:
        return self.changed_since(0)[1]

    def changed_since(self, version: int) -> tuple[int, list[Item]]:
        """The present version, and the images that have changed since an earlier one."""
        with self._transaction() as database:
            present = database.execute("SELECT max(changed) FROM images").fetchone()[0] or 0
            return present, _items(database, "changed > ?", version)

    def item(self, key: str) -> Item:
        with self._transaction() as database:
            if not (found := _items(database, "key = ?", key)):
                raise InputError("no such image is under review")
        return found[0]

    def decide(self, decisions: Sequence[Decision], seen: Mapping[str, int]) -> None:
        """Records all or none. `seen` has the revision of each image on which they rest."""
        with self._transaction(writing=True) as database:
            for key, revision in seen.items():
                latest = database.execute("SELECT max(revision) FROM decisions WHERE image = ?", [key]).fetchone()[0]
                if (latest or 0) != revision:
                    raise Conflict("this image was decided elsewhere in the meantime")
                database.execute(f"UPDATE images SET {_CHANGED} WHERE key = ?", [key])
            rows = [(one.image, one.place, one.action.value, one.text, time.time()) for one in decisions]
            database.executemany("INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?)", rows)

    def set_places(self, places: Sequence[Place], *, retry: bool) -> None:
        """Replaces all places. With `retry`, an image that had no draft is tried again."""
        with self._transaction(writing=True) as database:
            database.execute("DELETE FROM places")
            database.executemany(f"INSERT INTO places VALUES ({', '.join('?' * 14)})", map(astuple, places))
            database.executemany("INSERT OR IGNORE INTO images (key) VALUES (?)", ([one.image] for one in places))
            database.execute("UPDATE images SET waiting = 1, note = NULL WHERE drafts = '[]' AND ?", [retry])

    def set_written(self, texts: Mapping[Place, str]) -> None:
        with self._transaction(writing=True) as database:
            for place, text in texts.items():
                database.execute("UPDATE places SET written = ? WHERE id = ?", [text, place.id])

    def set_drafts(self, key: str, drafts: Iterable[Draft], note: str | None) -> None:
        with self._transaction(writing=True) as database:
            values = [json.dumps([asdict(draft) for draft in drafts]), note, key]
            database.execute(f"UPDATE images SET drafts = ?, note = ?, waiting = 0, {_CHANGED} WHERE key = ?", values)

    def ask_again(self, key: str) -> None:
        with self._transaction(writing=True) as database:
            change = f"requests = requests + 1 - waiting, waiting = 1, {_CHANGED}"
            database.execute(f"UPDATE images SET {change} WHERE key = ?", [key])


def _items(database: sqlite3.Connection, condition: str, value: object) -> list[Item]:
    """Those that still stand somewhere."""
    places, history = defaultdict(list), defaultdict(list)
    theirs = f"image IN (SELECT key FROM images WHERE {condition})"
    for row in database.execute(f"SELECT * FROM places WHERE {theirs} ORDER BY page, line, id", [value]):
        places[row[1]].append(Place(*row))
    for revision, key, place, action, text, _ in database.execute(
        f"SELECT * FROM decisions WHERE {theirs} ORDER BY revision", [value]
    ):
        history[key].append(Decision(key, place, Action(action), text, revision))
    rows = database.execute(f"SELECT * FROM images WHERE {condition} ORDER BY number", [value])
    return [
        Item(key, number, _drafts(drafts), note, bool(waiting), requests, places[key], history[key])
        for number, key, drafts, note, waiting, requests, _ in rows
        if key in places
    ]


def _drafts(saved: str) -> list[Draft]:
    return [Draft(**draft | {"marks": tuple(Mark(**mark) for mark in draft["marks"])}) for draft in json.loads(saved)]
