"""The copies of a model's weights that `for_inference` computes with. The model itself is never changed."""

from functools import cache
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .kernels import Product, has_bf16, packer, plain

PRECISIONS = ("auto", "fp32", "bf16", "int8")
_NAMES = {torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "fp32", torch.float64: "fp64"}
_NARROWEST = 32  # a layer with fewer outputs costs nothing, and gives scores that rounding would harm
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
        self._kept: dict[str, tuple[Tensor, Product]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedWeights, (self.asked,)

    @torch.no_grad()
    def product(self, name: str, weight: Tensor, bias: Tensor | None) -> Product:
        pack = packer(real_precision(self.asked, weight), weight.device) if weight.dtype == torch.float32 else None
        if pack is None or len(weight) < _NARROWEST:
            return plain(weight, bias)
        if weight.device.type != "cpu":
            return pack(weight, bias)
        # A write through `.data` leaves no trace but the values, so they are what is checked. It costs one pass.
        with torch.autocast("cpu", enabled=False):
            mark = F.linear(torch.arange(weight.shape[1], dtype=weight.dtype, device="cpu").cos(), weight, bias)
        kept = self._kept.get(name)
        if kept is None or not torch.equal(kept[0], mark):
            kept = self._kept[name] = mark, pack(weight.detach(), None if bias is None else bias.detach().clone())
        return kept[1]

    def twin(self, module: _Module, name: str = "") -> _Module:
        """A module for one call, which shares all of `module` but computes its linear layers from the packed copies."""
        twin = object.__new__(type(module))
        vars(twin).update(vars(module))
        twin._modules = {
            key: None if child is None else self.twin(child, f"{name}.{key}") for key, child in module._modules.items()
        }
        if type(module) is nn.Linear and "forward" not in vars(module):
            product = cache(lambda: self.product(name, module.weight, module.bias))
            vars(twin)["forward"] = lambda inputs: product()(inputs)
        return twin
