"""Sampling in which each text has a random stream of its own.

With one stream for a whole batch, a text would change with the batch size, with `--limit`, and after an interruption.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor, TemperatureLogitsWarper, TopKLogitsWarper

from modeling_relation_transformer.shortlists import NucleusWarper
from tellmore.runtime.storage import digest


class SeededDraw(LogitsProcessor):
    """Draws each row's token from its own stream, and leaves greedy search no other. `keys` seed the streams."""

    def __init__(self, keys: Sequence[object]) -> None:
        self.streams = [np.random.default_rng(int(digest(key), 16)) for key in keys]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        cumulative = scores.softmax(-1).cpu().double().cumsum(-1)
        points = torch.tensor([[1 - stream.random()] for stream in self.streams], dtype=torch.float64)  # in (0, 1]
        tokens = torch.searchsorted(cumulative, points * cumulative[:, -1:]).clamp(max=scores.shape[-1] - 1)
        return torch.full_like(scores, -torch.inf).scatter_(1, tokens.to(scores.device), 0.0)


def seeded_sampling(settings: Mapping[str, Any], keys: Sequence[object]) -> list[LogitsProcessor]:
    """Processors that make greedy search sample as `generate(**settings)` would."""
    warpers = {"temperature": TemperatureLogitsWarper, "top_k": TopKLogitsWarper, "top_p": NucleusWarper}
    return [*(warper(settings[name]) for name, warper in warpers.items() if settings.get(name)), SeededDraw(keys)]
