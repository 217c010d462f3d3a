"""WebDataset shards, packed as tar files or unpacked as img2dataset's folders.

The files of one sample share a name up to its first dot: `0001.jpg`, `0001.txt` and `0001.json`.
"""

import io
import re
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tellmore.records.files.image_files import is_image_name
from tellmore.records.files.text_files import LONGEST_ROW, Row, open_bytes, parse_json, text_encoding, too_long
from tellmore.records.files.typed_rows import StoredImage, store_image
from tellmore.runtime.errors import InputError

_MEMBER = re.compile(r"(?:\./)?((?:.*/)?[^./]+)\.[^/]+")


def read_shard(path: Path) -> Iterator[Row]:
    """One row a sample, with its `id`, its `image`, its text as `caption`, and the fields of its JSON."""
    samples: dict[str, dict[str, Any]] = {}
    for name, read in _members(path):
        if member := _MEMBER.fullmatch(name):
            sample, origin = samples.setdefault(member[1], {}), f"{path}, {name}"
            part = "image" if is_image_name(name) else "caption" if name.lower().endswith(".txt") else None
            if part in sample and Path(name).name.count(".") > 1:
                continue  # `0.seg.png` and `0.url.txt` give way to `0.jpg` and `0.txt`
            if part == "image":
                base = Path(name).name
                sample["image"] = StoredImage(path / name, base) if path.is_dir() else store_image(read(), base)
            elif part == "caption":
                sample["caption"] = _text(read(), origin).strip()
            elif name.lower().endswith(".json"):
                fields = parse_json(_text(read(), origin), Path(origin), 1)
                samples[member[1]] = fields | sample if isinstance(fields, dict) else sample
    if not any(isinstance(sample.get("image"), StoredImage) for sample in samples.values()):
        raise InputError(f"{path}: it holds no images, so it is no WebDataset shard")
    return (Row(sample | {"id": key}, f"{path}, sample {key}") for key, sample in samples.items() if sample)


def _text(content: bytes, origin: str) -> str:
    return content.decode(text_encoding(content, origin))


def _members(path: Path) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Each file's name, and a function that reads it. Nothing is unpacked under a name from the archive."""
    if path.is_dir():
        yield from ((file.name, file.read_bytes) for file in sorted(path.iterdir()) if file.is_file())
        return
    try:
        with open_bytes(path) as file, tarfile.open(fileobj=file, mode="r:") as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                if member.size > LONGEST_ROW:
                    raise too_long(f"{path}, {member.name}")
                yield member.name, io.BytesIO((archive.extractfile(member) or io.BytesIO()).read()).read
            file.seek(archive.offset)  # tarfile takes a header that is cut short for the end
            if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise InputError(f"{path}: it is cut short or damaged. Download it again")
    except tarfile.TarError as error:
        raise InputError(f"{path}: cannot be read as a tar file: {error}") from error
