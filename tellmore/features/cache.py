"""The on-disk cache of what frozen models make of an image.

Each entry is a file of its own, named by its input and renamed into place. An interrupted extraction therefore loses
nothing, and any number of processes can read and write the cache at once.
"""

import json
import os
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tellmore.runtime.errors import InputError
from tellmore.runtime.processes import share_out
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import cache_root, digest, new_file, write_json

FORMAT = 1
_Entry = TypeVar("_Entry")
_Input = TypeVar("_Input")
_MOST_THREADS = 8
_BATCHES_AHEAD = 2


class Cache:
    """Entries made with one set of `settings`. Other settings, or another format, get another folder."""

    def __init__(self, kind: str, settings: Mapping[str, object]) -> None:
        self.description = {"format": FORMAT, "kind": kind, "settings": dict(settings)}
        self.folder = cache_root() / kind / digest(self.description)

    def read_array(self, key: str) -> np.ndarray | None:
        """Memory-mapped, or None if the entry is absent or damaged."""
        try:
            return np.load(self._path(key, ".npy"), mmap_mode="r")
        except (OSError, ValueError, EOFError):
            return None

    def has_array(self, key: str) -> bool:
        return self.read_array(key) is not None

    def require_array(self, key: str) -> np.ndarray:
        """An entry that was there when the job began."""
        return self._required(self.read_array(key))

    def write_array(self, key: str, array: np.ndarray) -> None:
        self._describe()
        with new_file(self._path(key, ".npy")) as draft, draft.open("wb") as file:
            np.save(file, array)

    def read_json(self, key: str) -> Any | None:
        try:
            return json.loads(self._path(key, ".json").read_bytes())
        except (OSError, ValueError):
            return None

    def has_json(self, key: str) -> bool:
        return self.read_json(key) is not None

    def require_json(self, key: str) -> Any:
        return self._required(self.read_json(key))

    def write_json(self, key: str, value: object) -> None:
        self._describe()
        write_json(self._path(key, ".json"), value)

    def _required(self, entry: _Entry | None) -> _Entry:
        if entry is None:
            raise InputError(f"{self.folder}: features were removed while in use. Run the command again")
        return entry

    def _path(self, key: str, suffix: str) -> Path:
        return self.folder / key[:2] / (key + suffix)

    def _describe(self) -> None:
        if not (self.folder / "settings.json").exists():
            write_json(self.folder / "settings.json", self.description)


def fill(
    description: str,
    folder: Path,
    keys: Sequence[str],
    *,
    size: int,
    has: Callable[[str], bool],
    read: Callable[[str], _Input],
    store: Callable[[Sequence[str], list[_Input]], None],
) -> None:
    """Calls `store` with each batch's keys that the cache in `folder` lacks, and with what `read` gave for them.

    `read` runs in threads. The batches are the same for any number of processes, so the rounding is too.
    """
    lacking = {key for key in keys if not has(key)}
    if not lacking:
        return
    with progress(description, len(lacking)) as advance:

        def finish(batch: list[str], inputs: list[Future[_Input]]) -> None:
            store(batch, [future.result() for future in inputs])
            advance(len(batch))

        def work(batches: Sequence[Sequence[str]]) -> None:
            threads = ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1))
            waiting: deque[tuple[list[str], list[Future[_Input]]]] = deque()
            try:
                for batch in batches:
                    pending = [key for key in batch if key in lacking and not has(key)]
                    advance(len(lacking.intersection(batch)) - len(pending))  # another process did those
                    if pending:
                        waiting.append((pending, [threads.submit(read, key) for key in pending]))
                    if len(waiting) > _BATCHES_AHEAD:
                        finish(*waiting.popleft())
                while waiting:
                    finish(*waiting.popleft())
            finally:
                threads.shutdown(cancel_futures=True)

        share_out([keys[start : start + size] for start in range(0, len(keys), size)], work, folder)
