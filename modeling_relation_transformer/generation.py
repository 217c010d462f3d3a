"""The base class of the three models. Its `generate()` uses only the public interface of `transformers`."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import GenerationConfig, GenerationMixin, PreTrainedModel, StoppingCriteria, StoppingCriteriaList

from .configuration_base import if_installed
from .group_search import search_in_groups

IGNORED_LABEL = -100


class _StandaloneModel:
    def for_inference(self: Any, precision: str = "auto") -> Any:
        warnings.warn("the fast path needs tellmore: install it, and import it before loading the model", stacklevel=2)
        return self.eval()


_Extras: Any = if_installed("fast_path", "ModelExtras") or _StandaloneModel


class ImageTextModel(_Extras, PreTrainedModel, GenerationMixin):
    input_modalities = ("image", "text")

    def __call__(self, *inputs: Any, past_key_values: Any = None, **options: Any) -> Any:
        return super().__call__(*inputs, **{"cache": past_key_values} | options)

    def prepare_decoder_input_ids_from_labels(self, labels: Tensor) -> Tensor:
        shifted = F.pad(labels[:, :-1], (1, 0), value=self.config.decoder_start_token_id)
        return shifted.masked_fill(shifted == IGNORED_LABEL, self.config.pad_token_id)

    def generate(
        self,
        inputs: Tensor | None = None,
        generation_config: GenerationConfig | None = None,
        logits_processor: Any = None,
        stopping_criteria: StoppingCriteriaList | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """Generates text as `transformers` does, with defaults that make each setting mean what the literature means.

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
        if setting("num_beam_groups") not in (None, 1) or setting("diversity_penalty"):
            kwargs["custom_generate"] = kwargs.get("custom_generate") or search_in_groups
        tokenizer = kwargs.pop("tokenizer", None)  # the library would pass it on to `forward`
        if strings := setting("stop_strings"):
            stopping_criteria = StoppingCriteriaList([*(stopping_criteria or ()), StopStrings(strings, tokenizer)])
            kwargs["stop_strings"] = None

        # These cannot live in the saved generation config, which refuses sampling or beam settings that are not in use.
        defaults: dict[str, Any] = {}
        if setting("do_sample") and setting("top_k") is None:
            defaults["top_k"] = 0
        if (setting("num_beams") or 1) > 1 and setting("length_penalty") is None:
            defaults["length_penalty"] = 0.0
        if setting("max_length") is None and setting("max_new_tokens") is None:
            defaults["max_new_tokens"] = self.config.max_text_length
        if generation_config is None:
            kwargs.update(defaults)
        else:
            generation_config = copy.deepcopy(generation_config)
            for name, value in defaults.items():
                setattr(generation_config, name, value)
                kwargs.pop(name, None)
        if isinstance(encoded := kwargs.get("encoder_outputs"), dict):  # the library repeats its tensors in place
            kwargs["encoder_outputs"] = type(encoded)(**encoded)
        return super().generate(inputs, generation_config, logits_processor, stopping_criteria, *args, **kwargs)


class StopStrings(StoppingCriteria):
    """Ends a text at one of the strings. The library's own criterion cannot use a vocabulary of whole words."""

    def __init__(self, strings: str | Sequence[str], tokenizer: Any) -> None:
        if tokenizer is None:
            raise ValueError("stop_strings needs the tokenizer: pass tokenizer=processor.tokenizer to generate()")
        self.strings, self.tokenizer = [strings] if isinstance(strings, str) else list(strings), tokenizer
        if not all(isinstance(string, str) and string for string in self.strings):
            raise ValueError(f"stop_strings must be strings that are not empty, not {strings!r}")

    def __call__(self, input_ids: Tensor, scores: Any, **_: Any) -> Tensor:
        ended = [self._count(tokens) > self._count(tokens[:-1]) for tokens in input_ids.tolist()]
        return torch.tensor(ended, device=input_ids.device)

    def _count(self, tokens: list[int]) -> int:
        text = self.tokenizer.decode(tokens, skip_special_tokens=True)
        return sum(text.count(string) for string in self.strings)
