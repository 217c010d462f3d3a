"""What `generate()` means on all of this package's models."""

import copy
from typing import Any

from torch import Tensor
from transformers import GenerationConfig, GenerationMixin

from .diverse_beam import check_diverse_beam_settings, diverse_beam_search


class ImageTextGenerationMixin(GenerationMixin):
    def generate(
        self, inputs: Tensor | None = None, generation_config: GenerationConfig | None = None, *args: Any, **kwargs: Any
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
        return super().generate(inputs, generation_config, *args, **kwargs)
