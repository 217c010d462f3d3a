"""The texts that people rated lowest: those to look at first."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nsmallest
from statistics import fmean

from tellmore.ratings.analysis.exclusions import grouped
from tellmore.ratings.analysis.table import Item, Trial

LISTED = 20


@dataclass(frozen=True)
class RatedText:
    """The `mean` of one text's `n` ratings. `text` is None where the table does not hold the texts."""

    criterion: str
    id: str
    system: str
    text: str | None
    n: int
    mean: float


def lowest_rated(trials: Sequence[Trial], criterion: str, text_column: str | None) -> list[RatedText]:
    """The lowest first. Of equal means, that of more ratings is the surer, and goes first."""
    rated = grouped((trial for trial in trials if criterion in trial.ratings), lambda trial: trial.item)
    values = ((item, [trial.ratings[criterion] for trial in own]) for item, own in rated.items())
    texts = (
        RatedText(criterion, item.id, item.system, _text(item, text_column), len(own), fmean(own))
        for item, own in values
    )
    return nsmallest(LISTED, texts, key=lambda one: (one.mean, -one.n, one.id, one.system, one.text or ""))


def _text(item: Item, column: str | None) -> str | None:
    value = item.row.values.get(column) if column else None
    return None if value is None else " ".join(map(str, value if isinstance(value, list) else [value]))
