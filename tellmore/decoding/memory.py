"""A device that runs out of memory, as an error that says what to change."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tellmore.errors import InputError

_SIGNS = ("DefaultCPUAllocator", "MPS backend out of memory")  # these allocators raise a plain RuntimeError


@contextmanager
def enough_memory(advice: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not (isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in _SIGNS)):
            raise
        raise InputError(f"the device is out of memory. {advice}") from error
