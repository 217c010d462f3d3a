"""The copies of a model's weights that `for_inference` computes with. The model itself is never changed."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from .kernels import Product, has_bf16, packer, plain

PRECISIONS = ("auto", "fp32", "bf16", "int8")
_NAMES = {torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "fp32", torch.float64: "fp64"}
_NARROWEST = 32  # a layer with fewer outputs costs nothing, and gives scores that rounding would harm
Weights = tuple[Tensor, Tensor | None]  # a linear layer's, and its bias
_Mark = tuple[int, int, bytes]
_Module = TypeVar("_Module", bound=nn.Module)


def real_precision(asked: str, weight: Tensor) -> str:
    """The precision that a model with this weight gets."""
    if weight.dtype != torch.float32:
        return _NAMES[weight.dtype]
    if asked == "auto":  # an accelerator waits for Python at these sizes, and casts would only add to that
        return "bf16" if weight.device.type == "cpu" and has_bf16(weight.device) else "fp32"
    return asked if packer(asked, weight.device) else "fp32"


class PackedWeights:
    """Packs each weight when it is first needed, and again whenever it has changed."""

    def __init__(self, asked: str) -> None:
        self.asked = asked
        self._kept: dict[str, tuple[list[_Mark], Product]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedWeights, (self.asked,)

    @torch.no_grad()
    def product(self, name: str, *layers: Weights) -> Product:
        """Of one linear layer, or of several side by side."""
        weight = layers[0][0]
        pack = packer(real_precision(self.asked, weight), weight.device) if weight.dtype == torch.float32 else None
        if pack is None or len(weight) < _NARROWEST:
            return unpacked(name, *layers)
        if weight.device.type != "cpu":  # where a cast is too quick to be worth keeping
            return pack(*_joined(layers))
        mark, kept = [_mark(one) for layer in layers for one in layer if one is not None], self._kept.get(name)
        if kept is None or kept[0] != mark:
            kept = self._kept[name] = mark, pack(*_joined(layers))
        return kept[1]

    def twin(self, module: _Module, name: str = "") -> _Module:
        """A module for one call, which shares all of `module` but computes its linear layers from the packed copies."""
        twin = object.__new__(type(module))
        vars(twin).update(vars(module))
        twin._modules = {
            key: None if child is None else self.twin(child, f"{name}.{key}") for key, child in module._modules.items()
        }
        if type(module) is nn.Linear and "forward" not in vars(module):
            linear: Any = module
            product = cache(lambda: self.product(name, (linear.weight, linear.bias)))
            vars(twin)["forward"] = lambda inputs: product()(inputs)
        return twin


def unpacked(_: str, *layers: Weights) -> Product:
    """What `PackedWeights.product` gives, from the weights themselves."""
    return plain(*_joined(layers))


def _joined(layers: Sequence[Weights]) -> Weights:
    if len(layers) == 1:
        return layers[0]
    weights, biases = zip(*layers, strict=True)
    return torch.cat(weights), torch.cat(biases)


def _mark(values: Tensor) -> _Mark:
    """A write through `.data` changes neither the address nor the version, so each row and column gives a value too."""
    rows, columns = values.shape if values.ndim == 2 else (1, 1)
    step = next(step for step in range(min(rows, columns), 0, -1) if math.gcd(step, columns) == 1)
    version = 0 if values.is_inference() else values._version
    return values.data_ptr(), version, values.detach().flatten()[::step].numpy().tobytes()
