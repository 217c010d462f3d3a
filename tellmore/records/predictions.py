"""Prediction files."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path
from typing import Any
from unicodedata import normalize

from tellmore.records import fields
from tellmore.records.data import Columns
from tellmore.records.files.text_files import write_json_lines
from tellmore.records.text_rows import TEXT_COLUMNS, TextRows, row_id
from tellmore.records.types import ImageObject, Prediction
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path

_log = logging.getLogger(__name__)
DEFAULT_SYSTEM = "default"
_ABOUT_A_TEXT: dict[str, Any] = {
    "cut_off": bool,
    "refusal": str,
    "reasoning": str,
    "prompt_tokens": int,
    "completion_tokens": int,
}
_PREDICTION_COLUMNS = ("prediction", "predictions", "pred", "generated", "hypothesis", "hyp", "candidate", "output")


def read_predictions(
    path: str | Path,
    columns: Columns | None = None,
    image_dir: str | Path | None = None,
    *,
    objects: bool = True,
    repeats: bool = False,
) -> list[Prediction]:
    """Reads the rows of a predictions file, in any of the formats that docs/metrics.md lists.

    An id repeated within a system is an error, unless `repeats` is set. Rows of a file without ids are `#1`, `#2`...
    within each system. Image paths start from `image_dir`, or else from the file's folder. Without `objects`, that
    column is passed over.
    """
    path, columns = user_path(path), columns or Columns()
    file = TextRows.read(path, [*columns.prediction, *_PREDICTION_COLUMNS, *TEXT_COLUMNS, *columns.reference])
    if not file.rows:
        raise InputError(f"{path}: the file has no predictions")
    seen: dict[tuple[str, str], Prediction] = {}
    rows = list(_predictions(file, columns, user_path(image_dir or path.parent), objects))
    for row in () if repeats else rows:
        if (first := seen.setdefault((row.system, row.id), row)) is not row:
            column = file.id_column(columns.id)
            advice = "" if column == "id" else f". The ids come from {column!r}; see --id-column and --system-column"
            raise InputError(
                f"{row.origin}: the id {row.id!r} is repeated in the system {row.system!r} (first at {first.origin})"
                + advice
            )
    return rows


def _predictions(file: TextRows, columns: Columns, folder: Path, with_objects: bool) -> Iterator[Prediction]:
    texts = _text_columns(file, columns)
    references = file.reference_columns(columns.reference)
    if not columns.reference:
        references = [column for column in references if column not in texts]
    identity, system = file.id_column(columns.id), file.system_column(columns.system)
    image, context = file.image_column(columns.image), file.column(columns.context, ["context"])
    positions: Counter[str] = Counter()
    for row, objects in zip(file.rows, _objects(file) if with_objects else repeat(None), strict=with_objects):
        named = normalize("NFC", fields.name_field(row, system) or "") if system else None
        for text in texts:
            if text not in row.values:
                raise row.error(f"{text!r} is missing")
            name = "/".join(filter(None, [named, text if len(texts) > 1 else None])) or DEFAULT_SYSTEM
            positions[name] += 1
            about: dict[str, Any] = {key: row.values.get(key) for key in _ABOUT_A_TEXT}
            yield Prediction(
                id=row_id(row, identity, positions[name]),
                text=file.text(row, text),
                system=name,
                references=file.references(row, references),
                objects=objects,
                labels=file.labels(row),
                image=fields.path_field(row, image, folder) if image else None,
                context=fields.string_field(row, context) if context else None,
                origin=row.origin,
                **{key: value for key, value in about.items() if type(value) is _ABOUT_A_TEXT[key]},
            )


def _objects(file: TextRows) -> Iterable[tuple[ImageObject, ...] | None]:
    """A table comes from another tool, whose objects need not be ours, and its texts serve without them."""
    if file.format != "table":
        return map(fields.objects_field, file.rows)
    try:
        return file.objects()
    except InputError as error:
        _log.warning("'objects' is not read: %s", error)
        return [None] * len(file.rows)


def _text_columns(file: TextRows, columns: Columns) -> list[str]:
    if columns.prediction:
        return [column for name in columns.prediction if (column := file.column(name))]
    if file.format == "json" and "text" in file.names:
        return [file.names["text"]]
    taken = [file.column(name) for name in columns.reference]
    for names in (_PREDICTION_COLUMNS, *([name] for name in TEXT_COLUMNS)):
        found = [file.names[name] for name in names if name in file.names and file.names[name] not in taken]
        if len(found) > 1:
            raise file.lacks("several columns could be the predictions. Choose with --prediction-column")
        if found:
            return found
    raise file.lacks("found no column 'text' or 'prediction'. Name the predictions' column with --prediction-column")


def write_predictions(path: str | Path, predictions: Iterable[Prediction]) -> None:
    """Writes the texts alone, without the references and objects that a row may carry."""
    rows = (
        {"id": row.id, "system": row.system, "text": row.text.to_json()}
        | {name: value for name in _ABOUT_A_TEXT if (value := getattr(row, name))}
        for row in predictions
    )
    write_json_lines(user_path(path), rows)
