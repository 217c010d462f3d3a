"""The copies of a model's weights that `for_inference` computes with. The model itself is never changed."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from .kernels import Product, has_bf16, packer, plain

PRECISIONS = ("auto", "fp32", "bf16", "int8")
_NAMES = {torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "fp32", torch.float64: "fp64"}
_NARROWEST = 32  # a layer with fewer outputs costs nothing, and gives scores that rounding would harm
Weights = tuple[Tensor, Tensor | None]  # a linear layer's weight and bias
_Fingerprint = tuple[int, int, bytes]


def real_precision(asked: str, weight: Tensor) -> str:
    """The precision that can be had for the one that was asked, given the dtype and device of a model's weight."""
    if weight.dtype != torch.float32:
        return _NAMES[weight.dtype]
    if asked == "auto":  # an accelerator waits for Python at these sizes, and casts would only add to that
        return "bf16" if weight.device.type == "cpu" and has_bf16(weight.device) else "fp32"
    return asked if packer(asked, weight.device) else "fp32"


class PackedWeights:
    """Packs each weight when it is first needed, and again whenever it has changed."""

    def __init__(self, asked: str) -> None:
        self.asked = asked
        self._kept: dict[str, tuple[list[_Fingerprint], Product]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedWeights, (self.asked,)

    @torch.no_grad()
    def product(self, name: str, *layers: Weights) -> Product:
        """The function that computes one linear layer, or several with the same input, under a name of their own."""
        weight = layers[0][0]
        pack = packer(real_precision(self.asked, weight), weight.device) if weight.dtype == torch.float32 else None
        if pack is None or len(weight) < _NARROWEST:
            return plain(*_joined(layers))
        if weight.device.type != "cpu":  # where a cast is so quick that its result is not kept
            return pack(*_joined(layers))
        fingerprints = [_fingerprint(part) for layer in layers for part in layer if part is not None]
        kept = self._kept.get(name)
        if kept is None or kept[0] != fingerprints:
            kept = self._kept[name] = fingerprints, pack(*_joined(layers))
        return kept[1]

    def copy_of(self, module: Any, kind: Any = None, name: str = "") -> Any:
        """A shallow copy of a module, of the class `kind`, whose linear layers compute with the packed weights."""
        copy = object.__new__(kind or type(module))
        vars(copy).update(vars(module))
        copy._modules = {
            key: None if child is None else self.copy_of(child, name=f"{name}.{key}")
            for key, child in module._modules.items()
        }
        if type(module) is nn.Linear and "forward" not in vars(module):
            product = cache(lambda: self.product(name, (module.weight, module.bias)))
            vars(copy)["forward"] = lambda inputs: product()(inputs)
        return copy


def _joined(layers: Sequence[Weights]) -> Weights:
    if len(layers) == 1:
        return layers[0]
    weights, biases = zip(*layers, strict=True)
    return torch.cat(weights), torch.cat(biases)


def _fingerprint(values: Tensor) -> _Fingerprint:
    """Changes when the tensor does. It samples each row and column, since a write to `.data` leaves no other trace."""
    rows, columns = values.shape if values.ndim == 2 else (1, 1)
    step = next(step for step in range(min(rows, columns), 0, -1) if math.gcd(step, columns) == 1)
    version = 0 if values.is_inference() else values._version
    return values.data_ptr(), version, values.detach().flatten()[::step].numpy().tobytes()
