"""A first look at `verify`: photographs that come with scikit-learn and Matplotlib, and texts with planted errors."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tellmore.records import Prediction, Text
from tellmore.runtime.errors import InputError


@dataclass(frozen=True)
class _Photograph:
    package: str
    file: str
    credit: str
    true: str
    planted: str
    errors: str


_PHOTOGRAPHS = (
    _Photograph(
        "sklearn",
        "datasets/images/china.jpg",
        "by danielbuechele, CC BY 2.0",
        "A pagoda stands among trees above a lake.",
        "A pagoda stands among trees. A giraffe and a red bus are by the lake.",
        "the giraffe and the bus",
    ),
    _Photograph(
        "matplotlib",
        "mpl-data/sample_data/grace_hopper.jpg",
        "by the US Navy, public domain",
        "A woman in a uniform wears glasses and a white hat. There is a flag.",
        "A woman in a green uniform wears glasses and holds a guitar.",
        "green, and the guitar",
    ),
)
ABOUT = "\n".join(f"Planted in {Path(one.file).name} ({one.credit}): {one.errors}." for one in _PHOTOGRAPHS)


def demo_rows() -> list[Prediction]:
    return [
        Prediction(path.name, Text(text), system, image=path)
        for one in _PHOTOGRAPHS
        for path in [_installed(one)]
        for system, text in (("true", one.true), ("planted", one.planted))
    ]


def _installed(photograph: _Photograph) -> Path:
    """Finds the file without importing its package, which takes seconds."""
    if not (spec := find_spec(photograph.package)) or not spec.origin:
        raise ModuleNotFoundError(f"No module named {photograph.package!r}", name=photograph.package)
    if not (path := Path(spec.origin).parent / photograph.file).is_file():
        raise InputError(f"{path} is not installed. Give an image of your own and --text")
    return path
