"""Present analyses and correlations: as text for the terminal, and as a page with its figure and numbers."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from tellmore.ratings.analysis.correlation import Correlation, Correlations
from tellmore.ratings.analysis.exclusions import RULES, Exclusion
from tellmore.ratings.analysis.regression import Regression
from tellmore.ratings.analysis.results import RESAMPLED, Analysis, AnswerCounts, Mean, TrialCounts
from tellmore.ratings.analysis.statistics import SAMPLES
from tellmore.report.tables import Cell, Table
from tellmore.runtime.errors import some_of
from tellmore.runtime.storage import only_writer, remove_drafts, user_path, write_bytes, write_json, write_text
from tellmore.runtime.terminal import aligned, visible
from tellmore.scoring.catalogue import metric_title

_ANSWERS_PRINTED, _LONGEST_ANSWER = 12, 70


def render(result: Analysis | Correlations) -> str:
    """Format the result of `analyze` or `correlate` as the tables that the commands print."""
    if isinstance(result, Analysis):
        tables = [*_analysis_tables(result), *_answer_table(result.answers)]
        return "\n\n".join([visible(_overview(result)), *map(_as_text, tables)])
    return "\n\n".join(map(_as_text, _correlation_tables(result)))


def write_analysis(analysis: Analysis, out: str | Path) -> Path:
    """Write an analysis into the folder `out` as a page, a figure (SVG and PNG) and JSON. Returns the page's path."""
    from tellmore.report.figures import figure_bytes
    from tellmore.report.ratings import Panel, bar_figure, render_ratings

    panels = [
        Panel(name, scale.question, means, (scale.low, scale.high))
        for name, scale in analysis.scales.items()
        if (means := [mean for mean in analysis.means if mean.criterion == name])
    ]
    if analysis.rejection_rates:
        panels.append(Panel("rejected", "Image and text seem unrelated", analysis.rejection_rates, None))
    paths = {kind: user_path(out) / f"ratings-analysis.{kind}" for kind in ("json", "svg", "png", "html")}
    with only_writer(paths["html"]):
        remove_drafts(*paths.values())
        write_json(paths["json"], results := analysis.to_json())
        for kind in ("svg", "png"):
            if panels:
                write_bytes(paths[kind], figure_bytes(bar_figure(panels), kind))
            else:
                paths[kind].unlink(missing_ok=True)  # an earlier figure would be taken for this analysis's
        write_text(paths["html"], render_ratings(results, _overview(analysis), panels, [*_analysis_tables(analysis)]))
    return paths["html"]


def _table(title: str, explanation: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    return Table(title, explanation, header[1:], [(label, [*map(Cell, cells)]) for label, *cells in rows], header[0])


def _as_text(table: Table) -> str:
    rows = [[table.corner, *table.columns], *([label, *(cell.text for cell in cells)] for label, cells in table.rows)]
    lines = [visible(table.title), *aligned(rows), textwrap.fill(visible(table.explanation), 120)]
    return "\n".join(filter(None, lines))


def _overview(analysis: Analysis) -> str:
    text = f"Read {_counted(analysis.read)}."
    if analysis.kept != analysis.read:
        text += f" The exclusions leave {_counted(analysis.kept)}."
    if analysis.columns:
        text += f" Columns: {', '.join(f'{role}={column}' for role, column in analysis.columns.items())}."
    return f"{text} Not analysed: {some_of(analysis.unread, 20)}." if analysis.unread else text


def _counted(counts: TrialCounts) -> str:
    people = f", by {counts.participants:,} participants" if counts.participants else ""
    return f"{counts.trials:,} trials of {counts.items:,} texts about {counts.images:,} images{people}"


def _analysis_tables(analysis: Analysis) -> Iterator[Table]:
    yield from _exclusions(analysis.exclusions)
    brackets = f"Brackets hold 95% intervals from {SAMPLES:,} bootstrap samples of {RESAMPLED[analysis.resample]}."
    if analysis.means:
        rows = [[mean.criterion, mean.system, f"{mean.n:,}", _estimate(mean, ".3f")] for mean in analysis.means]
        yield _table("Means", brackets, ["Criterion", "System", "Ratings", "Mean"], rows)
    if analysis.rejection_rates:
        yield _table(
            "Rejection rates",
            "How often the remaining participants ticked “unrelated”, not counting attention checks.",
            ["System", "Trials", "Rejected"],
            [[rate.system, f"{rate.n:,}", _estimate(rate, ".1%")] for rate in analysis.rejection_rates],
        )
    yield _table(
        "Agreement: Krippendorff's alpha",
        "1 is perfect agreement and 0 is chance. It needs texts with two ratings or more, and ratings that vary.",
        ["Criterion", "Texts", "Interval", "Ordinal", "Nominal"],
        [
            [alpha.criterion, f"{alpha.items:,}", *map(_number, (alpha.interval, alpha.ordinal, alpha.nominal))]
            for alpha in analysis.agreement
        ],
    )
    if analysis.regressions:
        formulas = "; ".join(dict.fromkeys(fit.formula for fit in analysis.regressions if fit.formula))
        yield _table(
            "Bayesian mixed-effects regression",
            "The effect is the difference in ratings, with its 95% posterior interval, which must lie above 0 to "
            "support a hypothesis. Converged means R-hat at most 1.01, an effective sample size (ESS) of 400 or more "
            f"and no divergence. {formulas}".strip(),
            ["Hypothesis", "Claim", "Verdict", "Effect", "P(effect > 0)", "R-hat", "ESS", "Divergences"],
            list(map(_regression, analysis.regressions)),
        )


def _answer_table(answers: Sequence[AnswerCounts]) -> Iterator[Table]:
    rows = []
    for group in answers:
        counts = [
            (answer if len(answer) <= _LONGEST_ANSWER else f"{answer[:_LONGEST_ANSWER]}…", f"{count:,}")
            for answer, count in group.counts.items()
        ]
        if len(counts) > _ANSWERS_PRINTED:
            counts[_ANSWERS_PRINTED:] = [("(other answers)", f"{sum([*group.counts.values()][_ANSWERS_PRINTED:]):,}")]
        if group.unanswered:
            counts.append(("(no answer)", f"{group.unanswered:,}"))
        if group.mean is not None:
            counts.append(("(mean)", _number(group.mean)))
        rows += [[group.question, group.system or "(closing)", *cells] for cells in counts]
    if rows:
        explanation = (
            "A trial's answers are those of the remaining participants, outside attention checks. Closing answers are "
            "everyone's. The page and the JSON list all of them in full."
        )
        yield _table("Other answers", explanation, ["Question", "System", "Answer", "Count"], rows)


def _exclusions(exclusions: Sequence[Exclusion]) -> Iterator[Table]:
    rows = [
        [RULES[removed.rule], *(f"{count:,}" for count in (len(removed.participants), removed.items, removed.trials))]
        for removed in exclusions
        if removed.applied
    ]
    if rows:
        idle = ", ".join(removed.rule.replace("_", " ") for removed in exclusions if not removed.applied)
        explanation = "Each rule counts what it removes from what the rules above it left."
        explanation += f" Not applied: {idle}." if idle else ""
        yield _table("Exclusions", explanation, ["Removed", "Participants", "Texts", "Trials"], rows)


def _number(value: float | None) -> str:
    return "undefined" if value is None else f"{value:z.3f}"


def _estimate(mean: Mean, form: str) -> str:
    return f"{mean.mean:z{form}}" + ("" if mean.low is None else f" [{mean.low:z{form}}, {mean.high:z{form}}]")


def _regression(regression: Regression) -> list[str]:
    hypothesis, fit = regression.hypothesis, regression.posterior
    row = [hypothesis.name, f"{hypothesis.criterion}: {hypothesis.higher} > {hypothesis.lower}", regression.verdict]
    if fit is None:
        return row + [""] * 5
    effect = [f"{fit.mean:z.3f} [{fit.low:z.3f}, {fit.high:z.3f}]", f"{fit.probability_positive:.3f}"]
    return [*row, *effect, f"{fit.r_hat:.3f}", f"{fit.ess:,.0f}", str(fit.divergences)]


def _correlation_tables(result: Correlations) -> Iterator[Table]:
    yield from _exclusions(result.exclusions)
    everything = [*result.correlations, *result.pooled]
    pairs = "each rating" if result.per_rating else "each text's mean rating"
    legend = f"A pair is a text's score and {pairs}. * marks p < 0.05, two-sided and not corrected for the many tests."
    systems = list(dict.fromkeys(row.system for row in everything))
    for system in systems:
        yield _table(
            "All systems together" if system is None else f"System: {system}",
            legend if system == systems[-1] else "",
            ["Criterion", "Metric", "Pairs", "Pearson", "p", "Spearman", "p", "Tau-b", "Tau-c", "p", ""],
            [_correlation(row) for row in everything if row.system == system],
        )


def _correlation(row: Correlation) -> list[str]:
    found = row.coefficients
    return [
        *(row.criterion, metric_title(row.metric), f"{found.n:,}"),
        *(_number(found.pearson), _p(found.pearson_p), _number(found.spearman), _p(found.spearman_p)),
        *(_number(found.kendall_b), _number(found.kendall_c), _p(found.kendall_p), found.undefined or ""),
    ]


def _p(value: float | None) -> str:
    return "" if value is None else "<0.001*" if value < 0.001 else f"{value:.3f}{'*' if value < 0.05 else ''}"
