"""One launch of two real processes runs several commands, since starting them takes longer than their work."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from transformers import YolosConfig, YolosForObjectDetection, YolosImageProcessor

from tellmore.records import read_examples, read_predictions, write_examples
from tests.study.grids import write_corpus, write_grid

LAUNCH = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]


@pytest.fixture(scope="module")
def launch(rooms, trained, tiny_encoders, chat, tiny_owl, tmp_path_factory):
    folder = tmp_path_factory.mktemp("launch")
    examples = [replace(one, objects=None) for one in read_examples(rooms) if one.split == "test"][:21]
    write_examples(folder / "data.jsonl", examples)
    (folder / "texts.jsonl").write_text('{"id": "1", "text": "a cat", "references": ["a cat"]}\n')
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = YolosConfig(**sizes, image_size=[64, 64], patch_size=64, num_detection_tokens=2, id2label={0: "bed"})
    YolosForObjectDetection(config).save_pretrained(folder / "detector")
    YolosImageProcessor().save_pretrained(folder / "detector")

    data, judging = ["--data", folder / "data.jsonl"], ["--metrics", "bleu,cider", "--examples", 0]
    writing = [*data, "--model", trained.checkpoint, "--batch-size", 4, "--max-new-tokens", 12]
    cells = ["--recipe", write_grid(folder, tiny_encoders), "--data", write_corpus(folder / "corpus")]
    models = ["--judge", chat, "--detector", tiny_owl]
    commands = {
        "features": ["features", *data, "--recipe", "relation-transformer-tiny"],
        "generate": ["generate", *writing, "--decoders", "g,n50", "--out", folder / "generate"],
        "study": ["study", *writing, *judging, "--detector", folder / "detector", "--decoders", "b2", "--out", folder],
        "sample": ["study", *judging, "--decoders", "g", "--out", folder / "sample"],
        "grid": ["grid", *cells, "--device", "cpu", "--out", folder / "grid"],
        "verify": ["verify", folder / "generate/predictions.jsonl", *data, *models, "--out", folder / "verify"],
        "score": ["score", folder / "texts.jsonl", "--metrics", "rouge_l", "--json"],
        "broken": ["generate", *writing, "--decoders", "g", "--out", folder / "broken"],
    }
    (folder / "commands.json").write_text(json.dumps({name: list(map(str, one)) for name, one in commands.items()}))
    done = subprocess.run(
        [*LAUNCH, "--main_process_port=0", Path(__file__).with_name("launched.py"), folder],
        env=os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert (folder / "broken.stuck.1").exists(), done.stderr
    return SimpleNamespace(folder=folder, commands=commands, done=done)


@pytest.fixture
def alone(cli, launch, tmp_path, monkeypatch):
    """Runs a command of the launch in this one process, with an empty cache and as many threads."""
    monkeypatch.setattr("tellmore.features.cache.cache_root", lambda: tmp_path / "cache")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield lambda name, out: cli(*launch.commands[name][:-1], out)
    torch.set_num_threads(threads)


def work(launch, name):
    logs = (launch.folder / f"{name}.{rank}" for rank in (0, 1))
    return [log.read_text().split() if log.exists() else [] for log in logs]


@pytest.mark.parametrize(
    ("name", "count"),
    [("features.readable-images", 21), ("features.regions", 21), ("generate.texts", 42), ("study.detections", 21)],
)
def test_both_processes_work_and_nothing_is_done_twice(launch, name, count):
    first, second = work(launch, name)
    assert min(len(first), len(second)) > 0
    assert len(first) + len(second) == len({*first, *second}) == count


def test_21_examples_are_scored_once_and_as_one_process_scores_them(launch, alone, tmp_path):
    first, second = work(launch, "study.judged")
    assert (len(first), len(set(first)), second) == (21, 21, [])
    assert alone("study", tmp_path).returncode == 0
    for name in ("predictions.jsonl", "results.json"):
        assert (launch.folder / name).read_text() == (tmp_path / name).read_text()


def test_verify_shares_the_images_and_has_the_verdicts_of_one_process(launch, alone, tmp_path):
    first, second = work(launch, "verify.judge-answers")
    assert min(len(first), len(second)) > 0
    assert len(first) + len(second) == len({*first, *second}) == 21
    assert alone("verify", tmp_path).returncode == 0
    ours, theirs = (
        [json.loads(line)["faithfulness"] for line in (folder / "claims.jsonl").read_text().splitlines()]
        for folder in (launch.folder / "verify", tmp_path)
    )
    assert ours == pytest.approx(theirs, abs=1e-3)


def test_a_grid_has_the_results_of_one_process(launch, alone, tmp_path):
    assert alone("grid", tmp_path).returncode == 0
    assert (launch.folder / "grid/results.json").read_text() == (tmp_path / "results.json").read_text()


def test_only_the_first_process_prints_and_a_command_that_cannot_share_runs_once(launch):
    printed = ("21 images with", "predictions.jsonl", "Report: ", "Table 2", '"signatures"')
    assert [launch.done.stdout.count(text) for text in printed] == [1, 1, 3, 1, 1]
    assert launch.done.stderr.count("score cannot share its work") == 1
    assert not list(launch.folder.rglob("*.kept-*"))


def test_the_samples_model_is_trained_once_by_one_process(launch):
    assert len(json.loads((launch.folder / "sample/model/training.json").read_text())["history"]) == 1
    assert "processes: 2" not in launch.done.stderr
    assert len(read_predictions(launch.folder / "sample/predictions.jsonl")) == 2


def test_an_error_in_one_process_ends_both_and_one_process_then_finishes_the_job(launch, alone):
    assert launch.done.returncode != 0
    assert "error: the disk is full" in launch.done.stderr
    assert not (launch.folder / "broken/predictions.jsonl").exists()
    assert "Writing 13 texts; 8 were finished earlier" in alone("broken", launch.folder / "broken").stderr
    unbroken = [row for row in read_predictions(launch.folder / "generate/predictions.jsonl") if row.system == "g"]
    resumed = read_predictions(launch.folder / "broken/predictions.jsonl")
    assert [(row.id, row.text) for row in resumed] == [(row.id, row.text) for row in unbroken]
