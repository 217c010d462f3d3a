"""The store of finished texts, from which an interrupted job continues."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from tellmore.backends.interface import Completion
from tellmore.records.files.text_files import read_json
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest, write_json

FORMAT = 1
_log = logging.getLogger(__name__)


class Journal:
    """Keeps one small file for each batch. The folder is named by `settings`, so that other settings reuse nothing."""

    def __init__(self, root: Path, settings: Mapping[str, object]) -> None:
        description = {"format": FORMAT, "settings": dict(settings)}
        self.folder = root / digest(description)
        write_json(self.folder / "settings.json", description)
        self.texts: dict[str, Completion] = {}
        self._read: set[Path] = set()

    def missing(self, keys: Iterable[str]) -> set[str]:
        """Reads what any process has added, and gives the keys that still have no text."""
        for part in sorted(set(self.folder.glob("texts-*.json")) - self._read):
            try:
                self.texts |= {key: Completion(**value) for key, value in read_json(part).items()}
                self._read.add(part)
            except (InputError, TypeError, AttributeError):
                _log.warning("%s is damaged, so its texts are written again", part)
                part.unlink(missing_ok=True)
        return set(keys) - self.texts.keys()

    def add(self, texts: Mapping[str, Completion]) -> None:
        """Stores new texts under their keys."""
        part = self.folder / f"texts-{digest(sorted(texts))}.json"
        write_json(part, {key: {"text": item.text, "cut_off": item.cut_off} for key, item in texts.items()})
        self.texts |= texts
        self._read.add(part)
