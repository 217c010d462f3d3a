"""The context LSTM's decoder, one token at a time.

Attention and most of the cell read only the last state, so rows that go on from one state share that work: beams
mostly do. Rows that also read the same token share all of the step.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from .context_pointer import add_copies
from .steps import Products, Steps

_CACHED_VALUES = 1 << 18  # as many as stay in a CPU's cache from one pass to the next


class ContextLSTMSteps(Steps):
    def __init__(self, model: Any, inputs: Mapping[str, Any], beams: int, products: Products) -> None:
        self.model, self.encoded = model, inputs["encoder_outputs"]
        first = self.encoded.last_hidden_state
        self.rows_per_image = len(first) // len(self.encoded.image.keys)
        self.hidden, self.cell = first[:: self.rows_per_image].unbind(1)
        self.images = torch.arange(len(self.hidden), device=first.device)  # of each state, in rising order
        self.states = self.images.repeat_interleave(self.rows_per_image)  # of each row

    def logits(self, texts: Tensor, live: Tensor | None) -> Tensor:
        model, words = self.model, self.model.config.vocab_size
        rows = torch.arange(len(texts), device=texts.device) if live is None else live
        # The new states: one for each pair of a state and a token.
        pairs, states = (self.states[rows] * words + texts[rows, -1]).unique(return_inverse=True)
        parents, parent = (pairs // words).unique_consecutive(return_inverse=True)
        from_state = self._from_state(self.hidden[parents], self.images[parents])[parent]
        self.images, self.states = self.images[pairs // words], self.states.index_copy(0, rows, states)

        read, pointer = model.encoder.embedding(pairs % words), model.encoder.pointer
        source = None if pointer is None else self.encoded.copyable and self.encoded.copyable.select(self.images)
        if source is not None:
            cues, origin = pointer.matches(source, texts[rows.new_empty(len(pairs)).scatter_(0, states, rows)], 1)
            read = read + (origin @ source.states)[:, 0]
        gates = model.decoder.from_word(read) + from_state
        self.hidden, self.cell = model.decoder.advance(gates, self.cell[pairs // words])

        # Putting logits in order takes a pass over the vocabulary, which only repeated states repay.
        order, repeated = (slice(None), True) if len(pairs) < len(rows) else (states, False)
        logits = model.lm_head(self.hidden[order])
        if source is not None:
            scores = pointer.scores(source, self.hidden[:, None], cues)[order, 0] + model.config.copy_bias
            logits = add_copies(logits, scores, source.ids[order])
        return logits.index_select(0, states) if repeated else logits

    def reorder(self, parents: Tensor) -> None:
        self.states = self.states[parents]

    def keep(self, images: Tensor, rows: Tensor) -> None:
        self.states = self.states[rows]

    def _from_state(self, hidden: Tensor, images: Tensor) -> Tensor:
        decoder, encoded = self.model.decoder, self.encoded
        place = torch.arange(len(images), device=images.device) - torch.searchsorted(images, images)
        rows_per_image = int(place.max()) + 1
        read = [
            replace(memory, slots=images * rows_per_image + place, rows_per_image=rows_per_image).read(
                _weights(attention, memory, hidden, images)
            )
            for attention, memory in [
                (decoder.image_attention, encoded.image),
                (decoder.context_attention, encoded.context),
            ]
        ]
        return decoder.from_state(torch.cat([decoder.gate(hidden).sigmoid() * torch.cat(read, -1), hidden], -1))


def _weights(attention: Any, memory: Any, hidden: Tensor, images: Tensor) -> Tensor:
    """relu(key + query) is max(key, -query) + query, and the softmax cancels what the last term adds to a score."""
    floors = -attention.query(hidden)[:, None].to(memory.keys.dtype)
    rows = max(1, _CACHED_VALUES // memory.keys[0].numel()) if hidden.device.type == "cpu" else len(hidden)
    parts = zip(images.split(rows), floors.split(rows), strict=True)
    scores = torch.cat([attention.score(memory.keys.index_select(0, some).clamp_min_(floor)) for some, floor in parts])
    if memory.padding is not None:
        scores = scores.masked_fill(memory.padding[images, :, None], -torch.inf)
    return scores[..., 0].softmax(-1)
