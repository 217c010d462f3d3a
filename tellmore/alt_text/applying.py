"""`tellmore alt-text --apply`: writes a review's decisions, or the alt texts of corrected copies, into their pages."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from turbohtml.detect import detect

from tellmore.alt_text.findings import DECORATIVE, DRAFT_MARK, MARK_PATTERN, AppliedDrafts, counted
from tellmore.alt_text.ignoring import site_pages
from tellmore.alt_text.replacing import PageChange, replace_pages
from tellmore.alt_text.reviewing.applying import NOT_IN_MARKDOWN, plan_changes
from tellmore.alt_text.reviewing.site import Site
from tellmore.alt_text.reviewing.store import NAME as DECISIONS
from tellmore.alt_text.reviewing.store import Store
from tellmore.pages import PageFile, PageImage, parse_page
from tellmore.pages.copies import BadCopy, edited_alt_texts
from tellmore.pages.finding import RECORD_NAME, DraftsRecord, Paths
from tellmore.pages.patching import NotPatchable, patch
from tellmore.pages.source import PageSource, read_source
from tellmore.pages.text import tidy
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import only_writer, user_path
from tellmore.runtime.terminal import visible

_log = logging.getLogger(__name__)
_EMPTY = (
    "this alt text is empty, which would hide the image from screen readers. If that is meant, write (decorative). "
    "Otherwise describe the image, or restore what the page has"
)


def apply_drafts(
    pages: Paths,
    drafts: str | os.PathLike[str] = "alt-text-drafts",
    *,
    unreviewed: bool = False,
    root: str | os.PathLike[str] | None = None,
) -> AppliedDrafts:
    """Writes the decisions of `review_alt_text`, or the corrected copies of `draft_alt_text`, into their pages.

    Only alt text changes. If a copy differs from its page in more than that, no page is changed and an `InputError`
    names the line. `undo_drafts` restores the pages.

    >>> apply_drafts("site", "drafts").changed
    (PosixPath('site/index.html'),)

    Args:
        pages: The files and folders that were given to `draft_alt_text`.
        drafts: The folder that it wrote.
        unreviewed: Also apply copies in which a draft still has its mark.
        root: The site's folder. Links to pages outside it are not followed.
    """
    folder, files = user_path(drafts), site_pages(pages, root).files
    has_decisions = (folder / DECISIONS).exists()
    with only_writer(folder):
        record = _read_record(folder) if (folder / RECORD_NAME).exists() or not has_decisions else None
        changes, left, record = _of_copies(folder, files, record, unreviewed) if record else ([], {}, None)
        if has_decisions:
            store, site = Store(folder), Site(files, folder)
            plan = plan_changes(store, site, busy={change.file for change in changes if change.texts})
            changes, left = changes + plan.pages, left | plan.left_by_page(site)
            for remark in (remark for remark in plan.changes if remark.note):
                _log.warning("%s:%d: %s", remark.page, remark.line, remark.note)
        changed = replace_pages(changes, folder)
        if record:
            record.write(folder / RECORD_NAME)
        if has_decisions:
            store.set_written(plan.written)
    return AppliedDrafts(changed, left)


def _of_copies(
    folder: Path, pages: Sequence[PageFile], record: DraftsRecord, unreviewed: bool
) -> tuple[list[PageChange], dict[Path, str], DraftsRecord]:
    """What the copies change, those that have to wait, and the record as it is after the change."""
    files = {file.name.as_posix(): file for file in pages}
    changes, left, faults, versions = [], {}, [], dict(record.pages)
    for name, known in record.pages.items():
        copy, file = folder / name, files.get(name)
        if not copy.is_file():  # deleting a copy turns it down
            continue
        if file and file.path.samefile(copy):
            raise InputError(f"{file.path} is one of the copies. Name the site's own pages")
        try:
            outcome = _compare(file, copy, set(known), unreviewed)
        except (BadCopy, InputError) as error:
            faults.append(visible(f"{copy}, {error}" if isinstance(error, BadCopy) else str(error)))
            continue
        if isinstance(outcome, str):
            left[copy] = outcome
        elif outcome:
            changes.append(outcome)
            digests = (*replace(outcome.source, content=outcome.content).digests, *_read_copy(copy).digests)
            versions[name] = list(dict.fromkeys([*known, *digests]))
    if faults:
        raise InputError("\n".join(["no page was changed. Correct or delete these copies:", *faults]))
    return changes, left, replace(record, pages=versions)


def _read_record(folder: Path) -> DraftsRecord:
    if not (folder / RECORD_NAME).is_file():
        raise InputError(f"{folder}: this is not a folder of drafts, as `tellmore alt-text --out DIR` writes one")
    record = DraftsRecord.read(folder / RECORD_NAME)
    if not record.pages and not (folder / DECISIONS).exists():
        raise InputError(
            f"{folder} has no record of the pages that were copied there. Draft again, or compare any copies with "
            "their pages yourself"
        )
    return record


def _compare(file: PageFile | None, path: Path, known: set[str], unreviewed: bool) -> PageChange | str | None:
    """The change that a copy makes to its page, or the reason why it has to wait. None if it has nothing new."""
    copy = _read_copy(path)
    has_news = known.isdisjoint(copy.digests)
    if file is None:
        return "its page is not among those given" if has_news else None
    source = read_source(file)
    copy = _in_likely_encoding(copy, source)
    if not known.isdisjoint(source.digests):
        return None if copy.content == source.content else _change(file, source, copy, unreviewed)
    if not has_news:
        return None
    with suppress(BadCopy):  # an apply that was interrupted has changed the page, but not the record
        if isinstance(change := _change(file, source, copy, True), PageChange) and not change.texts:
            return change
    return f"{file.path} was edited after the copy was made. Move the alt texts over yourself, and delete the copy"


def _read_copy(path: Path) -> PageSource:
    return read_source(PageFile(path, path.parent, path, named=True))


def _in_likely_encoding(copy: PageSource, source: PageSource) -> PageSource:
    """A few typed letters are too few to guess a legacy encoding from, so a copy is taken to have its page's."""
    if copy.codec.startswith("utf"):
        return copy
    if not source.codec.startswith("utf"):
        return replace(copy, codec=source.codec)
    return copy if copy.codec == "cp1252" or detect(copy.content).confidence == 1 else replace(copy, codec="utf-8")


def _change(file: PageFile, source: PageSource, copy: PageSource, unreviewed: bool) -> PageChange | str:
    page = parse_page(source, file)
    texts: dict[PageImage, str] = {}
    offsets, marked = [], []
    for image, offset, text in edited_alt_texts(source, page, copy):
        words = text.replace(DRAFT_MARK, "")
        if MARK_PATTERN.search(text) and not unreviewed:
            marked.append(str(copy.position(offset)[0]))
        elif not tidy(words).strip("()., "):
            raise BadCopy(copy, offset, _EMPTY)
        text = "" if DECORATIVE.fullmatch(words) else text
        if not text and image.slot and image.slot.closer == "]":
            _log.warning("%s:%d: %s", file.path, image.line, NOT_IN_MARKDOWN)
            if image.alt is None:
                continue
        if text != image.alt:
            texts[image] = text
            offsets.append(offset)
    if marked:
        return f"it has {counted(len(marked), 'alt text')} with {DRAFT_MARK}, first on line {marked[0]}"
    try:
        return PageChange(file, source, patch(file, source, page, texts), texts)
    except NotPatchable as error:
        cause = "with the new alt texts from here on, the page's structure would change. Edit the page itself"
        raise BadCopy(copy, offsets[0], cause) from error
