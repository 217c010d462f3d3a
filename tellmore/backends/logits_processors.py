"""The logits processors through which a local back end samples, counts sentences and sums log-probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from transformers import LogitsProcessor, LogitsProcessorList

from modeling_relation_transformer.shortlists import NucleusWarper
from tellmore.backends.interface import Strategy
from tellmore.records.sentences import sentence_ends
from tellmore.runtime.storage import digest

# In the order of `generate()`. As processors of our own they come after `Likelihood`, and can differ from row to row.
_SETTINGS = {
    "repetition_penalty": transformers.RepetitionPenaltyLogitsProcessor,
    "temperature": transformers.TemperatureLogitsWarper,
    "top_k": transformers.TopKLogitsWarper,
    "top_p": NucleusWarper,
    "min_p": transformers.MinPLogitsWarper,
}


def settings_processors(decoder: Strategy, seeds: Sequence[object]) -> list[LogitsProcessor]:
    """Gives processors that make greedy search act as `generate(**decoder.settings)` would. Each row has a seed."""
    processors = [make(value) for name, make in _SETTINGS.items() if (value := decoder.settings.get(name))]
    return [*processors, SeededDraw(seeds)] if decoder.samples else processors


def search_arguments(decoder: Strategy) -> dict[str, Any]:
    """Gives the settings that `settings_processors` leaves to `generate()`, such as those of beam search."""
    return {name: value for name, value in decoder.settings.items() if name not in ("do_sample", *_SETTINGS)}


class SeededDraw(LogitsProcessor):
    """Draws each row's token from a random stream of its own, and masks all other tokens. `keys` seed the streams.

    With one stream for a whole batch, a text would change with the batch size, with `--limit`, and after an
    interruption.
    """

    def __init__(self, keys: Sequence[object]) -> None:
        self.streams = [np.random.default_rng(int(digest(key), 16)) for key in keys]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        cumulative = scores.softmax(-1).cpu().double().cumsum(-1)
        points = torch.tensor([[1 - stream.random()] for stream in self.streams], dtype=torch.float64)  # in (0, 1]
        tokens = torch.searchsorted(cumulative, points * cumulative[:, -1:]).clamp(max=scores.shape[-1] - 1)
        return torch.full_like(scores, -torch.inf).scatter_(1, tokens.to(scores.device), 0.0)


class SideBySide(LogitsProcessor):
    """Runs several decoders in one search. Each image has one row for each list of processors, which sees only that."""

    def __init__(self, lists: Sequence[LogitsProcessorList]) -> None:
        self.lists = lists

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        count = len(self.lists)
        parts = [apply(input_ids[first::count], scores[first::count]) for first, apply in enumerate(self.lists)]
        return torch.stack(parts, 1).flatten(0, 1)


class TextStart(LogitsProcessor):
    """Records how many tokens precede the generated ones. Models differ in how much of a prompt they return."""

    position: int | None = None

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if self.position is None:
            self.position = input_ids.shape[1]
        return scores


class SentenceCount(LogitsProcessor):
    """Bars the end token until a text has `count` sentences, and then forces it.

    Small chat models ignore the length that a prompt asks for. Tell-me-more's writers had five fields to fill.
    Unless the count is `exact`, a text may end earlier.
    """

    def __init__(
        self, count: int, tokenizer: Any, end_tokens: Sequence[int], start: TextStart, exact: bool = True
    ) -> None:
        self.count, self.tokenizer, self.end_tokens, self.start = count, tokenizer, list(end_tokens), start
        self.exact = exact

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        rows = input_ids[:, self.start.position :].tolist()
        texts = (self.tokenizer.decode(row, skip_special_tokens=True) for row in rows)
        complete = torch.tensor([self._is_complete(text) for text in texts], device=scores.device)
        scores = scores.masked_fill(complete[:, None], -torch.inf)
        if self.exact:
            scores[:, self.end_tokens] = -torch.inf
        scores[complete, self.end_tokens[0]] = 0.0
        return scores

    def _is_complete(self, text: str) -> bool:
        undecided = text[-2:-1].isdigit() and text.endswith(".")  # "2." may go on as "2.5"
        return len(sentence_ends(text)) - undecided >= self.count


class Likelihood(LogitsProcessor):
    """Sums the model's own log-probabilities along every row of a search. It must precede what changes the scores.

    Watching the search needs no second forward pass, and works for any model. Beams change rows, so a text is looked up
    by the index of its input and by its tokens.
    """

    def __init__(self, inputs: int, end_tokens: Sequence[int]) -> None:
        self.inputs, self.end_tokens = inputs, list(end_tokens)
        self._start = 0
        self._open: dict[tuple[int, ...], tuple[float, Tensor]] = {}  # the sum so far, and the next token's scores
        self._ended: dict[tuple[int, ...], float] = {}

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if not self._open:
            self._start = input_ids.shape[1]
        rows_per_input, following = len(input_ids) // self.inputs, scores.log_softmax(-1).cpu()
        rows = [(row // rows_per_input, *tokens) for row, tokens in enumerate(input_ids[:, self._start :].tolist())]
        self._open = {key: (self._total(key), next_) for key, next_ in zip(rows, following, strict=True)}
        for key, (total, next_) in self._open.items():
            self._ended |= {(*key, end): total + next_[end].item() for end in self.end_tokens}
        return scores

    def of(self, index: int, tokens: Sequence[int]) -> float:
        """Gives the log-probability of a text that the search returned for input `index`, with its end token."""
        length = next((at + 1 for at, token in enumerate(tokens) if token in self.end_tokens), len(tokens))
        key = (index, *tokens[:length])
        return self._ended[key] if key in self._ended else self._total(key)

    def _total(self, key: tuple[int, ...]) -> float:
        if len(key) == 1:
            return 0.0
        total, next_ = self._open[key[:-1]]
        return total + next_[key[-1]].item()
