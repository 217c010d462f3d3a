"""The fast path's search: the greedy, sampling and beam loops of `transformers`, run over a model's `Steps`.

Every setting, logits processor and stopping criterion keeps its meaning, and sees every row. Finished rows are only
left out of the model's work: they get made-up scores, which the loops ignore. This is the one module that uses private
methods of `generate()`.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    GenerationConfig,
    GenerationMixin,
    LogitsProcessorList,
    PreTrainedConfig,
    StoppingCriteriaList,
    TopPLogitsWarper,
)
from transformers.modeling_outputs import Seq2SeqLMOutput

from .configuration_relation_transformer import RelationTransformerConfig
from .generation import ImageTextModel
from .group_search import CACHE, GroupPenalty
from .modeling_relation_transformer import RelationTransformerForConditionalGeneration
from .packed_weights import PackedWeights
from .shortlists import NucleusWarper, largest
from .steps import Steps
from .steps_context_lstm import ContextLSTMSteps
from .steps_oscar import OscarSteps
from .steps_relation_transformer import RelationTransformerSteps

_STEPS: dict[str, type[Steps]] = {
    "relation_transformer": RelationTransformerSteps,
    "context_lstm": ContextLSTMSteps,
    "oscar": OscarSteps,
}
_KNOWN_MODULES = ("torch.nn.modules.", "transformers.", f"{__package__}.")
_UNLIKELY = -30.0
_DROP_SHARE = 0.25  # the share of the images that must be finished before they are dropped from the batch


def fast_copy(model: Any, packed: PackedWeights) -> Any:
    """A copy of the model for one call of `generate()`, with packed linear layers and the fast loops."""
    copy = packed.copy_of(model, _with_fast_loops(model.__class__))
    vars(copy).update(_packed=packed, _is_standard=_is_standard(model))
    return copy


def try_fast_search() -> None:
    """Raises an error unless a tiny model gets the plain path's tokens from the fast loops, without its `forward`."""
    for name in ("_prefill", "_get_logits_processor", "_check_early_stop_heuristic", "_get_top_k_continuations"):
        getattr(GenerationMixin, name)  # the trial below would pass without these
    sizes = {"feature_size": 8, "hidden_size": 8, "intermediate_size": 8, "encoder_layers": 1, "decoder_layers": 1}
    with torch.random.fork_rng([]), torch.device("cpu"), torch.autocast("cpu", enabled=False):
        torch.default_generator.manual_seed(0)
        config = RelationTransformerConfig(vocab_size=1024, num_attention_heads=2, max_text_length=4, **sizes)
        model = RelationTransformerForConditionalGeneration(config).float().eval()
        inputs = {"region_features": torch.randn(2, 3, 8), "boxes": torch.rand(2, 3, 4)}
        fast = fast_copy(model, PackedWeights("fp32"))
        fast.decoder.forward = _refuse  # which only the plain path calls
        for beams in (1, 2):
            if not torch.equal(*(each.generate(**inputs, num_beams=beams) for each in (model, fast))):
                raise RuntimeError("the fast loops wrote other tokens than the plain ones")
        # A beam with another's history seldom changes so short a text, but it does change the scores.
        scored = {"num_beams": 4, "num_return_sequences": 4, "output_scores": True, "return_dict_in_generate": True}
        plain, quick = (each.generate(**inputs, **scored).sequences_scores for each in (model, fast))
        if not torch.allclose(plain, quick, rtol=0, atol=1e-4):
            raise RuntimeError("the fast loops gave the beams other scores than the plain ones")


def _refuse(*arguments: Any, **options: Any) -> None:
    raise RuntimeError("generate() did not take the fast loops")


@cache
def _with_fast_loops(kind: type) -> type:
    return type(kind.__name__, (kind, _FastLoops), {"__module__": kind.__module__})


def _is_standard(model: nn.Module) -> bool:
    """Whether the model has no dropout, hook, adapter or `forward` of a subclass, all of which `Steps` would skip."""
    return not any(
        module.training
        or module._forward_hooks
        or module._forward_pre_hooks
        or "forward" in vars(module)
        or not type(module).__module__.startswith(_KNOWN_MODULES)
        for module in model.modules()
    )


class _FastLoops(ImageTextModel):
    """Hands the loops of `generate()` to a `Search`, unless a call needs something that only `forward` does."""

    def _for_one_call(self) -> Any:
        return self

    def _sample(self, input_ids: Tensor, **options: Any) -> Any:
        search = self._search(input_ids, options)
        return search.sample(**options) if search else super()._sample(input_ids, **options)

    def _beam_search(self, input_ids: Tensor, **options: Any) -> Any:
        search = self._search(input_ids, options)
        return search.beam_search(**options) if search else super()._beam_search(input_ids, **options)

    def _get_logits_processor(self, *arguments: Any, **options: Any) -> LogitsProcessorList:
        return LogitsProcessorList(
            NucleusWarper(given.top_p, given.filter_value, given.min_tokens_to_keep)
            if type(given) is TopPLogitsWarper
            else given
            for given in super()._get_logits_processor(*arguments, **options)
        )

    def _search(self, prompts: Tensor, options: dict[str, Any]) -> "Search | None":
        settings = options["generation_config"]
        mask, encoded = options.get("decoder_attention_mask"), options.get("encoder_outputs")
        fast = (
            self._is_standard
            and options.get("use_cache")
            and not (settings.output_attentions or settings.output_hidden_states)
            and not (settings.is_assistant or getattr(options.get(CACHE), "_is_user_defined", False))
            and options.get("image_index") is None
            and (mask is None or mask.all())
            and encoded is not None
            and len(encoded.last_hidden_state) == len(prompts)
            and all(value.device == self.device for value in (prompts, *options.values()) if isinstance(value, Tensor))
        )
        if not fast:
            return None
        steps = _STEPS[self.config.model_type](self, options, settings.num_beams, self._packed.product)
        return Search(self.config, steps, prompts, settings)


class _Watched(StoppingCriteriaList):
    """Stopping criteria that also mark the rows that they end."""

    def __init__(self, criteria: StoppingCriteriaList, finished: Tensor) -> None:
        super().__init__(criteria)
        self.finished = finished

    def __call__(self, *arguments: Any, **options: Any) -> Tensor:
        ended = super().__call__(*arguments, **options)
        self.finished |= ended
        return ended


class Search(GenerationMixin):
    """Stands in for the model in one loop. It holds all the state of a search, so threads can share a model."""

    def __init__(self, config: PreTrainedConfig, steps: Steps, prompts: Tensor, settings: GenerationConfig) -> None:
        self.config, self.steps, self.prompts, self.settings = config, steps, prompts, settings
        self.finished = torch.zeros(len(prompts), dtype=torch.bool, device=prompts.device)
        self.rows = torch.arange(len(prompts), device=prompts.device)  # those that `steps` still holds
        returns_scores = settings.return_dict_in_generate and (settings.output_scores or settings.output_logits)
        # On an accelerator, picking rows costs more than computing them.
        self.skips = prompts.device.type == "cpu" and not returns_scores
        self.shortlists = False

    def sample(self, stopping_criteria: StoppingCriteriaList, **options: Any) -> Any:
        # Without an end token, a finished row is not padded, but goes on.
        if any(hasattr(criterion, "eos_token_id") for criterion in stopping_criteria):
            stopping_criteria = _Watched(stopping_criteria, self.finished)
        return self._sample(self.prompts, stopping_criteria=stopping_criteria, **options | {CACHE: None})

    def beam_search(self, **options: Any) -> Any:
        # Diverse beam search predicts the choices, down to how the library breaks ties.
        diverse = any(isinstance(processor, GroupPenalty) for processor in options["logits_processor"])
        self.shortlists = self.prompts.device.type == "cpu" and not (diverse or self.settings.do_sample)
        return self._beam_search(self.prompts, **options | {CACHE: self.steps})  # None might not be reordered

    @torch.inference_mode()  # the loops copy the logits, so processors get ordinary tensors
    def __call__(self, texts: Tensor, return_dict: bool = True) -> Seq2SeqLMOutput:
        if not (self.skips and self.finished.any()):
            return Seq2SeqLMOutput(logits=self.steps.logits(texts, None)[:, None])
        logits = torch.full((len(texts), self.config.vocab_size), _UNLIKELY, device=texts.device)
        logits[:, 0] = 0  # a sharp peak, which top-p finds at once
        if not self.finished.all():
            self._drop_finished_images()
            live = (~self.finished[self.rows]).nonzero()[:, 0]
            found = self.steps.logits(texts[self.rows], live if len(live) < len(self.rows) else None)
            logits.index_copy_(0, self.rows[live], found.to(logits.dtype))
        return Seq2SeqLMOutput(logits=logits[:, None])

    def _drop_finished_images(self) -> None:
        done = self.finished[self.rows].view(-1, self.steps.rows_per_image).all(1)
        if done.sum() >= _DROP_SHARE * len(done):
            rows = (~done).repeat_interleave(self.steps.rows_per_image).nonzero()[:, 0]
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

    def _reorder_cache(self, steps: Steps, parents: Tensor) -> Steps:
        moves = (parents - torch.arange(len(parents), device=parents.device))[self.rows]
        steps.reorder(torch.arange(len(moves), device=moves.device) + moves)
        return steps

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
        if "vocab_size" in state:  # later releases take it from the scores
            state["vocab_size"] = count
        totals, texts, parents = super()._get_top_k_continuations(best.view(state["batch_size"], -1), **state)
        end = state["cur_len"]
        texts[..., end] = words[parents[..., end - state["decoder_prompt_len"]], texts[..., end]]
        return totals, texts, parents
