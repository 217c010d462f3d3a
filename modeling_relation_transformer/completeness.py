"""An error for a model that lacks parameters, which `transformers` would load all the same."""

from contextlib import nullcontext
from typing import Any

from .configuration_base import if_installed

_NAMED = 3


def load_complete(kind: Any, name: str, unused: str | None = None, **options: Any) -> Any:
    """Loads a model as `kind.from_pretrained` does, with no remote code, and refuses one that lacks parameters.

    Only the modules named `unused`, such as a `pooler`, may be absent.
    """
    with (if_installed("quiet", "quietly") or nullcontext)():
        model, found = kind.from_pretrained(name, trust_remote_code=False, output_loading_info=True, **options)
    if missing := sorted(key for key in found["missing_keys"] if unused not in key.split(".")):
        rest = f" and {len(missing) - _NAMED:,} more" if len(missing) > _NAMED else ""
        raise ValueError(f"It lacks the weights {', '.join(map(repr, missing[:_NAMED]))}{rest}, which would be random")
    return model
