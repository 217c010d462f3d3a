"""tellmore's `evaluate` modules, found by name."""

from pathlib import Path
from typing import Any

from tellmore.runtime.errors import InputError


def metric_scripts() -> dict[str, Path]:
    """The script of each module, by name."""
    package = Path(__file__).parents[1]
    installed = package / "metrics"
    folder = installed if installed.is_dir() else package.parent / "metrics"  # a checkout has it at the top
    return {path.stem: path for path in sorted(folder.glob("*/*.py")) if path.stem == path.parent.name}


def load_metric(name: str, **options: Any) -> Any:
    """Loads one of tellmore's `evaluate` modules by name, such as `tellmore.load_metric("cider")`.

    It gives the same as `evaluate.load(name, **options)`, without relying on a hook in that library.
    """
    scripts = metric_scripts()
    if name not in scripts:
        raise InputError(f"tellmore has no evaluate module {name!r}. Choose from {', '.join(scripts)}")
    import evaluate

    return evaluate.load(str(scripts[name]), **options)
