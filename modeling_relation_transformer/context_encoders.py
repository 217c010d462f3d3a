"""The context LSTM's frozen encoders: a timm backbone for the image, and a BERT-like model for the context."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoTokenizer

from .backbones import RegionSettings, backbone_source
from .completeness import load_complete
from .inputs import as_text


@dataclass(frozen=True)
class EncoderSettings:
    """The settings of a context LSTM's frozen image and text encoders.

    The defaults are the paper's. A checkpoint keeps these, because its weights suit no other features.

    Args:
        backbone: A timm model's name, Hub name or folder.
        backbone_size: The side of the square that the backbone sees, unless it needs a fixed size.
        grid: Cells along each side of the stored feature map. The backbone's own map is averaged to it.
        context_encoder: The Hub name or folder of a BERT-like model.
        max_context_length: Longer contexts are cut to this many of the encoder's tokens, its special ones included.
    """

    backbone: str = "timm/resnet101.tv_in1k"
    backbone_size: int = 256
    grid: int = 8
    context_encoder: str = "google-bert/bert-base-uncased"
    max_context_length: int = 52

    def __post_init__(self) -> None:
        self.regions()
        if self.max_context_length < 3:
            raise ValueError(f"max_context_length must be at least 3, not {self.max_context_length}")

    def sources(self, with_context: bool) -> dict[str, str]:
        """The folder or Hub repository of each encoder in use, under its setting's name."""
        context = {"context_encoder": self.context_encoder} if with_context else {}
        return {"backbone": backbone_source(self.backbone), **context}

    def regions(self) -> RegionSettings:
        return RegionSettings(
            detector=None, grid=self.grid, given_boxes=False, backbone=self.backbone, backbone_size=self.backbone_size
        )


@dataclass(frozen=True)
class ReadContext:
    """A context as its encoder reads it. A special token has an empty span, and `cut` tells that text was left out."""

    text: str
    ids: list[int]
    spans: list[tuple[int, int]]
    cut: bool

    @property
    def kept(self) -> str:
        return self.text[: max(end for _, end in self.spans)] if self.cut else self.text


@lru_cache(maxsize=2)
def _tokenizer(name: str) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, split_special_tokens=True)
    require_vocabulary(tokenizer)
    if not tokenizer.is_fast:
        raise ValueError(f"{name} has no fast tokenizer, which is needed to tell where its tokens lie")
    tokenizer.truncation_side = "right"
    return tokenizer


@lru_cache
def context_size(name: str) -> int:
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    if config.is_encoder_decoder or not hasattr(config, "vocab_size"):
        raise ValueError(f"it is a {config.model_type} model, and not a text encoder like BERT")
    return config.hidden_size


def read_context(text: str | None, settings: EncoderSettings) -> ReadContext | None:
    """None for a context that is missing, or in which the encoder finds no token."""
    if not (text := " ".join(as_text(text).split())):
        return None
    tokenizer = _tokenizer(settings.context_encoder)
    if settings.max_context_length > tokenizer.model_max_length:
        raise ValueError(f"max_context_length is above the {tokenizer.model_max_length} tokens that the encoder takes")
    tokens, longer = (
        tokenizer(text, truncation=True, max_length=settings.max_context_length + extra, return_offsets_mapping=True)
        for extra in (0, 1)
    )
    if not any(end for _, end in tokens["offset_mapping"]):
        return None
    ids = tokens["input_ids"]
    return ReadContext(text, ids, tokens["offset_mapping"], cut=len(longer["input_ids"]) > len(ids))


class ContextEncoder:
    def __init__(self, name: str, device: torch.device | str = "cpu") -> None:
        self.model = load_complete(AutoModel, name, unused="pooler", dtype=torch.float32).to(device).eval()

    @torch.no_grad()
    def __call__(self, contexts: Sequence[ReadContext]) -> list[Tensor]:
        """[tokens, width] for each, in float16 as the cache holds them. Only those of one length share a batch."""
        encoded: dict[int, Tensor] = {}
        for length in {len(context.ids) for context in contexts}:
            rows = [row for row, context in enumerate(contexts) if len(context.ids) == length]
            ids = torch.tensor([contexts[row].ids for row in rows], device=self.model.device)
            states = self.model(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state
            encoded |= dict(zip(rows, states.half().cpu(), strict=True))
        return [encoded[row] for row in range(len(contexts))]


def require_vocabulary(tokenizer: Any) -> None:
    """Refuses a tokenizer whose files are missing, which would read every word as unknown."""
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)):
        raise ValueError("Its tokenizer has no words, since a file such as tokenizer.json or vocab.txt is missing")
