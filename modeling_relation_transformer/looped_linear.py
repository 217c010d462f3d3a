"""A linear layer inside a recurrence, whose weight gradient is one matrix product after the loop.

Plain autograd builds and adds a gradient of the weight's full size at every time step, which costs more than the
products themselves when the batch is small.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_Tape = list[tuple[Tensor, Tensor]]  # each step's input, and the gradient of its output


def looped(layer: nn.Module) -> Callable[[Tensor], Tensor]:
    """What `layer` computes on [rows, inputs], for the steps of one forward pass."""
    if type(layer) is not nn.Linear or not (torch.is_grad_enabled() and layer.weight.requires_grad):
        return layer
    device = layer.weight.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else layer.weight.dtype
    weight, bias = layer.weight.to(dtype), None if layer.bias is None else layer.bias.to(dtype)
    tape: _Tape = []
    link, values = _AfterLoop.apply(weight, tape), weight.detach()
    return lambda inputs: _InLoop.apply(inputs.to(dtype), values, bias, link, tape)


class _AfterLoop(torch.autograd.Function):
    """Every step depends on this output, so its backward pass runs after all of theirs."""

    @staticmethod
    def forward(context: Any, weight: Tensor, tape: _Tape) -> Tensor:
        context.tape = tape
        return weight.new_zeros(())

    @staticmethod
    def backward(context: Any, *_: Tensor) -> tuple[Tensor, None]:
        inputs, gradients = (torch.cat(part) for part in zip(*context.tape, strict=True))
        context.tape.clear()
        return gradients.T @ inputs, None


class _InLoop(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, link: Tensor, tape: _Tape) -> Tensor:
        context.save_for_backward(inputs, weight)
        context.tape = tape
        return F.linear(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), (gradient,) = context.saved_tensors, gradients
        context.tape.append((inputs, gradient))
        of_bias = gradient.sum(0) if context.needs_input_grad[2] else None
        return gradient @ weight, None, of_bias, weight.new_zeros(()), None
