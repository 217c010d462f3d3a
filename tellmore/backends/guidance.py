"""Keeping a chat model to what the image shows, in the words of its context but not in its sentences.

Given a caption, a small model repeats it, ignores it, or goes on to recite what it believes about the subject. Every
amount here is added to a log-probability, and was chosen on Concadia (see docs/describing.md).
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from transformers import LogitNormalization, LogitsProcessor, NoRepeatNGramLogitsProcessor

from tellmore.backends.length import TextStart
from tellmore.backends.pieces import Pieces
from tellmore.scoring.copying import resemblance
from tellmore.scoring.wmd import STOP_WORDS

_WORD = re.compile(r"\w+")
_LAST_NAME = re.compile(r"(?<=[^.!?] )[A-Z0-9]\w*$")
_AFTER_NAME = re.compile(r" [A-Z]\w*,$")
_SENTENCE_START = re.compile(r"(?:^|[.!?])\s*$")
# What opens a guess or a remark about the subject, where a description should go on with what can be seen.
_ASIDES = """likely possibly probably perhaps presumably seemingly appears suggesting indicating specifically notably
    most commonly known referred also which who what where but though although during located played representing
    characterized identifiable captured capturing focusing focus scene image""".split()
_BARRED = 100.0  # finite, so that some token is always left


@dataclass(frozen=True)
class Weights:
    """
    Args:
        word, name: Added to a word of the context that the text has not used yet, and to a capitalised one.
        fading: What is left of these after each one that it has used.
        longest_copy: After this many words in a row from the context, its next word loses `copying`.
        too_alike: A text with this `resemblance` to its context may not end before it has `long` words.
        invention: Lost by a name or number that the context lacks, unless it stands in quotes as text in the image.
        brevity: Gained by the full stop for each word of a sentence after the first `short`.
    """

    word: float = 3.0
    name: float = 2.0
    fading: float = 0.7
    longest_copy: int = 4
    copying: float = 3.0
    too_alike: float = 0.7
    invention: float = 6.0
    brevity: float = 0.25
    short: int = 6
    long: int = 14


class Guide:
    """Makes the logits processors for batches of images, whose texts follow the words of `opening`."""

    def __init__(self, tokenizer: Any, opening: str, weights: Weights) -> None:
        self.opening, self.weights = opening, weights
        self.pieces = pieces = Pieces(tokenizer)
        self.barred = pieces.matching(rf"[\n*(]|^ (?:{'|'.join(_ASIDES)})$")
        self.articles, self.stops = pieces.matching(r"^ (?:a|an|the)$"), pieces.matching(r"^\.$")
        self.name_starts = pieces.matching(r"^ [A-Z0-9]|^ $")  # some tokenizers spell a number after a lone space
        self.stray_bytes = pieces.matching("\ufffd").tolist()  # a part of a letter: what it becomes is not yet known

    def processors(self, contexts: Sequence[str], start: TextStart) -> list[LogitsProcessor]:
        """Normalised at the end, or a beam search would write on for the sake of the rewards."""
        return [_Guided(self, [_Context(text, self) for text in contexts], start), LogitNormalization()]


class _Guided(LogitsProcessor):
    def __init__(self, guide: Guide, contexts: Sequence["_Context"], start: TextStart) -> None:
        self.guide, self.contexts, self.start = guide, contexts, start
        self.no_repeats = NoRepeatNGramLogitsProcessor(3)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        guide, written = self.guide, input_ids[:, self.start.position :]
        scores = self.no_repeats(written, scores).clone()
        scores[:, guide.barred] -= _BARRED
        for row, tokens in enumerate(written.tolist()):
            text, own = guide.pieces.text(tokens), scores[row]
            context = self.contexts[row * len(self.contexts) // len(scores)]
            context.offer_words(tokens, own)
            context.resist_copying(text, own)
            if text.count('"') % 2 == 0:
                context.resist_invention(f"{guide.opening} {text.lstrip()}" if text else guide.opening, own)
            if _AFTER_NAME.search(f" {text}"):  # "Ada Lovelace, a famous ..."
                own[guide.articles] -= _BARRED
            words = len(_WORD.findall(text.rpartition(". ")[2]))
            if words < guide.weights.long and resemblance(text, context.text) >= guide.weights.too_alike:
                own[guide.stops] -= _BARRED
            else:
                own[guide.stops] += guide.weights.brevity * max(0, words - guide.weights.short)
        return scores


class _Context:
    """One image's context. Each method changes the scores of one row in place."""

    def __init__(self, text: str, guide: Guide) -> None:
        self.guide, self.pieces, self.weights = guide, guide.pieces, guide.weights
        self.text, self.words = text, _WORD.findall(text)
        self.folded = [word.casefold() for word in self.words]
        self.spellings = {form for word in self.words for form in (word, word.capitalize())}
        self.rewards: dict[int, float] = {}
        for at, word in enumerate(self.words):
            if len(word) > 1 and word[0].isalpha() and word.lower() not in STOP_WORDS:
                self.rewards[self.pieces.first(word)] = self.weights.name if word[0].isupper() else self.weights.word
                if at == 0:  # its capital says nothing
                    self.rewards[self.pieces.first(word.lower())] = self.weights.word
        names = [word for word in self.spellings if _LAST_NAME.search(f"a {word}")]
        numbers = any(word[0].isdigit() for word in names)
        starts = {token for word in names for token in self.pieces.starting(f" {word}")}
        self.known_starts = [token for token in starts if numbers or self.pieces.texts[token] != " "]

    def offer_words(self, tokens: list[int], scores: Tensor) -> None:
        unused = self.rewards.keys() - tokens
        strength = self.weights.fading ** (len(self.rewards) - len(unused))
        scores[list(unused)] += scores.new_tensor([strength * self.rewards[token] for token in unused])

    def resist_copying(self, text: str, scores: Tensor) -> None:
        """A name of several words may be finished."""
        run = self.weights.longest_copy
        last = _WORD.findall(text.casefold())[-run:]
        following = {
            self.pieces.first(self.words[at])
            for at in range(run, len(self.words))
            if self.folded[at - run : at] == last and not all(word[0].isupper() for word in self.words[at - 1 : at + 1])
        }
        scores[list(following)] -= self.weights.copying

    def resist_invention(self, text: str, scores: Tensor) -> None:
        """A name or number should begin as one of the context does, and once begun be spelled to its end."""
        penalty = self.weights.invention
        if not _SENTENCE_START.search(text):
            scores[self.guide.name_starts] -= penalty
            scores[self.known_starts] += penalty
        if text[-1:] == " ":  # only a number follows a lone space
            endings = [word for word in self.spellings if word[0].isdigit()]
        elif begun := _LAST_NAME.search(text):
            endings = [word.removeprefix(begun[0]) for word in self.spellings if word.startswith(begun[0])]
        else:
            return
        if endings and all(endings):
            spelling = {token for ending in endings for token in self.pieces.starting(ending)}
            scores[[*spelling, *self.guide.stray_bytes]] += penalty
