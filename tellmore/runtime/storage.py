"""Writes files and folders atomically, and computes the digests under which work is cached."""

import errno
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from platformdirs import user_cache_path

from tellmore.runtime.errors import InputError

_DRAFT = re.compile(r"\.(.+)\.[0-9a-f]{8}\.tmp", re.DOTALL)
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
# How libraries word a full disk: by the system's message, or as NumPy and torch do.
_SHORT_WRITE = re.compile(
    r"No space left|quota exceeded|File too large|requested and \d+ written|unexpected pos|file write failed"
)
_HEAD = 1 << 16


def user_path(path: str | os.PathLike[str]) -> Path:
    """The path with `~` expanded. As in a shell, `~name` stays as it is where there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def name_to_load(name: str) -> str:
    """Expands `~` in a model's folder, and leaves a name on the Hub as it is."""
    return str(user_path(name)) if name.startswith("~") else name


def cache_root() -> Path:
    """`$TELLMORE_CACHE`, or the user's cache folder."""
    chosen = os.environ.get("TELLMORE_CACHE")
    return user_path(chosen) if chosen else user_cache_path("tellmore")


def digest(value: object) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def file_stamps(paths: Iterable[Path]) -> dict[str, tuple[int, int, int]]:
    """The size and times of each file that exists, to notice edits without reading the files."""
    states = {str(path): path.stat() for path in paths if path.is_file()}
    return {path: (state.st_size, state.st_mtime_ns, state.st_ctime_ns) for path, state in states.items()}


@contextmanager
def writing(path: str | Path, draft: Path | None = None) -> Iterator[None]:
    """Makes a failure to write an `OSError` that names `path`, where it would name no file or the hidden `draft`."""
    try:
        yield
    except Exception as error:  # safetensors, tokenizers and torch raise errors of their own
        number = getattr(error, "errno", None)
        named = getattr(error, "filename2", None) or getattr(error, "filename", None)  # a copy names both its files
        if not named and number in _WRITE_ERRORS:
            raise OSError(number, os.strerror(number), str(path)) from error
        if named and number and draft and draft in (Path(str(named)), *Path(str(named)).parents):
            raise OSError(number, os.strerror(number), str(path / Path(named).relative_to(draft))) from error
        if named == str(path) and number:  # the draft could not take its name
            raise OSError(number, os.strerror(number), named) from error
        if not (named or isinstance(error, InputError)) and _SHORT_WRITE.search(str(error)):
            raise OSError(errno.ENOSPC, "It could not be written whole. Is the disk full?", str(path)) from error
        raise


@contextmanager
def new_file(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """A temporary path that becomes `path` when the block ends without an error.

    A `durable` file is on the disk before it gets its name, so that a power cut cannot leave it empty.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with writing(path, draft):
            yield draft
            if durable:
                _flush(draft)
            draft.replace(path)
            if durable:
                _flush(path.parent)
    finally:
        with suppress(OSError):  # a read-only disk refuses this even where there is no such file
            draft.unlink()


def remove_drafts(*paths: Path) -> None:
    """Deletes the temporary files that a killed `new_file` left for these paths, which must have no other writer."""
    wanted = set(paths)
    for folder in {path.parent for path in paths}:
        for draft, target in drafts_in(folder).items():
            if target in wanted:
                draft.unlink()


def drafts_in(folder: Path) -> dict[Path, Path]:
    """Each unfinished file of `new_file`, with the path that it was to get."""
    return {path: folder / match[1] for path in folder.glob(".*.tmp") if (match := _DRAFT.fullmatch(path.name))}


@contextmanager
def only_writer(path: Path, name: str = "") -> Iterator[None]:
    """Locks an output, so that a second job on it is refused. The message calls the output `name`, if given.

    The lock lies in the cache, so that none is left among results. Where that cannot be written, there is no lock.
    """
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        try:
            held.enter_context(FileLock(cache_root() / "locks" / digest(str(path.resolve())), blocking=False))
        except Timeout as error:
            raise InputError(f"{name or path}: another command is writing there. Wait until it has ended") from error
        except OSError:
            pass
        yield


def write_bytes(path: Path, content: bytes) -> None:
    with new_file(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str, *, durable: bool = False) -> None:
    """Writes UTF-8. A lone surrogate, from a cut-off emoji or a file's name, becomes an escape that JSON can read."""
    with new_file(path, durable=durable) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_json(path: Path, value: object, *, durable: bool = False) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n", durable=durable)


@contextmanager
def new_folder(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """An empty folder that replaces `path` when the block ends without an error. For one writer at a time.

    Folders cannot be swapped in one step, so the old one is set aside first. `recover_folder` brings it back if the
    process died in between.
    """
    draft = folder_draft(path)
    recover_folder(path)
    try:
        with writing(path, draft):
            draft.mkdir(parents=True)
            yield draft
            for entry in (*draft.rglob("*"), draft) if durable else ():
                _flush(entry)
            if path.exists():
                path.rename(_set_aside(path))
            draft.rename(path)
            if durable:
                _flush(path.parent)
    finally:
        recover_folder(path)


def folder_draft(path: Path) -> Path:
    """Where `new_folder` builds `path`, for other processes that add files to it."""
    return path.with_name(f".{path.name}.tmp")


def recover_folder(path: Path) -> None:
    """Cleans up after an interrupted `new_folder`, leaving the newest complete folder at `path`."""
    shutil.rmtree(folder_draft(path), ignore_errors=True)
    if not path.exists() and _set_aside(path).exists():
        _set_aside(path).rename(path)
    shutil.rmtree(_set_aside(path), ignore_errors=True)


def _flush(path: Path) -> None:
    """Forces a file or folder to disk. Some systems cannot flush folders, and Windows needs write access."""
    with suppress(OSError) if path.is_dir() else nullcontext():
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _set_aside(path: Path) -> Path:
    return path.with_name(f".{path.name}.old")


def check_own(path: Path, mark: str) -> None:
    """Refuses a file that does not have `mark` near its start."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, where a file was to be written")
    if path.exists():
        with path.open("rb") as file:
            if mark.encode() not in file.read(_HEAD):
                raise InputError(f"{path} was not written by this command, so it is not replaced. Choose another name")
