"""The scores of one system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tellmore.runtime.errors import InputError
from tellmore.scoring.measurement import Statistics


@dataclass(frozen=True, eq=False)
class Scores:
    """One system's scores: for the corpus and for each row, with their signatures and warnings.

    `corpus`, `rows` and `signatures` have the same keys. Numbers are unscaled, as `pycocoevalcap` returns them.
    The corpus value of BLEU and METEOR comes from summed counts, so it is not the mean of the rows.
    `details` say for each row what a metric found, such as the `invented` words of CHAIR.
    """

    corpus: dict[str, float]
    rows: dict[str, np.ndarray] = field(repr=False)
    signatures: dict[str, str]
    notes: tuple[str, ...]
    _runs: tuple[Mapping[str, Statistics], ...] = field(repr=False)
    _references: str = field(repr=False)  # a digest that also depends on the order of the rows
    details: Mapping[str, Sequence[object]] = field(default_factory=dict, repr=False)


def summarize(
    runs: Sequence[Mapping[str, Statistics]], signatures: dict[str, str], notes: Sequence[str], references: str
) -> Scores:
    """The scores of one or more runs of a system, from their statistics."""
    return Scores(
        corpus={key: float(np.mean([run[key].corpus for run in runs])) for key in signatures},
        rows={key: np.mean([run[key].rows for run in runs], axis=0) for key in signatures},
        signatures=signatures,
        notes=tuple(dict.fromkeys(notes)),
        _runs=tuple(runs),
        _references=references,
    )


def average(runs: Sequence[Scores]) -> Scores:
    """Averages the scores of one system's runs with several seeds.

    `intervals` and `compare` then resample images, and average the runs on each sample.
    """
    if not runs:
        raise InputError("there are no runs to average")
    check_alike({f"run {place}": scores for place, scores in enumerate(runs, 1)})
    notes = [note for scores in runs for note in scores.notes]
    return summarize([run for scores in runs for run in scores._runs], runs[0].signatures, notes, runs[0]._references)


def check_alike(named: Mapping[str, Scores]) -> None:
    """Refuses scores that differ in their references, the order of their rows or their settings."""
    (first, expected), *others = named.items()
    for name, scores in others:
        if scores._references != expected._references:
            raise InputError(f"{first!r} and {name!r} were not scored on the same references in the same order")
        for key in dict.fromkeys([*expected.signatures, *scores.signatures]):
            theirs, ours = (side.signatures.get(key, f"no {key}") for side in (expected, scores))
            if theirs != ours:
                raise InputError(f"{first!r} and {name!r} were not scored alike: {theirs} against {ours}")
