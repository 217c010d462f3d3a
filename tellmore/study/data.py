"""What a study is about: examples, and each system's texts for them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tellmore.features import Picture, Skipped
from tellmore.grounding.objects import FoundObjects, ObjectFinder
from tellmore.records import Example, Prediction, Text
from tellmore.records.folders import check_text_files
from tellmore.records.objects import detected_objects
from tellmore.runtime.errors import InputError, some_of

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StudyData:
    """`texts` has, for each system, one prediction for each of `examples`, in their order.

    `pictures` are the examples whose image opens, and `skipped` those whose image does not. `rows` counts the rows
    that were looked at, and `settings` is all that shaped the texts.
    """

    examples: list[Example]
    texts: dict[str, list[Prediction]]
    pictures: list[Picture]
    skipped: list[Skipped]
    rows: int
    settings: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    paragraphs: list[Text] = field(default_factory=list)  # of the train split, to fit sentence order on
    read_contexts: bool = False
    attention: Callable[[Sequence[Picture], Sequence[str]], list[Any]] | None = None  # of pictures and texts
    sources: list[FoundObjects] | None = None  # of the objects, if a decoder needed them

    @property
    def predictions(self) -> list[Prediction]:
        return [row for rows in self.texts.values() for row in rows]


def with_region_labels(examples: Sequence[Example], finder: ObjectFinder) -> list[Example]:
    """Labelled regions are the objects of examples that have none, unless `finder` is to look elsewhere."""
    rows = [
        (example, example.regions)
        for example in examples
        if example.regions and example.regions.has_labels and example.objects is None
    ]
    if not rows or finder.file is not None or finder.names_detector:
        return list(examples)
    try:
        found = detected_objects(rows, finder.labels_file).objects
    except InputError as error:  # the features serve without their labels
        _log.warning("the regions' labels are not used: %s", error)
        return list(examples)
    return [replace(example, objects=found.get(example.id, example.objects)) for example in examples]


def check_references(examples: Sequence[Example]) -> None:
    """Either every example has references, or none has and the study does without them."""
    lacking = [example for example in examples if not example.references]
    if 0 < len(lacking) < len(examples):
        check_text_files(lacking)
        raise InputError(
            f"{lacking[0].origin}: 'references' is missing, but other rows have them. "
            f"These ids have none: {some_of(example.id for example in lacking)}"
        )
