"""The ratings database: one SQLite file with the design, the images, the texts and every answer."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tellmore.ratings.design import Design
from tellmore.ratings.site.selection import Stimulus, as_shown
from tellmore.records import Prediction
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import new_file, remove_drafts

FORMAT = 1
_APPLICATION = int.from_bytes(b"tlmr")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE study (design TEXT NOT NULL, texts_digest TEXT NOT NULL);
CREATE TABLE images (id TEXT PRIMARY KEY, path TEXT NOT NULL, digest TEXT NOT NULL, objects TEXT, jpeg BLOB NOT NULL);
CREATE TABLE items (  -- an attention check has no system, and gets its image in each trial
    number INTEGER PRIMARY KEY, image TEXT REFERENCES images, system TEXT,
    text TEXT NOT NULL, shown TEXT NOT NULL, refs TEXT NOT NULL
);
CREATE TABLE participants (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, token TEXT NOT NULL UNIQUE,
    platform TEXT NOT NULL, session TEXT NOT NULL, submit_to TEXT NOT NULL, code TEXT NOT NULL,
    question_order TEXT NOT NULL, consented_at REAL NOT NULL, active_at REAL NOT NULL, closing TEXT
);
CREATE TABLE trials (
    participant INTEGER NOT NULL REFERENCES participants, position INTEGER NOT NULL,
    item INTEGER NOT NULL REFERENCES items, image TEXT NOT NULL REFERENCES images,
    answered_at REAL, seconds REAL, unrelated INTEGER, answers TEXT,
    PRIMARY KEY (participant, position)
);
"""


def is_sqlite(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Turn an error of SQLite, such as a full disk, into an `InputError` that names the database."""
    try:
        yield
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}") from error


class Database:
    """An open ratings database. Threads share its one connection under a lock.

    It keeps SQLite's rollback journal, not a write-ahead log, so that every committed answer is in the file itself.
    """

    def __init__(self, path: Path) -> None:
        if not is_sqlite(path):
            raise InputError(f"{path}: {'this is not a ratings database' if path.exists() else 'no such file'}")
        self.path, self._lock = path, threading.Lock()
        self._connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        self._connection.row_factory = sqlite3.Row
        try:
            self._connection.execute("PRAGMA synchronous = EXTRA")
            self._connection.execute("PRAGMA temp_store = MEMORY")
            self.design, self.texts_digest = self._read_study()
        except (sqlite3.Error, InputError) as error:
            self.close()
            raise InputError(f"{path}: {error}") from error

    def _read_study(self) -> tuple[Design, str]:
        application, version = (self.rows(f"PRAGMA {name}")[0][0] for name in ("application_id", "user_version"))
        if application != _APPLICATION:
            raise InputError("this is not a ratings database")
        if version != FORMAT:
            raise InputError(f"the database has format {version}, and this version of tellmore reads format {FORMAT}")
        design, texts_digest = self.rows("SELECT design, texts_digest FROM study")[0]
        return Design.model_validate_json(design), texts_digest

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[sqlite3.Connection]:
        """Run a block as one transaction, which is on disk when it ends. Only a writing one waits for other readers."""
        with self._lock, self._connection:
            self._connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield self._connection

    def set_design(self, design: Design) -> None:
        with naming_errors(self.path), self.transaction() as connection:
            connection.execute("UPDATE study SET design = ?", [design.model_dump_json()])
        self.design = design

    def close(self) -> None:
        self._connection.close()


def create_database(path: Path, design: Design, texts_digest: str, stimuli: Iterable[Stimulus]) -> None:
    """Write a new study's database, with one image in memory at a time. The caller must hold the file's lock."""
    remove_drafts(path)
    with naming_errors(path), new_file(path, durable=True) as draft:
        draft.touch(0o600)  # it will hold participants' ids; this also names a folder that cannot be written
        with closing(sqlite3.connect(draft)) as connection, connection:
            connection.execute("PRAGMA journal_mode = MEMORY")  # a draft is never recovered, so it needs no such file
            connection.executescript(_SCHEMA)
            connection.execute("INSERT INTO study VALUES (?, ?)", [design.model_dump_json(), texts_digest])
            texts: list[Prediction] = []
            for stimulus in stimuli:
                connection.execute("INSERT INTO images VALUES (?, ?, ?, ?, ?)", _image_row(stimulus))
                texts += stimulus.candidate.texts
            connection.executemany("INSERT INTO items VALUES (NULL, ?, ?, ?, ?, ?)", _item_rows(texts, design))


def _item_rows(texts: list[Prediction], design: Design) -> Iterator[tuple[object, ...]]:
    items = [(row.id, row.system, row.text.to_json(), [text.to_json() for text in row.references]) for row in texts]
    checks = [(None, None, text, ()) for text in design.attention_checks]
    for (image, system, text, references), shown in zip([*items, *checks], as_shown(texts, design), strict=True):
        yield image, system, json.dumps(text), shown, json.dumps(references)


def _image_row(stimulus: Stimulus) -> tuple[object, ...]:
    candidate, objects = stimulus.candidate, stimulus.candidate.texts[0].objects
    listed = None if objects is None else json.dumps([found.to_json() for found in objects])
    return candidate.id, str(candidate.image.resolve()), stimulus.digest, listed, stimulus.jpeg
