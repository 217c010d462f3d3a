"""The library's own greedy, sampling and beam loops, run over a model's `Steps` and not its `forward`.

So every setting, logits processor and stopping criterion means what it always does, and sees every row. Finished rows
are only left out of the model's work: they get made-up scores, which the loops ignore.
"""

from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, GenerationMixin, LogitsProcessorList, PreTrainedConfig, StoppingCriteriaList
from transformers.modeling_outputs import Seq2SeqLMOutput

from .diverse_beam import DiverseBeamLogitsProcessor
from .shortlists import largest
from .steps import Steps

_UNLIKELY = -30.0
_WORTH_FORGETTING = 0.25  # the share of the images that must be finished before the others are copied together


class _Watched(StoppingCriteriaList):
    def __init__(self, criteria: StoppingCriteriaList, finished: Tensor) -> None:
        super().__init__(criteria)
        self.finished = finished

    def __call__(self, *arguments: Any, **options: Any) -> Tensor:
        ended = super().__call__(*arguments, **options)
        self.finished |= ended
        return ended


class Search(GenerationMixin):
    """Stands in for the model in one loop. All the state of a search lies here, so threads can share a model."""

    def __init__(self, config: PreTrainedConfig, steps: Steps, prompts: Tensor, settings: GenerationConfig) -> None:
        self.config, self.steps, self.prompts, self.settings = config, steps, prompts, settings
        self.finished = torch.zeros(len(prompts), dtype=torch.bool, device=prompts.device)
        self.rows = torch.arange(len(prompts), device=prompts.device)  # those that `steps` still holds
        returns_scores = settings.return_dict_in_generate and (settings.output_scores or settings.output_logits)
        # On an accelerator, picking rows costs more than computing them.
        self.skips = prompts.device.type == "cpu" and not returns_scores
        self.shortlists = False

    def sample(self, processors: LogitsProcessorList, criteria: StoppingCriteriaList, **options: Any) -> Any:
        if any(hasattr(one, "eos_token_id") for one in criteria):  # otherwise a finished row is not padded, but goes on
            criteria = _Watched(criteria, self.finished)
        return self._sample(self.prompts, processors, criteria, self.settings, **options | {"cache": None})

    def beam_search(self, processors: LogitsProcessorList, criteria: StoppingCriteriaList, **options: Any) -> Any:
        # Diverse beam search foresees the choices, down to how the library breaks ties.
        diverse = any(isinstance(one, DiverseBeamLogitsProcessor) for one in processors)
        self.shortlists = self.prompts.device.type == "cpu" and not (diverse or self.settings.do_sample)
        return self._beam_search(self.prompts, processors, criteria, self.settings, **options | {"cache": None})

    @torch.inference_mode()  # the loops copy the logits, so processors get ordinary tensors
    def __call__(self, texts: Tensor, return_dict: bool = True) -> Seq2SeqLMOutput:
        if not (self.skips and self.finished.any()):
            return Seq2SeqLMOutput(logits=self.steps.logits(texts, None)[:, None])
        logits = torch.full((len(texts), self.config.vocab_size), _UNLIKELY, device=texts.device)
        logits[:, 0] = 0  # a sharp peak, which top-p finds at once
        if not self.finished.all():
            self._forget_finished_images()
            live = (~self.finished[self.rows]).nonzero()[:, 0]
            found = self.steps.logits(texts[self.rows], live if len(live) < len(self.rows) else None)
            logits.index_copy_(0, self.rows[live], found.to(logits.dtype))
        return Seq2SeqLMOutput(logits=logits[:, None])

    def _forget_finished_images(self) -> None:
        done = self.finished[self.rows].view(-1, self.steps.seats).all(1)
        if done.sum() >= _WORTH_FORGETTING * len(done):
            rows = (~done).repeat_interleave(self.steps.seats).nonzero()[:, 0]
            self.steps.keep((~done).nonzero()[:, 0], rows)
            self.rows = self.rows[rows]

    # The rest is what the library's loops call.

    def _prefill(self, prompts: Tensor, *_: Any, **__: Any) -> Seq2SeqLMOutput:
        for length in range(1, prompts.shape[1]):
            self(prompts[:, :length])
        return self(prompts)

    def prepare_inputs_for_generation(self, texts: Tensor, **_: Any) -> dict[str, Tensor]:
        return {"texts": texts}

    def _valid_auto_compile_criteria(self, *_: Any) -> bool:
        return False

    def _reorder_cache(self, _: None, parents: Tensor) -> None:
        moves = (parents - torch.arange(len(parents), device=parents.device))[self.rows]
        self.steps.reorder(torch.arange(len(moves), device=moves.device) + moves)

    def _check_early_stop_heuristic(self, **state: Any) -> Tensor:
        may_improve = super()._check_early_stop_heuristic(**state)  # [inputs, 1]
        full = state["is_sent_finished"].all(1, keepdim=True) & (state["early_stopping"] is True)
        self.finished = (full | ~may_improve).repeat_interleave(self.settings.num_beams)
        return may_improve

    def _get_top_k_continuations(self, accumulated_log_probs: Tensor, **state: Any) -> tuple[Tensor, Tensor, Tensor]:
        """The library chooses among each beam's best words, as if they were the whole vocabulary."""
        scores, count = accumulated_log_probs.view(len(self.prompts), -1), state["beams_to_keep"]
        if not self.shortlists or scores.shape[1] < 256 * count:
            return super()._get_top_k_continuations(accumulated_log_probs, **state)
        best, words = largest(scores, count)
        totals, texts, parents = super()._get_top_k_continuations(best.view(state["batch_size"], -1), **state)
        end = state["cur_len"]
        texts[..., end] = words[parents[..., end - state["decoder_prompt_len"]], texts[..., end]]
        return totals, texts, parents
