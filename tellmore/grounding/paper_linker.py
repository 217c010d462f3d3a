"""Linking as in Ilinykh and Dobnik (2022): by the cosine between a phrase and an object's name.

1. Each sentence is parsed on its own with spaCy's `en_core_web_sm`. Its phrases are the noun chunks whose head is a
   noun.
2. Phrases about the picture itself, the room type or a position ("the image", "a bedroom", "the left") are set aside.
   The head noun decides. The authors drop a phrase for any listed word, which also loses "the left lamp".
3. An object's name is "attribute label". The attribute is left out below confidence 0.1, and the object below 0.4.
4. A phrase links to the object whose name is closest, if the cosine is above 0.5. Of equals, the more confident wins.
5. A plural phrase also links to every other object above the threshold whose label has the lemma of the phrase's head
   or of the linked object: "sofas" are all the couches.
"""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from tellmore.grounding.links import MIN_SCORE, Link, LinkedText
from tellmore.grounding.mentions import count_of
from tellmore.grounding.parsing import Sentences, parser_name
from tellmore.grounding.phrases import Phrase, attributes_of, noun_chunks
from tellmore.grounding.spacy_model import english
from tellmore.grounding.vocabulary import Vocabulary, likely_labels
from tellmore.lexicon import lexicon, words_of
from tellmore.records import ImageObject, Text
from tellmore.scoring.embeddings import SentenceEncoder

MIN_COSINE, MIN_ATTRIBUTE_SCORE = 0.5, 0.1


class PaperLinker:
    """A phrase links to the most similar object above the threshold. A plural one also links to others of its kind."""

    reads_pixel_colours = False

    def __init__(self, encoder: SentenceEncoder) -> None:
        self.encoder, self._sentences = encoder, Sentences(noun_chunks)

    def record(self) -> dict[str, object]:
        return {
            "name": "paper",
            "parser": parser_name(),
            "embedding_model": self.encoder.name,
            "embedding_revision": self.encoder.revision,
            "min_cosine": MIN_COSINE,
            "min_object_score": MIN_SCORE,
            "min_attribute_score": MIN_ATTRIBUTE_SCORE,
        }

    def link(
        self,
        texts: Sequence[Text],
        objects: Sequence[Sequence[ImageObject] | None],
        vocabulary: Collection[str] | None = None,
        min_score: float = MIN_SCORE,
    ) -> list[LinkedText]:
        known = Vocabulary(likely_labels(objects) if vocabulary is None else vocabulary)
        found = [_phrases(text, chunks) for text, chunks in zip(texts, self._sentences.of(texts), strict=True)]
        rows = list(zip(texts, found, objects, strict=True))
        strings = {name for _, (phrases, _), some in rows if phrases and some for name in _strings(phrases, some)}
        if strings:
            self.encoder.encode(sorted(strings))  # in large batches; the encoder keeps the vectors
        linked = []
        for text, (phrases, set_aside), some in rows:
            chosen = self._choices(phrases, some or (), min_score)
            links = tuple(_link(phrase, named, known) for phrase, named in zip(phrases, chosen, strict=True))
            linked.append(LinkedText(text, links, None if some is None else tuple(some), (), set_aside, min_score))
        return linked

    def _choices(
        self, phrases: Sequence[Phrase], objects: Sequence[ImageObject], min_score: float
    ) -> list[tuple[int, ...]]:
        if not phrases or not objects:
            return [()] * len(phrases)
        vectors = self.encoder.encode(_strings(phrases, objects))
        # Rounded, so that objects with one name tie exactly, and the more confident of them wins.
        cosines = (vectors[: len(phrases)].astype(np.float64) @ vectors[len(phrases) :].T).round(9)
        cosines[:, [item.score < min_score for item in objects]] = -1
        return [_choose(phrase, row, objects) for phrase, row in zip(phrases, cosines, strict=True)]


def _phrases(
    text: Text, by_sentence: Sequence[Sequence[tuple[Phrase, bool]]]
) -> tuple[tuple[Phrase, ...], tuple[Phrase, ...]]:
    """Those that may name an object, and those that are set aside."""
    placed = [
        (phrase.in_text(text, position), kept) for position, chunks in enumerate(by_sentence) for phrase, kept in chunks
    ]
    return tuple(phrase for phrase, kept in placed if kept), tuple(phrase for phrase, kept in placed if not kept)


def _link(phrase: Phrase, objects: tuple[int, ...], known: Vocabulary) -> Link:
    senses = lexicon().of_label(phrase.text.rpartition(",")[2])  # the lexicon shapes no link, only the status of a miss
    count = count_of(words_of(phrase.text) or [""], phrase.plural)
    return Link(phrase, objects, senses[0].name, known.knows(senses), count=count, attributes=attributes_of(phrase))


def _strings(phrases: Sequence[Phrase], objects: Sequence[ImageObject]) -> list[str]:
    return [phrase.text for phrase in phrases] + [object_name(item) for item in objects]


def object_name(item: ImageObject) -> str:
    sure = item.attribute and item.attribute_score >= MIN_ATTRIBUTE_SCORE
    return f"{item.attribute} {item.label}" if sure else item.label


def _choose(phrase: Phrase, cosines: np.ndarray, objects: Sequence[ImageObject]) -> tuple[int, ...]:
    near = np.flatnonzero(cosines > MIN_COSINE).tolist()
    if not near:
        return ()
    best = max(near, key=lambda index: (cosines[index], objects[index].score))
    if not phrase.plural:
        return (best,)
    lemmas = {phrase.lemma, _lemma(objects[best].label)}  # "sofas" are all the couches
    return tuple(index for index in near if _lemma(objects[index].label) in lemmas)


@cache
def _lemma(label: str) -> str:
    return str(english()(f"the {label.strip()}")[-1].lemma_).lower()
