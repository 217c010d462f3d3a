import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tellmore.training import train
from tests.training.runs import assert_same_weights, summary


@pytest.fixture(scope="module")
def launch(few, small, begun, tiny_encoders, chat, tmp_path_factory):
    """Starting Python twice takes most of the time, so one `accelerate launch` does all the runs, as a script may."""
    # Without the larger epsilon, Adam blows the rounding noise in a gradient of zero up to a whole step.
    folder, steady = tmp_path_factory.mktemp("launch"), ["adam_epsilon=1e-4", "mixed_precision=no"]
    relation = ["relation-transformer-tiny", *small, *steady, "model.feature_dropout=0", "ema_decay=0.5"]
    steady += ["epochs=1", "batch_size=6", "warmup_steps=1", "learning_rate=0.002"]
    encoders = [f"encoders.{key}={value}" for key, value in tiny_encoders.items()]
    regions = [one for one in small if one.startswith("regions")]
    tuned = ["chat-lora-tiny", *steady, f"start_from={chat}", "model.max_text_length=4", "train_images=7"]
    recipes = {
        "relation": relation,
        "lstm": ["resnet-lstm-tiny", *steady, *encoders, "model.dropout=0", "model.max_text_length=9"],
        "oscar": ["oscar-tiny", *steady, *regions, f"model.bert={tiny_encoders['context_encoder']}", "model.layers=1"],
        "critical": ["self-critical", *steady, f"start_from={begun}"],
        "lora": tuned,
        "sharded": [*tuned, "model.full=true"],
        "full-sharded": [*(part.replace("epochs=1", "epochs=2") for part in tuned), "model.full=true"],
        "full": relation,
        "nan": [*relation, "learning_rate=1e30"],
    }
    jobs = [
        [
            "--data",
            str(few),
            "--out",
            str(folder / name),
            "--device",
            "cpu",
            "--recipe",
            *recipe,
            "accumulation_steps=2",
            *["model.fsdp=true"] * ("sharded" in name),
        ]
        for name, recipe in recipes.items()
    ]
    jobs.append(jobs[list(recipes).index("full-sharded")])  # its disk is full only the first time
    (folder / "jobs.json").write_text(json.dumps(jobs))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]
    command += [f"--main_process_port={port}", Path(__file__).with_name("launched.py"), folder / "jobs.json"]
    loopback = "lo" if sys.platform == "linux" else "lo0"
    environment = os.environ | {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": loopback}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(folder=folder, recipes=recipes, stdout=done.stdout, stderr=done.stderr)


def assert_as_alone(launch, name, few, out):
    recipe, *overrides = launch.recipes[name]
    train(recipe, few, out, overrides=overrides, device="cpu")
    assert_same_weights(launch.folder / name, out, 1e-4)
    for two, one in zip(summary(launch.folder / name)["history"], summary(out)["history"], strict=True):
        assert two.pop("scores") == pytest.approx(one.pop("scores"))
        assert two == pytest.approx(one, abs=1e-4)


@pytest.mark.parametrize("name", ["relation", "lstm", "oscar", "critical", "lora", "sharded", "full-sharded"])
def test_two_processes_that_accumulate_give_the_weights_and_scores_of_one(launch, few, tmp_path, name):
    assert_as_alone(launch, name, few, tmp_path)


def test_there_are_two_processes_and_one_of_them_speaks(launch):
    assert launch.stderr.count("processes: 2") == len(launch.recipes) + 1
    assert launch.stdout.count("validation CIDEr") == 7


def test_a_full_disk_under_one_process_or_a_nan_stops_both(launch):
    for rank in range(2):
        assert json.loads((launch.folder / f"statuses-{rank}.json").read_text()) == [0, 0, 0, 0, 0, 0, 2, 2, 2, 0]
    assert "last cannot be written (No space left on device)" in launch.stderr
    assert "so training stopped" in launch.stderr


def test_one_process_finishes_what_two_began(launch, few, tmp_path):
    recipe, *overrides = launch.recipes["full"]
    train(recipe, few, launch.folder / "full", overrides=overrides, device="cpu", resume=True)
    assert_as_alone(launch, "full", few, tmp_path)
