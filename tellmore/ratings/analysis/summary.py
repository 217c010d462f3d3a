"""Results as tables of text, which the terminal and the report share."""

import textwrap
from collections.abc import Iterator, Sequence

from tellmore.ratings.analysis.correlation import Correlation, Correlations
from tellmore.ratings.analysis.exclusions import RULES, Exclusion
from tellmore.ratings.analysis.regression import Regression
from tellmore.ratings.analysis.results import RESAMPLED, Analysis, Counts, Mean
from tellmore.ratings.analysis.statistics import SAMPLES
from tellmore.report.tables import Cell, Table
from tellmore.runtime.terminal import aligned, visible
from tellmore.scoring.catalogue import metric_title

_UNDEFINED = "undefined"


def render(result: Analysis | Correlations) -> str:
    """What the commands print."""
    if isinstance(result, Analysis):
        return "\n\n".join([visible(overview(result)), *map(_as_text, analysis_tables(result))])
    return "\n\n".join(map(_as_text, _correlation_tables(result)))


def _table(title: str, explanation: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    return Table(title, explanation, header[1:], [(label, [*map(Cell, cells)]) for label, *cells in rows], header[0])


def _as_text(table: Table) -> str:
    rows = [[table.corner, *table.columns], *([label, *(cell.text for cell in cells)] for label, cells in table.rows)]
    return "\n".join(
        filter(None, [visible(table.title), *aligned(rows), textwrap.fill(visible(table.explanation), 120)])
    )


def overview(analysis: Analysis) -> str:
    text = f"Read {_counted(analysis.read)}."
    if analysis.kept != analysis.read:
        text += f" The exclusions leave {_counted(analysis.kept)}."
    roles = ", ".join(f"{role}={column}" for role, column in analysis.columns.items())
    return f"{text} Columns: {roles}." if roles else text


def _counted(counts: Counts) -> str:
    people = f", by {counts.participants:,} participants" if counts.participants else ""
    return f"{counts.trials:,} trials of {counts.items:,} texts about {counts.images:,} images{people}"


def analysis_tables(analysis: Analysis) -> Iterator[Table]:
    yield from _exclusions(analysis.exclusions)
    brackets = f"Brackets hold 95% intervals from {SAMPLES:,} bootstrap samples of {RESAMPLED[analysis.resample]}."
    if analysis.means:
        rows = [[one.criterion, one.system, f"{one.n:,}", _estimate(one, ".3f")] for one in analysis.means]
        yield _table("Means", brackets, ["Criterion", "System", "Ratings", "Mean"], rows)
    if analysis.rejection_rates:
        yield _table(
            "Rejection rates",
            "How often the participants who stay ticked “unrelated”, attention checks apart.",
            ["System", "Trials", "Rejected"],
            [[one.system, f"{one.n:,}", _estimate(one, ".1%")] for one in analysis.rejection_rates],
        )
    yield _table(
        "Agreement: Krippendorff's alpha",
        "1 is perfect agreement and 0 is chance. It needs texts with two ratings or more, and ratings that vary.",
        ["Criterion", "Texts", "Interval", "Ordinal", "Nominal"],
        [
            [one.criterion, f"{one.items:,}", *map(_number, (one.interval, one.ordinal, one.nominal))]
            for one in analysis.agreement
        ],
    )
    if analysis.regressions:
        formulas = "; ".join(dict.fromkeys(one.formula for one in analysis.regressions if one.formula))
        yield _table(
            "Bayesian mixed-effects regression",
            "The effect is the difference in ratings, with its 95% posterior interval, which must lie above 0 to "
            "support a hypothesis. Converged means R-hat at most 1.01, an effective sample size (ESS) of 400 or more "
            f"and no divergence. {formulas}".strip(),
            ["Hypothesis", "Claim", "Verdict", "Effect", "P(effect > 0)", "R-hat", "ESS", "Divergences"],
            list(map(_regression, analysis.regressions)),
        )


def _exclusions(exclusions: Sequence[Exclusion]) -> Iterator[Table]:
    rows = [
        [RULES[one.rule], *(f"{count:,}" for count in (len(one.participants), one.items, one.trials))]
        for one in exclusions
        if one.applied
    ]
    if rows:
        idle = ", ".join(one.rule.replace("_", " ") for one in exclusions if not one.applied)
        explanation = "Each rule counts what it removes from what the rules above it left."
        explanation += f" Not applied: {idle}." if idle else ""
        yield _table("Exclusions", explanation, ["Removed", "Participants", "Texts", "Trials"], rows)


def _number(value: float | None) -> str:
    return _UNDEFINED if value is None else f"{value:z.3f}"


def _estimate(one: Mean, form: str) -> str:
    return f"{one.mean:z{form}}" + ("" if one.low is None else f" [{one.low:z{form}}, {one.high:z{form}}]")


def _regression(one: Regression) -> list[str]:
    hypothesis, fit = one.hypothesis, one.posterior
    row = [hypothesis.name, f"{hypothesis.criterion}: {hypothesis.higher} > {hypothesis.lower}", one.verdict]
    if fit is None:
        return row + [""] * 5
    effect = f"{fit.mean:z.3f} [{fit.low:z.3f}, {fit.high:z.3f}]"
    return [
        *row,
        effect,
        f"{fit.probability_positive:.3f}",
        f"{fit.r_hat:.3f}",
        f"{fit.ess:,.0f}",
        str(fit.divergences),
    ]


def _correlation_tables(result: Correlations) -> Iterator[Table]:
    yield from _exclusions(result.exclusions)
    everything = [*result.correlations, *result.pooled]
    pairs = "each rating" if result.per_rating else "each text's mean rating"
    legend = f"A pair is a text's score and {pairs}. * marks p < 0.05, two-sided and not corrected for the many tests."
    systems = list(dict.fromkeys(one.system for one in everything))
    for system in systems:
        yield _table(
            "All systems together" if system is None else f"System: {system}",
            legend if system == systems[-1] else "",
            ["Criterion", "Metric", "Pairs", "Pearson", "p", "Spearman", "p", "Tau-b", "Tau-c", "p", ""],
            [_correlation(one) for one in everything if one.system == system],
        )


def _correlation(one: Correlation) -> list[str]:
    found = one.coefficients
    return [
        *(one.criterion, metric_title(one.metric), f"{found.n:,}"),
        *(_number(found.pearson), _p(found.pearson_p), _number(found.spearman), _p(found.spearman_p)),
        *(_number(found.kendall_b), _number(found.kendall_c), _p(found.kendall_p), found.undefined or ""),
    ]


def _p(value: float | None) -> str:
    return "" if value is None else "<0.001*" if value < 0.001 else f"{value:.3f}{'*' * (value < 0.05)}"
