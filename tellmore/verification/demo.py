"""A first look at `verify`: photographs that come with scikit-learn, and texts with planted errors."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tellmore.records import Prediction, Text
from tellmore.runtime.errors import InputError


@dataclass(frozen=True)
class _Photograph:
    file: str
    credit: str
    true: str
    planted: str
    errors: str


_PHOTOGRAPHS = (
    _Photograph(
        "china.jpg",
        "by danielbuechele, CC BY 2.0",
        "A pagoda stands among trees above a lake.",
        "A pagoda stands among trees. A giraffe and a red bus are by the lake.",
        "the giraffe and the bus",
    ),
    _Photograph(
        "flower.jpg",
        "by vultilion, CC BY 2.0",
        "An orange flower has many petals.",
        "A blue flower has many petals, and a bird sits on it.",
        "blue, and the bird",
    ),
)
ABOUT = "\n".join(f"Planted in {one.file} ({one.credit}): {one.errors}." for one in _PHOTOGRAPHS)


def demo_rows() -> list[Prediction]:
    return [
        Prediction(path.name, Text(text), system, image=path)
        for one in _PHOTOGRAPHS
        for path in [_installed(one)]
        for system, text in (("true", one.true), ("planted", one.planted))
    ]


def _installed(photograph: _Photograph) -> Path:
    """Finds the file without importing scikit-learn, which takes seconds."""
    if not (spec := find_spec("sklearn")) or not spec.origin:
        raise ModuleNotFoundError("No module named 'sklearn'", name="sklearn")
    if not (path := Path(spec.origin).parent / "datasets" / "images" / photograph.file).is_file():
        raise InputError(f"{path} is not installed. Give an image of your own and --text")
    return path
