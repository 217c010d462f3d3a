"""`tellmore alt-text --review`, `--export` and `--import`."""

import logging
import os
import secrets
import sys
import threading
import webbrowser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tellmore.alt_text.checking import Scope, check_pages
from tellmore.alt_text.findings import AltTextReport, counted
from tellmore.alt_text.ignoring import SitePages
from tellmore.alt_text.reviewing.decisions import Action
from tellmore.alt_text.reviewing.exchange import COLUMNS, as_csv, take_csv, write_training_data
from tellmore.alt_text.reviewing.scanning import record_findings
from tellmore.alt_text.reviewing.site import Site
from tellmore.alt_text.reviewing.store import NAME, Store
from tellmore.backends.endpoint import Endpoint, ModelLike, on_server
from tellmore.pages.fetching import Fetcher, Fetching
from tellmore.pages.finding import Paths
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import only_writer, user_path, write_bytes
from tellmore.runtime.web_server import listen, serve_until_stopped

_log = logging.getLogger(__name__)


def review_alt_text(
    pages: Paths,
    out: str | os.PathLike[str] = "alt-text-drafts",
    *,
    decorative: bool = False,
    unreviewed: bool = False,
    root: str | os.PathLike[str] | None = None,
    exclude: Sequence[str] = (),
    ignore: Sequence[str] = (),
    fetching: Fetching | None = None,
    model: ModelLike | None = None,
    endpoint: str | Endpoint | None = None,
    max_image_size: int | None = None,
    device: str | None = None,
    verify: bool | None = None,
    judge: ModelLike | None = None,
    port: int = 0,
    browser: bool = True,
    ready: Callable[[str], None] = print,
) -> None:
    """Serves the review of a site's findings on loopback until interrupted, and writes drafts meanwhile.

    The same call continues it. The other arguments are those of `draft_alt_text`.

    Args:
        out: The folder for `decisions.sqlite`, which `apply_drafts` takes.
        verify: By default the drafts are checked against their images. True also checks the site's own alt texts, and
            False checks nothing.
        port: 0 takes any free one.
        browser: Open the review in the user's browser.
        ready: Is called with the review's address.
    """
    from tellmore.alt_text.reviewing.app import Review, create_app
    from tellmore.alt_text.reviewing.writer import Writer

    scope = Scope(pages, root, exclude, ignore, decorative, unreviewed, bool(verify), fetching, device)
    model, folder, found = on_server(model, endpoint), user_path(out), scope.files()
    with listen("127.0.0.1", port) as listener, only_writer(folder / NAME), _opened(found, fetching) as site:
        store, report = _scanned(folder, found, scope)
        _log.info("%s", report.tally)
        if not store.items():
            _log.info("There is nothing to review")
            return
        writer = Writer(store, site, model, judge, verify is not False, device=device, max_image_size=max_image_size)
        app = create_app(Review(store, site, writer, report), secret := secrets.token_urlsafe(16))
        ready(address := f"http://127.0.0.1:{listener.getsockname()[1]}/{secret}/")
        if browser and _has_a_screen():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        writer.start()
        try:
            serve_until_stopped(app, listener)
        finally:
            writer.stop()
    statuses = [item.status for item in store.items()]
    decided = f"{len(statuses) - statuses.count(Action.OPEN):,} of {counted(len(statuses), 'image')} decided"
    _log.info("Stopped, with %s. The same command continues the review", decided)
    if writer.failure:
        raise writer.failure


def export_decisions(
    pages: Paths,
    file: str | os.PathLike[str],
    drafts: str | os.PathLike[str] = "alt-text-drafts",
    *,
    root: str | os.PathLike[str] | None = None,
    exclude: Sequence[str] = (),
    fetching: Fetching | None = None,
    overwrite: bool = False,
) -> int:
    """Writes a review's decisions as a `.csv` file, or its accepted texts as training data in a `.jsonl` file.

    A CSV file has the site's present findings, so it needs no earlier review. Gives the number of images or examples.
    """
    path, folder, scope = user_path(file), user_path(drafts), Scope(pages, root, exclude)
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"{path}: name a .csv file for the decisions, or a .jsonl file for training data")
    if path.exists() and not overwrite:
        raise InputError(f"{path} is there already, and may hold someone's work. Give another name, or --overwrite")
    found = scope.files()
    if path.suffix.lower() == ".jsonl":
        with _opened(found, fetching) as site:
            return write_training_data(Store(folder).items(), site, path)
    store = _scanned(folder, found, scope, only_add=True)[0]
    write_bytes(path, as_csv(items := store.items()))
    return len(items)


def import_decisions(file: str | os.PathLike[str], drafts: str | os.PathLike[str] = "alt-text-drafts") -> int:
    """Takes the changed rows of an exported CSV file into the review, and gives their number. No page is changed."""
    if user_path(file).suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{file}: save it as CSV, with the columns {', '.join(COLUMNS)}")
    return take_csv(Store(user_path(drafts)), user_path(file))


def _scanned(folder: Path, found: SitePages, scope: Scope, *, only_add: bool = False) -> tuple[Store, AltTextReport]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: for a review, --out must be a folder")
    report, checked = check_pages(found, scope, keep=True)
    record_findings(store := Store(folder, create=True), checked, only_add=only_add)
    return store, report


@contextmanager
def _opened(found: SitePages, fetching: Fetching | None) -> Iterator[Site]:
    with TemporaryDirectory() as scratch, Fetcher(fetching or Fetching()) as fetcher:
        yield Site(found.files, Path(scratch), fetcher if fetching else None)


def _has_a_screen() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
