"""Checks recipes: the YAML files that hold every setting of a training run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tellmore.runtime.errors import InputError
from tellmore.training.checkpoint import Checkpoint
from tellmore.training.families import FAMILIES
from tellmore.training.families.base import Recipe, SelfCriticalSettings
from tellmore.training.recipe_files import recipe_values

_DEFAULT_FAMILY = "relation_transformer"


def load_recipe(recipe: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """Loads a shipped recipe or a YAML file, with overrides such as `epochs=5` and `model.hidden_size=256`."""
    values = recipe_values(recipe, overrides)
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
        unstated = _DEFAULT_FAMILY if "model" in recipe_values(recipe) else family
        if (asked := model.setdefault("type", unstated)) != family:
            raise InputError(f"{start.name}: its model.type is {family}, but that of the recipe {recipe} is {asked}")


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
