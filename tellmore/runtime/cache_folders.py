"""What the cache holds, and clearing it."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.storage import cache_root

COMPUTED = {
    "box-proposals": "an open detector's boxes",
    "contexts": "encoded contexts",
    "detections": "detected objects",
    "drafts": "descriptions and drafts of alt text",
    "image-embeddings": "embeddings of images",
    "image-encodings": "the output of chat models' vision towers",
    "judge-answers": "a judge's answers",
    "meteor": "METEOR's index of paraphrases",
    "page-pictures": "the images of unfinished drafting jobs",
    "parts-of-speech": "parts of speech",
    "phrase-embeddings": "an open detector's embeddings of phrases",
    "readable-images": "which images open",
    "recoded": "UTF-8 copies of region files",
    "regions": "region features",
    "sentence-embeddings": "embeddings of sentences",
    "uploads": "files on their way to the Hub",
}
# Making these again needs a network or the original files, and stored results may point into them.
KEPT_UNLESS_NAMED = {
    "datasets": "downloaded data sets, and any files that you put there",
    "embedded-1": "images from inside Parquet files and workbooks",
    "spacy": "spaCy's model",
    "text-purpose": "which classifier was trained last",
    "unpacked": "the files of archives",
}
KINDS = COMPUTED | KEPT_UNLESS_NAMED
_OWN_NAME = re.compile(r"\.?([0-9a-f]{32}|paraphrases-v\d+-[0-9a-f]+)(\..+)?")


@dataclass(frozen=True)
class Holding:
    kind: str
    files: int
    size: int  # bytes


def holdings(kinds: Sequence[str] = ()) -> list[Holding]:
    """Each of these kinds, or of all, that has any file. The largest comes first."""
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise InputError(f"the cache has no kind {some_of(unknown)}. Choose from {', '.join(sorted(KINDS))}")
    sizes = {kind: [size for entry in _entries(kind) for size in _sizes(entry)] for kind in kinds or KINDS}
    found = [Holding(kind, len(own), sum(own)) for kind, own in sizes.items() if own]
    return sorted(found, key=lambda holding: -holding.size)


def clear(kinds: Sequence[str] = ()) -> list[Holding]:
    """Removes these kinds, or all that can be computed again, and gives what they held.

    Each entry is first renamed, so that an interruption leaves no part of one that would pass for the whole.
    """
    held = holdings(kinds or list(COMPUTED))
    for entry in [entry for holding in held for entry in _entries(holding.kind)]:
        with suppress(FileNotFoundError):  # a running job has replaced it
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry.rename(entry.with_name(f".{uuid4().hex}.tmp")))
            else:
                entry.unlink()
    return held


def _entries(kind: str) -> list[Path]:
    """The cache may be a folder that also holds the user's own `drafts` or `regions`, so names are checked."""
    entries = (cache_root() / kind).glob("*")
    return [entry for entry in entries if kind in KEPT_UNLESS_NAMED or _OWN_NAME.fullmatch(entry.name)]


def _sizes(entry: Path) -> Iterator[int]:
    below = (Path(parent, name) for parent, _, names in os.walk(entry) for name in names)
    for path in below if entry.is_dir() and not entry.is_symlink() else [entry]:
        with suppress(FileNotFoundError):
            yield path.lstat().st_size
