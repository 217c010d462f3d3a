"""Finds and reads the YAML of a recipe, for training or for a grid. It imports no large library."""

from collections.abc import Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from tellmore.records.files.text_files import open_text
from tellmore.records.files.yaml_text import parse_yaml
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path


def _shipped(package: str) -> Traversable:
    return files("tellmore") / package / "recipes"


def recipe_names(package: str = "training") -> list[str]:
    found = (entry.name for entry in _shipped(package).iterdir())
    return sorted(name.removesuffix(".yaml") for name in found if name.endswith(".yaml"))


def recipe_values(recipe: str | Path, overrides: Sequence[str] = (), package: str = "training") -> dict[str, Any]:
    """Reads a file, or a recipe that `package` ships, and applies the overrides in order. Nothing is validated."""
    if isinstance(overrides, str):
        raise InputError(f"overrides must be a list, not the string {overrides!r}")
    values = _read(str(recipe), package)
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not key:
            raise InputError(f"{override!r} is not an override: write KEY=VALUE, as in epochs=5")
        *sections, name = key.split(".")
        section = values
        for part in sections:
            if section.get(part) is None:
                section[part] = {}
            section = section[part]
            if not isinstance(section, dict):
                raise InputError(f"{override}: {part!r} has no keys of its own")
        section[name] = parse_yaml(text, override)
    return values


def _read(recipe: str, package: str) -> dict[str, Any]:
    if recipe in recipe_names(package):
        text = (_shipped(package) / f"{recipe}.yaml").read_text(encoding="utf-8")
    elif user_path(recipe).is_file():
        with open_text(user_path(recipe)) as file:
            text = file.read()
    else:
        raise InputError(f"{recipe}: no such file, and not one of the recipes {', '.join(recipe_names(package))}")
    values = parse_yaml(text, recipe) or {}
    if not isinstance(values, dict):
        raise InputError(f"{recipe}: a recipe holds lines of the form `key: value`")
    return values
