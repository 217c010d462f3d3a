"""The ResNet-LSTM and DenseNet-LSTM of Kreiss et al. (2022), "Concadia", appendix B.1.

Shapes: B images, R texts, T tokens, N cells of the feature map, G cells attended to, S context tokens, H state width.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import initialization as init
from transformers.utils import ModelOutput

from .configuration_base import if_installed
from .configuration_context_lstm import ContextLSTMConfig
from .context_pointer import ContextPointer, Copyable, add_copies
from .generation import IGNORED_LABEL, ImageTextModel
from .group_search import CACHE

_looped = if_installed("looped_linear", "looped") or (lambda layer: layer)  # which only makes training faster


@dataclass(frozen=True)
class Memory:
    """What one attention reads. `pooling`, [G, N], makes the attended cells of the `values`.

    The values are large, so the texts of one image share them. Each image has `rows_per_image` places, and `slots`
    tell which each text has. Without `slots`, every place is taken, in order.
    """

    keys: Tensor
    values: Tensor
    padding: Tensor | None = None
    pooling: Tensor | None = None
    slots: Tensor | None = None
    rows_per_image: int = 0

    def for_texts(self, images: Tensor) -> "Memory":
        place = (images[:, None] == images).tril(-1).sum(1)
        rows_per_image, padding = int(place.max()) + 1, None if self.padding is None else self.padding[images]
        keys = self.keys.index_select(0, images)
        return replace(
            self, keys=keys, padding=padding, slots=images * rows_per_image + place, rows_per_image=rows_per_image
        )

    def first(self, texts: int) -> "Memory":
        padding, slots = (None if values is None else values[:texts] for values in (self.padding, self.slots))
        return replace(self, keys=self.keys[:texts], padding=padding, slots=slots)

    def read(self, weights: Tensor) -> Tensor:
        """The values' means under [R, G] weights."""
        weights, images = weights if self.pooling is None else weights @ self.pooling, len(self.values)
        if self.slots is not None:
            weights = weights.new_zeros(images * self.rows_per_image, weights.shape[1]).index_copy(
                0, self.slots, weights
            )
        means = (weights.unflatten(0, (images, -1)) @ self.values).flatten(0, 1)
        return means if self.slots is None else means.index_select(0, self.slots)


@dataclass
class ContextLSTMEncoderOutput(ModelOutput):
    """`last_hidden_state` is the first h and c, [B, 2, H]. The rest are no tensors, so beams share one copy."""

    last_hidden_state: Any = None
    image: Any = None
    context: Any = None
    copyable: Copyable | None = None


@dataclass
class ContextLSTMCache:
    """The LSTM's state after `tokens`."""

    hidden: Tensor
    cell: Tensor
    tokens: Tensor
    is_compileable = False

    def get_seq_length(self) -> int:
        return self.tokens.shape[1]

    def reorder_cache(self, rows: Tensor) -> None:
        self.hidden, self.cell, self.tokens = self.hidden[rows], self.cell[rows], self.tokens[rows]


@dataclass
class ContextLSTMOutput(ModelOutput):
    """Attentions are [R, T, G] over the image, row by row, and [R, T, S] over the context.

    `cross_attentions` holds the same two with an axis for one head, which is how `generate()` passes them on.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    cache: ContextLSTMCache | None = None
    image_attentions: Tensor | None = None
    context_attentions: Tensor | None = None
    cross_attentions: tuple[Tensor, ...] | None = None
    decoder_attentions: None = None
    decoder_hidden_states: tuple[Tensor, ...] | None = None


class MemoryEncoder(nn.Module):
    """All that is computed once for an image and its context: the attention keys, and the first state."""

    main_input_name = "image_features"

    def __init__(self, config: ContextLSTMConfig) -> None:
        super().__init__()
        self.config = config
        self.image_key = nn.Linear(config.feature_size, config.attention_size)
        self.context_key = nn.Linear(config.context_size, config.attention_size)
        self.first_state = nn.Linear(config.feature_size + config.context_size, 2 * config.hidden_size)
        self.embedding = nn.Embedding(config.vocab_size, config.embedding_size)  # the pointer's keys need it too
        self.pointer = ContextPointer(config) if config.copy_context else None

    def forward(
        self,
        image_features: Tensor,
        context_features: Tensor | None = None,
        context_mask: Tensor | None = None,
        copy_ids: Tensor | None = None,
        copy_positions: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
    ) -> ContextLSTMEncoderOutput:
        image, mean = self._image(image_features.to(self.embedding.weight.dtype))
        context, padding = self._context(context_features, context_mask, mean)
        pooled = context.sum(1) / (1 if self.config.context_pooling == "sum" else (~padding).sum(1, keepdim=True))
        first = self.first_state(torch.cat([mean, pooled], -1)).unflatten(-1, (2, -1))
        copyable = None
        if self.pointer is not None and copy_ids is not None:
            if copy_positions is None or copy_positions.shape != copy_ids.shape:
                raise ValueError("copy_ids need copy_positions of the same shape, as the processor returns them")
            copyable = self.pointer.encode(context, copy_ids, copy_positions, self.embedding)
        return ContextLSTMEncoderOutput(first, image, Memory(self.context_key(context), context, padding), copyable)

    def _image(self, features: Tensor) -> tuple[Memory, Tensor]:
        side = math.isqrt(features.shape[1]) if features.ndim == 3 else 0
        if not side or features.shape[1:] != (side * side, self.config.feature_size):
            raise ValueError(
                f"image_features must be [images, cells of a square grid, {self.config.feature_size}], "
                f"not {list(features.shape)}. Make them with the checkpoint's own processor"
            )
        if self.config.attention_grid in (None, side):
            return Memory(self.image_key(features), features), features.mean(1)
        # Pooling is linear, so the larger grid's features never have to exist.
        pooling = _pooling_matrix(side, self.config.attention_grid or side).to(features)
        return Memory(pooling @ self.image_key(features), features, pooling=pooling), pooling.mean(0) @ features

    def _context(self, features: Tensor | None, mask: Tensor | None, like: Tensor) -> tuple[Tensor, Tensor]:
        """An image without a context gets one token of ones."""
        size = self.config.context_size
        if features is None:
            features, mask = like.new_ones(len(like), 1, size), None
        if features.ndim != 3 or not features.shape[1] or (len(features), features.shape[2]) != (len(like), size):
            raise ValueError(f"context_features must be [{len(like)}, tokens, {size}], not {list(features.shape)}")
        if mask is not None and mask.shape != features.shape[:2]:
            raise ValueError(f"context_mask must be {list(features.shape[:2])}, not {list(mask.shape)}")
        padding = torch.zeros_like(features[..., 0], dtype=torch.bool) if mask is None else mask == 0
        stand_in = F.pad(padding.all(1, keepdim=True), (0, padding.shape[1] - 1))
        features = features.to(like.dtype).masked_fill(padding[..., None], 0).masked_fill(stand_in[..., None], 1)
        return features, padding & ~stand_in


def _pooling_matrix(side: int, grid: int) -> Tensor:
    """Adaptive average pooling as a [grid², side²] matrix. MPS refuses the operator unless one size divides another."""
    cells, windows = torch.arange(side), torch.arange(grid)[:, None]
    overlaps = (((cells + 1) * grid > windows * side) & (cells * grid < (windows + 1) * side)).float()
    return F.normalize(torch.kron(overlaps, overlaps), p=1)


class AdditiveAttention(nn.Module):
    def __init__(self, config: ContextLSTMConfig) -> None:
        super().__init__()
        self.query = nn.Linear(config.hidden_size, config.attention_size)
        self.score = nn.Linear(config.attention_size, 1, bias=False)  # a bias would cancel in the softmax

    def forward(self, query: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """For projected queries, of which each memory may have several in a row: its beams."""
        query = query.unflatten(0, (len(memory.keys), -1))  # [B, K, A]
        scores = self.score((memory.keys[:, None] + query[:, :, None]).relu_())[..., 0]  # [B, K, G]
        if memory.padding is not None:
            scores = scores.masked_fill(memory.padding[:, None], -torch.inf)
        weights = scores.softmax(-1).flatten(0, 1)
        return memory.read(weights), weights


class AttendingLSTM(nn.Module):
    """An LSTM cell whose input layer is in two parts, because the words' part needs no loop."""

    def __init__(self, config: ContextLSTMConfig) -> None:
        super().__init__()
        read_size = config.feature_size + config.context_size
        self.image_attention, self.context_attention = AdditiveAttention(config), AdditiveAttention(config)
        self.gate = nn.Linear(config.hidden_size, read_size)
        self.from_word = nn.Linear(config.embedding_size, 4 * config.hidden_size)
        self.from_state = nn.Linear(read_size + config.hidden_size, 4 * config.hidden_size, bias=False)

    def forward(
        self, words: Tensor, live: Tensor, real: Tensor | None, image: Memory, context: Memory, cache: ContextLSTMCache
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The states and both attentions for [R, T, E] words. It leaves the last state in `cache`.

        Only the `live` steps are computed, for which longer texts must come first. One that is not `real` is padding,
        and changes no state.
        """
        layers = (self.image_attention.query, self.context_attention.query, self.gate, self.from_state)
        image_query, context_query, gate, from_state = map(_looped, layers)
        hidden, cell, steps = cache.hidden, cache.cell, []
        for step, word in enumerate(self.from_word(words.transpose(0, 1)[live.T]).split(live.sum(0).tolist())):
            if len(word) < len(hidden):
                rows = len(word)
                hidden, cell, image, context = hidden[:rows], cell[:rows], image.first(rows), context.first(rows)
            seen, over_image = self.image_attention(image_query(hidden), image)
            read, over_context = self.context_attention(context_query(hidden), context)
            gated = gate(hidden).sigmoid() * torch.cat([seen, read], -1)
            next_hidden, next_cell = self.advance(word + from_state(torch.cat([gated, hidden], -1)), cell)
            if real is not None:
                moves = real[: len(word), step, None]
                next_hidden, next_cell = next_hidden.where(moves, hidden), next_cell.where(moves, cell)
            hidden, cell = next_hidden, next_cell
            steps.append((hidden, over_image, over_context))
        cache.hidden, cache.cell = hidden, cell
        states, image_weights, context_weights = (pad_sequence(list(part)) for part in zip(*steps, strict=True))
        return states, image_weights, context_weights

    def advance(self, gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        """The next h and c."""
        enter, keep, candidate, show = gates.chunk(4, -1)
        cell = keep.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
        return show.sigmoid() * cell.tanh(), cell


class ContextLSTMForConditionalGeneration(ImageTextModel):
    """Writes text with an LSTM that attends to an image and to the text around it.

    The frozen encoders belong to the processor, so every weight here is trained.

    ```python
    model = ContextLSTMForConditionalGeneration(ContextLSTMConfig(vocab_size=3000)).eval()
    model.generate(image_features=torch.rand(1, 64, 2048), context_features=torch.rand(1, 9, 768), num_beams=5)
    ```
    """

    config: ContextLSTMConfig
    config_class = ContextLSTMConfig
    main_input_name = "image_features"
    _no_split_modules = ["MemoryEncoder", "AttendingLSTM"]  # noqa: RUF012

    def __init__(self, config: ContextLSTMConfig) -> None:
        super().__init__(config)
        self.encoder = MemoryEncoder(config)
        self.decoder = AttendingLSTM(config)
        self.dropout = nn.Dropout(config.dropout)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size)
        self.post_init()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear | nn.Embedding):
            wide = isinstance(module, nn.Embedding) or module is self.lm_head
            bound = 0.1 if wide else module.weight.shape[1] ** -0.5
            init.uniform_(module.weight, -bound, bound)
        if isinstance(module, nn.Linear) and module.bias is not None:
            init.zeros_(module.bias)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.encoder.embedding

    def set_input_embeddings(self, embedding: nn.Embedding) -> None:
        self.encoder.embedding = embedding

    def forward(
        self,
        image_features: Tensor | None = None,
        context_features: Tensor | None = None,
        context_mask: Tensor | None = None,
        copy_ids: Tensor | None = None,
        copy_positions: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        image_index: Tensor | None = None,
        loss_only: bool = False,
        penalty_scale: float = 1.0,
        encoder_outputs: ContextLSTMEncoderOutput | None = None,
        cache: ContextLSTMCache | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
    ) -> ContextLSTMOutput | tuple[Any, ...]:
        """Logits for the token after each of `decoder_input_ids`.

        Args:
            image_features: [B, N, feature_size], a square feature map, row by row.
            context_features: [B, S, context_size]. Without them, the context is all ones.
            context_mask: [B, S], 0 for padding. A row of zeros has no context, and gets ones too.
            copy_ids: [B, P], the context in the model's own tokens, padded with the padding token.
            copy_positions: [B, P], the place in S at which each of them begins.
            decoder_input_ids: [R, T], beginning with the start token. Without them, `labels` are shifted right.
            decoder_attention_mask: [R, cached + T], 0 for padding. Needed only for padding on the left.
            labels: [R, T], or -100. The loss is the mean cross-entropy plus the doubly stochastic penalty.
            image_index: [R], the image that each text describes.
            loss_only: Skips the steps after each text's end, and returns only the loss. For training.
            penalty_scale: Multiplies the penalty, so that parts of a batch add up to the whole batch's loss.
        """
        if labels is None and (decoder_input_ids is None or loss_only):
            raise ValueError("loss_only needs labels" if loss_only else "pass decoder_input_ids or labels")
        if encoder_outputs is None:
            if image_features is None:
                raise ValueError("pass image_features, as the processor returns them")
            encoder_outputs = self.encoder(image_features, context_features, context_mask, copy_ids, copy_positions)
        tokens = decoder_input_ids
        if tokens is None:
            tokens = self.prepare_decoder_input_ids_from_labels(labels)  # type: ignore[arg-type]
        real = None if decoder_attention_mask is None else decoder_attention_mask[:, -tokens.shape[1] :].bool()
        live = torch.ones_like(tokens, dtype=torch.bool)
        if loss_only and labels is not None:
            live = (labels != IGNORED_LABEL).flip(1).cumsum(1).flip(1) > 0
            live[:, 0] = True
            order, live = live.sum(1).argsort(descending=True, stable=True), live[:, live.any(0)]
            tokens, labels, live = (values[order, : live.shape[1]] for values in (tokens, labels, live))
            real = None if real is None else real[order]
            image_index = _images_of(len(tokens), encoder_outputs, image_index)[order]

        # `generate()` begins with an empty cache of the library's own kind.
        state = (
            cache if isinstance(cache, ContextLSTMCache) else self._first_state(encoder_outputs, tokens, image_index)
        )
        logits, states, over_image, over_context = self._decode(tokens, live, real, encoder_outputs, image_index, state)
        loss = None
        if labels is not None:
            attended = (over_image.float() * (labels != IGNORED_LABEL)[..., None]).sum(1)  # [R, G]
            penalty = self.config.attention_penalty * penalty_scale * (1 - attended).square().mean()
            loss = F.cross_entropy(logits.float(), labels[live]) + penalty
        output = ContextLSTMOutput(loss=loss)
        if not loss_only:
            output["logits"] = logits.unflatten(0, tokens.shape)
            if self.config.use_cache and labels is None and not self.training if use_cache is None else use_cache:
                output[CACHE] = state
            if self.config.output_attentions if output_attentions is None else output_attentions:
                output["image_attentions"], output["context_attentions"] = over_image, over_context
                output["cross_attentions"] = over_image[:, None], over_context[:, None]
            if self.config.output_hidden_states if output_hidden_states is None else output_hidden_states:
                output["decoder_hidden_states"] = (states,)
        return output.to_tuple() if return_dict is False else output

    def _first_state(self, encoded: ContextLSTMEncoderOutput, tokens: Tensor, index: Tensor | None) -> ContextLSTMCache:
        first = encoded.last_hidden_state  # `generate()` has already repeated it for each beam
        if index is not None or len(first) != len(tokens):
            first = first.index_select(0, _images_of(len(tokens), encoded, index))
        return ContextLSTMCache(first[:, 0], first[:, 1], tokens[:, :0])

    def _decode(
        self,
        tokens: Tensor,
        live: Tensor,
        real: Tensor | None,
        encoded: ContextLSTMEncoderOutput,
        index: Tensor | None,
        cache: ContextLSTMCache,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The logits of the live steps, text by text, and then all states and attentions."""
        image, context, pointer = encoded.image, encoded.context, self.encoder.pointer
        if index is not None:
            image, context = image.for_texts(index), context.for_texts(index)
        words = self.encoder.embedding(tokens)
        cache.tokens = torch.cat([cache.tokens, tokens if real is None else tokens.masked_fill(~real, -2)], 1)
        source = encoded.copyable and encoded.copyable.select(_images_of(len(tokens), encoded, index))
        if pointer is not None and source is not None:
            cues, origin = pointer.matches(source, cache.tokens, tokens.shape[1])
            words = words + origin @ source.states
        states, over_image, over_context = self.decoder(words, live, real, image, context, cache)
        dropped = self.dropout(states)
        logits = self.lm_head(dropped[live])
        if pointer is not None and source is not None:
            scores = pointer.scores(source, dropped, cues)[live] + (0 if self.training else self.config.copy_bias)
            logits = add_copies(logits, scores, source.ids[live.nonzero()[:, 0]])
        return logits, states, over_image, over_context


def _images_of(texts: int, encoded: ContextLSTMEncoderOutput, index: Tensor | None) -> Tensor:
    """Without an index, each image has the same number of texts in a row."""
    if index is not None:
        return index
    images = len(encoded.image.keys)
    if texts % images:
        raise ValueError(f"there are {texts} texts for {images} images: pass image_index")
    return torch.arange(texts, device=encoded.image.keys.device) // (texts // images)
