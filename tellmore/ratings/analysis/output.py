"""An analysis as files: its numbers, its figure and a page that holds both."""

from dataclasses import asdict
from pathlib import Path

from tellmore.ratings.analysis.results import Analysis, Mean
from tellmore.ratings.analysis.summary import analysis_tables, overview
from tellmore.runtime.storage import only_writer, remove_drafts, user_path, write_bytes, write_json, write_text


def write_analysis(analysis: Analysis, out: str | Path) -> Path:
    """Writes `ratings-analysis.json`, `.html`, and the figure as `.svg` and `.png` into `out`. Returns the page."""
    from tellmore.report.figures import figure_bytes
    from tellmore.report.ratings import Bar, LowText, Panel, bar_figure, render_ratings

    def bars(means: list[Mean], criterion: str) -> list[Bar]:
        return [Bar(one.system, one.mean, one.low, one.high) for one in means if one.criterion == criterion]

    panels = [
        Panel(name, scale.question, bars(analysis.means, name), (scale.low, scale.high))
        for name, scale in analysis.scales.items()
    ]
    panels.append(Panel("rejected", "Image and text seem unrelated", bars(analysis.rejection_rates, "unrelated"), None))
    panels = [panel for panel in panels if panel.bars]
    paths = {kind: user_path(out) / f"ratings-analysis.{kind}" for kind in ("json", "svg", "png", "html")}
    with only_writer(paths["html"]):
        remove_drafts(*paths.values())
        write_json(paths["json"], analysis.to_json())
        for kind in ("svg", "png"):
            if panels:
                write_bytes(paths[kind], figure_bytes(bar_figure(panels), kind))
            else:
                paths[kind].unlink(missing_ok=True)  # it would pass for this analysis's
        subject, tables = Path(analysis.source).name, list(analysis_tables(analysis))
        lowest = [LowText(**asdict(one)) for one in analysis.lowest_rated]
        write_text(paths["html"], render_ratings(subject, overview(analysis), analysis.notes, panels, tables, lowest))
    return paths["html"]
