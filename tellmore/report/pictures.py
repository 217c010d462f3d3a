"""Photographs, heatmaps and curves, as `data:` addresses that a page can hold."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from modeling_relation_transformer.images import open_image
from tellmore.report.figures import svg

_LONGEST_SIDE = 640
_THIRDS = (("top left", "top", "top right"), ("left", "centre", "right"), ("bottom left", "bottom", "bottom right"))
_THICKEST_VEIL = 225
_SHADES = "YlGnBu"
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#7a4fb3",
)  # safe for colour-blind readers
_MARKERS, _DASHES = "osD^vPX", ("-", "--", ":")


def _address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def photograph(path: Path) -> tuple[str, float]:
    """The address, and the ratio of width to height."""
    image, stream = open_image(path), io.BytesIO()
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    Image.fromarray(np.asarray(image)).save(stream, "JPEG", quality=82)  # pixels only: a report is passed around
    return _address(stream.getvalue(), "jpeg"), image.width / image.height


def shaded(values: np.ndarray, darkest: float) -> str:
    stream = io.BytesIO()
    Image.fromarray(matplotlib.colormaps[_SHADES](values / (darkest or 1), bytes=True)[..., :3]).save(stream, "PNG")
    return _address(stream.getvalue(), "png")


def veil(values: np.ndarray) -> str:
    """Black, to lay over a photograph, and the more transparent the higher the value."""
    stream, opacity = io.BytesIO(), (_THICKEST_VEIL * (1 - values / (values.max() or 1))).astype(np.uint8)
    Image.fromarray(np.stack([np.zeros_like(opacity), opacity], -1)).save(stream, "PNG")
    return _address(stream.getvalue(), "png")


def peak_place(values: np.ndarray) -> str:
    """Where a map is highest, such as `top left`."""
    peak = np.argwhere(values == values.max()).mean(axis=0)
    row, column = ((peak + 0.5) * 3 // values.shape).astype(int)
    return _THIRDS[row][column]


def curves(
    lines: Mapping[str, Sequence[float | None]],
    positions: Sequence[int],
    label: str,
    people: Sequence[float | None] | None,
) -> str:
    """One line a system over the sentence positions, and the references in black."""
    figure = Figure(figsize=(6.2, 3.7), layout="constrained")
    axes, places = figure.subplots(), [position + 1 for position in positions]
    drawn, names = [], []
    for index, (name, values) in enumerate(lines.items()):
        colour, marker = COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]
        dashes = _DASHES[index // len(COLOURS) % len(_DASHES)]
        drawn += axes.plot(places, _at(values, positions), color=colour, marker=marker, ls=dashes, ms=4, lw=1.2)
        names.append(name if len(name) <= 24 else name[:23] + "…")
    if people is not None:
        drawn += axes.plot(places, _at(people, positions), color="black", marker="o", ms=5, lw=2.4)
        names.append("references")
    axes.set(xticks=places, xlabel="Sentence", ylabel=label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e4e7eb")
    legend = figure.legend(
        drawn, names, loc="outside right upper", frameon=False, fontsize=9, ncols=1 + len(names) // 17
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # a system's name is the user's text
    return svg(figure)


def _at(values: Sequence[float | None], positions: Sequence[int]) -> np.ndarray:
    return np.array([values[position] for position in positions], dtype=float)  # None becomes a gap
