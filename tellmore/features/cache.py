"""The on-disk cache of what frozen models make of an image.

Each entry is a file of its own, named by its input and renamed into place. An interrupted extraction therefore loses
nothing, and any number of processes can read and write the cache at once.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import cache_root, digest, new_file, write_json

FORMAT = 1
_Entry = TypeVar("_Entry")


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
