import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file
from transformers import AutoModelForImageTextToText, AutoProcessor

from tellmore import InputError
from tellmore.records import Text, read_examples, write_examples
from tellmore.training import train
from tellmore.training.data import training_text
from tellmore.training.loop import Loop

RECIPE = "relation-transformer-tiny"
QUICK = ["epochs=2", "batch_size=4", "model.hidden_size=16", "model.intermediate_size=16", "model.max_text_length=12"]


@pytest.fixture(scope="module")
def few(rooms, tmp_path_factory):
    """Thirteen training images, so that the last batch has one, and five for validation."""
    examples, path = read_examples(rooms), tmp_path_factory.mktemp("few") / "examples.jsonl"
    write_examples(path, examples[:13] + [one for one in examples if one.split == "validation"][:5])
    return path


def weights(run):
    return load_file(run / "last" / "model.safetensors")


def test_the_best_checkpoint_is_that_of_the_best_generated_texts(trained):
    summary = json.loads((trained.checkpoint.parent / "training.json").read_text())
    scores = [epoch["scores"]["cider"] for epoch in summary["history"]]
    assert scores[summary["best_epoch"] - 1] == max(scores) == trained.best.scores["cider"]
    assert trained.history[-1].loss < trained.history[0].loss / 2


def test_a_worse_epoch_goes_to_last_and_leaves_best_alone(few, tmp_path, monkeypatch):
    first = train(RECIPE, few, tmp_path / "one", overrides=[*QUICK, "schedule=noam", "epochs=1"])
    scores = iter([0.9, 0.1])
    monkeypatch.setattr(
        "tellmore.training.validation.Validation.__call__", lambda _: {"cider": next(scores), "bleu_4": 0}
    )
    run = train(RECIPE, few, tmp_path / "two", overrides=[*QUICK, "schedule=noam"])
    best, last = (AutoModelForImageTextToText.from_pretrained(tmp_path / "two" / name) for name in ("best", "last"))
    assert run.best.epoch == 1
    assert torch.equal(
        best.lm_head.weight, AutoModelForImageTextToText.from_pretrained(first.checkpoint).lm_head.weight
    )
    assert not torch.equal(best.lm_head.weight, last.lm_head.weight)


def test_a_run_that_is_interrupted_mid_epoch_resumes_to_the_same_weights(few, tmp_path, monkeypatch):
    overrides = [*QUICK, "save_every=2", "model.dropout=0.2"]
    whole, steps, step = train(RECIPE, few, tmp_path / "whole", overrides=overrides), [], Loop._step

    def interrupted(loop, images, position):
        steps.append(position.step)
        if steps == list(range(8)):
            raise KeyboardInterrupt
        step(loop, images, position)

    monkeypatch.setattr(Loop, "_step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(RECIPE, few, tmp_path / "broken", overrides=overrides)
    (tmp_path / "broken" / "last").rename(tmp_path / "broken" / ".last.old")  # as if killed while saving
    assert train(RECIPE, few, tmp_path / "broken", overrides=overrides, resume=True).history == whole.history
    assert steps[8:] == [6, 7]
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_mixed_precision_changes_the_arithmetic_but_keeps_fp32_weights(few, tmp_path):
    plain, mixed = (
        train(RECIPE, few, tmp_path / kind, overrides=[*QUICK, f"mixed_precision={kind}"]) for kind in ("no", "bf16")
    )
    assert 0 < abs(plain.history[0].loss - mixed.history[0].loss) < 0.05
    assert {value.dtype for value in weights(tmp_path / "bf16").values()} == {torch.float32}


def test_two_processes_under_accelerate_launch_give_the_weights_of_one(few, tmp_path):
    # Without the larger epsilon, Adam blows the rounding noise in a gradient of zero up to a whole step.
    overrides = [*QUICK, "model.feature_dropout=0", "mixed_precision=no", "adam_epsilon=1e-4"]
    alone = train(RECIPE, few, tmp_path / "one", overrides=overrides, device="cpu")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes=2",
        f"--main_process_port={port}",
    ]
    job = [
        Path(__file__).parents[2] / "train.py",
        "--recipe",
        RECIPE,
        "--data",
        few,
        "--out",
        tmp_path / "two",
        "--device",
        "cpu",
    ]
    environment = os.environ | {
        "ACCELERATE_USE_CPU": "true",
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
    }
    done = subprocess.run([*launch, *job, *overrides], env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert "processes: 2" in done.stderr
    assert done.stdout.count("validation CIDEr") == 1
    history = json.loads((tmp_path / "two" / "training.json").read_text())["history"]
    assert [epoch["loss"] for epoch in history] == pytest.approx([epoch.loss for epoch in alone.history], abs=1e-4)
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), rtol=0, atol=1e-4)


def test_resuming_without_a_checkpoint_is_an_error(cli, few, tmp_path):
    done = cli("train", "--recipe", RECIPE, "--data", few, "--out", tmp_path, "--resume")
    assert done.returncode == 2
    assert "no checkpoint to resume from" in done.stderr


def test_a_folder_of_another_run_is_left_as_it_is(few, rooms, tmp_path):
    train(RECIPE, few, tmp_path, overrides=QUICK)
    before = (tmp_path / "training.json").read_text(), weights(tmp_path)["lm_head.bias"].tolist()
    with pytest.raises(InputError, match="other values of seed"):
        train(RECIPE, few, tmp_path, overrides=[*QUICK, "seed=1"])
    with pytest.raises(InputError, match="trained on other data"):
        train(RECIPE, rooms, tmp_path, overrides=QUICK)
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="another training run"):
        train(RECIPE, few, tmp_path, overrides=QUICK)
    assert ((tmp_path / "training.json").read_text(), weights(tmp_path)["lm_head.bias"].tolist()) == before


def test_a_loss_that_is_not_finite_stops_the_run(few, tmp_path):
    with pytest.raises(InputError, match=r"the loss is (nan|inf) at step"):
        train(RECIPE, few, tmp_path, overrides=[*QUICK, "learning_rate=1e30"])


def test_data_without_splits_or_boxes_trains_on_a_grid_and_skips_a_bad_image(cli, few, tmp_path):
    (tmp_path / "bad.png").write_text("not a picture")
    examples = [replace(one, split=None, objects=None) for one in read_examples(few)[:7]]
    write_examples(tmp_path / "data.jsonl", [replace(examples[0], image=tmp_path / "bad.png"), *examples[1:]])
    done = cli("train", "--recipe", RECIPE, "--data", tmp_path / "data.jsonl", "--out", tmp_path / "run", *QUICK)
    assert done.returncode == 0
    assert "data.jsonl, line 1" in done.stderr
    assert "no splits, so it is split with the seed 0" in done.stderr
    assert not AutoProcessor.from_pretrained(tmp_path / "run" / "best").region_settings.given_boxes


def test_a_run_that_drew_no_splits_goes_on_without_them(few, tmp_path, monkeypatch):
    examples = [replace(one, split=None) for one in read_examples(few)]
    with monkeypatch.context() as earlier:
        earlier.setattr("tellmore.training.run_folder.RunFolder.held_out_no_test", lambda _: True)
        first = train(RECIPE, examples, tmp_path, overrides=QUICK)
    assert train(RECIPE, examples, tmp_path, overrides=QUICK, resume=True) == first
    about = json.loads((first.checkpoint / "training.json").read_text())["dataset"]
    assert (about["train_images"], about["validation_images"], about["synthetic"]) == (16, 2, True)


def test_sentences_without_a_stop_get_one_for_training():
    assert training_text(Text.of(["a bed", "", 'it says "hi."', "why?"])) == 'a bed. it says "hi." why?'


@pytest.mark.parametrize(("removed", "kept"), [("last", "best"), ("best", "last")])
def test_a_run_that_lost_a_checkpoint_does_not_start_again(few, tmp_path, removed, kept):
    train(RECIPE, few, tmp_path, overrides=QUICK)
    shutil.rmtree(tmp_path / removed)
    with pytest.raises(InputError, match=f"holds only {kept}/"):
        train(RECIPE, few, tmp_path, overrides=QUICK)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("last/optimizer.bin", "", "cannot load this checkpoint"), ("training.json", "{}", "did not make")],
)
def test_a_damaged_or_foreign_file_is_an_input_error(few, tmp_path, name, content, message):
    train(RECIPE, few, tmp_path, overrides=QUICK)
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        train(RECIPE, few, tmp_path, overrides=QUICK)
