"""Tables of scores for a terminal, Markdown, LaTeX or JSON. Names of systems and metrics are escaped for each."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from tellmore.runtime.errors import InputError
from tellmore.runtime.terminal import aligned, visible
from tellmore.scoring.catalogue import higher_is_better, metric_title
from tellmore.scoring.files import FileScores

_LATEX = {
    **{mark: "\\" + mark for mark in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\`{}"},
}
_INTERVALS = "Brackets hold 95% bootstrap intervals."
_TEST = "paired randomization test, Holm-corrected for each metric, p <= 0.05"
_MARKS = f"Raised numbers name the systems that score significantly lower ({_TEST})."


def render(result: FileScores, format: str = "table") -> str:
    """Formats the result of `score_files` as `tellmore score` prints it: as table, json, markdown or latex."""
    if format not in _FORMATS:
        raise InputError(f"there is no format {format!r}. Choose from {', '.join(_FORMATS)}")
    return "\n".join(_FORMATS[format](result))


def _terminal(result: FileScores) -> Iterator[str]:
    several, below = len(result.systems) > 1, _significantly_below(result)
    rows = [["Metric", "System", "Score", "95% interval", "Significantly above"]]
    for key in result.signatures:
        for name in result.systems:
            rows.append([metric_title(key), name, *_numbers(result, name, key), ", ".join(below[key, name])])
    if not several:
        rows = [[metric, score, interval] for metric, _, score, interval, _ in rows]
    elif result._too_few:
        rows = [row[:-1] for row in rows]
    yield from aligned(rows)
    if several:
        yield "\n" + (result._too_few or f"Significance: {_TEST}.")
    if directions := _directions(result):
        yield visible(directions.strip())
    yield ""
    yield from map(visible, result.signatures.values())


def _markdown(result: FileScores) -> Iterator[str]:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$!#@:]", r"\\\g<0>", visible(text))

    header, *rows = _wide(result, escape, "<sup>{}</sup>")
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        yield f"| {' | '.join(row)} |"
    yield f"\n{_legend(result)}{escape(_directions(result))}\n"
    yield from (f"    {visible(signature)}" for signature in result.signatures.values())


def _latex(result: FileScores) -> Iterator[str]:
    def escape(text: str) -> str:
        return visible(text).translate(str.maketrans(_LATEX))

    header, *rows = _wide(result, escape, "$^{{{}}}$")
    yield rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
    for part in ([header], rows):
        yield r"\hline"
        yield from (" & ".join(row) + r" \\" for row in part)
    yield from (r"\hline", r"\end{tabular}")
    yield from (f"% {visible(line)}" for line in (_legend(result) + _directions(result), *result.signatures.values()))


def _json(result: FileScores) -> Iterator[str]:
    yield json.dumps(result.to_json(), indent=1, allow_nan=False)


_FORMATS = {"table": _terminal, "json": _json, "markdown": _markdown, "latex": _latex}


def _wide(result: FileScores, escape: Callable[[str], str], raised: str) -> Iterator[list[str]]:
    """A header, and one row for each system."""
    numbers = {name: str(number) for number, name in enumerate(result.systems, 1)}
    below = _significantly_below(result)
    yield ["System", *(escape(metric_title(key)) for key in result.signatures)]
    for name in result.systems:
        row = [f"({numbers[name]}) {escape(name)}" if len(numbers) > 1 else escape(name)]
        for key in result.signatures:
            score, interval = _numbers(result, name, key)
            marks = ",".join(numbers[other] for other in below[key, name])
            row.append(f"{score}{raised.format(marks) if marks else ''} {interval}")
        yield row


def _legend(result: FileScores) -> str:
    return f"{_INTERVALS} {result._too_few or _MARKS}" if len(result.systems) > 1 else _INTERVALS


def _directions(result: FileScores) -> str:
    titles = [metric_title(key) for key in result.signatures if higher_is_better(key) is False]
    return f" Lower is better for {', '.join(titles)}." if titles else ""


def _significantly_below(result: FileScores) -> dict[tuple[str, str], list[str]]:
    """For each score's key and each system, the systems that score significantly lower."""
    below = defaultdict(list)
    for pair in result.comparisons:
        if pair.significant:
            higher, lower = (pair.first, pair.second) if pair.difference > 0 else (pair.second, pair.first)
            below[pair.metric, higher].append(lower)
    return below


def _numbers(result: FileScores, name: str, key: str) -> tuple[str, str]:
    low, high = result.intervals[name][key]
    return f"{result.systems[name].corpus[key]:.4f}", f"[{low:.4f}, {high:.4f}]"
