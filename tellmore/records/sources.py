"""The one way in for examples: a data set's name, a folder or a file."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tellmore.errors import InputError
from tellmore.records import flickr, tell_me_more
from tellmore.records.examples import read_example_lines
from tellmore.records.fields import split_name
from tellmore.records.types import Example


@dataclass(frozen=True)
class _Layout:
    fits: Callable[[Path], bool]
    read: Callable[[Path], Iterator[Example]]
    source: str


_LAYOUTS = {
    "tell_me_more": _Layout(tell_me_more.is_tell_me_more, tell_me_more.read_tell_me_more, tell_me_more.SOURCE),
    "flickr8k": _Layout(flickr.is_flickr, flickr.read_flickr, flickr.SOURCE),
}


def read_examples(data: str | Path, data_dir: str | Path | None = None) -> list[Example]:
    """All examples of `data`, in file order.

    `data` is a JSON Lines file, a folder in a known layout, or a layout's name with its folder in `data_dir`. For a
    JSON Lines file, `data_dir` replaces the file's own folder as the root of its image paths.
    """
    seen: dict[str, Example] = {}
    for example in _read(str(data), Path(data_dir) if data_dir else None):
        first = seen.setdefault(example.id, example)
        if first is not example:
            raise InputError(f"{example.origin}: the id {example.id!r} is repeated (first at {first.origin})")
    if not seen:
        raise InputError(f"{data}: there are no examples")
    return list(seen.values())


def _read(data: str, data_dir: Path | None) -> Iterator[Example]:
    path, named = Path(data), _LAYOUTS.get(data.lower().replace("-", "_"))
    if data_dir is not None and not data_dir.is_dir():
        raise InputError(f"{data_dir}: no such folder")
    if named and data_dir:
        return named.read(data_dir)
    if named and not path.exists():
        raise InputError(f"{data} needs --data-dir. {named.source}")
    if not path.exists():
        raise InputError(f"{data}: no such file or folder, and not one of the names {', '.join(_LAYOUTS)}")
    folder = path if path.is_dir() else path.parent
    if path.is_dir() and (path / "examples.jsonl").is_file():
        return read_example_lines(path / "examples.jsonl", data_dir)
    if path.is_dir() or path.name in ("sequences.csv", "captions.txt", "Flickr8k.token.txt"):
        for layout in _LAYOUTS.values():
            if layout.fits(folder):
                return layout.read(folder)
        raise InputError(f"{path}: found no examples.jsonl, sequences.csv (Tell-me-more) or captions.txt (Flickr8k)")
    return read_example_lines(path, data_dir)


def in_split(examples: Sequence[Example], split: str, source: object) -> list[Example]:
    """The examples of one split, or of `all`. `source` names the data in the error for a split that it lacks."""
    wanted = split_name(split)
    chosen = [example for example in examples if wanted in ("all", example.split)]
    if not chosen:
        sizes = Counter(example.split or "no split" for example in examples)
        present = ", ".join(f"{name} ({size:,})" for name, size in sizes.items())
        raise InputError(f"{source}: no example is in the split {split!r}. It has: {present}. Choose one, or 'all'")
    return chosen
