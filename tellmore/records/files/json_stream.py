"""The records of a JSON file that is too large to parse at once."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from tellmore.records.files.text_files import LONGEST_ROW, Row, check_format, open_text
from tellmore.runtime.errors import InputError

_CHUNK = 1 << 20
_LOOK_AHEAD = 32  # more than any number, word or escape
_SPACE = re.compile(r"[ \t\r\n]*")
_decode = json.JSONDecoder().raw_decode


def stream_json_records(path: Path, key: str, known_format: int = 1) -> Iterator[Row]:
    """The objects in `{key: [...]}`, or in a bare list. Only one of them is in memory at a time.

    A file need not state a `format`, but one that is later than `known_format` is refused.
    """
    with open_text(path) as file:
        cursor = _Cursor(file, path)
        if cursor.peek() == "[":
            yield from _records(cursor)
        else:
            found = False
            for _ in cursor.members("{", "}"):
                name = cursor.value()
                cursor.take(":")
                if name == key:
                    found = True
                    yield from _records(cursor)
                elif name == "format":
                    check_format(path, cursor.value(), known_format)
                else:
                    cursor.value()
            if not found:
                raise InputError(f"{path}: expected a list of records under {key!r}")
        if cursor.peek():
            raise cursor.error("not valid JSON: more follows its end")


def _records(cursor: "_Cursor") -> Iterator[Row]:
    for number, _ in enumerate(cursor.members("[", "]"), 1):
        value, origin = cursor.value(), f"{cursor.path}, record {number}"
        if not isinstance(value, dict):
            raise InputError(f"{origin}: expected a JSON object, found {json.dumps(value)[:40]}")
        yield Row(value, origin)


class _Cursor:
    """Walks the outer brackets of a JSON text, and leaves each value inside them to `json`."""

    def __init__(self, file: TextIO, path: Path) -> None:
        self.file, self.path = file, path
        self.text, self.at, self.first_line = "", 0, 1

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            self.at = _SPACE.match(self.text, self.at).end()  # type: ignore[union-attr]
            if self.at < len(self.text) or not self._read_on():
                return self.text[self.at : self.at + 1]

    def take(self, *marks: str) -> str:
        found = self.peek()
        if found not in marks:
            shown = repr(found) if found else "the end of the file"
            raise self.error(f"not valid JSON of this kind: expected {' or '.join(map(repr, marks))}, found {shown}")
        self.at += 1
        return found

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of a list or an object, for the caller to read."""
        self.take(opening)
        if self.peek() == closing:
            self.take(closing)
            return
        yield
        while self.take(",", closing) == ",":
            yield

    def value(self) -> Any:
        self.peek()
        while len(self.text) - self.at < _LOOK_AHEAD and self._read_on():  # half a number would parse
            pass
        while True:
            try:
                value, self.at = _decode(self.text, self.at)
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or len(self.text) - error.pos < _LOOK_AHEAD
                if may_go_on and len(self.text) - self.at > LONGEST_ROW:
                    raise self.error(f"a record has more than {LONGEST_ROW:,} characters") from error
                if not may_go_on or not self._read_on():
                    self.at = error.pos
                    raise self.error(f"not valid JSON: {error.msg.removesuffix(' at')}") from error
            except (RecursionError, ValueError) as error:
                raise self.error("the JSON is nested too deeply or has too long a number") from error
            else:
                return value

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self._line()}: {cause}")

    def _line(self) -> int:
        return self.first_line + self.text.count("\n", 0, self.at)

    def _read_on(self) -> bool:
        more = self.file.read(max(_CHUNK, len(self.text) - self.at))
        if more:
            self.first_line, self.text, self.at = self._line(), self.text[self.at :] + more, 0
        return bool(more)
