"""Which mentions of a text are about the same thing: pronouns, later mentions and "the other"."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import compress, count, pairwise

from tellmore.grounding.cues import Cues
from tellmore.grounding.mentions import Mention, Reading, Role
from tellmore.grounding.phrases import Phrase
from tellmore.grounding.relations import follows_preposition
from tellmore.lexicon import Kind, lexicon

_NOT_OF_A_THING = re.compile(
    r" ?(is|'s|’s|s|was|looks like|looks to be|appears|seems)\b( to be)?( probably)? (an?|that|like)\b"
)
_OWNS = re.compile(r"\b(with|has|have|having)\b")
_FRONTED = re.compile(r",? (there )?(is|are)\b")  # "a bed, and next to it is a table"
_IS = re.compile(r"\s+(is|are)\s+")
_NOT_CALLED = {"he": ("woman", "girl"), "him": ("woman", "girl"), "she": ("man", "boy"), "her": ("man", "boy")}


@dataclass(eq=False)
class Entity:
    """One thing, or one group of things, with all that the text says of it.

    `group` is the plural that it is one of. `may_be` are earlier entities that it is the same as, if the image has no
    further object for it. `parts` are those that "they" stands for. `relations` are each a relation, another
    entity, and whether this one is the subject. It is `further` if it was introduced as "another", `shown` if it is
    in a picture or on a screen, and `claimed` if the text says that it is really there.
    """

    senses: tuple[Kind, ...]
    count: int | None
    cues: Cues
    sentence: int
    group: "Entity | None" = None
    may_be: list["Entity"] = field(default_factory=list)
    parts: list["Entity"] = field(default_factory=list)
    relations: list[tuple[str, "Entity", bool]] = field(default_factory=list)
    further: bool = False
    claimed: bool = True
    shown: bool = False

    def is_a(self, name: str) -> bool:
        return self.senses[0].is_a(name)


def resolve(readings: Sequence[Reading], under_labels: Collection[int] = ()) -> list[list[Entity | None]]:
    """For each sentence, the entity of each mention. A pronoun that stands for no thing has None.

    Under a label, "it" may mean the label, and never what came before.
    """
    story = _Story()
    said: dict[tuple[str, int], list[Entity | None]] = {}
    # A repeated sentence is about the same things, unless its case or its stop made the parser find other phrases.
    keys = [(reading.sentence.lower().strip(" ."), len(reading.mentions)) for reading in readings]
    for position, (key, reading) in enumerate(zip(keys, readings, strict=True)):
        if position in under_labels:
            story.topics, story.subjects = [], []
        if key not in said:
            said[key] = story.read(position, reading)
    return [said[key] for key in keys]


class _Story:
    def __init__(self) -> None:
        self.recent: list[Entity] = []  # the last mentioned comes first
        self.topics: list[Entity] = []  # of the sentence before, the most prominent first
        self.subjects: list[Entity] = []  # those of them that follow no preposition
        self.about_the_scene = True  # whether "it" would mean the room or the image

    def read(self, position: int, reading: Reading) -> list[Entity | None]:
        entities: list[Entity | None] = []
        for mention in reading.mentions:
            if mention.role is Role.PRONOUN:
                entity = self._antecedent(reading, entities)
            elif mention.role is Role.SUBSTITUTE:
                entity = self._one_more(mention, position)
            elif mention.role is Role.PICTURE and not any(entity.is_a("artwork") for entity in self.recent):
                entity = None
            else:
                entity = self._named(mention, position, reading, entities)
            if entity is not None:
                entity.cues |= mention.cues
                self.recent = [entity, *(other for other in self.recent if other is not entity)]
            entities.append(entity)
        for statement in reading.statements:
            subject, landmark = entities[statement.subject], entities[statement.landmark]
            if subject is not None and landmark is not None and subject is not landmark:
                subject.relations.append((statement.relation, landmark, True))
                landmark.relations.append((statement.relation, subject, False))
        self._note_topics(reading, entities)
        return entities

    def _note_topics(self, reading: Reading, entities: Sequence[Entity | None]) -> None:
        text, phrases = reading.sentence.lower(), [mention.phrase for mention in reading.mentions]
        free = [entity for at, entity in enumerate(entities) if not follows_preposition(text, phrases, at)]
        self.subjects = [entity for entity in free if entity is not None]
        self.topics = list(dict.fromkeys(entity for entity in (*free, *entities) if entity is not None))
        self.about_the_scene = not free or free[0] is None

    def _named(self, mention: Mention, position: int, reading: Reading, so_far: Sequence[Entity | None]) -> Entity:
        before = reading.mentions[len(so_far) - 1].phrase if so_far else None
        predicate = before is not None and _IS.fullmatch(reading.sentence, before.end, mention.phrase.start)
        fitting = [
            entity
            for entity in self.recent
            if not entity.cues.conflicts(mention.cues)
            and _may_corefer(mention, entity, loosely=entity.sentence < position or bool(predicate))
        ]
        fitting.sort(
            key=lambda entity: (entity.senses != mention.senses, not entity.cues.colours & mention.cues.colours)
        )
        new = Entity(mention.senses, mention.count, mention.cues, position, claimed=mention.claimed)
        new.shown = mention.shown_in is not None
        if mention.contrasts:
            new.further = any(_may_corefer(mention, earlier, loosely=True) for earlier in self.recent)
            new.group = next(
                (entity.group for entity in self.recent if entity.senses == new.senses and entity.group), None
            )
            return new
        if mention.definite or predicate:
            for entity in fitting:
                if entity.count == mention.count or ({entity.count, mention.count} & {None, 1} == {None}):
                    entity.claimed |= mention.claimed and not entity.shown
                    return entity
                if entity.count != 1:
                    new.group, new.claimed = entity, new.claimed and not entity.shown
                    return new
        new.may_be = [
            entity for entity in fitting if entity.sentence < position or entity.count != 1 or mention.definite
        ]
        new.may_be += [entity for entity in self.recent if lexicon().share_a_box(entity.senses[0], new.senses[0])]
        return new

    def _one_more(self, mention: Mention, position: int) -> Entity | None:
        """ "A white one" and "the other" are of the kind that the sentence is about."""
        here = [entity for entity in reversed(self.recent) if entity.sentence == position]
        model = next(iter(here or self.topics), None)
        if model is None:
            return None
        group = model.group or (model if model.count != 1 and not (mention.contrasts and mention.count != 1) else None)
        return Entity(model.senses, mention.count, mention.cues, position, group, claimed=model.claimed)

    def _antecedent(self, reading: Reading, so_far: Sequence[Entity | None]) -> Entity | None:
        text, phrases = reading.sentence.lower(), [mention.phrase for mention in reading.mentions]
        index = len(so_far)
        word = phrases[index].lemma
        governed = follows_preposition(text, phrases, index)
        if word == "it" and not governed and _NOT_OF_A_THING.match(text, phrases[index].end):
            return None
        if word == "it" and text.endswith("in ", 0, phrases[index].start) and _opens_with_a_room(reading):
            return None
        here = list(so_far)
        if governed and here:
            # In "a table with a lamp on it", it is what has the lamp, and never the lamp.
            here = [so_far[at] for at in _owners(text, phrases[: index + 1])[-1:]] + (
                here if _FRONTED.match(text, phrases[index].end) else here[:-1]
            )
        elif word in ("him", "her", "them") and here:
            here = here[1:]  # "the man hugs him" is not about the man
        before = [] if word == "it" and self.about_the_scene else self.topics
        if (
            word in ("they", "them")
            and len(self.subjects) > 1
            and not any(entity and entity.count != 1 for entity in here)
        ):
            return Entity(self.subjects[0].senses, None, Cues(), self.subjects[0].sentence, parts=self.subjects)
        people = [] if word == "it" else [entity for entity in self.recent if entity not in so_far]
        return next(
            (entity for entity in (*here, *before, *people) if entity is not None and _is_called(entity, word)), None
        )


def _opens_with_a_room(reading: Reading) -> bool:
    return any(
        mention.is_a("room") and mention.phrase.start < reading.mentions[0].phrase.start
        for mention in reading.set_aside
    )


def _owners(text: str, phrases: Sequence[Phrase]) -> list[int]:
    """Phrases that "with" or "has" follows. In "a table by the bed with a lamp", that is the table."""
    owning = [bool(_OWNS.search(text, first.end, second.start)) for first, second in pairwise(phrases)]
    owners = []
    for index in compress(count(), owning):
        while index and follows_preposition(text, phrases, index) and not owning[index - 1]:
            index -= 1
        owners.append(index)
    return owners


def _may_corefer(mention: Mention, entity: Entity, loosely: bool) -> bool:
    """In one sentence only the same kind comes back. A later one may call the poodle "the dog"."""
    if not loosely:
        return mention.senses == entity.senses or (entity.count != 1 and mention.is_a(entity.senses[0].name))
    # "The skier" may be the man, but "the boy" is not.
    people = all(side.is_a("person") for side in (mention, entity))
    role = people and not all(side.is_a("adult") or side.is_a("child") for side in (mention, entity))
    return any(
        ours.is_a(theirs.name) or theirs.is_a(ours.name) or (role and lexicon().alike(ours, theirs))
        for ours in mention.senses
        for theirs in entity.senses
    )


def _is_called(entity: Entity, pronoun: str) -> bool:
    if pronoun in ("they", "them"):
        return entity.count != 1
    if pronoun == "it":
        return entity.count == 1 and not entity.is_a("person")
    alive = entity.is_a("person") or entity.is_a("animal")
    return entity.count == 1 and alive and not any(entity.is_a(name) for name in _NOT_CALLED[pronoun])
