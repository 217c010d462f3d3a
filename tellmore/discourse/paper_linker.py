"""Linking as in Ilinykh and Dobnik (2022): by the cosine between a phrase and an object's name."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from tellmore.discourse.links import Link, LinkedText
from tellmore.discourse.phrases import Phrase, PhraseFinder
from tellmore.discourse.pipeline import english
from tellmore.records import ImageObject, Text
from tellmore.scoring.embeddings import SentenceEncoder

MIN_COSINE, MIN_OBJECT_SCORE, MIN_ATTRIBUTE_SCORE = 0.5, 0.4, 0.1


class PaperLinker:
    """A phrase links to the most similar object above the threshold. A plural one also links to others of its kind."""

    def __init__(self, encoder: SentenceEncoder) -> None:
        self.encoder, self.phrases = encoder, PhraseFinder()

    def record(self) -> dict[str, object]:
        return {
            "name": "paper",
            "parser": self.phrases.parser,
            "embedding_model": self.encoder.name,
            "embedding_revision": self.encoder.revision,
            "min_cosine": MIN_COSINE,
            "min_object_score": MIN_OBJECT_SCORE,
            "min_attribute_score": MIN_ATTRIBUTE_SCORE,
        }

    def link(self, texts: Sequence[Text], objects: Sequence[Sequence[ImageObject] | None]) -> list[LinkedText]:
        """Links each text to the objects at the same place in `objects`."""
        rows = list(zip(texts, self.phrases.find(texts), objects, strict=True))
        strings = {name for _, phrases, some in rows if phrases and some for name in _strings(phrases, some)}
        if strings:
            self.encoder.encode(sorted(strings))  # in large batches; the encoder keeps the vectors
        return [
            LinkedText(text, self._links(phrases, some or ()), None if some is None else tuple(some))
            for text, phrases, some in rows
        ]

    def _links(self, phrases: Sequence[Phrase], objects: Sequence[ImageObject]) -> tuple[Link, ...]:
        if not phrases or not objects:
            return tuple(Link(phrase, ()) for phrase in phrases)
        vectors = self.encoder.encode(_strings(phrases, objects))
        # Rounded, so that objects with one name tie exactly, and the more confident of them wins.
        cosines = (vectors[: len(phrases)].astype(np.float64) @ vectors[len(phrases) :].T).round(9)
        return tuple(Link(phrase, _choose(phrase, row, objects)) for phrase, row in zip(phrases, cosines, strict=True))


def _strings(phrases: Sequence[Phrase], objects: Sequence[ImageObject]) -> list[str]:
    return [phrase.text for phrase in phrases] + [object_name(item) for item in objects]


def object_name(item: ImageObject) -> str:
    sure = item.attribute and item.attribute_score >= MIN_ATTRIBUTE_SCORE
    return f"{item.attribute} {item.label}" if sure else item.label


def _choose(phrase: Phrase, cosines: np.ndarray, objects: Sequence[ImageObject]) -> tuple[int, ...]:
    near = [
        index for index in np.flatnonzero(cosines > MIN_COSINE).tolist() if objects[index].score >= MIN_OBJECT_SCORE
    ]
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
