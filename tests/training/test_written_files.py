"""The files of a run or a conversion: who may read them, and what happens when they do not fit on the disk."""

import os
import re
from contextlib import contextmanager

import pytest
import torch

from tellmore import InputError
from tellmore.training import convert, train
from tests.training.test_conversion import published_layout

resource = pytest.importorskip("resource", reason="this system has no umask and no limit on a file's size")


@contextmanager
def umask(mask):
    before = os.umask(mask)
    try:
        yield
    finally:
        os.umask(before)


@contextmanager
def largest_file(size):
    """Real writes fail half way, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def assert_follows(mask, folder):
    modes = {path: path.stat().st_mode & 0o777 for path in folder.rglob("*")}
    assert modes == {path: (0o777 if path.is_dir() else 0o666) & ~mask for path in modes}


@pytest.fixture
def published(tmp_path):
    torch.save(published_layout(), tmp_path / "model.pth")
    return tmp_path / "model.pth"


def test_every_file_of_a_run_follows_the_umask_and_so_does_its_plot(start, few, tmp_path):
    overrides = [f"start_from={start}", "self_critical=null", "epochs=1", "ema_decay=0.9"]
    with umask(0o002):
        train("self-critical", few, tmp_path / "run", overrides=overrides)
    assert all((tmp_path / "run" / name).is_file() for name in ("last/model.safetensors", "curves.png"))
    assert_follows(0o002, tmp_path / "run")


@pytest.mark.parametrize("mask", [0o022, 0o027, 0o077])
def test_a_converted_checkpoint_follows_the_umask(published, tmp_path, mask):
    with umask(mask):
        out = convert(published, tmp_path / "out")
    assert (out / "model.safetensors").is_file()
    assert_follows(mask, out)


@pytest.mark.parametrize("name", ["model.safetensors", "optimizer.bin"])
def test_a_file_that_does_not_fit_stops_the_run_and_names_its_checkpoint(fit, begun, tmp_path, name):
    size, last = (begun / "last" / name).stat().st_size, re.escape(str(tmp_path / "last"))
    with pytest.raises(InputError, match=f"^{last} cannot be written"), largest_file(size - 500):
        fit(tmp_path, "learning_rate=0.02")
    assert fit(tmp_path, "learning_rate=0.02").history == fit(begun, "learning_rate=0.02").history


def test_a_conversion_that_does_not_fit_names_its_folder_and_leaves_nothing(published, tmp_path):
    with pytest.raises(OSError, match=re.escape(str(tmp_path / "out"))), largest_file(3000):
        convert(published, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [published]
