"""Makes tellmore's names known to the Hugging Face libraries, at the moment when each is imported."""

import importlib
import warnings
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from wrapt import register_post_import_hook

from tellmore.registration.dataset_builders import builder_module, folder_of_that_name
from tellmore.registration.metric_modules import metric_scripts


def _register_models(_: ModuleType) -> None:
    importlib.import_module("modeling_relation_transformer")  # registers its classes


def _register_metrics(loading: ModuleType) -> None:
    """`evaluate` has no way to add a name, so its look-up is handed our script's path in place of our name."""
    look_up = loading.evaluation_module_factory

    @wraps(look_up)
    def with_our_names(path: Any, *arguments: Any, **options: Any) -> Any:
        script = metric_scripts().get(path)
        if script and not Path(path, script.name).is_file():  # the user's own ./cider/cider.py comes first
            path = str(script)
        return look_up(path, *arguments, **options)

    vars(loading)["evaluation_module_factory"] = with_our_names


def _register_datasets(datasets: ModuleType) -> None:
    """`datasets` runs no scripts and has no way to add a name, so its look-up is answered with our builder's module."""
    look_up, describe = datasets.load.dataset_module_factory, datasets.load.DatasetModule

    @wraps(look_up)
    def with_our_names(path: Any, *arguments: Any, **options: Any) -> Any:
        module = builder_module(path)
        if module is None:
            return look_up(path, *arguments, **options)
        folder = options.get("data_dir") or folder_of_that_name(path)
        return describe(module, hash="", builder_kwargs={"dataset_name": path, "data_dir": folder})

    for user in (datasets.load, datasets.inspect):
        vars(user)["dataset_module_factory"] = with_our_names


_HOOKS: dict[str, Callable[[ModuleType], None]] = {
    "transformers": _register_models,
    "evaluate.loading": _register_metrics,
    "datasets": _register_datasets,
}


def _run(hook: Callable[[ModuleType], None], library: ModuleType) -> None:
    # An exception here would break the user's own import of the library.
    try:
        hook(library)
    except Exception as error:
        warnings.warn(f"tellmore could not register its names with {library.__name__}: {error!r}", stacklevel=2)


def install() -> None:
    for name, hook in _HOOKS.items():
        register_post_import_hook(partial(_run, hook), name)
