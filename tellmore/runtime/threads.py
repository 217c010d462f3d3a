"""Calls that mostly wait, made side by side."""

from collections.abc import Callable, Iterable, Iterator
from multiprocessing.pool import ThreadPool
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def side_by_side(call: Callable[[_Item], Iterable[_Result]], items: Iterable[_Item], most: int) -> Iterator[_Result]:
    """Yields all that `call` yields for each item, with up to `most` calls under way at once, in any order.

    After an error no further call starts, but the results of those under way are yielded before it is raised: they
    have been paid for. An interrupt waits for nothing.
    """
    if most <= 1:
        yield from (result for item in items for result in call(item))
        return
    errors: list[Exception] = []

    def attempt(item: _Item) -> list[_Result]:
        try:
            return [] if errors else list(call(item))
        except Exception as error:
            errors.append(error)
            return []

    with ThreadPool(most) as threads:
        for results in threads.imap_unordered(attempt, items):
            yield from results
    if errors:
        raise errors[0]
