"""A linear layer's product, by the fastest routine that the hardware and this build of torch have.

The CPU routines are private to torch, so each is tried on a small product before it is trusted.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

Product = Callable[[Tensor], Tensor]
Packer = Callable[[Tensor, Tensor | None], Product]


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 itself. Emulating it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (_cpu_has("avx512_bf16") or _cpu_has("amx_tile"))


def packer(precision: str, device: torch.device) -> Packer | None:
    """What turns an fp32 weight and bias into a product at this precision, or None if nothing here can."""
    fastest = {"fp32": _onednn_fp32, "bf16": _onednn_bf16, "int8": _int8}[precision]
    if device.type == "cpu" and _works(fastest):
        return fastest
    return {"fp32": plain, "bf16": _plain_bf16}.get(precision)


class FastLinear(TorchFunctionMode):
    """Inside this block, any model's fp32 linear layers take the fastest routine. It is for inference on long inputs.

    On AMD's CPUs, oneDNN is over twice as fast as torch's default. No packed weight is kept, so it takes no memory.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.linear and len(args) == 3 and args[0].dtype == args[1].dtype == torch.float32:
            inputs, weight, bias = args
            return (packer("fp32", weight.device) or plain)(weight, bias)(inputs)
        return func(*args, **(kwargs or {}))


def lacks_packed_fp32(device: torch.device) -> bool:
    """Whether torch was built with oneDNN, and yet its private routine for packed weights does not work."""
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and not _works(_onednn_fp32)


def plain(weight: Tensor, bias: Tensor | None) -> Product:
    return partial(F.linear, weight=weight, bias=bias)


def _plain_bf16(weight: Tensor, bias: Tensor | None) -> Product:
    product = plain(weight.bfloat16(), None if bias is None else bias.bfloat16())
    return lambda inputs: product(inputs.bfloat16()).float()


def _onednn_fp32(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, None)
    product = torch.ops.mkldnn._linear_pointwise.default
    return lambda inputs: product(inputs.float(), packed, bias, "none", [], "")


def _onednn_bf16(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), None)
    product, bias = torch.ops.mkldnn._linear_pointwise.default, None if bias is None else bias.bfloat16()
    return lambda inputs: product(inputs.bfloat16(), packed, bias, "none", [], "").float()


def _int8(weight: Tensor, bias: Tensor | None) -> Product:
    """Each row of the weight and of the inputs has its own scale, so a text does not depend on its batch."""
    # Without VNNI, pairs of products are summed in 16 bits, which full-range weights would overflow.
    levels = 127 if _cpu_has("vnni") else 63
    scales = weight.abs().amax(1).clamp(min=1e-30).double() / levels
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*quantized tensor creation")
        integers = torch.quantize_per_channel(weight, scales, torch.zeros_like(scales).long(), 0, torch.qint8)
        packed = torch.ops.quantized.linear_prepack(integers, None)
    # The operator's wrapper searches its arguments at every call, which costs a tenth of a small product.
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default._op

    def product(inputs: Tensor) -> Tensor:
        scaled = (inputs := inputs.float()).abs()
        sizes = scaled.amax(-1, keepdim=True)  # a row of zeros becomes any integers, and then zeros again
        outputs = multiply(torch.div(inputs, sizes, out=scaled), 1 / 127, 128, packed)
        return outputs.mul_(sizes) if bias is None else torch.addcmul(bias, outputs, sizes, out=outputs)

    return product


@cache
def _works(pack: Packer) -> bool:
    weight = torch.arange(64 * 64, dtype=torch.float32, device="cpu").view(64, 64).cos()
    inputs, bias = weight[:6].view(2, 3, 64), weight[7]
    try:
        with torch.autocast("cpu", enabled=False):
            expected = F.linear(inputs, weight, bias)
            return bool((pack(weight, bias)(inputs) - expected).norm() < 0.03 * expected.norm())
    except (AttributeError, RuntimeError, TypeError):
        return False


def _cpu_has(feature: str) -> bool:
    return getattr(torch.cpu, f"_is_{feature}_supported", bool)()
