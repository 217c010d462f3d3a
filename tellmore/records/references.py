"""Files of references, for predictions that do not carry their own."""

from dataclasses import replace
from pathlib import Path

from tellmore.errors import InputError
from tellmore.records import fields
from tellmore.records.sources import read_examples
from tellmore.records.text_rows import REFERENCE_HEADERS, TEXT_COLUMNS, Columns, TextRows, row_id
from tellmore.records.types import Example


def read_references(path: str | Path, columns: Columns | None = None, image_dir: Path | None = None) -> list[Example]:
    """JSON Lines, a table, one text a line, COCO's caption annotations, or a data set's folder.

    Where each row holds one reference, an id may come several times. Rows of a file without ids are `#1`, `#2`...
    """
    path, columns = Path(path), columns or Columns()
    if path.is_dir():
        return read_examples(path)
    file = TextRows.read(path, [*columns.reference, *REFERENCE_HEADERS, *TEXT_COLUMNS])
    if not file.rows:
        raise InputError(f"{path}: the file has no references")
    sources = file.reference_columns(columns.reference)
    if not sources and (text := file.column(None, ["captions", *TEXT_COLUMNS])):
        sources = [text]
    if not sources:
        raise file.lacks("found no column of references. Name it with --reference-column")
    identity, image = file.id_column(columns.id), file.image_column()
    context = file.names.get(columns.context or "context")
    found: dict[str, Example] = {}
    for position, row in enumerate(file.rows, 1):
        example = Example(
            id=row_id(row, identity, position),
            image=fields.path_field(row, image, image_dir or path.parent) if image else None,
            context=fields.string_field(row, context) if context else None,
            references=file.references(row, sources),
            origin=row.origin,
        )
        holds_one = (
            len(sources) == 1 and len(example.references) <= 1 and not isinstance(row.values.get(sources[0]), list)
        )
        if identity and holds_one and not example.references and sources[0] in row.values.keys() - {"references"}:
            raise row.error(f"the reference for the id {example.id!r} is empty")
        if (first := found.setdefault(example.id, example)) is not example:
            if not holds_one:
                raise row.error(f"the id {example.id!r} is repeated (first at {first.origin})")
            found[example.id] = replace(first, references=first.references + example.references)
    return list(found.values())
