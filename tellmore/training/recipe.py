"""Reads and checks recipes: the YAML files that hold every setting of a training run."""

from collections.abc import Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tellmore.records.files.text_files import open_text
from tellmore.records.files.yaml_text import parse_yaml
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path
from tellmore.training.checkpoint import Checkpoint
from tellmore.training.families import FAMILIES
from tellmore.training.families.base import Recipe, SelfCriticalSettings

_SHIPPED = files("tellmore.training") / "recipes"
_DEFAULT_FAMILY = "relation_transformer"


def recipe_names(shipped: Traversable = _SHIPPED) -> list[str]:
    return sorted(entry.name.removesuffix(".yaml") for entry in shipped.iterdir() if entry.name.endswith(".yaml"))


def load_recipe(recipe: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """Loads a shipped recipe or a YAML file, with overrides such as `epochs=5` and `model.hidden_size=256`."""
    values = recipe_values(recipe, overrides, _SHIPPED)
    if values.get("mixed_precision") is False:  # YAML reads a bare `no` as false
        values["mixed_precision"] = "no"
    if isinstance(start := values.get("start_from"), str) and start:
        _match_family(values, Checkpoint.named(start), recipe)
    return recipe_of(values, recipe)


def _match_family(values: dict[str, Any], start: Checkpoint, recipe: str | Path) -> None:
    """Checks that the recipe is for the checkpoint's family. One with no `model` section takes that family."""
    if (family := start.family()) not in FAMILIES:
        if isinstance(values.get("model"), dict) and values["model"].get("type") == "chat":
            return
        raise InputError(f"{start.name}: a {family} model is not one of tellmore's. The recipe chat-lora fine-tunes it")
    if isinstance(model := values.setdefault("model", {}), dict):
        unstated = _DEFAULT_FAMILY if "model" in _read(str(recipe), _SHIPPED) else family
        if (asked := model.setdefault("type", unstated)) != family:
            raise InputError(f"{start.name}: its model.type is {family}, but that of the recipe {recipe} is {asked}")


def recipe_values(recipe: str | Path, overrides: Sequence[str], shipped: Traversable) -> dict[str, Any]:
    """Reads a file, or one of the recipes in `shipped`, and applies the overrides in order. Nothing is validated."""
    if isinstance(overrides, str):
        raise InputError(f"overrides must be a list, not the string {overrides!r}")
    values = _read(str(recipe), shipped)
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


def recipe_of(values: dict[str, Any], source: object) -> Recipe:
    """Validates a recipe's values. `model.type` chooses the family, and with it the keys and their defaults."""
    model = values.get("model")
    kind = model.get("type", _DEFAULT_FAMILY) if isinstance(model, dict) else _DEFAULT_FAMILY
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise InputError(f"recipe {source}: model.type must be one of {', '.join(FAMILIES)}, not {kind!r}")
    try:
        return FAMILIES[kind].model_validate(values)
    except ValidationError as error:
        faults = (_explain(fault, FAMILIES[kind]) for fault in error.errors())
        raise InputError(f"recipe {source}: " + "; ".join(faults)) from error


def _read(recipe: str, shipped: Traversable) -> dict[str, Any]:
    if recipe in recipe_names(shipped):
        text = (shipped / f"{recipe}.yaml").read_text(encoding="utf-8")
    elif user_path(recipe).is_file():
        with open_text(user_path(recipe)) as file:
            text = file.read()
    else:
        raise InputError(f"{recipe}: no such file, and not one of the recipes {', '.join(recipe_names(shipped))}")
    values = parse_yaml(text, recipe) or {}
    if not isinstance(values, dict):
        raise InputError(f"{recipe}: a recipe holds lines of the form `key: value`")
    return values


def _explain(fault: Any, family: type[Recipe]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        known: Any = family.model_validate({}).model_dump() | {"self_critical": SelfCriticalSettings.model_fields}
        for section in fault["loc"][:-1]:
            known = known[section]
        return f"unknown key {key!r} (the keys there are {', '.join(known)})"
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}".removeprefix(": ")
    if fault["type"] in ("model_type", "dataclass_type"):
        return f"{key}: it takes keys of its own, as in {key}.KEY=VALUE, not {fault['input']!r}"
    return f"{key}: {fault['msg'].lower()}, not {fault['input']!r}"
