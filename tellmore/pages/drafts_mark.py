"""The hidden file that marks a folder of drafts, and records what was written there."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tellmore.runtime.errors import InputError

OUTPUT_MARK = ".tellmore-drafts"


@dataclass(frozen=True)
class DraftsMark:
    """Its values are digests.

    Attributes:
        written: Of each file that a run wrote. Any other content is a person's.
        pages: For each copy, by its path below the folder: the page that it was made from, and then each version of the
            copy that has taken that page's place. Earlier versions of tellmore kept none.
        place: Of the folder's path, which tells the mark from one that was copied into a site with the drafts.
    """

    written: Sequence[str] = ()
    pages: Mapping[str, Sequence[str]] = field(default_factory=dict)
    place: str | None = None

    @classmethod
    def read(cls, path: Path) -> "DraftsMark":
        """It is empty where there is no such file."""
        if not path.is_file():
            return cls()
        try:
            saved = json.loads(path.read_bytes())
            pages = {name: [*map(str, versions)] for name, versions in saved.get("pages", {}).items()}
            return cls([*map(str, saved.get("written", ()))], pages, saved.get("place"))
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path}: this record of earlier drafts is damaged. Remove it") from error


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def place_of(folder: Path) -> str:
    return content_digest(os.fsencode(folder.resolve()))
