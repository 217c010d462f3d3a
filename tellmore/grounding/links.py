"""Phrases, and the objects that they name."""

from dataclasses import dataclass
from functools import cached_property
from math import dist
from statistics import fmean, geometric_mean
from typing import TYPE_CHECKING, Any

from tellmore.grounding import boxes
from tellmore.grounding.phrases import Phrase
from tellmore.grounding.relations import statements
from tellmore.records import Box, ImageObject, Text

if TYPE_CHECKING:
    from tellmore.grounding.verdicts import CheckedClaim

STATUSES = LINKED, UNSUPPORTED, OUT_OF_VOCABULARY, NOT_AN_OBJECT = (
    "linked",
    "unsupported",
    "out_of_vocabulary",
    "not_an_object",
)
SENTENCE_WEIGHT = 0.25
GIST_WEIGHTS = (0.0, 0.2, 0.4)
"""For a text of one claim, two, and more. A lone fact can be true without being what the image is about."""
MIN_SCORE = 0.4
"""The confidence from which a detection counts, as in the paper."""


@dataclass(frozen=True)
class Link:
    """A noun phrase with the objects that it names.

    `objects` are indices into the image's objects; none means that the phrase found no object.

    `kind` names what the phrase is about, and `known` says whether the source of the objects knows that kind.
    `again` says whether the text has named that thing before, if the linker can tell. `count` is how many the phrase
    names, or None for a plural without a number, and `attributes` are the words that describe them.
    """

    phrase: Phrase
    objects: tuple[int, ...]
    kind: str = ""
    known: bool = False
    again: bool | None = None
    count: int | None = None
    attributes: tuple[str, ...] = ()

    @property
    def thing(self) -> str:
        return self.kind or self.phrase.lemma

    @property
    def status(self) -> str:
        return LINKED if self.objects else UNSUPPORTED if self.known else OUT_OF_VOCABULARY

    def to_json(self) -> dict[str, object]:
        return {**_place(self.phrase), "objects": list(self.objects), "status": self.status}


@dataclass(frozen=True)
class LinkedText:
    """A text with a link for each noun phrase. `objects` is None where nothing is known about the image.

    `pronouns` are those that stand for one of the phrases. `set_aside` are the phrases that name no object, or deny
    one. An object below `min_score` counts as absent. `complete` is false if `objects` are only those that some text
    asked for, so that they say nothing of what a text leaves out. `claims` is None unless the text was verified.
    """

    text: Text
    links: tuple[Link, ...]
    objects: tuple[ImageObject, ...] | None
    pronouns: tuple[Link, ...] = ()
    set_aside: tuple[Phrase, ...] = ()
    min_score: float = MIN_SCORE
    complete: bool = True
    claims: "tuple[CheckedClaim, ...] | None" = None
    sentence_support: tuple[float | None, ...] = ()  # of each sentence as a whole, if it makes a claim
    gist: float | None = None  # from 0 to 1, how far the text as a whole is about this image

    @cached_property
    def faithfulness(self) -> float | None:
        """The mean of the claims' support, lowered where the text's sentences or its gist do not fit the image.

        The sentences have a small say, for the words that no single claim covers.
        """
        if not self.claims:
            return None
        claims = fmean(checked.support for checked in self.claims)
        sentences = geometric_mean([self.sentence_support[claim.claim.sentence] or claims for claim in self.claims])
        details = claims ** (1 - SENTENCE_WEIGHT) * sentences**SENTENCE_WEIGHT
        weight = 0 if self.gist is None else GIST_WEIGHTS[: len(self.claims)][-1]
        return float(details ** (1 - weight) * (self.gist or 1) ** weight)

    @cached_property
    def mentions(self) -> tuple[Link, ...]:
        """Noun phrases and pronouns, in the order of the text."""
        return tuple(sorted((*self.links, *self.pronouns), key=lambda link: link.phrase.start))

    @cached_property
    def relations(self) -> list[tuple[str, bool | None]]:
        """Each stated relation, and whether any of the two phrases' boxes bear it out: None unless both have boxes."""
        judged, objects = [], self.objects or ()
        for position, (start, end) in enumerate(self.text.spans):
            links = [link for link in self.mentions if link.phrase.sentence == position]
            for said in statements(
                self.text.string[start:end].replace("*", " "), [link.phrase for link in links], start
            ):
                pairs = [(a, b) for a in links[said.subject].objects for b in links[said.landmark].objects if a != b]
                verdicts = [boxes.holds(said.relation, objects[a].box, objects[b].box) for a, b in pairs]
                judged.append((said.relation, any(verdicts) if verdicts else None))
        return judged

    @cached_property
    def novelty(self) -> list[tuple[int, bool]]:
        """For each mention, its sentence and whether it brings an object, or an unlinked thing, not named before."""
        objects: set[int] = set()
        things: set[str] = set()
        found = []
        for link in self.mentions:
            again = link.thing in things if link.again is None else link.again
            found.append((link.phrase.sentence, not (objects.issuperset(link.objects) if link.objects else again)))
            objects.update(link.objects)
            things.add(link.thing)
        return found

    @cached_property
    def attention_shifts(self) -> list[float | None]:
        """For each sentence, how far the mean centre of its objects lies from that of the last one that had any."""
        shifts: list[float | None] = []
        last = None
        for position in range(len(self.text.spans)):
            centres = [boxes.centre((self.objects or ())[index].box) for index in sorted(self.objects_in(position))]
            here = [sum(values) / len(values) for values in zip(*centres, strict=True)]
            shifts.append(dist(here, last) if here and last else None)
            last = here or last
        return shifts

    def boxes_of(self, link: "Link | CheckedClaim") -> list[Box]:
        return [(self.objects or ())[index].box for index in link.objects]

    def links_in(self, sentence: int) -> list[Link]:
        return [link for link in self.links if link.phrase.sentence == sentence]

    def objects_in(self, sentence: int) -> frozenset[int]:
        return frozenset(index for link in self.mentions if link.phrase.sentence == sentence for index in link.objects)

    def heads_in(self, sentence: int) -> frozenset[str]:
        return frozenset(link.phrase.lemma for link in self.links_in(sentence))

    def to_json(self) -> dict[str, Any]:
        pronouns = {link.phrase.start for link in self.pronouns}
        return {
            "phrases": [
                link.to_json()
                | {"boxes": [list(box) for box in self.boxes_of(link)]}
                | ({"pronoun": True} if link.phrase.start in pronouns else {})
                for link in self.mentions
            ],
            "set_aside": [_place(phrase) | {"status": NOT_AN_OBJECT} for phrase in self.set_aside],
        }


def _place(phrase: Phrase) -> dict[str, object]:
    return {name: getattr(phrase, name) for name in ("text", "start", "end", "sentence")}
