"""tellmore's `evaluate` modules, found by name."""

from pathlib import Path
from typing import Any

from tellmore.runtime.errors import InputError


def metric_scripts() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    installed = package / "metrics"
    folder = installed if installed.is_dir() else package.parent / "metrics"  # a checkout has it at the top
    return {path.stem: path for path in sorted(folder.glob("*/*.py")) if path.stem == path.parent.name}


def load_metric(name: str, **options: Any) -> Any:
    """One of tellmore's modules, as `evaluate.load(name, **options)` gives it, but through public calls only.

    cider = tellmore.load_metric("cider")
    """
    scripts = metric_scripts()
    if name not in scripts:
        raise InputError(f"tellmore has no evaluate module {name!r}. Choose from {', '.join(scripts)}")
    import evaluate

    return evaluate.load(str(scripts[name]), **options)
