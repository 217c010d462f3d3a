"""`for_inference()`, which checkpoints do not carry.

The fast path overrides private methods of `transformers`. It does so only on a temporary copy of the model, and only
after a trial has shown that the installed release still works with it.
"""

import warnings
from typing import Any, Self

import torch

from .kernels import lacks_packed_fp32
from .packed_weights import PRECISIONS, PackedWeights, real_precision
from .sharing import SharedModelMixin


class ModelExtras(SharedModelMixin):
    """What a model has only in the installed package: the fast path, and publishing."""

    _packed: PackedWeights | None = None

    def for_inference(self, precision: str = "auto") -> Self:
        """Puts `generate()` on the fastest path that the hardware has, and returns this model, in eval mode.

        The parameters, `forward` and training stay as they are, and `generate()` follows later changes to them. Only
        after writing single values through `.data` must this be called again. With a release of `transformers` that the
        fast path does not fit, this warns and `generate()` stays on the plain path.

        ```python
        model = AutoModelForImageTextToText.from_pretrained(checkpoint).for_inference("int8")
        ```

        Args:
            precision: `fp32` gives the tokens of the plain path. `bf16` and `int8` round the linear layers, and `int8`
                is for CPUs. `auto` is bf16 on a CPU that has it, and fp32 elsewhere.
        """
        if precision not in PRECISIONS:
            raise ValueError(f"unknown precision {precision!r}: choose {', '.join(PRECISIONS)}")
        model: Any = self
        model.eval()
        try:
            from .search import try_fast_search

            try_fast_search()
        except Exception as error:  # a changed library can fail in any way
            self._packed = None
            warnings.warn(
                f"the fast path does not work with the installed transformers and torch ({error!r}), "
                f"so generate() takes the slower plain path, in {self.inference_precision}",
                stacklevel=2,
            )
            return self
        self._packed = PackedWeights(precision)
        if precision not in ("auto", self.inference_precision):
            cause = f"on {model.device.type} with this torch" if model.dtype == torch.float32 else f"from {model.dtype}"
            warnings.warn(f"{precision} cannot be had {cause}: using {self.inference_precision}", stacklevel=2)
        elif lacks_packed_fp32(model.device):
            warnings.warn("this torch has no oneDNN routine for packed weights, so generate() is slower", stacklevel=2)
        return self

    @property
    def inference_precision(self: Any) -> str:
        """The precision in which `generate()` computes, such as `fp32` or `int8`."""
        asked = "fp32" if self._packed is None or self.training else self._packed.asked
        return real_precision(asked, self.get_input_embeddings().weight)

    @torch.no_grad()
    def encode(self, **inputs: Any) -> Any:
        """Computes `encoder_outputs` as `generate()` would, so that several calls can share them."""
        return self._for_one_call().get_encoder()(**inputs)

    def generate(self, *arguments: Any, **options: Any) -> Any:
        library: Any = super(ModelExtras, self._for_one_call())
        return library.generate(*arguments, **options)

    def _for_one_call(self: Any) -> Any:
        if self._packed is None or self.training:
            return self
        from .search import fast_copy

        return fast_copy(self, self._packed)
