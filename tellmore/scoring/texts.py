"""Checked predictions and references, with the forms of them that several metrics share."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import Any

import numpy as np

from tellmore.records.types import Text
from tellmore.runtime.errors import InputError, some_of
from tellmore.scoring import ptb
from tellmore.scoring.ngrams import Ngrams, RowNgrams

TOKENIZERS: dict[str, Callable[[str], str]] = {"ptb": ptb.tokenize, "none": str.strip}


def check_tokenizer(name: str) -> None:
    if name not in TOKENIZERS:
        raise InputError(f"there is no tokenizer {name!r}. Choose from {some_of(TOKENIZERS)}")


class Texts:
    """Texts as written, tokenized and counted. Each form is made when a metric first asks for it."""

    def __init__(self, given: Sequence[str | Text], tokenizer: str, known: "Texts | None" = None) -> None:
        check_tokenizer(tokenizer)
        self.given, self.tokenizer, self._known = given, tokenizer, known
        self.strings = [text if isinstance(text, str) else text.string for text in given]

    def __len__(self) -> int:
        return len(self.strings)

    @cached_property
    def tokenized(self) -> list[str]:
        return list(map(TOKENIZERS[self.tokenizer], self.strings))

    @cached_property
    def ngrams(self) -> Ngrams:
        return Ngrams(self.tokenized, None if self._known is None else self._known.ngrams)


class References(Texts):
    """All references, row after row. Unless they are `required`, a row may have none."""

    def __init__(
        self,
        rows: Iterable[Iterable[str | Text]],
        tokenizer: str,
        ids: Iterable[object] | None = None,
        known: Texts | None = None,
        required: bool = True,
    ) -> None:
        groups = as_list(rows, "references", "one list of texts for each row")
        if not groups:
            raise InputError("there is nothing to score: the references have no rows")
        self.ids: Sequence[object] = range(len(groups)) if ids is None else _checked_ids(ids, len(groups))
        groups = [self._checked(row, group) for row, group in enumerate(groups)]
        super().__init__([text for group in groups for text in group], tokenizer, known)
        self.per_row = np.array([len(group) for group in groups])
        if required and not self.per_row.all():
            raise InputError(f"there is no reference for {self.named(np.flatnonzero(self.per_row == 0))}")
        self.starts = np.cumsum(self.per_row) - self.per_row  # [rows], each row's first reference
        self.row = np.repeat(np.arange(len(groups)), self.per_row)  # [references]

    @property
    def row_count(self) -> int:
        return len(self.per_row)

    def named(self, rows: Iterable[int]) -> str:
        """`row '7'` or `rows '7', '9' and 3 more`, for a message."""
        names = [self.ids[row] for row in rows]
        return f"{'row' if len(names) == 1 else 'rows'} {some_of(names)}"

    def by_row(self, values: Sequence[Any]) -> list[Sequence[Any]]:
        """One value for each reference, grouped by row."""
        return [values[start : start + size] for start, size in zip(self.starts, self.per_row, strict=True)]

    def one_for_each_row(self, values: Iterable[Any], name: str) -> list[Any]:
        items = as_list(values, name, "one for each row")
        if len(items) != self.row_count:
            raise InputError(f"there are {len(items):,} {name} for {self.row_count:,} rows of references")
        return items

    def texts_for_rows(self, values: Iterable[str | Text], name: str) -> Texts:
        """One text for each row, with its n-grams numbered as the references' are."""
        items = self.one_for_each_row(values, name)
        for row, text in enumerate(items):
            if not isinstance(text, str | Text):
                raise InputError(f"{self.named([row])}: each of the {name} must be a string, not {text!r:.60}")
        return Texts(items, self.tokenizer, known=self)

    @cached_property
    def row_ngrams(self) -> list[RowNgrams]:
        return [RowNgrams.of(counts, self.row) for counts in self.ngrams.counts]

    @cached_property
    def digest(self) -> str:
        """Names the references, whatever the order of the rows."""
        return _digest(sorted(self._joined_rows))

    @cached_property
    def ordered_digest(self) -> str:
        return _digest(self._joined_rows)

    @cached_property
    def _joined_rows(self) -> list[str]:
        if (self.per_row == 1).all():
            return self.strings
        return ["\x1f".join(sorted(group)) for group in self.by_row(self.strings)]

    def _checked(self, row: int, group: Any) -> Sequence[str | Text]:
        if not isinstance(group, list | tuple):
            group = as_list(group, f"{self.named([row])}: the references", 'as in ["a text"]')
        for place, text in enumerate(group, 1):
            string = text.string if isinstance(text, Text) else text
            if not isinstance(string, str):
                raise InputError(f"{self.named([row])}: reference {place} must be a string, not {text!r:.60}")
            if not string.strip():
                raise InputError(f"{self.named([row])}: reference {place} is empty")
        return group


def as_list(values: Any, name: str, shape: str) -> list[Any]:
    """Refuses what Python would iterate over wrongly: a string's characters, a mapping's keys, a set's any order."""
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list, {shape}, not the {type(values).__name__} {values!r:.60}")
    return list(values)


def _checked_ids(ids: Iterable[object], rows: int) -> list[object]:
    names = as_list(ids, "ids", "one for each row")
    if len(names) != rows:
        raise InputError(f"there are {len(names):,} ids for {rows:,} rows of references")
    return names


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\x1e".join(lines).encode(errors="surrogatepass")).hexdigest()[:8]
