"""The error for everything that the user can put right."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the file, the row and the cause; commands print it and exit with 2."""


def some_of(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message: `'a', 'b' and 3 more`."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
