"""CSV and TSV files. Every cell stays text, `NA` and `null` included."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from operator import eq
from pathlib import Path

from tellmore.records.files.image_files import is_image_name
from tellmore.records.files.text_files import LONGEST_ROW, Row, lines_of, open_text, too_long
from tellmore.runtime.errors import InputError, some_of

_log = logging.getLogger(__name__)
_DELIMITERS = "\t,;|"
_HEADER_WITHIN_LINES = 20
_OFTEN_ABSENT = ("", "approve", "reject")  # the last two end the header of a Mechanical Turk batch, but not its rows
_RUN_TOGETHER = re.compile(r"^(image(?=(?:id|path|url|name|file)$)|img(?=(?:path|name)$)|ground(?=truth$))")
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')


def column_key(name: str) -> str:
    """The form in which headers are compared: `Image ID`, `ImageId` and `image_id` are one column."""
    return _RUN_TOGETHER.sub(r"\1_", re.sub(r"[\s_-]+", "_", name.lstrip("\ufeff").strip().casefold()))


def read_table(path: Path, any_of: Collection[str], advice: str = "") -> Iterator[Row]:
    """The rows under the header, keyed by `column_key`.

    The header is known by its columns that are named in `any_of`; a title above it and empty rows are passed over.
    """
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
    with open_text(path) as file:
        top = list(islice(lines_of(file, path), _HEADER_WITHIN_LINES))
        skipped, delimiter = _find_header(path, top, any_of, advice)
        file.seek(0)
        one_row_a_line = delimiter == "\t" and _evenly_tabbed(islice(lines_of(file, path), skipped, None))
        file.seek(0)
        lines: Iterable[str] = islice(lines_of(file, path), skipped, None)
        spaced = delimiter in ",;" and f"{delimiter} " in top[skipped]  # typed by hand: `a.jpg, "one, two"`
        lines = map(_requoted, lines) if one_row_a_line else lines
        reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=spaced)
        line = skipped + 1
        try:
            header = [column_key(cell) for cell in next(reader)]
            if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
                raise InputError(f"{path}, line {line}: the header repeats {some_of(sorted(repeated))}")
            needed = max(index for index, name in enumerate(header) if name not in _OFTEN_ABSENT) + 1
            named, spilled = max(index for index, name in enumerate(header) if name) + 1, False
            line = skipped + reader.line_num + 1
            for cells in reader:
                origin, line = f"{path}, line {line}", skipped + reader.line_num + 1
                if not any(cell.strip() for cell in cells) and not len(cells) == len(header) == 1:  # `""` is a text
                    continue
                if len(header) > 1 and all(map(eq, map(column_key, cells), header)) and len(cells) == len(header):
                    continue  # the header again, where two files were joined
                if len(cells) < needed or any(cell.strip() for cell in cells[len(header) :]):
                    raise InputError(
                        f"{origin}: {len(cells)} cell{'s' if len(cells) > 1 else ''} under a header of {len(header)}. "
                        f"A cell that holds {delimiter!r} or a line break needs double quotes around it"
                    )
                if not spilled and (spilled := "".join(cells[named:]).strip() != ""):
                    _log.warning("%s: %r is not read, as its column has no name", origin, "".join(cells[named:])[:60])
                yield Row({name: cell for name, cell in zip(header, cells, strict=False) if name}, origin)
        except csv.Error as error:
            if "field limit" in str(error):
                raise too_long(f"{path}, line {line}") from error
            raise InputError(
                f"{path}, line {line}: unbalanced quotes ({error}). Quote the whole cell and double the quotes in it"
            ) from error


def _evenly_tabbed(lines: Iterable[str]) -> bool:
    return len({line.count("\t") for line in lines if line.strip()}) == 1


def _requoted(line: str) -> str:
    """Most TSV files quote nothing. A quote that does not enclose a whole cell is text, and must swallow no rows."""
    cells = line.rstrip("\r\n").split("\t")
    plain = (cell.startswith('"') and not _QUOTED_CELL.fullmatch(cell) for cell in cells)
    return "\t".join(
        '"' + cell.replace('"', '""') + '"' if own else cell for cell, own in zip(cells, plain, strict=True)
    )


def _find_header(path: Path, lines: list[str], any_of: Collection[str], advice: str) -> tuple[int, str]:
    """How many lines lie above the header, and the delimiter.

    A line with one known word, such as `Captions` or `Description,Our photos`, is a title if a better header follows.
    """
    wanted, usual = {column_key(name) for name in any_of}, "\t" if path.suffix.lower() == ".tsv" else ","
    rows = {mark: [next(csv.reader([line], delimiter=mark), []) for line in lines] for mark in _DELIMITERS}
    found, found_width = None, 0
    for index in range(len(lines)):
        keys = {mark: {column_key(cell.strip(' "')) for cell in rows[mark][index]} - {""} for mark in _DELIMITERS}
        fitting = [mark for mark in _DELIMITERS if wanted & keys[mark]]
        if not fitting:
            continue
        mark = max(fitting, key=lambda mark: (len(wanted & keys[mark]) > 1, len(rows[mark][index]), mark == usual))
        if found and any(key.isdigit() or is_image_name(key) for key in keys[mark]):
            continue  # a row, such as `a.jpg,photo,text`
        if len(wanted & keys[mark]) > 1:
            return index, mark
        widths = [len(cells) for cells in rows[mark][index:] if cells]
        is_table = len(keys[mark]) > 1 and len(widths) > 1 and len(set(widths)) == 1
        if not found or (found_width == 1 and is_table):
            found, found_width = (index, mark), len(keys[mark])
    if found:
        return found
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise InputError(f"{path}: it is empty")
    cause = f"no header has a column named {some_of(any_of, 8)}; its first line is {first[:120]!r}"
    raise InputError(f"{path}: {cause}" + (advice and f". {advice}"))
