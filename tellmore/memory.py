"""A device that runs out of memory, as an error that says what to change."""

from collections.abc import Iterator
from contextlib import contextmanager

from tellmore.errors import InputError

# torch raises a RuntimeError, whose words depend on the allocator.
_SIGNS = ("OutOfMemoryError", "out of memory", "can't allocate memory", "Cannot allocate memory", "std::bad_alloc")


@contextmanager
def enough_memory(advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(sign in repr(error) for sign in _SIGNS):
            raise
        raise InputError(f"the device is out of memory. {advice}") from error
