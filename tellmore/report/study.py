"""The HTML report of a decoder study, and its summary for a terminal."""

from collections.abc import Mapping, Sequence

import numpy as np

from tellmore.report import figures, tables
from tellmore.report.accused import ShownText, accused_section, verdict_lines
from tellmore.report.exhibits import Exhibit, render_with_exhibits
from tellmore.report.findings import caveats, findings, score_notes
from tellmore.report.tables import Results, number
from tellmore.runtime.terminal import aligned, visible
from tellmore.scoring.catalogue import metric_title

_CURVES = (
    ("heatmap_r", "Figure 2. Correlation with the references' heatmap", "Pearson's r"),
    ("noun_phrases", "Noun phrases per sentence (Table 4)", "Noun phrases"),
    ("dice", "Objects shared with the reference (Table 7)", "Dice's coefficient"),
    ("linked", "Noun phrases linked to an object (Table 8)", "Percent"),
    ("new_mentions", "New mentions per sentence", "Mentions"),
    ("repeated_mentions", "Repeated mentions per sentence", "Mentions"),
)
_RATES = {"grounding_rate": "Linked %", "hallucination_rate": "Unsupported %", "object_recall": "Recall %"}


def render_study(
    results: Results,
    reference_maps: Sequence[np.ndarray],
    system_maps: Mapping[str, Sequence[np.ndarray]],
    exhibits: Sequence[Exhibit],
    texts: Sequence[ShownText] = (),
) -> str:
    """The report of a decoder study, as one HTML page. The maps are heatmaps by sentence position.

    Those of `texts` that have an unsupported word are listed.
    """
    settings, positions = results["settings"], tables.shown_positions(results)
    by_sentence = tables.sentence_tables(results)
    heatmaps = [*([("references", reference_maps)] if results["references"] else []), *system_maps.items()]
    darkest = max(float(maps[position].max()) for _, maps in heatmaps for position in positions)
    curves = {
        title: _curve(results, key, len(positions), label)
        for key, title, label in _CURVES
        if key in by_sentence and len(positions) > 1
    }
    return render_with_exhibits(
        "study.html",
        results=results,
        subject=settings.get("model", {}).get("name") or settings["predictions"],
        caveats=caveats(results),
        findings=findings(results),
        scores=tables.score_table(results),
        score_notes=score_notes(results),
        tables=by_sentence,
        grounding=tables.grounding_tables(results),
        positions=positions,
        heatmaps=heatmaps if darkest else [],
        darkest=darkest,
        scale=figures.heatmap(np.linspace(0, 1, 64)[None], 1),
        curves=curves,
        exhibits=exhibits,
        who=accused_section(results, texts),
        settings=tables.flat_settings(
            {key: value for key, value in settings.items() if key not in ("decoders", "objects")}
        ),
    )


def _curve(results: Results, key: str, count: int, label: str) -> str:
    lines = {name: system["sentences"][key] for name, system in results["systems"].items()}
    references = results["references"] and results["references"]["sentences"].get(key)
    return figures.sentence_curves(lines, count, label, references)


def summary(results: Results) -> str:
    """A study's main scores, caveats and findings as text for a terminal."""
    metrics = [key for key in results["signatures"] if key not in ("bleu_2", "bleu_3")]
    systems = results["systems"]
    known = [key for key in _RATES if any(system["grounding"][key] is not None for system in systems.values())]
    rows = [["", *map(metric_title, metrics), *(_RATES[key] for key in known)]]
    for name, system in systems.items():
        rates = [system["grounding"][key] for key in known]
        scores = [number(system["scores"][key], 3) for key in metrics]
        rows.append([name, *scores, *(number(rate and 100 * rate, 1) for rate in rates)])
    legend = [f"{name}: {decoder['description']}" for name, decoder in results["settings"].get("decoders", {}).items()]
    lines = ["", *(["; ".join(legend), ""] if legend else []), *(f"Note: {note}" for note in caveats(results))]
    lines += [f"- {finding.headline} {finding.detail}" for finding in findings(results)]
    verdicts = [*verdict_lines(results), ""] if "verdict_comparisons" in results else []
    return "\n".join([*verdicts, *aligned(rows, numbers=True), *map(visible, lines)])
