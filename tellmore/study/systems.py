"""The models and files that a study compares, and short names for them."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from tellmore.backends.endpoint import Endpoint, ModelLike, Served, on_server
from tellmore.runtime.errors import InputError


def as_several(given: Any) -> list[Any]:
    """One value, or a list of them without its repeats. A loaded model and its processor are one value."""
    is_loaded = isinstance(given, tuple) and len(given) == 2 and hasattr(given[0], "generate")
    if is_loaded or not isinstance(given, list | tuple):
        return [given]
    return list({value if isinstance(value, str | PurePath) else id(value): value for value in given}.values())


def models_of(model: Any, processor: Any, endpoint: str | Endpoint | None) -> list[ModelLike]:
    """The models that these arguments of `study` name. There are none if the default is to be used."""
    if processor is not None:
        model = (model, processor)
        if not hasattr(model[0], "generate"):
            raise InputError("a processor goes with one loaded model. Give several as [(model, processor), ...]")
    models = [found for given in as_several(model) or [None] if (found := on_server(given, endpoint)) is not None]
    for found in models:
        if hasattr(found, "generate"):
            raise InputError("a loaded model needs its processor: give processor=..., or (model, processor)")
        if not isinstance(found, str | PurePath | Served | tuple) or (
            isinstance(found, tuple) and not hasattr(found[0], "generate")
        ):
            raise InputError(f"a model is a name, a folder or a loaded model, not a {type(found).__name__}")
    return models


def name_of(model: ModelLike) -> str:
    """What the user calls a model."""
    if isinstance(model, tuple):
        return model[0].name_or_path or type(model[0]).__name__
    return model.name or model.endpoint.url if isinstance(model, Served) else str(model)


def short_names(names: Sequence[str]) -> list[str]:
    """The last part of each name that tells them all apart, as `a` and `b` for `runs/a/best` and `runs/b/best`."""
    parts = [PurePath(name).parts or (name,) for name in names]
    for back in range(1, min(map(len, parts)) + 1):
        if len(set(short := [some[-back] for some in parts])) == len(names):
            return short
    for count in range(2, max(map(len, parts)) + 1):
        if len(set(short := ["/".join(some[-count:]) for some in parts])) == len(names):
            return short
    return [f"{some[-1]}-{number}" for number, some in enumerate(parts, 1)]
