"""Accelerate, set up for one run: its device, its precision and its processes."""

import atexit
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState

from modeling_relation_transformer.kernels import has_bf16
from tellmore.runtime.devices import find_device
from tellmore.runtime.errors import InputError
from tellmore.training.tracking import Tracker

_SHARDING = ("ACCELERATE_USE_DEEPSPEED", "ACCELERATE_USE_FSDP", "ACCELERATE_USE_MEGATRON_LM")
_DEVICE = "ACCELERATE_TORCH_DEVICE"


@contextmanager
def launched(precision: str, device: str | None, trackers: Sequence[Tracker], logs: Path) -> Iterator[Accelerator]:
    """The processes stay connected until they end, since a launcher's cannot meet a second time for another run."""
    place = find_device(device)
    precision = _precision(precision, place)
    sharded = any(os.environ.get(name, "").lower() == "true" for name in _SHARDING)
    if sharded or os.environ.get("ACCELERATE_GRADIENT_ACCUMULATION_STEPS", "1") != "1":
        raise InputError(
            "launch without DeepSpeed, FSDP, Megatron-LM and --gradient_accumulation_steps. "
            "To save memory, set the recipe's accumulation_steps"
        )
    if place.index is not None:
        os.environ[_DEVICE] = str(place)
    atexit.unregister(_disconnect)  # a process that fails alone must not wait for the others
    try:
        try:
            accelerator = Accelerator(
                mixed_precision=precision, cpu=place.type == "cpu", log_with=[*trackers] or None, project_dir=logs
            )
        except ValueError as error:
            raise InputError(f"Accelerate cannot start on {place} with mixed_precision={precision}: {error}") from error
        yield accelerator
        atexit.register(_disconnect)
    finally:
        # Accelerate keeps one state for a process, and would refuse a later run with another precision.
        AcceleratorState._reset_state(reset_partial_state=True)
        if place.index is not None:
            del os.environ[_DEVICE]


def _precision(asked: str, place: torch.device) -> str:
    if asked == "auto":
        asked = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
        if asked == "no":  # which is also what the launcher says when it was told nothing
            asked = "bf16" if has_bf16(place) else "fp16" if place.type == "cuda" else "no"
    if asked not in ("no", "bf16", "fp16"):
        raise InputError(f"the launcher's mixed precision {asked} cannot be used: choose bf16, fp16 or no")
    if asked == "fp16" and place.type == "cpu":
        raise InputError("mixed_precision=fp16 needs a GPU: choose bf16 or no")
    return asked


def _disconnect() -> None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
