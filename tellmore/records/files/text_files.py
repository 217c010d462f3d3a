"""Text files as people really save them: the encoding is recognised, and every row knows where it came from."""

import codecs
import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import new_file

_log = logging.getLogger(__name__)
LONGEST_ROW = 64_000_000
LARGEST_DOCUMENT = 2_000_000_000
DEEPEST_NESTING = 100
_CHUNK = 1 << 20
_NOT_TEXT = (
    (re.compile(rb"\x80[\x02-\x05]"), "a pickle, and pickled code is never run. Save it as JSON Lines or Parquet"),
    (re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"), "a workbook or a zip archive. Save it as CSV, or unpack it"),
    (re.compile(rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd"), "compressed. Unpack it first"),
)
_UTF8_BY_CHANCE = re.compile(rb"[\xc4-\xdf\xe3-\xef][\x85\x91-\x94\x96\x97\xa0\xab\xbb]+")  # Windows-1252's `Fuß“`
_LIST_OF_ROWS = re.compile(r"\s*\[\s*(?:[{\]]|$)")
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


def open_text(path: Path, newline: str | None = None, *, warn: bool = True) -> TextIO:
    """Opens UTF-8, UTF-16, UTF-32 or, with a warning, Windows-1252 text."""
    try:
        encoding = _encoding(path)
        if warn and encoding == "cp1252":
            _log.warning("%s is not UTF-8, so it is read as Windows-1252", path)
        return path.open(encoding=encoding, newline=newline)
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(4096)
    if kind := next((kind for start, kind in _NOT_TEXT if start.match(head)), None):
        raise InputError(f"{path}: this is not a text file: it is {kind}")
    declared = next((name for mark, name in _MARKS if head.startswith(mark)), None)
    if declared is None and b"\0" in head:
        even, odd = head[::2].count(0), head[1::2].count(0)
        if min(even, odd) * 10 > max(even, odd) or max(even, odd) * 4 < len(head):
            number = head.count(b"\n", 0, head.index(0)) + 1
            raise InputError(f"{path}: this is not a text file, as it has a NUL character in line {number}")
        declared = "utf-16-be" if even > odd else "utf-16-le"
    line, seen_non_ascii = _first_fault(path, declared or "utf-8")
    if line is None:
        return declared or "utf-8"
    # A file that is partly valid UTF-8 is damaged, and reading it as Windows-1252 would garble the valid part.
    if declared or seen_non_ascii or _first_fault(path, "cp1252")[0] is not None:
        raise InputError(f"{path}, line {line}: not valid {(declared or 'utf-8').upper()}. Save the file as UTF-8")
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
                readable = _UTF8_BY_CHANCE.sub(b"", chunk).decode(encoding, "ignore")
                return line + error.object[: error.start].count(b"\n"), non_ascii or not readable.isascii()
            if not chunk:
                return None, non_ascii
            line, non_ascii = line + text.count("\n"), non_ascii or not text.isascii()


def lines_of(file: TextIO, path: Path) -> Iterator[str]:
    """The file's lines. One past the limit is not read to its end."""
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_ROW + 1), ""), 1):
        if len(line) > LONGEST_ROW:
            raise too_long(f"{path}, line {number}")
        yield line


def too_long(origin: str) -> InputError:
    return InputError(f"{origin}: the row has more than {LONGEST_ROW:,} characters, which is the limit")


def read_json(path: Path) -> Any:
    _check_document(path)
    with open_text(path) as file:
        return parse_json(file.read(), path, first_line=1)


def check_format(origin: Path | str, stated: object, known: int) -> None:
    if isinstance(stated, int) and stated > known:
        raise InputError(f"{origin}: its format is {stated}, and this version reads {known}. Update tellmore")


def read_json_rows(path: Path) -> Iterator[Row]:
    """The objects of a JSON Lines file, or of a file that holds one JSON list or one JSON object.

    COCO's `segmentation` and the `tokens` beside a `raw` text are dropped on the way, as they fill gigabytes.
    """
    whole = path.suffix.lower() == ".json"  # may be one long line
    if whole:
        _check_document(path)
    with open_text(path) as file:
        lines = enumerate(file if whole else lines_of(file, path), 1)
        for index, (number, line) in enumerate(pair for pair in lines if not pair[1].isspace()):
            if index == 0 and _starts_document(line, whole):
                _check_document(path)
                document = parse_json(line + file.read(), path, number, _ROWS)
                if isinstance(document, dict):
                    yield Row(document, str(path))
                else:
                    yield from (_row(value, f"{path}, record {place}") for place, value in enumerate(document, 1))
                return
            # Files that were joined keep their byte-order marks.
            yield _row(parse_json(line.rstrip().lstrip("\ufeff"), path, number, _ROWS), f"{path}, line {number}")


def _starts_document(line: str, whole: bool) -> bool:
    if _LIST_OF_ROWS.match(line):
        return True
    start, end = line[:100].strip(), line[-100:].rstrip()
    return start == "{" or (whole and start.startswith("{") and not end.endswith("}"))


def _check_document(path: Path) -> None:
    if path.is_file() and (size := path.stat().st_size) > LARGEST_DOCUMENT:
        raise InputError(f"{path}: it has {size:,} bytes; the limit for JSON is {LARGEST_DOCUMENT:,}. Use JSON Lines")


class _RepeatedKeyError(Exception):
    pass


def _slim_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs) and (lost := [key for key, value in pairs if values[key] != value]):
        raise _RepeatedKeyError(lost[0])
    if "raw" in values:
        values.pop("tokens", None)
    if "bbox" in values:
        values.pop("segmentation", None)
    return values


_PLAIN, _ROWS = json.JSONDecoder(), json.JSONDecoder(object_pairs_hook=_slim_object)


def parse_json(text: str, path: Path, first_line: int, decoder: json.JSONDecoder = _PLAIN) -> Any:
    try:
        value = decoder.decode(text)
        if text.count("[") + text.count("{") > DEEPEST_NESTING and _is_too_deep(value):
            raise RecursionError
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{path}, line {line}: not valid JSON: {error.msg} (column {error.colno})") from error
    except _RepeatedKeyError as error:
        raise InputError(f"{path}, line {first_line}: an object has the key {error.args[0]!r} twice") from error
    except RecursionError as error:
        raise InputError(
            f"{path}, line {first_line}: the JSON is nested too deeply; the limit is {DEEPEST_NESTING} levels"
        ) from error
    except ValueError as error:
        raise InputError(f"{path}, line {first_line}: the JSON has too long a number") from error
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(DEEPEST_NESTING):
        inside = (one.values() if type(one) is dict else one for one in level)
        if not (level := [item for items in inside for item in items if type(item) in (list, dict)]):
            return False
    return True


def _row(value: object, origin: str) -> Row:
    if not isinstance(value, dict):
        raise InputError(f"{origin}: expected a JSON object, found {json.dumps(value)[:40]}")
    return Row(value, origin)


def write_json_lines(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    with new_file(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(row, ensure_ascii=False, allow_nan=False) + "\n" for row in rows)
