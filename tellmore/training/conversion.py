"""Checkpoints of the published object relation transformer, as tellmore's own."""

import logging
import pickle
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from modeling_relation_transformer import (
    RelationTransformerConfig,
    RelationTransformerForConditionalGeneration,
    RelationTransformerProcessor,
)
from modeling_relation_transformer.word_tokenizer import END, UNKNOWN, word_tokenizer
from tellmore.errors import InputError, some_of
from tellmore.records.text_files import read_json
from tellmore.storage import new_folder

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


def convert(weights: str | Path, out: str | Path, vocabulary: str | Path | None = None) -> Path:
    """Writes a published checkpoint (`.pth` or `.safetensors`) to the new folder `out`. No pickled code is run.

    `vocabulary` is the JSON file that holds `ix_to_word`. Without it, each word is named by its number.
    """
    weights, out = Path(weights), Path(out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is there already and is not an empty folder. Choose another --out")
    model = _model(_read_weights(weights), weights)
    size = model.config.vocab_size
    if vocabulary is None:
        _log.warning("no --vocabulary was given, so the words are named by their numbers")
    words = [*map(str, range(1, size - 1)), UNKNOWN] if vocabulary is None else _read_words(Path(vocabulary), size - 1)
    # The published models use one token to start, end and pad. Their features come from the bottom-up detector.
    processor = RelationTransformerProcessor(word_tokenizer([END, *words], pad=END, start=END, end=END), "external")
    with new_folder(out.resolve()) as draft:
        model.save_pretrained(draft)
        processor.save_pretrained(draft)
    return out


def _read_weights(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        weights = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(f"{path}: this is not a file of tensors alone, and pickled code is never run") from error
    except (SafetensorError, RuntimeError, EOFError, ValueError, KeyError, IndexError, OSError) as error:
        raise InputError(f"{path}: the file is damaged, or is neither a PyTorch nor a safetensors file") from error
    if not isinstance(weights, dict) or not all(isinstance(value, Tensor) for value in weights.values()):
        raise InputError(f"{path}: expected a state dict, which maps names to tensors")
    return {str(name).removeprefix("module."): value.float() for name, value in weights.items()}


def _model(published: Mapping[str, Tensor], path: Path) -> RelationTransformerForConditionalGeneration:
    weights = _our_weights(published)
    try:
        config = _config(weights, published["att_embed.0.weight"])
    except (KeyError, ValueError, IndexError) as error:
        raise InputError(
            f"{path}: not the published relation transformer's layout. It has {some_of(published)}"
        ) from error
    model = RelationTransformerForConditionalGeneration(config)
    expected = {name: value.shape for name, value in model.state_dict().items()}
    faults = {
        "lacks": [name for name in expected if name not in weights],
        "has weights with no place here:": [name for name in weights if name not in expected],
        "has the wrong shape for": [
            name for name in weights if expected.get(name, weights[name].shape) != weights[name].shape
        ],
    }
    if causes := [f"{fault} {some_of(names)}" for fault, names in faults.items() if names]:
        raise InputError(f"{path}: the checkpoint {'; and '.join(causes)}")
    model.load_state_dict(weights)
    return model


def _our_weights(published: Mapping[str, Tensor]) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {}
    heads: dict[str, dict[int, Tensor]] = {}
    for name, value in published.items():
        if head := _GEOMETRY_HEAD.fullmatch(name):  # one linear map a head there, one for all heads here
            heads.setdefault(f"{head[1]}.geometry.{head[3]}", {})[int(head[2])] = value
        elif name != _POSITION_TABLE:
            if name.endswith(".a_2"):  # their norm divides by the unbiased deviation
                value = value * (1 - 1 / value.numel()) ** 0.5
            for pattern, replacement in _RENAMED:
                name = re.sub(pattern, replacement, name)
            weights[name] = value
    return weights | {name: torch.cat([rows[head] for head in sorted(rows)]) for name, rows in heads.items()}


def _config(weights: Mapping[str, Tensor], projection: Tensor) -> RelationTransformerConfig:
    def layers(stack: str) -> int:
        return len({name.split(".")[2] for name in weights if name.startswith(f"{stack}.layers.")})

    hidden_size, feature_size = projection.shape
    return RelationTransformerConfig(
        vocab_size=len(weights["lm_head.weight"]),
        feature_size=feature_size,
        hidden_size=hidden_size,
        intermediate_size=len(weights["encoder.layers.0.feed_forward.widen.weight"]),
        encoder_layers=layers("encoder"),
        decoder_layers=layers("decoder"),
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
