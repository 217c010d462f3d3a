"""Phrases, and the objects that they name."""

from dataclasses import dataclass
from functools import cached_property

from tellmore.discourse.phrases import Phrase
from tellmore.records import ImageObject, Text

STATUSES = LINKED, UNSUPPORTED, OUT_OF_VOCABULARY, NOT_AN_OBJECT = (
    "linked",
    "unsupported",
    "out_of_vocabulary",
    "not_an_object",
)
MIN_SCORE = 0.4
"""The confidence from which a detection counts, as in the paper."""


@dataclass(frozen=True)
class Link:
    """`objects` are indices into the image's objects; none means that the phrase found no object.

    `kind` names what the phrase is about, and `known` says whether the source of the objects knows that kind.
    `again` says whether the text has named that thing before, if the linker can tell.
    """

    phrase: Phrase
    objects: tuple[int, ...]
    kind: str = ""
    known: bool = False
    again: bool | None = None

    @property
    def status(self) -> str:
        return LINKED if self.objects else UNSUPPORTED if self.known else OUT_OF_VOCABULARY

    def to_json(self) -> dict[str, object]:
        return {**_place(self.phrase), "objects": list(self.objects), "status": self.status}


@dataclass(frozen=True)
class LinkedText:
    """A text with a link for each noun phrase. `objects` is None where nothing is known about the image.

    `pronouns` are those that stand for one of the phrases. `set_aside` are the phrases that name no object, or deny
    one. An object below `min_score` counts as absent.
    """

    text: Text
    links: tuple[Link, ...]
    objects: tuple[ImageObject, ...] | None
    pronouns: tuple[Link, ...] = ()
    set_aside: tuple[Phrase, ...] = ()
    min_score: float = MIN_SCORE

    @cached_property
    def mentions(self) -> tuple[Link, ...]:
        """Noun phrases and pronouns, in the order of the text."""
        return tuple(sorted((*self.links, *self.pronouns), key=lambda link: link.phrase.start))

    def links_in(self, sentence: int) -> list[Link]:
        return [link for link in self.links if link.phrase.sentence == sentence]

    def objects_in(self, sentence: int) -> frozenset[int]:
        return frozenset(index for link in self.mentions if link.phrase.sentence == sentence for index in link.objects)

    def heads_in(self, sentence: int) -> frozenset[str]:
        return frozenset(link.phrase.lemma for link in self.links_in(sentence))

    def to_json(self) -> dict[str, object]:
        pronouns = {link.phrase.start for link in self.pronouns}
        return {
            "phrases": [
                link.to_json() | ({"pronoun": True} if link.phrase.start in pronouns else {}) for link in self.mentions
            ],
            "set_aside": [_place(phrase) | {"status": NOT_AN_OBJECT} for phrase in self.set_aside],
        }


def _place(phrase: Phrase) -> dict[str, object]:
    return {name: getattr(phrase, name) for name in ("text", "start", "end", "sentence")}
