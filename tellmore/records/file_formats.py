"""The table of file formats that hold rows. A new one needs a reader and an entry here."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from tellmore.records.documents import unfold
from tellmore.records.files.shards import read_shard
from tellmore.records.files.tables import column_key, read_table
from tellmore.records.files.text_files import Row, lines_of, open_text, plain_name, read_json_rows
from tellmore.records.files.typed_rows import is_parquet, read_parquet
from tellmore.records.files.workbooks import read_workbook
from tellmore.records.published import flickr

CellKind = Literal["json", "coco", "table", "lines"]
"""`json` stands for all rows whose cells have types, and `table` for those whose cells are all text."""

_TITLE_LINES = 5
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*\{)')


@dataclass(frozen=True)
class RowFile:
    """A file to read.

    A table's header has one of `headers`, perhaps with `other_headers`. `advice` is for one without.
    """

    path: Path
    headers: Collection[str]
    advice: str = ""
    other_headers: Collection[str] = ()

    @property
    def suffix(self) -> str:
        return plain_name(self.path).suffix.lower()

    @cached_property
    def start(self) -> str:
        with open_text(self.path, warn=False) as file:
            return file.read(1 << 16)

    @property
    def first_lines(self) -> list[str]:
        return self.start.lstrip().split("\n", _TITLE_LINES)[:_TITLE_LINES]


@dataclass(frozen=True)
class FileFormat:
    """`fits` tells whether a file has this format, and `read` gives the kind of its cells and its rows."""

    fits: Callable[[RowFile], bool]
    read: Callable[[RowFile], tuple[CellKind, Iterable[Row]]]


def read_row_file(file: RowFile) -> tuple[CellKind, Iterable[Row]]:
    """Reads a file with the first format that fits it."""
    return next(entry for entry in FORMATS.values() if entry.fits(file)).read(file)


def _read_json(file: RowFile) -> tuple[CellKind, Iterable[Row]]:
    rows = list(read_json_rows(file.path))
    return (
        unfold(rows[0], file.path, file.headers if file.suffix == ".json" else None)
        if len(rows) == 1
        else ("json", rows)
    )


def _has_header(file: RowFile) -> bool:
    known = {*map(column_key, file.headers), *file.other_headers}
    for number, line in enumerate(file.first_lines):
        cells = {column_key(cell.strip('" ')) for cell in re.split(r"[\t,;|]", line)} - {""}
        if len(cells & known) > 1 and (number == 0 or 2 * len(cells & known) > len(cells)):
            return True
    return False


def _read_lines(file: RowFile) -> tuple[CellKind, Iterable[Row]]:
    with open_text(file.path) as text:
        numbered = enumerate(lines_of(text, file.path), 1)
        rows = [Row({"text": line.rstrip("\n")}, f"{file.path}, line {number}") for number, line in numbered]
    texts = [row for row in rows if row.values["text"].strip()]
    if texts and all("\t" in row.values["text"].strip() for row in texts):
        raise texts[0].error("every line has a tab, like a table. Add a header such as 'id', a tab and 'text'")
    return "lines", rows


FORMATS = {
    "Parquet": FileFormat(lambda file: is_parquet(file.path), lambda file: ("json", read_parquet(file.path))),
    "Excel": FileFormat(
        lambda file: file.suffix in (".xlsx", ".xlsm"), lambda file: ("table", read_workbook(file.path, file.headers))
    ),
    "WebDataset": FileFormat(
        lambda file: file.suffix in (".tar", ".tgz"), lambda file: ("json", read_shard(file.path))
    ),
    "JSON": FileFormat(
        lambda file: file.suffix in (".json", ".jsonl", ".jsonlines", ".ndjson") or bool(_JSON_START.match(file.start)),
        _read_json,
    ),
    "Flickr": FileFormat(
        lambda file: flickr.is_flickr(file.first_lines[0]), lambda file: ("table", flickr.caption_rows(file.path))
    ),
    "CSV": FileFormat(
        lambda file: file.suffix in (".csv", ".tsv") or _has_header(file),
        lambda file: ("table", read_table(file.path, file.headers, file.advice)),
    ),
    "lines": FileFormat(lambda _: True, _read_lines),
}
