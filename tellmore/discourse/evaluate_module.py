"""What the discourse scripts under `metrics/` share: checked rows in, and linked texts out."""

import inspect
import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

import datasets
import evaluate

from tellmore.discourse.rates import link_by_image, of_other_images
from tellmore.grounding.linkers import DEFAULT_LINKER, Linker, load_linker
from tellmore.grounding.links import MIN_SCORE, LinkedText
from tellmore.grounding.vocabulary import likely_labels
from tellmore.records import ImageObject, Text
from tellmore.records.fields import objects_field, text_value
from tellmore.records.files.text_files import Row
from tellmore.runtime.errors import InputError
from tellmore.scoring.evaluate_module import check_options
from tellmore.scoring.texts import as_list

_INPUTS = ("predictions", "references", "objects")
_OPTIONS = ("linker", "vocabulary", "min_score", "embedding_model", "device")
_KEPT_KEYS = ("label", "box", "score", "attribute", "attribute_score")
_USAGE = """
Inputs, one for each image: `predictions` and `references`, each a string or a list of sentences, and `objects`, a list
of {"label", "box"} with an optional "score" and "attribute". Boxes are [x1, y1, x2, y2] in 0..1.
Options of `compute`: `linker` ("kinds" or "paper"), `vocabulary`, `min_score`, `embedding_model` and `device`.
"""


@dataclass(frozen=True)
class Linked:
    """Each image's prediction, and its reference if it has one."""

    predictions: list[list[LinkedText]]
    references: list[list[LinkedText]]
    has_objects: bool
    linker: Linker
    vocabulary: Collection[str]
    min_score: float

    def by_chance(self, by_image: list[list[LinkedText]]) -> list[list[LinkedText]]:
        """The same texts, linked to another image's objects."""
        others = of_other_images([some[0].objects for some in self.predictions])
        texts = [[one.text for one in some] for some in by_image]
        return link_by_image(self.linker, texts, others, self.vocabulary, self.min_score)


class DiscourseMetric(evaluate.Metric):
    """`evaluate` loads the first class of its own kind that a script names, so import this module, not this class."""

    needs: ClassVar[tuple[str, ...]] = ("references",)
    citation_text: ClassVar[str] = (
        "Ilinykh and Dobnik 2022, On Decoding and Discourse Structure in Multi-Modal Text Generation"
    )
    _linker: tuple[tuple[object, ...], Linker] | None = None

    def measure(self, linked: Linked) -> dict[str, Any]:
        """A module's own options of `compute` arrive as further arguments."""
        raise NotImplementedError

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=type(self).__doc__,
            citation=self.citation_text,
            inputs_description=_USAGE,
            features=datasets.Features({name: datasets.Value("string") for name in _INPUTS}),  # each cell is JSON
            license="MIT",
        )

    def compute(self, *, objects: Any = None, **arguments: Any) -> Any:
        """Measures the given rows, together with those that were added."""
        return super().compute(objects=objects, **arguments)

    def add_batch(self, *, predictions: Any = None, references: Any = None, objects: Any = None) -> None:
        """Adds rows, and checks all of them."""
        given = {"predictions": predictions, "references": references, "objects": objects}
        for name in ("predictions", *self.needs):
            if given[name] is None:
                raise InputError(f"{self.name} needs {name}, one for each image")
        size = len(predictions := as_list(predictions, "predictions", "one for each image"))
        given |= {name: [None] * size for name in _INPUTS if given[name] is None} | {"predictions": predictions}
        batch = {}
        for name in _INPUTS:
            if len(values := as_list(given[name], name, "one for each image")) != size:
                raise InputError(f"there are {size:,} predictions and {len(values):,} {name}")
            batch[name] = [json.dumps(self._checked(name, value, row)) for row, value in enumerate(values)]
        super().add_batch(**batch)

    def add(self, *, prediction: Any = None, reference: Any = None, **others: Any) -> None:
        """Adds one row."""
        row = {"predictions": prediction, "references": reference, **others}
        self.add_batch(**{name: [value] for name, value in row.items() if value is not None})

    def _checked(self, name: str, value: Any, place: int) -> Any:
        row = Row({name: _plain(value)}, f"row {place}")
        if name == "objects":
            objects_field(row)
        elif value is not None or name in ("predictions", *self.needs):
            text = text_value(row, name, row.values[name])
            if name == "references" and not text.string.strip():
                raise row.error("the reference is empty")
        return row.values[name]

    def _compute(
        self,
        predictions: list[str],
        references: list[str],
        objects: list[str],
        linker: str = DEFAULT_LINKER,
        vocabulary: Collection[str] | None = None,
        min_score: float = MIN_SCORE,
        embedding_model: str | None = None,
        device: str | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        if not predictions:
            raise InputError("there is nothing to score")
        if not 0 <= min_score <= 1:
            raise InputError(f"min_score must lie in 0..1, not {min_score}")
        for name in ("contexts", "images"):
            options.pop(name, None)  # `evaluate.combine` passes every module the inputs of all
        check_options(self.name, options, [*_OPTIONS, *list(inspect.signature(self.measure).parameters)[1:]])
        if self._linker is None or self._linker[0] != (linker, embedding_model, device):
            self._linker = (linker, embedding_model, device), load_linker(linker, embedding_model, device)
        found = [objects_field(Row({"objects": json.loads(cell)}, "")) for cell in objects]
        rows = [[json.loads(cell) for cell in pair] for pair in zip(predictions, references, strict=True)]
        texts = [[Text.of(value) for value in row if value is not None] for row in rows]
        labels = likely_labels(found) if vocabulary is None else vocabulary
        both = link_by_image(self._linker[1], texts, found, labels, min_score)
        has_objects = any(some is not None for some in found)
        linked = Linked(
            [some[:1] for some in both], [some[1:] for some in both], has_objects, self._linker[1], labels, min_score
        )
        return {**self.measure(linked, **options), "linker": linker}


def _plain(value: Any) -> Any:
    """As JSON would hold it. Detectors give tuples, arrays and tensors."""
    if isinstance(value, ImageObject | Text):
        return value.to_json()
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items() if key in _KEPT_KEYS}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return value.tolist() if hasattr(value, "tolist") else value
