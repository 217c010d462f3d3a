"""Diverse beam search (Vijayakumar et al. 2018), exact and offline, for any model that has `generate()`.

The groups choose in turn at each step, and a token's score falls by the penalty for each beam of an earlier group
that chose it at this step. Each group keeps its own finished texts, and a finished group penalises nobody. Scores are
summed log-probabilities, with no length penalty.

Shapes: B inputs, G groups, K beams in a group, V words, L tokens so far.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessor, LogitsProcessorList, StoppingCriteriaList
from transformers.generation import (
    EosTokenCriteria,
    GenerateBeamDecoderOnlyOutput,
    GenerateBeamEncoderDecoderOutput,
    LogitNormalization,
)

_DEAD = -1e9  # the stock search's score for a beam that holds no text
_LARGEST_PENALTY = 1e4  # beyond any gap between scores, yet a penalised beam still outranks a dead one


def check_diverse_beam_settings(num_beams: int, num_beam_groups: int, diversity_penalty: float | None) -> None:
    if num_beam_groups < 2:
        raise ValueError(f"diverse beam search needs num_beam_groups of 2 or more, not {num_beam_groups}")
    if num_beams < num_beam_groups or num_beams % num_beam_groups:
        raise ValueError(f"num_beams ({num_beams}) must be divisible by num_beam_groups ({num_beam_groups})")
    if diversity_penalty is None or not diversity_penalty > 0:
        raise ValueError("diversity_penalty must be above 0, or every group finds the same texts")


class DiverseBeamLogitsProcessor(LogitsProcessor):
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
        check_diverse_beam_settings(num_beams, num_beam_groups, diversity_penalty)
        self.groups, self.width = num_beam_groups, num_beams // num_beam_groups
        self.penalty = min(diversity_penalty, _LARGEST_PENALTY)
        end_tokens = torch.as_tensor([] if eos_token_id is None else eos_token_id, dtype=torch.long).flatten()
        self.ends = StoppingCriteriaList([EosTokenCriteria(end_tokens), *(stopping_criteria or [])])
        # As many candidates as the stock search takes, so that both break ties alike.
        self.candidates = max(2, 1 + len(end_tokens)) * self.width
        self._gets_logits = self.width == 1  # from greedy search; beam search hands over log-probabilities
        self._texts: Tensor | None = None  # the last step's candidates, [B, G, candidates, L]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if len(input_ids) % (self.groups * self.width):
            raise ValueError(
                f"the search has {len(input_ids)} rows, which is not {self.groups} groups of {self.width} beams for "
                "each input. Repeat each input once for each group, or pass custom_generate=diverse_beam_search"
            )
        beams = input_ids.unflatten(0, (-1, self.groups, self.width))  # [B, G, K, L]
        running, plain = self._follow(beams) or self._start(beams)
        scores = scores.unflatten(0, beams.shape[:3])  # [B, G, K, V]
        log_probs = scores.log_softmax(-1) if self._gets_logits else scores

        penalised, penalties = scores.clone(), torch.zeros_like(scores[:, 0, 0])  # [B, V]
        totals, choices = [], []
        for group in range(self.groups):
            penalised[:, group] -= penalties[:, None]
            if self.width == 1:
                total, choice = penalised[:, group, 0].max(-1, keepdim=True)
            else:
                joined = (penalised[:, group] + running[:, group, :, None]).flatten(1)
                total, choice = joined.topk(self.candidates)
            chose = (total[:, : self.width] > _DEAD / 2) & ~self._done[:, group, None]
            penalties.scatter_add_(1, choice[:, : self.width] % scores.shape[-1], chose.to(scores.dtype) * self.penalty)
            totals.append(total)
            choices.append(choice)

        self._advance(beams, torch.stack(choices, 1), torch.stack(totals, 1), plain[..., None] + log_probs)
        return penalised.flatten(0, 2)

    def log_probabilities(self, sequences: Tensor) -> Tensor:
        """The unpenalised log-probability of each text that the search just returned."""
        if self._texts is None:
            raise ValueError("no search has run with this processor")
        per_group = len(sequences) // len(self._ended)
        open_texts, open_scores = self._texts.flatten(0, 1).tolist(), self._plain.flatten(0, 1).tolist()
        found = []
        for row, tokens in enumerate(sequences.tolist()):
            group = row // per_group
            known = [*self._ended[group], *zip(open_texts[group], open_scores[group], strict=True)]
            found.append(next((score for text, score in known if tokens[: len(text)] == text), -torch.inf))
        return torch.tensor(found, device=sequences.device)

    def _start(self, beams: Tensor) -> tuple[Tensor, Tensor]:
        self._prompts = beams.clone()
        running = torch.zeros(beams.shape[:3], device=beams.device)
        running[..., 1:] = _DEAD  # all beams of a group begin alike, so only one counts
        self._kept = torch.full_like(running, _DEAD)  # the scores of each group's best finished texts
        self._done = torch.zeros(beams.shape[:2], dtype=torch.bool, device=beams.device)
        self._ended: list[list[tuple[list[int], float]]] = [[] for _ in range(self._done.numel())]
        return running, running.clone()

    def _follow(self, beams: Tensor) -> tuple[Tensor, Tensor] | None:
        """Each beam's penalised and plain score so far, or None if these beams belong to a new search."""
        if self._texts is None or self._done.all() or self._texts[:, :, 0].shape != beams[:, :, 0].shape:
            return None
        same = (beams[:, :, :, None] == self._texts[:, :, None]).all(-1)  # [B, G, K, candidates]
        if not (same.any(-1) | self._done[..., None]).all():
            if not torch.equal(beams[..., : self._prompts.shape[-1]], self._prompts):
                return None
            raise ValueError(
                f"the search mixed the groups, or sampled. Repeat each input {self.groups} times and pass "
                f"num_beams={self.width}, or drop this processor and pass custom_generate=diverse_beam_search"
            )
        candidate = same.int().argmax(-1)
        repeated = (candidate[..., None] == candidate[..., None, :]).tril(-1).any(-1)  # a dead beam's copy of a text
        return self._running.gather(2, candidate) + repeated * _DEAD, self._plain.gather(2, candidate)

    def _advance(self, beams: Tensor, choices: Tensor, totals: Tensor, plain: Tensor) -> None:
        """Does the stock search's bookkeeping for the [B, G, candidates] choices of this step."""
        words = plain.shape[-1]
        parents = beams.take_along_dim((choices // words)[..., None], dim=2)
        texts = torch.cat([parents, (choices % words)[..., None]], dim=-1)
        ended = self.ends(texts.flatten(0, 2), None).view_as(choices)
        self._texts, self._plain, self._running = texts, plain.flatten(2).gather(2, choices), totals + ended * _DEAD

        finished = (ended & (totals > _DEAD / 2) & ~self._done[..., None])[..., : self.width]
        for item, group, place in finished.nonzero().tolist():
            text = texts[item, group, place].tolist(), self._plain[item, group, place].item()
            self._ended[item * self.groups + group].append(text)
        if self.width == 1:
            self._done |= ended[..., 0]
            return
        contenders = torch.cat([self._kept, totals[..., : self.width].where(finished, _DEAD)], dim=-1)
        self._kept = contenders.topk(self.width).values
        # Scores only fall, so a group is finished once no open beam leads the worst text that it keeps.
        self._done |= self._running.amax(-1) <= self._kept[..., -1]


def diverse_beam_search(
    model: Any,
    input_ids: Tensor,
    logits_processor: LogitsProcessorList,
    stopping_criteria: StoppingCriteriaList,
    generation_config: GenerationConfig,
    **model_kwargs: Any,
) -> Any:
    """Pass this as `custom_generate` to any model's `generate()`, with `num_beam_groups` and `diversity_penalty`.

    Returns the `num_return_sequences` best texts of all groups, by unpenalised log-probability. `length_penalty` and
    `early_stopping` do not apply.
    """
    asked = generation_config
    if asked.do_sample:
        raise ValueError("diverse beam search does not sample: pass do_sample=False")
    diverse = DiverseBeamLogitsProcessor(
        asked.num_beams, asked.num_beam_groups, asked.diversity_penalty, asked.eos_token_id, stopping_criteria
    )
    if asked.num_return_sequences > asked.num_beams:
        raise ValueError(f"num_return_sequences ({asked.num_return_sequences}) exceeds num_beams ({asked.num_beams})")

    # `generate()` has made num_beams rows of each input. To a search with one group's beams, each group is an input.
    per_group = copy.copy(asked)
    per_group.num_beams = per_group.num_return_sequences = diverse.width
    per_group.length_penalty, per_group.early_stopping, per_group.return_dict_in_generate = 0.0, False, True
    search = model._sample if diverse.width == 1 else model._beam_search
    # Normalised before the other processors, as in beam search: after them, a banned token would flatter the rest.
    normalisation = [LogitNormalization()] if diverse._gets_logits else []
    diverse._gets_logits = False
    processors = LogitsProcessorList([*normalisation, *logits_processor, diverse])
    output = search(input_ids, processors, stopping_criteria, per_group, **model_kwargs)

    log_probs = diverse.log_probabilities(output.sequences)
    order = log_probs.view(-1, asked.num_beams).argsort(descending=True, stable=True)[:, : asked.num_return_sequences]
    best = (order + torch.arange(0, len(log_probs), asked.num_beams, device=order.device)[:, None]).flatten()
    prompt = input_ids.shape[1]
    sources = _own_rows(output.sequences, prompt, diverse.ends) if diverse.width == 1 else output.beam_indices
    steps = int((sources[best] >= 0).sum(1).max())
    sequences = output.sequences[best, : prompt + steps]
    if not asked.return_dict_in_generate:
        return sequences
    kind = GenerateBeamEncoderDecoderOutput if model.config.is_encoder_decoder else GenerateBeamDecoderOnlyOutput
    ranked = {"sequences": sequences, "sequences_scores": log_probs[best], "beam_indices": sources[best, :steps]}
    return kind(**{**output, **ranked})


def _own_rows(sequences: Tensor, prompt: int, ends: StoppingCriteriaList) -> Tensor:
    """`beam_indices` for a greedy search: each text's own row at every step, and -1 after its end."""
    ended = torch.stack([ends(sequences[:, : length + 1], None) for length in range(prompt, sequences.shape[1])], 1)
    rows = torch.arange(len(sequences), device=sequences.device)[:, None].expand_as(ended)
    return rows.masked_fill(ended.cumsum(1) - ended.long() > 0, -1)
