"""A moving average of the weights, which often writes better texts than the weights of any one step."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor


class WeightAverage:
    def __init__(self, model: Any, decay: float) -> None:
        self.decay = decay
        self.weights = {name: weight.detach() for name, weight in model.named_parameters() if weight.requires_grad}
        self.averages = {name: weight.clone() for name, weight in self.weights.items()}

    def update(self, step: int) -> None:
        """Early steps forget faster, so that the first weights do not linger."""
        decay = min(self.decay, (1 + step) / (10 + step))
        torch._foreach_lerp_(list(self.averages.values()), list(self.weights.values()), 1 - decay)

    @contextmanager
    def in_model(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def state_dict(self) -> dict[str, Tensor]:
        return self.averages

    def load_state_dict(self, saved: dict[str, Tensor]) -> None:
        for name, average in self.averages.items():
            average.copy_(saved[name])

    def _swap(self) -> None:
        for name, weight in self.weights.items():
            kept = weight.clone()
            weight.copy_(self.averages[name])
            self.averages[name] = kept
