"""What a site has chosen not to hear of: paths, kinds of problem, and single images."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tellmore.alt_text.findings import Problem
from tellmore.pages import Page, PageFile, PageImage, find_pages
from tellmore.pages.finding import Paths
from tellmore.pages.source import PageSource
from tellmore.runtime.errors import InputError, some_of

_MARK = re.compile(r"(?:<!--|/\*|//|\{#|\{\{!-*|<%#|\.\.|%)\s*tellmore-ignore\b")


class SitePages(NamedTuple):
    """The pages to read, the page-like files of other kinds, and the number of pages that were excluded."""

    files: list[PageFile]
    unread: list[Path]
    excluded: int


def site_pages(
    pages: Paths, root: str | os.PathLike[str] | None, exclude: Iterable[str] = (), *, strict: bool = False
) -> SitePages:
    unread: list[Path] = []
    files = find_pages(pages, root, strict=strict, unread=unread, sources=True)
    if not (patterns := _listed(exclude)):
        return SitePages(files, unread, 0)
    from pathspec import GitIgnoreSpec

    try:
        matches = GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns).match_file
    except ValueError as error:
        raise InputError(f"--exclude: {error}") from error
    kept = [file for file in files if not any(map(matches, _spellings(file)))]
    if not kept and not all(file.named for file in files):  # a hook names files, which may all be excluded
        raise InputError("--exclude leaves no page")
    return SitePages(kept, [path for path in unread if not matches(path)], len(files) - len(kept))


def _spellings(file: PageFile) -> Iterable[Path]:
    """Its path below the site's folder, and below the working folder."""
    path = file.folder / file.path.name
    return (path.relative_to(top) for top in (file.root, Path.cwd().resolve()) if path.is_relative_to(top))


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def problems_named(names: Iterable[str]) -> frozenset[Problem]:
    given = {name.strip().replace("-", "_") for some in _listed(names) for name in some.split(",")}
    if unknown := given - {*Problem}:
        raise InputError(f"--ignore: there is no problem {some_of(sorted(unknown))}. Choose from {', '.join(Problem)}")
    return frozenset(map(Problem, given))


def marked_to_ignore(source: PageSource, page: Page) -> set[PageImage]:
    """Each comment covers one image: the next, if that starts within two lines, or else the last on its own line."""
    marked = {image for image in page.images if image.ignored}
    for mark in _MARK.finditer(source.text) if "tellmore-ignore" in source.text else ():
        place = source.position(mark.start())
        after = [image for image in page.images if place < (image.line, image.column) and image.line <= place[0] + 2]
        beside = [image for image in page.images if image.line == place[0] and image.column < place[1]][-1:]
        follows_on_its_line = after and after[0].line == place[0]
        marked.update(beside if beside and not follows_on_its_line else after[:1])
    return marked
