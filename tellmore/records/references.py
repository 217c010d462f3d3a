"""Files of references, for predictions that do not carry their own."""

from pathlib import Path

from tellmore.records.data import Columns, Data
from tellmore.records.examples import read_example_file
from tellmore.records.sources import is_source, read_examples
from tellmore.records.types import Example
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path


def read_references(path: str | Path, columns: Columns | None = None, image_dir: Path | None = None) -> list[Example]:
    """Whatever `read_examples` reads, or one text a line.

    Where each row holds one reference, an id may come several times. Rows of a file without ids are `#1`, `#2`...
    """
    path, columns, image_dir = user_path(path), columns or Columns(), image_dir and user_path(image_dir)
    if is_source(path):  # the other names are those of the predictions' columns
        return read_examples(Data(path, Columns(reference=columns.reference)), image_dir if path.exists() else None)
    examples = read_example_file(path, columns, image_dir, scoring=True)
    if not examples:
        raise InputError(f"{path}: the file has no references")
    return examples
