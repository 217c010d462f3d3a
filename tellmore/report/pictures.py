"""Figures, photographs and heatmaps, as `data:` addresses that a page can hold."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from tellmore.report.figures import COLOURS, GRID, figure_bytes, new_figure, short_label
from tellmore.runtime.images import open_image, plain_jpeg

_THIRDS = (("top left", "top", "top right"), ("left", "centre", "right"), ("bottom left", "bottom", "bottom right"))
_THICKEST_VEIL = 225
_SHADES = "YlGnBu"
_MARKERS, _DASHES = "osD^vPX", ("-", "--", ":")


def _address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def svg(figure: Figure) -> str:
    return _address(figure_bytes(figure, "svg"), "svg+xml")


def photograph(path: Path, longest_side: int = 640) -> tuple[str, float]:
    """The address, and the ratio of width to height."""
    image = open_image(path)
    return _address(plain_jpeg(image, longest_side, quality=82), "jpeg"), image.width / image.height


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
    figure = new_figure(3.7)
    axes, places = figure.subplots(), [position + 1 for position in positions]
    drawn, names = [], []
    for index, (name, values) in enumerate(lines.items()):
        colour, marker = COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]
        dashes = _DASHES[index // len(COLOURS) % len(_DASHES)]
        drawn += axes.plot(places, _at(values, positions), color=colour, marker=marker, ls=dashes, ms=4, lw=1.2)
        names.append(short_label(name, 24))
    if people is not None:
        drawn += axes.plot(places, _at(people, positions), color="black", marker="o", ms=5, lw=2.4)
        names.append("references")
    axes.set(xticks=places, xlabel="Sentence", ylabel=label)
    axes.grid(axis="y", color=GRID)
    legend = figure.legend(
        drawn, names, loc="outside right upper", frameon=False, fontsize=9, ncols=1 + len(names) // 17
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # a system's name is the user's text
    return svg(figure)


def _at(values: Sequence[float | None], positions: Sequence[int]) -> np.ndarray:
    return np.array([values[position] for position in positions], dtype=float)  # None becomes a gap
