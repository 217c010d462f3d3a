"""A processor's detector or backbone that exists only in a local folder, and so has to travel with the checkpoint."""

import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from .configuration_base import BUNDLED_KEY
from .training_record import looks_local

_FILES = ("config.json", "preprocessor_config.json", "*.safetensors", "*.safetensors.index.json", "tokenizer*.json")


def bundle(settings: dict[str, Any], names: Collection[str], folder: Path) -> dict[str, Any]:
    """Copies each local model that a setting in `names` points to into `folder`, and lists its files in its place."""
    bundled = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            value = bundle(value, names, folder)
        elif key in names and is_folder(value):
            value = {BUNDLED_KEY: _copy(Path(value), folder / key)}
        bundled[key] = value
    return bundled


def is_folder(setting: object) -> bool:
    """Whether it names a model's folder, even one that is gone."""
    return isinstance(setting, str) and (Path(setting).is_dir() or looks_local(setting))


def _copy(source: Path, target: Path) -> list[str]:
    files = sorted({path for pattern in _FILES for path in source.glob(pattern)})
    if not any(path.suffix == ".safetensors" for path in files):
        cause = "has no .safetensors file" if source.is_dir() else "is not there"
        raise ValueError(f"the processor's {target.name}, {source}, {cause}, so nobody else could load it")
    target.mkdir()
    return [f"{target.name}/{Path(shutil.copyfile(path, target / path.name)).name}" for path in files]
