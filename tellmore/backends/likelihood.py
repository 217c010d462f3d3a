"""How probable the model itself finds a text, whatever the decoder did to its scores."""

from collections.abc import Sequence

from torch import Tensor
from transformers import LogitsProcessor


class Likelihood(LogitsProcessor):
    """Sums log-probabilities along every row of a search, and changes nothing. It must precede what changes scores.

    Watching the search costs no second pass, and works for any model. Beams change rows, so a text is known by its
    tokens and by the input that it belongs to.
    """

    def __init__(self, inputs: int, end_tokens: Sequence[int]) -> None:
        self.inputs, self.end_tokens = inputs, list(end_tokens)
        self._start = 0
        self._open: dict[tuple[int, ...], tuple[float, Tensor]] = {}  # the sum so far, and the next token's scores
        self._ended: dict[tuple[int, ...], float] = {}

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if not self._open:
            self._start = input_ids.shape[1]
        rows_an_input, following = len(input_ids) // self.inputs, scores.log_softmax(-1).cpu()
        rows = [(row // rows_an_input, *tokens) for row, tokens in enumerate(input_ids[:, self._start :].tolist())]
        self._open = {key: (self._extended(key), next_) for key, next_ in zip(rows, following, strict=True)}
        for key, (total, next_) in self._open.items():
            self._ended |= {(*key, end): total + next_[end].item() for end in self.end_tokens}
        return scores

    def of(self, index: int, tokens: Sequence[int]) -> float:
        """Of a text that the search returned for input `index`, with its end token if it has one."""
        length = next((at + 1 for at, token in enumerate(tokens) if token in self.end_tokens), len(tokens))
        key = (index, *tokens[:length])
        return self._ended[key] if key in self._ended else self._extended(key)

    def _extended(self, key: tuple[int, ...]) -> float:
        if len(key) == 1:
            return 0.0
        total, next_ = self._open[key[:-1]]
        return total + next_[key[-1]].item()
