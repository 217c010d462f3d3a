"""The relation transformer's decoder, one token at a time.

The rows of an image share its keys and values. Beams never copy their pasts either: those of one search lie in one
memory, and a mask tells each beam which entries are its ancestors'.

Shapes: R rows, K beams, T tokens so far, N regions, D width, H heads.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .steps import Products, Steps

_HIDDEN = -1e4
_ROOM = 32  # tokens, by which the memory of the past grows


class RelationTransformerSteps(Steps):
    def __init__(self, model: Any, inputs: Mapping[str, Any], beams: int, products: Products) -> None:
        self.decoder, self.head, self.beams = model.decoder, model.lm_head, beams
        self.heads = model.config.num_attention_heads
        regions, mask = inputs["encoder_outputs"].last_hidden_state, inputs.get("region_mask")
        self.seats = beams * math.gcd(*(_repeats(one[::beams]) for one in (regions, mask) if one is not None))
        self.layers = [
            _Layer(layer, f"layer {index}", regions[:: self.seats].contiguous(), self.heads, products)
            for index, layer in enumerate(self.decoder.layers)
        ]
        self.padding = None  # [images, 1, 1, N]
        if mask is not None and not mask.all():
            self.padding = ((mask[:: self.seats, None, None] == 0) * _HIDDEN).to(regions.dtype)
        self.ancestry = regions.new_empty(len(regions), 0)  # [R, T * K]
        own = torch.eye(beams, dtype=regions.dtype, device=regions.device).repeat(len(regions) // beams, 1)
        self.newest = (1 - own) * _HIDDEN

    def logits(self, texts: Tensor, live: Tensor | None) -> Tensor:
        rows, past = len(texts), texts.shape[1] - 1
        ancestry = None
        if self.beams > 1:
            self.ancestry = torch.cat([self.ancestry, self.newest[:rows]], 1)
            ancestry = self.ancestry.view(-1, 1, self.beams, self.ancestry.shape[1])

        def seated(values: Tensor, seats: int, parts: int) -> Tensor:
            """[parts, R / seats, H, seats, D / H], with zeros for the rows that are left out."""
            if live is not None:
                values = values.new_zeros(rows, values.shape[1]).index_copy_(0, live, values)
            return values.view(rows // seats, seats, parts, self.heads, -1).permute(2, 0, 3, 1, 4)

        def attend(queries: Tensor, memory: Tensor, bias: Tensor | None) -> Tensor:
            mixed = F.scaled_dot_product_attention(queries, *memory, bias).transpose(1, 2).reshape(rows, -1)
            return mixed if live is None else mixed.index_select(0, live)

        tokens = texts[:, -1:] if live is None else texts[live, -1:]
        states = self.decoder.embed(tokens, torch.full_like(tokens[:1], past))[:, 0]
        for layer in self.layers:
            own = layer.own
            projected = seated(layer.fused(own.self_attention_norm(states)), self.beams, 3)
            memory = layer.remember(projected[1:], past)
            states = states + own.self_attention.output(attend(projected[0], memory, ancestry))
            queries = seated(own.cross_attention.query(own.cross_attention_norm(states)), self.seats, 1)[0]
            states = states + own.cross_attention.output(attend(queries, layer.regions, self.padding))
            states = states + own.feed_forward.narrow(own.feed_forward.widen(own.feed_forward_norm(states)).relu_())
        return self.head(self.decoder.norm(states))

    def reorder(self, parents: Tensor) -> None:
        self.ancestry = self.ancestry.index_select(0, parents)

    def keep(self, images: Tensor, rows: Tensor) -> None:
        self.ancestry, self.padding = self.ancestry[rows], None if self.padding is None else self.padding[images]
        searches = rows[:: self.beams] // self.beams
        for layer in self.layers:
            layer.regions, layer.past = layer.regions.index_select(1, images), layer.past.index_select(1, searches)


class _Layer:
    past: Tensor  # keys and values, [2, R / K, H, room * K, D / H]

    def __init__(self, own: Any, name: str, regions: Tensor, heads: int, products: Products) -> None:
        parts = own.self_attention.query, own.self_attention.key, own.self_attention.value
        self.own = own
        self.fused = products(name, torch.cat([one.weight for one in parts]), torch.cat([one.bias for one in parts]))
        projected = (one(regions) for one in (own.cross_attention.key, own.cross_attention.value))
        self.regions = torch.stack([one.unflatten(-1, (heads, -1)).transpose(1, 2) for one in projected])

    def remember(self, new: Tensor, tokens: int) -> Tensor:
        """All keys and values so far, once the `new` ones have joined those of the earlier `tokens`."""
        beams = new.shape[3]
        start = tokens * beams
        if tokens % _ROOM == 0:
            larger = new.new_empty(*new.shape[:3], start + _ROOM * beams, new.shape[4])
            if tokens:
                larger[:, :, :, :start] = self.past
            self.past = larger
        self.past[:, :, :, start : start + beams] = new
        return self.past[:, :, :, : start + beams]


def _repeats(rows: Tensor) -> int:
    """How many times in a row `generate()`, or its caller, has repeated each image."""
    changes = (rows[1:] != rows[:-1]).flatten(1).any(1).nonzero()[:, 0] + 1
    return math.gcd(len(rows), *changes.tolist())
