"""Decoders by name."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tellmore.runtime.errors import InputError

PAPER_DECODERS = ("g", "b2", "s25", "s50", "s75", "s100", "st50", "n25", "n50", "n95", "db2")
_MOST_BEAMS = 64
_DIVERSITY_PENALTY = 0.5
_GROUNDED = {"min_score": 0.4, "bonus": 2.0, "repeat_penalty": 1.0, "free_repeat": 3}


@dataclass(frozen=True)
class Decoder:
    """`model.generate(**inputs, **decoder.settings)` runs it, on tellmore's models and on stock ones.

    On a stock model, diverse beam search also needs `custom_generate=diverse_beam_search`. A decoder with `steering`
    also needs a `GroundedLogitsProcessor` or a `TrigramBlockingLogitsProcessor`, which takes those settings.
    """

    name: str
    description: str
    settings: Mapping[str, Any]
    steering: Mapping[str, Any] = field(default_factory=dict)

    @property
    def needs_objects(self) -> bool:
        return self.name == "gr"

    @property
    def samples(self) -> bool:
        return bool(self.settings["do_sample"])

    @classmethod
    def named(cls, name: str) -> "Decoder":
        """`g`, `gr`, `tb`, `pure`, or a family and a number: `b5`, `db4`, `s25`, `st50`, `n90`."""
        parts = re.fullmatch(r"([a-z]+)([1-9][0-9]{0,5})?", name)
        family, number = (parts[1], int(parts[2] or 0)) if parts else ("", 0)
        beams = {"do_sample": False, "num_beams": number, "length_penalty": 0.0}
        sampling = {"do_sample": True, "top_k": 0}  # the library's default is a top-k of 50
        match family:
            case "g" if not number:
                return cls(name, "greedy search", {"do_sample": False})
            case "gr" if not number:
                return cls(name, "greedy search, steered to the image's objects", {"do_sample": False}, _GROUNDED)
            case "tb" if not number:
                return cls(name, "greedy search with trigram blocking", {"do_sample": False}, {"blocked_run": 3})
            case "b" if 2 <= number <= _MOST_BEAMS:
                return cls(name, f"beam search with {number} beams", beams)
            case "db" if 2 <= number <= _MOST_BEAMS:
                groups = {"num_beam_groups": number, "diversity_penalty": _DIVERSITY_PENALTY}
                return cls(name, f"diverse beam search with {number} groups", beams | groups)
            case "pure" if not number:
                return cls(name, "sampling from the whole distribution", sampling)
            case "s" if number:
                return cls(name, f"top-k sampling, k = {number}", sampling | {"top_k": number})
            case "st" if number:
                return cls(name, f"sampling at temperature {number / 100:g}", {**sampling, "temperature": number / 100})
            case "n" if 1 <= number <= 100:
                return cls(name, f"nucleus sampling, p = {number / 100:g}", {**sampling, "top_p": number / 100})
        raise InputError(
            f"unknown decoder {name!r}. The forms are g (greedy), b2 to b{_MOST_BEAMS} (beam), db2 to db{_MOST_BEAMS} "
            "(diverse beam), s50 (top-k), n1 to n100 (nucleus, in percent), st50 (temperature, in percent), pure, "
            "gr (grounded) and tb (trigram blocking)"
        )


@dataclass(frozen=True)
class Run:
    """One decoder with one seed. `system` names its texts: `n50`, or `n50@1` among several seeds."""

    decoder: Decoder
    seed: int | None
    system: str


def plan_runs(decoders: Iterable[str], seeds: Iterable[int]) -> list[Run]:
    """Each search once, and each sampling decoder once for every seed."""
    if isinstance(decoders, str):
        raise InputError(f"decoders must be a list of names, not the string {decoders!r}")
    chosen, seeds = [Decoder.named(name) for name in dict.fromkeys(decoders)], list(dict.fromkeys(seeds))
    if not chosen:
        raise InputError("name at least one decoder")
    if not seeds or min(seeds) < 0:
        raise InputError("give at least one seed, and none below 0")
    runs = []
    for decoder in chosen:
        if not decoder.samples:
            runs.append(Run(decoder, None, decoder.name))
        else:
            runs += [Run(decoder, seed, f"{decoder.name}@{seed}" if len(seeds) > 1 else decoder.name) for seed in seeds]
    return runs


def without_seed(system: str) -> str:
    return re.sub(r"(?<=.)@[0-9]+$", "", system)
