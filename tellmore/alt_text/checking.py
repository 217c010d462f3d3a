"""`tellmore alt-text --check`: no model, no image and no network."""

import os
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tellmore.alt_text.findings import MARK_PATTERN, AltTextReport, Finding, Problem
from tellmore.pages import Page, PageFile, PageImage, faults, find_pages, read_pages
from tellmore.pages.finding import Paths
from tellmore.pages.source import PageSource
from tellmore.pages.text import tidy
from tellmore.runtime.progress import progress

_LONGEST_POINTER = 8  # words; a longer text says something besides "see caption"
_BLOCK_END = re.compile(r"\n\s*\n|<(?:p|h\d|li|pre|code)\b", re.IGNORECASE)


@dataclass(frozen=True)
class CheckedPage:
    file: PageFile
    source: PageSource
    page: Page
    findings: tuple[Finding, ...]


def check_alt_text(
    pages: Paths, *, decorative: bool = False, unreviewed: bool = False, root: str | os.PathLike[str] | None = None
) -> AltTextReport:
    """Finds alt text that is missing, a file name, a filler or a repeat of the caption.

    >>> for finding in check_alt_text("site").findings:
    ...     print(finding.file.path, finding.image.line, finding.problem)

    Args:
        pages: HTML or Markdown files, and folders of them.
        decorative: Also report images that are marked as decorative.
        unreviewed: Also report drafts that still carry their mark.
        root: The site's folder. Links to pages outside it are not followed.
    """
    unread: list[Path] = []
    files = find_pages(pages, root, strict=True, unread=unread)
    report, _ = check_pages(files, decorative=decorative, unreviewed=unreviewed, keep=False)
    return replace(report, unread=tuple(unread))


def check_pages(
    files: Sequence[PageFile], *, decorative: bool, unreviewed: bool, keep: bool
) -> tuple[AltTextReport, list[CheckedPage]]:
    """The report, and with `keep` the pages as they were read."""
    ignored = {None, None if decorative else Problem.DECORATIVE, None if unreviewed else Problem.UNREVIEWED}
    left_alone: Counter[Problem | None] = Counter()
    findings: list[Finding] = []
    skipped: list[str] = []
    checked = []
    with progress("Checking pages", len(files)) as advance:
        for file, source, page in read_pages(files, skipped):
            problems = {image: problem_of(image) for image in page.images if image.kind != "video"}
            problems |= {image: Problem.UNREVIEWED for image in _marked(source, page) if problems[image] in ignored}
            judged = problems.items()
            left_alone.update(problem for _, problem in judged if problem in ignored)
            found = tuple(
                Finding(file, image, problem) for image, problem in judged if problem and problem not in ignored
            )
            findings += found
            if keep:
                checked.append(CheckedPage(file, replace(source), page, found))  # without its decoded text
            advance(1)
    report = AltTextReport(
        findings=tuple(findings),
        pages=len(files) - len(skipped),
        images=len(findings) + left_alone.total(),
        decorative=left_alone[Problem.DECORATIVE],
        unreviewed=left_alone[Problem.UNREVIEWED],
        skipped=tuple(skipped),
    )
    return report, checked


def _marked(source: PageSource, page: Page) -> set[PageImage]:
    """The images with a draft's mark in their alt text or beside it: on their line, or after them in their block.

    The page's own text is searched, since a stray quotation mark moves the mark out of the alt text that a parser sees.
    """
    images = [image for image in page.images if image.kind != "video"]
    marked = {image for image in images if MARK_PATTERN.search(f"{image.caption} {tidy(image.alt or '')}")}
    for match in MARK_PATTERN.finditer(source.text):
        place = source.position(match.start())
        after = bisect_right(images, place, key=lambda image: (image.line, image.column))
        if after and not _BLOCK_END.search(source.text, source.offset(images[after - 1]), match.start()):
            marked.add(images[after - 1])
        elif after < len(images) and images[after].line == place[0]:
            marked.add(images[after])
    return marked


def problem_of(image: PageImage) -> Problem | None:
    # A label cancels `role="presentation"`, as it does in a browser.
    is_hidden = image.hidden_by and not (image.label and image.hidden_by.startswith("role"))
    if is_hidden or (image.alt == "" and not image.label and not image.templated):
        return Problem.EMPTY_LINK if image.alone_in_link else Problem.DECORATIVE
    if image.templated:
        return None
    name = image.label or tidy(image.alt or "")
    if not name:
        return Problem.MISSING
    if MARK_PATTERN.search(name):
        return Problem.UNREVIEWED
    if faults.is_file_name(name, image.addresses):
        return Problem.FILE_NAME
    if faults.is_filler(name) or (faults.points_to_caption(name) and len(name.split()) <= _LONGEST_POINTER):
        return Problem.FILLER
    if image.caption and not image.label and faults.repeats_caption(name, image.caption):
        return Problem.REPEATS_CAPTION
    return None
