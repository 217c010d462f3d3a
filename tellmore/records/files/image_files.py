"""Finding a data set's images, whatever folders they were unpacked into."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

# Pillow cannot open SVG. It counts as an image so that it is reported, not passed over.
_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .avif .gif .bmp .tif .tiff .jp2 .ppm .pgm .pbm .heic .heif .svg".split()
)
_NUMBERED = re.compile(r"(?:coco_[a-z]+\d{4}_)?0*(\d+)")


def is_image_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in _SUFFIXES


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a name too long for the file system
        return False


def files_below(folder: Path, depth: int | None = None) -> Iterator[Path]:
    """Every file in path order, at most `depth` folders down. Hidden files and macOS's shadow copies are left out."""
    visited = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in visited:  # a link back up the tree
            children.clear()
            continue
        visited.add(real)
        deeper = depth is None or len(Path(parent).parts) - len(folder.parts) < depth
        children[:] = sorted(name for name in children if deeper and not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def images_by_name(folder: Path) -> dict[str, Path]:
    """Every image below `folder` by its file name. Of two with one name, the first in path order counts."""
    found: dict[str, Path] = {}
    for path in files_below(folder):
        if is_image_name(path.name):
            found.setdefault(path.name, path)
    return found


def path_parts(name: str) -> tuple[str, ...]:
    """The folders and file name of a path from any system, or of a URL, in the form in which names are compared."""
    if "://" in name:
        name = unquote(name.partition("?")[0])
    return tuple(part for part in normalize("NFC", name).casefold().replace("\\", "/").split("/") if part.strip("."))


def stem_aliases(name: str) -> list[str]:
    """What an id may call the file `COCO_val2014_000000000042.jpg`: its name without the suffix, and then `42`."""
    last = "".join(path_parts(name)[-1:])
    stem = last.rpartition(".")[0] if is_image_name(last) else last
    return [stem, *([number[1]] if (number := _NUMBERED.fullmatch(stem)) else [])]
