"""Text files as people really save them: the encoding is recognised, and every row knows where it came from."""

import codecs
import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from tellmore.errors import InputError
from tellmore.storage import new_file

_log = logging.getLogger(__name__)
_CHUNK = 1 << 20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


@dataclass(frozen=True)
class Row:
    """The values of one line or record, and its place: `data.jsonl, line 3`."""

    values: Mapping[str, Any]
    origin: str

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.origin}: {cause}")


def open_text(path: Path, newline: str | None = None) -> TextIO:
    """Opens UTF-8, UTF-16, UTF-32 or Windows-1252 text."""
    try:
        return path.open(encoding=_encoding(path), newline=newline)
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(4096)
    declared = next((name for mark, name in _MARKS if head.startswith(mark)), None)
    if declared is None and b"\0" in head:
        even, odd = head[::2].count(0), head[1::2].count(0)
        if min(even, odd) * 10 > max(even, odd) or max(even, odd) * 4 < len(head):
            raise InputError(f"{path}: this is not a text file")
        declared = "utf-16-be" if even > odd else "utf-16-le"
    line, seen_non_ascii = _first_fault(path, declared or "utf-8")
    if line is None:
        return declared or "utf-8"
    # A file that is partly valid UTF-8 is damaged, and reading it as Windows-1252 would garble the valid part.
    if declared or seen_non_ascii or _first_fault(path, "cp1252")[0] is not None:
        raise InputError(f"{path}, line {line}: not valid {(declared or 'utf-8').upper()}. Save the file as UTF-8")
    _log.warning("%s is not UTF-8, so it is read as Windows-1252", path)
    return "cp1252"


def _first_fault(path: Path, encoding: str) -> tuple[int | None, bool]:
    """The first line that cannot be decoded, and whether other text outside ASCII can."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line, non_ascii = 1, False
    with path.open("rb") as file:
        while True:
            chunk = file.read(_CHUNK)
            try:
                text = decoder.decode(chunk, final=not chunk)
            except UnicodeDecodeError as error:
                readable = chunk.decode(encoding, "ignore")
                return line + error.object[: error.start].count(b"\n"), non_ascii or not readable.isascii()
            if not chunk:
                return None, non_ascii
            line, non_ascii = line + text.count("\n"), non_ascii or not text.isascii()


def read_json(path: Path) -> Any:
    with open_text(path) as file:
        return _parse(file.read(), path, first_line=1)


def read_json_rows(path: Path) -> Iterator[Row]:
    """The objects of a JSON Lines file, or of a file that holds one JSON list."""
    with open_text(path) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        for index, (number, line) in enumerate(lines):
            if index == 0 and line.lstrip().startswith("[") and line.lstrip()[1:].lstrip()[:1] in ("", "{", "]"):
                for place, value in enumerate(_parse(line + file.read(), path, number), 1):
                    yield _row(value, f"{path}, record {place}")
                return
            yield _row(_parse(line.rstrip(), path, number), f"{path}, line {number}")


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{path}, line {line}: not valid JSON: {error.msg} (column {error.colno})") from error
    except (RecursionError, ValueError) as error:
        raise InputError(
            f"{path}, line {first_line}: the JSON is nested too deeply or has too long a number"
        ) from error


def _row(value: object, origin: str) -> Row:
    if not isinstance(value, dict):
        raise InputError(f"{origin}: expected a JSON object, found {json.dumps(value)[:40]}")
    return Row(value, origin)


def write_json_lines(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    with new_file(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(row, ensure_ascii=False, allow_nan=False) + "\n" for row in rows)
