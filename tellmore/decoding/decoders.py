"""The table of decoders. It imports no heavy library."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any

from tellmore.backends.interface import Candidates, Capability, LoadedModel, Objects, Request, Run, Strategy
from tellmore.decoding import steering
from tellmore.runtime.errors import InputError

PAPER_DECODERS = ("g", "b2", "s25", "s50", "s75", "s100", "st50", "n25", "n50", "n95", "db2")
_NAME = r"[a-z][a-z0-9_-]*"
Processors = Callable[[Mapping[str, Any], Any, Any], Sequence[Any]]


@dataclass(frozen=True)
class Decoder(Strategy):
    """A decoding method, which `model.generate(**inputs, **decoder.settings)` runs on any model.

    On a stock model, diverse beam search also needs `custom_generate=diverse_beam_search`. A steered decoder also needs
    its `logits_processors`, whose parameters are in `steering`. One that the user has named is the `same_as` its parts.
    `vf` chooses among samples, so only tellmore can run it. Without a `verifier` it loads the usual one.
    """

    steering: Mapping[str, Any] = field(default_factory=dict)
    same_as: str | None = field(default=None, repr=False)
    verifier: Any = field(default=None, repr=False, compare=False)

    @classmethod
    def named(cls, name: str) -> "Decoder":
        """Looks up a decoder by its name, which may end in a number: `g`, `b5`, `db4`, `s25`, `st50`, `n90`.

        `+` combines several, as in `st70+n90+rp110`, and `warm=st70+n90` gives the result a name.
        """
        own, equals, parts = (part.strip() for part in name.rpartition("="))
        if equals:
            if not re.fullmatch(_NAME, own) or _look_up(own)[0]:
                raise InputError(f"a decoder's name is a lower-case word that no other decoder has, not {own!r}")
            return replace(cls.named(parts), name=own, same_as=parts)
        if "+" in name:
            return _combined(name, [cls.named(part.strip()) for part in name.split("+")])
        entry, number = _look_up(name)
        if entry is None:
            raise InputError(f"unknown decoder {name!r}. The forms are {decoder_forms()}")
        description = entry.description.format(n=number, share=number / 100) if number else entry.description
        return cls(name, description, entry.settings(number), dict(entry.steering))

    @property
    def needs_objects(self) -> bool:
        """Whether it is steered by each image's objects."""
        return self._entry.needs_objects

    @property
    def chooses(self) -> bool:
        """Whether the verifier chooses its texts."""
        return self._entry.writer is not None

    def writer(self, model: LoadedModel) -> Callable[[Sequence[Request], Run], Candidates]:
        """Makes what writes in place of the back end, for a decoder that `chooses`."""
        return resolve_name(str(self._entry.writer))(model, self.steering, self.verifier)

    @property
    def needs(self) -> Capability:
        return super().needs | Capability.LOGITS_PROCESSORS if self._entry.processors else super().needs

    def logits_processors(self, tokenizer: Any, objects: Objects | None) -> list[Any]:
        if self._entry.processors:
            return list(self._entry.processors(self.steering, tokenizer, objects))
        if self.steering and not self.chooses:
            raise InputError(f"the decoder {self.name} has steering, but no processors. Add it with register_decoder")
        return []

    def check_objects(self, objects: Objects | None) -> None:
        """Raises an `InputError` if it needs objects and there are none."""
        if self.needs_objects and objects is None:
            raise InputError(f"the decoder {self.name} needs each image's objects")

    def fingerprint(self, objects: Sequence[Any]) -> list[Any]:
        """Gives all that shapes its text for an image with these objects, apart from its name and the seed."""
        return self._entry.fingerprint(self, objects)

    @property
    def _entry(self) -> "DecoderEntry":
        if entry := _look_up(self.name)[0]:
            return entry
        parts = (_look_up(part.strip())[0] for part in (self.same_as or self.name).split("+"))
        steered = next((entry for entry in parts if entry and entry.steers), DecoderEntry("", lambda _: {}))
        return steered if steered.writer else replace(steered, fingerprint=_all_settings)


def _combined(name: str, parts: Sequence[Decoder]) -> Decoder:
    samples, steered = any(part.samples for part in parts), [part for part in parts if part._entry.steers]
    if samples and any(part.beams > 1 or part.name == "g" for part in parts):
        raise InputError(f"the decoder {name} would both search and sample")
    given = Counter(key for part in parts for key, value in part.settings.items() if value and key != "do_sample")
    if twice := [key for key, count in given.items() if count > 1] + ["its steering"] * (len(steered) > 1):
        raise InputError(f"the decoder {name} sets {twice[0]} twice")
    settings: dict[str, Any] = {}
    for part in parts:
        settings |= {key: value for key, value in part.settings.items() if value or key not in settings}
    description = " with ".join(part.description for part in parts)
    return Decoder(name, description, settings, steered[0].steering if steered else {})


@dataclass(frozen=True)
class DecoderEntry:
    """A row of the table: one decoder, or a family whose names end in one of `numbers`.

    Args:
        description: In a family, `{n}` stands for the number and `{share}` for a hundredth of it.
        settings: Gives the arguments of `generate()` for a number.
        steering, processors, needs_objects: As `register_decoder` takes them.
        fingerprint: Tells stored texts apart where the decoder's name is not enough.
        writer: The `module:class` of a writer that asks the back end several times for a text.
    """

    description: str
    settings: Callable[[int], dict[str, Any]]
    numbers: range | None = None
    steering: Mapping[str, Any] = field(default_factory=dict)
    processors: Processors | None = None
    needs_objects: bool = False
    fingerprint: Callable[[Decoder, Sequence[Any]], list[Any]] = lambda *_: []
    writer: str | None = None

    @property
    def steers(self) -> bool:
        return bool(self.processors or self.writer)


def _greedy(_: int) -> dict[str, Any]:
    return {"do_sample": False}


def _beams(count: int, **more: Any) -> dict[str, Any]:
    return {"do_sample": False, "num_beams": count, "length_penalty": 0.0, **more}


def _sampling(**more: Any) -> dict[str, Any]:
    return {"do_sample": True, "top_k": 0, **more}  # the library's default is a top-k of 50


def _all_settings(decoder: Decoder, objects: Sequence[Any]) -> list[Any]:
    return [dict(decoder.settings), dict(decoder.steering), repr(objects) if decoder.needs_objects else None]


def _with_verifier(decoder: Decoder, objects: Sequence[Any]) -> list[Any]:
    return [*_all_settings(decoder, objects), decoder.verifier and decoder.verifier.record()]


_BEAMS, _ANY = range(2, 65), range(1, 1_000_000)
DECODERS = {
    "g": DecoderEntry("greedy search", _greedy),
    "b": DecoderEntry("beam search with {n} beams", _beams, _BEAMS),
    "db": DecoderEntry(
        "diverse beam search with {n} groups", lambda n: _beams(n, num_beam_groups=n, diversity_penalty=0.5), _BEAMS
    ),
    "s": DecoderEntry("top-k sampling, k = {n}", lambda n: _sampling(top_k=n), _ANY),
    "n": DecoderEntry("nucleus sampling, p = {share:g}", lambda n: _sampling(top_p=n / 100), range(1, 101)),
    "st": DecoderEntry("sampling at temperature {share:g}", lambda n: _sampling(temperature=n / 100), _ANY),
    "mp": DecoderEntry("min-p sampling, p = {share:g}", lambda n: _sampling(min_p=n / 100), range(1, 101)),
    "rp": DecoderEntry(
        "a repetition penalty of {share:g}", lambda n: _greedy(0) | {"repetition_penalty": n / 100}, range(101, 501)
    ),
    "pure": DecoderEntry("sampling from the whole distribution", lambda _: _sampling()),
    "gr": DecoderEntry(
        "greedy search, steered to the image's objects",
        _greedy,
        steering=steering.GROUNDED,
        processors=steering.grounded,
        needs_objects=True,
        fingerprint=lambda decoder, objects: steering.grounded_fingerprint(decoder.steering, objects),
    ),
    "tb": DecoderEntry(
        "greedy search with trigram blocking", _greedy, steering={"blocked_run": 3}, processors=steering.block_trigrams
    ),
    "vf": DecoderEntry(
        "the verifier's choice among several next sentences",
        lambda _: _sampling(temperature=0.8, top_p=0.9),
        steering={"samples": 3, "detail": 0.5, "greedy_lead": 0.05},
        fingerprint=_with_verifier,
        writer="tellmore.verification.choosing:VerifiedWriter",
    ),
}
_BUILT_IN = dict(DECODERS)
_SEARCH_SETTINGS = ("num_beams", "length_penalty", "num_beam_groups", "diversity_penalty", "repetition_penalty")
_SAMPLING_SETTINGS = ("temperature", "top_k", "top_p", "min_p", "repetition_penalty")


def register_decoder(
    name: str,
    description: str,
    settings: Mapping[str, Any] | None = None,
    *,
    processors: Processors | None = None,
    steering: Mapping[str, Any] | None = None,
    needs_objects: bool = False,
) -> None:
    """Adds a decoder, which can then be named wherever the built-in ones can. An earlier one of yours is replaced.

    Args:
        settings: Arguments of `generate()`. The default is greedy search. One that would have no effect is refused.
        processors: Called with `steering`, the tokenizer and each image's objects, it gives logits processors.
        steering: The parameters of those processors, which JSON must be able to hold. Results record them, and stored
            texts are reused only if they are equal.
        needs_objects: Whether to find each image's objects for the processors.
    """
    if not re.fullmatch(_NAME, name) or _look_up(name, _BUILT_IN)[0]:
        raise InputError(f"a decoder's name is a lower-case word that no built-in decoder has, not {name!r}")
    given, steering = dict(settings or {}), dict(steering or {})
    samples = bool(given.pop("do_sample", False))
    allowed = _SAMPLING_SETTINGS if samples else _SEARCH_SETTINGS
    if unknown := [key for key in given if key not in allowed]:
        kind = f"do_sample={samples} takes {', '.join(allowed)}"
        raise InputError(f"the decoder {name} cannot have {', '.join(unknown)}: {kind}. For more, give processors")
    if (steering or needs_objects) and not processors:
        raise InputError(f"the decoder {name} needs processors, or its steering and objects would have no effect")
    json.dumps([given, steering])  # a TypeError here is better than one after the model has loaded
    defaults = _sampling() if samples else _beams(given["num_beams"]) if "num_beams" in given else _greedy(0)
    entry = DecoderEntry(
        description, lambda _: defaults | given, None, steering, processors, needs_objects, _all_settings
    )
    DECODERS[name] = entry


def _look_up(name: str, table: Mapping[str, DecoderEntry] = DECODERS) -> tuple[DecoderEntry | None, int]:
    if (entry := table.get(name)) and not entry.numbers:
        return entry, 0
    parts = re.fullmatch(r"([a-z]+)([1-9][0-9]{0,5})", name)
    if parts and (entry := table.get(parts[1])) and int(parts[2]) in (entry.numbers or ()):
        return entry, int(parts[2])
    return None, 0


def decoder_forms() -> str:
    """Lists every decoder with its description, for help and errors."""
    forms = []
    for name, entry in DECODERS.items():
        description = entry.description.replace("{n}", "N").replace("{share:g}", "N/100")
        limits = (
            f"; N from {entry.numbers[0]} to {entry.numbers[-1]}" if entry.numbers and entry.numbers != _ANY else ""
        )
        forms.append(f"{name}{'N' if entry.numbers else ''} ({description}{limits})")
    return ", ".join(forms) + ". Combine them as in st70+n90, and name one as in warm=st70+n90"


def steered_by_objects(names: Iterable[str] = DECODERS) -> list[str]:
    """Gives those of the names whose decoders need each image's objects. Unknown names are passed over."""
    return [name for name in names if Decoder(name, "", {}).needs_objects]


@dataclass(frozen=True)
class DecoderRun(Run):
    """A run whose decoder comes from the table."""

    decoder: Decoder


def plan_runs(decoders: Iterable[str], seeds: Iterable[int]) -> list[DecoderRun]:
    """Makes one run for each search, and one for each sampling decoder and seed."""
    if isinstance(decoders, str):
        raise InputError(f"decoders must be a list of names, not the string {decoders!r}")
    chosen, seeds = [Decoder.named(name) for name in dict.fromkeys(decoders)], list(dict.fromkeys(seeds))
    if twice := [name for name, count in Counter(decoder.name for decoder in chosen).items() if count > 1]:
        raise InputError(f"two decoders are named {twice[0]}")
    if not chosen:
        raise InputError("name at least one decoder")
    if not seeds or min(seeds) < 0:
        raise InputError("give at least one seed, and none below 0")
    return [
        DecoderRun(decoder, seed, f"{decoder.name}@{seed}" if decoder.samples and len(seeds) > 1 else decoder.name)
        for decoder in chosen
        for seed in (seeds if decoder.samples else [None])
    ]


class Writers:
    """Hands each run to the model's back end, or to its decoder's own writer. It keeps what those have loaded."""

    def __init__(self, model: LoadedModel, decoders: Iterable[Decoder]) -> None:
        self._backend = model.backend
        self._own = {decoder.name: decoder.writer(model) for decoder in decoders if decoder.chooses}

    def generate_all(self, requests: Sequence[Request], runs: Sequence[Run]) -> Iterator[tuple[Run, Candidates]]:
        if plain := [run for run in runs if run.decoder.name not in self._own]:
            yield from self._backend.generate_all(requests, plain)
        yield from ((run, write(requests, run)) for run in runs if (write := self._own.get(run.decoder.name)))


def without_seed(system: str) -> str:
    """Gives the decoder's name of a system such as `n50@1`."""
    return re.sub(r"(?<=.)@[0-9]+$", "", system)
