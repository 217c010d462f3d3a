"""N-grams as integers, so that counting and matching them is sorting in NumPy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

ORDERS = 4
_SHIFT = 32  # two numbers below 2^31 share one int64, which sorts as the pair does
_LOW = (1 << _SHIFT) - 1


@dataclass(frozen=True, eq=False)
class Counts:
    """How often each n-gram of one order occurs in each text. Sorted by text, then by n-gram. All int32."""

    text: np.ndarray
    ngram: np.ndarray
    count: np.ndarray


class Ngrams:
    """The n-grams of some texts, of orders 1 to 4.

    An n-gram that `known` has keeps its number, and the others are numbered after those. `known` is not changed, so
    references are indexed once for any number of systems.
    """

    def __init__(self, texts: Sequence[str], known: "Ngrams | None" = None) -> None:
        self._known = known
        self._new_words: dict[str, int] = {}
        self._new_keys: list[np.ndarray] = []  # for each order above 1, sorted (number of the prefix, last word)
        self.sizes: list[int] = []  # how many n-grams of each order have a number, known ones included
        self.counts: list[Counts] = []
        self.words, self.lengths = self._number_words(texts)  # [all words], [texts]

        text = np.repeat(np.arange(len(texts)), self.lengths)
        ends = np.cumsum(self.lengths)[text]
        starts, ngrams = np.arange(len(self.words)), self.words
        for order in range(ORDERS):
            if order:
                fits = starts + order < ends[starts]
                starts = starts[fits]
                ngrams = self._number_keys(pair(ngrams[fits], self.words[starts + order]), order)
            keys, counts = np.unique(pair(text[starts], ngrams), return_counts=True)
            self.counts.append(Counts(*(part.astype(np.int32) for part in (*unpair(keys), counts))))

    def _layers(self) -> Iterator["Ngrams"]:
        layer = self._known
        while layer is not None:
            yield layer
            layer = layer._known

    def _first_new(self, order: int) -> int:
        return self._known.sizes[order] if self._known else 0

    def _number_words(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        lengths: list[int] = []

        def split(text: str) -> list[str]:
            words = text.split()
            lengths.append(len(words))
            return words

        seen: dict[str, int] = defaultdict(count().__next__)
        places = np.fromiter(map(seen.__getitem__, chain.from_iterable(map(split, texts))), np.int64)
        numbers = np.full(len(seen), -1)
        for layer in self._layers():
            numbers = np.maximum(numbers, np.array([layer._new_words.get(word, -1) for word in seen], np.int64))
        new = numbers < 0
        self.sizes.append(self._first_new(0) + int(new.sum()))
        numbers[new] = np.arange(self._first_new(0), self.sizes[0])
        self._new_words = dict(zip(seen, numbers.tolist(), strict=True))
        return numbers[places], np.array(lengths, np.int64)

    def _number_keys(self, keys: np.ndarray, order: int) -> np.ndarray:
        distinct, places = np.unique(keys, return_inverse=True)
        numbers = np.full(len(distinct), -1)
        for layer in self._layers():
            found, where = find(distinct, layer._new_keys[order - 1])
            numbers[found] = layer._first_new(order) + where
        new = numbers < 0
        self._new_keys.append(distinct[new])
        self.sizes.append(self._first_new(order) + int(new.sum()))
        numbers[new] = np.arange(self._first_new(order), self.sizes[order])
        return numbers[places]


@dataclass(frozen=True, eq=False)
class RowNgrams:
    """The distinct n-grams of one order in each row's references."""

    keys: np.ndarray  # sorted (row, n-gram)
    slots: np.ndarray  # for each entry of the references' `Counts`, its place in `keys`

    @classmethod
    def of(cls, counts: Counts, rows: np.ndarray) -> "RowNgrams":
        keys = pair(rows[counts.text], counts.ngram)
        if (keys[1:] > keys[:-1]).all():  # as with one reference a row
            return cls(keys, np.arange(len(keys), dtype=np.int32))
        distinct, slots = np.unique(keys, return_inverse=True)
        return cls(distinct, slots.astype(np.int32))

    @property
    def row(self) -> np.ndarray:
        return self.keys >> _SHIFT

    @property
    def ngram(self) -> np.ndarray:
        return self.keys & _LOW

    def counts_in(self, predictions: Counts) -> np.ndarray:
        """How often each of these n-grams occurs in its row's prediction."""
        found, where = find(pair(predictions.text, predictions.ngram), self.keys)
        counts = np.zeros(len(self.keys), np.int32)
        counts[where] = predictions.count[found]
        return counts


def pair(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Packs two arrays of numbers into one array of sortable keys."""
    return (high.astype(np.int64, copy=False) << _SHIFT) | low


def unpair(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return keys >> _SHIFT, keys & _LOW


def find(keys: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which keys are in the sorted table, and the places of those that are."""
    places = np.searchsorted(table, keys)
    found = places < len(table)
    found[found] = table[places[found]] == keys[found]
    return found, places[found]
