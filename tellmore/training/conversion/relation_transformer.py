"""Converts the published object relation transformer."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from modeling_relation_transformer import (
    RelationTransformerConfig,
    RelationTransformerForConditionalGeneration,
    RelationTransformerProcessor,
)
from modeling_relation_transformer.word_tokenizer import END, UNKNOWN, word_tokenizer
from tellmore.records.files.text_files import read_json
from tellmore.runtime.errors import InputError, some_of
from tellmore.training.conversion.weights import count_layers, load_strictly, renamed

_log = logging.getLogger(__name__)
_POSITION_TABLE = "model.tgt_embed.1.pe"  # computed here, not stored
_GEOMETRY_HEAD = re.compile(r"model\.(encoder\.layers\.\d+)\.self_attn\.WGs\.(\d+)\.(weight|bias)")
_RENAMED = (
    (r"^att_embed\.0\.", "encoder.projection."),
    (r"^model\.tgt_embed\.0\.lut\.", "decoder.embedding."),
    (r"^model\.generator\.proj\.", "lm_head."),
    (r"^model\.", ""),
    (r"\.sublayer\.0\.norm\.", ".self_attention_norm."),
    (r"^(decoder\..*)\.sublayer\.1\.norm\.", r"\1.cross_attention_norm."),
    (r"\.sublayer\.[12]\.norm\.", ".feed_forward_norm."),
    (r"\.self_attn\.", ".self_attention."),
    (r"\.src_attn\.", ".cross_attention."),
    *((rf"\.linears\.{index}\.", f".{name}.") for index, name in enumerate(("query", "key", "value", "output"))),
    (r"\.w_1\.", ".widen."),
    (r"\.w_2\.", ".narrow."),
    (r"\.a_2$", ".weight"),
    (r"\.b_2$", ".bias"),
)


def relation_checkpoint(
    published: Mapping[str, Tensor], path: Path, vocabulary: Path | None
) -> tuple[RelationTransformerForConditionalGeneration, RelationTransformerProcessor]:
    weights = _our_weights(published)
    try:
        config = _config(weights, published["att_embed.0.weight"])
    except (KeyError, ValueError, IndexError) as error:
        raise InputError(
            f"{path}: not the published relation transformer's layout, nor OSCAR's. It has {some_of(published)}"
        ) from error
    model = RelationTransformerForConditionalGeneration(config)
    load_strictly(model, weights, path)
    size = config.vocab_size
    if vocabulary is None:
        _log.warning("no --vocabulary was given, so the words are named by their numbers")
    words = [*map(str, range(1, size - 1)), UNKNOWN] if vocabulary is None else _read_words(vocabulary, size - 1)
    # The published models use one token to start, end and pad. Their features come from the bottom-up detector.
    return model, RelationTransformerProcessor(word_tokenizer([END, *words], pad=END, start=END, end=END), "external")


def _our_weights(published: Mapping[str, Tensor]) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {}
    heads: dict[str, dict[int, Tensor]] = {}
    for name, value in published.items():
        if head := _GEOMETRY_HEAD.fullmatch(name):  # they have a linear layer for each head, and we have one for all
            heads.setdefault(f"{head[1]}.geometry.{head[3]}", {})[int(head[2])] = value
        elif name != _POSITION_TABLE:
            if name.endswith(".a_2"):  # their norm divides by the unbiased deviation
                value = value * (1 - 1 / value.numel()) ** 0.5
            weights[renamed(name, _RENAMED)] = value
    return weights | {name: torch.cat([rows[head] for head in sorted(rows)]) for name, rows in heads.items()}


def _config(weights: Mapping[str, Tensor], projection: Tensor) -> RelationTransformerConfig:
    hidden_size, feature_size = projection.shape
    return RelationTransformerConfig(
        vocab_size=len(weights["lm_head.weight"]),
        feature_size=feature_size,
        hidden_size=hidden_size,
        intermediate_size=len(weights["encoder.layers.0.feed_forward.widen.weight"]),
        encoder_layers=count_layers(weights, "encoder.layers."),
        decoder_layers=count_layers(weights, "decoder.layers."),
        num_attention_heads=len(weights["encoder.layers.0.geometry.weight"]),
        layer_norm_eps=1e-12,  # theirs, 1e-6, is added to the deviation and not to the variance
        box_size_offset=1.0,
        pad_token_id=0,
        bos_token_id=0,
        eos_token_id=0,
    )


def _read_words(path: Path, count: int) -> list[str]:
    if path.suffix in (".pkl", ".pickle"):
        raise InputError(f"{path}: pickles are never opened. Give the JSON file that holds 'ix_to_word'")
    content = read_json(path)
    numbered = content.get("ix_to_word") if isinstance(content, dict) else None
    if not isinstance(numbered, dict):
        raise InputError(f"{path}: there is no 'ix_to_word', which maps the numbers from 1 to words")
    if len(numbered) != count:
        raise InputError(f"{path}: 'ix_to_word' has {len(numbered):,} words, but the weights are for {count:,}")
    seen = {END}
    for number in map(str, range(1, count + 1)):
        word = numbered.get(number)
        if not isinstance(word, str) or word in seen:
            raise InputError(f"{path}: word {number} of 'ix_to_word' is missing or repeats another")
        seen.add(word)
    return [numbered[str(number)] for number in range(1, count + 1)]
