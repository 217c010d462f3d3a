import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")


@pytest.fixture(scope="session")
def real_data():
    """Finds a path in the public data sets, which are not part of the project, or skips the test."""
    root = Path(os.environ.get("TELLMORE_TEST_DATA", ROOT.parent / "shared" / "data"))

    def find(name):
        if not (root / name).exists():
            pytest.skip(f"the public data is absent: set TELLMORE_TEST_DATA to a folder that holds {name}")
        return root / name

    return find


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs `tellmore ARGUMENTS` in this process, and returns its status and output."""
    from tellmore.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tellmore", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run
