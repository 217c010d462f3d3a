"""Matplotlib figures in one style, and images as `data:` URLs that a page can embed."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Literal

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from tellmore.report.pictures import data_url

# Colour-blind readers can tell these apart.
BLUE, ORANGE, GREEN, VIOLET = "#0072b2", "#d55e00", "#009e73", "#7a4fb3"
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", VIOLET)
GRID = "#e4e7eb"
_MARKERS, _DASHES = "osD^vPX", ("-", "--", ":")
_THIRDS = (("top left", "top", "top right"), ("left", "centre", "right"), ("bottom left", "bottom", "bottom right"))
_MAX_OPACITY = 225


def new_figure(height: float, width: float = 6.2) -> Figure:
    """An empty figure of this size in inches. It belongs to no window, so nothing has to close it."""
    return Figure(figsize=(width, height), layout="constrained")


def short_label(text: str, max_length: int) -> str:
    """The text on one line, cut to `max_length` characters with an ellipsis."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def figure_bytes(figure: Figure, kind: Literal["svg", "png", "pdf"]) -> bytes:
    """Renders a figure without its top and right spines. The same figure always gives the same bytes."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    undated = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
    stream, metadata = io.BytesIO(), undated.get(kind)
    # Publishers refuse Matplotlib's default Type 3 fonts.
    with matplotlib.rc_context({"svg.hashsalt": "tellmore", "pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(stream, format=kind, dpi=150, metadata=metadata)
    return stream.getvalue()


def svg(figure: Figure) -> str:
    """The figure as a `data:` URL."""
    return data_url(figure_bytes(figure, "svg"), "svg+xml")


def heatmap(values: np.ndarray, darkest: float) -> str:
    """A PNG that goes from pale yellow at 0 to dark blue at `darkest`."""
    return _png(matplotlib.colormaps["YlGnBu"](values / (darkest or 1), bytes=True)[..., :3])


def overlay(values: np.ndarray) -> str:
    """A black PNG to lay over a photograph. The higher the value, the more transparent the pixel."""
    opacity = (_MAX_OPACITY * (1 - values / (values.max() or 1))).astype(np.uint8)
    return _png(np.stack([np.zeros_like(opacity), opacity], -1))


def peak_location(values: np.ndarray) -> str:
    """The part of the image in which a map is highest, such as `top left`."""
    peak = np.argwhere(values == values.max()).mean(axis=0)
    row, column = ((peak + 0.5) * 3 // values.shape).astype(int)
    return _THIRDS[row][column]


def sentence_curves(
    lines: Mapping[str, Sequence[float | None]], count: int, label: str, references: Sequence[float | None] | None
) -> Figure:
    """A chart over the first `count` sentences, with a line for each system and a black one for the references."""
    figure = new_figure(3.7)
    axes, positions = figure.subplots(), range(1, count + 1)
    for index, values in enumerate(lines.values()):
        colour, marker = COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]
        dashes = _DASHES[index // len(COLOURS) % len(_DASHES)]
        heights = np.array(values[:count], dtype=float)  # None becomes a gap
        axes.plot(positions, heights, color=colour, marker=marker, ls=dashes, ms=4, lw=1.2)
    names = [short_label(name, 40) for name in lines]
    figure.set_figwidth(figure.get_figwidth() + 0.07 * max(0, max(map(len, names)) - 14))
    if references is not None:
        axes.plot(positions, np.array(references[:count], dtype=float), color="black", marker="o", ms=5, lw=2.4)
        names.append("references")
    axes.set(xticks=positions, xlabel="Sentence", ylabel=label)
    axes.grid(axis="y", color=GRID)
    legend = figure.legend(
        axes.lines, names, loc="outside right upper", frameon=False, fontsize=9, ncols=1 + len(names) // 17
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # a system's name is the user's text
    return figure


def heatmap_grid(maps: Sequence[tuple[str, Sequence[np.ndarray]]], count: int, darkest: float) -> Figure:
    """A row of heatmaps for each system, with one for each of the first `count` sentences."""
    names = [short_label(name, 40) for name, _ in maps]
    figure = new_figure(max(0.4 + 0.75 * len(maps), 1.8), 1.2 + 0.08 * max(map(len, names)) + 0.75 * count)
    grid = figure.subplots(len(maps), count, squeeze=False)
    for name, (_, own), row in zip(names, maps, grid, strict=True):
        for axes, values in zip(row, own, strict=False):
            shown = axes.imshow(values, cmap="YlGnBu", vmin=0, vmax=darkest)
            axes.set(xticks=[], yticks=[], frame_on=False)
        row[0].set_ylabel(name, rotation=0, ha="right", va="center", fontsize=9, parse_math=False)
    for position, axes in enumerate(grid[0], 1):
        axes.set_title(f"Sentence {position}", fontsize=8)
    figure.colorbar(shown, ax=grid, label="Share of texts")
    return figure


def _png(pixels: np.ndarray) -> str:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return data_url(stream.getvalue(), "png")
