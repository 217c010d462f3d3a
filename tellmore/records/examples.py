"""Examples from the rows of any table or JSON file, and back as JSON Lines."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tellmore.records import fields
from tellmore.records.data import Columns
from tellmore.records.example_columns import HEADERS, Parts, find_parts
from tellmore.records.files.image_search import find_images
from tellmore.records.files.text_files import Row, write_json_lines
from tellmore.records.files.typed_rows import StoredImage
from tellmore.records.splits import has_splits, with_folder_splits, with_listed_splits
from tellmore.records.text_rows import TextRows, row_id
from tellmore.records.types import Example, Text
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.storage import user_path

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sheet:
    """Rows, and what their place says about them.

    Image paths start from `folder`, and are sought below `root` if that fails. `split` is for rows that state none.
    `prefix` goes before ids that are file names, which need be unique only in their own folder.
    """

    rows: TextRows
    folder: Path
    root: Path | None = None
    split: str | None = None
    prefix: str = ""


def read_rows(path: Path, columns: Columns) -> TextRows:
    advice = "Add a header if it has none, or name the columns with --image-column and --reference-column"
    return TextRows.read(path, [*columns.names, *HEADERS], advice)


def read_example_file(
    path: Path, columns: Columns | None = None, image_folder: Path | None = None, *, scoring: bool = False
) -> list[Example]:
    """With `scoring`, only references matter: none may be empty, and rows without ids are `#1`, `#2`..."""
    columns, folder = columns or Columns(), image_folder or path.parent
    beside_images = folder.resolve().name.lower() in ("annotations", "flickr8k_text") and not image_folder
    root = folder.resolve().parent if beside_images else folder
    sheet = Sheet(read_rows(path, columns), folder, None if scoring and not image_folder else root)
    examples = examples_of([sheet], columns, scoring=scoring)
    if scoring:
        return examples
    examples = with_listed_splits(examples, path)
    is_own_format = sheet.rows.format == "json" and "references" in sheet.rows.names  # which states its splits
    if not is_own_format and not has_splits(examples):
        placed = with_folder_splits(examples, root)
        return placed if len({example.split for example in placed} - {None}) > 1 else examples
    return examples


def examples_of(sheets: Sequence[Sheet], columns: Columns, *, scoring: bool = False) -> list[Example]:
    """Where each row holds one text, the rows of an id are one example."""
    found: dict[str, Example] = {}
    ids, empty = _Ids(sheets, scoring), []
    for sheet in filter(lambda sheet: sheet.rows.rows, sheets):
        parts = find_parts(sheet.rows, columns, scoring=scoring)
        for row, example in zip(sheet.rows.rows, _examples(sheet, parts, ids, scoring), strict=True):
            column = _single_text(row, parts)
            if not (example.references or example.left_out) and parts.references not in ([], ["references"]):
                if not scoring:
                    empty.append(example)
                elif column and parts.id:
                    raise row.error(f"the reference for the id {example.id!r} is empty")
            if (first := found.setdefault(example.id, example)) is not example:
                found[example.id] = _merged(first, example, may_repeat=bool(column) or parts.id_is_image)
    if empty:
        named = some_of(dict.fromkeys(example.id for example in empty))
        _log.warning("%s: the text is empty for the ids %s", empty[0].origin, named)
    if not scoring and not columns.id:
        _report_shared_images(found.values())
    return list(found.values())


def _report_shared_images(examples: Iterable[Example]) -> None:
    """An `id` may number the texts and not the images. Each text would then be scored as its image's only one."""
    firsts: dict[object, Example] = {}
    for example in examples:
        if example.image and len(example.references) == 1:
            first = firsts.setdefault((example.image, example.context, example.split), example)
            if first.references != example.references:
                _log.warning(
                    "%s: the ids %r and %r have one image, but count as two examples. To make their texts references "
                    "of one, name the images' column with --id-column",
                    *(example.origin, first.id, example.id),
                )
                return


def _single_text(row: Row, parts: Parts) -> str | None:
    """The column of references, if the row has a place for exactly one."""
    column = parts.references[0] if len(parts.references) == 1 else None
    return column if column and column in row.values and not isinstance(row.values[column], list) else None


def _merged(first: Example, again: Example, may_repeat: bool) -> Example:
    parts = {name: (getattr(first, name), getattr(again, name)) for name in ("image", "split", "context", "objects")}
    differing = [name for name, pair in parts.items() if None not in pair and pair[0] != pair[1]]
    if differing or not may_repeat:
        cause = f" with another {differing[0].removesuffix('s')}. See --id-column" if differing else ""
        raise InputError(f"{again.origin}: the id {again.id!r} is repeated (first at {first.origin}){cause}")
    stated = {name: other if own is None else own for name, (own, other) in parts.items()}
    labels = again.labels if first.labels is None else (*first.labels, *(again.labels or ()))
    return replace(first, references=first.references + again.references, labels=labels, **stated)


class _Ids:
    """Rows without an id take their image's name if that is unique, and else their place: `test-0`, `test-1`..."""

    def __init__(self, sheets: Sequence[Sheet], scoring: bool) -> None:
        cells = ((sheet.split, cell) for sheet in sheets for row in sheet.rows.rows for cell in row.values.values())
        self._names = Counter(image.name for _, image in {pair for pair in cells if isinstance(pair[1], StoredImage)})
        self._scoring, self._counts = scoring, Counter[str]()
        self._places: dict[object, str] = {}

    def __call__(self, row: Row, parts: Parts, sheet: Sheet, context: str | None) -> str:
        split = sheet.split or "row"
        self._counts[split] += 1
        place, value = f"{split}-{self._counts[split] - 1}", row.values.get(parts.id or "")
        if parts.id is None:
            return row_id(row, None, self._counts[split]) if self._scoring else place
        if not parts.id_is_image:
            return row_id(row, parts.id, 0)
        if not isinstance(value, StoredImage):
            return place if value is None and self._names else sheet.prefix + row_id(row, parts.id, 0)
        if value.name and self._names[value.name] == 1:
            return value.name
        return self._places.setdefault((split, value, context), place)


def _examples(sheet: Sheet, parts: Parts, ids: _Ids, scoring: bool) -> Iterator[Example]:
    file = sheet.rows
    images, objects = _images(sheet, parts), [None] * len(file.rows) if scoring else file.objects()
    for row, image, own in zip(file.rows, images, objects, strict=True):
        split = parts.split and fields.name_field(row, parts.split)
        context = fields.string_field(row, parts.context) if parts.context else None
        context = context if scoring else (context or "").strip() or None
        yield Example(
            id=ids(row, parts, sheet, context),
            image=image,
            split=fields.split_name(split) if split else sheet.split,
            context=context,
            references=_references(file, row, parts),
            objects=own,
            labels=file.labels(row),
            synthetic=row.values.get("synthetic") is True,
            origin=row.origin,
            left_out=file.format == "coco" and "left_out" in row.values,
        )


def _references(file: TextRows, row: Row, parts: Parts) -> tuple[Text, ...]:
    if parts.as_sentences:
        texts = [file.text(row, key) for key in parts.references if row.values.get(key) is not None]
        return tuple(text for text in texts if text.string.strip())
    texts = list(file.references(row, parts.references))
    return tuple(Text(text.string.strip()) if file.format == "table" else text for text in texts)


def _images(sheet: Sheet, parts: Parts) -> list[Path | None]:
    rows, column = sheet.rows.rows, parts.image
    if column is None:
        return [None] * len(rows)
    cells = [_image_cell(row, column) for row in rows]
    names = dict.fromkeys(cell for cell in cells if isinstance(cell, str))
    found = find_images(names, sheet.folder, sheet.root) if sheet.root else {}
    # A small `id` may be just the row's number, unless every one of them has its image.
    if parts.image_is_guess and column.lower() == "id" and len(found) < len(names):
        found = {name: path for name, path in found.items() if not name.isdigit() or len(name) > 4}
    if not parts.image_is_guess:
        found = {name: found.get(name) or sheet.folder / name for name in names}
    return [cell.path if isinstance(cell, StoredImage) else found.get(cell or "") for cell in cells]


def _image_cell(row: Row, column: str) -> StoredImage | str | None:
    value = row.values.get(column)
    if isinstance(value, StoredImage):
        return value
    name = fields.id_field(row, column)
    if name and "\0" in name:
        raise row.error(f"{column!r} is not a path: {name[:60]!r}")
    return name and name.replace("\\", "/")


def write_examples(path: str | Path, examples: Iterable[Example]) -> None:
    """Writes examples as JSON Lines, with the paths of their images relative to the file."""
    path = user_path(path)
    write_json_lines(path, (_to_json(example, path.parent) for example in examples))


def _to_json(example: Example, folder: Path) -> dict[str, object]:
    row = {
        "id": example.id,
        "image": example.image and Path(os.path.relpath(example.image.resolve(), folder.resolve())).as_posix(),
        "split": example.split,
        "context": example.context,
        "references": [text.to_json() for text in example.references] or None,
        "objects": None if example.objects is None else [item.to_json() for item in example.objects],
        "labels": example.labels,
        "synthetic": example.synthetic or None,
    }
    return {key: value for key, value in row.items() if value is not None}
