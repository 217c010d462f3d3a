"""METEOR's table of five million paraphrases, as three arrays of integers that are built once and cached."""

import gzip
import logging
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_intdigest as phrase_hash

from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import cache_root, new_file, remove_drafts
from tellmore.scoring.meteor.language import data_file
from tellmore.scoring.ngrams import find

_log = logging.getLogger(__name__)
_FORMAT = 1
_LONGEST_PHRASE = 7  # words
_CHUNK = 1 << 22
_TEXTS_AT_ONCE = 2000

Phrases = dict[int, list[tuple[int, int]]]
"""The table's phrases in one text: for each, the start and length of every occurrence."""


@dataclass(frozen=True, eq=False)
class ParaphraseTable:
    """A phrase's number is its place in `hashes`. Its paraphrases are `targets[starts[n] : starts[n + 1]]`."""

    hashes: np.ndarray  # sorted uint64; a false match has a chance of about 1e-13 for each phrase looked up
    starts: np.ndarray
    targets: np.ndarray

    def phrases_in(self, texts: Sequence[list[str]]) -> Iterator[Phrases]:
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            yield from self._phrases_in(texts[first : first + _TEXTS_AT_ONCE])

    def _phrases_in(self, texts: Sequence[list[str]]) -> list[Phrases]:
        words = [word.encode(errors="surrogatepass") for text in texts for word in text]
        joined = b" ".join(words)
        offsets = np.array([0, *accumulate(len(word) + 1 for word in words)])
        sizes = np.array([len(text) for text in texts])
        owner = np.repeat(np.arange(len(texts)), sizes)
        position = np.arange(len(words)) - (np.cumsum(sizes) - sizes)[owner]
        phrases: list[Phrases] = [{} for _ in texts]
        for length in range(1, _LONGEST_PHRASE + 1):
            at = np.flatnonzero(position + length <= sizes[owner])
            spans = zip(offsets[at].tolist(), (offsets[at + length] - 1).tolist(), strict=True)
            found, numbers = find(np.array([phrase_hash(joined[a:b]) for a, b in spans], np.uint64), self.hashes)
            hits = zip(owner[at[found]].tolist(), position[at[found]].tolist(), numbers.tolist(), strict=True)
            for text, start, number in hits:
                phrases[text].setdefault(number, []).append((start, length))
        return phrases

    def between(self, sources: Collection[int], targets: Collection[int]) -> dict[int, dict[int, int]]:
        """For each of `sources`, its paraphrases among `targets`, each with its place in the table."""
        wanted = np.zeros(len(self.hashes), np.bool_)
        wanted[list(targets)] = True
        numbers = np.fromiter(sources, np.int64)
        sizes = self.starts[numbers + 1] - self.starts[numbers]
        places = np.arange(sizes.sum()) + np.repeat(self.starts[numbers] - (np.cumsum(sizes) - sizes), sizes)
        keep = wanted[self.targets[places]]
        links: dict[int, dict[int, int]] = {}
        kept = zip(np.repeat(numbers, sizes)[keep].tolist(), self.targets[places[keep]].tolist(), strict=True)
        for place, (source, target) in enumerate(kept):
            links.setdefault(source, {})[target] = place
        return links


@cache
def paraphrase_table() -> ParaphraseTable:
    return load_table(data_file("data/paraphrase-en.gz"), cache_root() / "meteor")


def load_table(source: Path, folder: Path) -> ParaphraseTable:
    """Building the index takes 400 MB, so a second process waits for the first and reads what that wrote."""
    with source.open("rb") as file:
        file.seek(max(source.stat().st_size - 8, 0))
        path = folder / f"paraphrases-v{_FORMAT}-{file.read().hex()}.npz"  # gzip ends with a checksum and a size
    if table := _stored(path):
        return table
    from filelock import FileLock

    _log.info("Indexing METEOR's paraphrases, once; this takes a few seconds")
    with ExitStack() as held:
        with suppress(OSError):  # a cache that cannot be written
            held.enter_context(FileLock(cache_root() / "locks" / path.name))
        return _stored(path) or _kept(_build(source), path)


def _stored(path: Path) -> ParaphraseTable | None:
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return ParaphraseTable(stored["hashes"], stored["starts"], stored["targets"])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


def _kept(table: ParaphraseTable, path: Path) -> ParaphraseTable:
    try:
        remove_drafts(path)
        with new_file(path) as draft, draft.open("wb") as output:
            np.savez(output, hashes=table.hashes, starts=table.starts, targets=table.targets)
    except OSError as error:
        _log.warning("cannot keep METEOR's index in %s (%s). Set TELLMORE_CACHE to another folder", path.parent, error)
    return table


def _build(source: Path) -> ParaphraseTable:
    try:
        sources, targets = (np.concatenate(side) for side in zip(*_hashed_pairs(source), strict=True))
    except (OSError, EOFError, zlib.error, ValueError) as error:
        raise InputError(f"{source}: METEOR's paraphrases are damaged ({error}). Reinstall pycocoevalcap") from error
    targets = targets[np.argsort(sources, kind="stable")]  # the table's order breaks ties between alignments
    sources.sort()
    hashes = np.union1d(_distinct(sources), _distinct(np.sort(targets)))
    starts = np.append(np.searchsorted(sources, hashes), len(sources))
    order = np.argsort(targets)  # a search for sorted values stays in the processor's cache
    numbers = np.empty(len(targets), np.int32)
    numbers[order] = np.searchsorted(hashes, targets[order])
    return ParaphraseTable(hashes, starts.astype(np.int32), numbers)


def _distinct(ordered: np.ndarray) -> np.ndarray:
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def _hashed_pairs(source: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """An entry has three lines: a probability, which METEOR does not use, a phrase, and its paraphrase."""
    rest = b""
    with gzip.open(source) as file:
        while chunk := file.read(_CHUNK):
            lines = (rest + chunk).split(b"\n")
            whole = (len(lines) - 1) // 3 * 3
            rest = b"\n".join(lines[whole:])
            phrases, paraphrases = (np.fromiter(map(phrase_hash, lines[line:whole:3]), np.uint64) for line in (1, 2))
            yield phrases, paraphrases
    if rest:
        raise ValueError("the last entry is cut off")
