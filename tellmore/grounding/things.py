"""Taking a noun phrase apart into the name of its thing and the words that describe it, and naming that thing again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tellmore.grounding.entities import Entity
from tellmore.grounding.mentions import Mention, Reading, Role
from tellmore.grounding.reading import ReadText
from tellmore.grounding.words import Word
from tellmore.lexicon import colours_in, lexicon, stem, words_of
from tellmore.lexicon.adjectives import EMPTY, MATERIALS, MOODS, SHADES

NUMBERS = tuple("one two three four five six seven eight nine ten eleven twelve".split())
_MASS = frozenset(
    "grass water snow sand ice dirt mud gravel food bread rice cheese meat broccoli lettuce furniture luggage clothing "
    "hair fur smoke foliage greenery vegetation equipment wallpaper bedding flooring lighting seating artwork art "
    "graffiti traffic trash coffee fruit wine milk juice soup sauce hay soil paper text writing jewelry decor".split()
)
_PART_OF_THE_NAME = frozenset("stuffed toy laundry living dining parking swimming waiting cutting washing".split())


@dataclass(frozen=True)
class Thing:
    """What a noun phrase names: "two red coffee cups" has the name `coffee cups` and the modifier `red`.

    Offsets count from the start of the sentence. `spans` are those of the modifiers, and `name_span` that of the name.
    """

    name: str
    plural: bool
    modifiers: tuple[str, ...] = field(default=(), compare=False)
    spans: tuple[tuple[int, int], ...] = field(default=(), compare=False)
    name_span: tuple[int, int] = field(default=(0, 0), compare=False)

    @property
    def verb(self) -> str:
        return "are" if self.plural else "is"

    @property
    def query(self) -> str:
        """What to ask a detector for, which finds one thing at a time."""
        *first, head = self.name.split()
        entry = lexicon().look_up([head])
        if not self.plural or (entry and not entry.plural):
            return self.indefinite()
        return Thing(" ".join([*first, entry.name if entry else stem(head)]), False).indefinite()

    def indefinite(self, *modifiers: str) -> str:
        """As in "a red towel", "red towels" and "grass"."""
        words = " ".join([*modifiers, self.name])
        if self.plural or self.name.split()[-1] in _MASS:
            return words
        return f"{'an' if re.match('[aeio]|u(?!ni|te)', words) else 'a'} {words}"


def thing_of(text: ReadText, entity: Entity) -> Thing:
    """The entity as its first mention names it."""
    mention = text.first_mentions[entity]
    reading = next(reading for reading in text.readings if any(other is mention for other in reading.mentions))
    return named_by(reading, mention, entity)


def named_by(reading: Reading, mention: Mention, entity: Entity | None = None) -> Thing:
    """Takes a mention apart. "A white one" takes its name from its `entity`."""
    phrase = mention.phrase
    words = _hyphenated([word for word in reading.words if phrase.start <= word.start < phrase.end])
    words = words[max((index + 1 for index, word in enumerate(words[:-1]) if word.text == "of"), default=0) :]
    entry = lexicon().look_up(words_of(" ".join(word.text for word in words)) or [""])
    first = len(words) - 1
    while first and entry and len(words_of(" ".join(word.text for word in words[first:]))) < entry.length:
        first -= 1
    while first and _is_part_of_the_name(words[first - 1]):
        first -= 1
    described = descriptions(words[:first])
    name, plural = " ".join(word.text for word in words[first:]), phrase.plural
    plural = plural or (words[-1].tag == "NNS" and name.endswith("s"))  # "sunglasses"
    if entity is not None and mention.role in (Role.PRONOUN, Role.SUBSTITUTE):
        name, plural = entity.senses[0].name, False
    modifiers, spans = (tuple(word.text for word in described), tuple((word.start, word.end) for word in described))
    return Thing(name, plural, modifiers, spans, (words[first].start, words[-1].end))


def descriptions(words: Sequence[Word]) -> list[Word]:
    """The words that state something that can be seen. A shade stays with its colour, as in "light blue"."""
    found: list[Word] = []
    for word in _hyphenated(words):
        if found and colours_in(word.text) and found[-1].text in SHADES and found[-1].end + 1 == word.start:
            found[-1] = word._replace(text=f"{found[-1].text} {word.text}", start=found[-1].start)
        elif _describes(word):
            found.append(word)
    return found


def _describes(word: Word) -> bool:
    if word.text in EMPTY or word.text in MOODS or word.text in NUMBERS or word.text.startswith("well-"):
        return False
    if word.text in ("colored", "coloured", "painted", "sized", "shirted", "haired") or not re.search(
        r"[^\W\d]", word.text
    ):
        return False
    return (
        bool(colours_in(word.text)) or word.text in MATERIALS or word.tag.startswith(("JJ", "NN", "VBN", "VBG", "VBD"))
    )


def _is_part_of_the_name(word: Word) -> bool:
    is_noun = word.tag.startswith("NN") and "-" not in word.text and _describes(word)
    is_quality = bool(colours_in(word.text)) or word.text in MATERIALS or word.text in SHADES
    return word.text in _PART_OF_THE_NAME or (is_noun and not is_quality)


def _hyphenated(words: Sequence[Word]) -> list[Word]:
    """Joins the tokens of a word such as "wall-mounted"."""
    joined: list[Word] = []
    for word in words:
        if joined and joined[-1].end == word.start and "-" in (word.text, joined[-1].text[-1]):
            joined[-1] = word._replace(text=joined[-1].text + word.text, start=joined[-1].start)
        elif word.text.strip():
            joined.append(word)
    return joined
