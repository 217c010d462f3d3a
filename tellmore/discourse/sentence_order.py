"""A score for the order of a text's sentences that needs no reference, fitted on people's paragraphs.

An order's score is the sum of three things: how well each sentence's words suit its place, whether what a sentence
takes for granted has been introduced before it, and whether neighbours share words. The weights make each paragraph of
the corpus as likely as possible among the other orders of its own sentences.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, pairwise, permutations

import numpy as np
from scipy import optimize, sparse, special

from tellmore.lexicon import lexicon, stem, words_of
from tellmore.records import Text
from tellmore.runtime.errors import InputError

FEWEST_PARAGRAPHS = 50
_MOST_PARAGRAPHS = 10_000
_OTHER_ORDERS = 119
_LONGEST = 40  # sentences of a text that are read
_LEAST_COUNT = 2
_PENALTY = 25.0
_PAIR_SCALE = 4  # there are few of these features and much evidence for each, so they are penalised less
_SURFACES = frozenset(("wall", "floor", "ceiling"))
_EVERYWHERE = _SURFACES | {"room", "position", "picture"}
_PLACES = 5  # the ways in which a place is described; see `_place_values`
_OLD = frozenset("the this that these those its their".split())
_COMMON = _OLD | frozenset(
    "a an and are as at be by for from has have in is it of on or s some there they to two with".split()
)


@dataclass(frozen=True)
class _Sentence:
    features: frozenset[str]
    words: frozenset[str]
    granted: frozenset[str]  # nouns after "the"
    introduced: frozenset[str]


class SentenceOrder:
    """A model of the order of sentences in a paragraph, fitted on people's texts.

    `SentenceOrder(corpus).score(texts)`. A corpus of a few thousand paragraphs is fitted in seconds.

    It learns that corpus's conventions, such as opening with the kind of room, so fit it on texts like those it judges.
    """

    def __init__(self, corpus: Sequence[Text | str | Sequence[str]]) -> None:
        paragraphs = list(islice((some for text in corpus if len(some := _read(Text.of(text))) > 1), _MOST_PARAGRAPHS))
        if len(paragraphs) < FEWEST_PARAGRAPHS:
            raise InputError(
                f"sentence order is fitted on at least {FEWEST_PARAGRAPHS} paragraphs of two sentences or more, "
                f"and this corpus has {len(paragraphs)}"
            )
        counts = Counter(feature for some in paragraphs for sentence in some for feature in sentence.features)
        self.paragraphs = len(paragraphs)
        self._columns = {
            name: at for at, name in enumerate(sorted(key for key in counts if counts[key] >= _LEAST_COUNT))
        }
        self._weights = self._fit(list(self._batches(paragraphs)))

    def score(self, texts: Sequence[Text | str | Sequence[str]]) -> list[float | None]:
        """For each text, the share of its other orders that its own beats: 1 is best, and 0.5 is chance.

        Up to five sentences, all other orders are tried, and beyond that a fixed sample of 119. A tie counts half.
        A text of one sentence has no order, and gets None.
        """
        scores: list[float | None] = [None] * len(texts)
        for batch in self._batches([_read(Text.of(text)) for text in texts]):
            totals = batch.scores(self._weights)
            lead = (totals[:, :1] - totals[:, 1:]).round(9)
            for row, share in zip(batch.rows, (np.sign(lead).mean(axis=1) + 1) / 2, strict=True):
                scores[row] = float(share)
        return scores

    def _batches(self, paragraphs: Sequence[Sequence[_Sentence]]) -> Iterator["_Batch"]:
        for size in sorted({len(some) for some in paragraphs} - {0, 1}):
            rows = [row for row, some in enumerate(paragraphs) if len(some) == size]
            known = [
                [self._columns[name] for name in sorted(sentence.features) if name in self._columns]
                for row in rows
                for sentence in paragraphs[row]
            ]
            starts = np.cumsum([0, *map(len, known)])
            columns = np.array([column for some in known for column in some], dtype=np.int64)
            words = sparse.csr_array((np.ones(len(columns)), columns, starts), (len(known), len(self._columns)))
            pairs = np.array(
                [[[_between(a, b) for b in paragraphs[row]] for a in paragraphs[row]] for row in rows], float
            )
            yield _Batch(rows, size, words, pairs.reshape(len(rows), size * size, -1))

    def _fit(self, batches: Sequence["_Batch"]) -> np.ndarray:
        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            total, gradient = _PENALTY * weights @ weights / 2, _PENALTY * weights
            for batch in batches:
                chances = special.log_softmax(batch.scores(weights), axis=1)
                errors = np.exp(chances)
                errors[:, 0] -= 1
                total, gradient = total - chances[:, 0].sum(), gradient + batch.gradient(errors)
            return total, gradient

        start = np.zeros(len(self._columns) * _PLACES + 2 * batches[0].pairs.shape[-1])
        return optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 80}).x


@dataclass(frozen=True)
class _Batch:
    """P paragraphs of N sentences, in O orders of which the first is their own."""

    rows: list[int]
    size: int
    words: sparse.csr_array  # [P * N, features]
    pairs: np.ndarray  # [P, N * N, K]

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """[P, O]"""
        places, links = _orders(self.size)
        of_words, of_pairs = np.split(weights, [self.words.shape[1] * _PLACES])
        placed = (self.words @ of_words.reshape(-1, _PLACES)).reshape(len(self.rows), -1)  # [P, N * PLACES]
        linked = (self.pairs @ of_pairs.reshape(-1, 2)).reshape(len(self.rows), -1)  # [P, N * N * 2]
        return placed @ places.T + linked @ links.T

    def gradient(self, errors: np.ndarray) -> np.ndarray:
        places, links = _orders(self.size)
        of_words = self.words.T @ (errors @ places).reshape(-1, _PLACES)
        of_pairs = self.pairs.reshape(-1, self.pairs.shape[-1]).T @ (errors @ links).reshape(-1, 2)
        return np.concatenate([of_words.ravel(), of_pairs.ravel()])


@cache
def _orders(size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each order: how each sentence's place is described, and for each pair if it is before, and right before."""
    orders = dict.fromkeys(permutations(range(size)) if size <= 5 else [tuple(range(size))])
    random = np.random.default_rng(0)
    while size > 5 and len(orders) <= _OTHER_ORDERS:
        orders[tuple(random.permutation(size).tolist())] = None
    places = np.array(list(orders))  # [O, N]
    ahead = places[:, None, :] - places[:, :, None]
    links = np.stack([ahead > 0, ahead == 1], axis=-1)
    return _place_values(places, size).reshape(len(places), -1), links.reshape(len(places), -1).astype(float)


def _place_values(places: np.ndarray, size: int) -> np.ndarray:
    """Words tell the opening from the rest much better than they tell later places apart, hence the scales."""
    values = [places == 0, places == 1, places > 1, places == size - 1, places / (size - 1)]
    return np.stack(values, axis=-1) * [1.5, 0.3, 0.3, 0.3, 1.2]


def _between(first: _Sentence, second: _Sentence) -> tuple[float, ...]:
    """What speaks for, or against, `first` coming before `second`."""
    shared = first.words & second.words
    signs = (
        bool((first.introduced - _EVERYWHERE) & second.granted),
        bool(first.introduced & second.granted),
        bool((first.introduced | first.granted) & (second.introduced | second.granted) - _EVERYWHERE),
        bool(shared),
        len(shared) / max(len(second.words), 1),
        bool(shared) and not second.features.isdisjoint(("also", "another", "other", "more")),
        bool(first.introduced) and not second.features.isdisjoint(("^ it", "^ they", "^ its")),
        all(_SURFACES & (sentence.introduced | sentence.granted) for sentence in (first, second)),
    )
    return tuple(0 if first is second else _PAIR_SCALE * sign for sign in signs)


def _read(text: Text) -> list[_Sentence]:
    return [_sentence(sentence) for sentence in text.sentences[:_LONGEST]]


def _sentence(sentence: str) -> _Sentence:
    words = words_of(re.sub(r"['’]", " ", sentence))
    features = {
        *words,
        *map(" ".join, pairwise(["^", *words, "$"])),
        "^ " + " ".join(words[:2]),
        "^ " + " ".join(words[:3]),
    }
    features |= {f"length {min(len(words) // 3, 7)}", f"capital {sentence[:1].isupper()}"}
    features |= {f"mark {mark}" for mark in ".,;!" if mark in sentence}
    granted: set[str] = set()
    introduced: set[str] = set()
    old, first = False, True
    for place, word in enumerate(words):
        if word in _COMMON:
            old = word in _OLD
        elif entry := lexicon().look_up(words[: place + 1]):
            lineage = entry.kinds[0].lineage
            (granted if old else introduced).add(lineage[0])
            features |= {f"{'the' if old else 'a'} <{name}>" for name in lineage}
            features |= {f"first <{name}>" for name in lineage if first}
            first = False
    content = frozenset(stem(word) for word in words if word not in _COMMON)
    return _Sentence(frozenset(features), content, frozenset(granted), frozenset(introduced))
