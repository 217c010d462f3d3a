"""The context grid as tables and a page, after Tables 2 and 4 of Kreiss et al. (2022)."""

from collections.abc import Mapping
from typing import Any

import matplotlib
from matplotlib.lines import Line2D

from tellmore.decoding import Decoder
from tellmore.report.figures import COLOURS, new_figure, svg
from tellmore.report.page import render_page
from tellmore.report.tables import UNDEFINED, Cell, Results, Table, number
from tellmore.runtime.terminal import aligned

_COPYING = "Copy the context"
_FEW_IMAGES = 1000
_MANY_EMPTY = 0.1
_Row = Mapping[str, Any]


def grid_tables(results: Results) -> list[Table]:
    """The tables of test and validation scores, with a row for each condition and a column for each model."""
    settings = results["settings"]
    spread = "Means over the seeds, with the standard deviation in brackets. " if len({*settings["seeds"]}) > 1 else ""
    cider = f"{spread}The paper's figure is for its own models and data."
    hard = (
        "The half of the rows whose target and context share the fewest words. "
        "Copying the whole context gains little here."
    )
    tables = [
        _table(results, "test", "cider", f"Table 2. CIDEr on the test split ({settings['test_decoder']})", cider),
        _table(
            results,
            "validation",
            "cider",
            f"Table 4. CIDEr on the validation split ({settings['validation_decoder']})",
            f"{cider} Each run's epoch was chosen on this split.",
        ),
        _table(results, "test", "copied", "Copied share on the test split", "Of the words, those in the context."),
        _table(results, "test", "cider_least_overlap", "Test CIDEr where the context overlaps least", hard),
    ]
    return [table for table in tables if table.rows]


def _table(results: Results, split: str, metric: str, title: str, explanation: str) -> Table:
    names, rows = list(results["settings"]["models"]), []
    has_baseline = metric != "copied" and any(row["copy_the_context"] for row in results["conditions"])
    for row in results["conditions"]:
        if metric == "cider" or row["copy_the_context"]:
            baseline = Cell(number(row["copy_the_context"] and row["copy_the_context"][split][metric], 3))
            cells = [_cell(row["models"].get(name), split, metric) for name in names]
            rows.append((_label(row), cells + [baseline] * has_baseline))
    return Table(title, explanation, names + [_COPYING] * has_baseline, rows)


def _cell(model: _Row | None, split: str, metric: str) -> Cell:
    if model is None:
        return Cell(UNDEFINED)
    mean, deviation = model[split]["mean"][metric], model[split]["deviation"][metric]
    paper = model["paper"][split] if metric == "cider" else None
    text = number(mean, 3) + ("" if deviation is None else f" ({deviation:.3f})")
    return Cell(text, "" if paper is None else f"paper {paper:.{3 if paper < 0.02 else 2}f}")


def _label(row: _Row) -> str:
    return f"{row['target']}, {'shuffled images' if row['shuffled_images'] else row['context'].replace('_', ' ')}"


def _caveats(results: Results) -> list[str]:
    images, notes = results["images"]["train"], []
    if results["synthetic"]:
        notes.append("The data is synthetic.")
    if images < _FEW_IMAGES and any(column["recipe"] for column in results["settings"]["models"].values()):
        notes.append(f"{images:,} training images show that the experiment runs. They say nothing of quality.")
    prompted = [name for name, column in results["settings"]["models"].items() if column["prompted"]]
    if prompted and any(row["context"].startswith("random_") for row in results["conditions"]):
        notes.append(
            f"With a random context, {', '.join(prompted)} is shown another row's when it writes. "
            "A model that is trained sees those in training only."
        )
    if limit := results["settings"]["limit"]:
        notes.append(f"At most {limit:,} images of the test and the validation split are scored.")
    if len(set(results["settings"]["seeds"])) == 1:
        notes.append("There is one seed, and so no deviation.")
    if empty := [
        f"{name} ({_label(row)}) {share:.0%}"
        for row in results["conditions"]
        for name, model in row["models"].items()
        if (share := model["test"]["mean"]["empty"]) >= _MANY_EMPTY
    ]:
        notes.append(f"Many test texts are empty: {'; '.join(empty)}.")
        if Decoder.named(results["settings"]["test_decoder"]).settings.get("num_beams"):
            notes[-1] += " Beam search does that to a weak model. test_decoder=g decodes again, with no new training."
    if results["settings"]["tokenizer"] != "none":
        notes.append("The paper's figures are not shown, since they were scored with the tokenizer none.")
    return notes


def grid_summary(results: Results) -> str:
    """The tables as plain text."""
    blocks = []
    for table in grid_tables(results):
        lines = [["target, context", *table.columns]]
        lines += [
            [label, *(f"{cell.text} [{cell.detail}]".removesuffix(" []") for cell in row)] for label, row in table.rows
        ]
        blocks.append("\n".join([table.title, *aligned(lines)]))
    return "\n\n".join([*blocks, *filter(None, ["\n".join(_caveats(results))])])


def render_grid(results: Results) -> str:
    """The grid's report, as one HTML page."""
    notes = {
        f"{name}, {row['context'].removeprefix('random_')} as context. {note}": None
        for row in results["conditions"]
        for name, model in row["models"].items()
        for note in model["runs"][0]["notes"]
    }
    figures = [(target, _figure(results, target)) for target in dict.fromkeys(results["settings"]["targets"])]
    return render_page(
        "grid.html",
        results=results,
        caveats=_caveats(results),
        tables=grid_tables(results),
        figures=figures,
        notes=notes,
    )


def _figure(results: Results, target: str) -> str:
    """Test CIDEr: a bar for each model, a diamond for the paper's figure, and a dashed line for copying."""
    rows, names = [row for row in results["conditions"] if row["target"] == target], list(results["settings"]["models"])
    with matplotlib.rc_context({"text.parse_math": False}):  # names are the user's text
        figure = new_figure(1.6 + len(rows) * (0.25 + 0.16 * len(names)))
        axes, height = figure.subplots(), 0.8 / len(names)
        bars: dict[str, Any] = {}
        marks: dict[str, Any] = {}
        for line, row in enumerate(rows):
            for name, model in row["models"].items():
                index = names.index(name)
                y, test = line - 0.4 + (index + 0.5) * height, model["test"]
                colour, deviation = COLOURS[index % len(COLOURS)], test["deviation"]["cider"]
                bars[name] = axes.barh(y, test["mean"]["cider"], height, xerr=deviation, color=colour)
                if (paper := model["paper"]["test"]) is not None:
                    axes.plot(paper, y, "D", ms=5, mfc=colour, mec="black")
                    marks["In the paper"] = Line2D([], [], ls="", marker="D", ms=5, mfc="white", mec="black")
            if copying := row["copy_the_context"]:
                marks[_COPYING] = axes.vlines(copying["test"]["cider"], line - 0.45, line + 0.45, "black", "dashed")
        axes.set_yticks(range(len(rows)), [_label(row).partition(", ")[2] for row in rows])
        axes.set(xlabel="Test CIDEr", xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
        axes.set_title(f"Writing the {target}", loc="left", fontsize=11, fontweight="bold")
        shown = bars | marks
        figure.legend(list(shown.values()), list(shown), loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return svg(figure)
