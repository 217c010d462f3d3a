"""Diverse beam search for any model that has `generate()`: exact, and with no remote code."""

import copy
from collections.abc import Sequence
from functools import wraps
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from .group_search import GroupPenalty, search_in_groups


class DiverseBeamLogitsProcessor(GroupPenalty):
    """Turns the stock greedy or beam search into diverse beam search, when each group is a batch row of its own.

    It follows the search in step, works out what the earlier groups are about to choose, and lowers those tokens for
    the later ones. It must be the last processor. `diverse_beam_search` sets all this up, and ranks the texts:

    ```python
    model.generate(**inputs, num_beams=4, num_beam_groups=2, diversity_penalty=0.5, custom_generate=diverse_beam_search)
    ```

    To use it directly, repeat each input once for each group, and search with one group's beams:

    ```python
    diverse = DiverseBeamLogitsProcessor(4, 2, 0.5, eos_token_id=model.generation_config.eos_token_id)
    texts = model.generate(input_ids.repeat_interleave(2, 0), num_beams=2, length_penalty=0, logits_processor=[diverse])
    ```

    Args:
        num_beams: The beams of all groups together.
        eos_token_id: The token or tokens that end a text, or None if there is none.
        stopping_criteria: Any other criteria that the search is given.
    """

    def __init__(
        self,
        num_beams: int,
        num_beam_groups: int,
        diversity_penalty: float,
        eos_token_id: int | Sequence[int] | Tensor | None,
        stopping_criteria: StoppingCriteriaList | None = None,
    ) -> None:
        super().__init__(num_beams, num_beam_groups, diversity_penalty, eos_token_id, stopping_criteria)
        self.gets_logits = self.width == 1  # from greedy search; beam search hands over log-probabilities

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if len(input_ids) % (self.groups * self.width):
            raise ValueError(
                f"the search has {len(input_ids)} rows, which is not {self.groups} groups of {self.width} beams for "
                "each input. Repeat each input once for each group, or pass custom_generate=diverse_beam_search"
            )
        if self._is_new_search(beams := input_ids.unflatten(0, (-1, self.groups, self.width))):
            self._texts, self._prompts = None, beams.clone()
        return super().__call__(input_ids, scores)

    def log_probabilities(self, sequences: Tensor) -> Tensor:
        """The unpenalised log-probability of each text that the search just returned."""
        if self._texts is None:
            raise ValueError("no search has run with this processor")
        return super().log_probabilities(sequences)

    def _is_new_search(self, beams: Tensor) -> bool:
        if self._texts is None or self._done.all() or self._texts[:, :, 0].shape != beams[:, :, 0].shape:
            return True
        is_candidate = (beams[:, :, :, None] == self._texts[:, :, None]).all(-1).any(-1)
        if (is_candidate | self._done[..., None]).all():
            return False
        if torch.equal(beams[..., : self._prompts.shape[-1]], self._prompts):
            raise ValueError(
                f"the search mixed the groups, or sampled. Repeat each input {self.groups} times and pass "
                f"num_beams={self.width}, or drop this processor and pass custom_generate=diverse_beam_search"
            )
        return True


def diverse_beam_search(
    model: Any,
    input_ids: Tensor,
    logits_processor: LogitsProcessorList,
    stopping_criteria: StoppingCriteriaList,
    generation_config: GenerationConfig,
    **model_kwargs: Any,
) -> Any:
    """Diverse beam search, to pass as `custom_generate` to any model's `generate()`.

    It needs `num_beam_groups` and `diversity_penalty`, and returns the `num_return_sequences` best texts of all groups,
    by unpenalised log-probability. `length_penalty` and `early_stopping` do not apply.
    """
    if model_kwargs.get("attention_mask", 0) is None:  # all ones, which must not be guessed from the padding token
        model_kwargs["attention_mask"] = input_ids.new_ones(model_kwargs.get("inputs_embeds", input_ids).shape[:2])
    if images := model_kwargs.pop("mm_encoder_outputs", None):
        # Only the model knows which of these belong to which row, so they bypass the second `generate()`.
        prepare, model = model.prepare_inputs_for_generation, copy.copy(model)
        model.prepare_inputs_for_generation = wraps(prepare)(
            lambda *arguments, **options: prepare(*arguments, **options | {"mm_encoder_outputs": images})
        )
    return search_in_groups(model, input_ids, logits_processor, stopping_criteria, generation_config, **model_kwargs)
