"""Under `accelerate launch`, each process takes whole cells. Their results then equal those of one process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tellmore.pretrained import find_device

_MARKS_OF_A_GROUP = ("LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE")


@dataclass(frozen=True)
class Process:
    number: int
    device: str | None


@contextmanager
def working_alone(device: str | None) -> Iterator[Process]:
    """Hides the other processes from Accelerate, and gives this one an accelerator of its own."""
    hidden = {name: os.environ.pop(name) for name in _MARKS_OF_A_GROUP if name in os.environ}
    try:
        place = find_device("cpu" if os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true" else device)
        if place.type == "cpu":
            device = "cpu"
        elif "LOCAL_RANK" in hidden and not place.index:
            device = f"{place.type}:{hidden['LOCAL_RANK']}"
        yield Process(int(os.environ.get("RANK", "0")), device)
    finally:
        os.environ.update(hidden)
