"""What tells a thing from others of its kind: its colour, its size and its place in the image."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tellmore.grounding.phrases import Phrase
from tellmore.grounding.relations import host, is_a
from tellmore.lexicon import colours_in, words_of

_SIZES = {
    **dict.fromkeys("large larger largest big bigger biggest huge giant tall taller tallest".split(), "large"),
    **dict.fromkeys("small little tiny short".split(), "small"),
    **dict.fromkeys("smaller smallest shorter shortest".split(), "smaller"),
}
_PLACES = {
    **dict.fromkeys(("left", "leftmost", "lefthand"), "left"),
    **dict.fromkeys(("right", "rightmost", "righthand"), "right"),
    **dict.fromkeys(("middle", "center", "centre", "central"), "middle"),
    **dict.fromkeys(("upper", "top"), "top"),
    **dict.fromkeys(("lower", "bottom"), "bottom"),
    **dict.fromkeys(("foreground", "nearest", "closest"), "near"),
    **dict.fromkeys(("background", "distance", "distant", "farthest"), "far"),
}
_PLACE_PHRASE = re.compile(
    r"\b(?:on|to|at|in|towards?) (?:the|its|their) ((?:(?:far|very|upper|lower|top|bottom|back|front) )*"
    r"(?:left|right|middle|center|centre|foreground|background|distance))\b(?:[ -]hand)?(?: side| corner)?"
    r"(?P<of> of )?"
)
_IS = re.compile(
    r",?\s+(?:(?:that|which)\s+)?(?:is|are|looks?)\s+(?:(?:also|very|quite|painted|all|a|an|light|dark|bright|pale)\s+)*"
    r"(\w+(?: and \w+)?)\b"
)
_NEXT_WORD = re.compile(r" (\w+)")  # "two chairs, one red and one blue"
_WEARS = re.compile(r"\s*,?\s*(?:is |are |who is )?(?:dressed )?(?:in|wearing|wears|with)\s+")


@dataclass(frozen=True)
class Cues:
    """`words` are all that modify the head. They are compared with an object's label and attribute."""

    colours: frozenset[str] = frozenset()
    size: str | None = None
    places: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()

    @classmethod
    def of_modifiers(cls, words: Sequence[str]) -> "Cues":
        before = words[:-1]
        return cls(
            colours_in(" ".join(before)),
            next((_SIZES[word] for word in before if word in _SIZES), None),
            frozenset(_PLACES[word] for word in before if word in _PLACES and not {"aged", "age"} & {*before}),
            frozenset(words),
        )

    def __or__(self, other: "Cues") -> "Cues":
        return Cues(
            self.colours | other.colours, self.size or other.size, self.places | other.places, self.words | other.words
        )

    def conflicts(self, other: "Cues") -> bool:
        """Whether the two cannot be said of one thing."""
        sizes = {self.size, other.size}
        return (
            bool(self.colours and other.colours and not self.colours & other.colours)
            or bool(self.places and other.places and not self.places & other.places)
            or ("large" in sizes and not sizes.isdisjoint(("small", "smaller")))
        )


def with_later_cues(sentence: str, phrases: Sequence[Phrase], cues: Sequence[Cues]) -> list[Cues]:
    """Adds what the rest of the sentence says: "the chair on the left", "the chair is red", "a man in blue"."""
    text, cues, starts = sentence.lower(), list(cues), {phrase.start: phrase for phrase in phrases}
    for place in _PLACE_PHRASE.finditer(text):
        relates = place["of"] and place.end() in starts  # "to the left of the bed" is no place in the image
        inside = any(phrase.start <= place.start(1) < phrase.end and phrase.lemma != "wall" for phrase in phrases)
        if not relates and not inside and (index := host(text, phrases, place.start(), place.end())) is not None:
            cues[index] |= Cues(places=Cues.of_modifiers([*words_of(place[1]), ""]).places)
    for index, phrase in enumerate(phrases):
        said = _IS.match(text, phrase.end) or (phrase.lemma == "one" and _NEXT_WORD.match(text, phrase.end))
        if said and not any(other.start <= said.start(1) < other.end for other in phrases[index + 1 : index + 2]):
            about = Cues.of_modifiers([*words_of(said[1]), ""])
            cues[index] |= Cues(about.colours, about.size, words=about.words)
        elif (wears := _WEARS.match(text, phrase.end)) and is_a(phrase, "person"):
            clothes = starts.get(wears.end())
            if clothes is None or is_a(clothes, "clothing"):
                cues[index] |= Cues(colours_in(clothes.text if clothes else text[wears.end() :].partition(" ")[0]))
    return cues
