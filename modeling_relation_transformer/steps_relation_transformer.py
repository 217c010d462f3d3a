"""The relation transformer's decoder, one token at a time.

With one query a row, both halves of an attention are weighted sums of a table's rows, which is `embedding_bag`. On a
CPU it is twice as fast here as the attention routine. It also reads any rows, so no key or value is ever copied: texts
share their image's, beams list their ancestors', and finished rows ask for nothing.

Shapes: B images, R rows, n of them live, K beams, T tokens so far, N regions, D width, H heads.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .steps import Products, Steps

_ROOM = 16  # tokens, by which the tables of the past grow


class _Sums:
    """Weighted sums of a table's rows, for [sums, terms] row numbers."""

    def __init__(self, rows: Tensor) -> None:
        self.rows, self.starts = rows.flatten(), torch.arange(0, rows.numel(), rows.shape[1], device=rows.device)

    def __call__(self, table: Tensor, weights: Tensor) -> Tensor:
        return torch.embedding_bag(table, self.rows, self.starts, per_sample_weights=weights.flatten())[0]


@dataclass(frozen=True)
class _Reading:
    """Where the live rows find their keys and values, in every layer."""

    keys: _Sums  # [n * H, D / H] rows of a table that has a column for each place
    values: _Sums  # [n * H, places]
    columns: Tensor | None = None  # [n * H, places] of the keys' table, if not all
    hidden: Tensor | None = None  # [n * H, places]

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        scores = self.keys(keys, queries.to(keys.dtype))
        if self.columns is not None:
            scores = scores.gather(1, self.columns)
        if self.hidden is not None:
            scores.masked_fill_(self.hidden, torch.finfo(scores.dtype).min)
        return self.values(values, scores.softmax(-1, dtype=values.dtype)).view_as(queries).to(queries.dtype)


class _Past:
    """One layer's keys, [R / K * D, room * K], and values, [room * R * H, D / H]. `shape` is R / K, K and D."""

    def __init__(self, shape: tuple[int, int, int], like_values: Tensor) -> None:
        self.shape, self.keys, self.values = shape, like_values.new_empty(shape[0] * shape[2], 0), like_values[:0]
        self.places: list[tuple[Tensor, Tensor]] = []  # of each token's keys and values, in `shape`

    def add(self, token: int, keys: Tensor, values: Tensor, rows: tuple[Tensor, Tensor] | None) -> None:
        """`rows` are the search and the beam of each live row, or None if all are live."""
        if token == len(self.places):
            searches, beams, width = self.shape
            self.keys = F.pad(self.keys, (0, _ROOM * beams))
            self.values = F.pad(self.values, (0, 0, 0, _ROOM * math.prod(self.shape) // self.values.shape[1]))
            by_token = self.keys.view(searches, width, -1, beams).permute(2, 0, 3, 1), self.values.view(-1, *self.shape)
            self.places = list(zip(*by_token, strict=True))
        for place, new in zip(self.places[token], (keys, values), strict=True):
            if rows is None:
                place.copy_(new.view(self.shape))
            else:
                place[rows] = new.to(place.dtype)


class _Layer:
    """A decoder layer as plain functions. At one token a row, calling modules would cost a tenth of the time."""

    def __init__(self, layer: Any, name: str, regions: Tensor, dtype: torch.dtype, products: Products) -> None:
        own, cross, feed = layer.self_attention, layer.cross_attention, layer.feed_forward
        size = regions.shape[-1] // own.heads
        self.scale = size**-0.5
        self.fused = products(name, *((linear.weight, linear.bias) for linear in (own.query, own.key, own.value)))
        self.from_text, self.query, self.from_regions, self.widen, self.narrow = (
            linear.forward for linear in (own.output, cross.query, cross.output, feed.widen, feed.narrow)
        )
        self.norms = [
            partial(
                torch.layer_norm,
                normalized_shape=norm.normalized_shape,
                weight=norm.weight,
                bias=norm.bias,
                eps=norm.eps,
            )
            for norm in (layer.self_attention_norm, layer.cross_attention_norm, layer.feed_forward_norm)
        ]
        self.keys = cross.key(regions).mul_(self.scale).to(dtype).mT.flatten(0, 1).contiguous()  # [B * D, N]
        self.values = cross.value(regions).to(dtype).reshape(-1, size)  # [B * N * H, D / H]


class RelationTransformerSteps(Steps):
    def __init__(self, model: Any, inputs: Mapping[str, Any], beams: int, products: Products) -> None:
        self.decoder, self.head, self.beams = model.decoder, model.lm_head, beams
        regions, mask = inputs["encoder_outputs"].last_hidden_state, inputs.get("region_mask")
        self.rows_per_image = beams * math.gcd(
            *(_repeats(tensor[::beams]) for tensor in (regions, mask) if tensor is not None)
        )
        self.padding = None if mask is None or mask.all() else mask[:: self.rows_per_image] == 0
        # A CPU waits for memory here, and half precision rounds far less than the linear layers then do.
        halved = regions.device.type == "cpu" and model.inference_precision in ("bf16", "int8")
        dtype, images = torch.float16 if halved else regions.dtype, regions[:: self.rows_per_image].contiguous()
        self.layers = [
            _Layer(layer, f"layer {index}", images, dtype, products) for index, layer in enumerate(self.decoder.layers)
        ]
        self.pasts = [_Past((len(regions) // beams, beams, regions.shape[2]), layer.values) for layer in self.layers]
        self.shape, self.heads = regions.shape, model.config.num_attention_heads
        self.rows = torch.arange(len(regions), device=regions.device)  # by their first numbers, as the tables know them
        self.ancestors = self.rows.new_empty(len(regions), 0)  # the row that wrote each token, [R, T]
        self.of_regions = self._of_regions(self.rows)

    def logits(self, texts: Tensor, live: Tensor | None) -> Tensor:
        token = texts.shape[1] - 1
        self.ancestors = torch.cat([self.ancestors, self.rows[:, None]], 1)
        tokens, ancestors = (tensor if live is None else tensor[live] for tensor in (texts[:, -1:], self.ancestors))
        rows, of_text = ancestors[:, -1], self._of_text(ancestors)
        if len(rows) * self.heads != len(self.of_regions.keys.starts):  # rows only ever leave
            self.of_regions = self._of_regions(rows)
        some = None if len(rows) == self.shape[0] else (rows // self.beams, rows % self.beams)

        states = self.decoder.embed(tokens, torch.full_like(tokens[:1], token))[:, 0]
        for layer, past in zip(self.layers, self.pasts, strict=True):
            queries, keys, values = layer.fused(layer.norms[0](states)).chunk(3, -1)
            past.add(token, keys.mul_(layer.scale), values, some)
            states += layer.from_text(of_text.attend(queries, past.keys, past.values))
            queries = layer.query(layer.norms[1](states))
            states += layer.from_regions(self.of_regions.attend(queries, layer.keys, layer.values))
            states += layer.narrow(layer.widen(layer.norms[2](states)).relu_())
        return self.head(self.decoder.norm(states))

    def reorder(self, parents: Tensor) -> None:
        self.ancestors = self.ancestors[parents]

    def keep(self, images: Tensor, rows: Tensor) -> None:
        self.rows, self.ancestors = self.rows[rows], self.ancestors[rows]

    def _of_regions(self, rows: Tensor) -> _Reading:
        images, count = rows // self.rows_per_image, self.shape[1]
        hidden = None if self.padding is None else self.padding[images].repeat_interleave(self.heads, 0)
        places = images[:, None] * count + torch.arange(count, device=rows.device)
        return _Reading(self._key_rows(images), self._value_rows(places), hidden=hidden)

    def _of_text(self, ancestors: Tensor) -> _Reading:
        tokens = torch.arange(ancestors.shape[1], device=ancestors.device)
        columns = (tokens * self.beams + ancestors % self.beams).repeat_interleave(self.heads, 0)
        keys = self._key_rows(ancestors[:, -1] // self.beams)
        return _Reading(keys, self._value_rows(tokens * self.shape[0] + ancestors), columns)

    def _key_rows(self, owners: Tensor) -> _Sums:
        own = torch.arange(self.shape[2], device=owners.device)
        return _Sums((owners[:, None] * len(own) + own).view(len(owners) * self.heads, -1))

    def _value_rows(self, places: Tensor) -> _Sums:
        heads = torch.arange(self.heads, device=places.device)[:, None]
        return _Sums((places[:, None] * self.heads + heads).flatten(0, 1))


def _repeats(rows: Tensor) -> int:
    """How many times in a row `generate()`, or its caller, has repeated each image."""
    changes = (rows[1:] != rows[:-1]).flatten(1).any(1).nonzero()[:, 0] + 1
    return math.gcd(len(rows), *changes.tolist())
