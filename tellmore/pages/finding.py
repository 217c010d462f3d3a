"""The pages among files and folders, and the site that each belongs to."""

import hashlib
import json
import logging
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import remove_drafts, user_path, write_json

_log = logging.getLogger(__name__)
MARKDOWN_SUFFIXES = frozenset({".md", ".markdown", ".mdown", ".mkd", ".mdx", ".qmd", ".rmd"})
PAGE_SUFFIXES = MARKDOWN_SUFFIXES | {".html", ".htm", ".xhtml", ".shtml", ".ipynb"}
JSX_SUFFIXES = frozenset({".jsx", ".tsx", ".js"})
TEMPLATE_SUFFIXES = frozenset(
    ".aspx .astro .cshtml .ejs .erb .gohtml .handlebars .hbs .heex .j2 .jinja .jinja2 .jsp .liquid .mustache .njk "
    ".php .phtml .razor .svelte .tmpl .tpl .twig .vue".split()
)
SOURCE_SUFFIXES = JSX_SUFFIXES | TEMPLATE_SUFFIXES | {".rst"}
UNREAD_SUFFIXES = frozenset(".adoc .asciidoc .haml .jade .mediawiki .org .pug .slim .textile .wiki".split())
_ANY_JSX = re.compile(rb"(?:[(:&|=,\[\n]|(?<!\()\?|=>|return)[ \t]*+<[A-Za-z>]")
_IN_PUG = re.compile(rb"<template\s+lang=.(?:pug|jade)")
REVIEW_SUFFIX = ".review.html"
RECORD_NAME = ".tellmore-drafts"
_RECORD_FORMAT = 1
_REVIEW = re.compile(r"(_*review(?:-\d+)?)\.html")

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class PageFile:
    """A page on disk, and the site that it belongs to.

    `path` is spelled as the user gave it. `root` is the site's real folder, outside which no image is read.

    `name` is the path below the folder that holds all the pages. `named` is false for a page found in a folder.
    """

    path: Path
    root: Path
    name: Path
    named: bool

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_markdown(self) -> bool:
        return self.suffix in MARKDOWN_SUFFIXES

    @property
    def is_notebook(self) -> bool:
        return self.suffix == ".ipynb"

    @property
    def folder(self) -> Path:
        return self.path.parent.resolve()


@dataclass(frozen=True)
class DraftsRecord:
    """The hidden file that marks a folder of drafts, and records digests of what was written there.

    Attributes:
        written: The digest of each file that a run wrote. A file with other content was edited by a person.
        pages: For each copy, by its path below the folder, the digests of the page that it was made from, and of both
            the copy and the page after each apply.
        place: The digest of the folder's path, which reveals a record that was copied into a site with the drafts.
    """

    written: Sequence[str] = ()
    pages: Mapping[str, Sequence[str]] = field(default_factory=dict)
    place: str | None = None

    @classmethod
    def read(cls, path: Path) -> "DraftsRecord":
        """Reads the record at `path`. It is empty if there is no such file."""
        if not path.is_file():
            return cls()
        try:
            saved = json.loads(path.read_bytes())
            pages = {name: [*map(str, versions)] for name, versions in saved.get("pages", {}).items()}
            return cls([*map(str, saved.get("written", ()))], pages, saved.get("place"))
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path}: this record of earlier drafts is damaged. Remove it") from error

    def write(self, path: Path) -> None:
        remove_drafts(path)
        write_json(path, {"format": _RECORD_FORMAT, **asdict(self)})


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def place_of(folder: Path) -> str:
    return content_digest(os.fsencode(folder.resolve()))


def find_pages(
    paths: Paths,
    root: str | os.PathLike[str] | None = None,
    *,
    strict: bool = False,
    unread: list[Path] | None = None,
    sources: bool = False,
) -> list[PageFile]:
    """Lists each HTML file, Markdown file or notebook once, in the order given, and by name within a folder.

    Without `root`, a page's site is the outermost of the given folders, and folders of given files, that holds it.
    Folders that are marked as drafts are passed over. With `strict`, only the copies are, and only where they were
    written: the mark may have come into a site with them. With `sources`, templates, components and
    reStructuredText are pages too. Other files that may show images are counted in a warning and added to `unread`.
    """
    given = [user_path(paths)] if isinstance(paths, str | os.PathLike) else [user_path(path) for path in paths]
    for path in given:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    if root is not None and not user_path(root).is_dir():
        raise InputError(f"{root}: the site's root is not a folder")
    folders = [(path if path.is_dir() else path.parent).resolve() for path in given]
    distinct = set(folders)
    common = Path(os.path.commonpath(distinct)) if distinct else Path()
    found: dict[Path, PageFile] = {}
    others: list[Path] = []
    suffixes = PAGE_SUFFIXES | SOURCE_SUFFIXES if sources else PAGE_SUFFIXES
    for path, folder in zip(given, folders, strict=True):
        outermost = next(above for above in (*reversed(folder.parents), folder) if above in distinct)
        site = outermost if root is None else user_path(root).resolve()
        if not folder.is_relative_to(site):
            raise InputError(f"{path} is not inside the site's root, {root}")
        named = not path.is_dir()
        files = [path] if named else list(_below(path, site, strict, suffixes, others))
        if not files:
            raise InputError(f"{path}: there is no HTML or Markdown file in this folder{_unread_note(others)}")
        for file in files:
            name = (file.parent.resolve() / file.name).relative_to(common)
            found.setdefault(file.resolve(), PageFile(file, site, name, named))
    if others := [path for path in dict.fromkeys(others) if path.resolve() not in found]:
        _log.warning("%s", _unread_note(others).removeprefix(". "))
    if unread is not None:
        unread += others
    return list(found.values())


def _unread_note(paths: Sequence[Path]) -> str:
    kinds = ", ".join(f"{count} {suffix}" for suffix, count in sorted(Counter(path.suffix for path in paths).items()))
    return f". Files that may show images are not read: {kinds}" if paths else ""


def _below(folder: Path, site: Path, strict: bool, suffixes: Collection[str], unread: list[Path]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from error

    copies: set[Path] = set()
    for parent, children, names in os.walk(folder, onerror=unreadable):
        is_below = Path(parent) != folder
        if is_below and RECORD_NAME in names and strict:
            copies |= _copies(Path(parent))
        elif is_below and (RECORD_NAME in names or "pyvenv.cfg" in names):
            if RECORD_NAME in names:
                _log.warning("%r is left out, because its file %s marks it as earlier drafts", parent, RECORD_NAME)
            children.clear()
            continue
        children[:] = sorted(name for name in children if not name.startswith(".") and name != "node_modules")
        reviews = _reviews(names) if RECORD_NAME in names else ()
        pages: list[Path] = []
        for path in (Path(parent, name) for name in sorted(names) if name not in reviews):
            if _is_page_like(path):
                is_read = path.suffix.lower() in suffixes and not (path.suffix == ".vue" and _holds(path, _IN_PUG))
                (pages if is_read else unread).append(path)
        for path in (*pages, *(Path(parent, name) for name in children)):
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(site):
                _log.warning("%r is left out, because it links to a place outside the site's folder", str(path))
            elif path.is_file() and path not in copies:
                yield path


def _copies(folder: Path) -> set[Path]:
    mark = DraftsRecord.read(folder / RECORD_NAME)
    if mark.place != place_of(folder):
        advice = "Remove that file if these are a site's own pages"
        _log.warning("%r is read, although its file %s marks it as drafts. %s", str(folder), RECORD_NAME, advice)
        return set()
    if mark.pages:
        _log.warning("the copies in %r are left out, because they are earlier drafts", str(folder))
    return {folder / name for name in mark.pages}


def _reviews(names: Collection[str]) -> set[str]:
    """Those in a folder of drafts. A site's own review.html has no findings beside it."""
    return {name for name in names if (match := _REVIEW.fullmatch(name)) and f"{match[1]}.json" in names}


def _is_page_like(path: Path) -> bool:
    """Most scripts have no JSX, and are not even counted."""
    suffix = path.suffix.lower()
    if path.name.startswith(".") or path.name.endswith((REVIEW_SUFFIX, ".min.js")):
        return False
    if suffix == ".js":
        return _holds(path, _ANY_JSX)
    return suffix in PAGE_SUFFIXES or suffix in SOURCE_SUFFIXES or suffix in UNREAD_SUFFIXES


def _holds(path: Path, pattern: re.Pattern[bytes]) -> bool:
    return path.is_file() and os.access(path, os.R_OK) and bool(pattern.search(path.read_bytes()))
