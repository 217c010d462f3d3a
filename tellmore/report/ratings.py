"""The page and the figure of an analysis of ratings. The figure follows Figure 4 of Kreiss et al. (2022)."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from tellmore.report.figures import BLUE, GREEN, GRID, ORANGE, new_figure, short_label, svg
from tellmore.report.page import render_page
from tellmore.report.tables import Table

_ACROSS = 3
_LONGEST_NAME, _LONGEST_QUESTION = 26, 120


@dataclass(frozen=True)
class Panel:
    """One bar chart. Each of `bars` has `system`, `mean`, `low` and `high`. `span` is the scale, or None for shares."""

    title: str
    question: str
    bars: Sequence[Any]
    span: tuple[float, float] | None


def render_ratings(results: Mapping[str, Any], overview: str, panels: Sequence[Panel], tables: Sequence[Table]) -> str:
    """Render the page of an analysis from its JSON. Each panel is its own image, so they wrap on a narrow screen."""
    return render_page(
        "ratings.html",
        subject=Path(results["source"]).name,
        overview=overview,
        notes=results["notes"],
        figures=[(panel, svg(bar_figure([panel]))) for panel in panels],
        tables=tables,
        answers=results["answers"],
        lowest=[(name, list(texts)) for name, texts in groupby(results["lowest_rated"], lambda low: low["criterion"])],
    )


def bar_figure(panels: Sequence[Panel]) -> Figure:
    """Draw a panel for each question, with a bar and its interval for each system."""
    across = min(len(panels), _ACROSS)
    down, bars = -(-len(panels) // across), max(len(panel.bars) for panel in panels)
    figure = new_figure(min(down * (1.2 + 0.36 * bars), 100), 4.4 * across)
    for place, panel in enumerate(panels, 1):
        _draw(figure.add_subplot(down, across, place), panel)
    return figure


def _draw(axes: Axes, panel: Panel) -> None:
    bars = sorted(panel.bars, key=lambda bar: _is_generated(bar.system))
    # Bars grow from the start of the scale, or from 0 if the scale reaches below it.
    base = 0 if panel.span is None or panel.span[0] < 0 else panel.span[0]
    for place, bar in enumerate(bars):
        colour = ORANGE if "capt" in bar.system.lower() else GREEN if "descr" in bar.system.lower() else BLUE
        hatch = "////" if _is_generated(bar.system) else None
        fill = "white" if hatch else colour
        axes.barh(place, bar.mean - base, 0.7, base, color=fill, edgecolor=colour, hatch=hatch, alpha=0.8)
        if bar.low is not None and bar.high is not None:
            axes.plot([bar.low, bar.high], [place, place], color="black", marker="|", ms=7, lw=1.3)
    names = [short_label(bar.system, _LONGEST_NAME) for bar in bars]
    axes.set_yticks(range(len(bars)), names, parse_math=False)  # they are the user's text
    axes.set_ylim(len(bars) - 0.5, -0.5)
    if panel.span is None:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set_xlim(0, max(0.05, min(axes.get_xlim()[1], 1)))
    elif panel.span[0] < panel.span[1]:
        axes.set_xlim(panel.span)
    axes.set_title(
        short_label(panel.title, _LONGEST_NAME), loc="left", fontsize=11, fontweight="bold", parse_math=False
    )
    axes.set_xlabel(textwrap.fill(short_label(panel.question, _LONGEST_QUESTION), 42), fontsize=8, parse_math=False)
    axes.grid(axis="x", color=GRID)
    axes.set_axisbelow(True)


def _is_generated(system: str) -> bool:
    return system.lower().startswith("generated")
