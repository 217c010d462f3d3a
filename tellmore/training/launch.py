"""Sets up Accelerate for one run: its device, precision, processes and experiment trackers."""

import atexit
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.tracking import LOGGER_TYPE_TO_CLASS, GeneralTracker, get_available_trackers
from accelerate.utils import LoggerType, gather_object
from transformers.utils import flatten_dict

from modeling_relation_transformer.kernels import has_bf16
from tellmore.records.files.text_files import read_json
from tellmore.runtime.devices import find_device, on_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import write_json

_log = logging.getLogger(__name__)
Tracker: TypeAlias = str | GeneralTracker
_SHARDING = ("ACCELERATE_USE_DEEPSPEED", "ACCELERATE_USE_FSDP", "ACCELERATE_USE_MEGATRON_LM")
_DEVICE = "ACCELERATE_TORCH_DEVICE"


@contextmanager
def launched(precision: str, trackers: Sequence[Tracker], logs: Path) -> Iterator[Accelerator]:
    """Starts Accelerate, and makes its device that of the block.

    The process group stays open until the program ends, since a launcher's processes cannot connect a second time.
    """
    device = find_device()
    precision = _precision(precision, device)
    sharded = any(os.environ.get(name, "").lower() == "true" for name in _SHARDING)
    if sharded or os.environ.get("ACCELERATE_GRADIENT_ACCUMULATION_STEPS", "1") != "1":
        raise InputError(
            "launch without DeepSpeed, FSDP, Megatron-LM and --gradient_accumulation_steps. "
            "To save memory, set the recipe's accumulation_steps, or for a chat model its model.fsdp"
        )
    if device.index is not None:
        os.environ[_DEVICE] = str(device)
    atexit.unregister(_disconnect)  # a process that fails alone must not wait for the others
    try:
        try:
            accelerator = Accelerator(
                mixed_precision=precision, cpu=device.type == "cpu", log_with=[*trackers] or None, project_dir=logs
            )
        except ValueError as error:
            raise InputError(
                f"Accelerate cannot start on {device} with mixed_precision={precision}: {error}"
            ) from error
        with on_device(str(accelerator.device)):
            yield accelerator
        atexit.register(_disconnect)
    finally:
        # Accelerate keeps one state for a process, and would refuse a later run with another precision.
        AcceleratorState._reset_state(reset_partial_state=True)
        if device.index is not None:
            del os.environ[_DEVICE]


def _precision(asked: str, device: torch.device) -> str:
    if asked == "auto":
        asked = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
        if asked == "no":  # which is also what the launcher says when it was told nothing
            asked = "bf16" if has_bf16(device) else "fp16" if device.type == "cuda" else "no"
    if asked not in ("no", "bf16", "fp16"):
        raise InputError(f"the launcher's mixed precision {asked} cannot be used: choose bf16, fp16 or no")
    if asked == "fp16" and device.type == "cpu":
        raise InputError("mixed_precision=fp16 needs a GPU: choose bf16 or no")
    return asked


def _disconnect() -> None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


@contextmanager
def synchronized() -> Iterator[None]:
    """Ends the block with a barrier. An `InputError` in one process is raised in all, so that none waits for ever."""
    try:
        yield
    except InputError as error:
        gather_object([str(error)])
        raise
    if faults := [fault for fault in gather_object([None]) if fault]:
        raise InputError(faults[0])


def check_trackers(trackers: Sequence[Tracker]) -> None:
    """Refuses unknown trackers, and those that are not installed, which Accelerate would skip in silence."""
    if isinstance(trackers, str):
        raise InputError(f"trackers must be a list of names, not the string {trackers!r}")
    for name in (tracker for tracker in trackers if isinstance(tracker, str)):
        if name not in LOGGER_TYPE_TO_CLASS:
            raise InputError(f"there is no tracker {name!r}. Choose from {', '.join(sorted(LOGGER_TYPE_TO_CLASS))}")
        if name in LoggerType and LoggerType(name) not in get_available_trackers():
            raise InputError(f"the tracker {name} is not installed. Run: pip install {name}")


class Tracking:
    """Logs each step's metrics to the trackers once, although a resumed run repeats the steps since its last save."""

    def __init__(self, accelerator: Accelerator, path: Path) -> None:
        self.accelerator, self.path = accelerator, path
        self.sent: dict[str, int] = read_json(path) if accelerator.trackers and path.exists() else {}

    def log(self, section: str, values: Mapping[str, float], step: int) -> None:
        if not self.accelerator.trackers or step <= self.sent.get(section, -1):
            return
        self.sent[section] = step
        with _failure_as_warning():
            self.accelerator.log({f"{section}/{name}": value for name, value in values.items()}, step)
            write_json(self.path, self.sent, durable=True)


@contextmanager
def tracking(accelerator: Accelerator, settings: dict[str, Any], resumes: bool) -> Iterator[Tracking]:
    """Starts the trackers with the run's settings, and finishes them when the block ends."""
    path, flat = Path(accelerator.logging_dir) / "sent.json", flatten_dict(settings)
    config = {key: value if isinstance(value, int | float) else str(value) for key, value in flat.items()}
    with synchronized():
        if accelerator.is_main_process and accelerator.log_with:
            try:
                if not resumes:
                    path.unlink(missing_ok=True)
                accelerator.init_trackers("tellmore", config)
            except Exception as error:  # each tracker's package has errors of its own
                raise InputError(f"a tracker cannot start: {error}") from error
    try:
        yield Tracking(accelerator, path)
    finally:
        while accelerator.trackers:
            with _failure_as_warning():
                accelerator.trackers.pop().finish()


@contextmanager
def _failure_as_warning() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a service that is down must not end hours of training
        _log.warning("a tracker failed, and lacks some metrics: %s", error)
