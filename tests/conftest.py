import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
os.environ.setdefault("TELLMORE_CACHE", str(ROOT / ".pytest_cache" / "tellmore"))  # not the user's own
_NO_SERVER = socket.socket()  # bound but not listening, so that no test can download a data set by accident
_NO_SERVER.bind(("127.0.0.1", 0))
os.environ["TELLMORE_DATA_MIRROR"] = f"http://127.0.0.1:{_NO_SERVER.getsockname()[1]}"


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


@pytest.fixture(scope="session")
def rooms(tmp_path_factory):
    """The examples file of a small synthetic sample."""
    from tellmore.sample import write_sample

    return write_sample(tmp_path_factory.mktemp("rooms"), {"train": 160, "validation": 9, "test": 24})


@pytest.fixture(scope="session")
def trained(rooms, tmp_path_factory):
    """A tiny relation transformer, trained on those rooms."""
    from tellmore.training import train

    return train("relation-transformer-tiny", rooms, tmp_path_factory.mktemp("run"), overrides=["epochs=10"])


@pytest.fixture
def jsonl(tmp_path):
    """Writes rows to a JSON Lines file."""

    def write(rows, name="rows.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return tmp_path / name

    return write
