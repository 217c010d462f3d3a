"""How well a kind of thing fits a label: by the lexicon, and by embeddings for the words that it lacks."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from tellmore.grounding.word_embeddings import embed_vocabulary, embed_words
from tellmore.lexicon import Kind, lexicon
from tellmore.scoring.embeddings import SentenceEncoder

SAME, NARROWER, WIDER, ALIKE, UNRELATED = 4, 3, 2, 1, 0
MIN_COSINE = 0.75
_SHORTEST_MISSPELLING = 7


class Matcher:
    def __init__(self, encoder: SentenceEncoder) -> None:
        self._encoder = encoder
        self._guesses: dict[str, tuple[Kind, ...]] = {}
        self._fits: dict[tuple[tuple[Kind, ...], str], int] = {}

    def learn(self, senses: Iterable[Kind], labels: Iterable[str]) -> None:
        """Guesses, in one batch, what the nouns and labels that the lexicon lacks mean."""
        kinds = {*senses, *(kind for label in labels for kind in lexicon().of_label(label))}
        unknown = sorted(kind.name for kind in kinds if not kind.words and not kind.parent)
        if new := [name for name in unknown if name not in self._guesses]:
            names = sorted(lexicon().senses)
            cosines = embed_words(new, self._encoder) @ embed_vocabulary(names, self._encoder).T
            for word, row in zip(new, cosines.round(3), strict=True):  # rounded, as the last digits vary by machine
                self._guesses[word] = lexicon().senses.get(_nearest(word, names, row), ())

    def fit(self, senses: tuple[Kind, ...], label: str) -> int:
        if (senses, label) not in self._fits:
            meant = lexicon().of_label(label)
            if not meant[-1].is_a("person"):  # the label "pitcher" is a jug to every phrase but a player
                meant = tuple(kind for kind in meant if kind in senses or not kind.is_a("person"))
            pairs = product(self._with_guesses(senses), self._with_guesses(meant))
            self._fits[senses, label] = max(_fit(*pair) for pair in pairs)
        return self._fits[senses, label]

    def _with_guesses(self, senses: Sequence[Kind]) -> list[Kind]:
        return [*senses, *(guess for kind in senses for guess in self._guesses.get(kind.name, ()))]


def _nearest(word: str, names: Sequence[str], cosines: np.ndarray) -> str:
    """The name that a word is a misspelling of, or else a close synonym.

    Embeddings also put related things close together, such as a paddle and a paddleboard, or a climb and a climber.
    Those share their first letters or one holds the other, which synonyms seldom do.
    """
    if len(word) >= _SHORTEST_MISSPELLING:
        alike = [name for name in names if name[:2] == word[:2]]
        if found := process.extractOne(word, alike, scorer=OSA.distance, score_cutoff=1 + len(word) // 10):
            return str(found[0])
    best = int(cosines.argmax())
    if word.endswith(("man", "men")) and lexicon().senses[names[best]][0].is_a("person"):
        return "woman" if word[-5:-3] == "wo" else "man"
    related = word in names[best] or word[:3] == names[best][:3] or word.endswith("ing")
    return names[best] if cosines[best] >= MIN_COSINE and not related else ""


def _fit(phrase: Kind, label: Kind) -> int:
    if phrase == label:
        return SAME
    if phrase.is_a(label.name):
        return NARROWER
    if label.is_a(phrase.name):
        return WIDER
    return ALIKE if lexicon().alike(phrase, label) else UNRELATED
