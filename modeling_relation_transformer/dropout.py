"""Dropout whose masks are cheap on a CPU, where PyTorch draws a whole random number for each value."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LEVELS = 1 << 16


def has_cheap_masks(values: Tensor) -> bool:
    """Other devices draw a mask in the kernel that applies it, and so does compiled code."""
    return values.is_cpu and not torch.compiler.is_compiling()


def dropout(values: Tensor, rate: float) -> Tensor:
    """One 64-bit number decides about four values, so the rate is rounded to a multiple of 1 / 65,536."""
    dropped, count = round(rate * _LEVELS), values.numel()
    if not (0 < dropped < _LEVELS and has_cheap_masks(values)):
        return F.dropout(values, rate)
    numbers = torch.empty(-(-count // 4), dtype=torch.int64, device=values.device).random_(-(2**63), None)
    draws = numbers.view(torch.int16)[:count].view(values.shape)
    kept = torch.ge(draws, dropped - _LEVELS // 2, out=values.new_empty(values.shape))
    return values * kept.mul_(_LEVELS / (_LEVELS - dropped))


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        return dropout(values, self.p) if self.training else values
