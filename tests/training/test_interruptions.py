import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
import torch
from safetensors import SafetensorError

from tellmore import InputError
from tellmore.training.objectives import CrossEntropy
from tellmore.training.optimization import Optimization
from tellmore.training.run_folder import RunFolder
from tests.training.runs import assert_same_weights, stop_before, summary, weights

# All that has a state: dropout, the average, and a save in the middle of an epoch.
STATEFUL = ["model.dropout=0.2", "ema_decay=0.9", "batch_size=7", "save_every=3"]
KILLED = """
import os, signal, sys, torch
from tellmore.training import train

def save(value, path, *arguments, **options):
    original(value, path, *arguments, **options)
    if os.path.exists(sys.argv[2] + "/best"):
        os.truncate(path, 100)
        os.kill(os.getpid(), signal.SIGKILL)

original, torch.save = torch.save, save
train("relation-transformer-tiny", sys.argv[1], sys.argv[2], overrides=sys.argv[3:], device="cpu")
"""


@pytest.fixture(scope="module")
def whole(fit, tmp_path_factory):
    return fit(tmp_path_factory.mktemp("whole"), *STATEFUL).checkpoint.parent


def assert_ends_as(whole, run):
    assert_same_weights(run, whole)
    assert summary(run) == summary(whole)
    assert not [path for path in run.rglob(".*") if path.name != ".lock"]


def state_of(run):
    """Two states are alike if they differ only in which files a hidden, unfinished folder has."""
    names = (re.sub(r"\.\w{8}\.tmp", ".tmp", path.relative_to(run).as_posix()) for path in run.rglob("*"))
    records = (run / name for name in ("training.json", "best/training.json", "last/position.json"))
    shown = frozenset(name for name in names if not re.match(r"\.[^/]+/", name))
    return shown, *(path.exists() and path.read_text() for path in records)


def test_a_run_that_dies_at_any_step_of_its_saving_resumes_to_the_same_weights(fit, whole, tmp_path, monkeypatch):
    # A copy of the folder just before a change is what a kill would leave. An exception would let the run tidy up.
    run, left, copying = tmp_path / "run", {}, []

    def copied_before(change):
        def changed(*arguments, **options):
            if not copying and run.exists() and (state := state_of(run)) not in left:
                copying.append(True)
                left[state] = shutil.copytree(run, tmp_path / str(len(left)))
                copying.clear()
            return change(*arguments, **options)

        return changed

    with monkeypatch.context() as patch:
        for name in ("mkdir", "rename", "replace", "unlink", "rmdir", "fsync"):
            patch.setattr(os, name, copied_before(getattr(os, name)))
        fit(run, *STATEFUL)
    listings = [names for names, *_ in left]
    for name in ("last", "best"):
        assert any(f".{name}.old" in names and name not in names for names in listings)
    for folder in left.values():
        fit(folder, *STATEFUL)
        assert_ends_as(whole, folder)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="this system has no SIGKILL")
def test_a_process_that_is_killed_while_it_saves_resumes_to_the_same_weights(fit, few, small, whole, tmp_path):
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    command = [sys.executable, "-c", KILLED, few, tmp_path, *small, *STATEFUL]
    done = subprocess.run(command, env=os.environ | threads, capture_output=True, text=True, timeout=600)
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert (tmp_path / ".last.tmp" / "optimizer.bin").stat().st_size == 100
    fit(tmp_path, *STATEFUL, resume=True)
    assert_ends_as(whole, tmp_path)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="this system does not name open files")  # noqa: PTH112
def test_every_file_is_on_the_disk_before_its_checkpoint_gets_its_name(fit, tmp_path, monkeypatch):
    flushed = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.add(os.path.realpath(f"/proc/self/fd/{descriptor}")))
    fit(tmp_path, "epochs=1")
    for name in ("best", "last"):
        assert {str(tmp_path / f".{name}.tmp" / path.name) for path in (tmp_path / name).iterdir()} < flushed


@pytest.mark.parametrize(
    ("writer", "error"),
    [
        ("torch.save", RuntimeError("unexpected pos 704 vs 598")),
        ("transformers.PreTrainedModel.save_pretrained", SafetensorError("No space left on device (os error 28)")),
        ("transformers.ProcessorMixin.save_pretrained", Exception("No space left on device (os error 28)")),
        ("os.fsync", OSError(errno.ENOSPC, "No space left on device")),
    ],
)
def test_a_full_disk_stops_the_run_and_leaves_the_last_checkpoint(fit, whole, tmp_path, monkeypatch, writer, error):
    def fail(*_, **__):
        raise error

    def fill_the_disk(folder, state):
        original(folder, state)
        patch.setattr(writer, fail)

    original = RunFolder.save_scores
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"last cannot be written .* disk full"):
        patch.setattr(RunFolder, "save_scores", fill_the_disk)
        fit(tmp_path, *STATEFUL)
    assert json.loads((tmp_path / "last" / "position.json").read_text())["step"] == 2
    assert not (tmp_path / ".last.tmp").exists()
    fit(tmp_path, *STATEFUL, resume=True)
    assert_ends_as(whole, tmp_path)


@pytest.mark.parametrize("spoiled", ["loss is nan", "gradient's norm is nan", "parameters are not finite"])
def test_a_number_that_is_not_finite_never_reaches_a_checkpoint(fit, whole, tmp_path, monkeypatch, spoiled):
    sums, take_step = CrossEntropy.sums, Optimization.step

    def bad_sums(objective, forward, images, step):
        loss, metric = sums(objective, forward, images, step)
        if step.number == 2 and "gradient" in spoiled:
            loss.register_hook(lambda gradient: gradient * torch.nan)
        return (loss + torch.nan if step.number == 2 and "loss" in spoiled else loss), metric

    def bad_step(optimization, step, rate):
        return take_step(optimization, step, torch.inf if step.number == 2 and "parameters" in spoiled else rate)

    with monkeypatch.context() as patch, pytest.raises(InputError, match=f"the {spoiled} (at|after) step 3.* intact"):
        patch.setattr(CrossEntropy, "sums", bad_sums)
        patch.setattr(Optimization, "step", bad_step)
        fit(tmp_path, *STATEFUL)
    fit(tmp_path, *STATEFUL, resume=True)
    assert_ends_as(whole, tmp_path)


def test_keys_that_shape_no_weights_may_change_on_the_way(fit, tmp_path, monkeypatch):
    steady = ["model.feature_dropout=0", "adam_epsilon=1e-4"]
    fit(tmp_path / "whole", *steady)
    stop_before(5, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "broken", *steady)
    fit(tmp_path / "broken", *steady, "save_every=1", "accumulation_steps=2", "patience=9", resume=True)
    assert_same_weights(tmp_path / "broken", tmp_path / "whole", 1e-4)


def test_a_folder_from_before_the_later_keys_resumes(fit, tmp_path, monkeypatch):
    fit(tmp_path / "whole")
    stop_before(5, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "old")
    later = {"start_from", "self_critical", "patience", "accumulation_steps", "ema_decay", "suppress_unknown", "reward"}
    later |= {"attention_dropout", "normalise_regions"}
    for path in (tmp_path / "old" / "training.json", tmp_path / "old" / "last" / "position.json"):
        saved = json.loads(path.read_text(), object_hook=lambda keys: {k: keys[k] for k in keys.keys() - later})
        path.write_text(json.dumps(saved))
    fit(tmp_path / "old", resume=True)
    assert_ends_as(tmp_path / "whole", tmp_path / "old")


def test_a_run_stops_early_and_stays_stopped_unless_it_gets_more_patience(fit, tmp_path, monkeypatch):
    scores = iter([0.2, 0.5, 0.4, 0.5, 0.1])
    monkeypatch.setattr("tellmore.training.loop.Validation.__call__", lambda _: {"cider": next(scores), "bleu_4": 0})
    options = ["epochs=9", "batch_size=13"]
    stopped, before = fit(tmp_path, *options, "patience=2"), weights(tmp_path)
    assert (len(stopped.history), stopped.best.epoch) == (4, 4)
    assert fit(tmp_path, *options, "patience=2") == stopped
    torch.testing.assert_close(weights(tmp_path), before, rtol=0, atol=0)
    assert len(fit(tmp_path, *options, "patience=3").history) == 5
