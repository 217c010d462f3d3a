"""Makes tellmore's names known to the Hugging Face libraries, at the moment when each is imported."""

import importlib
import warnings
from collections.abc import Callable
from functools import partial
from types import ModuleType

from wrapt import register_post_import_hook


def _register_models(_: ModuleType) -> None:
    importlib.import_module("modeling_relation_transformer")  # registers its classes


_HOOKS: dict[str, Callable[[ModuleType], None]] = {"transformers": _register_models}


def _run(hook: Callable[[ModuleType], None], library: ModuleType) -> None:
    # An exception here would break the user's own import of the library.
    try:
        hook(library)
    except Exception as error:
        warnings.warn(f"tellmore could not register its names with {library.__name__}: {error!r}", stacklevel=2)


def install() -> None:
    for name, hook in _HOOKS.items():
        register_post_import_hook(partial(_run, hook), name)
