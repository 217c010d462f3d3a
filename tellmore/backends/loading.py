"""Loading a model that runs in this process, and choosing its back end by its processor."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
import xxhash
from transformers import AutoImageProcessor, AutoModelForImageTextToText, AutoProcessor, AutoTokenizer, ProcessorMixin

from modeling_relation_transformer.completeness import load_complete
from modeling_relation_transformer.context_encoders import require_vocabulary
from modeling_relation_transformer.kernels import has_bf16, packer
from tellmore.backends.adapters import Adapter
from tellmore.backends.interface import PRECISIONS, LoadedModel, ModelOptions, check_precision
from tellmore.backends.local import LocalBackend
from tellmore.backends.own_models import FAMILIES, backend_for
from tellmore.backends.pretrained import PretrainedBackend
from tellmore.backends.tuned import Prompting, TunedBackend
from tellmore.runtime.devices import find_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import loading, model_file, revision
from tellmore.runtime.storage import digest

_PROCESSOR_FILES = ("processor_config.json", "preprocessor_config.json")
_DTYPES = {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16"}


class _CaptionerProcessor(ProcessorMixin):
    """The processor of a model that was saved with only an image processor and a tokenizer."""

    def __init__(self, image_processor: Any, tokenizer: Any) -> None:
        super().__init__(image_processor, tokenizer)


@dataclass(frozen=True)
class Parts:
    """`revision` names the weights. `vision` names those that encode an image, which an adapter may leave alone."""

    model: Any
    processor: Any
    revision: str
    vision: str


def load_local(name: str, options: ModelOptions) -> LoadedModel:
    """Loads a model or an adapter from a folder or from the Hub."""
    device = find_device()
    _check_precision(options.precision, device)
    with loading(name):
        parts = load_parts(name, half_or_full(options.precision, device))
        parts.model.to(device).eval()
        return _with_backend(name, parts, options, Prompting.of(name))


def half_or_full(precision: str, device: torch.device) -> torch.dtype:
    """The type in which a pretrained model's weights are held."""
    return torch.bfloat16 if precision == "bf16" or (precision == "auto" and has_bf16(device)) else torch.float32


def load_parts(name: str, dtype: torch.dtype, adapted: bool = True) -> Parts:
    """Unless `adapted`, an adapter stands for its base model alone. tellmore's own models are in fp32."""
    adapter = Adapter.at(name)
    version = adapter.revision if adapter else revision(name)
    source, commit = (adapter.base, adapter.commit) if adapter else (name, None)
    has_own = not adapter or any(model_file(name, file) for file in _PROCESSOR_FILES)
    processor = _load_processor(name) if has_own else _load_processor(source, revision=commit)
    dtype = torch.float32 if isinstance(processor, tuple(FAMILIES)) else dtype
    model = load_complete(AutoModelForImageTextToText, source, unused="pooler", dtype=dtype, revision=commit)
    if not adapter:
        return Parts(model, processor, version, version)
    model, sees_as_before = adapter.applied_to(model) if adapted else (model, True)
    return Parts(model, processor, version, adapter.base_revision if sees_as_before else version)


def _load_processor(name: str, **options: Any) -> Any:
    processor = AutoProcessor.from_pretrained(name, trust_remote_code=False, **options)
    if not isinstance(processor, ProcessorMixin):
        parts = (kind.from_pretrained(name, **options) for kind in (AutoImageProcessor, AutoTokenizer))
        processor = _CaptionerProcessor(*parts)
    require_vocabulary(processor.tokenizer)
    return processor


def adopt(model: Any, processor: Any, options: ModelOptions) -> LoadedModel:
    """Runs a model that the user has loaded, where it is. Only its weights are shared, so it is left as it was."""
    if not (hasattr(model, "generate") and isinstance(processor, ProcessorMixin)):
        raise InputError(
            "a loaded model is one that has generate(), and its processor one from AutoProcessor, "
            f"not a {type(model).__name__} and a {type(processor).__name__}"
        )
    _check_precision(options.precision, model.device)
    possible = PRECISIONS if isinstance(processor, tuple(FAMILIES)) else ("auto", _DTYPES.get(model.dtype))
    if options.precision not in possible and (options.precision, model.dtype) != ("int8", torch.float32):
        raise InputError(f"the loaded model is in {model.dtype}, so it cannot run in {options.precision}")
    shared = {id(tensor): tensor for tensor in chain(model.parameters(), model.buffers())}
    model, processor = deepcopy(model, shared).eval(), deepcopy(processor)
    weights = xxhash.xxh3_128()  # they may have been trained since they were loaded
    for tensor in model.state_dict().values():
        weights.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy())
    about = [model.config.to_json_string(), processor.to_json_string(), str(processor.chat_template)]
    version = digest([weights.hexdigest(), *about, processor.tokenizer.get_vocab()])
    return _with_backend(model.name_or_path or type(model).__name__, Parts(model, processor, version, version), options)


def _check_precision(precision: str, device: torch.device) -> None:
    check_precision(precision)
    if precision == "int8" and packer(precision, device) is None:
        remedy = "this build of torch has no routine for it" if device.type == "cpu" else "add --device cpu"
        raise InputError(f"the precision int8 is not available on {device.type}: {remedy}")


def _with_backend(name: str, parts: Parts, options: ModelOptions, prompting: Prompting | None = None) -> LoadedModel:
    backend: LocalBackend
    model, processor = parts.model, parts.processor
    if isinstance(processor, tuple(FAMILIES)):
        if options.prompt is not None:
            raise InputError(f"{name}: tellmore's own models take no prompt")
        model = model.for_inference(options.precision)
        precision, backend = model.inference_precision, backend_for(model, processor, options.max_new_tokens)
    else:
        precision = "int8" if options.precision == "int8" else _DTYPES.get(model.dtype, str(model.dtype))
        given = model, processor, options, parts.vision
        backend = TunedBackend(*given, prompting) if prompting else PretrainedBackend(*given)
    return LoadedModel(name, backend, {"revision": parts.revision, "precision": precision, **backend.record()})
