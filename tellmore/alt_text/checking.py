"""`tellmore alt-text --check`. Without `--verify` it needs no model, no image and no network."""

import os
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tellmore.alt_text.baseline import Baseline
from tellmore.alt_text.findings import MARK_PATTERN, AltTextReport, Finding, Problem
from tellmore.alt_text.ignoring import SitePages, marked_to_ignore, problems_named, site_pages
from tellmore.pages import Page, PageFile, PageImage, faults, read_pages
from tellmore.pages.finding import Paths
from tellmore.pages.source import PageSource
from tellmore.pages.text import tidy
from tellmore.runtime.errors import InputError
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import user_path

if TYPE_CHECKING:
    from tellmore.alt_text.misfits import Misfits
    from tellmore.pages.fetching import Fetching

_LONGEST_POINTER = 8  # words; a longer text says something besides "see caption"
_BLOCK_END = re.compile(r"\n\s*\n|<(?:p|h\d|li|pre|code)\b", re.IGNORECASE)


@dataclass(frozen=True)
class CheckedPage:
    file: PageFile
    source: PageSource
    page: Page
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Scope:
    """Which pages and findings count, with the arguments of `check_alt_text`."""

    pages: Paths
    root: str | os.PathLike[str] | None = None
    exclude: Sequence[str] = ()
    ignore: Sequence[str] = ()
    decorative: bool = False
    unreviewed: bool = False
    verify: bool = False
    fetching: "Fetching | None" = None
    device: str | None = None

    def files(self, *, strict: bool = False) -> SitePages:
        problems_named(self.ignore)
        return site_pages(self.pages, self.root, self.exclude, strict=strict)


def check_alt_text(
    pages: Paths,
    *,
    decorative: bool = False,
    unreviewed: bool = False,
    root: str | os.PathLike[str] | None = None,
    exclude: Sequence[str] = (),
    ignore: Sequence[str] = (),
    baseline: str | os.PathLike[str] | None = None,
    update_baseline: bool = False,
    verify: bool = False,
    fetching: "Fetching | None" = None,
    device: str | None = None,
) -> AltTextReport:
    """Finds alt text that is missing, a file name, a filler or a repeat of the caption.

    >>> for finding in check_alt_text("site").findings:
    ...     print(finding.file.path, finding.image.line, finding.problem)

    Args:
        pages: Pages, templates and components, and folders of them.
        decorative: Also report images that are marked as decorative.
        unreviewed: Also report drafts that still carry their mark.
        root: The site's folder. Links to pages outside it are not followed.
        exclude: Paths to leave out, as patterns of a `.gitignore` file.
        ignore: Problems to leave out, such as `repeats_caption`.
        baseline: A file of known findings, which are left out. `update_baseline` first records today's there.
        verify: Also report alt text that does not fit its image. Only this needs a model.
        fetching: The limits under which `verify` fetches remote images. Without them, none is.
    """
    if update_baseline and baseline is None:
        raise InputError("--update-baseline needs --baseline FILE")
    known = None if baseline is None else Baseline(user_path(baseline), must_exist=not update_baseline)
    scope = Scope(pages, root, exclude, ignore, decorative, unreviewed, verify, fetching, device)
    site = scope.files(strict=True)
    report, _ = check_pages(site, scope, keep=False)
    if known and update_baseline:
        known.update(report, site.files)
    return known.without_known(report) if known else report


def check_pages(site: SitePages, scope: Scope, *, keep: bool) -> tuple[AltTextReport, list[CheckedPage]]:
    """The report, and with `keep` the pages as they were read."""
    counts: Counter[str] = Counter()
    findings: list[Finding] = []
    skipped: list[str] = []
    checked = []
    with _misfits(scope) as misfits, progress("Checking pages", len(site.files)) as advance:
        for file, source, page in read_pages(site.files, skipped):
            found = tuple(_findings(file, source, page, scope, misfits, counts))
            findings += found
            if keep:
                checked.append(CheckedPage(file, replace(source), page, found))  # without its decoded text
            advance(1)
    report = AltTextReport(
        findings=tuple(findings),
        pages=len(site.files) - len(skipped),
        images=len(findings) + counts.total(),
        decorative=counts[Problem.DECORATIVE],
        unreviewed=counts[Problem.UNREVIEWED],
        skipped=tuple(skipped),
        unread=tuple(site.unread),
        hidden=counts["hidden"],
        ignored=counts["ignored"],
        excluded=site.excluded,
        verified=misfits.compared if misfits else 0,
        unverified=tuple(misfits.unverified) if misfits else (),
    )
    return report, checked


def _misfits(scope: Scope) -> "AbstractContextManager[Misfits | None]":
    if not scope.verify:
        return nullcontext()
    from tellmore.alt_text.misfits import looking_for_misfits

    return looking_for_misfits(scope.fetching, scope.device)


def _findings(
    file: PageFile, source: PageSource, page: Page, scope: Scope, misfits: "Misfits | None", counts: Counter[str]
) -> Iterator[Finding]:
    """Every other image is added to `counts`, by the reason why it is no finding."""
    unasked = {None if scope.decorative else Problem.DECORATIVE, None if scope.unreviewed else Problem.UNREVIEWED}
    drafted, ignored, unwanted = _marked(source, page), marked_to_ignore(source, page), problems_named(scope.ignore)
    for image in (image for image in page.images if image.kind != "video"):
        problem = problem_of(image)
        if image in drafted and (problem is None or problem in unasked):
            problem = Problem.UNREVIEWED
        if misfits and not (problem or image.unseen or image in ignored) and misfits(file, page, image):
            problem = Problem.MISFIT
        if problem is None or problem in unasked:
            counts[problem or "fine"] += 1
        elif image.unseen or image in ignored or problem in unwanted:
            counts["hidden" if image.unseen else "ignored"] += 1
        else:
            yield Finding(file, image, problem)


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
    is_presentation = (image.hidden_by or "").startswith("role") or (image.alt == "" and not image.hidden_by)
    if image.label and is_presentation and not (image.templated or image.alone_in_link):
        return Problem.CONFLICT
    is_hidden = image.hidden_by and not (image.label and is_presentation)  # a label cancels the role in a browser
    if is_hidden or (image.alt == "" and not image.label and not image.templated):
        return Problem.EMPTY_LINK if image.alone_in_link else Problem.DECORATIVE
    if image.templated:
        return None
    name = image.label or tidy(image.alt or "")
    if not name:
        return Problem.MISSING
    if MARK_PATTERN.search(name):
        return Problem.UNREVIEWED
    if not image.downloads and faults.is_file_name(name, image.addresses):
        return Problem.FILE_NAME
    if faults.is_filler(name) or (faults.points_to_caption(name) and len(name.split()) <= _LONGEST_POINTER):
        return Problem.FILLER
    if image.caption and not image.label and faults.repeats_caption(name, image.caption):
        return Problem.REPEATS_CAPTION
    return None
