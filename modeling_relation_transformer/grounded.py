"""Steering a text towards the objects of its image, and away from what it has already said."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessor

_LONGEST_REPEAT = 8
_PLURALS = {
    "person$": "people",
    "child$": "children",
    "mouse$": "mice",
    "(?<!hu)(?<!otto)man$": "men",
    "(?<=[il])fe?$": "ves",
    "(?<![aeiou])y$": "ies",
    "(?<=ss|us|ch|sh|.x)$": "es",
    "(?<!s)$": "s",
    "$": "",
}
_ARTICLE = re.compile(r"\b(an?|the)$", re.IGNORECASE)


class _OnNewTokens(LogitsProcessor):
    """Sees only what was generated, and not the prompt.

    One processor serves any number of `generate()` calls, unless a call's prompt goes on from the last one's.
    """

    def __init__(self) -> None:
        self._prompt: Tensor | None = None

    def new_tokens(self, input_ids: Tensor) -> list[list[int]]:
        prompt = self._prompt
        if prompt is None or not torch.equal(input_ids[:, : prompt.shape[1]], prompt):
            prompt = self._prompt = input_ids.clone()
        return input_ids[:, prompt.shape[1] :].tolist()


class TrigramBlockingLogitsProcessor(_OnNewTokens):
    """Forbids any three tokens in a row that the text has already.

    Unlike `no_repeat_ngram_size`, it lets a text use the prompt's words.
    """

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        scores = scores.clone()
        for row, tokens in enumerate(self.new_tokens(input_ids)):
            scores[row, [token for token, length in repeats(tokens).items() if length >= 3]] = -torch.inf
        return scores


def repeats(tokens: Sequence[int]) -> dict[int, int]:
    """For each token that would go on with an earlier run of tokens, how long the repeated run would then be."""
    lengths: dict[int, int] = {}
    for place, token in enumerate(tokens):
        length = 1
        while length <= min(place, _LONGEST_REPEAT) and tokens[place - length] == tokens[-length]:
            length += 1
        lengths[token] = max(length, lengths.get(token, 0))
    return lengths


@dataclass(frozen=True)
class GroundedObject:
    """An object that the grounded decoder steers a text towards.

    `names` are favoured. `other_names` only count as a mention: a dog is not made a poodle, but a poodle is one.
    """

    names: Sequence[str]
    other_names: Sequence[str] = ()


@dataclass(frozen=True)
class _Target:
    said: re.Pattern[str]
    spellings: dict[tuple[int, ...], str]  # each with its indefinite article


class GroundedLogitsProcessor(_OnNewTokens):
    """Favours the objects that a text has not mentioned yet, and discourages saying the same thing again.

    It adds to the scores and forces nothing, so an object is named where the model finds its name plausible. A name is
    favoured only after "a", "an" or "the", or the text would drop its articles to get there. It suits word-level and
    subword tokenizers, and greedy search, beam search and sampling.

    ```python
    grounded = GroundedLogitsProcessor(processor.tokenizer, [["bed", ["couch", "sofa"]]])
    model.generate(**inputs, logits_processor=[grounded])
    ```

    Args:
        objects: For each image of the batch, its objects. Each is a name, a list of names or a `GroundedObject`.
            Any name counts as a mention, in the plural too. The first is favoured, and so are those of one token.
        bonus: Added to the score of a token that begins, or goes on with, the name of an object not yet mentioned.
            More than about 3 names more objects, but turns the first sentence into a list.
        repeat_penalty: Taken off a token that would repeat a run of tokens, once for each beyond `free_repeat`.
        free_repeat: The longest run of tokens that may come again at no cost, such as "there is a".
    """

    def __init__(
        self,
        tokenizer: Any,
        objects: Sequence[Sequence[str | Sequence[str] | GroundedObject]],
        bonus: float = 2.0,
        repeat_penalty: float = 1.0,
        free_repeat: int = 3,
    ) -> None:
        super().__init__()
        if not objects or isinstance(objects, str) or any(isinstance(some, str) for some in objects):
            raise ValueError('objects must hold one list of names for each image, as in [["bed", "lamp"]]')
        if min(bonus, repeat_penalty, free_repeat) < 0:
            raise ValueError("bonus, repeat_penalty and free_repeat must not be negative")
        self.tokenizer, self.bonus = tokenizer, bonus
        self.repeat_penalty, self.free_repeat = repeat_penalty, free_repeat
        self._targets = [[self._target(item) for item in some] for some in objects]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        rows_an_image, extra = divmod(len(input_ids), len(self._targets))
        if extra:
            raise ValueError(
                f"there are objects for {len(self._targets)} images, but the batch has {len(input_ids)} rows"
            )
        change = torch.zeros(scores.shape)
        for row, tokens in enumerate(self.new_tokens(input_ids)):
            text = self.tokenizer.decode(tokens, skip_special_tokens=True)
            change[row, _next_tokens(self._targets[row // rows_an_image], text, tokens)] = self.bonus
            for token, length in repeats(tokens).items():
                if length > self.free_repeat:
                    change[row, token] -= self.repeat_penalty * (length - self.free_repeat)
        return scores + change.to(scores)

    def _target(self, given: str | Sequence[str] | GroundedObject) -> _Target:
        if not isinstance(given, GroundedObject):
            given = GroundedObject([given] if isinstance(given, str) else given)
        names = [" ".join(name.split()) for name in given.names]
        if not names or not all(names):
            raise ValueError("each object needs a name that is not empty")
        forms = dict.fromkeys(form for name in (*names, *given.other_names) for form in (name, _plural(name)))
        said = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, forms))})(?!\w)", re.IGNORECASE)
        spelt = [(self._spelling(name), "an" if name[0].lower() in "aeiou" else "a") for name in names]
        # The first token of a rare name is often another word, as "ice" is in "icebox".
        return _Target(
            said, {one: article for at, (one, article) in enumerate(spelt) if len(one) == 1 or (one and not at)}
        )

    def _spelling(self, name: str) -> tuple[int, ...]:
        """The tokens of a name in the middle of a sentence, or none if the model cannot say it."""
        before, whole = (self.tokenizer.encode(text, add_special_tokens=False) for text in ("a", f"a {name}"))
        tokens = whole[len(before) :]
        written = self.tokenizer.decode(tokens, skip_special_tokens=True)
        return tuple(tokens) if "".join(written.lower().split()) == "".join(name.lower().split()) else ()


def _next_tokens(targets: Sequence[_Target], text: str, tokens: list[int]) -> list[int]:
    """A name that the text has begun is finished. After an article, any may begin."""
    waiting = [pair for target in targets if not target.said.search(text) for pair in target.spellings.items()]
    if before := _ARTICLE.search(text):
        return sorted({spelling[0] for spelling, article in waiting if before[1].lower() in (article, "the")})
    return sorted(
        {
            spelling[done]
            for spelling, _ in waiting
            for done in range(1, len(spelling))
            if tuple(tokens[-done:]) == spelling[:done]
        }
    )


def _plural(name: str) -> str:
    return next(re.sub(ending, plural, name) for ending, plural in _PLURALS.items() if re.search(ending, name))
