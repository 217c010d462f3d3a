"""A study's tables, figures and methods as files for a paper."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tellmore.report import figures, tables
from tellmore.report.accused import kinds_table, ranking
from tellmore.report.methods import methods
from tellmore.report.study import curve_figures, shown_heatmaps
from tellmore.report.table_formats import as_csv, as_latex, as_markdown, latex, markdown
from tellmore.report.tables import Results


def paper_files(
    results: Results, reference_maps: Sequence[np.ndarray], system_maps: Mapping[str, Sequence[np.ndarray]]
) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. The arguments are those of `render_study`."""
    every = {
        "measured": None if results["references"] else tables.measured_table(results),
        "scores": tables.score_table(results),
        "ranking": ranking(results),
        "claims_by_kind": kinds_table(results),
        **tables.grounding_tables(results),
        **tables.sentence_tables(results),
    }
    for name, table in every.items():
        if table:
            yield f"{name}.csv", as_csv(table).encode(errors="replace")
            yield f"{name}.tex", as_latex(table, name).encode(errors="replace")
            yield f"{name}.md", as_markdown(table).encode(errors="replace")
    for name, (_, figure) in curve_figures(results).items():
        yield f"{name}.pdf", figures.figure_bytes(figure, "pdf")
    heatmaps, darkest = shown_heatmaps(results, reference_maps, system_maps)
    if heatmaps:
        grid = figures.heatmap_grid(heatmaps, len(tables.shown_positions(results)), darkest)
        yield "heatmaps.pdf", figures.figure_bytes(grid, "pdf")
    yield "methods.md", methods(results, markdown).encode(errors="replace")
    yield "methods.tex", methods(results, latex).encode(errors="replace")
