"""`tellmore alt-text --apply`: the corrected copies take the place of the pages that they were made from."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tellmore.alt_text.checking import problem_of
from tellmore.alt_text.findings import DRAFT_MARK, FORMAT, Problem, counted
from tellmore.pages import PageFile, find_pages, read_page
from tellmore.pages.drafts_mark import OUTPUT_MARK, DraftsMark, content_digest
from tellmore.pages.finding import Paths
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import only_writer, user_path
from tellmore.runtime.terminal import visible


@dataclass(frozen=True)
class AppliedDrafts:
    """`changed` are the pages that were replaced. `left` has the cause for each copy that has to wait."""

    changed: tuple[Path, ...]
    left: Mapping[Path, str]

    def to_json(self) -> dict[str, object]:
        left = [{"copy": str(copy), "cause": cause} for copy, cause in self.left.items()]
        return {"format": FORMAT, "changed": [str(path) for path in self.changed], "left": left}

    def summary(self) -> str:
        lines = [
            *(f"{path}: changed" for path in self.changed),
            *(f"{copy}: not applied, because {cause}" for copy, cause in self.left.items()),
            f"{counted(len(self.changed), 'page')} changed" + (f"; {len(self.left):,} not" if self.left else ""),
        ]
        return "\n".join(map(visible, lines))


def apply_drafts(
    pages: Paths,
    drafts: str | os.PathLike[str] = "alt-text-drafts",
    *,
    unreviewed: bool = False,
    root: str | os.PathLike[str] | None = None,
) -> AppliedDrafts:
    """Puts the corrected copies of `draft_alt_text` in the place of their pages, unless those were edited since.

    >>> apply_drafts("site", "drafts").changed
    (PosixPath('site/index.html'),)

    Args:
        pages: As they were given to `draft_alt_text`.
        drafts: The folder that it wrote.
        unreviewed: Also take copies in which a draft still carries its mark.
        root: The site's folder. Links to pages outside it are not followed.
    """
    from tellmore.alt_text.output import replace_pages, write_mark  # too heavy for --check

    folder, files = user_path(drafts), {file.name.as_posix(): file for file in find_pages(pages, root)}
    with only_writer(folder):
        mark, left, changes = _read_mark(folder), {}, []
        known = dict(mark.pages)
        for name, copy, new in _copies(folder, mark):
            file, versions = files.get(name), mark.pages[name]
            if file and file.path.samefile(copy):
                raise InputError(f"{file.path} is one of the copies. Name the site's own pages")
            old = file.path.read_bytes() if file else None
            if file and old is not None and old != new and content_digest(old) in versions:
                if not unreviewed and (waiting := _marked(replace(file, path=copy))):
                    left[copy] = f"it has {counted(waiting, 'alt text')} with {DRAFT_MARK}"
                    continue
                changes.append((file.path, old, new))
            elif content_digest(new) in versions:  # the copy has nothing new, whatever became of its page
                continue
            elif old != new:
                left[copy] = _cause(file)
                continue
            known[name] = list(dict.fromkeys([*versions, content_digest(new)]))
        replace_pages(changes)
        write_mark(folder / OUTPUT_MARK, replace(mark, pages=known))
    return AppliedDrafts(tuple(path for path, _, _ in changes), left)


def _read_mark(folder: Path) -> DraftsMark:
    if not (folder / OUTPUT_MARK).is_file():
        raise InputError(f"{folder}: this is not a folder of drafts, as `tellmore alt-text --out DIR` writes one")
    mark = DraftsMark.read(folder / OUTPUT_MARK)
    if not mark.pages:
        raise InputError(
            f"{folder} has no record of the pages that were copied there. Draft again, or compare any copies with "
            "their pages yourself"
        )
    return mark


def _copies(folder: Path, mark: DraftsMark) -> Iterator[tuple[str, Path, bytes]]:
    """To delete a copy is to turn it down."""
    for name in mark.pages:
        if (copy := folder / name).is_file():
            yield name, copy, copy.read_bytes()


def _marked(copy: PageFile) -> int:
    return sum(problem_of(image) == Problem.UNREVIEWED for image in read_page(copy).images)


def _cause(file: PageFile | None) -> str:
    if file is None:
        return "its page is not among those given"
    return f"{file.path} was edited after the copy was made. Move the alt texts over yourself, and delete the copy"
