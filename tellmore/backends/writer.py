"""A model that is ready to write about pictures with any decoder."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessor, LogitsProcessorList

from modeling_relation_transformer import diverse_beam_search
from tellmore.backends.length import TextStart
from tellmore.backends.likelihood import Likelihood
from tellmore.backends.sampling import seeded_sampling
from tellmore.decoding.presets import Run
from tellmore.decoding.steering import steering
from tellmore.features import Picture
from tellmore.records import ImageObject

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
Objects = Sequence[Sequence[ImageObject]] | None


@dataclass(frozen=True)
class Written:
    text: str
    cut_off: bool


class _SideBySide(LogitsProcessor):
    """Each picture has one row for each list of processors, and each list sees only its own rows."""

    def __init__(self, lists: Sequence[LogitsProcessorList]) -> None:
        self.lists = lists

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        count = len(self.lists)
        own = [one(input_ids[first::count], scores[first::count]) for first, one in enumerate(self.lists)]
        return torch.stack(own, 1).flatten(0, 1)


class Writer(ABC):
    """Encodes a batch of pictures once, and then writes about them with any decoders."""

    batch_size: int
    rows_at_once = 0
    """Decoders without beams share a search of up to so many rows: a step costs less a row when it has more."""
    reads_context = False
    """Whether each picture's `example.context` shapes its text. The names that `prepare` gives then depend on it."""
    notes: Sequence[str] = ()
    """What a reader should know about the pictures that were last prepared."""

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

    def write(self, inputs: Mapping[str, Any], run: Run, ids: Sequence[str], objects: Objects = None) -> list[Written]:
        """`objects` are those of each picture, for a decoder that `needs_objects`."""
        return [self._written(tokens) for tokens in self._search(inputs, run, ids, objects, TextStart())]

    def write_all(
        self, inputs: Mapping[str, Any], runs: Sequence[Run], ids: Sequence[str], objects: Objects = None
    ) -> Iterator[tuple[Run, list[Written]]]:
        """Each run with the texts that `write` gives for it, as soon as they are done."""
        most = self.rows_at_once // len(ids)
        together = [run for run in runs if "num_beams" not in run.decoder.settings] if most > 1 else []
        searches = -(-len(together) // max(most, 1))
        for group in (together[first::searches] for first in range(searches)):
            start = TextStart()
            each = _SideBySide([LogitsProcessorList(self._processors(run, ids, objects, start)) for run in group])
            found = self._generate(_fresh(inputs, len(group)), [each], start, do_sample=False)
            for first, run in enumerate(group):
                yield run, [self._written(tokens) for tokens in found[first :: len(group)]]
        for run in runs:
            if run not in together:
                yield run, self.write(inputs, run, ids, objects)

    def candidates(
        self,
        inputs: Mapping[str, Any],
        run: Run,
        ids: Sequence[str],
        objects: Objects = None,
        *,
        count: int = 1,
        guidance: Callable[[TextStart], Sequence[LogitsProcessor]] = lambda _: (),
    ) -> list[list[tuple[Written, float]]]:
        """Each picture's `count` best texts, which takes as many beams, with the model's own log-probability of each.

        `guidance` makes processors that change the scores before the decoder sees them.
        """
        # BLIP ends with the separator, whatever its saved settings say.
        separator = getattr(self.model.config.get_text_config(), "sep_token_id", None)
        ends = self.end_tokens if separator is None else [*self.end_tokens, separator]
        start, likelihood = TextStart(), Likelihood(len(ids), ends)
        found = self._search(inputs, run, ids, objects, start, [likelihood, *guidance(start)], count)
        texts = [(self._written(tokens), likelihood.of(row // count, tokens)) for row, tokens in enumerate(found)]
        return [texts[first : first + count] for first in range(0, len(texts), count)]

    def _search(
        self,
        inputs: Mapping[str, Any],
        run: Run,
        ids: Sequence[str],
        objects: Objects,
        start: TextStart,
        leading: Sequence[LogitsProcessor] = (),
        count: int = 1,
    ) -> list[list[int]]:
        settings: dict[str, Any] = {"do_sample": False} if run.decoder.samples else dict(run.decoder.settings)
        if "num_beam_groups" in settings:
            settings["custom_generate"] = diverse_beam_search
        processors = [*leading, *self._processors(run, ids, objects, start)]
        return self._generate(_fresh(inputs), processors, start, **settings, num_return_sequences=count)

    def _processors(self, run: Run, ids: Sequence[str], objects: Objects, start: TextStart) -> list[LogitsProcessor]:
        decoder = run.decoder
        processors = [*steering(decoder, self.tokenizer, objects), *self.constraints(start)]
        if decoder.samples:
            processors += seeded_sampling(decoder.settings, [[decoder.name, run.seed, identity] for identity in ids])
        return processors

    def _generate(
        self, inputs: Mapping[str, Any], processors: Sequence[LogitsProcessor], start: TextStart, **settings: Any
    ) -> list[list[int]]:
        sequences = self.model.generate(
            **inputs,
            **settings,
            logits_processor=LogitsProcessorList([start, *processors]),
            max_new_tokens=self.max_new_tokens,
        )
        return sequences[:, start.position :].tolist()

    def _written(self, tokens: list[int]) -> Written:
        closed = tokens[-1] in self.end_tokens or tokens[-1] in self.tokenizer.all_special_ids
        text = self.tokenizer.decode(tokens, skip_special_tokens=True).strip()
        return Written(text, cut_off=len(tokens) >= self.max_new_tokens and not closed)


def _fresh(inputs: Mapping[str, Any], copies: int = 1) -> dict[str, Any]:
    """New containers, with each row `copies` times. Beam search repeats an encoder's outputs in place."""

    def fresh(value: Any) -> Any:
        if isinstance(value, dict):
            return type(value)(**_fresh(value, copies))
        return value.repeat_interleave(copies, 0) if copies > 1 and isinstance(value, Tensor) else value

    return {key: fresh(value) for key, value in inputs.items()}
