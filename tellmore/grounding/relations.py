"""Spatial relations that a sentence states between its phrases."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from tellmore.grounding.phrases import Phrase
from tellmore.lexicon import lexicon

_SIDE = r"(?:(?:on|to|at) the (?:far |immediate )?)?{}(?:[ -]hand)?(?: side)? (?:of|from)"
_WORDINGS = {
    "left_of": _SIDE.format("left"),
    "right_of": _SIDE.format("right"),
    "next_to": r"next to|beside|besides|alongside|near|close to|adjacent to|(?<!ed )(?<!en )by|on (?:\w+) sides? of",
    "on": r"on (?:the )?top of|atop|upon|on",
    "above": r"above|over",
    "below": r"below|under|underneath|beneath",
}
RELATIONS = tuple(_WORDINGS)
_RELATION = re.compile(r"\b(?:" + "|".join(f"(?P<{name}>{words})" for name, words in _WORDINGS.items()) + r") +$")
_PREPOSITION = re.compile(
    r"\b(?:in|on|at|of|to|by|with|from|near|beside|behind|above|below|over|under|underneath|beneath|against|inside|"
    r"around|between|across|along|through|into|onto|atop|wearing|holding|carrying) +$"
)
_NEW_CLAUSE = re.compile(r"(?:[,;:.]|\b(?:and|but|while))\s*(?:(?:also|just|directly|right)\s+)*$")
_FRONTED = re.compile(r"\s*,\s*$|,?[^,]*\b(?:is|are|'s|there|sits?|stands?|hangs?|lies?|rests?|see)\b")
_FINITE_VERB = re.compile(r"\b(?:are|were|sit|stand|lie|hang|rest|\w+s)\b")
_DENIED = re.compile(r"\bnot\b|n['’]t\b|\bnever\b")
_OF = re.compile(r"(?<!left)(?<!right)(?<!side)(?<!top)(?<!front) of $")
_BACKDROPS = ("clothing", "body part", "wall", "floor", "ceiling", "ground", "grass", "sand")


@dataclass(frozen=True)
class Statement:
    """`subject` is `relation` to `landmark`. Both are indices into the sentence's phrases."""

    subject: int
    relation: str
    landmark: int


def statements(sentence: str, phrases: Sequence[Phrase], offset: int = 0) -> list[Statement]:
    """`phrases` are those of the sentence that may name objects. The sentence starts at `offset` in their text."""
    text, found = " " * offset + sentence.lower(), []
    for index, phrase in enumerate(phrases):
        gap = phrases[index - 1].end if index else offset
        wording = _RELATION.search(text, gap, phrase.start)
        if wording and not _DENIED.search(text, gap, phrase.start):
            subject = host(text, phrases, wording.start(), phrase.end)
            if subject is not None and not _uses(phrases[subject], wording, phrase):
                found += [
                    Statement(joined, str(wording.lastgroup), index) for joined in _joined(text, phrases, subject)
                ]
    return found


def _uses(subject: Phrase, wording: re.Match[str], landmark: Phrase) -> bool:
    """A man "on the phone" or "on his computer" is not on top of it."""
    return wording.lastgroup == "on" and is_a(subject, "person") and is_a(landmark, "device")


def _joined(text: str, phrases: Sequence[Phrase], last: int) -> range:
    """Both subjects of "a cat and a book are on the bed"."""
    joined = last and text[phrases[last - 1].end : phrases[last].start] == " and "
    both = joined and text.startswith(" are ", phrases[last].end) and not follows_preposition(text, phrases, last - 1)
    return range(last - bool(both), last + 1)


def is_a(phrase: Phrase, name: str) -> bool:
    return lexicon().of_label(phrase.lemma)[0].is_a(name)


def host(text: str, phrases: Sequence[Phrase], start: int, end: int) -> int | None:
    """The phrase that the words `text[start:end]`, such as "on the table", are said of."""
    index = bisect_right(phrases, start, key=lambda phrase: phrase.end) - 1
    gap = text[phrases[index].end if index >= 0 else 0 : start]
    if _NEW_CLAUSE.search(gap if index >= 0 else f".{gap}"):
        after = range(bisect_left(phrases, end, key=lambda phrase: phrase.start), len(phrases))
        later = next((at for at in after if not follows_preposition(text, phrases, at)), None)
        if index < 0 or _FRONTED.match(text, end, len(text) if later is None else phrases[later].start):
            return later  # "Next to the bed is a lamp."
    if index < 0:
        return None
    about_subject = _FINITE_VERB.search(gap) and not re.search(r"\b(that|which|who)\b", gap)
    while index and follows_preposition(text, phrases, index) and (about_subject or _is_backdrop(text, phrases[index])):
        index -= 1  # "A picture on the wall above the bed" does not put the wall above the bed
    return index


def follows_preposition(text: str, phrases: Sequence[Phrase], index: int) -> bool:
    return bool(_PREPOSITION.search(text, phrases[index - 1].end if index else 0, phrases[index].start))


def _is_backdrop(text: str, phrase: Phrase) -> bool:
    return bool(_OF.search(text, max(phrase.start - 12, 0), phrase.start)) or any(
        is_a(phrase, name) for name in _BACKDROPS
    )
