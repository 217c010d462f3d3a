"""The noun phrases of a text that may name an object."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tellmore.discourse.pipeline import english
from tellmore.progress import progress
from tellmore.records import Text

_ROOMS = frozenset(
    "room area space bedroom bathroom restroom washroom kitchen kitchenette office basement attic garage hallway hall "
    "corridor lobby foyer entryway nursery playroom livingroom den lounge studio interior".split()
)
_POSITIONS = frozenset(
    "left right side middle center centre front back rear top bottom corner end edge background foreground "
    "distance".split()
)
_PICTURES = frozenset("image picture pic photo photograph scene shot view".split())
_BEFORE_THE_PICTURE_ITSELF = re.compile(r"((this|it|here)( is|'s|s) )?")
_AFTER_A_PICTURE_ON_A_WALL = re.compile(r" (is )?(hang|hung|above|over|on (the|a) (\w+ )?wall)")


@dataclass(frozen=True)
class Phrase:
    """`start` and `end` are offsets into the whole text, `sentence` counts from 0, and `lemma` is the head noun's."""

    text: str
    start: int
    end: int
    sentence: int
    lemma: str
    plural: bool


class PhraseFinder:
    """spaCy's noun chunks whose head is a noun, less those about the picture itself, the room type or a position.

    Each distinct sentence is parsed once, on its own.
    """

    def __init__(self) -> None:
        self._parsed: dict[str, list[Phrase]] = {}

    @property
    def parser(self) -> str:
        meta = english().meta
        return f"{meta['lang']}_{meta['name']} {meta['version']}"

    def find(self, texts: Sequence[Text]) -> list[list[Phrase]]:
        sentences = dict.fromkeys(sentence for text in texts for sentence in text.sentences)
        new = [sentence for sentence in sentences if sentence not in self._parsed]
        with progress("Parsing sentences", len(new)) as advance:
            plain = (re.sub(r"\s", " ", sentence) for sentence in new)  # to spaCy, a no-break space is a word
            for sentence, parse in zip(new, english().pipe(plain, batch_size=256), strict=True):
                self._parsed[sentence] = [
                    _phrase(chunk, sentence) for chunk in parse.noun_chunks if _may_be_object(chunk)
                ]
                advance(1)
        return [
            [
                replace(phrase, start=start + phrase.start, end=start + phrase.end, sentence=position)
                for position, (start, end) in enumerate(text.spans)
                for phrase in self._parsed[text.string[start:end]]
            ]
            for text in texts
        ]


def _phrase(chunk: Any, sentence: str) -> Phrase:
    head, start, end = chunk.root, chunk.start_char, chunk.end_char
    return Phrase(sentence[start:end], start, end, 0, head.lemma_.lower(), head.tag_ in ("NNS", "NNPS"))


def _may_be_object(chunk: Any) -> bool:
    # Only the head decides. The paper's authors drop a phrase for any listed word, and so lose "the left lamp".
    head, indefinite = chunk.root.lemma_.lower(), chunk[0].lower_ in ("a", "an")
    if chunk.root.pos_ not in ("NOUN", "PROPN") or head in _ROOMS:
        return False
    if head in _POSITIONS:
        return head == "top" and indefinite  # "a red top" is worn
    if head in _PICTURES:
        sentence = chunk.doc.text.lower()
        before, after = sentence[: chunk.start_char], sentence[chunk.end_char :]
        if _AFTER_A_PICTURE_ON_A_WALL.match(after):
            return True
        opens = _BEFORE_THE_PICTURE_ITSELF.fullmatch(before) and after.startswith(" of ")  # "this is a photo of"
        return chunk[0].lower_ not in ("the", "this") and not opens and head not in ("scene", "shot", "view")
    return True
