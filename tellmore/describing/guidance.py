"""Logits processors that make a chat model use the words of an image's context without copying or inventing.

Given a caption, a small model repeats it, ignores it, or goes on to recite what it believes about the subject. Every
amount here is added to a log-probability, and was chosen on Concadia (see docs/alt-text.md).
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import LogitNormalization, LogitsProcessor, NoRepeatNGramLogitsProcessor

from tellmore.backends.logits_processors import TextStart
from tellmore.describing.purposes import Weights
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


class _Vocabulary:
    """A tokenizer's vocabulary as the text that each token adds."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        # Some tokenizers drop the space before a text's first token, so each is read after another.
        anchor = tokenizer.encode("a", add_special_tokens=False)
        pairs = [[*anchor, token] for token in range(len(tokenizer))]
        skipped = len(self.text(anchor))
        self.texts: list[str] = [text[skipped:] for text in tokenizer.batch_decode(pairs, skip_special_tokens=True)]
        self._tokens: dict[str, list[int]] = defaultdict(list)
        for token, text in enumerate(self.texts):
            self._tokens[text].append(token)

    def text(self, tokens: list[int]) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True)

    def matching(self, pattern: str) -> Tensor:
        """Gives the tokens whose text contains the pattern."""
        search = re.compile(pattern).search
        return torch.tensor([token for token, text in enumerate(self.texts) if search(text)], dtype=torch.long)

    def starting(self, text: str) -> list[int]:
        """Gives every token that spells the start of `text`."""
        return [token for end in range(1, len(text) + 1) for token in self._tokens.get(text[:end], ())]

    def first(self, word: str) -> int:
        """Gives the first token of a word that follows a space."""
        return self.tokenizer.encode(f" {word}", add_special_tokens=False)[0]


class Guide:
    """Makes the guiding processors for one tokenizer. The texts continue the words of `opening`."""

    def __init__(self, tokenizer: Any, opening: str, weights: Weights) -> None:
        self.opening, self.weights = opening, weights
        self.vocabulary = vocabulary = _Vocabulary(tokenizer)
        self.barred = vocabulary.matching(rf"[\n*(]|^ (?:{'|'.join(_ASIDES)})$")
        self.articles, self.stops = vocabulary.matching(r"^ (?:a|an|the)$"), vocabulary.matching(r"^\.$")
        self.name_starts = vocabulary.matching(r"^ [A-Z0-9]|^ $")  # some tokenizers spell a number after a lone space
        self.stray_bytes = vocabulary.matching(
            "\ufffd"
        ).tolist()  # a part of a letter: what it becomes is not yet known

    def processors(self, contexts: Sequence[str]) -> list[LogitsProcessor]:
        """Makes one batch's processors. The last normalises, or beam search would write on to collect rewards."""
        start = TextStart()
        return [start, _Guided(self, [_Context(text, self) for text in contexts], start), LogitNormalization()]


class _Guided(LogitsProcessor):
    def __init__(self, guide: Guide, contexts: Sequence["_Context"], start: TextStart) -> None:
        self.guide, self.contexts, self.start = guide, contexts, start
        self.no_repeats = NoRepeatNGramLogitsProcessor(3)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        guide, written = self.guide, input_ids[:, self.start.position :]
        scores = self.no_repeats(written, scores).clone()
        scores[:, guide.barred] -= _BARRED
        for row, tokens in enumerate(written.tolist()):
            text, row_scores = guide.vocabulary.text(tokens), scores[row]
            context = self.contexts[row * len(self.contexts) // len(scores)]
            context.offer_words(tokens, row_scores)
            context.resist_copying(text, row_scores)
            if text.count('"') % 2 == 0:
                context.resist_invention(f"{guide.opening} {text.lstrip()}" if text else guide.opening, row_scores)
            if _AFTER_NAME.search(f" {text}"):  # "Ada Lovelace, a famous ..."
                row_scores[guide.articles] -= _BARRED
            words = len(_WORD.findall(text.rpartition(". ")[2]))
            if words < guide.weights.long and resemblance(text, context.text) >= guide.weights.too_alike:
                row_scores[guide.stops] -= _BARRED
            else:
                row_scores[guide.stops] += guide.weights.brevity * max(0, words - guide.weights.short)
        return scores


class _Context:
    """One image's context. Each method changes the scores of one row in place."""

    def __init__(self, text: str, guide: Guide) -> None:
        self.guide, self.vocabulary, self.weights = guide, guide.vocabulary, guide.weights
        self.text, self.words = text, _WORD.findall(text)
        self.folded = [word.casefold() for word in self.words]
        self.spellings = {form for word in self.words for form in (word, word.capitalize())}
        self.rewards: dict[int, float] = {}
        for at, word in enumerate(self.words):
            if len(word) > 1 and word[0].isalpha() and word.lower() not in STOP_WORDS:
                self.rewards[self.vocabulary.first(word)] = (
                    self.weights.name if word[0].isupper() else self.weights.word
                )
                if at == 0:  # its capital says nothing
                    self.rewards[self.vocabulary.first(word.lower())] = self.weights.word
        names = [word for word in self.spellings if _LAST_NAME.search(f"a {word}")]
        numbers = any(word[0].isdigit() for word in names)
        starts = {token for word in names for token in self.vocabulary.starting(f" {word}")}
        self.known_starts = [token for token in starts if numbers or self.vocabulary.texts[token] != " "]

    def offer_words(self, tokens: list[int], scores: Tensor) -> None:
        """Rewards the words of the context that the text has not used yet."""
        unused = self.rewards.keys() - tokens
        strength = self.weights.fading ** (len(self.rewards) - len(unused))
        scores[list(unused)] += scores.new_tensor([strength * self.rewards[token] for token in unused])

    def resist_copying(self, text: str, scores: Tensor) -> None:
        """Penalises the word that would lengthen a run copied from the context, unless it continues a name."""
        run = self.weights.longest_copy
        last = _WORD.findall(text.casefold())[-run:]
        following = {
            self.vocabulary.first(self.words[at])
            for at in range(run, len(self.words))
            if self.folded[at - run : at] == last and not all(word[0].isupper() for word in self.words[at - 1 : at + 1])
        }
        scores[list(following)] -= self.weights.copying

    def resist_invention(self, text: str, scores: Tensor) -> None:
        """Penalises names and numbers that the context lacks, and rewards spelling a known one to its end."""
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
            spelling = {token for ending in endings for token in self.vocabulary.starting(ending)}
            scores[[*spelling, *self.guide.stray_bytes]] += penalty
