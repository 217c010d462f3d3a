"""Checked predictions and references, with the tokens and n-grams that several metrics share."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import Any

import numpy as np

from tellmore.records.types import Text
from tellmore.runtime.errors import InputError, some_of
from tellmore.scoring import ptb
from tellmore.scoring.ngrams import Ngrams, RowNgrams
from tellmore.scoring.notes import accent_notes, read_markup, script_notes

TOKENIZERS: dict[str, Callable[[str], str]] = {"ptb": ptb.tokenize, "none": str.strip}


def check_tokenizer(name: str) -> None:
    if name not in TOKENIZERS:
        raise InputError(f"there is no tokenizer {name!r}. Choose from {some_of(TOKENIZERS)}")


class Texts:
    """One text for each row. Its tokens and n-grams are computed when a metric first asks for them.

    `ids` name the rows in messages. N-grams are numbered as in `known`. With `plain`, markup is removed.
    """

    _role = "prediction"

    def __init__(
        self, given: Sequence[str | Text], tokenizer: str, ids: Sequence[object], known: "Texts | None", plain: bool
    ) -> None:
        check_tokenizer(tokenizer)
        self.tokenizer, self.ids, self.plain, self._known = tokenizer, ids, plain, known
        self.given, self._markup_notes = read_markup(given, plain, self._role, self._rows_of)
        self.strings = [text.string for text in self.given]

    def __len__(self) -> int:
        return len(self.strings)

    @cached_property
    def tokenized(self) -> list[str]:
        return list(map(TOKENIZERS[self.tokenizer], self.strings))

    @cached_property
    def ngrams(self) -> Ngrams:
        return Ngrams(self.tokenized, None if self._known is None else self._known.ngrams)

    def named(self, rows: Iterable[int]) -> str:
        """Names rows for a message: `row '7'`, or `rows '7', '9' and 3 more`."""
        return name_rows([self.ids[row] for row in rows])

    def notes(self, splits_words: bool) -> list[str]:
        """Warnings about these texts. `splits_words` says whether any chosen metric relies on the tokenizer."""
        return self._notes + self._script_notes if splits_words else self._notes

    @cached_property
    def _notes(self) -> list[str]:
        return [*self._markup_notes, *accent_notes(self.strings, self._role, self._rows_of)]

    @cached_property
    def _script_notes(self) -> list[str]:
        return list(script_notes(self.strings, self._role, self._rows_of))

    def _rows_of(self, places: Iterable[int]) -> str:
        return self.named(places)


class References(Texts):
    """All references, row after row. Unless they are `required`, a row may have none."""

    _role = "reference"

    def __init__(
        self,
        rows: Iterable[Iterable[str | Text]],
        tokenizer: str,
        ids: Iterable[object] | None = None,
        known: Texts | None = None,
        required: bool = True,
        plain: bool = False,
    ) -> None:
        groups = as_list(rows, "references", "one list of texts for each row")
        if not groups:
            raise InputError("there is nothing to score: the references have no rows")
        self.ids = range(len(groups)) if ids is None else as_list(ids, "ids", "one for each row")
        if len(self.ids) != len(groups):
            raise InputError(f"there are {len(self.ids):,} ids for {len(groups):,} rows of references")
        groups = [self._checked(row, group) for row, group in enumerate(groups)]
        self.per_row = np.array([len(group) for group in groups])
        if required and not self.per_row.all():
            raise InputError(f"there is no reference for {self.named(np.flatnonzero(self.per_row == 0))}")
        self.starts = np.cumsum(self.per_row) - self.per_row  # [rows], each row's first reference
        self.row = np.repeat(np.arange(len(groups)), self.per_row)  # [references]
        super().__init__([text for group in groups for text in group], tokenizer, self.ids, known, plain)

    @property
    def row_count(self) -> int:
        return len(self.per_row)

    def by_row(self, values: Sequence[Any]) -> list[Sequence[Any]]:
        """Groups a list with one value for each reference by row."""
        return [values[start : start + size] for start, size in zip(self.starts, self.per_row, strict=True)]

    def one_for_each_row(self, values: Iterable[Any], name: str) -> list[Any]:
        items = as_list(values, name, "one for each row")
        if len(items) != self.row_count:
            raise InputError(f"there are {len(items):,} {name} for {self.row_count:,} rows of references")
        return items

    def texts_for_rows(self, values: Iterable[str | Text], name: str) -> Texts:
        """Checks that there is one text for each row, and prepares them as the references are prepared."""
        items = self.one_for_each_row(values, name)
        for row, text in enumerate(items):
            if not isinstance(text, str | Text):
                raise InputError(f"{self.named([row])}: each of the {name} must be a string, not {text!r:.60}")
        return Texts(items, self.tokenizer, self.ids, self, self.plain)

    @cached_property
    def row_ngrams(self) -> list[RowNgrams]:
        return [RowNgrams.of(counts, self.row) for counts in self.ngrams.counts]

    @cached_property
    def digest(self) -> str:
        """A hash of the references that does not depend on the order of the rows."""
        return _digest(sorted(self._joined_rows))

    @cached_property
    def ordered_digest(self) -> str:
        return _digest(self._joined_rows)

    @cached_property
    def _joined_rows(self) -> list[str]:
        if (self.per_row == 1).all():
            return self.strings
        return ["\x1f".join(sorted(group)) for group in self.by_row(self.strings)]

    @cached_property
    def _notes(self) -> list[str]:
        wordless = [place for place, text in enumerate(self.tokenized) if not text]
        note = f"A reference in {self._rows_of(wordless)} has no words once it is tokenized."
        return [note, *super()._notes] if wordless else super()._notes

    def _rows_of(self, places: Iterable[int]) -> str:
        return self.named(dict.fromkeys(self.row[place] for place in places))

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
    """An argument as a list. Strings, mappings and sets are refused: they would give characters, keys or any order.

    A DataFrame gives a list for each row, without its empty cells.
    """
    if is_data_frame(values):
        return [row.dropna().tolist() for _, row in values.iterrows()]
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list, {shape}, not the {type(values).__name__} {values!r:.60}")
    return list(values)


def is_data_frame(value: object) -> bool:
    """Does not import pandas."""
    return hasattr(value, "iterrows") and hasattr(value, "columns")


def name_rows(ids: Sequence[object]) -> str:
    return f"{'row' if len(ids) == 1 else 'rows'} {some_of(ids)}"


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\x1e".join(lines).encode(errors="surrogatepass")).hexdigest()[:8]
