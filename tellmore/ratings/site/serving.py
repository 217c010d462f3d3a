"""Prepare a study's database and serve it, for `tellmore ratings serve`."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tellmore.ratings.design import MAY_CHANGE, Design, load_design, nfc
from tellmore.ratings.site.database import Database, create_database, is_sqlite, naming_errors
from tellmore.ratings.site.export import answers_from, check_names
from tellmore.ratings.site.participants import with_id
from tellmore.ratings.site.selection import ImageTexts, candidates, sample
from tellmore.ratings.site.texts import read_system_texts
from tellmore.records.data import DataLike
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.storage import digest, file_digest, user_path
from tellmore.runtime.web_server import listen, serve_until_stopped

DEFAULT_DATABASE = "ratings.sqlite"
_log = logging.getLogger(__name__)


def prepare(
    source: str | Path,
    design: str | Path | None = None,
    *,
    database: str | Path | None = None,
    data: DataLike | None = None,
    data_dir: str | Path | None = None,
    **changes: object,
) -> Path:
    """Create the database of a rating study, or check that an existing one holds the same study. Returns its path.

    Once someone has taken part, other texts or another design are refused; only the keys in `MAY_CHANGE` are updated.

    Args:
        source: A study's folder or a predictions file. Or a ratings database, which needs no other file.
        design: `paragraphs` (the default), `concadia` or a YAML file. Keyword arguments override its keys.
        database: By default `ratings.sqlite`.
        data: The examples with the images and references, where neither the rows nor the study name them.
    """
    source = user_path(source)
    if is_sqlite(source):
        if database or data or data_dir:
            raise InputError(f"{source} is a whole study, so it takes no --database, --data or --data-dir")
        with _exclusive(source), closing(Database(source)) as stored:
            _continue_study(stored, load_design(design or stored.design, **changes), None)
        return source
    path, chosen = user_path(database or DEFAULT_DATABASE), load_design(design or "paragraphs", **changes)
    check_names(chosen)
    found = candidates(read_system_texts(source, data, data_dir), chosen)
    systems = [row.system for row in found[0].texts]
    if unknown := {name for claim in chosen.hypotheses for name in (claim.higher, claim.lower)} - {*systems}:
        raise InputError(f"the hypotheses name {some_of(sorted(unknown))}, but the systems are {some_of(systems, 20)}")
    texts = digest([[row.id, row.system, row.text.string] for candidate in found for row in candidate.texts])
    with _exclusive(path):
        if path.is_dir() or (path.exists() and path.stat().st_size):
            with closing(Database(path)) as stored:
                if stored.rows("SELECT 1 FROM participants LIMIT 1"):
                    _continue_study(stored, chosen, _difference(stored, found, texts))
                    return path
        create_database(path, chosen, texts, sample(found, chosen))
    return path


def _difference(stored: Database, found: Sequence[ImageTexts], texts_digest: str) -> str | None:
    """Say whether the stored study has other texts or other images than `found`."""
    if texts_digest != stored.texts_digest:
        # A digest of names with decomposed accents cannot match, so such a study is compared text by text.
        items = stored.rows("SELECT image, system, text FROM items WHERE system IS NOT NULL")
        given = {(row.id, row.system): row.text.to_json() for candidate in found for row in candidate.texts}
        is_composed = all(name == nfc(name) for item in items for name in item[:2])
        if is_composed or any(given.get((nfc(key), nfc(system))) != json.loads(text) for key, system, text in items):
            return "other texts"
    paths, images = {candidate.id: candidate.image for candidate in found}, stored.rows("SELECT id, digest FROM images")
    return "other images" if any(file_digest(paths[nfc(key)]) != content for key, content in images) else None


def _continue_study(stored: Database, design: Design, difference: str | None) -> None:
    """Store the design's new values, or refuse if the study differs in anything that may not change."""
    changed = [key for key in Design.model_fields if getattr(design, key) != getattr(stored.design, key)]
    if fixed := [key for key in changed if key not in MAY_CHANGE]:
        difference = f"other values for {some_of(fixed)}"
    if difference:
        raise InputError(
            f"{stored.path} holds a study with {difference}, and is left as it is. To continue that study, run "
            f"`tellmore ratings serve {stored.path}`. For a new one, choose another --database"
        )
    if changed:
        _log.warning("%s goes on with new values for %s", stored.path, some_of(changed))
        stored.set_design(design)


@contextmanager
def _exclusive(path: Path) -> Iterator[None]:
    """Lock a database. The lock lies beside it, unlike `only_writer`'s, so it also stops another user's server."""
    real = path.resolve()
    try:
        lock = FileLock(real.with_name(f".{real.name}.lock"), blocking=False).acquire()
    except Timeout as error:
        raise InputError(f"{path} is in use by another `tellmore ratings serve`") from error
    with lock:
        yield


def serve(
    database: str | Path, host: str = "127.0.0.1", port: int = 8000, ready: Callable[[str], None] = print
) -> None:
    """Serve the rating site of a database that `prepare` made, until interrupted.

        serve(prepare("tellmore-study", "paragraphs", images=20))

    `ready` is called with the site's address once it can be opened. Port 0 takes any free port.
    """
    from tellmore.ratings.site.app import create_site

    path = user_path(database)
    with (
        closing(Database(path)) as stored,
        naming_errors(path),
        _exclusive(path),
        listen(host, port, "Choose another --port or --host") as listener,
    ):
        _log.info("%s", _status(stored))
        site = create_site(stored)
        ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
        serve_until_stopped(site, listener)
        _log.info("Stopped. %s holds %s. The same command continues the study", path, _so_far(stored))


def participant_link(database: str | Path, participant: str, site: str = "http://127.0.0.1:8000/") -> str:
    """Return a participant's personal link, which continues their run in any browser. `site` is the site's address."""
    with closing(Database(user_path(database))) as stored:
        if (known := with_id(stored, participant.strip())) is None:
            raise InputError(f"{database}: no participant has the id {participant!r}")
    return f"{site.partition('?')[0].rstrip('/')}/rate/{known.token}"


def _status(stored: Database) -> str:
    systems = [row[0] for row in stored.rows("SELECT DISTINCT system FROM items WHERE system IS NOT NULL")]
    [(images,)] = stored.rows("SELECT count(*) FROM images")
    design, items = stored.design, images * len(systems)
    status = f"{stored.path}: {items:,} texts about {images:,} images, by {some_of(systems, 12)}."
    if design.ratings_per_item:
        each = min(design.trials - len(design.attention_checks), items)
        needed = -(-items * design.ratings_per_item // each)
        status += f" {design.ratings_per_item} ratings of each take about {needed:,} participants."
    return f"{status} So far: {_so_far(stored)}."


def _so_far(stored: Database) -> str:
    [(people, answers)] = stored.rows("SELECT (SELECT count(*) FROM participants), count(answered_at) FROM trials")
    return answers_from(answers, people)
