"""Ends a command after Ctrl+C with one line and status 130, wherever it was at the time."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_STATUS = 130
_MESSAGE = "Stopped. Run the same command to go on with whatever was saved"
_SHOW_CURSOR = "\x1b[?25h"  # a progress bar hides it


def is_command() -> bool:
    """Whether this process is `tellmore` or `python -m tellmore`, and not a program that imports the package."""
    return any(os.path.basename(word) in ("tellmore", "tellmore.exe") for word in sys.orig_argv[1:3])  # noqa: PTH119


@contextmanager
def quiet_interrupts(wanted: bool = True) -> Iterator[None]:
    """Turns Ctrl+C into the message and status 130, also where a library has wrapped it in an error of its own."""
    is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not (wanted and is_ours and threading.current_thread() is threading.main_thread()):
        yield
        return
    interrupted = False

    def interrupt(_: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        interrupted = True
        while frame and frame.f_globals.get("__name__") != "importlib._bootstrap":
            frame = frame.f_back
        if frame:
            # An exception inside the import of a compiled library can abort the process, or be printed and ignored.
            os.write(2, f"{_SHOW_CURSOR if os.isatty(2) else ''}{_MESSAGE}\n".encode())
            os._exit(_STATUS)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except BaseException as error:
        status = error.code if isinstance(error, SystemExit) else 1
        if status != _STATUS and not (interrupted and status):
            raise
        print(_MESSAGE, file=sys.stderr)
        sys.exit(_STATUS)
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
