"""Recipes: everything that shapes a training run, as YAML."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from modeling_relation_transformer import RegionSettings, RelationTransformerConfig
from tellmore.errors import InputError
from tellmore.records.text_files import open_text

_SHIPPED = files("tellmore.training") / "recipes"
_Decay = Annotated[float, Field(ge=0, lt=1)]


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelSettings(_Settings):
    """The fields of `RelationTransformerConfig` that do not follow from the data."""

    type: Literal["relation_transformer"] = "relation_transformer"
    hidden_size: int = Field(512, gt=0)
    intermediate_size: int = Field(2048, gt=0)
    encoder_layers: int = Field(6, gt=0)
    decoder_layers: int = Field(6, gt=0)
    num_attention_heads: int = Field(8, gt=0)
    dropout: float = Field(0.1, ge=0, lt=1)
    feature_dropout: float = Field(0.5, ge=0, lt=1)
    max_text_length: int = Field(100, gt=1)
    use_geometry: bool = True

    def config(self, **from_data: int) -> RelationTransformerConfig:
        return RelationTransformerConfig(**self.model_dump(exclude={"type"}), **from_data)

    @model_validator(mode="after")
    def _check_sizes(self) -> "ModelSettings":
        self.config()
        return self


class Recipe(_Settings):
    """docs/training.md explains each key. The defaults are the published training of the relation transformer."""

    model: ModelSettings = ModelSettings.model_validate({})
    regions: RegionSettings = RegionSettings()
    min_word_count: int = Field(2, gt=0)
    epochs: int = Field(30, gt=0)
    batch_size: int = Field(15, gt=0)
    schedule: Literal["noam", "cosine"] = "noam"
    learning_rate: float = Field((512 * 10_000) ** -0.5, gt=0)
    warmup_steps: int = Field(10_000, gt=0)
    adam_betas: tuple[_Decay, _Decay] = (0.9, 0.98)
    adam_epsilon: float = Field(1e-9, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    max_grad_norm: float | None = Field(None, gt=0)
    mixed_precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    seed: int = Field(0, ge=0, lt=2**32)
    validation_images: int | None = Field(None, gt=1)
    save_every: int = Field(500, gt=0)


def recipe_names() -> list[str]:
    return sorted(entry.name.removesuffix(".yaml") for entry in _SHIPPED.iterdir() if entry.name.endswith(".yaml"))


def load_recipe(recipe: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """A shipped recipe or a YAML file, with overrides such as `epochs=5` and `model.hidden_size=256`."""
    values = _read(str(recipe))
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not key:
            raise InputError(f"{override!r} is not an override: write KEY=VALUE, as in epochs=5")
        *sections, name = key.split(".")
        section = values
        for part in sections:
            section = section.setdefault(part, {})
            if not isinstance(section, dict):
                raise InputError(f"{override}: {part!r} has no keys of its own")
        section[name] = _parse(text, override)
    if values.get("mixed_precision") is False:  # YAML reads a bare `no` as false
        values["mixed_precision"] = "no"
    if isinstance(regions := values.get("regions"), dict) and str(regions.get("detector", "")).lower() == "none":
        regions["detector"] = None
    try:
        return Recipe.model_validate(values)
    except ValidationError as error:
        raise InputError(f"recipe {recipe}: " + "; ".join(map(_explain, error.errors()))) from error


def _read(recipe: str) -> dict[str, Any]:
    if recipe in recipe_names():
        text = (_SHIPPED / f"{recipe}.yaml").read_text(encoding="utf-8")
    elif Path(recipe).is_file():
        with open_text(Path(recipe)) as file:
            text = file.read()
    else:
        raise InputError(f"{recipe}: no such file, and not one of the recipes {', '.join(recipe_names())}")
    values = _parse(text, recipe) or {}
    if not isinstance(values, dict):
        raise InputError(f"{recipe}: a recipe holds lines of the form `key: value`")
    return values


def _parse(text: str, source: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{source}: not valid YAML: {error}") from error


def _explain(fault: Any) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        known: Any = Recipe.model_validate({}).model_dump()
        for section in fault["loc"][:-1]:
            known = known[section]
        return f"unknown key {key!r} (the keys there are {', '.join(known)})"
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}"
    return f"{key}: {fault['msg'].lower()}, not {fault['input']!r}"
