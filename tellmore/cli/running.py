"""What every command shares: messages on standard error, and exit status 2 for bad input.

Under a launcher only the first process prints, apart from errors.
"""

import ctypes
import gc
import io
import logging
import os
import sys
from contextlib import nullcontext, redirect_stdout

import typer

from tellmore.runtime.errors import InputError
from tellmore.runtime.memory import enough_memory
from tellmore.runtime.pretrained import VERBOSITY_VARIABLES
from tellmore.runtime.processes import is_first_process

_INTERRUPTED = 130  # Typer's status after Ctrl+C
_WITH_LESS_MEMORY = "Close other programs, or run the command on a part of its input"


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)  # looked up now: a progress bar may have replaced it


class _SlowImports:
    """Finds no module. It tells the user why nothing happens, for the seconds in which a large library is imported."""

    def __init__(self) -> None:
        # By a part of each, since libraries also look for each other's own names without importing them.
        self.untold = {
            "torch._C": "PyTorch",
            "transformers.utils": "transformers",
            "spacy.errors": "spaCy",
            "sentence_transformers.util": "sentence-transformers",
        }

    def find_spec(self, name: str, path: object = None, target: object = None, /) -> None:
        if library := self.untold.pop(name, None):
            logging.getLogger(__name__).info("Starting %s", library)


def keep_freed_memory() -> None:
    """glibc hands each large tensor's memory back at once, and faulting it in again is a third of a CNN's time."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 512 << 20)


def run(app: typer.Typer) -> None:
    keep_freed_memory()
    gc.set_threshold(100_000)  # a command builds many small values and few cycles, so frequent sweeps only cost time
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console that lacks a character must not cost the results
        sys.stdout.reconfigure(errors="backslashreplace")
    for variable in VERBOSITY_VARIABLES.values():  # users who want the libraries' warnings set these themselves
        os.environ.setdefault(variable, "error")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    os.environ.setdefault("POT_BACKEND_DISABLE_PYTORCH", "1")  # POT would import torch, which wmd has no use for
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own reserves 1 GB, which a memory limit counts
    if sys.stderr.isatty() and is_first_process():
        sys.meta_path.insert(0, _SlowImports())
    else:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    log = logging.getLogger("tellmore")
    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO if is_first_process() else logging.ERROR)
    try:
        with nullcontext() if is_first_process() else redirect_stdout(io.StringIO()), enough_memory(_WITH_LESS_MEMORY):
            app()
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            log.info("Stopped. Run the same command to go on with whatever was saved")
        raise
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:  # a full disk, or an output folder that cannot be written
        print(f"error: {f'{error.filename}: {error.strerror}' if error.filename else error}", file=sys.stderr)
        sys.exit(2)
