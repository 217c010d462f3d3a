"""Where in the image the texts look: Figures 1 and 2 of Ilinykh and Dobnik (2022)."""

from collections.abc import Iterable, Sequence

import numpy as np

from tellmore.grounding.links import LinkedText
from tellmore.records import Box

SIDE = 64
_CENTRES = (np.arange(SIDE) + 0.5) / SIDE


def coverage(boxes: Iterable[Box]) -> np.ndarray:
    """[SIDE, SIDE]: which cells of the unit square have their centre inside any of the boxes."""
    covered = np.zeros((SIDE, SIDE), dtype=bool)
    for x1, y1, x2, y2 in boxes:
        (left, right), (top, bottom) = _CENTRES.searchsorted((x1, x2)), _CENTRES.searchsorted((y1, y2))
        covered[top:bottom, left:right] = True
    return covered


def heatmap(texts: Sequence[LinkedText], sentence: int) -> np.ndarray:
    """For each point, the share of texts whose sentence names an object that covers it.

    A mean. The authors blend their maps in file order, which lets the last few images dominate.
    """
    total, count = np.zeros((SIDE, SIDE)), 0
    for text in texts:
        if text.objects is not None:
            count += 1
            if named := text.objects_in(sentence):
                total += coverage(text.objects[index].box for index in named)
    return total / max(count, 1)


def correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    """Pearson's r over the cells, or None if either map is flat."""
    if np.ptp(first) < 1e-12 or np.ptp(second) < 1e-12:
        return None
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])
