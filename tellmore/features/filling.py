"""Computing what the cache lacks: in batches, shared between processes, with images decoded ahead of the model."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from tellmore.runtime.processes import share_out
from tellmore.runtime.progress import progress

_Input = TypeVar("_Input")
_MOST_THREADS = 8
_BATCHES_AHEAD = 2


def fill(
    description: str,
    folder: Path,
    keys: Sequence[str],
    *,
    size: int,
    has: Callable[[str], bool],
    read: Callable[[str], _Input],
    store: Callable[[Sequence[str], list[_Input]], None],
) -> None:
    """Calls `store` with each batch's keys that the cache in `folder` lacks, and with what `read` gave for them.

    `read` runs in threads. The batches are the same for any number of processes, so the rounding is too.
    """
    lacking = {key for key in keys if not has(key)}
    if not lacking:
        return
    with progress(description, len(lacking)) as advance:

        def finish(batch: list[str], inputs: list[Future[_Input]]) -> None:
            store(batch, [future.result() for future in inputs])
            advance(len(batch))

        def work(batches: Sequence[Sequence[str]]) -> None:
            threads = ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1))
            waiting: deque[tuple[list[str], list[Future[_Input]]]] = deque()
            try:
                for batch in batches:
                    pending = [key for key in batch if key in lacking and not has(key)]
                    advance(len(lacking.intersection(batch)) - len(pending))  # another process did those
                    if pending:
                        waiting.append((pending, [threads.submit(read, key) for key in pending]))
                    if len(waiting) > _BATCHES_AHEAD:
                        finish(*waiting.popleft())
                while waiting:
                    finish(*waiting.popleft())
            finally:
                threads.shutdown(cancel_futures=True)

        share_out([keys[start : start + size] for start in range(0, len(keys), size)], work, folder)
