"""What `generate()` means on all of this package's models."""

import copy
import warnings
from typing import Any, ClassVar, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import GenerationConfig, GenerationMixin, LogitsProcessorList, StoppingCriteriaList, TopPLogitsWarper

from .diverse_beam import check_diverse_beam_settings, diverse_beam_search
from .packed_weights import PRECISIONS, PackedWeights, real_precision, unpacked
from .search import Search
from .shortlists import NucleusWarper
from .steps import Steps
from .stop_strings import StopStrings

IGNORED_LABEL = -100
_KNOWN_MODULES = ("torch.nn.modules.", "transformers.", f"{__package__}.")


class ImageTextGenerationMixin(GenerationMixin):
    steps_class: ClassVar[type[Steps]]
    _packed: PackedWeights | None = None
    _original: nn.Module | None = None  # of a twin

    def for_inference(self, precision: str = "auto") -> Self:
        """Puts `generate()` on the fastest path that the hardware has, and returns this model, in eval mode.

        The weights, `forward` and training stay as they are, and `generate()` follows later changes to them. Only after
        writing single values through `.data` must this be called again.

        ```python
        model = AutoModelForImageTextToText.from_pretrained(checkpoint).for_inference("int8")
        ```

        Args:
            precision: `fp32` gives the tokens of the plain path. `bf16` and `int8` round the linear layers, and `int8`
                is for CPUs. `auto` is bf16 on a CPU that has it, and fp32 elsewhere.
        """
        if precision not in PRECISIONS:
            raise ValueError(f"unknown precision {precision!r}: choose {', '.join(PRECISIONS)}")
        self._packed = PackedWeights(precision)
        self.eval()
        if precision not in ("auto", self.inference_precision):
            cause = f"on {self.device.type} with this torch" if self.dtype == torch.float32 else f"from {self.dtype}"
            warnings.warn(f"{precision} cannot be had {cause}: using {self.inference_precision}", stacklevel=2)
        return self

    @property
    def inference_precision(self) -> str:
        """What `generate()` computes in, as the model is now."""
        asked = "fp32" if self._packed is None or self.training else self._packed.asked
        return real_precision(asked, self.get_input_embeddings().weight)

    @torch.no_grad()
    def encode(self, **inputs: Any) -> Any:
        """The `encoder_outputs` that `generate()` would compute, so that several calls can share them."""
        return self._for_one_call().get_encoder()(**inputs)

    def prepare_decoder_input_ids_from_labels(self, labels: Tensor) -> Tensor:
        shifted = F.pad(labels[:, :-1], (1, 0), value=self.config.decoder_start_token_id)
        return shifted.masked_fill(shifted == IGNORED_LABEL, self.config.pad_token_id)

    def generate(
        self,
        inputs: Tensor | None = None,
        generation_config: GenerationConfig | None = None,
        logits_processor: LogitsProcessorList | None = None,
        stopping_criteria: StoppingCriteriaList | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """`transformers`' own `generate()`, with defaults that make each setting mean what the literature means.

        - Sampling applies no top-k unless asked: `do_sample=True, top_p=0.5` is nucleus sampling.
        - Beam search ranks by summed log-probability, with no length penalty unless asked.
        - Texts may be `config.max_text_length` tokens long, not 20.
        - `num_beam_groups` with `diversity_penalty` runs diverse beam search, with no remote code.
        """

        def setting(name: str) -> Any:
            stated = (kwargs.get(name), getattr(generation_config, name, None), getattr(self.generation_config, name))
            return next((value for value in stated if value is not None), None)

        if setting("cache_implementation") not in (None, "dynamic"):
            raise ValueError("these models have only the default, dynamic cache_implementation")
        if setting("guidance_scale") not in (None, 1):
            raise ValueError("these models write nothing without an image, so guidance_scale has nothing to contrast")
        if strings := setting("stop_strings"):
            stop = StopStrings(strings, kwargs.get("tokenizer"))
            stopping_criteria = StoppingCriteriaList([*(stopping_criteria or ()), stop])

        # These cannot live in the saved generation config, which refuses sampling or beam settings that are not in use.
        defaults: dict[str, Any] = {}
        beams, groups, penalty = (
            setting("num_beams") or 1,
            setting("num_beam_groups") or 1,
            setting("diversity_penalty"),
        )
        if setting("do_sample") and setting("top_k") is None:
            defaults["top_k"] = 0
        if beams > 1 and setting("length_penalty") is None:
            defaults["length_penalty"] = 0.0
        if setting("max_length") is None and setting("max_new_tokens") is None:
            defaults["max_new_tokens"] = self.config.max_text_length
        if groups != 1 or penalty:
            check_diverse_beam_settings(beams, groups, penalty)
            if kwargs.get("custom_generate") is None:
                kwargs["custom_generate"] = diverse_beam_search

        if generation_config is not None:
            generation_config = copy.deepcopy(generation_config)
            for name, value in defaults.items():
                setattr(generation_config, name, value)
                kwargs.pop(name, None)
        else:
            kwargs.update(defaults)
        if isinstance(encoded := kwargs.get("encoder_outputs"), dict):  # the library repeats its tensors in place
            kwargs["encoder_outputs"] = type(encoded)(**encoded)
        library: Any = super(ImageTextGenerationMixin, self._for_one_call())
        return library.generate(inputs, generation_config, logits_processor, stopping_criteria, *args, **kwargs)

    def _for_one_call(self) -> Any:
        if self._packed is None or self.training or self._original is not None:
            return self
        twin: Any = self._packed.twin(self)
        vars(twin)["_original"] = self
        return twin

    def _search(self, prompts: Tensor, settings: GenerationConfig, inputs: dict[str, Any]) -> Search | None:
        """The fast path, unless the search needs something that only `forward` does."""
        mask, encoded = inputs.get("decoder_attention_mask"), inputs.get("encoder_outputs")
        fast = (
            inputs.get("use_cache")
            and _is_as_built(self._original or self)
            and not (settings.output_attentions or settings.output_hidden_states)
            and not (settings.return_dict_in_generate and self._packed is None)  # which returns the cache
            and not (settings.is_assistant or getattr(inputs.get("cache"), "_is_user_defined", False))
            and inputs.get("image_index") is None
            and (mask is None or mask.all())
            and encoded is not None
            and len(encoded.last_hidden_state) == len(prompts)
            and all(one.device == self.device for one in (prompts, *inputs.values()) if isinstance(one, Tensor))
        )
        if not fast:
            return None
        products = self._packed.product if self._packed else unpacked
        return Search(self.config, self.steps_class(self, inputs, settings.num_beams, products), prompts, settings)

    # The rest is what the library's `generate()` calls.

    def _sample(
        self,
        input_ids: Tensor,
        logits_processor: LogitsProcessorList,
        stopping_criteria: StoppingCriteriaList,
        generation_config: GenerationConfig,
        tokenizer: Any = None,  # which the library would pass on to `forward`
        **inputs: Any,
    ) -> Any:
        search = self._search(input_ids, generation_config, inputs)
        if search is None:
            return super()._sample(input_ids, logits_processor, stopping_criteria, generation_config, **inputs)
        return search.sample(logits_processor, stopping_criteria, **inputs)

    def _beam_search(
        self,
        input_ids: Tensor,
        logits_processor: LogitsProcessorList,
        stopping_criteria: StoppingCriteriaList,
        generation_config: GenerationConfig,
        tokenizer: Any = None,  # which the library would pass on to `forward`
        **inputs: Any,
    ) -> Any:
        search = self._search(input_ids, generation_config, inputs)
        if search is None:
            return super()._beam_search(input_ids, logits_processor, stopping_criteria, generation_config, **inputs)
        return search.beam_search(logits_processor, stopping_criteria, **inputs)

    def _get_logits_processor(self, *arguments: Any, **options: Any) -> LogitsProcessorList:
        return LogitsProcessorList(
            NucleusWarper(one.top_p, one.filter_value, one.min_tokens_to_keep) if type(one) is TopPLogitsWarper else one
            for one in super()._get_logits_processor(*arguments, **options)
        )

    def _get_stopping_criteria(self, generation_config: GenerationConfig, *arguments: Any, **options: Any) -> Any:
        generation_config = copy.copy(generation_config)
        generation_config.stop_strings = None  # `generate` has seen to them
        return super()._get_stopping_criteria(generation_config, *arguments, **options)


def _is_as_built(model: nn.Module) -> bool:
    """`Steps` would pass by a subclass's `forward`, an adapter, a hook and dropout."""
    return not any(
        module.training
        or module._forward_hooks
        or module._forward_pre_hooks
        or "forward" in vars(module)
        or not type(module).__module__.startswith(_KNOWN_MODULES)
        for module in model.modules()
    )
