"""The pieces that findings are worded from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def spread(values: Mapping[str, float], form: str) -> str:
    low, high = min(values, key=values.__getitem__), max(values, key=values.__getitem__)
    lowest, highest = form.format(values[low]), form.format(values[high])
    return lowest if lowest == highest else f"{lowest} ({low}) to {highest} ({high})"
