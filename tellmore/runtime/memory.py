"""Turns running out of memory into an error that says what to change."""

from collections.abc import Iterator
from contextlib import contextmanager

from tellmore.runtime.errors import InputError

_SIGNS = (
    "OutOfMemoryError",
    "out of memory",
    "DefaultCPUAllocator",
    "Cannot allocate memory",
    "std::bad_alloc",
    "failed to map segment",  # a library that does not fit under a limit
)


@contextmanager
def enough_memory(advice: str) -> Iterator[None]:
    """Turns an out-of-memory error in the block into an `InputError` that ends with `advice`."""
    try:
        yield
    except (MemoryError, RuntimeError, ImportError, OSError) as error:
        if not isinstance(error, MemoryError) and not any(sign in repr(error) for sign in _SIGNS):
            raise
        cause = f" ({error})" if isinstance(error, ImportError) else ""  # a disk that forbids programs says the same
        raise InputError(f"the device is out of memory{cause}. {advice}") from error
