"""Rows whose cells have types, from Parquet or `datasets`. Images inside them become files in the cache."""

import hashlib
import io
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from tellmore.records.files.text_files import LONGEST_ROW, Row, too_long
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import cache_root, write_bytes

FORMAT = 1
_BATCH = 64
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
_LONGEST_NUMBERS = 16  # more than a box: an embedding, which nothing here reads
_IMAGE_START = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0|....ftyp", re.DOTALL)


@dataclass(frozen=True)
class StoredImage:
    """An image that came inside the data. `name` is that of the file it was made from, if known."""

    path: Path
    name: str | None


def is_parquet(path: Path) -> bool:
    if path.suffix.lower() in (".parquet", ".pq"):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def read_parquet(path: Path) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with pq.ParquetFile(path) as file:
            groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
            if any(group.total_byte_size > LONGEST_ROW * max(group.num_rows, 1) for group in groups):
                raise too_long(str(path))
            names = file.schema_arrow.names
            if repeated := [name for name in names if names.count(name) > 1]:
                raise InputError(f"{path}: it has the column {repeated[0]!r} twice")
            records = (values for batch in file.iter_batches(_BATCH) for values in batch.to_pylist())
            for number, values in enumerate(records, 1):
                yield typed_row(values, f"{path}, row {number}")
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from error


def typed_row(values: Mapping[Any, Any], origin: str) -> Row:
    try:
        return Row({str(key): _cell(value) for key, value in values.items()}, origin)
    except OSError as error:
        if error.errno:  # the disk's, and not Pillow's
            raise
        raise InputError(f"{origin}: the image cannot be read: {error}") from error


def place_image(content: bytes, name: str | None = None) -> StoredImage:
    """Where `store_image` writes it. It is named by its content, and so written once."""
    name = PureWindowsPath(name or "").name
    usable = name.strip(".") and name.isprintable() and len(name.encode()) < 200
    key = hashlib.sha256(content).hexdigest()[:32]
    path = cache_root() / f"embedded-{FORMAT}" / key[:2] / key / (name if usable else key)
    return StoredImage(path, name if usable else None)


def store_image(content: bytes, name: str | None = None) -> StoredImage:
    image = place_image(content, name)
    if not image.path.is_file() or image.path.stat().st_size != len(content):
        write_bytes(image.path, content)
    return image


def _cell(value: Any) -> Any:
    if isinstance(value, str | StoredImage | None):
        return value
    if isinstance(value, dict) and "bytes" in value and value.keys() <= {"bytes", "path"}:
        return (
            store_image(value["bytes"], value.get("path")) if isinstance(value["bytes"], bytes) else value.get("path")
        )
    if isinstance(value, bytes):
        return store_image(value) if _IMAGE_START.match(value) else _decoded(value)
    if hasattr(value, "getexif"):  # a PIL image
        return _store_pixels(value)
    if isinstance(value, list) and len(value) == 1 and isinstance(only := _cell(value[0]), StoredImage):
        return only  # the column `images` of data for chat models
    if isinstance(value, Path):
        return str(value)
    value = value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, tuple) else value
    is_gap = isinstance(value, float) and math.isnan(value)
    is_vector = isinstance(value, list) and len(value) > _LONGEST_NUMBERS and isinstance(value[0], float)
    return None if is_gap or is_vector else value


def _decoded(value: bytes) -> str | bytes:
    """Older writers of Parquet store text as plain bytes."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value[:20]


def _store_pixels(image: Any) -> StoredImage:
    """Without loss, and with what decides how it looks: its orientation, colour profile and transparency."""
    from PIL import ExifTags, Image

    pixels, exif, buffer = image.copy(), Image.Exif(), io.BytesIO()  # a copy has none of its file format's own tags
    exif[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
    pixels.save(buffer, "PNG" if pixels.mode in _PNG_MODES else "TIFF", exif=exif, compress_level=1)
    return store_image(buffer.getvalue())
