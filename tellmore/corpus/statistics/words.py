"""Word counts: the paper's Table 1, frequent n-grams, and which words are typical of each kind of text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from unicodedata import normalize

import numpy as np

from tellmore.corpus.statistics.pairs import Pair
from tellmore.scoring.wmd import STOP_WORDS

_WORD = re.compile(r"\w+")
_WORD_OR_MARK = re.compile(r"[^\W_]+(?:['’][^\W_]+)*|[^\s-]")
_SPLIT_ORDER = ("train", "validation", "test")
_MAX_NGRAMS = 20
_MAX_WORDS = 2000
_MIN_COUNT = 5
_SMOOTHING = 0.5


def words_of(text: str) -> list[str]:
    """The text's words: runs of letters and digits, in lower case."""
    return _WORD.findall(normalize("NFC", text).lower())


@dataclass(frozen=True)
class Sizes:
    """Mean lengths and vocabulary size. `characters_per_word` includes spaces and punctuation, like the paper's."""

    words: float
    word_length: float
    characters_per_word: float
    vocabulary: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Sizes":
        counts = Counter(word for text in texts for word in words_of(text))
        total, letters = counts.total(), sum(len(word) * count for word, count in counts.items())
        characters = sum(map(len, texts))
        return cls(total / len(texts), letters / (total or 1), characters / total if total else 0.0, len(counts))


@dataclass(frozen=True)
class Overview:
    """One row of Table 1. `articles` is None where the data names none."""

    pairs: int
    articles: int | None
    description: Sizes
    caption: Sizes

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Overview":
        articles = len({pair.article for pair in pairs} - {None}) or None
        descriptions, captions = [pair.description for pair in pairs], [pair.caption for pair in pairs]
        return cls(len(pairs), articles, Sizes.of(descriptions), Sizes.of(captions))


def table_1(pairs: Sequence[Pair]) -> dict[str, Overview]:
    """A row for each split, and one for `all`."""
    named = {pair.split for pair in pairs if pair.split} - {"all"}
    splits = [name for name in _SPLIT_ORDER if name in named] + sorted(named.difference(_SPLIT_ORDER))
    return {name: Overview.of([pair for pair in pairs if name in (pair.split, "all")]) for name in (*splits, "all")}


@dataclass(frozen=True)
class Ngram:
    text: str
    count: int


def frequent_ngrams(texts: Iterable[str], size: int, *, stop_words: bool) -> list[Ngram]:
    """The most frequent n-grams that span no punctuation but hyphens. `stop_words` allows function words in them."""
    counts: Counter[tuple[str, ...]] = Counter()
    for text in texts:
        tokens = _WORD_OR_MARK.findall(normalize("NFC", text).lower())
        kept = [token if token[0].isalnum() and (stop_words or token not in STOP_WORDS) else "" for token in tokens]
        counts.update(filter(all, zip(*(kept[start:] for start in range(size)), strict=False)))
    ranked = nsmallest(_MAX_NGRAMS, counts.items(), key=lambda item: (-item[1], item[0]))
    return [Ngram(" ".join(ngram), count) for ngram, count in ranked]


@dataclass(frozen=True)
class WordCount:
    """A word's counts. `leaning` is the z-score of the log ratio of its frequencies, positive for descriptions."""

    word: str
    description: int
    caption: int
    leaning: float


@dataclass(frozen=True)
class WordFrequencies:
    description_total: int
    caption_total: int
    words: list[WordCount]

    @classmethod
    def of(cls, descriptions: Iterable[str], captions: Iterable[str]) -> "WordFrequencies":
        """Counts the most frequent words. Rare words and function words are left out if enough others remain."""
        first, second = (
            Counter(word for text in texts for word in words_of(text)) for texts in (descriptions, captions)
        )
        ranked = sorted((first + second).items(), key=lambda item: (-item[1], item[0]))
        content = [word for word, count in ranked if count >= _MIN_COUNT and word not in STOP_WORDS and len(word) > 1]
        words = (content if len(content) >= _MAX_NGRAMS else [word for word, _ in ranked])[:_MAX_WORDS]
        counts = np.array([[first[word] for word in words], [second[word] for word in words]]) + _SMOOTHING
        logs = np.log(counts / [[first.total() or 1], [second.total() or 1]])
        leanings = (logs[0] - logs[1]) / np.sqrt((1 / counts).sum(axis=0))
        listed = [
            WordCount(word, first[word], second[word], round(z, 2))
            for word, z in zip(words, leanings.tolist(), strict=True)
        ]
        return cls(first.total(), second.total(), listed)
