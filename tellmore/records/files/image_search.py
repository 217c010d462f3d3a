"""The files that a table's rows mean, when the paths were written on another machine or name no folder."""

import filecmp
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import chain
from pathlib import Path

from tellmore.records.files.image_files import files_below, is_file, is_image_name, path_parts, stem_aliases
from tellmore.runtime.errors import InputError, some_of

_log = logging.getLogger(__name__)
_DEPTH = 4  # the data may lie in a home folder
_FOREIGN = re.compile(r"/|~|[A-Za-z]:/|\w+://")
_ByParent = dict[tuple[str, ...], list[Path]]  # a thousand folders may each hold a `0001.jpg`


def find_images(names: Collection[str], folder: Path, root: Path) -> dict[str, Path]:
    """The file for each name that has one. Names start from `folder`; one that leads nowhere is sought below `root`.

    A file fits if one path ends in the other, in any letter case: `a.jpg` finds `images/A.JPG`, but `train/a.jpg` never
    finds `test/a.jpg`. For an absolute path or a URL the file name is enough. A name without a suffix fits any image's.
    """
    found = {name: path for name in names if is_file(path := folder / name)}
    if not (lost := [name for name in names if name not in found and path_parts(name)]):
        return found
    claimed, by_alias = set(found.values()), defaultdict[str, _ByParent](dict)
    for path in files_below(root, _DEPTH):
        if is_image_name(path.name) and path not in claimed:
            parent = path_parts(path.relative_to(root).as_posix())[-2:-1]
            for alias in {*path_parts(path.name), *stem_aliases(path.name)}:
                by_alias[alias].setdefault(parent, []).append(path)
    sought = {name: _best(name, by_alias.get(path_parts(name)[-1], {}), root) for name in lost}
    takers = Counter(sought.values())
    found |= {name: path for name, path in sought.items() if path and takers[path] == 1}
    if urls := [name for name in lost if name not in found and "://" in name]:
        _log.warning("URLs are not fetched, and %s has no file named as in %s. See --data-dir", root, some_of(urls, 1))
    return found


def _best(name: str, by_parent: _ByParent, root: Path) -> Path | None:
    folders, ranked = path_parts(name)[-2::-1], defaultdict(list)
    near = folders and folders[:1] in by_parent
    for path in by_parent[folders[:1]] + by_parent.get((), []) if near else chain(*by_parent.values()):
        own = path_parts(path.relative_to(root).as_posix())[-2::-1]
        same = [folder == other for folder, other in zip(folders, own, strict=False)]
        if all(same) or _FOREIGN.match(name):
            ranked[[*same, False].index(False), len(own) == len(same), path.stem == name].append(path)
    if not ranked:
        return None
    first, *others = ranked[max(ranked)]
    if other := next((path for path in others if not filecmp.cmp(first, path, shallow=False)), None):
        raise InputError(f"the image {name!r} could be {first} or {other}. Give the right folder as --data-dir")
    return first
