"""The result files of lmms-eval and VLMEvalKit. Their rows gain the usual columns, and keep their own."""

from collections.abc import Sequence
from typing import Any

from tellmore.records.files.text_files import Row


def with_usual_columns(rows: list[Row], id_columns: Sequence[str]) -> list[Row]:
    """Rows from elsewhere are returned as they are. One of `id_columns` goes before the harness's own numbers."""
    columns = rows[0].values.keys() if rows else set()
    if {"doc_id", "filtered_resps"} <= columns:
        return _lmms_eval(rows)
    is_vlmevalkit = {"index", "prediction", "answer"} <= columns and (
        "question" in columns or str(rows[0].values["answer"]).startswith("[")
    )
    if is_vlmevalkit and not columns & {"reference", "references"}:
        identity = {} if columns & {*id_columns} else {"id": "index"}
        names = {**identity, "reference": "answer"}
        return [
            Row({new: row.values.get(old) for new, old in names.items()} | {**row.values}, row.origin) for row in rows
        ]
    return rows


def _lmms_eval(rows: Sequence[Row]) -> list[Row]:
    """A captioning task repeats the references and COCO's id of the image under the name of each metric."""
    scored = [
        next((part for part in row.values.values() if isinstance(part, dict) and "pred" in part), {}) for row in rows
    ]
    has_image_ids = len({str(part["image_id"]) for part in scored if "image_id" in part}) == len(rows)
    found = []
    for row, part in zip(rows, scored, strict=True):
        text = _only(row.values.get("filtered_resps"))
        usual = {
            "id": part["image_id"] if has_image_ids else row.values.get("doc_id"),
            "text": text,
            "reference": part.get("answer") or row.values.get("target"),
        }
        found.append(Row(usual | {**row.values, "filtered_resps": text}, row.origin))
    return found


def _only(responses: Any) -> Any:
    while isinstance(responses, list) and len(responses) == 1:
        responses = responses[0]
    return responses
