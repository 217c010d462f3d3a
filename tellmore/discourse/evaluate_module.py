"""The base class of the discourse modules under `metrics/`: it checks their rows and links their texts."""

import inspect
import json
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import datasets
import evaluate

from tellmore.discourse.measures import positions_of
from tellmore.grounding.linker_table import DEFAULT_LINKER
from tellmore.grounding.linkers import Linker, link_by_image, load_linker, of_other_images
from tellmore.grounding.links import MIN_SCORE, LinkedText
from tellmore.grounding.vocabulary import likely_labels
from tellmore.records import ImageObject, Text
from tellmore.records.fields import objects_field, text_value
from tellmore.records.files.text_files import Row
from tellmore.runtime.devices import on_device
from tellmore.runtime.errors import InputError
from tellmore.scoring import evaluate_module
from tellmore.scoring.notes import script_notes, without_markup
from tellmore.scoring.texts import name_rows

_INPUTS = ("predictions", "references", "objects")
_OPTIONS = ("linker", "vocabulary", "min_score", "embedding_model", "device", "plain")
_KEPT_KEYS = ("label", "box", "score", "attribute", "attribute_score")
_USAGE = """
Inputs, one for each image: `predictions` and `references`, each a string or a list of sentences, and `objects`, a list
of {"label", "box"} with an optional "score" and "attribute". Boxes are [x1, y1, x2, y2] in 0..1.
An image with several references has a list of lists, one for each: [[first], [second]].
Options of `compute`: `linker` ("kinds" or "paper"), `vocabulary`, `min_score`, `embedding_model`, `device`, `plain`.
"""


@dataclass(frozen=True)
class Linked:
    """Each image's prediction and references, linked to its objects."""

    predictions: list[list[LinkedText]]
    references: list[list[LinkedText]]
    has_objects: bool
    linker: Linker
    vocabulary: Collection[str]
    min_score: float

    @cached_property
    def positions(self) -> range:
        return positions_of(self.predictions, self.references)

    def by_chance(self, by_image: list[list[LinkedText]]) -> list[list[LinkedText]]:
        """The same texts, linked to another image's objects."""
        others, _ = of_other_images([texts[0].objects for texts in self.predictions])
        texts = [[linked.text for linked in image] for image in by_image]
        return link_by_image(self.linker, texts, others, self.vocabulary, self.min_score)


class DiscourseMetric(evaluate_module.CheckedMetric):
    """A module that measures linked texts. A script imports this module and not the class, as for `ScorerMetric`."""

    needs: ClassVar[tuple[str, ...]] = ("references",)
    citation_text: ClassVar[str] = (
        "Ilinykh and Dobnik 2022, On Decoding and Discourse Structure in Multi-Modal Text Generation"
    )
    _linker: tuple[tuple[object, ...], Linker] | None = None

    def measure(self, linked: Linked) -> dict[str, Any]:
        """Computes the result. Any further arguments are the module's own options of `compute`."""
        raise NotImplementedError

    def _info(self) -> evaluate.MetricInfo:
        return self._describe(_USAGE, {name: datasets.Value("string") for name in _INPUTS})  # each cell is JSON

    def compute(self, *, objects: Any = None, **arguments: Any) -> Any:
        """Measures the given rows, together with those that were added."""
        return super().compute(objects=objects, **arguments)

    def add_batch(self, *, predictions: Any = None, references: Any = None, objects: Any = None) -> None:
        """Checks and adds rows."""
        given = {"predictions": predictions, "references": references, "objects": objects}
        batch = self._columns(given, ("predictions", *self.needs))
        batch = {name: batch.get(name, [None] * len(batch["predictions"])) for name in _INPUTS}
        cells = {name: [self._cell(name, *row) for row in enumerate(values)] for name, values in batch.items()}
        super().add_batch(**cells)

    def _cell(self, name: str, place: int, value: Any) -> str:
        """One input of one row, checked and written as JSON."""
        row = Row({name: (value := _as_json(value))}, f"row {place}")
        if name == "objects":
            objects_field(row)
        elif name == "predictions":
            text_value(row, name, value)
        elif value is not None or name in self.needs:
            for reference in value if _is_nested(value) else [value]:
                if not text_value(row, name, reference).string.strip():
                    raise row.error("the reference is empty")
        return json.dumps(value)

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
        plain: bool = False,
        **options: Any,
    ) -> dict[str, Any]:
        if not predictions:
            raise InputError("there is nothing to score")
        if not 0 <= min_score <= 1:
            raise InputError(f"min_score must lie in 0..1, not {min_score}")
        for name in ("contexts", "images"):
            options.pop(name, None)  # `evaluate.combine` passes every module the inputs of all
        own_options = list(inspect.signature(self.measure).parameters)[1:]
        evaluate_module.check_options(self.name, options, [*_OPTIONS, *own_options])
        if self._linker is None or self._linker[0] != (linker, embedding_model, device):
            with on_device(device):
                self._linker = (linker, embedding_model, device), load_linker(linker, embedding_model)
        found = [objects_field(Row({"objects": json.loads(cell)}, "")) for cell in objects]
        given = [json.loads(cell) for cell in references]
        ours, our_notes = _read([[Text.of(json.loads(cell))] for cell in predictions], "prediction", plain)
        theirs, their_notes = _read([_references(value) for value in given], "reference", plain)
        for note in (*_paragraph_notes(given), *their_notes, *our_notes):
            warnings.warn(note, stacklevel=3)
        texts = [[*prediction, *others] for prediction, others in zip(ours, theirs, strict=True)]
        labels = likely_labels(found) if vocabulary is None else vocabulary
        both = link_by_image(self._linker[1], texts, found, labels, min_score)
        has_objects = any(image is not None for image in found)
        linked = Linked(
            [row[:1] for row in both], [row[1:] for row in both], has_objects, self._linker[1], labels, min_score
        )
        return {**self.measure(linked, **options), "linker": linker, **({"plain": True} if plain else {})}


def _is_nested(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, list) for item in value)


def _references(value: Any) -> list[Text]:
    """One image's references. In a nested list, a reference that is a single string is split into sentences."""
    if not _is_nested(value):
        return [] if value is None else [Text.of(value)]
    return [Text.of(item[0] if isinstance(item, list) and len(item) == 1 else item) for item in value]


def _paragraph_notes(references: Sequence[Any]) -> Iterator[str]:
    """Warns of lists of sentences in which half or more of the items are paragraphs: several references were meant."""

    def holds_paragraphs(value: Any) -> bool:
        is_flat = isinstance(value, list) and not _is_nested(value)
        return is_flat and 2 * sum(len(Text(item).spans) > 1 for item in value) >= len(value)

    if rows := [row for row, value in enumerate(references) if holds_paragraphs(value)]:
        yield (
            f"In {name_rows(rows)}, the references are a list of paragraphs, which is read as one reference with each "
            "paragraph as one sentence. For several references of an image, nest each in a list: [[first], [second]]."
        )


def _read(by_image: Sequence[Sequence[Text]], role: str, plain: bool) -> tuple[list[list[Text]], list[str]]:
    """Each image's texts, without their markup if `plain`, and the warnings about them."""
    rows = [row for row, texts in enumerate(by_image) for _ in texts]

    def named(places: Any) -> str:
        return name_rows(list(dict.fromkeys(rows[place] for place in places)))

    flat = [without_markup(text).text if plain else text for texts in by_image for text in texts]
    notes = list(script_notes([text.string for text in flat], role, named))
    remaining = iter(flat)
    return [[next(remaining) for _ in texts] for texts in by_image], notes


def _as_json(value: Any) -> Any:
    """Converts an input to JSON's types. Detectors give tuples, arrays and tensors."""
    if isinstance(value, ImageObject | Text):
        return value.to_json()
    if isinstance(value, dict):
        return {key: _as_json(part) for key, part in value.items() if key in _KEPT_KEYS}
    if isinstance(value, list | tuple):
        return [_as_json(part) for part in value]
    return value.tolist() if hasattr(value, "tolist") else value
