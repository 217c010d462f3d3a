"""What every command shares: messages on standard error, and exit status 2 for bad input.

Under a launcher only the first process prints, apart from errors.
"""

import ctypes
import gc
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, NoReturn, TextIO, cast

import typer

from tellmore.cli.imports import SlowImports, SpacyWithoutTorch
from tellmore.runtime.errors import InputError, missing_library
from tellmore.runtime.memory import enough_memory
from tellmore.runtime.pretrained import VERBOSITY_VARIABLES
from tellmore.runtime.processes import is_first_process
from tellmore.runtime.storage import writing

_WITH_LESS_MEMORY = "Close other programs, or run the command on a part of its input"


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)  # looked up now: a progress bar may have replaced it


class _NamedOutput:
    """Standard output, whose errors say that it is what could not be written."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with writing("standard output"):
            return self._stream.write(text)

    def flush(self) -> None:
        with writing("standard output"):
            self._stream.flush()


def keep_freed_memory() -> None:
    """Tells glibc to reuse freed memory. Faulting each large tensor in anew takes a third of a CNN's time."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 512 << 20)


def run(app: typer.Typer) -> None:
    """Runs a command, and turns each failure that the user can put right into a message and status 2."""
    keep_freed_memory()
    gc.set_threshold(100_000)  # a command builds many small values and few cycles, so frequent sweeps only cost time
    for variable in VERBOSITY_VARIABLES.values():  # users who want the libraries' warnings set these themselves
        os.environ.setdefault(variable, "error")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    os.environ.setdefault("POT_BACKEND_DISABLE_PYTORCH", "1")  # POT would import torch, which wmd has no use for
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own reserves 1 GB, which a memory limit counts
    if SpacyWithoutTorch not in sys.meta_path:
        sys.meta_path.insert(0, SpacyWithoutTorch)
    if sys.stderr.isatty() and is_first_process():
        sys.meta_path.insert(0, SlowImports())
    else:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    log = logging.getLogger("tellmore")
    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO if is_first_process() else logging.ERROR)
    try:
        with _results(), enough_memory(_WITH_LESS_MEMORY):
            app()
    except InputError as error:
        _fail(str(error))
    except OSError as error:  # a full disk, or an output folder that cannot be written
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ImportError as error:
        if (error.name or "").startswith(("tellmore", "modeling_relation_transformer")):
            raise
        _fail(missing_library(error))


def _fail(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)


@contextmanager
def _results() -> Iterator[None]:
    """Sets up standard output: UTF-8 for a file or a pipe, and silent in all but the first process."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console that lacks a character must not cost the results
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    with redirect_stdout(cast(TextIO, _NamedOutput(sys.stdout) if is_first_process() else io.StringIO())):
        try:
            yield
        finally:
            with suppress(BrokenPipeError):
                sys.stdout.flush()
