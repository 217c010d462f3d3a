"""Progress on standard error: a bar on a terminal, and an occasional line in a log file or a notebook."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from statistics import median
from typing import Any

from tellmore.runtime.processes import is_first_process, process_count

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 30
_SECONDS_FROM_A_CACHE = 0.5


@contextmanager
def progress(
    description: str, total: int, *, show: bool = True, estimate: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of items just finished. With `estimate`, it logs the time left."""
    if not show or total == 0 or not is_first_process():
        yield lambda _: None
    elif estimate:
        with progress(description, total) as advance:
            yield _estimating(description, total, advance)
    elif sys.stderr.isatty():
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress

        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=_console(), transient=True) as bar:
            task = bar.add_task(escape(description), total=total)
            yield lambda count: bar.advance(task, count)
    else:
        yield _line_reporter(description, total)


def _estimating(description: str, total: int, advance: Callable[[int], None]) -> Callable[[int], None]:
    """Estimates from the first slow item, and again from the next ten. Quick items came from a cache."""
    done, last, durations = 0, time.monotonic(), list[float]()

    def estimating(count: int) -> None:
        nonlocal done, last
        done, seconds, last = done + count, time.monotonic() - last, time.monotonic()
        advance(count)
        if seconds > _SECONDS_FROM_A_CACHE and done < total:
            durations.append(seconds / count)
            if len(durations) in (1, 11):
                left = median(durations) * (total - done) / process_count()
                shown = (
                    f"{left:.0f} s" if left < 90 else f"{left / 60:.0f} min" if left < 5400 else f"{left / 3600:.1f} h"
                )
                _log.info("%s: %d of %d, with about %s left", description, done, total, shown)

    return estimating


@cache
def _console() -> Any:
    """The console that all bars share, so that nested bars are stacked and do not overwrite each other."""
    from rich.console import Console

    return Console(stderr=True)


def _line_reporter(description: str, total: int) -> Callable[[int], None]:
    done, reported = 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, reported
        done += count
        if time.monotonic() - reported >= _SECONDS_BETWEEN_LINES:
            reported = time.monotonic()
            if _log.hasHandlers():
                _log.info("%s: %d of %d", description, done, total)
            else:  # a program that has set up no logging would show nothing for hours
                print(f"{description}: {done} of {total}", file=sys.stderr)

    return advance
