"""Where a generated text begins, and how many sentences it may have."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessor

from tellmore.records.sentences import sentence_ends


class TextStart(LogitsProcessor):
    """Notes how many tokens precede the generated ones. Models differ in how much of a prompt they return."""

    def __init__(self) -> None:
        self.position: int | None = None

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if self.position is None:
            self.position = input_ids.shape[1]
        return scores


class SentenceCount(LogitsProcessor):
    """Holds back the end token until a text has `count` sentences, and then allows nothing else.

    Small chat models ignore the length that a prompt asks for. Tell-me-more's writers had five fields to fill.
    """

    def __init__(self, count: int, tokenizer: Any, end_tokens: Sequence[int], start: TextStart) -> None:
        self.count, self.tokenizer, self.end_tokens, self.start = count, tokenizer, list(end_tokens), start

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        rows = input_ids[:, self.start.position :].tolist()
        texts = (self.tokenizer.decode(row, skip_special_tokens=True) for row in rows)
        complete = torch.tensor([self._is_complete(text) for text in texts], device=scores.device)
        scores = scores.masked_fill(complete[:, None], -torch.inf)
        scores[:, self.end_tokens] = -torch.inf
        scores[complete, self.end_tokens[0]] = 0.0
        return scores

    def _is_complete(self, text: str) -> bool:
        ends = sentence_ends(text)
        undecided = text[-2:-1].isdigit() and text.endswith(".")  # "2." may go on as "2.5"
        return len(ends) - undecided >= self.count
