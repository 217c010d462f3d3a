"""The Markdown cells of a Jupyter notebook. They are checked, but never patched."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from tellmore.pages.markdown import render_markdown
from tellmore.pages.markup import Markup
from tellmore.pages.source import PageSource
from tellmore.runtime.errors import InputError

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u....|\\u....|\\.|.")


def markdown_cells(source: PageSource, path: Path) -> list[list[str]]:
    """The lines of each Markdown cell."""
    try:
        cells = [cell["source"] for cell in json.loads(source.text)["cells"] if cell["cell_type"] == "markdown"]
        "".join(line for cell in cells for line in cell).encode()
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: this is not a Jupyter notebook") from error
    return [[cell] if isinstance(cell, str) else cell for cell in cells]


def render_notebook(source: PageSource, path: Path) -> Markup:
    html, anchors = "", [(0, 0)]
    strings = _STRING.finditer(source.text)
    for lines in markdown_cells(source, path):
        offsets = [offset for line in lines for offset in _offsets(line, strings)]
        cell = render_markdown(PageSource("".join(lines).replace("\r", " ").encode()))
        for tag in re.finditer(r"<\w", cell.html):
            anchors.append((len(html) + tag.start(), offsets[min(cell.in_page(tag.start()), len(offsets) - 1)]))
        html += cell.html
    return Markup(html, anchors, patchable=False)


def _offsets(line: str, strings: Iterator[re.Match[str]]) -> list[int]:
    """Where each character of the line stands in the file. `strings` are the file's, from the previous line on."""
    written = next((string for string in strings if json.loads(string[0]) == line), None)
    if written is None:
        return [0] * len(line)
    return [
        character.start() for character in _CHARACTER.finditer(written.string, written.start() + 1, written.end() - 1)
    ]
