"""A tokenizer's vocabulary as the text that each token adds."""

import re
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor


class Pieces:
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
        """The tokens in whose text the pattern is found."""
        search = re.compile(pattern).search
        return torch.tensor([token for token, text in enumerate(self.texts) if search(text)], dtype=torch.long)

    def starting(self, text: str) -> list[int]:
        """Every token that spells the start of `text`."""
        return [token for end in range(1, len(text) + 1) for token in self._tokens.get(text[:end], ())]

    def first(self, word: str) -> int:
        """The token with which the model would begin this word after another."""
        return self.tokenizer.encode(f" {word}", add_special_tokens=False)[0]
