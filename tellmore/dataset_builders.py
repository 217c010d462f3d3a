"""tellmore's `datasets` builders, found by name."""

import importlib
from pathlib import Path
from typing import Any

from tellmore.errors import InputError

_BUILDERS = {"tell_me_more": "TellMeMore"}


def builder_module(name: str) -> str | None:
    """The import path of the builder's module, or None for a name that is not ours."""
    if name not in _BUILDERS:
        return None
    installed = (Path(__file__).parent / "datasets_scripts").is_dir()  # a checkout has it at the top
    return f"{'tellmore.' * installed}datasets_scripts.{name}.{name}"


def load_dataset(path: str, *, split: Any = None, streaming: bool = False, **options: Any) -> Any:
    """One of tellmore's data sets, as `datasets.load_dataset` gives it, but through public calls only.

    `options` such as `data_dir` and `cache_dir` go to the builder.
    """
    module = builder_module(path)
    if module is None:
        raise InputError(f"tellmore has no data set {path!r}. Choose from {', '.join(_BUILDERS)}")
    builder = getattr(importlib.import_module(module), _BUILDERS[path])(**options)
    if streaming:
        return builder.as_streaming_dataset(split=split)
    builder.download_and_prepare()
    return builder.as_dataset(split=split)
