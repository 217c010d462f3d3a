"""`transformers` loads a model that lacks weights or a vocabulary without an error. These refuse it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from transformers.utils import logging

_NAMED = 3


def load_complete(kind: Any, name: str, unused: str | None = None, **options: Any) -> Any:
    """`kind.from_pretrained(name, **options)`, with no remote code and no weight that is filled at random.

    Only the modules named `unused`, such as a `pooler`, may be absent.
    """
    with _quietly():
        model, found = kind.from_pretrained(name, trust_remote_code=False, output_loading_info=True, **options)
    if missing := sorted(key for key in found["missing_keys"] if unused not in key.split(".")):
        rest = f" and {len(missing) - _NAMED:,} more" if len(missing) > _NAMED else ""
        raise ValueError(f"It lacks the weights {', '.join(map(repr, missing[:_NAMED]))}{rest}, which would be random")
    return model


@contextmanager
def _quietly() -> Iterator[None]:
    """With no bar, and no report on weights that are checked here anyway. A verbosity that the user chose stays."""
    level = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **options | {"disable": True}))
    if level == logging.WARNING and "TRANSFORMERS_VERBOSITY" not in os.environ:
        logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)


def require_vocabulary(tokenizer: Any) -> None:
    """Without its files, a tokenizer has its special tokens alone, and reads every word as unknown."""
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)):
        raise ValueError("Its tokenizer has no words, since a file such as tokenizer.json or vocab.txt is missing")
