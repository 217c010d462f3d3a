import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from filelock import FileLock

from tellmore.runtime.devices import find_device
from tellmore.runtime.pretrained import remembered_revisions, revision
from tellmore.runtime.processes import (
    claim_each,
    is_first_process,
    local_number,
    process_count,
    share_out,
    training_alone,
)


@pytest.fixture
def second_of_three(monkeypatch):
    for name, value in {"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "3"}.items():
        monkeypatch.setenv(name, value)


@pytest.mark.usefixtures("second_of_three")
def test_a_process_begins_with_its_own_share_and_takes_over_from_those_that_never_came(tmp_path):
    shares = []
    share_out(list(range(7)), shares.append, tmp_path)
    assert shares == [[1, 4], [2, 5], [0, 3, 6]]


def test_work_that_is_held_elsewhere_is_waited_for_last_or_left(tmp_path):
    locks, seen, elsewhere = [tmp_path / "a", tmp_path / "b"], [], FileLock(tmp_path / "a")

    def work(lock):
        seen.append(lock.name)
        if len(seen) == 2:
            other.submit(lambda: (time.sleep(0.1), seen.append("released"), elsewhere.release()))

    with ThreadPoolExecutor(1) as other:
        other.submit(elsewhere.acquire).result()
        claim_each(locks, work, wait=False)
        claim_each(locks, work)
    assert seen == ["b", "b", "released", "a"]


@pytest.mark.usefixtures("second_of_three")
def test_a_process_that_trains_alone_keeps_its_number_and_its_device():
    with training_alone():
        assert not {"WORLD_SIZE", "LOCAL_RANK"} & set(os.environ)
        assert (process_count(), local_number(), is_first_process()) == (3, 1, False)
    assert os.environ["WORLD_SIZE"] == "3"


@pytest.mark.usefixtures("second_of_three")
@pytest.mark.parametrize(("gpus", "only_cpu", "device"), [(2, "", "cuda:1"), (1, "", "cuda:0"), (2, "true", "cpu")])
def test_each_process_takes_the_next_gpu(monkeypatch, gpus, only_cpu, device):
    made_current = []
    monkeypatch.setenv("ACCELERATE_USE_CPU", only_cpu)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.accelerator, "set_device_index", made_current.append)
    assert str(find_device()) == device
    assert made_current == ([] if only_cpu else [gpus - 1])


def test_a_job_asks_the_hub_once_for_a_revision_and_the_next_job_asks_again(monkeypatch):
    commits = iter("abc")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: f"snapshots/{next(commits)}/config.json")
    job = remembered_revisions()(lambda: [revision("some/model"), revision("some/model")])
    assert (job(), job()) == (["a", "a"], ["b", "b"])
