"""Errors for a model that lacks parameters or a vocabulary, which `transformers` would load all the same."""

from typing import Any

_NAMED = 3


def load_complete(kind: Any, name: str, unused: str | None = None, **options: Any) -> Any:
    """Loads a model as `kind.from_pretrained` does, with no remote code, and refuses one that lacks parameters.

    Only the modules named `unused`, such as a `pooler`, may be absent.
    """
    model, found = kind.from_pretrained(name, trust_remote_code=False, output_loading_info=True, **options)
    if missing := sorted(key for key in found["missing_keys"] if unused not in key.split(".")):
        rest = f" and {len(missing) - _NAMED:,} more" if len(missing) > _NAMED else ""
        raise ValueError(f"It lacks the weights {', '.join(map(repr, missing[:_NAMED]))}{rest}, which would be random")
    return model


def require_vocabulary(tokenizer: Any) -> None:
    """Refuses a tokenizer whose files are missing, which would read every word as unknown."""
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)):
        raise ValueError("Its tokenizer has no words, since a file such as tokenizer.json or vocab.txt is missing")
