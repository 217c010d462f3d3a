"""Correlate metrics with human ratings as in Table 3 of Ilinykh and Dobnik, for `tellmore ratings correlate`."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from tellmore.ratings.analysis.exclusions import Exclusion, grouped, rated_items, screen
from tellmore.ratings.analysis.metric_values import MetricOptions, check_metrics, measure, needs_references
from tellmore.ratings.analysis.statistics import Coefficients, coefficients
from tellmore.ratings.analysis.table import Item, Layout, Ratings, Trial, read_ratings
from tellmore.ratings.design import nfc
from tellmore.records import Example, Prediction, fields
from tellmore.records.data import Columns
from tellmore.records.joined import read_reference_files
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.storage import user_path

TABLE_3 = ("bleu", "meteor", "rouge_l", "cider", "wmd")
_HUMAN = ("reference", "description", "caption")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Correlation:
    """The correlation of one metric with one criterion. `system` is None for all systems together."""

    system: str | None
    criterion: str
    metric: str
    coefficients: Coefficients

    def to_json(self) -> dict[str, Any]:
        return {"system": self.system, "criterion": self.criterion, "metric": self.metric, **asdict(self.coefficients)}


@dataclass(frozen=True)
class Correlations:
    """The results of `correlate`: `correlations` for each system, and `pooled` for all, if there are several."""

    correlations: list[Correlation]
    pooled: list[Correlation]
    per_rating: bool
    exclusions: list[Exclusion]
    signatures: dict[str, dict[str, str]]
    grounding: dict[str, object] | None

    def to_json(self) -> dict[str, Any]:
        """The results as the plain values that `ratings correlate --json` prints."""
        return {
            "format": 1,
            "per_rating": self.per_rating,
            "correlations": [row.to_json() for row in self.correlations],
            "pooled": [row.to_json() for row in self.pooled],
            "exclusions": [asdict(exclusion) for exclusion in self.exclusions if exclusion.applied],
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
    """Correlate metrics with human ratings, for each system and criterion. It reads whatever `analyze` reads.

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
    texts = _rated_texts(ratings, files, user_path(image_dir) if image_dir else None)
    texts = _with_references(texts) if needs_references(metrics) else texts
    measured = measure(list(texts.values()), metrics, options or MetricOptions())
    places = {item: place for place, item in enumerate(texts)}
    trials = [trial for trial in screened.kept if trial.item in places]
    systems = grouped(trials, lambda trial: trial.item.system)

    def table(system: str | None, own: Sequence[Trial]) -> Iterable[Correlation]:
        for criterion in ratings.criteria:
            pairs = _pairs(own, criterion, per_rating)
            rows, human = [places[item] for item, _ in pairs], np.array([rating for _, rating in pairs])
            for metric, scores in measured.values.items():
                yield Correlation(system, criterion, metric, coefficients(scores[rows], human))

    each = [row for system in sorted(systems) for row in table(system, systems[system])]
    pooled = list(table(None, trials)) if len(systems) > 1 else []
    return Correlations(each, pooled, per_rating, screened.exclusions, measured.signatures, measured.grounding)


def _pairs(trials: Sequence[Trial], criterion: str, per_rating: bool) -> list[tuple[Item, float]]:
    """Pair each item with its mean rating, or with each of its ratings."""
    if per_rating:
        return [(trial.item, trial.ratings[criterion]) for trial in trials if criterion in trial.ratings]
    items = rated_items(trials, criterion).items()
    return [(item, fmean(trial.ratings[criterion] for trial in own)) for item, own in items]


def _rated_texts(ratings: Ratings, references: Sequence[Path], image_dir: Path | None) -> dict[Item, Prediction]:
    """Each item's text, references and image. Files of references override the rows', matched by id or by image."""
    file = ratings.file
    if "text" not in ratings.roles:
        raise file.lacks("found no column with the texts that were rated. Name it with --column text=NAME")
    given = read_reference_files(references, Columns(), image_dir)
    by_image = {example.image.name: example for example in given.values() if example.image}
    given = {nfc(key): example for key, example in (by_image | given).items()}
    inputs = [name for name in file.names if name.startswith("input.ref")]
    columns = [] if references else file.reference_columns(()) or inputs
    image, texts = file.image_column() or (ratings.roles.get("image") if image_dir else None), {}
    for item in dict.fromkeys(trial.item for trial in ratings.trials if not trial.item.is_check):
        row = item.row
        if row.values.get(ratings.roles["text"]) is None:
            raise row.error(f"{ratings.roles['text']!r} is missing")
        text = Prediction(
            id=item.id,
            text=file.text(row, ratings.roles["text"]),
            system=item.system,
            references=file.references(row, columns),
            objects=fields.objects_field(row) if file.format == "json" else None,
            image=fields.path_field(row, image, image_dir or file.path.parent) if image else None,
            context=fields.string_field(row, ratings.roles["context"]) if "context" in ratings.roles else None,
            origin=row.origin,
            labels=file.labels(row),
        )
        texts[item] = _with_example(text, item, given, references[0]) if references else text
    return texts


def _with_example(text: Prediction, item: Item, given: Mapping[str, Example], source: Path) -> Prediction:
    example = next((given[key] for key in (item.id, item.image, Path(item.image).name) if key in given), None)
    if example is None:
        raise InputError(
            f"{text.origin}: {source} has no references for the id {item.id!r}. It has {some_of(given, 3)}"
        )
    own = text.text.string if item.system in _HUMAN else None  # a person's text is not compared with itself
    references = tuple(reference for reference in example.references if reference.string != own)
    image = text.image if text.image and text.image.is_file() else example.image or text.image
    labels = example.labels if text.labels is None else text.labels
    return replace(text, references=references, image=image, objects=text.objects or example.objects, labels=labels)


def _with_references(texts: dict[Item, Prediction]) -> dict[Item, Prediction]:
    """Leave out people's texts that have no other reference. A system's text without one is an error."""
    lacking = [text for text in texts.values() if not text.references]
    faulty = lacking if len(lacking) == len(texts) else [text for text in lacking if text.system not in _HUMAN]
    if faulty:
        raise InputError(f"{faulty[0].origin}: 'references' is empty or missing. Add them, or give --references FILE")
    if lacking:
        systems = some_of(dict.fromkeys(text.system for text in lacking))
        _log.warning("%d texts of %s are left out, since their image has no other reference", len(lacking), systems)
    return {item: text for item, text in texts.items() if text.references}
