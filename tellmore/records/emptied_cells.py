"""`datasets` reads an image folder's `metadata.csv` with pandas, which empties cells such as `NA` and `null`.

It has no option against that. The file lies beside the images that it fetched, so those cells are taken from there.
"""

import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from tellmore.records.files.tables import column_key, read_table
from tellmore.records.files.text_files import Row
from tellmore.records.files.typed_rows import StoredImage
from tellmore.runtime.errors import InputError

_METADATA, _FILE = "metadata.csv", "file_name"


def with_emptied_cells(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows of one image come in the order of the file."""
    written_in = cache(_rows_by_image)
    for row in rows:
        image = row.values.get("image")
        path = Path(os.path.normpath(image.path)) if isinstance(image, StoredImage) else Path()
        if waiting := next(filter(None, (written_in(folder).get(path) for folder in path.parents)), None):
            cells = waiting.popleft().values
            lost = {key: cells.get(column_key(key)) or None for key, value in row.values.items() if value is None}
            yield Row({**row.values, **lost}, row.origin)
        else:
            yield row


def _rows_by_image(folder: Path) -> dict[Path, deque[Row]]:
    found: dict[Path, deque[Row]] = defaultdict(deque)
    if (folder / _METADATA).is_file():
        with suppress(InputError):  # pandas has read it, and is less strict. The rows before the fault still serve
            for row in read_table(folder / _METADATA, [_FILE]):
                name = row.values.get(_FILE, "").replace("\\", "/")
                found[Path(os.path.normpath(folder / name))].append(row)
    return found
