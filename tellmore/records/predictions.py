"""Prediction files."""

from collections.abc import Iterable
from pathlib import Path

from tellmore.errors import InputError
from tellmore.records import fields
from tellmore.records.text_files import Row, read_json_rows, write_json_lines
from tellmore.records.types import Prediction


def read_predictions(path: str | Path) -> list[Prediction]:
    """The rows of a prediction file. An id repeated within a system is an error."""
    path = Path(path)
    seen: dict[tuple[str, str], Prediction] = {}
    for row in read_json_rows(path):
        prediction = _prediction(row, path.parent)
        first = seen.setdefault((prediction.system, prediction.id), prediction)
        if first is not prediction:
            raise row.error(f"the id {first.id!r} is repeated in the system {first.system!r} (first at {first.origin})")
    if not seen:
        raise InputError(f"{path}: the file has no predictions")
    return list(seen.values())


def _prediction(row: Row, folder: Path) -> Prediction:
    identity = fields.name_field(row, "id")
    if identity is None:
        raise row.error("'id' is missing")
    if "text" not in row.values:
        raise row.error("'text' is missing")
    return Prediction(
        id=identity,
        text=fields.text_value(row, "text", row.values["text"]),
        system=fields.name_field(row, "system") or "default",
        references=fields.references_field(row),
        objects=fields.objects_field(row),
        image=fields.path_field(row, "image", folder),
        context=fields.string_field(row, "context"),
        cut_off=row.values.get("cut_off") is True,
        origin=row.origin,
    )


def write_predictions(path: Path, predictions: Iterable[Prediction]) -> None:
    """Writes the texts alone, without the references and objects that a row may carry."""
    rows = (
        {"id": row.id, "system": row.system, "text": row.text.to_json(), **({"cut_off": True} if row.cut_off else {})}
        for row in predictions
    )
    write_json_lines(path, rows)
