"""Exclusions, means, agreement and regressions: what `tellmore ratings analyze` computes."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from tellmore import __version__
from tellmore.ratings.analysis.exclusions import Exclusion, grouped, screen
from tellmore.ratings.analysis.hypotheses import concadia_hypotheses
from tellmore.ratings.analysis.lowest import RatedText, lowest_rated
from tellmore.ratings.analysis.regression import Regression, regress, require_sampler
from tellmore.ratings.analysis.statistics import SAMPLES, bootstrap_interval, krippendorff_alpha
from tellmore.ratings.analysis.table import Layout, Ratings, Trial, read_ratings
from tellmore.ratings.design import Hypothesis
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.progress import progress

RESAMPLED = {
    "both": "participants and images",
    "participants": "participants",
    "images": "images",
    "ratings": "single ratings",
}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mean:
    """Of `n` values, with its 95% bootstrap interval, which is None where there is nothing to resample."""

    system: str
    criterion: str
    n: int
    mean: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Agreement:
    """Krippendorff's alpha at three levels, over the `items` that have two ratings or more."""

    criterion: str
    items: int
    interval: float | None
    ordinal: float | None
    nominal: float | None


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    question: str


@dataclass(frozen=True)
class Counts:
    participants: int
    images: int
    items: int
    trials: int


@dataclass(frozen=True)
class Analysis:
    """`read` counts all that the source holds, and `kept` what the exclusions leave. `columns` is how it was read."""

    source: str
    columns: dict[str, str]
    resample: str
    seed: int
    read: Counts
    kept: Counts
    exclusions: list[Exclusion]
    means: list[Mean]
    rejection_rates: list[Mean]
    agreement: list[Agreement]
    regressions: list[Regression]
    scales: dict[str, Scale]
    notes: list[str]
    lowest_rated: list[RatedText] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        regressions = [asdict(one) | {"hypothesis": one.hypothesis.model_dump()} for one in self.regressions]
        return {"format": 1, "tellmore": __version__, **asdict(self), "regressions": regressions}


def analyze(
    source: str | Path,
    layout: Layout | None = None,
    *,
    hypotheses: Sequence[Hypothesis] = (),
    regression: bool | None = None,
    exclude: bool = True,
    resample: str = "both",
    seed: int = 0,
) -> Analysis:
    """Analyses a ratings database, a Mechanical Turk batch file, or a long or wide table.

    Args:
        hypotheses: By default those of the database's design, or else H1 and H2 if the names are Concadia's.
        regression: By default it is fitted if there are hypotheses and the `bayes` extra is installed.
        exclude: Whether the exclusion rules apply.
        resample: What the bootstrap draws: both (participants and images), participants, images or ratings.
    """
    if resample not in RESAMPLED:
        raise InputError(f"resample takes one of {some_of(RESAMPLED)}, not {resample!r}")
    ratings = read_ratings(source, layout)
    chosen, screened, notes = _hypotheses(ratings, hypotheses, regression), screen(ratings, exclude), []
    kept = screened.kept
    if resample == "both" and not any(trial.participant for trial in ratings.trials):
        resample = "images"
    if not kept:
        notes.append("The exclusions leave no ratings. --no-exclusions keeps every participant.")
    if chosen and not regression:
        try:
            require_sampler()
        except InputError as error:
            chosen = []
            notes.append(f"No hypothesis is tested: {error}")
    regressions = regress(kept, chosen, seed) if chosen and kept else []
    notes += [f"{one.hypothesis.name} is {one.verdict}." for one in regressions if one.verdict.startswith("not ")]
    for note in notes:
        _log.warning("%s", note)
    by_system, judged = (sorted(grouped(some, lambda one: one.item.system).items()) for some in (kept, screened.judged))
    rated = [
        (system, criterion, values)
        for criterion in ratings.criteria
        for system, own in by_system
        if (values := [(trial, trial.ratings[criterion]) for trial in own if criterion in trial.ratings])
    ]
    ticked = [
        (system, "unrelated", [(trial, float(trial.unrelated)) for trial in own])
        for system, own in judged
        if "unrelated" in ratings.roles
    ]
    with progress("Drawing bootstrap samples", SAMPLES * (len(rated) + len(ticked))) as advance:
        means, rejection_rates = (
            [_mean(*group, resample, seed, advance) for group in some] for some in (rated, ticked)
        )
    return Analysis(
        source=str(source),
        columns={} if ratings.design else ratings.roles,
        resample=resample,
        seed=seed,
        read=_counts(ratings.trials),
        kept=_counts(kept),
        exclusions=screened.exclusions,
        means=means,
        rejection_rates=rejection_rates,
        agreement=[_agreement(kept, criterion) for criterion in ratings.criteria],
        regressions=regressions,
        scales={criterion: _scale(ratings, criterion) for criterion in ratings.criteria},
        notes=notes,
        lowest_rated=[one for name in ratings.criteria for one in lowest_rated(kept, name, ratings.roles.get("text"))],
    )


def _hypotheses(ratings: Ratings, given: Sequence[Hypothesis], regression: bool | None) -> Sequence[Hypothesis]:
    systems = sorted({trial.item.system for trial in ratings.trials if not trial.item.is_check})
    for one in given:
        for names, known, kind in (
            ([one.criterion], ratings.criteria, "criterion"),
            ([one.higher, one.lower], systems, "system"),
        ):
            if unknown := [name for name in names if name not in known]:
                raise InputError(f"{ratings.file.path} has no {kind} {some_of(unknown)}. It has {some_of(known, 20)}")
    designed = [one for one in ratings.design.hypotheses if one.criterion in ratings.criteria] if ratings.design else []
    chosen = given or designed or concadia_hypotheses(systems, ratings.criteria)
    if regression and not chosen:
        raise InputError(f"{ratings.file.path}: say what to test, with --hypothesis CRITERION,HIGHER,LOWER")
    return () if regression is False else chosen


def _counts(trials: Sequence[Trial]) -> Counts:
    items = {trial.item for trial in trials if not trial.item.is_check}
    people = {trial.participant for trial in trials} - {None}
    return Counts(len(people), len({item.image for item in items}), len(items), len(trials))


def _mean(
    system: str,
    criterion: str,
    rated: Sequence[tuple[Trial, float]],
    resample: str,
    seed: int,
    advance: Callable[[int], None],
) -> Mean:
    values, people, images = zip(
        *sorted((value, one.participant or "", one.item.image) for one, value in rated), strict=True
    )
    fixed = [0] * len(values)
    rows = range(len(values)) if resample == "ratings" else fixed if resample == "images" else people
    columns = images if resample in ("both", "images") else fixed
    low, high = bootstrap_interval(values, rows, columns, seed, advance) or (None, None)
    return Mean(system, criterion, len(values), fmean(values), low, high)


def _agreement(trials: Sequence[Trial], criterion: str) -> Agreement:
    """Someone who rated an item twice counts once, with their mean: agreeing with oneself is no agreement."""
    rated = grouped((trial for trial in trials if criterion in trial.ratings), lambda trial: trial.item)
    units = [
        [
            fmean(one.ratings[criterion] for one in same)
            for same in grouped(own, lambda one: one.participant or one).values()
        ]
        for own in rated.values()
    ]
    alphas = (krippendorff_alpha(units, level) for level in ("interval", "ordinal", "nominal"))
    return Agreement(criterion, sum(len(unit) > 1 for unit in units), *alphas)


def _scale(ratings: Ratings, criterion: str) -> Scale:
    """A table does not state its scale. It is taken to start at 0 or 1, unless ratings go lower."""
    if ratings.design:
        return next(Scale(one.min, one.max, one.text) for one in ratings.design.questions if one.name == criterion)
    values = [trial.ratings[criterion] for trial in ratings.trials if criterion in trial.ratings]
    return Scale(1 if min(values) >= 1 else min(0, min(values)), math.ceil(max(values)), "")
