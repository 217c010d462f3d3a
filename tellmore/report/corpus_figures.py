"""The figures of a corpus's report, as SVG."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tellmore.report.figures import BLUE, GREEN, ORANGE, VIOLET, new_figure, short_label
from tellmore.report.pictures import svg

KINDS = {"description": BLUE, "caption": ORANGE}
_LONGEST_LABEL = 32
_NAMED_WORDS = 30


def distributions(named: Mapping[str, Mapping[str, Any]], label: str, unit: str) -> str:
    """Two histograms, and above each its mean with the interval."""
    figure = new_figure(3.2)
    axes = figure.subplots()
    for (name, one), colour, height in zip(named.items(), (GREEN, VIOLET), (1.02, 1.06), strict=True):
        shares = 100 * np.array(one["histogram"]) / sum(one["histogram"])
        low, high = one["range"]
        edges, legend = np.linspace(low, high, len(shares) + 1), f"{name}: mean {one['mean']:.2f}"
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.45, label=legend)
        above: dict[str, Any] = {"color": colour, "transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot(one["interval"], [height, height], lw=1.5, **above)
        axes.plot(one["mean"], height, "o", ms=5, **above)
    axes.set(xlabel=label, ylabel=f"Percent of {unit}")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return svg(figure)


def paired_bars(
    labels: Sequence[str],
    shares: Mapping[str, Sequence[float]],
    intervals: Mapping[str, Sequence[Sequence[float]]] | None = None,
) -> str:
    """A bar for the descriptions and one for the captions under each label."""
    figure = new_figure(max(3.2, 0.9 + 0.24 * len(labels)))
    axes = figure.subplots()
    for offset, (kind, colour) in zip((-0.2, 0.2), KINDS.items(), strict=True):
        places = np.arange(len(labels)) + offset
        axes.barh(places, 100 * np.array(shares[kind]), 0.4, color=colour, label=f"{kind}s")
        if intervals:
            axes.hlines(places, *(100 * np.array(intervals[kind]).T), color="black", lw=1.2)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set(xlabel="Percent of tokens", ylim=(len(labels) - 0.4, -0.6))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return svg(figure)


def ngram_bars(ngrams: Mapping[str, Sequence[Mapping[str, Any]]]) -> str:
    figure = new_figure(4.6)
    most = max((row["count"] for rows in ngrams.values() for row in rows), default=1)
    for axes, (kind, colour) in zip(figure.subplots(ncols=2), KINDS.items(), strict=True):
        rows = ngrams[kind]
        axes.barh(range(len(rows)), [row["count"] for row in rows], color=colour)
        labels = [short_label(row["text"], _LONGEST_LABEL) for row in rows]
        axes.set_yticks(range(len(rows)), labels, fontsize=9, parse_math=False)
        axes.set(xlabel=f"Count in {kind}s", xlim=(0, 1.05 * most), ylim=(max(len(rows), 1) - 0.4, -0.6))
        axes.locator_params(axis="x", integer=True, nbins=4)
    return svg(figure)


def word_scatter(frequencies: Mapping[str, Any]) -> str:
    """Each word's share of the descriptions against that of the captions. Those that lean most are named."""
    figure = new_figure(6.0)
    axes = figure.subplots()
    words = sorted(frequencies["words"], key=lambda word: -abs(word["leaning"]))
    x, y = (np.array([word[kind] + 0.5 for word in words]) / (frequencies[f"{kind}_total"] or 1) for kind in KINDS)
    limits = (min(x.min(), y.min()) / 1.5, max(x.max(), y.max()) * 3)
    axes.scatter(x, y, s=7, color="#8b95a1", alpha=0.4, lw=0, rasterized=True)
    axes.plot(limits, limits, color="black", ls="--", lw=0.8)
    axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
    axes.set(xlabel="Share of the words of descriptions", ylabel="Share of the words of captions")
    places = (np.log(np.column_stack([x, y])) - np.log(limits[0])) / np.log(limits[1] / limits[0])
    taken: list[tuple[np.ndarray, float]] = []  # each label's centre and half its width, as parts of the axes
    for kind, sign in zip(KINDS, (1, -1), strict=True):
        leaning = [at for at, word in enumerate(words) if sign * word["leaning"] > 0]
        for at in leaning[:_NAMED_WORDS]:
            text = short_label(words[at]["word"], _LONGEST_LABEL)
            half = 0.008 * len(text) + 0.008
            centre = places[at] + (half, 0)
            if all(
                abs(centre[0] - other[0]) > half + width or abs(centre[1] - other[1]) > 0.022 for other, width in taken
            ):
                taken.append((centre, half))
                axes.plot(x[at], y[at], "o", ms=3, color=KINDS[kind])
                style: dict[str, Any] = {"color": KINDS[kind], "fontsize": 8.5, "va": "center", "parse_math": False}
                axes.annotate(text, (x[at], y[at]), (3, 0), textcoords="offset points", **style)
    return svg(figure)
