"""OSCAR's one BERT, run in two passes: over the source (tags, context and regions), and over the text.

The source does not attend to the text, so its keys and values are made once. Together the passes equal one pass under
the paper's mask. The weights have BERT's own names.

Shapes: B images, S source places, R texts (a multiple of B), T tokens, D width, H heads.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import BertConfig, Cache
from transformers.models.bert.modeling_bert import BertLayer
from transformers.utils import ModelOutput

from .configuration_oscar import BERT_FIELDS, OscarConfig
from .packing import Packing, checked_boxes

BOX_VALUES = 6  # x1, y1, x2, y2, width and height
_HIDDEN = -1e4  # an attention bias that leaves no weight, and stays finite in float16


@dataclass(frozen=True)
class Source:
    """What the text reads. `generate()` does not look inside, so the beams of an image share one copy."""

    keys: tuple[Tensor, ...]  # for each layer, [B, H, S, D / H]
    values: tuple[Tensor, ...]
    mask: Tensor  # [B, S]
    ids: Tensor  # [B, C], the tags and the context, which are the first C places
    states: Tensor  # [B, C, D]

    def select(self, images: Tensor) -> "Source":
        keys, values = (tuple(tensor.index_select(0, images) for tensor in part) for part in (self.keys, self.values))
        return Source(keys, values, self.mask[images], self.ids[images], self.states.index_select(0, images))


@dataclass
class SourceOutput(ModelOutput):
    """`last_hidden_state` is what the last layer reads: nothing reads what that layer would make of the source."""

    last_hidden_state: Tensor | None = None
    source: Source | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None

    def checked_source(self) -> Source:
        if self.source is None:
            raise ValueError("encoder_outputs must come from this model's get_encoder()")
        return self.source


@dataclass(frozen=True)
class TextPass:
    """Tokens for the second pass. The first `cached` of them enter the cache."""

    ids: Tensor  # [R, T]
    positions: Tensor  # [R, T]
    sees: Tensor  # [R, T, past + T]
    needed: Tensor  # [R, T]; the others are padding
    cached: int


class Layer(BertLayer):
    """BERT's layer in its parts, since the attention between them reads two sets of keys."""

    def heads(self, name: str, states: Tensor, packing: Packing) -> Tensor:
        attention = self.attention.self
        projected = packing.pad(getattr(attention, name)(states))
        return projected.unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2).contiguous()

    def weights(self, scores: Tensor, sees: Tensor) -> Tensor:
        attention = self.attention.self
        return attention.dropout((scores * attention.scaling).masked_fill(~sees, _HIDDEN).softmax(-1))

    def finish(self, mixed: Tensor, states: Tensor, packing: Packing) -> Tensor:
        return self.feed_forward_chunk(self.attention.output(packing.pack(mixed.transpose(1, 2).flatten(2)), states))


class Embeddings(nn.Module):
    def __init__(self, config: OscarConfig) -> None:
        super().__init__()
        self.word_embeddings = nn.Embedding(config.vocab_size, config.hidden_size)
        self.position_embeddings = nn.Embedding(config.max_position_embeddings, config.hidden_size)
        self.token_type_embeddings = nn.Embedding(config.type_vocab_size, config.hidden_size)
        self.LayerNorm = nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)

    def forward(self, ids: Tensor, positions: Tensor, segment: int) -> Tensor:
        places = self.position_embeddings(positions.clamp(0, self.position_embeddings.num_embeddings - 1))
        kinds = self.token_type_embeddings.weight
        return self.LayerNorm(self.word_embeddings(ids) + places + kinds[min(segment, len(kinds) - 1)])


class OscarBert(nn.Module):
    def __init__(self, config: OscarConfig) -> None:
        super().__init__()
        self.config, sizes = config, BertConfig(**{name: getattr(config, name) for name in BERT_FIELDS})
        self.embeddings = Embeddings(config)
        self.img_embedding = nn.Linear(config.feature_size + BOX_VALUES, config.hidden_size)
        eps = config.region_norm_eps
        self.LayerNorm = nn.Identity() if eps is None else nn.LayerNorm(config.hidden_size, eps=eps)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)
        self.encoder = nn.ModuleDict({"layer": nn.ModuleList(Layer(sizes) for _ in range(config.num_hidden_layers))})

    def forward(
        self,
        region_features: Tensor,
        boxes: Tensor | None = None,
        region_mask: Tensor | None = None,
        context_ids: Tensor | None = None,
        context_mask: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
    ) -> SourceOutput:
        """The first pass, in which tags, context and regions all attend to each other."""
        regions, region_mask = self._regions(region_features, boxes, region_mask)
        words, context_ids, context_mask = self._context(context_ids, context_mask, region_mask)
        mask = torch.cat([context_mask, region_mask], 1)
        packing = Packing.if_padded(mask)
        states = self.dropout(packing.pack(torch.cat([words, regions.to(words.dtype)], 1)))
        layers, keys, values, layer_inputs, attentions = self.layers, [], [], [], []
        for layer in layers:
            layer_inputs.append(states)
            keys.append(layer.heads("key", states, packing))
            values.append(layer.heads("value", states, packing))
            if layer is not layers[-1]:
                scores = layer.heads("query", states, packing) @ keys[-1].mT
                attentions.append(layer.weights(scores, mask[:, None, None]))
                states = layer.finish(attentions[-1] @ values[-1], states, packing)
        states = packing.pad(states)
        return SourceOutput(
            last_hidden_state=states,
            source=Source(tuple(keys), tuple(values), mask, context_ids, states[:, : context_ids.shape[1]]),
            hidden_states=tuple(map(packing.pad, layer_inputs)) if output_hidden_states else None,
            attentions=tuple(attentions) if output_attentions else None,
        )

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in self.encoder["layer"].children() if isinstance(layer, Layer)]

    def read_text(
        self, text: TextPass, source: Source, cache: Cache | None, all_states: bool
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The states after the last layer, or before each too, and each layer's attention over source, then text."""
        packing, (images, places) = Packing.if_padded(text.needed), source.mask.shape
        states = self.dropout(self.embeddings(packing.pack(text.ids), packing.pack(text.positions), 0))
        in_source = source.mask.repeat_interleave(len(text.ids) // images, 0)[:, None].expand(*text.ids.shape, -1)
        sees = torch.cat([in_source, text.sees], -1)[:, None]
        layer_inputs, attentions = [], []
        for index, layer in enumerate(self.layers):
            layer_inputs += [states] * all_states
            queries, keys, values = (layer.heads(name, states, packing) for name in ("query", "key", "value"))
            if cache is not None:
                keys, values = _through_cache(keys, values, cache, index, text.cached)
            weights = layer.weights(torch.cat([_shared(queries, source.keys[index].mT), queries @ keys.mT], -1), sees)
            mixed = _shared(weights[..., :places], source.values[index]) + weights[..., places:] @ values
            states = layer.finish(mixed, states, packing)
            attentions.append(weights)
        return [packing.pad(hidden) for hidden in (*layer_inputs, states)], attentions

    def _regions(self, features: Tensor, boxes: Tensor | None, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        boxes = checked_boxes(features, boxes, mask, self.config.feature_size)
        mask = torch.ones_like(features[..., 0], dtype=torch.bool) if mask is None else mask != 0
        values = torch.cat([features, boxes, boxes[..., 2:] - boxes[..., :2]], -1)
        values = values.masked_fill(~mask[..., None], 0)  # whatever fills the padding must not reach the gradients
        return self.LayerNorm(self.img_embedding(values.to(self.embeddings.LayerNorm.weight.dtype))), mask

    def _context(self, ids: Tensor | None, mask: Tensor | None, region_mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        config, images = self.config, len(region_mask)
        if ids is None:  # as the processor gives no tags and no context
            ids, mask = torch.full((images, 1), config.eos_token_id or 0, device=region_mask.device), None
        if ids.ndim != 2 or len(ids) != images or (mask is not None and mask.shape != ids.shape):
            raise ValueError(f"context_ids and context_mask must both be [{images}, tokens], one row for each image")
        mask = ids != config.pad_token_id if mask is None else mask != 0
        positions = config.max_text_length + mask.cumsum(1)
        if positions.max() >= config.max_position_embeddings:
            room = config.max_position_embeddings - config.max_text_length - 1
            raise ValueError(f"this BERT has positions for only {room} tokens of tags and context")
        ids = ids.masked_fill(~mask, config.pad_token_id)
        return self.embeddings(ids, positions, 1), ids, mask


def _shared(of_texts: Tensor, of_images: Tensor) -> Tensor:
    """[R, H, T, X] times [B, H, X, Y], with no copy of the latter for each of an image's texts."""
    return torch.einsum("bkhtx,bhxy->bkhty", of_texts.unflatten(0, (len(of_images), -1)), of_images).flatten(0, 1)


def _through_cache(keys: Tensor, values: Tensor, cache: Cache, layer: int, count: int) -> tuple[Tensor, Tensor]:
    kept_keys, kept_values = cache.update(keys[:, :, :count], values[:, :, :count], layer)
    if count == keys.shape[2]:
        return kept_keys, kept_values
    return torch.cat([kept_keys, keys[:, :, count:]], 2), torch.cat([kept_values, values[:, :, count:]], 2)
