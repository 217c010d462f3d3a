"""METEOR's four matchers: every way in which words of a prediction could stand for words of a reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from tellmore.scoring.meteor.language import English
from tellmore.scoring.meteor.normalize import normalize
from tellmore.scoring.meteor.paraphrases import ParaphraseTable, Phrases

EXACT, STEM, SYNONYM, PARAPHRASE = range(4)

Match = tuple[int, int, int, int, int]
"""Start and length in the reference, start and length in the prediction, and the matcher. A tuple, for speed."""


@dataclass(frozen=True, eq=False, slots=True)
class Word:
    """A word's stem and WordNet senses. Each spelling has one object, so words are compared by identity."""

    stem: str
    senses: frozenset[str]
    is_function: bool


@dataclass(frozen=True, eq=False, slots=True)
class Segment:
    words: list[Word]
    phrases: Phrases


class Analyzer:
    """Splits texts into words, and looks up their stems, senses and paraphrasable phrases."""

    def __init__(self, language: English, table: ParaphraseTable) -> None:
        self._language, self._table = language, table
        self._word = cache(
            lambda word: Word(language.stem(word), language.senses(word), word in language.function_words)
        )

    def segments(self, texts: Sequence[str]) -> list[Segment]:
        distinct = list(dict.fromkeys(texts))
        normalized = [normalize(text, self._language) for text in distinct]
        found = zip(distinct, normalized, self._table.phrases_in(normalized), strict=True)
        by_text = {text: Segment(list(map(self._word, words)), phrases) for text, words, phrases in found}
        return [by_text[text] for text in texts]

    def links(self, first: Sequence[Segment], second: Sequence[Segment]) -> dict[int, dict[int, int]]:
        """The part of the paraphrase table that leads from the phrases of some segments to those of others."""
        sources, targets = (set().union(*(segment.phrases for segment in side)) for side in (first, second))
        return self._table.between(sources, targets)


class Matcher:
    """Matches one prediction with any of its references."""

    def __init__(
        self, prediction: Segment, from_reference: dict[int, dict[int, int]], from_prediction: dict[int, dict[int, int]]
    ) -> None:
        self._prediction, self._from_reference, self._from_prediction = prediction, from_reference, from_prediction
        self._known: dict[Word, list[tuple[int, int]]] = {}
        self._by_stem: dict[str, list[int]] = {}
        self._places: dict[Word, list[int]] = {}
        for place, word in enumerate(prediction.words):
            self._places.setdefault(word, []).append(place)
            self._by_stem.setdefault(word.stem, []).append(place)

    def candidates(self, reference: Segment) -> list[list[Match]]:
        """The matches that start at each word of the reference, in the order in which METEOR tries them."""
        candidates = [
            [(start, 1, place, 1, matcher) for place, matcher in self._word_matches(word)]
            for start, word in enumerate(reference.words)
        ]
        for start, length, place, size in _paraphrases(reference, self._prediction, self._from_reference):
            candidates[start].append((start, length, place, size, PARAPHRASE))
        for place, size, start, length in _paraphrases(self._prediction, reference, self._from_prediction):
            candidates[start].append((start, length, place, size, PARAPHRASE))
        return candidates

    @cached_property
    def _senses(self) -> set[str]:
        return set().union(*(word.senses for word in self._places))

    def _word_matches(self, word: Word) -> list[tuple[int, int]]:
        if word not in self._known:
            ours, alike = self._prediction.words, self._by_stem.get(word.stem, ())
            matches = [(place, EXACT) for place in alike if ours[place] is word]
            matches += [(place, STEM) for place in alike if ours[place] is not word]
            if shared := word.senses & self._senses:
                synonyms = [other for other in self._places if not shared.isdisjoint(other.senses)]
                places = [place for other in synonyms if other is not word for place in self._places[other]]
                matches += [(place, SYNONYM) for place in sorted(places)]
            self._known[word] = matches
        return self._known[word]


def _paraphrases(
    source: Segment, target: Segment, links: dict[int, dict[int, int]]
) -> Iterator[tuple[int, int, int, int]]:
    theirs = target.phrases.keys()
    found = [
        (here, links[phrase][other], there)
        for phrase in source.phrases.keys() & links.keys()
        for other in links[phrase].keys() & theirs
        for here in source.phrases[phrase]
        for there in target.phrases[other]
    ]
    return ((*here, *there) for here, _, there in sorted(found))
