"""Excel workbooks, read as a CSV export of their first sheet would be."""

import logging
from collections.abc import Collection, Iterator
from pathlib import Path
from zipfile import BadZipFile

from tellmore.records.files.tables import column_key
from tellmore.records.files.text_files import Row, open_bytes
from tellmore.runtime.errors import InputError, first_line, some_of

_log = logging.getLogger(__name__)


def read_workbook(path: Path, any_of: Collection[str]) -> Iterator[Row]:
    """The rows under the header, which is the first row with the most names from `any_of`."""
    rows, wanted = _cells(path), set(map(column_key, any_of))
    known = [len(wanted.intersection(map(column_key, cells))) for cells in rows[:20]]
    if not any(known):
        raise InputError(f"{path}: no row of its first sheet has a column named {some_of(any_of, 8)}")
    top = known.index(max(known))
    header = [column_key(cell) for cell in rows[top]]
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise InputError(f"{path}, row {top + 1}: the header repeats {some_of(repeated)}")
    for number, cells in enumerate(rows[top + 1 :], top + 2):
        if any(cell.strip() for cell in cells):
            padded = [*cells, *[""] * len(header)]
            yield Row({name: cell for name, cell in zip(header, padded, strict=False) if name}, f"{path}, row {number}")


def _cells(path: Path) -> list[list[str]]:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    with open_bytes(path) as file:
        try:
            first, *others = load_workbook(file, read_only=True, data_only=True).worksheets
            first.reset_dimensions()  # some writers state a wrong size
            rows = [["" if cell is None else unescape(str(cell)) for cell in row] for row in first.values]
        except (BadZipFile, KeyError, ValueError, SyntaxError, TypeError) as error:
            raise InputError(f"{path}: cannot be read as an Excel workbook: {first_line(error)}") from error
    if others:
        _log.warning("%s: only the sheet %r is read, and not %s", path, first.title, some_of(s.title for s in others))
    return rows
