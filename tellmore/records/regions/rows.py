"""Files of precomputed regions, which run to tens of gigabytes. One pass notes where each row lies."""

import codecs
import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from tellmore.records.fields import plain_id
from tellmore.records.files.tables import column_key
from tellmore.records.files.text_files import LONGEST_ROW, open_text, too_long
from tellmore.runtime.errors import InputError
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import cache_root, file_digest, new_file

_log = logging.getLogger(__name__)
_COLUMNS = {
    "bottom-up": ("id", "image_w", "image_h", "num_boxes", "boxes", "features"),
    "LXMERT": (
        *("id", "image_h", "image_w", "objects_id", "objects_conf", "attrs_id", "attrs_conf"),
        *("num_boxes", "boxes", "features"),
    ),
    "VinVL features": ("id", "num_boxes", "features"),
    "VinVL": ("id", "json"),
}
_HEADERS = {"image_id": "id", "img_id": "id", "img_w": "image_w", "img_h": "image_h"}
_BASE64 = rb"[A-Za-z0-9+/=]"
_FIRST_ROWS = {  # with its cells joined by tabs
    "bottom-up": re.compile(rb"[^\t]+(?:\t[\d.]+){3}\t(?:%s{20,}\t|\t)" % _BASE64),
    "LXMERT": re.compile(rb"[^\t]+(?:\t[\d.]+){2}(?:\t%s*){4}\t[\d.]+\t" % _BASE64),
    "VinVL features": re.compile(rb"[^\t]+\t(?:0\t$|\d+\t(?![0-9a-fA-F]{40})%s{40})" % _BASE64),
    "VinVL": re.compile(rb'[^\t]+\t[\[{].*?"(?:objects|rect|features|num_boxes)"+:'),
}
_DELIMITERS = (b"\t", b",", b";")
_LONGEST_TITLE = 200
_HEAD = 1 << 20
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class RegionFile:
    """`stored` is where the rows are read: `path` itself, or the UTF-8 copy of a UTF-16 file."""

    path: Path
    stored: Path
    format: str
    columns: tuple[str, ...]
    delimiter: bytes
    lines_above: int  # a header and a title

    def cells(self, line: bytes) -> list[bytes]:
        cells = [_bare(cell) for cell in line.split(self.delimiter)]
        return cells if any(cells[len(self.columns) :]) else cells[: len(self.columns)]

    @property
    def extractor(self) -> str:
        """LXMERT's features come from the bottom-up detector too."""
        return "VinVL" if self.format.startswith("VinVL") else "bottom-up"


@dataclass(frozen=True)
class RegionRow:
    """The place of one image's row. `digest` names its content."""

    file: RegionFile
    key: str
    line: int
    offset: int
    length: int
    digest: str
    has_features: bool
    has_labels: bool

    @property
    def origin(self) -> str:
        return f"{self.file.path}, line {self.line}"

    def cells(self) -> dict[str, bytes]:
        with self.file.stored.open("rb") as file:
            file.seek(self.offset)
            line = file.read(self.length)
        if xxh3_128_hexdigest(line) != self.digest:
            raise InputError(f"{self.origin}: the file was changed while in use. Run the command again")
        return dict(zip(self.file.columns, self.file.cells(line), strict=True))


def is_region_file(path: Path) -> bool:
    return path.is_file() and _layout(path) is not None


def region_rows(paths: Sequence[Path]) -> list[RegionRow]:
    """The rows of files, or of the region files in folders. Each row's shape is checked, and none is kept."""
    rows: list[RegionRow] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        files = [file for file in sorted(path.glob("*.tsv*")) if is_region_file(file)] if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path}: it holds no bottom-up, LXMERT or VinVL .tsv file")
        for file in files:
            state = file.stat()
            rows += _index(file, (state.st_dev, state.st_ino, state.st_size, state.st_ctime_ns))
    return rows


def by_key(rows: Sequence[RegionRow]) -> dict[str, RegionRow]:
    """A row may be there twice, as where shards overlap, but not with other content in the same format."""
    found: dict[str, RegionRow] = {}
    for row in rows:
        first = found.setdefault(row.key, row)
        if first.digest != row.digest and first.file.format == row.file.format:
            raise InputError(f"{row.origin}: the image {row.key!r} has other regions at {first.origin}")
    return found


def _layout(path: Path) -> RegionFile | None:
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if head.startswith(_WIDE_MARKS):
        head = head.decode("utf-16", "ignore").encode()
    only_empty = None  # `a.jpg []` may as well be a table's row with no captions, so a later row decides
    for above, line in enumerate(head.removeprefix(codecs.BOM_UTF8).split(b"\n", 20)[:20]):
        marks = _DELIMITERS[:1] if b"\t" in line or b'":' in line else _DELIMITERS
        rows = {
            mark: [_bare(cell).removeprefix(b'"').removeprefix(b"b'") for cell in line.split(mark, 12)]
            for mark in marks
        }
        if empty := [mark for mark, cells in rows.items() if cells[1:] == [b"[]"]]:
            only_empty = only_empty or RegionFile(path, path, "VinVL", _COLUMNS["VinVL"], empty[0], above)
            continue
        for mark, cells in rows.items():
            keys = (column_key(cell[:20].decode("latin-1")) for cell in cells if cell)
            header = tuple(_HEADERS.get(key, key) for key in keys)
            for name, columns in _COLUMNS.items():
                if "features" in header and sorted(columns) == sorted(header):
                    return RegionFile(path, path, name, header, mark, above + 1)
                if _FIRST_ROWS[name].match(b"\t".join(cells)):
                    return only_empty or RegionFile(path, path, name, columns, mark, above)
        if only_empty and line.strip():
            return None
        if len(line) > _LONGEST_TITLE or any(sum(map(bool, cells)) > 2 for cells in rows.values()):
            break
    return only_empty if only_empty and not only_empty.lines_above else None


@lru_cache(maxsize=16)
def _index(path: Path, _state: object) -> tuple[RegionRow, ...]:
    layout = _layout(path)
    if layout is None:
        with open_text(path):  # raises a clearer error for a pickle or an archive
            pass
        raise InputError(
            f"{path}, line 1: not a row of regions. Expected tab-separated cells: 6 (bottom-up), 10 (LXMERT), or an "
            "image's key followed by JSON or by a count and base64 (VinVL)"
        )
    file = replace(layout, stored=_as_bytes(path))
    rows = [_row(file, *place) for place in _lines(file) if place[0] > file.lines_above]
    has_features = any(row.has_features for row in rows)  # a VinVL row with no object does not show it
    return tuple(replace(row, has_features=has_features) for row in rows)


def _as_bytes(path: Path) -> Path:
    with path.open("rb") as file:
        if not file.read(2).startswith(_WIDE_MARKS):
            return path
    copy = cache_root() / "recoded" / f"{file_digest(path)}.tsv"
    if not copy.exists():
        _log.info("%s is UTF-16, so a UTF-8 copy is kept in the cache", path)
        with open_text(path) as text, new_file(copy) as draft, draft.open("w", encoding="utf-8") as target:
            shutil.copyfileobj(text, target)
    return copy


def _lines(file: RegionFile) -> Iterator[tuple[int, int, bytes]]:
    """Each line that is not empty, with its number and offset."""
    megabytes = file.stored.stat().st_size >> 20
    with file.stored.open("rb", buffering=_HEAD) as stream, progress(f"Reading {file.path.name} (MB)", megabytes) as on:
        offset = stream.seek(len(codecs.BOM_UTF8) if stream.read(3) == codecs.BOM_UTF8 else 0)
        for number, line in enumerate(iter(lambda: stream.readline(LONGEST_ROW + 1), b""), 1):
            if len(line) > LONGEST_ROW:
                raise too_long(f"{file.path}, line {number}")
            if line[:100].strip(b" \t,;\r\n"):
                yield number, offset, line.rstrip(b"\r\n")
            on(((offset + len(line)) >> 20) - (offset >> 20))
            offset += len(line)


def _row(file: RegionFile, number: int, offset: int, line: bytes) -> RegionRow:
    parts, origin = file.cells(line), f"{file.path}, line {number}"
    if len(parts) != len(file.columns):
        raise InputError(
            f"{origin}: {len(parts)} cells, where the {file.format} format has {len(file.columns)}. "
            "The row may be cut off"
        )
    cells = dict(zip(file.columns, parts, strict=True))
    if "json" in cells:
        whole = cells["json"].endswith((b"}", b"]"))
        has_labels = b'"num_boxes"' not in cells["json"] or b'"class"' in cells["json"]
        has_features = b'"feature' in cells["json"]
    else:
        whole, has_labels, has_features = len(cells["features"]) % 4 == 0, "objects_id" in cells, True
    if not whole:
        raise InputError(f"{origin}: the row is cut off")
    try:
        key = cells["id"].decode()
    except UnicodeDecodeError:
        key = cells["id"].decode("cp1252", "replace")
    return RegionRow(file, plain_id(key), number, offset, len(line), xxh3_128_hexdigest(line), has_features, has_labels)


def _bare(cell: bytes) -> bytes:
    """Without the quotes of a CSV writer, or the `b'...'` that Python 3 puts around base64."""
    cell = cell.strip()
    if cell.startswith(b'"') and cell.endswith(b'"'):
        cell = cell[1:-1].replace(b'""', b'"')
    return cell[2:-1] if cell.startswith(b"b'") and cell.endswith(b"'") else cell
