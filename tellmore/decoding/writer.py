"""A model that is ready to write about pictures with any decoder."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import GenerationConfig, LogitsProcessor, LogitsProcessorList

from modeling_relation_transformer import diverse_beam_search
from tellmore.decoding.length import TextStart
from tellmore.decoding.presets import Run
from tellmore.decoding.sampling import seeded_sampling
from tellmore.features import Picture

# What a model needs to write at all. Its other saved settings, such as a repetition penalty, would change the decoders.
_TOKEN_SETTINGS = (
    "bos_token_id",
    "eos_token_id",
    "pad_token_id",
    "decoder_start_token_id",
    "forced_bos_token_id",
    "suppress_tokens",
    "begin_suppress_tokens",
)


@dataclass(frozen=True)
class Written:
    text: str
    cut_off: bool


class Writer(ABC):
    """Encodes a batch of pictures once, and then writes about them with one decoder after another."""

    batch_size: int

    def __init__(self, model: Any, tokenizer: Any, max_new_tokens: int) -> None:
        self.model, self.tokenizer, self.max_new_tokens = model, tokenizer, max_new_tokens
        saved = model.generation_config
        model.generation_config = GenerationConfig(**{name: getattr(saved, name) for name in _TOKEN_SETTINGS})
        ends = tokenizer.eos_token_id if saved.eos_token_id is None else saved.eos_token_id
        self.end_tokens: list[int] = [ends] if isinstance(ends, int) else list(ends or ())
        model.generation_config.eos_token_id = ends

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """All that shapes the texts, apart from the weights, the decoder and the seed."""

    @abstractmethod
    def prepare(self, pictures: Sequence[Picture]) -> list[str]:
        """Does the work that is cached between runs, and names what the model will see of each picture."""

    @abstractmethod
    def encode(self, pictures: Sequence[Picture]) -> dict[str, Any]:
        """Arguments for `generate()`, for pictures that were prepared."""

    def constraints(self, start: TextStart) -> list[LogitsProcessor]:
        return []

    @torch.no_grad()
    def write(self, inputs: Mapping[str, Any], run: Run, ids: Sequence[str]) -> list[Written]:
        start = TextStart()
        processors, settings = [start, *self.constraints(start)], dict(run.decoder.settings)
        if run.decoder.samples:
            processors += seeded_sampling(settings, [[run.decoder.name, run.seed, identity] for identity in ids])
            settings = {"do_sample": False}
        if "num_beam_groups" in settings:
            settings["custom_generate"] = diverse_beam_search
        sequences = self.model.generate(
            **_fresh(inputs),
            **settings,
            logits_processor=LogitsProcessorList(processors),
            max_new_tokens=self.max_new_tokens,
        )
        closing = {*self.end_tokens, *self.tokenizer.all_special_ids}
        return [
            Written(
                self.tokenizer.decode(tokens, skip_special_tokens=True).strip(),
                cut_off=len(tokens) >= self.max_new_tokens and tokens[-1] not in closing,
            )
            for tokens in sequences[:, start.position :].tolist()
        ]


def _fresh(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """New containers around the same tensors: beam search repeats an encoder's outputs in place."""
    return {key: type(value)(**_fresh(value)) if isinstance(value, dict) else value for key, value in inputs.items()}
