"""Greedy search in which a row leaves the batch when its text ends.

`generate()` keeps computing every row until the longest text ends, and paragraphs differ threefold in length.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import Cache, DynamicLayer, GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from modeling_relation_transformer.group_search import CACHE

FAMILIES = ("idefics3", "smolvlm")
"""Those whose only state for a row is its cache and its mask. Others keep positions or images elsewhere."""
_OF_THE_IMAGES = ("pixel_values", "pixel_attention_mask", "mm_encoder_outputs")
_ROOM = 64  # tokens


class _RoomyLayer(DynamicLayer):
    """Writes each token into spare room. The library's layer copies all its keys and values at every step."""

    _stores: list[Tensor]

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        new, used = (key_states, value_states), self.get_seq_length()
        length = used + key_states.shape[2]
        if not self.is_initialized:
            self.lazy_initialization(*new)
            self._stores = [states[:, :, :0] for states in new]
        if length > self._stores[0].shape[2]:
            self._stores = [pad(store[:, :, :used], (0, 0, 0, length - used + _ROOM)) for store in self._stores]
        for store, states in zip(self._stores, new, strict=True):
            store[:, :, used:length] = states
        self.keys, self.values = (store[:, :, :length] for store in self._stores)
        return self.keys, self.values

    def batch_select_indices(self, indices: Tensor) -> None:
        length, self._stores = self.get_seq_length(), [store[indices] for store in self._stores]
        self.keys, self.values = (store[:, :, :length] for store in self._stores)


class ReadPrompts:
    """Keeps what the model made of one batch of prompts, so that several searches read them only once."""

    _layers: list[tuple[Tensor, Tensor]] | None = None

    def read(self, model: Any, cache: Cache, **inputs: Any) -> Tensor:
        """Fills an empty cache, and gives the scores of each row's first token."""
        if self._layers is None:
            self._scores = _next_scores(model, cache, **inputs)
            self._layers = [(layer.keys, layer.values) for layer in cache.layers]  # later tokens go behind these
        else:
            for index, (keys, values) in enumerate(self._layers):
                cache.update(keys, values, index)
        return self._scores


def _next_scores(model: Any, cache: Cache, **inputs: Any) -> Tensor:
    return model(**inputs, **{CACHE: cache}, logits_to_keep=1).logits[:, -1].float()


def search_live_rows(
    model: Any,
    input_ids: Tensor,
    logits_processor: LogitsProcessorList,
    stopping_criteria: StoppingCriteriaList,
    generation_config: GenerationConfig,
    prompts: ReadPrompts | None = None,
    **model_kwargs: Any,
) -> Tensor:
    """Pass it as `custom_generate`. The logits processors still see every row, a finished one with its last scores."""
    mask = model_kwargs.get("attention_mask")
    mask = torch.ones_like(input_ids) if mask is None else mask
    inputs = {name: model_kwargs[name] for name in _OF_THE_IMAGES if name in model_kwargs}
    inputs |= {"input_ids": input_ids, "position_ids": (mask.cumsum(1) - 1).clamp(min=0)}
    cache, live = Cache(layer_class_to_replicate=_RoomyLayer), torch.arange(len(input_ids), device=input_ids.device)
    scores = torch.zeros(len(input_ids), model.config.get_text_config().vocab_size, device=input_ids.device)
    read: Callable[..., Tensor] = (prompts or ReadPrompts()).read
    while len(live):
        scores[live], read = read(model, cache, **inputs, attention_mask=mask), _next_scores
        tokens = torch.full_like(input_ids[:, :1], generation_config.pad_token_id or 0)
        tokens[live] = logits_processor(input_ids, scores.clone())[live].argmax(1, keepdim=True)
        input_ids = torch.cat([input_ids, tokens], 1)
        if not (going_on := ~stopping_criteria(input_ids, scores)[live]).all():
            cache.batch_select_indices(going_on)
            live, mask = live[going_on], mask[going_on]
        inputs = {"input_ids": tokens[live], "position_ids": mask.sum(1, keepdim=True)}
        mask = pad(mask, (0, 1), value=1)
    return input_ids
