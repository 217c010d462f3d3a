"""Work in which one process can fail alone, while the others would wait for it for ever."""

from collections.abc import Iterator
from contextlib import contextmanager

from accelerate.utils import gather_object

from tellmore.runtime.errors import InputError


@contextmanager
def together() -> Iterator[None]:
    """Waits for every process at the end of the block, and raises on all of them if one had an `InputError`."""
    try:
        yield
    except InputError as error:
        gather_object([str(error)])
        raise
    if faults := [fault for fault in gather_object([None]) if fault]:
        raise InputError(faults[0])
