"""A split as Parquet files that hold their images, and no path of this machine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from tellmore.runtime.errors import InputError
from tellmore.runtime.progress import progress

SHARD_BYTES = 400_000_000
_GROUP_BYTES = 20_000_000  # what a streaming reader has to fetch for its first row
_BATCH = 1000


@dataclass(frozen=True)
class SplitSize:
    """Of the `rows`, `images` got their image, and `withheld` had one that was left out."""

    rows: int
    images: int
    withheld: int


def write_split(rows: datasets.Dataset, split: str, folder: Path, keep: Callable[[Path], bool]) -> SplitSize:
    """Writes `folder/SPLIT-00000-of-0000N.parquet`. An image that `keep` refuses becomes None."""
    folder.mkdir(exist_ok=True)
    schema, groups = rows.features.arrow_schema, _groups(rows, keep, f"Writing {folder.name}/{split}")
    drafts: list[Path] = []
    images = 0
    for first in groups:
        drafts.append(folder / f"{split}-{len(drafts):05d}")
        with pq.ParquetWriter(drafts[-1], schema) as writer:
            size = 0
            for group in chain([first], groups):
                table = pa.Table.from_pylist(group, schema)
                writer.write_table(table)
                size, images = size + table.nbytes, images + sum(bool(row.get("image")) for row in group)
                if size >= SHARD_BYTES:
                    break
    for draft in drafts:
        draft.rename(f"{draft}-of-{len(drafts):05d}.parquet")
    present = len(rows) - rows.data["image"].null_count if "image" in rows.features else 0
    return SplitSize(len(rows), images, present - images)


def _groups(rows: datasets.Dataset, keep: Callable[[Path], bool], title: str) -> Iterator[list[dict[str, Any]]]:
    with progress(title, len(rows)) as advance:
        for batch in rows.with_format("arrow").iter(_BATCH):
            group, size = [], 0
            for row in batch.to_pylist():
                if row.get("image"):
                    path = Path(row["image"]["path"])
                    row["image"] = {"bytes": _image_bytes(path), "path": path.name} if keep(path) else None
                    size += len(row["image"]["bytes"]) if row["image"] else 0
                group.append(row)
                if size >= _GROUP_BYTES:
                    yield group
                    group, size = [], 0
            if group:
                yield group
            advance(len(batch))


def _image_bytes(path: Path) -> bytes:
    """A row may name any file, and only an image may be published as one."""
    try:
        Image.open(path).close()
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not an image that can be read. Remove it, or publish with --no-images") from error
    return path.read_bytes()
