"""Examples in tellmore's own format: one JSON object a line."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tellmore.records import fields
from tellmore.records.text_files import read_json_rows, write_json_lines
from tellmore.records.types import Example


def read_example_lines(path: Path, image_folder: Path | None = None) -> Iterator[Example]:
    for row in read_json_rows(path):
        identity = fields.id_field(row, "id")
        if identity is None:
            raise row.error("'id' is missing")
        split = fields.name_field(row, "split")
        yield Example(
            id=identity,
            image=fields.path_field(row, "image", image_folder or path.parent),
            split=fields.split_name(split) if split else None,
            context=fields.string_field(row, "context"),
            references=fields.references_field(row),
            objects=fields.objects_field(row),
            synthetic=row.values.get("synthetic") is True,
            origin=row.origin,
        )


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    write_json_lines(path, (_to_json(example, path.parent) for example in examples))


def _to_json(example: Example, folder: Path) -> dict[str, object]:
    row = {
        "id": example.id,
        "image": example.image and Path(os.path.relpath(example.image.resolve(), folder.resolve())).as_posix(),
        "split": example.split,
        "context": example.context,
        "references": [text.to_json() for text in example.references] or None,
        "objects": None if example.objects is None else [item.to_json() for item in example.objects],
        "synthetic": example.synthetic or None,
    }
    return {key: value for key, value in row.items() if value is not None}
