"""What a sentence says of its noun phrases outside of them: what they are like, what they do, and where they are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tellmore.grounding.mentions import Reading
from tellmore.grounding.relations import follows_preposition, host
from tellmore.grounding.things import descriptions
from tellmore.grounding.unclaimed import Span, lies_in
from tellmore.lexicon import colours_in
from tellmore.lexicon.adjectives import EMPTY, MATERIALS, SHADES

_PREPOSITION = re.compile(
    r"\b(?:(?:(?:on|to|at) the (?:far |immediate )?)?(?P<side>left|right)(?:[ -]hand)?(?: side)? of"
    r"|on (?:the )?top of|in front of|next to|close to|adjacent to|away from|far from|out of|inside of|outside of"
    r"|on (?:either|each|both) sides? of|in the (?:middle|cent(?:er|re)) of|beside|alongside|near|(?<!ed )by|atop|on"
    r"|onto|in|inside|into|outside|above|over|below|under|underneath|beneath|behind|against|around|between|across"
    r"|(?:surrounded|covered|filled|lined|topped) (?:by|with|in)|along|through|towards?|up|down|off|at|from) +$"
)
_SIDE = re.compile(
    r"\b(?:on|to|at|in|towards?) the (?:(?:far|very|upper|lower|top|bottom|back|front) )*(left|right)\b"
    r"(?:[ -]hand)?(?: side| corner)?(?: of the (?:image|picture|photo|frame|scene|room))?(?![ -](?:of|hand|side)\b)"
)
_MADE_OF = re.compile(rf"\bmade (?:out )?(?:of|from) ((?:\w+ )*?(?:{'|'.join(sorted(MATERIALS))}))\b")
_DRESSED = re.compile(r",? (?:is |are )?(?:dressed |all )?(?:in|wearing|wears?) (?:all )?((?:light |dark )?(\w+))")
_COPULAS = frozenset("be appear seem look remain".split())
_SAYS_NOTHING = _COPULAS | frozenset(
    "accompany add adorn arrange begin belong capture come complete consist contain continue create decorate "
    "depict display do dominate draw dress engage enjoy equip experience extend face feature fill find flank "
    "focus frame furnish gather get give glow go grow have help highlight illuminate include keep lead let "
    "locate make mark match notice observe occupy offer overlook photograph picture place portray position "
    "prepare present provide put read rise say see serve set share show showcase situate spend spot start "
    "surround take try use view".split()
)
_RESTS = frozenset("sit stand lie lay rest hang mount lean perch run line stretch tuck attach park".split())
_IRREGULAR_ING = {"lie": "lying", "tie": "tying", "ski": "skiing", "see": "seeing"}
_SUBJECTS = ("nsubj", "nsubjpass")


@dataclass(frozen=True)
class Predicate:
    """ "`subject` is `verb` `words` `target`", where both are indices into the sentence's mentions.

    `form` is `attribute`, `action`, `relation` or `side`, and `span` is where `words`, or else the verb, stand.
    """

    form: str
    subject: int
    words: str
    span: Span
    target: int | None = None
    verb: str = ""


def predicates(reading: Reading) -> list[Predicate]:
    sentence = _Sentence(reading)
    found = [*sentence.attributes(), *sentence.actions(), *sentence.relations()]
    return [
        predicate
        for predicate in found
        if not lies_in(reading.unclaimed, predicate.span[0]) and predicate.subject != predicate.target
    ]


class _Sentence:
    def __init__(self, reading: Reading) -> None:
        self.text = "".join(letter.lower()[0] for letter in reading.sentence)  # keeps the offsets
        self.words, self.mentions = reading.words, reading.mentions
        self.phrases = [mention.phrase for mention in reading.mentions]
        self.owners = [
            next((at for at, phrase in enumerate(self.phrases) if phrase.start <= word.start < phrase.end), None)
            for word in self.words
        ]
        self.aside = [(mention.phrase.start, mention.phrase.end) for mention in reading.set_aside]

    def attributes(self) -> Iterator[Predicate]:
        """As in "the towel is red and dry", "the table is made of wood" and "a man in blue"."""
        for index, word in enumerate(self.words):
            if word.lemma in _COPULAS or (word.text == "painted" and self.words[index - 1].lemma not in _COPULAS):
                subject = self._subject(index)
                for said in descriptions(self.words[index + 1 : self._end_of_adjectives(index + 1)]):
                    if subject is not None:
                        yield Predicate("attribute", subject, said.text, (said.start, said.end))
        for made in _MADE_OF.finditer(self.text):
            if (subject := self._subject(self._word_at(made.start()))) is not None:
                yield Predicate("attribute", subject, f"made of {made[1]}", made.span(1))
        for subject, mention in enumerate(self.mentions):
            worn = _DRESSED.match(self.text, mention.phrase.end) if mention.is_a("person") else None
            if worn and colours_in(worn[2]) and self.owners[self._word_at(worn.start(2))] is None:
                yield Predicate("attribute", subject, worn[1], worn.span(1), verb="wearing")

    def actions(self) -> Iterator[Predicate]:
        """As in "a man rides a horse" and "a dog is sleeping". A lamp that stands somewhere does nothing."""
        for index, word in enumerate(self.words):
            if not self._is_main_verb(index) or (subject := self._subject(index)) is None:
                continue
            following = self.words[index + 1 : index + 2]
            target = self.owners[index + 1] if following else None
            alive, words, end = self._is_alive(subject), "", word.end
            if aside := next((span for span in self.aside if span[0] == word.end + 1), None):
                words, end = self.text[slice(*aside)], aside[1]  # "plays tennis"
            worn = word.lemma == "wear" and target is None
            if not worn and (target is not None or alive or (word.tag == "VBG" and word.lemma not in _RESTS)):
                form = "action" if alive or target is None else "relation"
                yield Predicate(form, subject, words, (word.start, end), target, self._participle(index))

    def relations(self) -> Iterator[Predicate]:
        """As in "a lamp next to the bed", "a dog jumps over a fence" and "a chair on the left"."""
        for target, phrase in enumerate(self.phrases):
            said = _PREPOSITION.search(self.text, self.phrases[target - 1].end if target else 0, phrase.start)
            if not said or (said[0].strip() == "in" and self.mentions[target].is_a("clothing")):
                continue
            before = self._word_at(said.start()) - 1
            acts = before >= 0 and (self._is_main_verb(before) or self.words[before].lemma == "look")
            subject = self._subject(before) if acts else None
            verb = self._participle(before) if subject is not None and self._is_alive(subject) else ""
            if subject is None:
                subject = host(self.text, self.phrases, said.start(), phrase.end)
            span = said.start(), said.start() + len(said[0].rstrip())
            if subject is not None and said["side"]:
                wording = said[0].strip() if said[0].startswith("on the") else f"to the {said['side']} of"
                yield Predicate("side", subject, wording, span, target)
            elif subject is not None:
                yield Predicate("relation", subject, said[0].strip(), span, target, verb)
        for said in _SIDE.finditer(self.text):
            inside = self.owners[self._word_at(said.start(1))] is not None  # "on the left wall"
            aside = self.text.endswith(", closer ", 0, said.start())  # which could be said of any earlier phrase
            if not inside and not aside and (subject := host(self.text, self.phrases, *said.span())) is not None:
                yield Predicate("side", subject, f"on the {said[1]}", said.span())

    def _end_of_adjectives(self, first: int) -> int:
        for index in range(first, len(self.words)):
            word, following = self.words[index], self.words[index + 1 : index + 2]
            state = word.tag == "VBN" and word.lemma not in _SAYS_NOTHING | _RESTS
            state = state and not (following and following[0].tag in ("IN", "RP", "TO"))
            filler = word.text in ("and", ",", "-", "a", "an", "painted") or word.text in SHADES or word.tag == "RB"
            quality = word.tag.startswith("JJ") or colours_in(word.text) or word.text in MATERIALS
            ends = word.text in EMPTY and not filler and word.tag.startswith("JJ")  # "next", "close"
            if self.owners[index] is not None or ends or not (state or filler or quality):
                opens_a_phrase = self.owners[index] is None and word.tag.startswith("NN") and word.lemma[:4] != "colo"
                return first if opens_a_phrase and self.words[index - 1].text not in ("and", ",") else index
        return len(self.words)

    def _is_main_verb(self, index: int) -> bool:
        word = self.words[index]
        if self.owners[index] is not None or not word.text.isalpha() or word.lemma in _SAYS_NOTHING:
            return False
        if word.is_verb:
            has_object = index + 1 < len(self.words) and self.owners[index + 1] is not None
            return word.tag not in ("VBN", "VBD") or (word.tag == "VBD" and has_object)
        # The tagger takes the verb of "a man surfs" for a noun.
        after = self.owners[index - 1] if index else None
        return after is not None and self._is_alive(after) and word.tag[:2] == "NN" and word.text.endswith(("s", "ing"))

    def _participle(self, index: int) -> str:
        word = self.words[index]
        if word.text.endswith("ing") and word.tag not in ("VB", "VBP"):
            return word.text
        verb = word.lemma
        if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb):
            return f"{verb}{verb[-1]}ing"
        return _IRREGULAR_ING.get(verb) or f"{verb.removesuffix('e')}ing"

    def _subject(self, verb: int) -> int | None:
        """The mention that a verb is said of, or None if that is no thing, as in "the room is bright"."""
        at, found = verb, None
        for _ in self.words:
            own = [
                index
                for index, word in enumerate(self.words)
                if word.head == at != index and word.dependency in _SUBJECTS
            ]
            if own and self.words[own[0]].tag not in ("WDT", "WP"):
                found = self.owners[own[0]]
                if self.words[own[0]].lemma in ("color", "colour") and self.text.startswith(
                    " of ", self.words[own[0]].end
                ):
                    found = self.owners[own[0] + 2]  # "the color of the car is red"
                if found is None:
                    return None
            if found is not None or at == self.words[at].head:
                break
            at = self.words[at].head
            if (found := self.owners[at]) is not None or lies_in(self.aside, self.words[at].start):
                break
        earlier = [index for index, phrase in enumerate(self.phrases) if phrase.end <= self.words[verb].start]
        if found is None and self.words[verb].lemma not in _COPULAS:
            found = next(
                (index for index in earlier[::-1] if not follows_preposition(self.text, self.phrases, index)), None
            )
        if found is None or self._is_alive(found) or self.words[verb].lemma in _COPULAS:
            return found
        # In "a man in a red shirt riding a bike", the parser has the shirt ride.
        worn = self.mentions[found].is_a("clothing") or self.mentions[found].is_a("body part")
        if follows_preposition(self.text, self.phrases, found) and (worn or self.words[verb].lemma not in _RESTS):
            return next((index for index in earlier[::-1] if self._is_alive(index)), found)
        return found

    def _is_alive(self, mention: int) -> bool:
        found = self.mentions[mention]
        return found.is_a("person") or found.is_a("animal") or found.phrase.lemma in ("he", "she")

    def _word_at(self, offset: int) -> int:
        return next(index for index, word in enumerate(self.words) if word.end > offset)
