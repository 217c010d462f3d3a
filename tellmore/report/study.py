"""The HTML report of a decoder study, and its summary for a terminal."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from tellmore.report import figures, tables
from tellmore.report.accused import ShownText, accused_section, verdict_lines
from tellmore.report.exhibits import Exhibit, render_with_exhibits
from tellmore.report.findings import caveats, findings, score_notes
from tellmore.report.tables import SHORT_RATES, Results, number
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
    heatmaps, darkest = shown_heatmaps(results, reference_maps, system_maps)
    curves = {title: figures.svg(figure) for title, figure in curve_figures(results).values()}
    return render_with_exhibits(
        "study.html",
        results=results,
        subject=settings.get("model", {}).get("name")
        or ", ".join(settings.get("models", ()))
        or settings["predictions"],
        legend=_legend(results),
        measured=None if results["references"] else tables.measured_table(results),
        caveats=caveats(results),
        findings=findings(results),
        scores=tables.score_table(results),
        score_notes=score_notes(results),
        tables=by_sentence,
        grounding=tables.grounding_tables(results),
        positions=positions,
        heatmaps=heatmaps,
        darkest=darkest,
        scale=figures.heatmap(np.linspace(0, 1, 64)[None], 1),
        curves=curves,
        exhibits=exhibits,
        who=accused_section(results, texts),
        settings=tables.flat_settings(
            {key: value for key, value in settings.items() if key not in ("decoders", "objects", "systems")}
        ),
    )


def shown_heatmaps(
    results: Results, reference_maps: Sequence[np.ndarray], system_maps: Mapping[str, Sequence[np.ndarray]]
) -> tuple[list[tuple[str, Sequence[np.ndarray]]], float]:
    """Each column's maps, or none if all are blank, and their highest value."""
    heatmaps = [*([("references", reference_maps)] if results["references"] else []), *system_maps.items()]
    darkest = max(float(maps[position].max()) for _, maps in heatmaps for position in tables.shown_positions(results))
    return heatmaps if darkest else [], darkest


def curve_figures(results: Results) -> dict[str, tuple[str, Figure]]:
    """The title and the chart of each measure by sentence, by its key. Texts of one sentence have none."""
    count, defined, curves = len(tables.shown_positions(results)), tables.sentence_tables(results), {}
    for key, title, label in _CURVES:
        if key in defined and count > 1:
            lines = {name: system["sentences"][key] for name, system in results["systems"].items()}
            references = results["references"] and results["references"]["sentences"].get(key)
            curves[key] = title, figures.sentence_curves(lines, count, label, references)
    return curves


def _legend(results: Results) -> dict[str, str]:
    """What each part of the systems' names stands for."""
    settings = results["settings"]
    models = {name: model["name"] for name, model in settings.get("models", {}).items() if name != model["name"]}
    prompts = {name: f"“{prompt}”" for name, prompt in settings.get("prompts", {}).items()}
    return models | prompts | {name: decoder["description"] for name, decoder in settings.get("decoders", {}).items()}


def summary(results: Results) -> str:
    """A study's main scores, caveats and findings as text for a terminal."""
    metrics = [key for key in results["signatures"] if key not in ("bleu_2", "bleu_3")]
    systems = results["systems"]
    known = [key for key in SHORT_RATES if any(system["grounding"][key] is not None for system in systems.values())]
    rows = [["", *map(metric_title, metrics), *(SHORT_RATES[key] for key in known)]]
    for name, system in systems.items():
        rates = [system["grounding"][key] for key in known]
        scores = [number(system["scores"][key], 3) for key in metrics]
        rows.append([name, *scores, *(number(rate and 100 * rate, 1) for rate in rates)])
    if not results["references"]:
        measured = tables.measured_table(results)
        rows = [["", *measured.columns], *([name, *(cell.text for cell in cells)] for name, cells in measured.rows)]
    legend = [f"{name}: {meaning}" for name, meaning in _legend(results).items()]
    lines = ["", *(["; ".join(legend), ""] if legend else []), *(f"Note: {note}" for note in caveats(results))]
    lines += [f"- {finding.headline} {finding.detail}" for finding in findings(results)]
    verdicts = [*verdict_lines(results), ""] if "verdict_comparisons" in results else []
    return "\n".join([*verdicts, *aligned(rows, numbers=True), *map(visible, lines)])
