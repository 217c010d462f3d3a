"""A whole text as tellmore's own linkers read it: its mentions, and the things that they are about."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tellmore.grounding.entities import Entity, resolve
from tellmore.grounding.links import Link, LinkedText
from tellmore.grounding.mentions import Mention, Reading, Role
from tellmore.grounding.phrases import attributes_of
from tellmore.records import ImageObject, Text


@dataclass(frozen=True)
class ReadText:
    """A text with the reading of each of its sentences."""

    text: Text
    readings: Sequence[Reading]

    @cached_property
    def by_sentence(self) -> list[list[Entity | None]]:
        """For each sentence, the entity of each mention."""
        return resolve(self.readings, self.under_labels)

    @cached_property
    def under_labels(self) -> set[int]:
        """The sentences that follow a label on their line, as in "- **Cat**: It is black"."""
        found, string = set(), self.text.string
        for position, (start, _) in enumerate(self.text.spans):
            before = string[self.text.spans[position - 1][1] if position else 0 : start]
            if re.search(r"\w[^\n]*[:–—-][*_ ]*\Z", before[-200:]):
                found.add(position)
        return found

    @cached_property
    def first_mentions(self) -> dict[Entity, Mention]:
        """Each entity with its first mention, in the order of the text."""
        first: dict[Entity, Mention] = {}
        for _, mention, entity in self._mentions():
            if entity is not None:
                first.setdefault(entity, mention)
        return first

    def linked(
        self,
        chosen: Mapping[Entity, tuple[int, ...]],
        objects: Sequence[ImageObject] | None,
        could_be_found: Callable[[Entity], bool],
        min_score: float,
    ) -> LinkedText:
        """Gives each mention the objects that were chosen for its entity."""
        links: list[Link] = []
        pronouns: list[Link] = []
        met: set[Entity] = set()
        set_aside = [
            mention.phrase.in_text(self.text, position)
            for position, reading in enumerate(self.readings)
            for mention in reading.set_aside
        ]
        for position, mention, entity in self._mentions():
            phrase = mention.phrase.in_text(self.text, position)
            if entity is None:
                set_aside += [phrase] if mention.role is Role.PICTURE else []
                continue
            checkable = mention.claimed and entity.claimed and could_be_found(entity)
            again = entity in met or bool(entity.may_be or entity.parts or entity.group)
            kind, attributes = entity.senses[0].name, attributes_of(mention.phrase)
            link = Link(phrase, chosen[entity], kind, checkable, again, mention.count, attributes)
            (pronouns if mention.role in (Role.PRONOUN, Role.SUBSTITUTE) else links).append(link)
            met.add(entity)
        set_aside.sort(key=lambda phrase: phrase.start)
        seen = None if objects is None else tuple(objects)
        return LinkedText(self.text, tuple(links), seen, tuple(pronouns), tuple(set_aside), min_score)

    def _mentions(self) -> Iterator[tuple[int, Mention, Entity | None]]:
        for position, (reading, entities) in enumerate(zip(self.readings, self.by_sentence, strict=True)):
            for mention, entity in zip(reading.mentions, entities, strict=True):
                yield position, mention, entity
