"""Reading text and JSON files, in any supported encoding and gzipped or not, as rows that know their line."""

import gzip
import io
import json
import logging
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TextIO

from charset_normalizer import CharsetMatch, from_bytes

from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import new_file

_log = logging.getLogger(__name__)
LONGEST_ROW = 64_000_000
LARGEST_DOCUMENT = 2_000_000_000
DEEPEST_NESTING = 100
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252"]
_BLOCK = 1 << 12
_NOT_TEXT = (
    (re.compile(rb"\x80[\x02-\x05]"), "a pickle, and pickled code is never run. Save it as JSON Lines or Parquet"),
    (re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"), "a workbook or a zip archive. Save it as .xlsx or CSV, or unpack it"),
    (re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd"), "compressed, and not with gzip. Unpack it first"),
)
_LIST_OF_ROWS = re.compile(r"\s*\[\s*(?:[{\]]|$)")


@dataclass(frozen=True)
class Row:
    """The values of one line or record, and its place: `data.jsonl, line 3`."""

    values: Mapping[str, Any]
    origin: str

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.origin}: {cause}")


def text_encoding(content: bytes, origin: object) -> str:
    """The codec that decodes `content`: UTF-8, UTF-16, UTF-32 or Windows-1252. Anything else is an `InputError`."""
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    best = max(matches, key=_likelihood, default=None)
    if best is None:
        raise InputError(f"{origin}: this is not a text file, or not in UTF-8, UTF-16, UTF-32 or Windows-1252")
    if (place := str(best).find("\0", 0, _BLOCK)) >= 0:
        line = str(best).count("\n", 0, place) + 1
        raise InputError(f"{origin}: this is not a text file, as it has a NUL character in line {line}")
    return "utf_8_sig" if best.encoding == "utf_8" else best.encoding


def _likelihood(match: CharsetMatch) -> tuple[bool, float]:
    """A byte-order mark, then most ASCII and fewest NULs. The library's own ranking misreads short tables."""
    text = str(match)
    return match.bom, (len(text.encode("ascii", "ignore")) - 4 * text.count("\0")) / max(len(text), 1)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, decompressing it if it is gzipped. A failure to read it becomes an `InputError`."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file  # type: ignore[misc]
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def open_text(path: Path, newline: str | None = None, *, warn: bool = True) -> Iterator[TextIO]:
    """Open a text file in the encoding that `text_encoding` finds. Windows-1252 gets a warning."""
    with open_bytes(path) as file:
        head = file.read(_BLOCK)
        if kind := next((kind for start, kind in _NOT_TEXT if start.match(head)), None):
            raise InputError(f"{path}: this is not a text file: it is {kind}")
        # Blocks of plain ASCII say nothing about the encoding, and leaving them out keeps a large file out of memory.
        blocks = (block for block in iter(lambda: file.read(_BLOCK), b"") if not block.isascii())
        encoding = text_encoding(head + b"".join(blocks), path)
        if warn and encoding == "cp1252":
            _log.warning("%s is not UTF-8, so it is read as Windows-1252", path)
        file.seek(0)
        with io.TextIOWrapper(file, encoding, newline=newline) as text:
            yield text


def plain_name(path: Path) -> Path:
    """The path without a final `.gz`."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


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
    whole = plain_name(path).suffix.lower() == ".json"  # may be one long line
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
    with open_bytes(path) as file:
        size = file.seek(0, io.SEEK_END)
    if size > LARGEST_DOCUMENT:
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
        inside = (container.values() if type(container) is dict else container for container in level)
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
