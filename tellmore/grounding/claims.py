"""Splitting a text into single claims about its image, each with its span and a question that would settle it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tellmore.grounding.entities import Entity
from tellmore.grounding.mentions import Mention, Reading, Role
from tellmore.grounding.predicates import Predicate, predicates
from tellmore.grounding.reading import ReadText
from tellmore.grounding.things import NUMBERS, Thing, named_by, thing_of
from tellmore.grounding.unclaimed import Span
from tellmore.lexicon import colours_in
from tellmore.lexicon.adjectives import MOODS

KIND_OF_FORM = {
    "object": "object",
    "colour": "attribute",
    "attribute": "attribute",
    "count": "count",
    "relation": "relation",
    "side": "relation",
    "action": "action",
    "scene": "scene",
    "statement": "scene",
}
"""The forms of claim, which are checked in different ways, and the kind that each is reported as."""

_TOO_VAGUE = frozenset("thing things object objects item items stuff something surface surfaces".split())
_ANY_SCENE = frozenset(
    "room area space place location setting environment interior home outside inside indoors outdoors nook".split()
)
_TIMES = frozenset("night daytime sunset dusk winter summer autumn".split())
_OF_MOOD = frozenset("atmosphere ambiance ambience mood feel feeling vibe impression overall composition i you".split())
_OF_FILLER = frozenset("enjoy appear seem capture occupy position situate addition item object some".split())
_NUMBER = re.compile(rf"(?i)\b(?:{'|'.join(NUMBERS[1:])}|\d\d?|pair|trio)\b(?!-)")
_AT_LEAST = re.compile(r"(?i)\b(at least|more than|over|about|around|approximately|up to|or) +$|^ or\b")
_LONGEST_STATEMENT, _LONGEST_SENTENCE = 16, 60  # tokens


@dataclass(frozen=True)
class Claim:
    """One thing that a text says of its image.

    Args:
        span: Where the text says it. `focus` is the part that is at fault if it is false, such as the colour word.
        things: What it is about. It cannot be true unless they are there.
        value: The colour, number or preposition that it states.
        mentions: Where the phrases of `things` start in the text.
    """

    form: str
    statement: str
    question: str
    span: Span = (0, 0)
    focus: Span = (0, 0)
    things: tuple[Thing, ...] = ()
    value: str = ""
    mentions: tuple[int, ...] = ()
    sentence: int = 0

    @property
    def kind(self) -> str:
        return KIND_OF_FORM[self.form]

    @property
    def key(self) -> "ClaimKey":
        """Claims with the same key have the same evidence. An action and an attribute can share a question."""
        return self.form, self.question


ClaimKey = tuple[str, str]


def existence(thing: Thing) -> Claim:
    """The claim that the thing is there."""
    question = f"{thing.verb.capitalize()} there {thing.indefinite()} in the image?"
    return Claim("object", f"There {thing.verb} {thing.indefinite()}.", question, things=(thing,))


def claims_of(text: ReadText) -> list[Claim]:
    """The claims in the order of the text. A thing is claimed where it is first called by a name."""
    claims: list[Claim] = []
    named: set[tuple[Entity, str]] = set()
    under_a_label = False
    split = [
        [*_SentenceClaims(text, reading, entities).all(named), *_scenes(reading)]
        for reading, entities in zip(text.readings, text.by_sentence, strict=True)
    ]
    for position, (reading, found) in enumerate(zip(text.readings, split, strict=True)):
        under_a_label = position in text.under_labels or (under_a_label and not text.readings[position - 1].mentions)
        if not found and not under_a_label:  # there, the label is the subject
            found = _whole(reading, among_others=any(split), alone=len(split) == 1)
        for claim in sorted(found, key=lambda claim: claim.focus):
            place = text.text.prose[position].span
            span, focus = text.text.with_emphasis(*place(*claim.span)), place(*claim.focus)
            starts = tuple(
                reading.mentions[index].phrase.in_text(text.text, position).start for index in claim.mentions
            )
            claims.append(replace(claim, span=span, focus=focus, mentions=starts, sentence=position))
    # In "two men sit and three men stand", neither number is that of the men in the image.
    numbers = Counter(
        counted(claim) for claim in {claim.key: claim for claim in claims if claim.form == "count"}.values()
    )
    return [claim for claim in claims if claim.form != "count" or numbers[counted(claim)] == 1]


def counted(claim: Claim) -> str:
    """What a claim of a count is about, such as `red towels`."""
    return claim.statement.removeprefix(f"There are {claim.value} ").removesuffix(".")


def sentence_claims(text: ReadText, claims: Sequence[Claim]) -> list[Claim | None]:
    """Each sentence as one claim, unless it claims nothing or is too long to be judged whole."""
    claiming = {claim.sentence for claim in claims}
    return [
        whole_statement(reading.sentence) if position in claiming and len(reading.words) <= _LONGEST_SENTENCE else None
        for position, reading in enumerate(text.readings)
    ]


class _SentenceClaims:
    """Makes claims whose offsets count from the sentence's start, and whose `mentions` are indices into its own."""

    def __init__(self, text: ReadText, reading: Reading, entities: Sequence[Entity | None]) -> None:
        self.reading, self.entities = reading, entities
        self.things = {
            index: thing_of(text, entity) if mention.role is Role.PRONOUN else named_by(reading, mention, entity)
            for index, (mention, entity) in enumerate(zip(reading.mentions, entities, strict=True))
            if entity is not None and entity.claimed and mention.claimed and not _is_a_name(mention)
        }
        self.things = {index: thing for index, thing in self.things.items() if thing.name not in _TOO_VAGUE}

    def all(self, named: set[tuple[Entity, str]]) -> Iterator[Claim]:
        for index, (mention, entity) in enumerate(zip(self.reading.mentions, self.entities, strict=True)):
            if mention.shown_in:
                yield from self._shown(mention)
            elif index in self.things and entity is not None and mention.role is not Role.PRONOUN:
                is_new = (entity, mention.phrase.lemma) not in named
                named.add((entity, mention.phrase.lemma))
                span = mention.phrase.start, mention.phrase.end
                for claim in self._of_phrase(mention, self.things[index], entity, is_new):
                    yield replace(claim, span=span, mentions=(index,))
        for said in predicates(self.reading):
            if said.subject in self.things and (said.target is None or said.target in self.things):
                yield self._of_predicate(said)

    def _of_phrase(self, mention: Mention, thing: Thing, entity: Entity, is_new: bool) -> Iterator[Claim]:
        phrase, sentence = mention.phrase, self.reading.sentence
        if is_new and mention.role is not Role.SUBSTITUTE:
            yield replace(existence(thing), focus=thing.name_span)
        for modifier, span in zip(thing.modifiers, thing.spans, strict=True):
            yield replace(_attribute(thing, modifier), focus=span)
        number = _NUMBER.search(sentence, phrase.start, thing.name_span[0]) if thing.plural else None
        is_a_part = entity.further or entity.group is not None or " of the " in phrase.text
        if number and is_new and not is_a_part and 1 < (mention.count or 0) <= len(NUMBERS):
            rough = _AT_LEAST.search(sentence[: number.start()]) or _AT_LEAST.match(sentence[number.end() :])
            if not rough and not (number[0].lower() == "pair" and not (entity.is_a("person") or entity.is_a("animal"))):
                yield replace(_count(thing, NUMBERS[(mention.count or 0) - 1]), focus=number.span())
        elif is_new and entity.further and mention.role is Role.THING and not thing.plural:
            one = thing.query.removeprefix("an ").removeprefix("a ")
            said, asked = f"There is more than one {one}.", f"Is there more than one {one} in the image?"
            yield Claim("attribute", said, asked, focus=(phrase.start, thing.name_span[1]), things=(thing,))

    def _of_predicate(self, said: Predicate) -> Claim:
        about = [said.subject, *([] if said.target is None else [said.target])]
        things, phrases = [self.things[at] for at in about], [self.reading.mentions[at].phrase for at in about]
        end = max(said.span[1], phrases[1].end) if phrases[1:] else said.span[1]
        if said.form == "attribute" and not said.verb:
            claim = _attribute(things[0], said.words)
            span = min(phrases[0].start, said.span[0]), end
        else:
            target = (
                [f"the {things[1].name}" if said.form != "action" else things[1].indefinite()] if things[1:] else []
            )
            rest, subject = " ".join(filter(None, [said.verb, said.words, *target])), things[0]
            statement = f"The {subject.name} {subject.verb} {rest}."
            question = f"{subject.verb.capitalize()} the {subject.name} {rest}?"
            claim, span = Claim(said.form, statement, question, value=said.words), (said.span[0], end)
        return replace(claim, span=span, focus=said.span, things=tuple(things), mentions=tuple(about))

    def _shown(self, mention: Mention) -> Iterator[Claim]:
        """What a screen or a picture shows is an attribute of it."""
        for index, display in self.things.items():
            if mention.shown_in == self.reading.mentions[index].phrase and mention.role is Role.THING:
                thing, span = named_by(self.reading, mention), (mention.phrase.start, mention.phrase.end)
                statement = f"The {display.name} {'show' if display.plural else 'shows'} {thing.indefinite()}."
                question = f"{'Do' if display.plural else 'Does'} the {display.name} show {thing.indefinite()}?"
                yield Claim("attribute", statement, question, span, thing.name_span, (display,), mentions=(index,))


def _is_a_name(mention: Mention) -> bool:
    """Whether the phrase ends in a proper noun, such as "Lisbon", which no picture settles."""
    head = mention.phrase.text.split()[-1]
    is_known = mention.role is not Role.THING or bool(mention.senses[0].words)
    return not is_known and head.istitle() and (mention.phrase.start > 0 or head != mention.phrase.text)


def _attribute(thing: Thing, quality: str) -> Claim:
    form = "colour" if colours_in(quality) and not quality.startswith("made of") else "attribute"
    question = f"{thing.verb.capitalize()} the {thing.name} {quality}?"
    return Claim(form, f"The {thing.name} {thing.verb} {quality}.", question, things=(thing,), value=quality)


def _count(thing: Thing, number: str) -> Claim:
    counted = " ".join([number, *filter(colours_in, thing.modifiers[-1:]), thing.name])
    return Claim("count", f"There are {counted}.", f"Are there {counted} in the image?", things=(thing,), value=number)


def _scenes(reading: Reading) -> Iterator[Claim]:
    """The kind of room, and the time of day or year."""
    for mention in reading.set_aside:
        if mention.claimed and (mention.is_a("room") or mention.phrase.lemma in _TIMES):
            thing, span = named_by(reading, mention), (mention.phrase.start, mention.phrase.end)
            if thing.name in _TIMES:
                yield Claim("scene", f"It is {thing.name}.", f"Is it {thing.name} in the image?", span, thing.name_span)
            elif thing.query.split(maxsplit=1)[-1] not in _ANY_SCENE and mention.is_a("room"):
                place = thing.indefinite()
                yield Claim(
                    "scene", f"The image shows {place}.", f"Does the image show {place}?", span, thing.name_span
                )


def _whole(reading: Reading, *, among_others: bool, alone: bool) -> list[Claim]:
    """A plain statement in which no single claim was found, such as "It is raining", is one claim about the scene.

    Among sentences that do have claims, a long or vague one is taken for filler. Words without a verb count only
    if they are the whole text.
    """
    words = {form for word in reading.words for form in (word.text, word.lemma)}
    hedged = reading.unclaimed or not all(mention.claimed for mention in (*reading.mentions, *reading.set_aside))
    has_content = any(
        word.tag.startswith(("NN", "JJ", "VBG", "VBN", "RB")) and word.text.isalpha() for word in reading.words
    )
    has_content &= alone or any(word.is_finite for word in reading.words)
    is_filler = among_others and (len(reading.words) > _LONGEST_STATEMENT or not words.isdisjoint(_OF_FILLER))
    if (
        hedged
        or is_filler
        or not has_content
        or not words.isdisjoint(MOODS | _OF_MOOD)
        or len(reading.words) > _LONGEST_SENTENCE
    ):
        return []
    return [whole_statement(reading.sentence)]


def whole_statement(sentence: str) -> Claim:
    words, span = " ".join(sentence.split()).rstrip(" .!"), (0, len(sentence))
    return Claim("statement", f"{words}.", f"Is it true that {words[:1].lower()}{words[1:]}?", span, span)
