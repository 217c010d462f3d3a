"""What each noun phrase of a sentence says about the thing that it names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from tellmore.grounding.chunks import PRONOUNS, SUBSTITUTES, noun_spans
from tellmore.grounding.cues import Cues, with_later_cues
from tellmore.grounding.phrases import Phrase, is_the_image_itself
from tellmore.grounding.relations import Statement, statements
from tellmore.grounding.unclaimed import Span, denied, lies_in, unclaimed_spans
from tellmore.grounding.words import Word, words_in
from tellmore.lexicon import Kind, colours_in, lexicon, stem, words_of

_NUMBERS = {
    **dict(zip("one two three four five six seven eight nine ten eleven twelve".split(), range(1, 13), strict=True)),
    **dict.fromkeys(("pair", "couple", "both", "duo"), 2),
    "trio": 3,
}
_DEFINITE = frozenset("the this that these those both his her its their each".split())
_CONTRAST = frozenset("another other others second third fourth more additional different".split())
_MANY = frozenset("furniture cattle livestock seating luggage police several many some few".split())
_HAS_ARTICLE = re.compile(rf"(an?|some|several|\d+|{'|'.join(_NUMBERS)})\b")
_LIGHT_HEADS = frozenset("set unit combo".split())  # "a tv set" is a tv
_CARRY_PICTURES = frozenset("laptop phone tablet billboard logo illustration reflection graffiti sticker".split())
_MEATS = ("chicken", "fish", "turkey", "lamb", "duck", "shrimp", "crab", "lobster")
_YOUNG = ("baby", "child", "kid", "mother")
_PRINTED = ("artwork", "bedding", "pillow", "curtain", "rug", "towel", "wall", "clothing")

_ABSTRACT = re.compile(
    r".{3}(ness|ity|[ts]ion|(?<!pave)(?<!ce)(?<!nu)(?<!tru)(?<!rna)(?<!gar)ment|[ae]nc[ey]|ism|ship|hood|ogy)$"
)

# What stands just before a phrase, or just after it.
_REACH = 40
_MATERIAL = re.compile(r"\bmade (up |out )?(of|from) $")
_LIKENESS = re.compile(r"\b(shaped like|(shape|pattern|design|motif|silhouette)s? of) $")
_ROOM_FOR = re.compile(r"\b(for|seats?|fits?|sleeps|accommodates?|where) $")
_PREDICATE = re.compile(r"(?<!there)(?<!this) (is|are|painted) $")
_OWNS = re.compile(r"\b(holds?|holding|uses?|using|adjust\w+) $")
_HAULS = re.compile(r"\b(with|has|pull\w*|haul\w*|tow\w*)$")
_HABIT = re.compile(r" (\w+ ){1,2}here\b")
_SHOWS = re.compile(
    r" (also )?((contain|show|depict|display|capture|feature|showcase|portray|present|include)(s|ing)"
    r"|(is|was) (taken|an?|of|in black|blurry))\b"
)
_OF_A_PICTURE = re.compile(
    r"of|(, ?)?((that|which|is|are) )*(show|depict|display|portray|illustrat|featur|play)(s|es?|ing)?"
)
_DECORATED = re.compile(
    r"((that|which|is|are) )*((featur|depict|show)(s|es?|ing)?|(printed|decorated|embroidered) with)"
)
_GOES_ON_SHOWING = re.compile(r"and|with|(?!hang|sitt|rest|lean)\w+ing( \w+)?")
_OWN_VERB = re.compile(r" (is|are|sits?|stands?|lies?|hangs?|rests?)\b")
_PLACED = re.compile(r" (on|above|over|hanging|hangs)\b")
_ACTS = re.compile(r" ((is|are|was|were) )?(?!is\b|has\b)(\w+ing|\w+s|in|play|perform|run|race)\b")
_RESTS = re.compile(r" ((is|are|was|were) )?(sit|stand|lie|lying|lay|rest|hang|cover|hold|contain|in the)")


class Role(Enum):
    THING = auto()
    PRONOUN = auto()  # "it", "they"
    SUBSTITUTE = auto()  # "a white one", "the other"
    PICTURE = auto()  # "the picture": one that was mentioned, or else the image itself
    ASIDE = auto()  # no object, or a denied one


@dataclass(frozen=True)
class Mention:
    """A noun phrase. `senses` are the kinds that its head may mean, and `count` is None for a plural with no number."""

    phrase: Phrase
    role: Role
    senses: tuple[Kind, ...]
    count: int | None
    definite: bool
    contrasts: bool  # "another chair"
    cues: Cues
    claimed: bool  # "a painting of a horse" claims no horse, and "a bed for two people" no people
    shown_in: Phrase | None = None  # the painting or the screen

    def is_a(self, name: str) -> bool:
        return any(kind.is_a(name) for kind in self.senses[:1])


@dataclass(frozen=True)
class Reading:
    """One sentence. Offsets count from its start, and `statements` index `mentions`, which may name objects."""

    sentence: str
    mentions: tuple[Mention, ...]
    set_aside: tuple[Mention, ...]
    statements: tuple[Statement, ...]
    words: tuple[Word, ...]
    unclaimed: tuple[Span, ...]


def read_sentence(sentence: str, parse: Any) -> Reading:
    spans = [span for span in noun_spans(parse) if words_of(span[-1].text) and span.text.lower() != "each other"]
    words = words_in(parse)
    unclaimed = unclaimed_spans(sentence, words)
    found = [_mention(sentence, span, unclaimed) for span in spans]
    for index in range(1, len(found)):
        found[index - 1 : index + 1] = _side_by_side(sentence, found[index - 1], found[index])
    absent = denied(sentence, [mention.phrase for mention in found])
    found = [
        replace(mention, role=Role.ASIDE, claimed=False) if index in absent else mention
        for index, mention in enumerate(found)
    ]
    kept = [mention for mention in found if mention.role is not Role.ASIDE]
    phrases = [mention.phrase for mention in kept]
    cues = with_later_cues(sentence, phrases, [mention.cues for mention in kept])
    return Reading(
        sentence,
        tuple(replace(mention, cues=some) for mention, some in zip(kept, cues, strict=True)),
        tuple(
            mention
            for mention in found
            if mention.role is Role.ASIDE and mention.phrase.lemma not in PRONOUNS | SUBSTITUTES
        ),
        tuple(statements(sentence, phrases)),
        words,
        tuple(unclaimed),
    )


def _side_by_side(sentence: str, first: Mention, second: Mention) -> tuple[Mention, Mention]:
    """What two phrases in a row tell about each other."""
    between = sentence[first.phrase.end : second.phrase.start].strip().lower()
    if between in ("'s", "’s", "'", "’") and (second.is_a("room") or second.is_a("furniture")):
        return replace(first, role=Role.ASIDE), second  # "a child's bedroom"
    if between == "of" and first.is_a("picture") and second.is_a("room"):
        return replace(first, role=Role.ASIDE), second
    if _is_depicted(first, between, second, sentence[second.phrase.end :].lower()):
        return first, replace(second, claimed=False, shown_in=first.phrase if first.claimed else None)
    if between in ("on", "in") and _is_a_display(second) and _is_lifelike(first) and not first.is_a("cat"):
        return replace(first, claimed=False, shown_in=second.phrase if first.claimed else None), second
    if first.shown_in and _GOES_ON_SHOWING.fullmatch(between) and not second.definite:
        return first, replace(second, claimed=False, shown_in=first.shown_in)
    if between.endswith("with") and second.phrase.lemma in _YOUNG and first.is_a("animal"):  # "a zebra with her baby"
        return first, replace(second, senses=first.senses, claimed=False)
    if first.is_a("train") and second.phrase.lemma == "car" and _HAULS.search(between):  # they share its box
        return first, replace(second, senses=(lexicon().kinds["railcar"],), claimed=False)
    if between in ("and", ","):  # "the table and chairs"
        has_verb = bool(_OWN_VERB.match(sentence, second.phrase.end))
        definite = second.definite or (first.definite and not _HAS_ARTICLE.match(second.phrase.text.lower()))
        return first, replace(second, definite=definite, claimed=second.claimed and (first.claimed or has_verb))
    return first, second


def _is_depicted(first: Mention, between: str, second: Mention, after: str) -> bool:
    if first.role is Role.ASIDE:  # the image itself
        return False
    carries = first.is_a("artwork") or _is_a_display(first) or first.phrase.lemma in _CARRY_PICTURES
    if carries and (_OF_A_PICTURE.fullmatch(between) or between.startswith("is of")):
        return True
    printed = any(first.is_a(name) for name in _PRINTED)
    if printed and _DECORATED.fullmatch(between) and (_is_lifelike(second) or second.is_a("flower")):
        return True
    printed_on = printed and after.startswith((" on it", " on them"))
    could_not_be_there = second.is_a("vehicle") or (second.is_a("animal") and not second.is_a("cat"))
    return printed_on and could_not_be_there and not second.is_a("dog")


def _is_a_display(mention: Mention) -> bool:
    displays = mention.is_a("tv") or mention.is_a("monitor") or mention.is_a("painting") or mention.is_a("poster")
    return displays and mention.role is Role.THING


def _is_lifelike(mention: Mention) -> bool:
    """Whether the thing would be a picture of itself if it were on a screen or a pillow."""
    return any(mention.is_a(name) for name in ("person", "animal", "vehicle", "building", "mountain"))


def _mention(sentence: str, span: Any, unclaimed: Sequence[Span]) -> Mention:
    words = words_of(span.text)
    if len(words) > 1 and words[-1] in _LIGHT_HEADS and not lexicon().look_up(words) and lexicon().look_up(words[:-1]):
        words.pop()
    head, entry = words[-1], lexicon().look_up(words)
    before = sentence[max(span.start_char - _REACH, 0) : span.start_char].lower()
    after = sentence[span.end_char : span.end_char + _REACH].lower()
    senses: tuple[Kind, ...] = ()
    if head in PRONOUNS or head in SUBSTITUTES:
        role = Role.PRONOUN if head in PRONOUNS else Role.SUBSTITUTE
        lemma, plural = head, head in ("they", "them", "ones", "others")
    else:
        plural = entry.plural if entry else span[-1].tag_ in ("NNS", "NNPS")
        lemma = entry.name.split()[-1] if entry else stem(head)
        senses = _meant(words, entry.kinds, after) if entry else (Kind(lemma),)
        role = Role.THING if _names_a_thing(words, lemma, senses, before, after) else Role.ASIDE
        if role is Role.THING and is_the_image_itself(span, lemma):
            role = Role.PICTURE if words[0] == "the" and not before and not _SHOWS.match(after) else Role.ASIDE
        senses = tuple(kind for kind in senses if kind.is_a("not an object") == (role is Role.ASIDE)) or senses
    person = any(kind.is_a("person") for kind in senses[:1])
    imagined = _LIKENESS.search(before) or (person and (_ROOM_FOR.search(before) or _HABIT.match(after)))
    return Mention(
        Phrase(sentence[span.start_char : span.end_char], span.start_char, span.end_char, 0, lemma, plural),
        role,
        senses,
        count_of(words, plural or any(kind.is_a("crowd") for kind in senses)),
        definite=words[0] in _DEFINITE or "of the" in " ".join(words),
        contrasts=not _CONTRAST.isdisjoint(words) or (person and words[0] in ("his", "her", "their")),
        cues=Cues.of_modifiers(words),
        claimed=not (imagined or lies_in(unclaimed, span[-1].idx)),
    )


def _meant(words: list[str], senses: tuple[Kind, ...], after: str) -> tuple[Kind, ...]:
    """A stuffed dog is no dog, and a toy car no car. A pitcher is a jug, unless it does something."""
    kinds, kind = lexicon().kinds, senses[0]
    if kind.is_a("person") and not senses[-1].is_a("person") and not senses[-1].is_a("animal"):
        return senses[:1] if _ACTS.match(after) and not _RESTS.match(after) else senses[1:]
    if words[-1] in _MEATS and not (words[0] in _DEFINITE or _HAS_ARTICLE.match(" ".join(words))):
        return (Kind(f"{words[-1]} meat", kinds["food"]),)  # "a plate of chicken"
    if kind.is_a("animal") and not {"stuffed", "plush"}.isdisjoint(words[:-1]):
        return (kinds["teddy bear"],)
    if (kind.is_a("animal") or kind.is_a("vehicle")) and not {"toy", "model", "rubber"}.isdisjoint(words[-2:-1]):
        return (Kind(f"toy {kind.name}", kinds["toy"]),)
    return senses


def _names_a_thing(words: list[str], lemma: str, senses: tuple[Kind, ...], before: str, after: str) -> bool:
    if _MATERIAL.search(before) or (senses[0].is_a("picture") and _SHOWS.match(after) and not after.startswith(" is")):
        return False
    if " ".join(words[-2:]) in ("the camera", "the frame", "the lens") and not _OWNS.search(before):
        return False  # "she smiles at the camera"
    if colours_in(words[-1]):  # "a man in orange" and "it is a bright orange", but "an orange"
        counted = words[-1] != lemma or words[0] in ("a", "an", "the", "one")
        return senses[0].is_a("fruit") and counted and not _PREDICATE.search(before)
    if words[-1] in ("glass", "light") and senses[0].name == words[-1]:  # stuff, or one thing?
        counted = "of" not in words and bool(
            words[0] in _DEFINITE or _HAS_ARTICLE.match(words[0]) or _PLACED.match(after)
        )
        return counted and not colours_in(after.lstrip().partition(" ")[0])
    if lemma == "top" and len(senses) > 1:
        return words[0] in ("a", "an")
    if not senses[0].words and _ABSTRACT.search(lemma):  # a noun that the lexicon lacks
        return False
    return not all(kind.is_a("not an object") for kind in senses)


def count_of(words: list[str], plural: bool) -> int | None:
    for word, following in zip(words, [*words[1:], ""], strict=True):
        number = int(word) if word.isdecimal() and len(word) < 3 else _NUMBERS.get(word)
        # In "a two seat couch" the number counts no couches. "Two sheep" has no plural ending.
        if number and (plural or words[0] == word or word == words[-1] or following == "of"):
            return number
    many = not _MANY.isdisjoint((words[0], words[-1])) and "piece" not in words
    return None if plural or many else 1
