"""Metrics that users add from their own code."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tellmore.runtime.errors import InputError, some_of
from tellmore.scoring.catalogue import ROW_INPUTS, TABLE, Metric
from tellmore.scoring.measurement import Measurement, Statistics
from tellmore.scoring.texts import Texts, as_list

_OUTPUT_KEYS = ("id", "system")  # they stand beside the scores in the file of `--per-row`


def register_metric(
    name: str,
    function: Callable[..., Iterable[float | None]],
    *,
    needs: Sequence[str] = (),
    title: str = "",
    higher_is_better: bool | None = True,
    version: str = "1",
) -> None:
    """Adds your own metric to `Scorer`, `score_files`, `study` and `ratings.correlate`, for this process.

    A system's score is the mean of its rows, with an interval and paired tests. Registering a name again replaces it.

        register_metric("words", lambda predictions: [len(text.split()) for text in predictions])

    Args:
        function: Takes one system's texts as a list of strings, and each of `needs` as a keyword with one item for each
            row. Returns a number for each row, or None for a row that should not count.
        needs: Any of "references", "contexts", "images" and "objects".
        title: The heading in tables. By default, the name.
        higher_is_better: None if the metric describes texts and does not rank them.
        version: Goes into the signature. Change it when the function changes.
    """
    if not isinstance(name, str) or not re.fullmatch("[a-z][a-z0-9_]*", name):
        raise InputError(f"a metric's name must be lower-case letters, digits and underscores, not {name!r}")
    built_in = [metric for metric in TABLE.values() if not isinstance(metric.implementation, _MeanOfRows)]
    if name in _OUTPUT_KEYS or any(name == metric.name or name in metric.parts for metric in built_in):
        raise InputError(f"tellmore uses the name {name!r} itself. Choose another for your metric")
    if not callable(function):
        raise InputError(f"the metric {name!r} must be a function, not {function!r:.60}")
    needs = tuple(as_list(needs, "needs", 'as in ["references"]'))
    if unknown := [need for need in needs if need not in ROW_INPUTS]:
        raise InputError(f"a metric cannot need {some_of(unknown)}. Choose from {some_of(ROW_INPUTS)}")
    implementation = _MeanOfRows(name, function, version)
    TABLE[name] = Metric(name, implementation, needs, title=title, higher_is_better=higher_is_better)


@dataclass(frozen=True, eq=False)
class _MeanOfRows:
    """Calls a user's function with plain lists, and checks what it returns."""

    name: str
    function: Callable[..., Iterable[float | None]]
    version: str

    def __call__(self, predictions: Texts, **inputs: Any) -> Measurement:
        lists = {need: rows.by_row(rows.strings) if need == "references" else rows for need, rows in inputs.items()}
        lists = {need: list(rows.strings if isinstance(rows, Texts) else rows) for need, rows in lists.items()}
        returned = self.function(list(predictions.strings), **lists)
        items = as_list(returned, f"the result of the metric {self.name!r}", "one number for each row")
        if len(items) != len(predictions):
            raise InputError(f"the metric {self.name!r} gave {len(items):,} values for {len(predictions):,} rows")
        for row, item in enumerate(items):
            if item is not None and (isinstance(item, str) or not hasattr(item, "__float__") or math.isinf(item)):
                raise InputError(f"{predictions.named([row])}: the metric {self.name!r} gave {item!r:.60}")
        values = np.array([math.nan if item is None else float(item) for item in items])
        undefined = np.flatnonzero(np.isnan(values))
        note = f"{self.name} is undefined in {predictions.named(undefined)}. Its mean is over the other rows."
        settings = {"tok": "own", "custom": self.version}
        return Measurement({self.name: Statistics.mean(values)}, settings, (note,) if len(undefined) else ())
