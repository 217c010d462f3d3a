"""OSCAR (Li et al. 2020) as Kreiss et al. (2022) used it for Concadia, with the context after the object tags.

Shapes: B images, N regions, C tokens of tags and context, R texts, T tokens, D width, V words.
"""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache
from transformers import initialization as init
from transformers.modeling_outputs import Seq2SeqLMOutput
from transformers.models.bert.modeling_bert import BertPredictionHeadTransform

from .configuration_oscar import OscarConfig
from .generation import IGNORED_LABEL, ImageTextModel
from .group_search import CACHE
from .oscar_bert import OscarBert, Source, SourceOutput, TextPass

_BECOMES_MASK, _STAYS = 0.8, 0.1  # of the tokens to predict; the rest become a random word
_KEY_SIZE = 128
_WRITING_PRIOR = 3.0  # about as likely as twenty places together
_CUE_PRIORS = (2.0, 2.0, -2.0)


class WordHead(nn.Module):
    def __init__(self, config: OscarConfig) -> None:
        super().__init__()
        self.transform = BertPredictionHeadTransform(config)
        tied = config.tie_word_embeddings
        self.decoder = None if tied else nn.Linear(config.hidden_size, config.vocab_size, bias=False)
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def word_vectors(self, embeddings: nn.Embedding) -> Tensor:
        return (embeddings if self.decoder is None else self.decoder).weight

    def forward(self, states: Tensor, embeddings: nn.Embedding) -> Tensor:
        return F.linear(self.transform(states), self.word_vectors(embeddings), self.bias)


class Pointer(nn.Module):
    """Copies from the tags and context, which a small BERT is slow to learn. It is not part of the published model.

    Three cues join the learned match of a place: whether it follows the text's last token, whether it follows the last
    two, and whether the text has its token already.
    """

    def __init__(self, config: OscarConfig) -> None:
        super().__init__()
        self.start = config.bos_token_id or 0
        self.query = nn.Linear(config.hidden_size, _KEY_SIZE)
        self.key = nn.Linear(config.hidden_size, _KEY_SIZE)
        self.cues = nn.Linear(config.hidden_size, len(_CUE_PRIORS))
        self.writing = nn.Linear(config.hidden_size, 1)

    def forward(self, states: Tensor, written: Tensor, source: Source) -> Tensor:
        """[R, T, 1 + C] probabilities, for the [R, T, D] states that follow the last T of the `written` tokens."""
        texts, count = len(states) // len(source.ids), states.shape[1]
        ids, keys, mask = (
            part.repeat_interleave(texts, 0)
            for part in (source.ids, self.key(source.states), source.mask[:, : source.ids.shape[1]])
        )
        same = written[:, :, None] == F.pad(ids, (1, 0), value=self.start)[:, None]  # [R, written, 1 + C]
        follows = same[..., :-1]
        follows_two = follows & F.pad(follows, (1, 0, 1, 0))[:, :-1, :-1]
        cues = torch.stack([follows, follows_two, same[..., 1:].cumsum(1) > 0], -1)[:, -count:]
        strengths = self.cues(states).float() + torch.tensor(_CUE_PRIORS, device=states.device)
        scores = (self.query(states) @ keys.mT).float() * _KEY_SIZE**-0.5 + (cues * strengths[:, :, None]).sum(-1)
        writing = self.writing(states).float() + _WRITING_PRIOR
        return torch.cat([writing, scores.masked_fill(~mask[:, None], -torch.inf)], -1).softmax(-1)


def with_copies(logits: Tensor, choices: Tensor, ids: Tensor) -> Tensor:
    """Log-probabilities of the vocabulary, with each place's share added to its token."""
    probabilities = (logits.float().softmax(-1) * choices[..., :1]).scatter_add(-1, ids, choices[..., 1:])
    return (probabilities + 1e-30).log()


class OscarForConditionalGeneration(ImageTextModel):
    """Writes text with one BERT that reads an image's regions, its object tags and a context."""

    config: OscarConfig
    config_class = OscarConfig
    main_input_name = "region_features"
    _no_split_modules = ["OscarBert"]  # noqa: RUF012
    _supports_sdpa = True

    def __init__(self, config: OscarConfig) -> None:
        super().__init__(config)
        self.bert = OscarBert(config)
        self.cls = nn.ModuleDict({"predictions": WordHead(config)})
        self.pointer = Pointer(config) if config.copy_context else None
        self.post_init()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, WordHead):
            init.zeros_(module.bias)

    def get_encoder(self, modality: str | None = None) -> OscarBert:
        return self.bert

    def get_input_embeddings(self) -> nn.Embedding:
        return self.bert.embeddings.word_embeddings

    def set_input_embeddings(self, embedding: nn.Embedding) -> None:
        self.bert.embeddings.word_embeddings = embedding

    def resize_token_embeddings(self, *arguments: Any, **options: Any) -> nn.Embedding:
        """Resizes the vocabulary. In the output layer, new words start from the mean of the others."""
        embeddings = super().resize_token_embeddings(*arguments, **options)
        head: Any = self.cls["predictions"]
        words, bias = len(embeddings.weight), head.bias.data
        head.bias.data = F.pad(bias, (0, words - len(bias)), value=bias.mean().item())
        if head.decoder is not None:
            old = head.decoder.weight.data
            head.decoder.weight.data = torch.cat([old, old.mean(0).expand(words, -1)])[:words].clone()
            head.decoder.out_features = words
        return embeddings

    def forward(
        self,
        region_features: Tensor | None = None,
        boxes: Tensor | None = None,
        region_mask: Tensor | None = None,
        context_ids: Tensor | None = None,
        context_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        image_index: Tensor | None = None,
        drop_worst: float = 0.0,
        encoder_outputs: SourceOutput | None = None,
        cache: EncoderDecoderCache | None = None,
        use_cache: bool | None = None,
        logits_to_keep: int = 0,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
    ) -> Seq2SeqLMOutput | tuple[Any, ...]:
        """Logits for the token after each of `decoder_input_ids`, under either objective.

        In training mode with `labels`, the logits are [predicted tokens, V], and hold only those that the loss uses.
        `cross_attentions` (over tags and context, then regions) and `decoder_attentions` are parts of one softmax.

        Args:
            region_features: [B, N, feature_size].
            boxes: [B, N, 4], as x1, y1, x2, y2 in 0..1.
            region_mask: [B, N], 0 for padding.
            context_ids: [B, C], the tokens of `tags context [SEP]`.
            context_mask: [B, C], 0 for padding.
            decoder_input_ids: [R, T], beginning with `[CLS]`. Without them, `labels` are shifted right.
            decoder_attention_mask: [R, cached + T], 0 for padding. Needed only for padding on the left.
            labels: [R, T], the token to predict at each place, or -100.
            image_index: [R], the image that each text describes. An image with five texts is then read once.
            drop_worst: The share of the predicted tokens, those with the highest loss, that the loss leaves out.
            logits_to_keep: For how many of the last places to give logits, or 0 for all.
        """
        config = self.config
        output_attentions = config.output_attentions if output_attentions is None else output_attentions
        output_hidden_states = config.output_hidden_states if output_hidden_states is None else output_hidden_states
        if decoder_input_ids is None:
            if labels is None:
                raise ValueError("pass decoder_input_ids or labels")
            decoder_input_ids = self.prepare_decoder_input_ids_from_labels(labels)
        if encoder_outputs is None:
            if region_features is None:
                raise ValueError("pass region_features and boxes, as the processor returns them")
            encoder_outputs = self.bert(
                region_features, boxes, region_mask, context_ids, context_mask, output_attentions, output_hidden_states
            )
        source = _source_for(encoder_outputs, image_index, len(decoder_input_ids))
        if labels is not None:
            cache, logits_to_keep = None, 0
        elif cache is None and (config.use_cache and not self.training if use_cache is None else use_cache):
            cache = EncoderDecoderCache(DynamicCache(), DynamicCache())

        count = min(logits_to_keep or decoder_input_ids.shape[1], decoder_input_ids.shape[1])
        if labels is not None and self.training:
            text, predicted = self._training_pass(decoder_input_ids, decoder_attention_mask, labels)
        else:
            text, predicted = self._prediction(decoder_input_ids, decoder_attention_mask, cache, count), None
        text_cache = None if cache is None else cache.self_attention_cache
        states, attentions = self.bert.read_text(text, source, text_cache, bool(output_hidden_states))
        written = self._written(text.ids[:, : decoder_input_ids.shape[1]], cache)
        last = states[-1][:, -count:]
        logits = self.cls["predictions"](last if predicted is None else last[predicted], self.get_input_embeddings())
        logits = self._with_copies(logits, last, written, source, predicted)

        places, width = source.mask.shape[1], written.shape[1]
        over_source = tuple(attention[:, :, -count:, :places] for attention in attentions)
        over_text = tuple(attention[:, :, -count:, places : places + width] for attention in attentions)
        output = Seq2SeqLMOutput(
            loss=None if labels is None else self._loss(logits, labels, predicted, drop_worst),
            logits=logits,
            **{CACHE: cache},
            decoder_hidden_states=tuple(state[:, -count:] for state in states) if output_hidden_states else None,
            decoder_attentions=over_text if output_attentions else None,
            cross_attentions=over_source if output_attentions else None,
            encoder_last_hidden_state=encoder_outputs.last_hidden_state,
            encoder_hidden_states=encoder_outputs.hidden_states,
            encoder_attentions=encoder_outputs.attentions,
        )
        return output.to_tuple() if return_dict is False else output

    def _prediction(self, ids: Tensor, mask: Tensor | None, cache: EncoderDecoderCache | None, count: int) -> TextPass:
        """Under the masked objective, each of the last `count` tokens gets a `[MASK]` after it, which no other sees."""
        text = _left_to_right(ids, mask, 0 if cache is None else cache.get_seq_length())
        if self.config.objective != "masked":
            return text
        itself = torch.eye(count, dtype=torch.bool, device=ids.device).expand(len(ids), -1, -1)
        return replace(
            text,
            ids=F.pad(ids, (0, count), value=self.config.mask_token_id),
            positions=torch.cat([text.positions, text.positions[:, -count:] + 1], 1),
            sees=torch.cat([F.pad(text.sees, (0, count)), torch.cat([text.sees[:, -count:], itself], 2)], 1),
            needed=F.pad(text.needed, (0, count), value=True),
        )

    def _training_pass(self, ids: Tensor, mask: Tensor | None, labels: Tensor) -> tuple[TextPass, Tensor]:
        """The text to train on, and which of the labels are predicted."""
        config, labelled = self.config, labels != IGNORED_LABEL
        needed = labelled.flip(1).cumsum(1).flip(1) > 0
        if config.objective != "masked":
            return replace(_left_to_right(ids, mask, 0), needed=needed), labelled
        with_start = labelled.sum(1, keepdim=True) + 1
        wanted = (config.mask_probability * with_start).round().clamp(1, config.max_masked_tokens)
        ranks = (torch.rand(labels.shape, device=ids.device) - labelled.float()).argsort(1).argsort(1)
        predicted = labelled & (ranks < wanted)

        words = torch.cat([ids[:, 1:], labels[:, -1:].clamp(min=0)], 1)
        fate = torch.rand(labels.shape, device=ids.device)
        assert config.mask_token_id is not None  # the config fills it in
        disguises = torch.randint_like(words, config.vocab_size).masked_fill(fate < _BECOMES_MASK, config.mask_token_id)
        shown = torch.cat([ids[:, :1], disguises.where(predicted & (fate < 1 - _STAYS), words)], 1)
        text = _left_to_right(shown, None if mask is None else F.pad(mask, (0, 1), value=1), 0)
        return replace(text, needed=F.pad(needed, (1, 0), value=True)), predicted

    def _written(self, ids: Tensor, cache: EncoderDecoderCache | None) -> Tensor:
        """The whole text so far. It lies in the cache's spare half, where it follows its beam."""
        if cache is None:
            return ids
        return cache.cross_attention_cache.update(ids[:, None, :, None], ids[:, None, :, None], 0)[0][:, 0, :, 0]

    def _with_copies(
        self, logits: Tensor, states: Tensor, written: Tensor, source: Source, predicted: Tensor | None
    ) -> Tensor:
        if self.pointer is None:
            return logits
        ids = source.ids.repeat_interleave(len(states) // len(source.ids), 0)[:, None].expand(*states.shape[:2], -1)
        chosen = ... if predicted is None else predicted
        return with_copies(logits, self.pointer(states, written, source)[chosen], ids[chosen])

    def _loss(self, logits: Tensor, labels: Tensor, predicted: Tensor | None, drop_worst: float) -> Tensor:
        if predicted is None:
            return F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten())
        smoothing = self.config.label_smoothing
        losses = F.cross_entropy(logits.float(), labels[predicted], reduction="none", label_smoothing=smoothing)
        return losses.topk(max(1, int(len(losses) * (1 - drop_worst))), largest=False).values.mean()


def _source_for(encoded: SourceOutput, image_index: Tensor | None, texts: int) -> Source:
    source = encoded.checked_source() if image_index is None else encoded.checked_source().select(image_index)
    if texts % len(source.ids):
        raise ValueError(f"there are {texts} texts for {len(source.ids)} images: pass image_index")
    return source


def _left_to_right(ids: Tensor, mask: Tensor | None, past: int) -> TextPass:
    """Each token sees itself and those before it."""
    slots = torch.arange(past + ids.shape[1], device=ids.device)
    real = torch.ones_like(slots, dtype=torch.bool).expand(len(ids), -1) if mask is None else mask != 0
    sees = (slots <= slots[past:, None]) & real[:, None]
    return TextPass(ids, (real.cumsum(1) - 1)[:, past:], sees, real[:, past:], cached=ids.shape[1])
