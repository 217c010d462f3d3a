import json
import tarfile
from pathlib import Path

import pytest

from tests.stored.formats import formats


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    """The files of all archives, as they were stored. No test may change them."""
    folder = tmp_path_factory.mktemp("stored")
    for path in Path(__file__).parent.glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def archived_formats(old):
    return formats(old.rglob("*"))


@pytest.fixture(scope="session")
def noted(old):
    """The commands that made those files, and what that version of tellmore made of them."""
    return {key: value for path in old.glob("noted-*.json") for key, value in json.loads(path.read_bytes()).items()}
