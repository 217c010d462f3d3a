"""Shares work between the processes of `accelerate launch` or `torchrun`.

They send each other nothing. Finished work is on disk, and file locks show who is doing the rest. So no wait can time
out, the lock of a process that dies is free at once, and a job can go on with any number of processes.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar

from tellmore.runtime.storage import digest

_Job = TypeVar("_Job")
_NUMBER = ("RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK")
_COUNT = ("WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
_LOCAL_NUMBER = ("LOCAL_RANK", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK")
_SECONDS_BETWEEN_TRIES = 0.2
_hidden: dict[str, str] = {}


def process_count() -> int:
    return _launcher_setting(_COUNT) or 1


def is_first_process() -> bool:
    """Whether this is the main process, which alone prints messages and writes results."""
    return not _launcher_setting(_NUMBER)


def local_number() -> int | None:
    """This process's number on its machine, or None without a launcher."""
    return _launcher_setting(_LOCAL_NUMBER)


def share_out(jobs: Sequence[_Job], work: Callable[[Sequence[_Job]], None], folder: Path) -> None:
    """Divides `jobs` between the processes. Each calls `work` with its own share, and then with the others' shares.

    `work` must skip finished jobs. When this returns all are finished, whether or not another process took part.
    Processes that give the same `jobs`, which JSON must be able to hold, and the same `folder` do each job once.
    """
    count = min(process_count(), len(jobs))
    if count <= 1:
        work(jobs)
        return
    name, own = digest(list(jobs)), _launcher_setting(_NUMBER) or 0
    locks = {folder / "locks" / f"{name}-{share}-of-{count}": jobs[share::count] for share in range(count)}
    order = list(locks)
    claim_each(order[own % count :] + order[: own % count], lambda lock: work(locks[lock]))


def claim_each(locks: Sequence[Path], work: Callable[[Path], None], *, wait: bool = True) -> None:
    """Calls `work` with each lock while holding it. Locks held elsewhere come last, or are skipped without `wait`."""
    from filelock import FileLock, Timeout

    held = []
    for path in locks:
        try:
            claim = FileLock(path).acquire(blocking=False)
        except Timeout:
            held.append(path)
        else:
            with claim:
                work(path)
    for path in held if wait else ():
        with FileLock(path).acquire(poll_interval=_SECONDS_BETWEEN_TRIES):
            work(path)


def one_at_a_time(lock: Path) -> AbstractContextManager[object]:
    """Lets one process at a time into a block, so that the later ones find its work done."""
    from filelock import FileLock

    return FileLock(lock) if process_count() > 1 else nullcontext()


@contextmanager
def training_alone() -> Iterator[None]:
    """Hides the other processes from Accelerate, so that this one can train a model of its own on its own device."""
    marks = (*_COUNT, "LOCAL_RANK", "LOCAL_WORLD_SIZE")
    taken = {name: os.environ.pop(name) for name in marks if name in os.environ}
    _hidden.update(taken)
    try:
        yield
    finally:
        for name in taken:
            os.environ[name] = _hidden.pop(name)


def _launcher_setting(names: Sequence[str]) -> int | None:
    values = (os.environ.get(name, _hidden.get(name, "")) for name in names)
    return next((int(value) for value in values if value.isdecimal()), None)
