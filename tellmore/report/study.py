"""The report of a decoder study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tellmore.report import pictures
from tellmore.report.attention import attended_words
from tellmore.report.exhibits import Exhibit, pieces
from tellmore.report.findings import caveats, findings, score_notes
from tellmore.report.grounding import grounding_tables
from tellmore.report.page import render_page
from tellmore.report.tables import Results, number, score_table, sentence_tables, shown_positions
from tellmore.runtime.terminal import aligned, visible
from tellmore.scoring.tables import metric_title

_CURVES = (
    ("heatmap_r", "Figure 2. Correlation with the references' heatmap", "Pearson's r"),
    ("noun_phrases", "Noun phrases per sentence (Table 4)", "Noun phrases"),
    ("dice", "Objects shared with the reference (Table 7)", "Dice's coefficient"),
    ("linked", "Noun phrases linked to an object (Table 8)", "Percent"),
    ("new_mentions", "New mentions per sentence", "Mentions"),
    ("repeated_mentions", "Repeated mentions per sentence", "Mentions"),
)
_RATES = {"grounding_rate": "Linked %", "hallucination_rate": "Unsupported %", "object_recall": "Recall %"}


@dataclass(frozen=True)
class _Image:
    address: str
    text: str


def render_study(
    results: Results,
    reference_maps: Sequence[np.ndarray],
    system_maps: Mapping[str, Sequence[np.ndarray]],
    exhibits: Sequence[Exhibit],
) -> str:
    """The HTML page. The maps are each source's heatmaps by sentence position."""
    positions, tables = shown_positions(results), sentence_tables(results)
    sources = [*([("references", reference_maps)] if results["references"] else []), *system_maps.items()]
    darkest = max(float(maps[at].max()) for _, maps in sources for at in positions)
    return render_page(
        "study.html",
        results=results,
        subject=results["settings"].get("model", {}).get("name") or results["settings"]["predictions"],
        caveats=caveats(results),
        findings=findings(results),
        scores=score_table(results),
        score_notes=score_notes(results),
        tables=tables,
        grounding=grounding_tables(results),
        positions=positions,
        heatmaps=[(name, [_heatmap(maps[at], darkest) for at in positions]) for name, maps in sources]
        if darkest
        else [],
        darkest=darkest,
        scale=pictures.shaded(np.linspace(0, 1, 64)[None], 1),
        curves=[_curve(results, positions, *curve) for curve in _CURVES if curve[0] in tables and len(positions) > 1],
        exhibits=[(exhibit, exhibit.image and pictures.photograph(exhibit.image)) for exhibit in exhibits],
        pieces=pieces,
        attended_words=attended_words,
        settings=list(
            _flat({key: value for key, value in results["settings"].items() if key not in ("decoders", "objects")})
        ),
    )


def _heatmap(values: np.ndarray, darkest: float) -> _Image:
    text = (
        f"Highest at the {pictures.peak_place(values)}: {values.max():.0%} of texts"
        if values.any()
        else "No linked object"
    )
    return _Image(pictures.shaded(values, darkest), text)


def _curve(results: Results, positions: Sequence[int], key: str, title: str, label: str) -> _Image:
    lines = {name: system["sentences"][key] for name, system in results["systems"].items()}
    people = results["references"] and results["references"]["sentences"].get(key)
    return _Image(pictures.curves(lines, positions, label, people), title)


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


def summary(results: Results) -> str:
    """The main scores, the caveats and the findings, for a terminal."""
    metrics = [key for key in results["signatures"] if key not in ("bleu_2", "bleu_3")]
    systems = results["systems"]
    known = [key for key in _RATES if any(system["grounding"][key] is not None for system in systems.values())]
    rows = [["", *map(metric_title, metrics), *(_RATES[key] for key in known)]]
    for name, system in systems.items():
        rates = [system["grounding"][key] for key in known]
        scores = [number(system["scores"][key], 3) for key in metrics]
        rows.append([name, *scores, *(number(rate and 100 * rate, 1) for rate in rates)])
    legend = [f"{name}: {one['description']}" for name, one in results["settings"].get("decoders", {}).items()]
    lines = ["", *(["; ".join(legend), ""] if legend else []), *(f"Note: {note}" for note in caveats(results))]
    lines += [f"- {finding.headline} {finding.detail}" for finding in findings(results)]
    return "\n".join([*aligned(rows, numbers=True), *map(visible, lines)])
