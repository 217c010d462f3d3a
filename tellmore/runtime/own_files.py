"""Keeps a command from replacing a file that it did not write."""

from pathlib import Path

from tellmore.runtime.errors import InputError

_HEAD = 1 << 16


def check_own(path: Path, mark: str) -> None:
    """Refuses a file that does not have `mark` near its start."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, where a file was to be written")
    if path.exists():
        with path.open("rb") as file:
            if mark.encode() not in file.read(_HEAD):
                raise InputError(f"{path} was not written by this command, so it is not replaced. Choose another name")
