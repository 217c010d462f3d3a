"""Concadia's hypotheses, and its Bayesian mixed-effects regression that tests one hypothesis at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tellmore.ratings.analysis.statistics import codes
from tellmore.ratings.analysis.table import Trial
from tellmore.ratings.design import Hypothesis
from tellmore.runtime.errors import needs_extra
from tellmore.runtime.progress import progress

if TYPE_CHECKING:
    from tellmore.ratings.analysis.mixed_model import Posterior

_FEWEST_RATINGS = 5
_DESCRIPTION, _CAPTION = re.compile(r"descr(iptions?)?", re.I), re.compile(r"capt(ions?)?", re.I)
_IMAGINE, _LEARN = re.compile(r"imagin|replace|reconstruct|useful", re.I), re.compile(r"learn|beyond", re.I)


@dataclass(frozen=True)
class Regression:
    """The test of a hypothesis. `posterior` is of `higher` minus `lower`; if it is None, `verdict` says why."""

    hypothesis: Hypothesis
    ratings: int
    verdict: str
    formula: str | None = None
    posterior: "Posterior | None" = None


def concadia_hypotheses(systems: Sequence[str], criteria: Sequence[str]) -> list[Hypothesis]:
    """H1 and H2 for each pair of systems that are named like `generated_description` and `generated_caption`."""
    descriptions, captions = (
        {word.sub("", name): name for name in systems if word.search(name)} for word in (_DESCRIPTION, _CAPTION)
    )
    imagine, learn = (next((name for name in criteria if word.search(name)), None) for word in (_IMAGINE, _LEARN))
    found = []
    for rest in sorted(descriptions.keys() & captions.keys(), key=lambda rest: (len(rest), rest)):
        description, caption = descriptions[rest], captions[rest]
        suffix = f", {source}" if (source := rest.strip("_- ")) else ""
        if imagine:
            found.append(Hypothesis(name=f"H1{suffix}", criterion=imagine, higher=description, lower=caption))
        if learn:
            found.append(Hypothesis(name=f"H2{suffix}", criterion=learn, higher=caption, lower=description))
    return found


def require_sampler() -> None:
    with needs_extra("bayes", "the regression"):
        import tellmore.ratings.analysis.mixed_model  # noqa: F401


def regress(trials: Sequence[Trial], hypotheses: Sequence[Hypothesis], seed: int = 0) -> list[Regression]:
    require_sampler()
    levels = max(len({trial.participant for trial in trials}), len({trial.item.image for trial in trials}))
    results = []
    with progress("Fitting the regressions", len(hypotheses)) as advance:
        for hypothesis in hypotheses:
            results.append(_regress(trials, hypothesis, levels, seed))
            advance(1)
    return results


def _regress(trials: Sequence[Trial], hypothesis: Hypothesis, levels: int, seed: int) -> Regression:
    from tellmore.ratings.analysis.mixed_model import Grouping, fit

    rows = sorted(
        (trial.participant or "", trial.item.image, trial.item.system == hypothesis.higher, rating)
        for trial in trials
        if trial.item.system in (hypothesis.higher, hypothesis.lower)
        and (rating := trial.ratings.get(hypothesis.criterion)) is not None
    )
    higher = sum(row[2] for row in rows)
    if min(higher, len(rows) - higher) < _FEWEST_RATINGS:
        return Regression(hypothesis, len(rows), f"not fitted: a system has fewer than {_FEWEST_RATINGS} ratings")
    people, images, *numbers = zip(*rows, strict=True)
    condition, values = map(np.array, numbers)
    if not np.ptp(values[condition]) and not np.ptp(values[~condition]):
        return Regression(hypothesis, len(rows), "not fitted: each system's ratings are constant")
    groupings, formula = [], f"{hypothesis.criterion} ~ condition"
    for name, labels in (("participant", people), ("image", images)):
        index = codes(labels)
        count, cells = index.max() + 1, len(np.unique(2 * index + condition))
        # An intercept needs a level with several ratings. A slope needs one in both conditions, and a repeated cell.
        intercepts = bool(1 < count < len(rows))
        slopes = intercepts and bool(count < cells < len(rows))
        groupings.append(Grouping(index, intercepts, slopes))
        if intercepts:
            formula += f" + (1 + condition | {name})" if slopes else f" + (1 | {name})"
    posterior = fit(values, condition, groupings[0], groupings[1], levels, seed)
    if not posterior.converged:
        verdict = "not converged"
    else:
        verdict = "supported" if posterior.low > 0 else "contradicted" if posterior.high < 0 else "no evidence"
    return Regression(hypothesis, len(rows), verdict, formula, posterior)
