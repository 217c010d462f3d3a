"""How metrics agree with people, as in Table 3 of Ilinykh and Dobnik: what `tellmore ratings correlate` computes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from tellmore.ratings.analysis.exclusions import Exclusion, grouped, screen
from tellmore.ratings.analysis.metric_values import MetricOptions, check_metrics, measure, needs_references
from tellmore.ratings.analysis.rated_texts import rated_texts, with_references
from tellmore.ratings.analysis.statistics import Coefficients, coefficients
from tellmore.ratings.analysis.table import Item, Layout, Trial, read_ratings
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path

TABLE_3 = ("bleu", "meteor", "rouge_l", "cider", "wmd")


@dataclass(frozen=True)
class Correlation:
    """`system` is None for all systems together."""

    system: str | None
    criterion: str
    metric: str
    coefficients: Coefficients

    def to_json(self) -> dict[str, Any]:
        return {"system": self.system, "criterion": self.criterion, "metric": self.metric, **asdict(self.coefficients)}


@dataclass(frozen=True)
class Correlations:
    """`pooled` takes the texts of all systems together, and is empty where there is one system."""

    correlations: list[Correlation]
    pooled: list[Correlation]
    per_rating: bool
    exclusions: list[Exclusion]
    signatures: dict[str, dict[str, str]]
    grounding: dict[str, object] | None

    def to_json(self) -> dict[str, Any]:
        rows = {name: [one.to_json() for one in getattr(self, name)] for name in ("correlations", "pooled")}
        exclusions = [asdict(one) for one in self.exclusions if one.applied]
        return {
            "format": 1,
            "per_rating": self.per_rating,
            **rows,
            "exclusions": exclusions,
            "signatures": self.signatures,
            "grounding": self.grounding,
        }


def correlate(
    source: str | Path,
    metrics: Iterable[str] = TABLE_3,
    layout: Layout | None = None,
    *,
    per_rating: bool = False,
    references: Sequence[str | Path] = (),
    image_dir: str | Path | None = None,
    exclude: bool = True,
    options: MetricOptions | None = None,
) -> Correlations:
    """Correlates each metric with each criterion, for each system of anything that `analyze` reads.

    Args:
        metrics: Those of `tellmore score`, one of their keys such as `bleu_4`, or the grounded measures.
        per_rating: Each rating is a pair of its own. By default, a text's ratings are averaged.
        references: Files or a data set's folder, in place of the references that the rows carry.
        image_dir: Where image paths start. Objects are detected in the images where the rows carry none.
        exclude: Whether the exclusion rules apply.
    """
    metrics, ratings = check_metrics(metrics), read_ratings(source, layout)
    screened = screen(ratings, exclude)
    if not screened.kept:
        raise InputError(f"{source}: the exclusions leave no ratings. --no-exclusions keeps every participant")
    files = [user_path(references)] if isinstance(references, str | Path) else [*map(user_path, references)]
    texts = rated_texts(ratings, files, user_path(image_dir) if image_dir else None)
    texts = with_references(texts) if needs_references(metrics) else texts
    measured = measure(list(texts.values()), metrics, options or MetricOptions())
    places = {item: place for place, item in enumerate(texts)}
    trials = [trial for trial in screened.kept if trial.item in places]
    systems = grouped(trials, lambda trial: trial.item.system)

    def table(system: str | None, own: Sequence[Trial]) -> Iterable[Correlation]:
        for criterion in ratings.criteria:
            rows, human = _pairs(own, criterion, places, per_rating)
            for metric, scores in measured.values.items():
                yield Correlation(system, criterion, metric, coefficients(scores[rows], human))

    each = [one for system in sorted(systems) for one in table(system, systems[system])]
    pooled = list(table(None, trials)) if len(systems) > 1 else []
    return Correlations(each, pooled, per_rating, screened.exclusions, measured.signatures, measured.grounding)


def _pairs(
    trials: Sequence[Trial], criterion: str, places: Mapping[Item, int], per_rating: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The place of each pair's text, and its rating."""
    rated = (trial for trial in trials if criterion in trial.ratings)
    groups = grouped(rated, lambda trial: trial if per_rating else trial.item).values()
    rows = [places[own[0].item] for own in groups]
    return np.array(rows, int), np.array([fmean(trial.ratings[criterion] for trial in own) for own in groups])
