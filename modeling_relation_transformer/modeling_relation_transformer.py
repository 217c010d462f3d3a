"""The object relation transformer of Herdade et al. (2019), "Image Captioning: Transforming Objects into Words".

Shapes: B images, N regions, R texts (B, unless `image_index` is given), T tokens, D width, H heads. With a `Packing`,
states are [real tokens, D] in place of [R, T, D].
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache
from transformers import initialization as init
from transformers.modeling_outputs import BaseModelOutput, Seq2SeqLMOutput

from .configuration_relation_transformer import RelationTransformerConfig
from .generation import IGNORED_LABEL, ImageTextModel
from .group_search import CACHE
from .packing import UNPACKED, Packing, checked_boxes

GEOMETRY_SIZE = 64
_SMALLEST = 1e-3
_HIDDEN = -1e4  # an attention bias that leaves no weight, and stays finite in float16
_LEVELS = 1 << 16  # of the random numbers that decide dropout


def _has_cheap_masks(values: Tensor) -> bool:
    """Whether `dropout` beats torch's. Accelerators and compiled code draw and apply a mask in one kernel."""
    return values.is_cpu and not torch.compiler.is_compiling()


def dropout(values: Tensor, rate: float) -> Tensor:
    """Dropout that draws one 64-bit number for four values. The rate is rounded to a multiple of 1 / 65,536."""
    dropped, count = round(rate * _LEVELS), values.numel()
    if not (0 < dropped < _LEVELS and _has_cheap_masks(values)):
        return F.dropout(values, rate)
    numbers = torch.empty(-(-count // 4), dtype=torch.int64, device=values.device).random_(-(2**63), None)
    draws = numbers.view(torch.int16)[:count].view(values.shape)
    kept = torch.ge(draws, dropped - _LEVELS // 2, out=values.new_empty(values.shape))
    return values * kept.mul_(_LEVELS / (_LEVELS - dropped))


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        return dropout(values, self.p) if self.training else values


class Attention(nn.Module):
    def __init__(self, config: RelationTransformerConfig) -> None:
        super().__init__()
        self.heads = config.num_attention_heads
        self.dropout = config.dropout if config.attention_dropout is None else config.attention_dropout
        self.query = nn.Linear(config.hidden_size, config.hidden_size)
        self.key = nn.Linear(config.hidden_size, config.hidden_size)
        self.value = nn.Linear(config.hidden_size, config.hidden_size)
        self.output = nn.Linear(config.hidden_size, config.hidden_size)

    def keys_and_values(self, states: Tensor, packing: Packing = UNPACKED) -> tuple[Tensor, Tensor]:
        return self._split_heads(packing.pad(self.key(states))), self._split_heads(packing.pad(self.value(states)))

    def forward(
        self,
        states: Tensor,
        keys: Tensor,
        values: Tensor,
        bias: Tensor | None,
        need_weights: bool,
        packing: Packing = UNPACKED,
    ) -> tuple[Tensor, Tensor | None]:
        queries = self._split_heads(packing.pad(self.query(states)))
        bias = None if bias is None else bias.to(queries.dtype)
        rate = self.dropout if self.training else 0.0
        # With a single key, the queries' gradient is exactly 0. A fused kernel gives noise, which Adam inflates.
        single_key = keys.shape[2] == 1 and queries.requires_grad
        if need_weights or single_key or (rate and _has_cheap_masks(states)):
            scores = queries @ keys.transpose(-1, -2) * queries.shape[-1] ** -0.5
            weights = (scores if bias is None else scores + bias).softmax(-1)
            mixed = dropout(weights, rate) @ values
        else:
            weights, mixed = None, F.scaled_dot_product_attention(queries, keys, values, bias, rate)
        return self.output(packing.pack(mixed.transpose(1, 2).flatten(2))), weights

    def _split_heads(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.heads, -1)).transpose(1, 2)  # [B, H, T, D / H]


class FeedForward(nn.Module):
    def __init__(self, config: RelationTransformerConfig) -> None:
        super().__init__()
        self.widen = nn.Linear(config.hidden_size, config.intermediate_size)
        self.dropout = Dropout(config.dropout)
        self.narrow = nn.Linear(config.intermediate_size, config.hidden_size)

    def forward(self, states: Tensor) -> Tensor:
        return self.narrow(self.dropout(self.widen(states).relu()))


def _norm(config: RelationTransformerConfig) -> nn.LayerNorm:
    return nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)


class EncoderLayer(nn.Module):
    def __init__(self, config: RelationTransformerConfig) -> None:
        super().__init__()
        self.geometry = nn.Linear(GEOMETRY_SIZE, config.num_attention_heads) if config.use_geometry else None
        self.self_attention_norm, self.self_attention = _norm(config), Attention(config)
        self.feed_forward_norm, self.feed_forward = _norm(config), FeedForward(config)
        self.dropout = Dropout(config.dropout)

    def forward(
        self,
        states: Tensor,
        geometry: Tensor | None,
        bias: Tensor | None,
        need_weights: bool,
        packing: Packing = UNPACKED,
    ) -> tuple[Tensor, Tensor | None]:
        if self.geometry is not None:
            # The clamp is the paper's ReLU and its floor in one. In fp32, where the floor's gradient cannot overflow.
            closeness = self.geometry(geometry).float().clamp(min=1e-6).log().permute(0, 3, 1, 2)  # [B, H, N, N]
            bias = closeness if bias is None else closeness + bias
        normed = self.self_attention_norm(states)
        keys, values = self.self_attention.keys_and_values(normed, packing)
        mixed, weights = self.self_attention(normed, keys, values, bias, need_weights, packing)
        states = states + self.dropout(mixed)
        return states + self.dropout(self.feed_forward(self.feed_forward_norm(states))), weights


class RegionEncoder(nn.Module):
    main_input_name = "region_features"

    def __init__(self, config: RelationTransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.projection = nn.Linear(config.feature_size, config.hidden_size)
        self.dropout = Dropout(config.feature_dropout)
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.norm = _norm(config)

    def forward(
        self,
        region_features: Tensor,
        boxes: Tensor | None = None,
        region_mask: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
        packing: Packing = UNPACKED,
    ) -> BaseModelOutput:
        boxes = checked_boxes(region_features, boxes, region_mask, self.config.feature_size)
        if region_mask is not None:  # whatever fills the padding, NaN included, must not reach the sums
            padding = (region_mask == 0)[..., None]
            region_features, boxes = region_features.masked_fill(padding, 0), boxes.masked_fill(padding, 0)
        dtype = self.norm.weight.dtype
        geometry = relative_geometry(boxes, self.config.box_size_offset).to(dtype) if self.config.use_geometry else None
        bias = _padding_bias(region_mask)
        if self.config.normalise_regions:
            region_features = F.layer_norm(region_features.float(), region_features.shape[-1:])
        states = self.dropout(self.projection(packing.pack(region_features).to(dtype)).relu()).to(dtype)
        layer_inputs, attentions = [], []
        for layer in self.layers:
            layer_inputs.append(states)
            states, weights = layer(states, geometry, bias, bool(output_attentions), packing)
            attentions.append(weights)
        states = packing.pad(self.norm(states))
        return BaseModelOutput(
            last_hidden_state=states,
            hidden_states=(*layer_inputs, states) if output_hidden_states else None,
            attentions=tuple(attentions) if output_attentions else None,
        )


class DecoderLayer(nn.Module):
    def __init__(self, config: RelationTransformerConfig, index: int) -> None:
        super().__init__()
        self.index = index
        self.self_attention_norm, self.self_attention = _norm(config), Attention(config)
        self.cross_attention_norm, self.cross_attention = _norm(config), Attention(config)
        self.feed_forward_norm, self.feed_forward = _norm(config), FeedForward(config)
        self.dropout = Dropout(config.dropout)

    def forward(
        self,
        states: Tensor,
        text_bias: Tensor | None,
        regions: Tensor,
        region_bias: Tensor | None,
        image_index: Tensor | None,
        cache: EncoderDecoderCache | None,
        need_weights: bool,
        by_text: Packing = UNPACKED,
        by_image: Packing = UNPACKED,
    ) -> tuple[Tensor, Tensor | None, Tensor | None]:
        normed = self.self_attention_norm(states)
        keys, values = self.self_attention.keys_and_values(normed, by_text)
        if cache is not None:
            keys, values = cache.self_attention_cache.update(keys, values, self.index)
        mixed, text_weights = self.self_attention(normed, keys, values, text_bias, need_weights, by_text)
        states = states + self.dropout(mixed)

        keys, values = self._region_keys_and_values(regions, image_index, cache)
        normed = self.cross_attention_norm(states)
        mixed, region_weights = self.cross_attention(normed, keys, values, region_bias, need_weights, by_image)
        states = states + self.dropout(mixed)
        return states + self.dropout(self.feed_forward(self.feed_forward_norm(states))), text_weights, region_weights

    def _region_keys_and_values(
        self, regions: Tensor, image_index: Tensor | None, cache: EncoderDecoderCache | None
    ) -> tuple[Tensor, Tensor]:
        if cache is not None and cache.is_updated.get(self.index):
            stored = cache.cross_attention_cache.layers[self.index]
            return stored.keys, stored.values
        keys, values = self.cross_attention.keys_and_values(regions)
        if image_index is not None:
            keys, values = keys.index_select(0, image_index), values.index_select(0, image_index)
        if cache is not None:
            keys, values = cache.cross_attention_cache.update(keys, values, self.index)
            cache.is_updated[self.index] = True
        return keys, values


class TextDecoder(nn.Module):
    def __init__(self, config: RelationTransformerConfig) -> None:
        super().__init__()
        self.embedding = nn.Embedding(config.vocab_size, config.hidden_size)
        self.dropout = Dropout(config.dropout)
        self.layers = nn.ModuleList(DecoderLayer(config, index) for index in range(config.decoder_layers))
        self.norm = _norm(config)

    def embed(self, input_ids: Tensor, positions: Tensor) -> Tensor:
        words = self.embedding(input_ids)
        width = words.shape[-1]
        return words * width**0.5 + _sinusoids(positions, width).to(words.dtype)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None,
        regions: Tensor,
        region_mask: Tensor | None,
        image_index: Tensor | None,
        cache: EncoderDecoderCache | None,
        need_weights: bool,
        packing: Packing = UNPACKED,
    ) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...], tuple[Tensor, ...]]:
        """The states before each layer and after the last, and each layer's attention over text and regions."""
        past, length = 0 if cache is None else cache.get_seq_length(), input_ids.shape[1]
        slots = torch.arange(past + length, device=input_ids.device)
        positions = slots[None] if attention_mask is None else (attention_mask.long().cumsum(1) - 1).clamp(min=0)
        states = self.dropout(packing.pack(self.embed(input_ids, positions[:, past:])))

        text_bias = _padding_bias(attention_mask)
        if length > 1:
            future = (slots > slots[past:, None]) * _HIDDEN  # [T, past + T]
            text_bias = future if text_bias is None else text_bias + future
        by_image = packing
        if packing.places is not None and image_index is not None:  # an image's texts then share its keys and values
            by_image, image_index = _packed_by_image(packing, image_index, len(regions)), None
        if region_mask is not None and image_index is not None:
            region_mask = region_mask[image_index]
        region_bias = _padding_bias(region_mask)

        layer_inputs, over_text, over_regions = [], [], []
        for layer in self.layers:
            layer_inputs.append(states)
            states, text, image = layer(
                states, text_bias, regions, region_bias, image_index, cache, need_weights, packing, by_image
            )
            over_text.append(text)
            over_regions.append(image)
        return (*layer_inputs, self.norm(states)), tuple(over_text), tuple(over_regions)


def relative_geometry(boxes: Tensor, size_offset: float = 0.0) -> Tensor:
    """[B, N, 4] boxes to [B, query, key, 64] sines and cosines. Always fp32: the angles reach 700 radians."""
    boxes = boxes.float()
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    sizes = (boxes[..., 2:] - boxes[..., :2] + size_offset).clamp(min=_SMALLEST)  # an empty box gives no NaN
    distances = ((centres[:, :, None] - centres[:, None]).abs() / sizes[:, :, None]).clamp(min=_SMALLEST)
    relations = torch.cat([distances, sizes[:, :, None] / sizes[:, None]], dim=-1).log()  # x, y, w, h
    frequencies = 1000.0 ** (-torch.arange(8, device=boxes.device) / 8)
    angles = (100 * relations[..., None] * frequencies).flatten(-2)  # [B, N, N, 32]
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def _packed_by_image(by_text: Packing, image_index: Tensor, images: int) -> Packing:
    """The packing in which the tokens of all of an image's texts share one row."""
    assert by_text.places is not None
    rows = image_index[by_text.places // by_text.shape[1]]
    columns = F.one_hot(rows, images).cumsum(0).gather(1, rows[:, None])[:, 0] - 1
    length = int(columns.max()) + 1
    return Packing(rows * length + columns, (images, length))


def _padding_bias(mask: Tensor | None) -> Tensor | None:
    return None if mask is None else (mask == 0)[:, None, None] * _HIDDEN  # [B, 1, 1, keys]


def _sinusoids(positions: Tensor, width: int) -> Tensor:
    angles = positions[..., None] * 10_000.0 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)  # interleaved, [R, T, D]


class RelationTransformerForConditionalGeneration(ImageTextModel):
    """Writes text from an image's regions, whose attention to each other depends on where their boxes lie.

    ```python
    model = RelationTransformerForConditionalGeneration(RelationTransformerConfig(vocab_size=3000)).eval()
    boxes = torch.tensor([[[0.0, 0.0, 1.0, 1.0], [0.1, 0.4, 0.7, 0.9]]])
    model.generate(region_features=torch.rand(1, 2, 2048), boxes=boxes, do_sample=True, top_p=0.5)
    ```
    """

    config: RelationTransformerConfig
    config_class = RelationTransformerConfig
    main_input_name = "region_features"
    _no_split_modules = ["EncoderLayer", "DecoderLayer"]  # noqa: RUF012
    _supports_sdpa = True

    def __init__(self, config: RelationTransformerConfig) -> None:
        super().__init__(config)
        self.encoder = RegionEncoder(config)
        self.decoder = TextDecoder(config)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size)
        self.post_init()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear | nn.Embedding):
            init.xavier_uniform_(module.weight)
        if isinstance(module, nn.LayerNorm):
            init.ones_(module.weight)
        if isinstance(module, nn.Linear | nn.LayerNorm):
            init.zeros_(module.bias)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.decoder.embedding

    def set_input_embeddings(self, embedding: nn.Embedding) -> None:
        self.decoder.embedding = embedding

    def forward(
        self,
        region_features: Tensor | None = None,
        boxes: Tensor | None = None,
        region_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        image_index: Tensor | None = None,
        encoder_outputs: BaseModelOutput | None = None,
        cache: EncoderDecoderCache | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
        loss_only: bool = False,
    ) -> Seq2SeqLMOutput | tuple[Any, ...]:
        """Logits for the token after each of `decoder_input_ids`.

        Args:
            region_features: [B, N, feature_size].
            boxes: [B, N, 4], as x1, y1, x2, y2 in 0..1.
            region_mask: [B, N], 0 for padding.
            decoder_input_ids: [R, T], beginning with the start token. Without them, `labels` are shifted right.
            decoder_attention_mask: [R, cached + T], 0 for padding. Needed only for padding on the left.
            labels: [R, T], the token to predict at each place, or -100. The loss is the mean cross-entropy.
            image_index: [R], the image that each text describes. An image with five texts is then encoded once.
            loss_only: Does no work on padding, and returns only the loss. For training.
        """
        output_attentions = self.config.output_attentions if output_attentions is None else output_attentions
        output_hidden_states = (
            self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        )
        if decoder_input_ids is None:
            if labels is None:
                raise ValueError("pass decoder_input_ids or labels")
            decoder_input_ids = self.prepare_decoder_input_ids_from_labels(labels)
        of_regions = Packing.of(region_mask) if loss_only and region_mask is not None else UNPACKED
        if encoder_outputs is None:
            if region_features is None:
                raise ValueError("pass region_features and boxes, as the processor returns them")
            encoder_outputs = self.encoder(
                region_features, boxes, region_mask, output_attentions, output_hidden_states, packing=of_regions
            )
        regions = encoder_outputs.last_hidden_state
        if loss_only:
            if labels is None:
                raise ValueError("loss_only needs labels")
            packing = Packing.of((labels != IGNORED_LABEL).flip(1).cumsum(1).flip(1))  # up to each text's last label
            states, _, _ = self.decoder(
                decoder_input_ids, decoder_attention_mask, regions, region_mask, image_index, None, False, packing
            )
            loss = F.cross_entropy(self.lm_head(states[-1]).float(), packing.pack(labels))
            return (loss,) if return_dict is False else Seq2SeqLMOutput(loss=loss)
        if use_cache is None:
            use_cache = self.config.use_cache and labels is None and not self.training
        if use_cache and cache is None:
            cache = EncoderDecoderCache(DynamicCache(), DynamicCache())

        states, over_text, over_regions = self.decoder(
            decoder_input_ids, decoder_attention_mask, regions, region_mask, image_index, cache, bool(output_attentions)
        )
        logits = self.lm_head(states[-1])  # [R, T, vocabulary]
        output = Seq2SeqLMOutput(
            loss=None if labels is None else F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten()),
            logits=logits,
            **{CACHE: cache},
            decoder_hidden_states=states if output_hidden_states else None,
            decoder_attentions=over_text if output_attentions else None,
            cross_attentions=over_regions if output_attentions else None,
            encoder_last_hidden_state=regions,
            encoder_hidden_states=encoder_outputs.hidden_states,
            encoder_attentions=encoder_outputs.attentions,
        )
        return output.to_tuple() if return_dict is False else output
