"""`stop_strings` for any tokenizer. The library's own criterion needs one that can spell every string."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import StoppingCriteria


class StopStrings(StoppingCriteria):
    """A text ends with the token that completes one of the strings."""

    def __init__(self, strings: str | Sequence[str], tokenizer: Any) -> None:
        if tokenizer is None:
            raise ValueError("stop_strings needs the tokenizer: pass tokenizer=processor.tokenizer to generate()")
        self.strings, self.tokenizer = [strings] if isinstance(strings, str) else list(strings), tokenizer
        if not all(isinstance(string, str) and string for string in self.strings):
            raise ValueError(f"stop_strings must be strings that are not empty, not {strings!r}")

    def __call__(self, input_ids: Tensor, scores: Any, **_: Any) -> Tensor:
        ended = [self._count(tokens) > self._count(tokens[:-1]) for tokens in input_ids.tolist()]
        return torch.tensor(ended, device=input_ids.device)

    def _count(self, tokens: list[int]) -> int:
        text = self.tokenizer.decode(tokens, skip_special_tokens=True)
        return sum(text.count(string) for string in self.strings)
