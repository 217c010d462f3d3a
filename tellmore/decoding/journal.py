"""Texts that are finished, kept so that an interrupted job goes on where it stopped."""

import logging
from collections.abc import Mapping
from pathlib import Path

from tellmore.backends.writer import Written
from tellmore.records.files.text_files import read_json
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest, write_json

FORMAT = 1
_log = logging.getLogger(__name__)


class Journal:
    """One small file a batch, in a folder named by `settings`, so that only work made with them is found again."""

    def __init__(self, root: Path, settings: Mapping[str, object]) -> None:
        description = {"format": FORMAT, "settings": dict(settings)}
        self.folder = root / digest(description)
        write_json(self.folder / "settings.json", description)
        self.texts: dict[str, Written] = {}
        self._read: set[str] = set()
        self.refresh()

    def refresh(self) -> None:
        """Takes in what other processes have added."""
        for part in sorted(one for one in self.folder.glob("texts-*.json") if one.name not in self._read):
            try:
                self.texts |= {key: Written(**value) for key, value in read_json(part).items()}
                self._read.add(part.name)
            except (InputError, TypeError, AttributeError):
                _log.warning("%s is damaged, so its texts are written again", part)
                part.unlink(missing_ok=True)

    def add(self, texts: Mapping[str, Written]) -> None:
        new = {key: text for key, text in texts.items() if key not in self.texts}
        part = self.folder / f"texts-{digest(sorted(new))}.json"
        write_json(part, {key: vars(text) for key, text in new.items()})
        self.texts |= new
        self._read.add(part.name)
