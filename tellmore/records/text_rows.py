"""Files of texts in any of the usual formats, as rows, and the columns in them that play each part."""

import ast
import json
import logging
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from tellmore.records import fields
from tellmore.records.fields import first_answer, is_conversation
from tellmore.records.file_formats import CellKind, RowFile, read_row_file
from tellmore.records.files.image_files import is_image_name
from tellmore.records.files.tables import column_key
from tellmore.records.files.text_files import Row
from tellmore.records.published.harnesses import with_usual_columns
from tellmore.records.types import ImageObject, Text
from tellmore.runtime.errors import InputError, some_of

_log = logging.getLogger(__name__)
TEXT_COLUMNS = ("text", "caption")
ID_COLUMNS = ("id", "image_id", "cocoid", "img_id", "imgid", "seg_id", "image", "img", "file_name", "filename")
IMAGE_COLUMNS = ("image", "image_path", "img", "file_name", "filename")
_SYSTEMS = ("system", "sys")
_REFERENCES = re.compile(r"(?:references?|refs?)(?:_?\d+)?|caption_?\d+")
_OTHER_REFERENCES = ("captions", "gold", "ground_truth", "target")
REFERENCE_HEADERS = (
    *("reference", "references", "ref", "refs", *_OTHER_REFERENCES),
    *(f"{stem}{gap}1" for stem in ("reference", "ref", "caption") for gap in ("_", "")),
)
_POSITION = "#"  # no data set's ids look like "#1", so a row's number is never taken for one
_QUOTED = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
_LIST_IN_CELL = re.compile(
    rf"\s*+(?:\[(?:\s*+{_QUOTED}\s*+,?)*+\s*+\]|\((?:\s*+{_QUOTED}\s*+,)++(?:\s*+{_QUOTED})?\s*+\))\s*+"
)


@dataclass(frozen=True)
class TextRows:
    """The rows of one file, and the names of their columns. `path` names them in messages."""

    path: Path
    format: CellKind
    rows: list[Row]
    names: dict[str, str]  # from each `column_key` to the key in the rows

    @classmethod
    def of(cls, path: Path, kind: CellKind, rows: Iterable[Row]) -> "TextRows":
        rows = list(rows)
        keys = dict.fromkeys(key for row in rows for key in row.values)
        first = {column_key(key): key for key in reversed(keys)}
        if len(first) < len(keys):  # `Caption` in some rows, and `caption` in others
            alike = [
                Row({first[column_key(key)]: value for key, value in row.values.items()}, row.origin) for row in rows
            ]
            if all(len(renamed.values) == len(row.values) for renamed, row in zip(alike, rows, strict=True)):
                return cls.of(path, kind, alike)
        return cls(path, kind, rows, {column_key(key): key for key in keys} | {key: key for key in keys})

    @classmethod
    def read(cls, path: Path, headers: Collection[str], advice: str = "") -> "TextRows":
        """`headers` are names by which a table's header can be told from a title. `advice` is for a table without."""
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: expected a file, not a folder or a pipe")
        kind, rows = read_row_file(RowFile(path, headers, advice, (*ID_COLUMNS, *_SYSTEMS)))
        return cls.of(path, kind, with_usual_columns(list(rows), ID_COLUMNS))

    def column(self, chosen: str | None, usual: Iterable[str] = ()) -> str | None:
        """The column that the user chose, which must exist, or else the first usual one that does."""
        if chosen is None:
            return next((self.names[name] for name in usual if name in self.names), None)
        if found := self.names.get(chosen) or self.names.get(column_key(chosen)):
            return found
        raise self.lacks(f"no column is named {chosen!r}")

    def lacks(self, cause: str) -> InputError:
        found = "It is read as one text a line" if self.format == "lines" else f"It has {some_of(self.keys, 12)}"
        return InputError(f"{self.path}: {cause}. {found}")

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(self.names.values()))

    def id_column(self, chosen: str | None) -> str | None:
        if self.format == "coco":
            return "image_id"
        # In COCO's results, and in a table that has both columns, `id` numbers the captions and not the images.
        is_coco = "image_id" in self.names and (
            self.format == "table" or ("caption" in self.names and "text" not in self.names)
        )
        return self.column(None if self.format == "lines" else chosen, ("image_id",) if is_coco else ID_COLUMNS)

    def system_column(self, chosen: str | None) -> str | None:
        return self.column(chosen, _SYSTEMS)

    def image_column(self, chosen: str | None = None) -> str | None:
        """The chosen one may be in the file of references instead."""
        column = self.column(None, [column_key(chosen)] if chosen else IMAGE_COLUMNS)
        if (
            chosen
            or column in (None, "image")
            or all(isinstance(row.values.get(column or ""), str | None) for row in self.rows)
        ):
            return column
        return None  # a key such as `img` may hold anything

    def reference_columns(self, chosen: Sequence[str]) -> list[str]:
        if chosen:
            return [column for name in chosen if (column := self.column(name))]
        if self.format == "json" and "references" in self.names:
            return [self.names["references"]]
        found = [key for key in self.keys if _REFERENCES.fullmatch(column_key(key))]
        if found or self.format != "table":  # in JSON, other keys may hold anything
            return found
        found = [name for name in _OTHER_REFERENCES if name in self.names]
        if len(found) > 1:
            raise self.lacks("several columns could be the references. Choose with --reference-column")
        return found

    def text(self, row: Row, column: str) -> Text:
        """In a table as in JSON, a list holds the text's sentences."""
        value = row.values[column]
        listed = self.format == "table" and _LIST_IN_CELL.fullmatch(value)
        return fields.text_value(row, column, _list_in_cell(row, column) if listed else value)

    def references(self, row: Row, columns: Sequence[str]) -> tuple[Text, ...]:
        """An empty cell gives none, so that rows can have different numbers of them."""
        texts: list[Text] = []
        for column in columns:
            value = row.values.get(column)
            value = first_answer(value) if is_conversation(value) else value
            if isinstance(value, str) and self.format != "lines" and _LIST_IN_CELL.fullmatch(value):
                texts += fields.references_field(Row({column: _list_in_cell(row, column)}, row.origin), column)
            elif isinstance(value, list) or (self.format == "json" and column in ("references", "refs", "captions")):
                texts += fields.references_field(row, column)
            elif value is not None and (text := fields.text_value(row, column, value)).string.strip():
                texts.append(text)
        return tuple(texts)

    def labels(self, row: Row) -> tuple[str, ...] | None:
        """The row's list of true labels. A column of that name with anything else, such as token ids, is not ours."""
        cell = _objects_cell(row.values.get(self.names.get("labels", "")))
        return tuple(cell) if isinstance(cell, list) and all(isinstance(label, str) for label in cell) else None

    def objects(self) -> list[tuple[ImageObject, ...] | None]:
        """Of each row. Outside tellmore's own format, a column of that name may hold anything."""
        column = self.names.get("objects")
        cells = [_objects_cell(row.values.get(column or "")) for row in self.rows]
        first = next((cell for cell in cells if cell not in (None, [])), None)
        is_ours = isinstance(first, list) and isinstance(first[0], dict) and "box" in first[0]
        if first is not None and not is_ours and not (self.format == "json" and "references" in self.names):
            _log.warning("%s: 'objects' is not read, as it is no list of objects with a 'label' and a 'box'", self.path)
            return [None] * len(cells)
        return [
            fields.objects_field(Row({"objects": cell}, row.origin)) for row, cell in zip(self.rows, cells, strict=True)
        ]


def row_id(row: Row, column: str | None, position: int) -> str:
    """The row's id, or where the file has none, its position from 1: `#1`."""
    if column is None:
        return f"{_POSITION}{position}"
    identity = fields.id_field(row, column)
    if identity is None:
        raise row.error(f"{column!r} is missing")
    return identity.replace("\\", "/") if is_image_name(identity) else identity


def are_positions(ids: Iterable[str]) -> bool:
    return all(identity == f"{_POSITION}{position}" for position, identity in enumerate(ids, 1))


def _objects_cell(value: object) -> object:
    """Arrow may keep a list of objects as an object of lists, and a table keeps it as JSON or as Python prints it."""
    if isinstance(value, dict) and "box" in value and all(isinstance(part, list) for part in value.values()):
        return [dict(zip(value, parts, strict=True)) for parts in zip_longest(*value.values())]
    if not isinstance(value, str):
        return value
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(value.strip())
    return value.strip() or None


def _list_in_cell(row: Row, column: str) -> list[str]:
    """A list or tuple as JSON, pandas or NumPy writes it into one cell. NumPy leaves out the commas."""
    try:
        items = [ast.literal_eval(item) for item in re.findall(_QUOTED, row.values[column])]
        return [item.encode("utf-16", "surrogatepass").decode("utf-16") for item in items]  # joins JSON's \u pairs
    except (SyntaxError, ValueError) as error:
        raise row.error(f"{column!r} looks like a list of texts, but cannot be read as one: {error}") from error
