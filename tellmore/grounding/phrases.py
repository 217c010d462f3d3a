"""Noun phrases, and which of them the paper sets aside: those about the image itself, the room type or a position."""

import re
from dataclasses import dataclass, replace
from typing import Any

from tellmore.lexicon import lexicon, words_of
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
_NO_ATTRIBUTES = frozenset(
    "a an the this that these those his her its their my our your s each every both all some any several many few more "
    "another other and or very one two three four five six seven eight nine ten eleven twelve".split()
)
_BEFORE_THE_PICTURE_ITSELF = re.compile(
    r"((this|it|here|th(e|is) (image|picture|photo))( is|'s|s| shows| features| captures) )?"
)
_AFTER_A_PICTURE_ON_A_WALL = re.compile(r" (is )?(hang|hung|above|over|on (the|a) (\w+ )?wall)")


@dataclass(frozen=True)
class Phrase:
    """A noun phrase and its place in a text.

    `start` and `end` are offsets into the whole text, `sentence` counts from 0, and `lemma` is the head noun's.
    """

    text: str
    start: int
    end: int
    sentence: int
    lemma: str
    plural: bool

    def placed(self, sentence: int, offset: int) -> "Phrase":
        """Moves a phrase into the numbered sentence, which starts at `offset` in its text."""
        return replace(self, start=self.start + offset, end=self.end + offset, sentence=sentence)

    def in_text(self, text: Text, sentence: int) -> "Phrase":
        """Turns offsets into one sentence of `text.prose` into offsets into the whole text, markup included."""
        start, end = text.with_emphasis(*text.prose[sentence].span(self.start, self.end))
        return replace(self, text=text.string[start:end], start=start, end=end, sentence=sentence)


def attributes_of(phrase: Phrase) -> tuple[str, ...]:
    """The words that describe the thing, in order: "a pair of small red hot dogs" has `small` and `red`."""
    words = words_of(re.split(r" of |['’]s ", phrase.text)[-1])
    name = lexicon().look_up(words) if words else None
    modifiers = words[: -(name.length if name else 1)]
    return tuple(word for word in modifiers if word not in _NO_ATTRIBUTES and not word.isdecimal())


def noun_chunks(sentence: str, parse: Any) -> list[tuple[Phrase, bool]]:
    """The paper's phrases: spaCy's noun chunks whose head is a noun, and for each whether it may name an object."""
    chunks = [chunk for chunk in parse.noun_chunks if chunk.root.pos_ in ("NOUN", "PROPN")]
    return [(_phrase(chunk, sentence), _may_be_object(chunk)) for chunk in chunks]


def _phrase(chunk: Any, sentence: str) -> Phrase:
    head, start, end = chunk.root, chunk.start_char, chunk.end_char
    return Phrase(sentence[start:end], start, end, 0, head.lemma_.lower(), head.tag_ in ("NNS", "NNPS"))


def _may_be_object(chunk: Any) -> bool:
    # Only the head decides. The paper's authors drop a phrase for any listed word, and so lose "the left lamp".
    head = chunk.root.lemma_.lower()
    if head in _POSITIONS:
        return head == "top" and chunk[0].lower_ in ("a", "an")  # "a red top" is worn
    return head not in _ROOMS and not is_the_image_itself(chunk, head)


def is_the_image_itself(phrase: Any, head: str) -> bool:
    """Tells "the picture shows" and "this is a photo of" from a picture that hangs on a wall."""
    if head not in _PICTURES:
        return False
    sentence = phrase.doc.text.lower()
    before, after = sentence[: phrase.start_char], sentence[phrase.end_char :]
    if _AFTER_A_PICTURE_ON_A_WALL.match(after):
        return False
    opens = _BEFORE_THE_PICTURE_ITSELF.fullmatch(before) and re.match(r" (of|shows|showing|featuring|captures) ", after)
    return phrase[0].lower_ in ("the", "this") or bool(opens) or head in ("scene", "shot", "view")
