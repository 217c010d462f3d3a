"""The error for everything that the user can put right, and the wording of its common causes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The error for bad input. The message names the file, the row and the cause; commands print it and exit with 2."""


def some_of(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message: `'a', 'b' and 3 more`."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turns a failed import into the command that installs the optional `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f'In a clone of tellmore, run: pip install ".[{extra}]"'
        if packages := _packages_of(extra):
            advice += f"\nWithout a clone, run: pip install {packages}"
        raise InputError(f"{purpose} needs {error.name}, which is not installed. {advice}") from error


def _packages_of(extra: str) -> str:
    """The extra's requirements, for pip. `tellmore[extra]` would fetch whatever an index has under our name."""
    from importlib.metadata import PackageNotFoundError, requires

    try:
        rows = [row.partition(";") for row in requires("tellmore") or ()]
    except PackageNotFoundError:  # run from a checkout that is not installed
        return ""
    return " ".join(f'"{package.strip()}"' for package, _, marker in rows if marker.strip(" '\"").endswith(extra))


def first_line(error: Exception) -> str:
    """The start of a library's message, to quote in one of ours."""
    return str(error).strip().partition("\n")[0][:300] or "Its files are damaged"


def missing_library(error: ImportError) -> str:
    """The message for a library that a model or a file needs, and that tellmore does not install."""
    cause = error
    while isinstance(cause.__cause__, ImportError):  # transformers wraps it in an error about its own class
        cause = cause.__cause__
    return f"a library is missing or cannot be imported: {' '.join(str(cause).split())[:500]}{whole_product()}"


def whole_product() -> str:
    """Where only tellmore-lite is installed, a sentence to add to a message about a missing library."""
    from importlib.metadata import distributions

    if not any(distributions(name="tellmore-lite")) or any(distributions(name="tellmore")):
        return ""
    return (
        ". This job needs all of tellmore, and only tellmore-lite is installed. In a clone of tellmore, run:\n"
        "pip uninstall --yes tellmore-lite && pip install ."
    )
