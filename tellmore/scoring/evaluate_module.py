"""The base classes of the `evaluate` modules under `metrics/`.

`evaluate` loads the first class of its own kind that a script names, so a script imports this module and no class.
"""

import io
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import datasets
import evaluate
from PIL import Image

from tellmore.runtime.errors import InputError
from tellmore.scoring.catalogue import ROW_INPUTS, TABLE
from tellmore.scoring.chair import checked_labels
from tellmore.scoring.scorer import Scorer, metric_options
from tellmore.scoring.texts import References, as_list

_TEXT = datasets.Value("string")
_FEATURES = {
    "predictions": _TEXT,
    "references": datasets.List(_TEXT),
    "contexts": _TEXT,
    "labels": datasets.List(_TEXT),
    "images": datasets.Image(decode=False),  # decoded a batch at a time, by the metric
}
_OPTIONS = ["per_row", "tokenizer", "plain", "ids", "device", *metric_options()]
_USAGE = """
Inputs, one for each row: {inputs}. A row's references are a list of strings, or in every row one string.
Options of `compute`: `per_row=True`, and those of `tellmore.scoring.Scorer`, such as `plain=True`.
Returns the corpus scores, `signatures`, and on request `rows`.
"""


class CheckedMetric(evaluate.Metric):
    """A module that checks its rows, since Arrow would turn a number into a text, and a text into its letters."""

    citation_text: ClassVar[str] = ""

    def add(self, *, prediction: Any = None, reference: Any = None, **others: Any) -> None:
        """Adds one row."""
        row = {"predictions": prediction, "references": reference, **others}
        self.add_batch(**{name: [value] for name, value in row.items() if value is not None})

    def _describe(self, usage: str, features: dict[str, Any]) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=type(self).__doc__,
            citation=self.citation_text,
            inputs_description=usage,
            features=datasets.Features(features),
            license="MIT",
        )

    def _columns(self, given: dict[str, Any], needs: Sequence[str]) -> dict[str, list[Any]]:
        """The inputs that are given, as lists of the same length."""
        if lacking := [name for name in needs if given[name] is None]:
            raise InputError(f"{self.name} needs {lacking[0]}, one for each row")
        batch = {name: as_list(rows, name, "one for each row") for name, rows in given.items() if rows is not None}
        for name, values in batch.items():
            if len(values) != len(batch["predictions"]):
                raise InputError(f"there are {len(batch['predictions']):,} predictions and {len(values):,} {name}")
        return batch


class ScorerMetric(CheckedMetric):
    """A module for one metric of `Scorer`. Its inputs follow from the metric's entry in the table."""

    metric: ClassVar[str]
    inputs: ClassVar[tuple[str, ...]] = ("predictions", "references")

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "metric") and "inputs" not in vars(cls):
            cls.inputs = ("predictions", *(need for need in TABLE[cls.metric].needs if need in ROW_INPUTS))

    def _info(self) -> evaluate.MetricInfo:
        usage = _USAGE.format(inputs=", ".join(self.inputs))
        return self._describe(usage, {name: _FEATURES[name] for name in self.inputs})

    def add_batch(self, *, predictions: Any = None, references: Any = None, **others: Any) -> None:
        """Checks and adds rows."""
        given = {"predictions": predictions, "references": references, **others}
        batch = self._columns({name: given.get(name) for name in self.inputs}, self.inputs)
        for name, values in batch.items():
            if _FEATURES[name] is _TEXT and (wrong := [value for value in values if not isinstance(value, str)]):
                raise InputError(f"each of the {name} must be a string, not {wrong[0]!r:.60}")
        if "labels" in batch:
            batch["labels"] = checked_labels(batch["labels"])
        if rows := batch.get("references"):
            rows = [[row] for row in rows] if all(isinstance(row, str) for row in rows) else rows
            checked = References(rows, "none")
            batch["references"] = checked.by_row(checked.strings)
        super().add_batch(**(others | batch))

    def _compute(
        self, predictions: list[str], references: Any = None, per_row: bool = False, **options: Any
    ) -> dict[str, Any]:
        options.pop("objects", None)  # `evaluate.combine` passes every module the inputs of all
        check_options(self.name, options, _OPTIONS)
        if "images" in self.inputs:
            options["images"] = [_image(stored) for stored in options["images"]]
        scores = Scorer(references or [()] * len(predictions), [self.metric], **options).score(predictions)
        for note in scores.notes:
            warnings.warn(note, stacklevel=3)
        rows = (
            {"rows": {key: values.tolist() for key, values in scores.rows.items()} | dict(scores.details)}
            if per_row
            else {}
        )
        return {**scores.corpus, "signatures": scores.signatures, **rows}


def check_options(module: str, given: Iterable[str], known: Sequence[str]) -> None:
    """Refuses an unknown option of `compute`. Python's own error would name an internal class."""
    if unknown := [name for name in given if name not in (*known, *_FEATURES)]:
        raise InputError(f"{module} has no option {unknown[0]!r}. It has {', '.join(known)}")


def _image(stored: dict[str, Any] | None) -> Any:
    if stored is None:
        return None
    return Image.open(io.BytesIO(stored["bytes"])) if stored["bytes"] else stored["path"]
