"""The device that a job's models run on. A public function sets it once, and the code below it looks it up."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from tellmore.runtime.errors import InputError, first_line
from tellmore.runtime.processes import local_number

if TYPE_CHECKING:
    import torch

_requested: ContextVar[str | None] = ContextVar("device", default=None)


@contextmanager
def on_device(name: str | None) -> Iterator[None]:
    """Models that are loaded inside the block go to this device. None keeps the choice of the enclosing block."""
    token = _requested.set(name or _requested.get())
    try:
        yield
    finally:
        _requested.reset(token)


def requested_device() -> str | None:
    """The name that `on_device` was given, for an object that loads its model later. This does not import torch."""
    return _requested.get()


def find_device(name: str | None = None) -> "torch.device":
    """The named device, else that of `on_device`, else the accelerator if there is one, else the CPU.

    Under a launcher, each process of a machine takes the next accelerator, unless the name has an index.
    """
    import torch

    name = name or requested_device()
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        if name is None or name == "auto":
            only_cpu = os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("true", "1")
            place = torch.device("cpu") if only_cpu or accelerator is None else accelerator
        else:
            place = torch.device(name)
        number = local_number()
        if number is not None and accelerator and place.type == accelerator.type != "mps":
            index = number % torch.accelerator.device_count() if place.index is None else place.index
            place = torch.device(place.type, index)
            torch.accelerator.set_device_index(index)  # or each process would also take memory on the first
        return place if name in (None, "auto") else torch.empty(0, device=place).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"the device {name!r} cannot be used: {first_line(error)}") from error
