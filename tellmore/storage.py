"""Writing that survives an interruption, and the names under which work is kept."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


def cache_root() -> Path:
    """`$TELLMORE_CACHE`, or the user's cache folder."""
    chosen = os.environ.get("TELLMORE_CACHE")
    return Path(chosen).expanduser() if chosen else user_cache_path("tellmore")


def digest(value: object) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` when the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with new_file(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """An empty folder that replaces `path` when the block ends without an error. For one writer at a time.

    Folders cannot be swapped in one step, so the old one is set aside first. `recover_folder` brings it back if the
    process died in between.
    """
    draft, previous = folder_draft(path), _set_aside(path)
    recover_folder(path)
    for stale in (draft, previous):
        shutil.rmtree(stale, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            path.rename(previous)
        draft.rename(path)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def folder_draft(path: Path) -> Path:
    """Where `new_folder` builds `path`, for other processes that add files to it."""
    return path.with_name(f".{path.name}.tmp")


def recover_folder(path: Path) -> None:
    if not path.exists() and _set_aside(path).exists():
        _set_aside(path).rename(path)


def _set_aside(path: Path) -> Path:
    return path.with_name(f".{path.name}.old")
