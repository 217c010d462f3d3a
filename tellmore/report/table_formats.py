"""A report's table as CSV, LaTeX and Markdown. In each, a system's name stays text."""

import csv
import io
import re

from tellmore.report.tables import UNDEFINED, Cell, Table
from tellmore.runtime.spreadsheets import escape_formula

_LATEX = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "“": "``", "”": "''"},
    **{"–": "--", "…": r"\dots{}", "≤": r"$\leq$", "▾": r"$\downarrow$"},
}
_MARKUP = re.compile(r"([\\`*_\[\]<>|$&~])")
_NUMBER = r"-?[\d,]*\d(?:\.\d+)?"
_INTERVAL = re.compile(rf"({_NUMBER})(?:–| to )({_NUMBER})")


def as_csv(table: Table) -> str:
    """One line for each cell, with bare numbers, which is the form that plotting libraries take."""
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    by_row = bool(table.corner)
    writer.writerow(["system", "measure", "value", "low", "high", "n", "mark"])
    above = ""
    for label, cells in table.rows:
        above, label = (above, label.replace("…", f"{above},")) if label.startswith("…") else (label, label)
        for column, cell in zip(table.columns, cells, strict=True):
            names = (label, column) if by_row else (column, label)
            writer.writerow([*map(escape_formula, names), *_values(cell)])
    return stream.getvalue()


def _values(cell: Cell) -> list[object]:
    if cell.mark == "words":
        return ["" if cell.text == UNDEFINED else escape_formula(cell.text), "", "", "", ""]
    bounds = interval.groups() if (interval := _INTERVAL.fullmatch(cell.detail)) else ("", "")
    count = cell.detail.removeprefix("n = ") if cell.detail.startswith("n = ") else ""
    return [*(value.replace(",", "").replace(UNDEFINED, "") for value in (cell.text, *bounds, count)), cell.mark]


def as_latex(table: Table, label: str) -> str:
    """A `table` that needs the packages booktabs and adjustbox, which shrinks a wide one to the line."""
    lines = [" & ".join(map(latex, [table.corner, *table.columns])) + r" \\", r"\midrule"]
    for name, cells in table.rows:
        values = [
            {"best": r"\textbf{%s}", "worse": r"%s$\downarrow$"}.get(cell.mark, "%s") % _latex_value(cell.text)
            for cell in cells
        ]
        lines.append(" & ".join([latex(name), *values]) + r" \\")
        if any(cell.detail for cell in cells):
            details = [cell.detail and rf"{{\scriptsize {_latex_value(cell.detail)}}}" for cell in cells]
            lines.append(" & ".join(["", *details]) + r" \\")
    sides = "".join("l" if cell.mark == "words" else "r" for cell in table.rows[0][1])
    caption = latex(f"{re.sub(r'^Table [0-9]+[.] ', '', table.title)}. {table.explanation}")
    opening = [r"% \usepackage{booktabs,adjustbox}", r"\begin{table}", r"\centering"]
    tabular = [rf"\begin{{tabular}}{{l{sides}}}", r"\toprule", *lines, r"\bottomrule", r"\end{tabular}"]
    fitted = [r"\begin{adjustbox}{max width=\linewidth}", *tabular, r"\end{adjustbox}"]
    return "\n".join([*opening, *fitted, rf"\caption{{{caption}}}", rf"\label{{tab:{label}}}", r"\end{table}", ""])


def latex(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in " ".join(text.split()))


def _latex_value(text: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", latex(text))


def as_markdown(table: Table) -> str:
    def value(cell: Cell) -> str:
        text = {"best": "**%s**", "worse": "▾%s"}.get(cell.mark, "%s") % markdown(cell.text)
        return f"{text}<br>{cell.detail}" if cell.detail else text

    sides = ["---", *("---" if cell.mark == "words" else "---:" for cell in table.rows[0][1])]
    rows = [[markdown(name), *map(value, cells)] for name, cells in table.rows]
    lines = [f"| {' | '.join(row)} |" for row in ([*map(markdown, [table.corner, *table.columns])], sides, *rows)]
    return "\n".join([f"**{table.title}.** {table.explanation}", "", *lines, ""])


def markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\1", " ".join(text.split()))
