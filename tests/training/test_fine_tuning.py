import json
import shutil
from dataclasses import replace

import pytest
import torch
from transformers import BertConfig

from tellmore import InputError
from tellmore.decoding import load_model
from tellmore.records import Text, read_examples
from tellmore.study import cache_features
from tellmore.training import train
from tests.hub.conftest import hub  # noqa: F401
from tests.training.runs import assert_same_weights, summary, weights


@pytest.fixture
def tune(few, tmp_path):
    """Fine-tunes by a recipe that says nothing of the model."""
    (recipe := tmp_path / "tune.yaml").write_text("{epochs: 1, schedule: constant, warmup_steps: 0, batch_size: 7}")

    def run(start, *overrides, data=few, out="run"):
        overrides = [f"start_from={start}", "mixed_precision=no", "learning_rate=1e-4", *overrides]
        return train(recipe, data, tmp_path / out, overrides=overrides, device="cpu")

    return run


def test_every_family_goes_on_from_its_weights_with_its_own_processor(start, tune, tmp_path):
    run = tune(start, "model.dropout=0.25")
    before, after = weights(start, ""), weights(tmp_path / "run")
    assert 0 < max((before[name] - after[name]).abs().max() for name in before) < 3e-4  # two steps of Adam
    assert [epoch.epoch for epoch in run.history] == [0, 1]
    old, new = (load_model(folder, device="cpu") for folder in (start, run.checkpoint))
    assert old.writer.record() == new.writer.record()
    assert old.writer.tokenizer.get_vocab() == new.writer.tokenizer.get_vocab()
    config = new.writer.model.config
    assert (config.hidden_dropout_prob if config.model_type == "oscar" else config.dropout) == 0.25
    assert summary(tmp_path / "run")["recipe"]["model"] == {"type": config.model_type, "dropout": 0.25}


def test_the_parts_of_a_batch_give_the_weights_of_the_whole_batch(start, tune, tmp_path):
    family = json.loads((start / "config.json").read_text())["model_type"]
    if family == "oscar":  # its masks are random, as dropout is
        config = json.loads((start / "config.json").read_text()) | {"objective": "next_token"}
        (start / "config.json").write_text(json.dumps(config))
    steady = ["model.dropout=0", "adam_epsilon=1e-3", "learning_rate=0.01"]
    steady += ["model.feature_dropout=0"] * (family == "relation_transformer")
    whole, parts = (tune(start, *steady, f"accumulation_steps={count}", out=str(count)) for count in (1, 3))
    assert parts.history[1].loss == pytest.approx(whole.history[1].loss, rel=1e-5)
    assert_same_weights(tmp_path / "1", tmp_path / "3", 1e-4)


def test_the_start_is_scored_first_and_stays_the_best_if_training_harms_it(begun, tune, tmp_path):
    run = tune(begun, "learning_rate=3")
    scores = summary(begun)["history"][summary(begun)["best_epoch"] - 1]["scores"]
    assert (run.best.epoch, run.best.loss, run.best.scores) == (0, None, scores)
    torch.testing.assert_close(weights(tmp_path / "run", "best"), weights(begun, "best"), rtol=0, atol=0)


def test_the_log_tells_what_is_kept_and_how_many_words_are_unknown(cli, begun, few, jsonl, tmp_path):
    rows = [{"image": str(one.image), "split": one.split, "references": ["a red fox."]} for one in read_examples(few)]
    options = ["--recipe", "relation-transformer-small", "--data", jsonl(rows), "--out", tmp_path / "run"]
    done = cli("train", *options, f"start_from={begun}", "epochs=1")
    assert "13 of the 52 words in the training texts (25.0%) are unknown" in done.stderr
    assert "model.hidden_size" in done.stderr and "regions, so the recipe's are not used" in done.stderr
    assert "Before training: validation CIDEr" in done.stderr


def test_a_run_knows_its_start_by_content(begun, tune, tmp_path):
    first = tune(begun)
    assert tune(shutil.copytree(begun / "best", tmp_path / "moved")) == first
    with pytest.raises(InputError, match="started from another model"):
        tune(shutil.copytree(first.checkpoint.parent / "last", tmp_path / "other"))


def test_images_that_the_start_held_out_stay_out_and_new_ones_are_used(fit, tune, rooms, tmp_path):
    def held(run, split):
        return set(json.loads((run.checkpoint / "splits.json").read_text())["splits"][split])

    examples = [replace(one, split=None, references=(Text("a dog."),)) for one in read_examples(rooms)[:30]]
    first = fit(tmp_path / "first", "epochs=1", data=examples[:20])
    renamed = [replace(one, id=f"new-{one.id}") for one in examples]
    second = tune(first.checkpoint, data=renamed)
    assert held(first, "test") and {f"new-{one}" for one in held(first, "test")} <= held(second, "test")
    assert len(held(second, "train")) > len(held(first, "train"))


def test_features_are_cached_as_the_start_needs_them(begun, few):
    found = cache_features(few, recipe="self-critical", overrides=[f"start_from={begun}"], limit=1)
    assert json.loads((found.folder / "settings.json").read_text())["settings"]["size"] == 64


def test_a_start_that_does_not_fit_is_refused(begun, tune, few, tmp_path):
    with pytest.raises(InputError, match=r"model\.type is relation_transformer, but that of the recipe .* is oscar"):
        train("oscar-tiny", few, tmp_path / "run", overrides=[f"start_from={begun}"])
    with pytest.raises(InputError, match="no such folder"):
        tune(tmp_path / "absent")
    BertConfig().save_pretrained(tmp_path / "bert")
    with pytest.raises(InputError, match="a bert model is not one of tellmore's"):
        tune(tmp_path / "bert")
    path = shutil.copytree(begun / "best", tmp_path / "external") / "processor_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"regions": "external"}))
    with pytest.raises(InputError, match="another extractor"):
        tune(path.parent)
    with pytest.raises(InputError, match="holds a model"):
        tune(begun, out="external")


def test_a_run_is_pushed_to_the_hub_and_another_starts_from_there(cli, hub, few, small, tune, tmp_path):  # noqa: F811
    options = ["--recipe", "relation-transformer-tiny", "--data", few, "--out", tmp_path / "first", *small]
    done = cli("train", *options, "--device", "cpu", "--push-to-hub", "you/rooms", "--private")
    assert done.stdout.splitlines()[-1:] == [f"{hub.url}/you/rooms"], done.stderr
    assert hub.repos["model", "you/rooms"].private
    assert hub.files("you/rooms")["model.safetensors"] == (tmp_path / "first/best/model.safetensors").read_bytes()
    run = tune("you/rooms")
    assert run.history[0].scores == summary(tmp_path / "first")["history"][0]["scores"]
    assert not any("auto_map" in path.read_text() for path in run.checkpoint.glob("*.json"))


@pytest.mark.parametrize(
    ("repo", "token", "message"),
    [
        ("a/b/c", None, "not a repository's name"),
        ("you/new", "wrong", "refused the token"),
        ("you/open", None, "public"),
    ],
)
def test_an_upload_that_must_fail_does_so_before_training(cli, hub, few, tmp_path, monkeypatch, repo, token, message):  # noqa: F811
    hub.add("you/open", {})
    if token:
        monkeypatch.setenv("HF_TOKEN", token)
    options = ["--recipe", "relation-transformer-tiny", "--data", few, "--out", tmp_path / "run"]
    done = cli("train", *options, "--push-to-hub", repo, "--private")
    assert (done.returncode, message in done.stderr, (tmp_path / "run").exists()) == (2, True, False)
