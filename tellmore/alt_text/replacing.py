"""Replaces pages together, keeps what they held, and restores it for `tellmore alt-text --undo`."""

import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tellmore.alt_text.findings import FORMAT, RestoredPages
from tellmore.alt_text.ignoring import site_pages
from tellmore.pages import PageFile, PageImage
from tellmore.pages.finding import Paths, content_digest
from tellmore.pages.source import PageSource
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import new_file, only_writer, remove_drafts, user_path, write_json

_HISTORY, _UNFINISHED = ".tellmore-undo", "unfinished.json"


@dataclass(frozen=True)
class PageChange:
    """A page as it was read, and its `content` with the new alt `texts`."""

    file: PageFile
    source: PageSource
    content: bytes
    texts: Mapping[PageImage, str]

    def to_json(self) -> dict[str, object]:
        return {
            "page": self.file.name.as_posix(),
            "alt_texts": [{"line": image.line, "old": image.alt, "new": text} for image, text in self.texts.items()],
            "old_content": self.source.content.decode(errors="surrogateescape"),
            "new_digest": content_digest(self.content),
        }


def replace_pages(changes: Sequence[PageChange], folder: Path) -> tuple[Path, ...]:
    """Saves the pages' old content below `folder`, then writes the new. Returns the pages that changed.

    A run that finishes an interrupted one adds to its record, so that one undo reverts both.
    """
    changes, unfinished = [change for change in changes if change.texts], folder / _HISTORY / _UNFINISHED
    if changes:
        earlier = _read_step(unfinished) if unfinished.is_file() else []
        remove_drafts(unfinished)
        write_json(unfinished, {"format": FORMAT, "pages": [*earlier, *map(PageChange.to_json, changes)]}, durable=True)
        _write_together([(change.file.path, change.source.content, change.content) for change in changes])
    if unfinished.is_file():
        unfinished.replace(unfinished.with_stem(str(_last_step(folder) + 1)))
    return tuple(change.file.path for change in changes)


def undo_drafts(
    pages: Paths, drafts: str | os.PathLike[str] = "alt-text-drafts", *, root: str | os.PathLike[str] | None = None
) -> RestoredPages:
    """Restores the pages that the last `apply_drafts`, or `draft_alt_text(in_place=True)`, changed.

    A page that was edited since is named and left as it is. Each further call undoes one earlier run.

    >>> undo_drafts("site", "drafts").changed
    (PosixPath('site/index.html'),)

    Args:
        pages: The files and folders that were given to that run.
        drafts: Its folder of drafts.
        root: The site's folder. Links to pages outside it are not followed.
    """
    return restore_pages(site_pages(pages, root).files, user_path(drafts))


def restore_pages(files: Iterable[PageFile], folder: Path) -> RestoredPages:
    paths = {file.name.as_posix(): file.path for file in files}
    with only_writer(folder):
        step = folder / _HISTORY / _UNFINISHED
        if not step.is_file() and not (step := step.with_stem(str(_last_step(folder)))).is_file():
            raise InputError(f"{folder}: there is nothing to undo, as no change of a page is recorded there")
        entries = _read_step(step)
        current = {entry["page"]: paths[entry["page"]].read_bytes() for entry in entries if entry["page"] in paths}
        restored, left = dict(current), {}
        for entry in reversed(entries):
            name, old = entry["page"], entry["old_content"].encode(errors="surrogateescape")
            if name not in paths:
                left[name] = "it is not among the pages given"
            elif content_digest(restored[name]) == entry["new_digest"]:
                restored[name] = old
            elif restored[name] != old:
                left[name] = f"it was edited since. Its old alt texts are in {step}: delete that to undo earlier runs"
        changed = [name for name in current if restored[name] != current[name]]
        _write_together([(paths[name], current[name], restored[name]) for name in changed])
        if left:
            write_json(step, {"format": FORMAT, "pages": [entry for entry in entries if entry["page"] in left]})
        else:
            step.unlink()
    return RestoredPages(
        tuple(paths[name] for name in changed), {paths.get(name, Path(name)): cause for name, cause in left.items()}
    )


def _last_step(folder: Path) -> int:
    return max((int(path.stem) for path in (folder / _HISTORY).glob("*.json") if path.stem.isdecimal()), default=0)


def _read_step(path: Path) -> list[dict[str, str]]:
    """The entries of one run's record, as `PageChange.to_json` wrote them."""
    try:
        step = json.loads(path.read_bytes())
        texts = (entry[key] for entry in step["pages"] for key in ("page", "old_content", "new_digest"))
        if step["format"] == FORMAT and all(isinstance(text, str) for text in texts):
            return step["pages"]
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise InputError(f"{path}: this record of replaced pages is damaged, or from a newer version of tellmore")


def _write_together(pages: Sequence[tuple[Path, bytes, bytes]]) -> None:
    """Replaces each `(path, old content, new content)`, keeping symbolic links and permissions.

    No page is replaced until all are written, so a full disk or a read-only folder changes none.
    """
    remove_drafts(*(path.resolve() for path, _, _ in pages))
    with ExitStack() as renames:
        for path, _, new in reversed(pages):
            temporary = renames.enter_context(new_file(path.resolve(), durable=True))
            temporary.write_bytes(new)
            shutil.copymode(path, temporary)
        for path, old, _ in pages:
            if path.read_bytes() != old:
                raise InputError(f"{path} changed while this command ran, so no page was changed")
