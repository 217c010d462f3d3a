"""Word vectors in the files of word2vec (text or binary), GloVe and fastText (`.vec`), gzipped or not."""

import codecs
import re
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
from xxhash import xxh3_64_intdigest as word_hash

from tellmore.records.files.text_files import open_bytes
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import file_digest, user_path

_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+([1-9]\d{0,5})\s*")
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1f]")
_SAMPLE = 1 << 16
_CHUNK = 1 << 22


class WordVectorFile:
    """Reads the file once to find where each word is, and keeps 16 bytes a word. Vectors are read when asked for."""

    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path)
        with open_bytes(self.path) as file:
            sample = file.read(_SAMPLE)
        if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in sample[:2]:
            raise InputError(f"{self.path}: word vectors must be in UTF-8, or in word2vec's binary format")
        body = sample.removeprefix(codecs.BOM_UTF8).lstrip()
        first, _, rest = body.partition(b"\n")
        header = _HEADER.fullmatch(first)
        self._count = int(header[1]) if header else None
        self._start = len(sample) - len(rest if header else body)
        self._first_line = sample.count(b"\n", 0, self._start) + 1
        self._size = int(header[2]) if header else len(first.split()) - 1
        self._binary = bool(header) and not _is_text(rest, self._size)
        if self._size < 1 or not (header or _is_text(body, self._size)):
            raise InputError(f"{self.path}: not a word2vec or GloVe file. Expected a word and its numbers on each line")

    @cached_property
    def identity(self) -> str:
        return f"{self.path.name}@{file_digest(self.path)[:8]}"

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        """float32 [N, D], with zeros for a word that the file has neither as written nor in lower case."""
        offsets = self._offsets(words)
        offsets = np.where(offsets >= 0, offsets, self._offsets([word.lower() for word in words]))
        vectors = np.zeros((len(words), self._size), np.float32)
        with open_bytes(self.path) as file, np.errstate(over="ignore"):  # what overflows is not finite, and is refused
            for place in np.argsort(offsets)[np.sum(offsets < 0) :]:  # forwards only: gzip cannot jump back
                file.seek(int(offsets[place]))
                try:
                    values = (
                        np.frombuffer(file.read(4 * self._size), "<f4") if self._binary else file.readline().split()
                    )
                    vectors[place] = np.asarray_chkfinite(values, np.float32).reshape(self._size)
                except ValueError as error:
                    raise InputError(
                        f"{self.path}: the vector of {words[place]!r} is not {self._size} finite numbers"
                    ) from error
        return vectors

    def _offsets(self, words: Sequence[str]) -> np.ndarray:
        hashes, offsets = self._index
        wanted = np.array([word_hash(word.encode(errors="surrogatepass")) for word in words], np.uint64)
        places = np.minimum(np.searchsorted(hashes, wanted), len(hashes) - 1)
        return np.where(hashes[places] == wanted, offsets[places], -1)

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        """Sorted hashes of the words, and where each vector starts. Of a repeated word, the first counts."""
        hashes, offsets = array("Q"), array("q")
        with open_bytes(self.path) as file:
            file.seek(self._start)
            for word, offset in self._binary_entries(file) if self._binary else self._text_entries(file):
                hashes.append(word_hash(word))
                offsets.append(offset)
        if not hashes or self._count not in (None, len(hashes)):
            raise InputError(f"{self.path}: the first line promises {self._count:,} words; there are {len(hashes):,}")
        order = np.argsort(hashes, kind="stable")
        return np.asarray(hashes)[order], np.asarray(offsets)[order]

    def _text_entries(self, file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
        offset = self._start
        for number, line in enumerate(file, self._first_line):
            if cells := line.strip().replace(b"\t", b" "):
                # Counting is much quicker than splitting, which only a word with a space in it needs (GloVe has some).
                plain = cells.count(b" ") == self._size
                word = cells[: cells.index(b" ")] if plain else self._odd_word(line, number)
                yield word, offset + line.index(word) + len(word)
            offset += len(line)

    def _odd_word(self, line: bytes, number: int) -> bytes:
        cells = line.rsplit(None, self._size)
        if len(cells) <= self._size or (len(cells[0].split()) > 1 and _is_text(b"x " + cells[0].split()[-1], 1)):
            found = len(line.split()) - 1
            raise InputError(f"{self.path}, line {number}: expected a word and {self._size} numbers, found {found}")
        return cells[0].strip()

    def _binary_entries(self, file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
        offset, pending = self._start, b""
        while chunk := file.read(_CHUNK):
            pending, start = pending + chunk, 0
            while (space := pending.find(b" ", start)) >= 0 and space + 4 * self._size < len(pending):
                yield pending[start:space].lstrip(b"\n"), offset + space + 1
                start = space + 1 + 4 * self._size
            offset, pending = offset + start, pending[start:]


def _is_text(sample: bytes, size: int) -> bool:
    """Whether the first entry ends in numbers that are written out."""
    line = sample.lstrip().partition(b"\n")[0]
    try:
        return bool([float(cell) for cell in line.split()[1:][-size:]]) and not _CONTROL.search(line)
    except ValueError:
        return False
