"""An analysis as files: its numbers, its figure and a page that holds both."""

from pathlib import Path

from tellmore.ratings.analysis import Analysis, Mean
from tellmore.ratings.summary import overview, sections
from tellmore.storage import new_file, write_json, write_text


def write_analysis(analysis: Analysis, out: str | Path) -> Path:
    """Writes `ratings-analysis.json`, `.html`, and the figure as `.svg` and `.png` into `out`. Returns the page."""
    from tellmore.report.ratings import Bar, Panel, draw_bars, render_ratings
    from tellmore.report.tables import Cell, Table

    stem = Path(out, "ratings-analysis")
    write_json(stem.with_suffix(".json"), analysis.to_json())

    def bars(means: list[Mean], criterion: str) -> list[Bar]:
        return [Bar(one.system, one.mean, one.low, one.high) for one in means if one.criterion == criterion]

    panels = [
        Panel(name, scale.question, bars(analysis.means, name), (scale.low, scale.high))
        for name, scale in analysis.scales.items()
    ]
    panels.append(Panel("rejected", "Image and text seem unrelated", bars(analysis.rejection_rates, "unrelated"), None))
    panels = [panel for panel in panels if panel.bars]
    for kind in ("svg", "png"):
        if not panels:
            stem.with_suffix(f".{kind}").unlink(missing_ok=True)  # it would pass for this analysis's
            continue
        with new_file(stem.with_suffix(f".{kind}")) as draft:
            draft.write_bytes(draw_bars(panels, kind))
    tables = [
        Table(one.title, one.explanation, one.columns, [(label, [*map(Cell, cells)]) for label, *cells in one.rows])
        for one in sections(analysis)
    ]
    page = render_ratings(Path(analysis.source).name, overview(analysis), analysis.notes, panels, tables)
    write_text(stem.with_suffix(".html"), page)
    return stem.with_suffix(".html")
