"""Converts the published OSCAR and VinVL, whose weights have BERT's own names, and `bert.img_embedding`."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError
from torch import Tensor
from transformers import BertTokenizer
from transformers.activations import ACT2FN

from modeling_relation_transformer import OscarConfig, OscarForConditionalGeneration, OscarProcessor
from modeling_relation_transformer.oscar_bert import BOX_VALUES
from tellmore.records.files.text_files import open_text, read_json
from tellmore.runtime.errors import InputError, some_of
from tellmore.training.conversion.weights import count_layers, load_strictly, renamed
from tellmore.training.families.pretrained_bert import DECODER, WORD_BIAS, WORDS

_log = logging.getLogger(__name__)
_PROJECTION = "bert.img_embedding.weight"
_UNUSED = re.compile(r"bert\.pooler\.|cls\.seq_relationship\.|bert\.embeddings\.(position|token_type)_ids$")
_RENAMED = (
    (r"LayerNorm\.gamma$", "LayerNorm.weight"),
    (r"LayerNorm\.beta$", "LayerNorm.bias"),
    (r"^(transform|decoder)\.", r"cls.predictions.\1."),  # the first release's captioning head
    (r"\.decoder\.bias$", ".bias"),
)
_HEAD_SIZE = 64
_SPECIAL = {"pad_token_id": "[PAD]", "bos_token_id": "[CLS]", "eos_token_id": "[SEP]", "mask_token_id": "[MASK]"}
_UNKNOWN = "[UNK]"


class _PublishedConfig(BaseModel):
    """The fields of config.json that cannot be read from the weights' shapes."""

    num_attention_heads: PositiveInt | None = None
    hidden_act: str = "gelu"
    layer_norm_eps: PositiveFloat = 1e-12
    img_layer_norm_eps: PositiveFloat = 1e-12


def oscar_checkpoint(
    published: Mapping[str, Tensor], path: Path, vocabulary: Path | None
) -> tuple[OscarForConditionalGeneration, OscarProcessor]:
    if _PROJECTION not in published:
        raise InputError(
            f"{path}: there is no {_PROJECTION!r}, so this is no OSCAR. A plain BERT needs no converting: "
            "train from it with model.bert=NAME"
        )
    weights = _our_weights(published)
    try:
        settings = _sizes(weights) | _read_config(path.with_name("config.json"), weights)
        config = OscarConfig(**settings)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: the checkpoint lacks {error}") from error
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"{path}: its shapes and the config.json beside it make no OSCAR: {error}") from error
    beside = path.with_name("vocab.txt")
    words = _read_words(vocabulary or (beside if beside.is_file() else None), config)
    ids = {name: words.index(token) for name, token in _SPECIAL.items()}
    model = OscarForConditionalGeneration(OscarConfig(**settings, **ids, region_extractor="VinVL"))
    load_strictly(model, {WORD_BIAS: torch.zeros(config.vocab_size)} | weights, path)
    cased = any(word != word.lower() and not word.startswith("[") and word.isascii() for word in words)
    tokenizer = BertTokenizer(vocab={word: number for number, word in enumerate(words)}, do_lower_case=not cased)
    return model, OscarProcessor(tokenizer, "external")


def _our_weights(published: Mapping[str, Tensor]) -> dict[str, Tensor]:
    weights = {renamed(name, _RENAMED): value for name, value in published.items() if not _UNUSED.match(name)}
    if DECODER in weights and WORDS in weights and torch.equal(weights[DECODER], weights[WORDS]):
        del weights[DECODER]
    return weights


def _sizes(weights: Mapping[str, Tensor]) -> dict[str, Any]:
    return {
        "vocab_size": weights[WORDS].shape[0],
        "hidden_size": weights[WORDS].shape[1],
        "num_hidden_layers": count_layers(weights, "bert.encoder.layer."),
        "intermediate_size": len(weights["bert.encoder.layer.0.intermediate.dense.weight"]),
        "max_position_embeddings": len(weights["bert.embeddings.position_embeddings.weight"]),
        "type_vocab_size": len(weights["bert.embeddings.token_type_embeddings.weight"]),
        "feature_size": weights[_PROJECTION].shape[1] - BOX_VALUES,
        "tie_word_embeddings": DECODER not in weights,
    }


def _read_config(path: Path, weights: Mapping[str, Tensor]) -> dict[str, Any]:
    try:
        config = _PublishedConfig.model_validate(read_json(path) if path.is_file() else {})
    except ValidationError as error:
        fault = error.errors()[0]
        if not fault["loc"]:
            raise InputError(f"{path}: expected an object, as in BERT's config.json") from error
        raise InputError(f"{path}: {fault['loc'][0]}: {fault['msg'].lower()}, not {fault['input']!r}") from error
    if config.hidden_act not in ACT2FN:
        raise InputError(f"{path}: hidden_act: transformers has no activation named {config.hidden_act!r}")
    heads = config.num_attention_heads or max(1, weights[WORDS].shape[1] // _HEAD_SIZE)
    if config.num_attention_heads is None:
        _log.warning(
            "no config.json beside the weights gives the number of attention heads, so it is taken as %d", heads
        )
    return {
        "num_attention_heads": heads,
        "hidden_act": config.hidden_act,
        "layer_norm_eps": config.layer_norm_eps,
        "region_norm_eps": config.img_layer_norm_eps if "bert.LayerNorm.weight" in weights else None,
    }


def _read_words(path: Path | None, config: OscarConfig) -> list[str]:
    if path is None:
        _log.warning(
            "there is no --vocabulary, and no vocab.txt beside the weights, so words are named by their numbers"
        )
        named = {getattr(config, name): token for name, token in _SPECIAL.items()}
        named[(config.bos_token_id or 0) - 1] = _UNKNOWN
        return [named.get(number, str(number)) for number in range(config.vocab_size)]
    with open_text(path) as file:
        stripped = (line.strip(" \t\r") for line in file.read().split("\n"))  # other white space can be a word
        lines = {number: word for number, word in enumerate(stripped, 1) if word}
    words = list(lines.values())
    if len(words) != config.vocab_size:
        raise InputError(
            f"{path}: it has {len(words):,} lines, but the weights are for {config.vocab_size:,} words. "
            "OSCAR's vocabulary is BERT's vocab.txt, with one word a line"
        )
    if lacking := [token for token in (*_SPECIAL.values(), _UNKNOWN) if token not in words]:
        raise InputError(f"{path}: it lacks {some_of(lacking)}")
    first: dict[str, int] = {}
    for line, word in lines.items():
        if first.setdefault(word, line) != line:
            raise InputError(f"{path}, line {line}: {word!r} repeats line {first[word]}")
    return words
