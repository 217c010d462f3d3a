"""The base of the back ends that run a `transformers` model in this process."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import ceil
from typing import Any

from torch import Tensor
from transformers import GenerationConfig, LogitsProcessor, LogitsProcessorList

from modeling_relation_transformer import diverse_beam_search
from tellmore.backends import live_rows
from tellmore.backends.interface import Backend, Candidates, Capability, Completion, Request, Run
from tellmore.backends.logits_processors import (
    Likelihood,
    SentenceCount,
    SideBySide,
    TextStart,
    search_arguments,
    settings_processors,
)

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
Inputs = Mapping[str, Any]


class LocalBackend(Backend):
    """Encodes a batch of pictures once, and then decodes it with any number of runs.

    Runs without beams share one search of up to `rows_at_once` rows, since larger batches are cheaper per row.
    """

    capabilities = Capability.SAMPLING | Capability.BEAMS | Capability.LOGITS_PROCESSORS | Capability.LOG_PROBABILITIES
    rows_at_once = 0

    def __init__(self, model: Any, processor: Any, max_new_tokens: int) -> None:
        self.model, self.processor, self.tokenizer = model, processor, processor.tokenizer
        self.max_new_tokens, self.device = max_new_tokens, str(model.device)
        saved = model.generation_config
        model.generation_config = GenerationConfig(**{name: getattr(saved, name) for name in _TOKEN_SETTINGS})
        ends = self.tokenizer.eos_token_id if saved.eos_token_id is None else saved.eos_token_id
        self.end_tokens: list[int] = [ends] if isinstance(ends, int) else list(ends or ())
        model.generation_config.eos_token_id = ends
        # BLIP-2's generate() hands its arguments to a language model, and never reads those settings.
        stated = {name: getattr(model.generation_config, name) for name in _TOKEN_SETTINGS}
        hands_on = model.config.model_type in ("blip-2", "instructblip")
        self._token_arguments = {name: value for name, value in stated.items() if hands_on and value is not None}

    @property
    def searching_model(self) -> Any:
        """The model whose `generate()` is called."""
        return self.model

    @abstractmethod
    def encode(self, requests: Sequence[Request]) -> dict[str, Any]:
        """Gives the arguments of `model.generate()` for requests whose pictures were prepared."""

    def constraints(self, start: TextStart) -> list[LogitsProcessor]:
        """Gives the logits processors that apply under every decoder."""
        return []

    def generate(self, requests: Sequence[Request], run: Run) -> Candidates:
        return next(self.generate_all(requests, [run]))[1]

    def generate_all(self, requests: Sequence[Request], runs: Sequence[Run]) -> Iterator[tuple[Run, Candidates]]:
        return self.decode(self.encode(requests), requests, runs)

    def decode(
        self, inputs: Inputs, requests: Sequence[Request], runs: Sequence[Run]
    ) -> Iterator[tuple[Run, Candidates]]:
        """Does the work of `generate_all` on the result of `encode`."""
        most = self.rows_at_once // len(requests)
        together = [run for run in runs if most > 1 and not (search_arguments(run.decoder) or run.log_probabilities)]
        searches = ceil(len(together) / max(most, 1))
        for group in (together[first::searches] for first in range(searches)):
            start = TextStart()
            shared = SideBySide([self._processors(run, requests, start) for run in group])
            found = self._generate(repeat_rows(inputs, len(group)), [shared], start)
            for first, run in enumerate(group):
                yield run, [[self._completion(tokens)] for tokens in found[first :: len(group)]]
        prompts = live_rows.ReadPrompts()
        for run in runs:
            if run not in together:
                yield run, self._search(inputs, requests, run, prompts)

    def _search(
        self, inputs: Inputs, requests: Sequence[Request], run: Run, prompts: live_rows.ReadPrompts
    ) -> Candidates:
        start, arguments = TextStart(), search_arguments(run.decoder)
        if "num_beam_groups" in arguments:
            arguments["custom_generate"] = diverse_beam_search
        elif self.model.config.model_type in live_rows.FAMILIES and run.decoder.beams == 1:
            arguments["custom_generate"] = partial(live_rows.search_live_rows, prompts=prompts)
        # BLIP ends with the separator, whatever its saved settings say.
        separator = getattr(self.model.config.get_text_config(), "sep_token_id", None)
        likelihood = Likelihood(len(requests), self.end_tokens + ([] if separator is None else [separator]))
        processors = self._processors(run, requests, start)
        if run.log_probabilities:
            processors.insert(0, likelihood)
        found = self._generate(repeat_rows(inputs), processors, start, **arguments, num_return_sequences=run.count)
        texts = [
            self._completion(tokens, likelihood.of(row // run.count, tokens) if run.log_probabilities else None)
            for row, tokens in enumerate(found)
        ]
        return [texts[first : first + run.count] for first in range(0, len(texts), run.count)]

    def _processors(self, run: Run, requests: Sequence[Request], start: TextStart) -> LogitsProcessorList:
        seeds = [[run.decoder.name, run.seed, request.key] for request in requests]
        steering = run.logits_processors(self.tokenizer, requests)
        constraints = self.constraints(start)
        if run.sentences:
            constraints = [SentenceCount(run.sentences, self.tokenizer, self.end_tokens, start, bool(constraints))]
        return LogitsProcessorList([*steering, *constraints, *settings_processors(run.decoder, seeds)])

    def _generate(self, inputs: Inputs, processors: list[Any], start: TextStart, **arguments: Any) -> list[list[int]]:
        sequences = self.searching_model.generate(
            **inputs,
            **arguments,
            **self._token_arguments,
            do_sample=False,  # a processor draws the samples
            logits_processor=LogitsProcessorList([start, *processors]),
            max_new_tokens=self.max_new_tokens,
        )
        return sequences[:, start.position :].tolist()

    def _completion(self, tokens: list[int], log_probability: float | None = None) -> Completion:
        ended = tokens[-1] in self.end_tokens or tokens[-1] in self.tokenizer.all_special_ids
        text = self.tokenizer.decode(tokens, skip_special_tokens=True).strip()
        return Completion(text, len(tokens) >= self.max_new_tokens and not ended, log_probability)


def repeat_rows(value: Any, copies: int = 1) -> Any:
    """Repeats each row of a model's inputs. The containers are new, since beam search changes them in place."""
    if isinstance(value, dict):
        return type(value)(**{key: repeat_rows(item, copies) for key, item in value.items()})
    return value.repeat_interleave(copies, 0) if copies > 1 and isinstance(value, Tensor) else value
