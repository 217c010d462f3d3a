"""A JSON file that is one object, as rows: COCO, Karpathy's splits, and what pandas and scripts write."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from tellmore.records.fields import SPLITS, split_name
from tellmore.records.files.image_files import is_image_name
from tellmore.records.files.tables import column_key
from tellmore.records.files.text_files import Row
from tellmore.records.published import coco
from tellmore.runtime.errors import InputError, some_of

_log = logging.getLogger(__name__)
_NO_ROWS = ("licenses", "categories")
_WRAPPERS = ("images", "data", "rows", "records", "examples", "items", "results", "predictions", "logs")
_IDENTITY_KEYS = ("id", "image_id", "image", "file_name", "filename")
_NUMBERED = re.compile(r"\d+|\w*\d{4}\w*")


def unfold(
    document: Row, path: Path, columns: Collection[str] | None = None
) -> tuple[Literal["json", "coco"], list[Row]]:
    """The rows inside `document`, or the document itself if it is just the only row of its file.

    Given the known `columns`, an object of texts that has none of them as a key is a map from ids to texts.
    """
    values = document.values
    if coco.has_instances(values):
        return "json", list(coco.instance_rows(values, path))
    if coco.is_coco(values) and values["annotations"]:
        return "coco", list(coco.caption_rows(values, path))
    if columns is not None and _maps_ids_to_texts(values, columns):
        return "json", [
            Row({"id": key, "caption": _captions(value)}, f"{path}, {key!r}") for key, value in values.items()
        ]
    records = enumerate(_records(values, path), 1)
    return "json", [_karpathy(Row(record, f"{path}, record {number}")) for number, record in records] or [document]


def _maps_ids_to_texts(values: Mapping[str, Any], columns: Collection[str]) -> bool:
    names = {*map(column_key, columns), *_IDENTITY_KEYS, *_WRAPPERS, "references", "columns"}
    is_a_row = not names.isdisjoint(map(column_key, values))
    is_by_split = any(split_name(key) in SPLITS for key in values)
    texts = [_captions(value) for value in values.values()]
    return not (is_a_row or is_by_split) and (_all(texts, str) or any(_all(some, str) for some in texts))


def _captions(value: Any) -> Any:
    """pycocoevalcap keeps each text in an object of its own."""
    return (
        [entry["caption"] for entry in value]
        if _all(value, dict) and all("caption" in entry for entry in value)
        else value
    )


def _records(values: Any, path: Path) -> Iterator[dict[str, Any]]:
    if not values or any(isinstance(values.get(key), str | int | float) for key in _IDENTITY_KEYS):
        return
    listed = {key: rows for key, rows in values.items() if _all(rows, dict)}
    parts = list(values.values())
    splits = [key for key in listed if split_name(key) in SPLITS]
    if read := splits or [key for key in _WRAPPERS if key in listed][:1]:
        if left := [key for key in listed if key not in (*read, *_NO_ROWS)]:
            _log.warning("%s: the rows under %s are read, and not those under %s", path, some_of(read), some_of(left))
        yield from ({"split": key, **row} if splits else row for key in read for row in listed[key])
    elif _all(names := values.get("columns"), str) and _all(rows := values.get("data"), list):  # `orient="split"`
        if any(len(cells) != len(names) for cells in rows):
            raise InputError(f"{path}: each row of 'data' must have one value for each of the {len(names)} 'columns'")
        yield from (dict(zip(names, cells, strict=True)) for cells in rows)
    elif all(is_image_name(key) or _NUMBERED.fullmatch(key) for key in values):  # keyed by image
        for key, value in values.items():
            yield {"id": key, **value} if isinstance(value, dict) else {"id": key, "caption": value}
    elif _all(parts, dict) and all(part.keys() == parts[0].keys() for part in parts):  # pandas' `to_json()`
        yield from ({key: column[index] for key, column in values.items()} for index in parts[0])
    elif _all(parts, list) and len(set(map(len, parts))) == 1 and values.keys() & _IDENTITY_KEYS:
        yield from (dict(zip(values, cells, strict=True)) for cells in zip(*parts, strict=True))


def _all(items: object, kind: type) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, kind) for item in items)


def _karpathy(row: Row) -> Row:
    """Karpathy's records get the id that result files use: COCO's own, or else the file's name."""
    values = row.values
    if not isinstance(values.get("filename"), str) or not isinstance(values.get("sentences"), list):
        return row
    folder = values.get("filepath")
    image = (
        f"{folder.strip()}/{values['filename'].strip()}" if folder and isinstance(folder, str) else values["filename"]
    )
    return Row(
        {"id": values["filename"] if values.get("cocoid") is None else values["cocoid"], "image": image, **values},
        row.origin,
    )
