"""tellmore's `datasets` builders, found by name."""

import importlib
from pathlib import Path
from typing import Any

from tellmore.runtime.errors import InputError

_BUILDERS = {"concadia": "Concadia", "tell_me_more": "TellMeMore"}
DATASET_NAMES = tuple(_BUILDERS)
_INSTALLED = Path(__file__).parents[1] / "datasets_scripts"  # a checkout has it at the top
_PREPARING = ("download_config", "download_mode", "verification_mode", "num_proc")


def builder_module(name: str) -> str | None:
    """The import path of the builder's module, or None for a name that is not ours."""
    if name not in _BUILDERS:
        return None
    return f"{'tellmore.' * _INSTALLED.is_dir()}datasets_scripts.{name}.{name}"


def builder_card(name: str) -> Path:
    return (_INSTALLED if _INSTALLED.is_dir() else _INSTALLED.parents[1] / _INSTALLED.name) / name / "README.md"


def folder_of_that_name(name: str) -> str | None:
    """`./concadia`, if it holds that data set. It then comes before a download, as a local path does in `datasets`."""
    from tellmore.records.published.named_sets import holds_dataset

    return name if holds_dataset(name, Path(name)) else None


def load_dataset(
    path: str, name: str | None = None, *, split: Any = None, streaming: bool = False, **options: Any
) -> Any:
    """One of tellmore's data sets, as `datasets.load_dataset` gives it, but through public calls only.

    `name` is the config. `options` are those of `datasets.load_dataset`, such as `data_dir` and `cache_dir`.

        texts = tellmore.load_dataset("concadia", "text", split="test[:100]")
    """
    module = builder_module(path)
    if module is None:
        raise InputError(f"tellmore has no data set {path!r}. Choose from {', '.join(_BUILDERS)}")
    preparing = {key: options.pop(key) for key in _PREPARING if key in options}
    in_memory = bool(options.pop("keep_in_memory", False))
    options["data_dir"] = options.get("data_dir") or folder_of_that_name(path)
    builder = getattr(importlib.import_module(module), _BUILDERS[path])(**{"config_name": name, **options})
    if streaming:
        return builder.as_streaming_dataset(split=split)
    builder.download_and_prepare(**preparing)
    return builder.as_dataset(split=split, in_memory=in_memory)
