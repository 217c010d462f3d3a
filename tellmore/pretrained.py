"""What every pretrained model needs around it: a device, an identity, a quiet load, and a clear error."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from pickle import UnpicklingError
from typing import TYPE_CHECKING, Any

from tellmore.errors import InputError
from tellmore.memory import enough_memory
from tellmore.offline import cached_if_unreachable
from tellmore.processes import local_number
from tellmore.storage import digest, file_digest

if TYPE_CHECKING:
    import torch

_MODEL_FILES = {".json", ".safetensors", ".bin", ".jinja", ".txt", ".model"}
VERBOSITY_VARIABLES = {
    "transformers": "TRANSFORMERS_VERBOSITY",
    "huggingface_hub": "HF_HUB_VERBOSITY",
    "datasets": "DATASETS_VERBOSITY",
}
_revisions: ContextVar[dict[str, str]] = ContextVar("revisions")


def find_device(name: str | None = None) -> "torch.device":
    """The named device, or the accelerator if there is one, or the CPU.

    Under a launcher, each process of a machine takes the next accelerator, unless the name has an index.
    """
    import torch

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
        raise InputError(f"the device {name!r} cannot be used: {_first_line(error)}") from error


def revision(name: str) -> str:
    """The commit of a Hub model, or a digest of the files of a model's folder."""
    folder = Path(name)
    if folder.is_dir():
        files = sorted(path for path in folder.iterdir() if path.suffix in _MODEL_FILES and path.is_file())
        return digest({path.name: file_digest(path) for path in files})
    from huggingface_hub import hf_hub_download

    known = _revisions.get({})
    if name not in known:
        with loading(name):
            known[name] = Path(hf_hub_download(name, "config.json")).parent.name
    return known[name]


@contextmanager
def remembered_revisions() -> Iterator[None]:
    """Within one job, the Hub is asked once for each model's revision. The next job sees what was pushed since."""
    token = _revisions.set(_revisions.get({}))
    try:
        yield
    finally:
        _revisions.reset(token)


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Hides load reports, and the bars for reading and writing weights. A download keeps its bar.

    A verbosity that the user chose stays. This imports no library, so import those that the block uses before it.
    """
    with ExitStack() as undo:
        for library, variable in VERBOSITY_VARIABLES.items():
            log = logging.getLogger(library)
            if log.level == logging.WARNING and variable not in os.environ:
                log.setLevel(logging.ERROR)
                undo.callback(log.setLevel, logging.WARNING)
        if bars := sys.modules.get("transformers.utils.logging"):
            undo.callback(bars.set_tqdm_hook, bars.set_tqdm_hook(_hidden_bar))
        yield


def _hidden_bar(bar: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return bar(*arguments, **options | {"disable": True})


@contextmanager
def loading(name: str, kind: str = "model") -> Iterator[None]:
    """Keeps the libraries quiet, and turns a failure to find or read a model into an `InputError`."""
    from safetensors import SafetensorError

    try:
        with cached_if_unreachable(name), quiet_libraries(), enough_memory(f"It has no room for the {kind} {name}"):
            yield
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, EOFError, UnpicklingError, SafetensorError) as error:
        unfound = isinstance(error, OSError) and not Path(name).is_dir()
        where = " It is not a folder here, so it was looked for on the Hub." if unfound else ""
        raise InputError(f"{name}: cannot load this {kind}.{where} {_first_line(error)}") from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300] or "Its files are damaged"
