"""The one way to draw a figure: its frame, its colours and its bytes."""

import io
import warnings
from typing import Literal

import matplotlib
from matplotlib.figure import Figure

# Colour-blind readers can tell these apart.
BLUE, ORANGE, GREEN, VIOLET = "#0072b2", "#d55e00", "#009e73", "#7a4fb3"
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", VIOLET)
GRID = "#e4e7eb"


def new_figure(height: float, width: float = 6.2) -> Figure:
    """In inches. It belongs to no window, so nothing has to close it."""
    return Figure(figsize=(width, height), layout="constrained")


def short_label(text: str, most: int) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else text[: most - 1] + "…"


def figure_bytes(figure: Figure, kind: Literal["svg", "png"]) -> bytes:
    """With no line above or to the right of its axes. The same figure always gives the same bytes."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    stream, metadata = io.BytesIO(), {"Date": None, "Creator": None} if kind == "svg" else None
    with matplotlib.rc_context({"svg.hashsalt": "tellmore"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(stream, format=kind, dpi=150, metadata=metadata)
    return stream.getvalue()
