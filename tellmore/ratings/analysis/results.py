"""Compute the exclusions, means, agreement and regressions of `tellmore ratings analyze`."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from heapq import nsmallest
from pathlib import Path
from statistics import fmean
from typing import Any

from tellmore import __version__
from tellmore.ratings.analysis.exclusions import Exclusion, exclusion_notes, grouped, rated_items, screen
from tellmore.ratings.analysis.regression import Regression, concadia_hypotheses, regress, require_sampler
from tellmore.ratings.analysis.statistics import SAMPLES, bootstrap_interval, krippendorff_alpha
from tellmore.ratings.analysis.table import Layout, Ratings, Trial, read_ratings
from tellmore.ratings.columns import number
from tellmore.ratings.design import Hypothesis, nfc
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.progress import progress

RESAMPLED = {
    "both": "participants and images",
    "participants": "participants",
    "images": "images",
    "ratings": "single ratings",
}
_LOWEST_LISTED = 20
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mean:
    """The mean of `n` values with its 95% bootstrap interval, which is None if there is nothing to resample."""

    system: str
    criterion: str
    n: int
    mean: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class RaterAgreement:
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
class TrialCounts:
    participants: int
    images: int
    items: int
    trials: int


@dataclass(frozen=True)
class RatedText:
    """One text with the `mean` of its `n` ratings. `text` is None if the table does not hold the texts."""

    criterion: str
    id: str
    system: str
    text: str | None
    n: int
    mean: float


@dataclass(frozen=True)
class AnswerCounts:
    """How often each answer was given to a choice, text or closing question, the commonest first.

    `system` is None for a closing question, and `mean` is None unless all answers are numbers.
    """

    question: str
    system: str | None
    counts: dict[str, int]
    unanswered: int
    mean: float | None


@dataclass(frozen=True)
class Analysis:
    """The results of `analyze`: exclusions, means, agreement, regressions and counts of other answers.

    `read` counts all that the source holds, and `kept` what the exclusions leave. `columns` maps roles to the table's
    columns, and `unread` names those that were not used.
    """

    source: str
    columns: dict[str, str]
    resample: str
    seed: int
    read: TrialCounts
    kept: TrialCounts
    exclusions: list[Exclusion]
    means: list[Mean]
    rejection_rates: list[Mean]
    agreement: list[RaterAgreement]
    regressions: list[Regression]
    scales: dict[str, Scale]
    notes: list[str]
    lowest_rated: list[RatedText] = field(default_factory=list)
    answers: list[AnswerCounts] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """The results as the plain values that `ratings analyze --json` prints."""
        regressions = [asdict(fit) | {"hypothesis": fit.hypothesis.model_dump()} for fit in self.regressions]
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
    """Analyse the ratings in a database, a long or wide table, or a Mechanical Turk batch file.

    Args:
        hypotheses: By default those of the database's design, or else H1 and H2 if the names are Concadia's.
        regression: By default it is fitted if there are hypotheses and the `bayes` extra is installed.
        exclude: Whether the exclusion rules apply.
        resample: What the bootstrap draws: both (participants and images), participants, images or ratings.
    """
    if resample not in RESAMPLED:
        raise InputError(f"resample takes one of {some_of(RESAMPLED)}, not {resample!r}")
    ratings = read_ratings(source, layout)
    chosen, screened = _hypotheses(ratings, hypotheses, regression), screen(ratings, exclude)
    kept, notes = screened.kept, list(exclusion_notes(ratings, screened))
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
    notes += [f"{fit.hypothesis.name} is {fit.verdict}." for fit in regressions if fit.verdict.startswith("not ")]
    for note in notes:
        _log.warning("%s", note)
    rated = [
        (system, criterion, values)
        for criterion in ratings.criteria
        for system, own in _by_system(kept)
        if (values := [(trial, trial.ratings[criterion]) for trial in own if criterion in trial.ratings])
    ]
    ticked = [
        (system, "unrelated", [(trial, float(trial.unrelated)) for trial in own])
        for system, own in _by_system(screened.judged)
        if "unrelated" in ratings.roles
    ]
    with progress("Drawing bootstrap samples", SAMPLES * (len(rated) + len(ticked))) as advance:
        means = [_mean(*group, resample, seed, advance) for group in rated]
        rejection_rates = [_mean(*group, resample, seed, advance) for group in ticked]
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
        lowest_rated=[text for name in ratings.criteria for text in _lowest(kept, name, ratings.roles.get("text"))],
        answers=list(_other_answers(ratings, screened.judged)),
        unread=list(ratings.unread),
    )


def _by_system(trials: Sequence[Trial]) -> list[tuple[str, list[Trial]]]:
    return sorted(grouped(trials, lambda trial: trial.item.system).items())


def _hypotheses(ratings: Ratings, given: Sequence[Hypothesis], regression: bool | None) -> Sequence[Hypothesis]:
    systems = sorted({trial.item.system for trial in ratings.trials if not trial.item.is_check})
    for claim in given:
        for kind, name, known in (
            ("criterion", claim.criterion, ratings.criteria),
            *(("system", system, systems) for system in (claim.higher, claim.lower)),
        ):
            if name not in known:
                raise InputError(f"{ratings.file.path} has no {kind} {name!r}. It has {some_of(known, 20)}")
    stored = ratings.design.hypotheses if ratings.design else ()
    designed = [claim for claim in stored if claim.criterion in ratings.criteria]
    chosen = given or designed or concadia_hypotheses(systems, ratings.criteria)
    if regression and not chosen:
        raise InputError(f"{ratings.file.path}: say what to test, with --hypothesis CRITERION,HIGHER,LOWER")
    return () if regression is False else chosen


def _counts(trials: Sequence[Trial]) -> TrialCounts:
    items = {trial.item for trial in trials if not trial.item.is_check}
    people = {trial.participant for trial in trials} - {None}
    return TrialCounts(len(people), len({item.image for item in items}), len(items), len(trials))


def _mean(
    system: str,
    criterion: str,
    rated: Sequence[tuple[Trial, float]],
    resample: str,
    seed: int,
    advance: Callable[[int], None],
) -> Mean:
    ordered = sorted((value, trial.participant or "", trial.item.image) for trial, value in rated)
    values, people, images = zip(*ordered, strict=True)
    fixed = [0] * len(values)
    rows = range(len(values)) if resample == "ratings" else fixed if resample == "images" else people
    columns = images if resample in ("both", "images") else fixed
    low, high = bootstrap_interval(values, rows, columns, seed, advance) or (None, None)
    return Mean(system, criterion, len(values), fmean(values), low, high)


def _agreement(trials: Sequence[Trial], criterion: str) -> RaterAgreement:
    """Krippendorff's alpha for one criterion. Someone who rated an item twice counts once, with their mean."""
    units = []
    for own in rated_items(trials, criterion).values():
        raters = grouped(own, lambda trial: trial.participant or trial).values()
        units.append([fmean(trial.ratings[criterion] for trial in same) for same in raters])
    alphas = (krippendorff_alpha(units, level) for level in ("interval", "ordinal", "nominal"))
    return RaterAgreement(criterion, sum(len(unit) > 1 for unit in units), *alphas)


def _scale(ratings: Ratings, criterion: str) -> Scale:
    """A criterion's range. A table does not state it, so it is taken to start at 0 or 1, unless ratings go lower."""
    if ratings.design:
        [asked] = [question for question in ratings.design.questions if question.name == criterion]
        return Scale(asked.min, asked.max, asked.text)
    values = [trial.ratings[criterion] for trial in ratings.trials if criterion in trial.ratings]
    return Scale(1 if min(values) >= 1 else min(0, min(values)), math.ceil(max(values)), "")


def _lowest(trials: Sequence[Trial], criterion: str, text_column: str | None) -> list[RatedText]:
    """The texts with the lowest means, lowest first. Among equal means, the one with more ratings comes first."""
    texts = []
    for item, own in rated_items(trials, criterion).items():
        cell = item.row.values.get(text_column) if text_column else None
        text = None if cell is None else " ".join(map(str, cell if isinstance(cell, list) else [cell]))
        mean = fmean(trial.ratings[criterion] for trial in own)
        texts.append(RatedText(criterion, item.id, item.system, text, len(own), mean))
    return nsmallest(_LOWEST_LISTED, texts, key=lambda low: (low.mean, -low.n, low.id, low.system, low.text or ""))


def _other_answers(ratings: Ratings, judged: Sequence[Trial]) -> Iterator[AnswerCounts]:
    """Count a trial's other answers by system, and a closing question's once for each participant, excluded or not."""
    people = grouped(ratings.trials, lambda trial: trial.participant or trial).values()
    for column in ratings.answer_columns:
        kind, _, question = column.partition("_")
        if kind == "closing":
            yield _count_answers(question, None, [next(filter(None, _cells(own, column)), "") for own in people])
        else:
            yield from (_count_answers(question, system, _cells(own, column)) for system, own in _by_system(judged))


def _cells(trials: Sequence[Trial], column: str) -> list[str]:
    cells = (trial.row.values.get(column) for trial in trials)
    return ["" if cell is None else nfc(str(cell)).strip() for cell in cells]


def _count_answers(question: str, system: str | None, cells: list[str]) -> AnswerCounts:
    given = sorted(filter(None, cells))
    numbers = [value for answer in given if (value := number(answer)) is not None]
    mean = fmean(numbers) if given and len(numbers) == len(given) else None
    return AnswerCounts(question, system, dict(Counter(given).most_common()), len(cells) - len(given), mean)
