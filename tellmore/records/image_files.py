"""Finding a data set's images, whatever folders they were unpacked into."""

import os
from pathlib import Path

_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"}


def images_by_name(folder: Path) -> dict[str, Path]:
    """Every image below `folder` by its file name. Of two with one name, the first in path order counts."""
    found: dict[str, Path] = {}
    visited = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in visited:  # a link back up the tree
            children.clear()
            continue
        visited.add(real)
        children.sort()
        for name in names:
            if Path(name).suffix.lower() in _SUFFIXES:
                found.setdefault(name, Path(parent, name))
    return found
