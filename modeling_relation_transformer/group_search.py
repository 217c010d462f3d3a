"""Diverse beam search (Vijayakumar et al. 2018), as a logits processor inside the stock greedy or beam search.

The groups choose in turn at each step, and a token's score falls by the penalty for each beam of an earlier group
that chose it at this step. Each group keeps its own finished texts, and a finished group penalises nobody.

Shapes: B inputs, G groups, K beams in a group, V words, L tokens so far.
"""

import copy
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, GenerationMixin, LogitsProcessor, StoppingCriteriaList, generation

CACHE = "cache" if "cache" in generation.GenerateDecoderOnlyOutput.__annotations__ else "past_key_values"  # before 5.25
_DEAD = -1e9  # the stock search's score for a beam that holds no text
_LARGEST_PENALTY = 1e4  # beyond any gap between scores, yet a penalised beam still outranks a dead one
_KEPT_SETTINGS = ("eos_token_id", "pad_token_id", "decoder_start_token_id", "output_scores", "output_logits")
_BUILT_IN = (generation.EosTokenCriteria, generation.MaxLengthCriteria)


class GroupPenalty(LogitsProcessor):
    """Works out which tokens the earlier groups are about to choose, and lowers them for the later groups."""

    gets_logits = False  # and not log-probabilities

    def __init__(self, beams: int, groups: int, penalty: float | None, eos_token_id: Any, criteria: Any) -> None:
        if groups < 2:
            raise ValueError(f"diverse beam search needs num_beam_groups of 2 or more, not {groups}")
        if beams < groups or beams % groups:
            raise ValueError(f"num_beams ({beams}) must be divisible by num_beam_groups ({groups})")
        if penalty is None or not penalty > 0:
            raise ValueError("diversity_penalty must be above 0, or every group finds the same texts")
        self.groups, self.width, self.penalty = groups, beams // groups, min(penalty, _LARGEST_PENALTY)
        end_tokens = torch.as_tensor([] if eos_token_id is None else eos_token_id, dtype=torch.long).flatten()
        self.ends = StoppingCriteriaList([generation.EosTokenCriteria(end_tokens), *(criteria or [])])
        # As many candidates as the stock search takes, so that both break ties alike.
        self.candidates = max(2, 1 + len(end_tokens)) * self.width
        self._texts: Any = None  # the last step's candidates, [B, G, candidates, L]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        beams = input_ids.unflatten(0, (-1, self.groups, self.width))  # [B, G, K, L]
        running, plain = self._start(beams) if self._texts is None else self._follow(beams)
        scores = scores.unflatten(0, beams.shape[:3])  # [B, G, K, V]
        log_probs = scores.log_softmax(-1) if self.gets_logits else scores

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
        per_group = len(sequences) // len(self._ended)
        open_texts, open_scores = self._texts.flatten(0, 1).tolist(), self._plain.flatten(0, 1).tolist()
        found = []
        for row, tokens in enumerate(sequences.tolist()):
            group = row // per_group
            known = [*self._ended[group], *zip(open_texts[group], open_scores[group], strict=True)]
            found.append(next((score for text, score in known if tokens[: len(text)] == text), -torch.inf))
        return torch.tensor(found, device=sequences.device)

    def _start(self, beams: Tensor) -> tuple[Tensor, Tensor]:
        running = torch.zeros(beams.shape[:3], device=beams.device)
        running[..., 1:] = _DEAD  # all beams of a group begin alike, so only one counts
        self._kept = torch.full_like(running, _DEAD)  # the scores of each group's best finished texts
        self._done = torch.zeros(beams.shape[:2], dtype=torch.bool, device=beams.device)
        self._ended: list[list[tuple[list[int], float]]] = [[] for _ in range(self._done.numel())]
        return running, running.clone()

    def _follow(self, beams: Tensor) -> tuple[Tensor, Tensor]:
        """Each beam's penalised and plain score so far."""
        same = (beams[:, :, :, None] == self._texts[:, :, None]).all(-1)  # [B, G, K, candidates]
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


def search_in_groups(
    model: Any,
    input_ids: Tensor,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: GenerationConfig,
    **inputs: Any,
) -> Any:
    """A `custom_generate` that calls the stock `generate()` with each group as an input, and ranks all their texts."""
    asked, beams, prompt = generation_config, generation_config.num_beams, input_ids.shape[1]
    groups = GroupPenalty(
        beams, asked.num_beam_groups or 1, asked.diversity_penalty, asked.eos_token_id, stopping_criteria
    )
    if asked.do_sample:
        raise ValueError("diverse beam search does not sample: pass do_sample=False")
    width, search = groups.width, copy.copy(model)
    search.generation_config = GenerationConfig()  # the model's own settings are among the processors already
    inputs["decoder_input_ids" if model.config.is_encoder_decoder else "input_ids"] = input_ids
    if inputs.get(CACHE) is not None and not inputs[CACHE].get_seq_length():
        del inputs[CACHE]
    output = GenerationMixin.generate(
        search,
        # Normalised first, as in beam search: after the other processors, a banned token would flatter the rest.
        logits_processor=[*([generation.LogitNormalization()] if width == 1 else []), *logits_processor, groups],
        stopping_criteria=[criterion for criterion in stopping_criteria if type(criterion) not in _BUILT_IN],
        max_new_tokens=stopping_criteria.max_length - prompt,
        return_dict_in_generate=True,
        **{"num_beams": width, "num_return_sequences": width, "length_penalty": 0.0} if width > 1 else {},
        **{name: getattr(asked, name) for name in _KEPT_SETTINGS} | _every(width, inputs),
    )

    log_probs = groups.log_probabilities(output.sequences)
    order = log_probs.view(-1, beams).argsort(descending=True, stable=True)[:, : asked.num_return_sequences]
    best = (order + torch.arange(0, len(log_probs), beams, device=order.device)[:, None]).flatten()
    sources = _own_rows(output.sequences, prompt, groups.ends) if width == 1 else output.beam_indices
    steps = int((sources[best] >= 0).sum(1).max())
    sequences = output.sequences[best, : prompt + steps]
    ranked = {"sequences": sequences, "sequences_scores": log_probs[best], "beam_indices": sources[best, :steps]}
    kinds = (generation.GenerateBeamDecoderOnlyOutput, generation.GenerateBeamEncoderDecoderOutput)
    return (
        kinds[model.config.is_encoder_decoder](**{**output, **ranked}) if asked.return_dict_in_generate else sequences
    )


def _every(step: int, value: Any, name: str = "") -> Any:
    """Every so many rows of each tensor, since the outer `generate()` has repeated them for all beams."""
    if isinstance(value, dict):
        return type(value)(**{key: _every(step, part, key) for key, part in value.items()})
    if name == "position_ids" and value is not None:  # which may have axes ahead of the rows
        return value[..., ::step, :]
    return value[::step] if isinstance(value, Tensor) else value


def _own_rows(sequences: Tensor, prompt: int, ends: StoppingCriteriaList) -> Tensor:
    """`beam_indices` for a greedy search: each text's own row at every step, and -1 after its end."""
    ended = torch.stack([ends(sequences[:, : length + 1], None) for length in range(prompt, sequences.shape[1])], 1)
    rows = torch.arange(len(sequences), device=sequences.device)[:, None].expand_as(ended)
    return rows.masked_fill(ended.cumsum(1) - ended.long() > 0, -1)
