"""Loading a model that runs in this process, and choosing its back end by its processor."""

from typing import Any

import torch
from transformers import AutoImageProcessor, AutoModelForImageTextToText, AutoProcessor, AutoTokenizer, ProcessorMixin

from modeling_relation_transformer.completeness import load_complete
from modeling_relation_transformer.context_encoders import require_vocabulary
from modeling_relation_transformer.kernels import has_bf16, packer
from modeling_relation_transformer.packed_weights import PRECISIONS
from tellmore.backends.interface import LoadedModel, ModelOptions
from tellmore.backends.local import LocalBackend
from tellmore.backends.own_models import FAMILIES, backend_for
from tellmore.backends.pretrained import PretrainedBackend
from tellmore.runtime.devices import find_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import loading, revision


class _CaptionerProcessor(ProcessorMixin):
    """The processor of a model that was saved with only an image processor and a tokenizer."""

    def __init__(self, image_processor: Any, tokenizer: Any) -> None:
        super().__init__(image_processor, tokenizer)


def load_local(name: str, options: ModelOptions) -> LoadedModel:
    """Loads a model from a folder or from the Hub."""
    precision, device = options.precision, find_device()
    if precision not in PRECISIONS:
        raise InputError(f"unknown precision {precision!r}: choose {', '.join(PRECISIONS)}")
    if precision == "int8" and packer(precision, device) is None:
        remedy = "this build of torch has no routine for it" if device.type == "cpu" else "add --device cpu"
        raise InputError(f"the precision int8 is not available on {device.type}: {remedy}")
    backend: LocalBackend
    with loading(name):
        version = revision(name)
        processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
        if not isinstance(processor, ProcessorMixin):
            parts = AutoImageProcessor.from_pretrained(name), AutoTokenizer.from_pretrained(name)
            processor = _CaptionerProcessor(*parts)
        require_vocabulary(processor.tokenizer)
        if isinstance(processor, tuple(FAMILIES)):
            if options.prompt is not None:
                raise InputError(f"{name}: tellmore's own models take no prompt")
            model = _load(name, torch.float32, device).for_inference(precision)
            precision, backend = model.inference_precision, backend_for(model, processor, options.max_new_tokens)
        else:
            if precision == "int8":
                raise InputError(f"{name}: int8 is only for tellmore's own models. Choose auto, fp32 or bf16")
            if precision == "auto":
                precision = "bf16" if has_bf16(device) else "fp32"
            model = _load(name, torch.bfloat16 if precision == "bf16" else torch.float32, device)
            backend = PretrainedBackend(model, processor, options, version)
    return LoadedModel(name, backend, {"revision": version, "precision": precision, **backend.record()})


def _load(name: str, dtype: torch.dtype, device: torch.device) -> Any:
    return load_complete(AutoModelForImageTextToText, name, unused="pooler", dtype=dtype).to(device).eval()
