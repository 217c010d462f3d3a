"""The analysis of human ratings as a page, around Figure 4 of Kreiss et al. (2022)."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from tellmore.report.figures import BLUE, GREEN, GRID, ORANGE, new_figure, short_label, svg
from tellmore.report.page import render_page
from tellmore.report.tables import Table

_ACROSS = 3
_LONGEST_NAME, _LONGEST_QUESTION = 26, 120


@dataclass(frozen=True)
class Bar:
    system: str
    value: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Panel:
    """`span` is the rating scale, and None for shares."""

    title: str
    question: str
    bars: Sequence[Bar]
    span: tuple[float, float] | None


@dataclass(frozen=True)
class LowText:
    criterion: str
    id: str
    system: str
    text: str | None
    n: int
    mean: float


def render_ratings(
    subject: str,
    overview: str,
    notes: Sequence[str],
    panels: Sequence[Panel],
    tables: Sequence[Table],
    lowest: Sequence[LowText] = (),
) -> str:
    """Each panel is its own image, so that they wrap on a narrow screen."""
    figures = [(panel, svg(bar_figure([panel]))) for panel in panels]
    lists = [(criterion, list(texts)) for criterion, texts in groupby(lowest, lambda one: one.criterion)]
    return render_page(
        "ratings.html", subject=subject, overview=overview, notes=notes, figures=figures, tables=tables, lowest=lists
    )


def bar_figure(panels: Sequence[Panel]) -> Figure:
    """One panel for each question, and one bar for each system with its interval."""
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
        axes.barh(place, bar.value - base, 0.7, base, color=fill, edgecolor=colour, hatch=hatch, alpha=0.8)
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
