import json
import shutil
from dataclasses import replace

import pytest
import torch
from filelock import FileLock
from transformers import AutoModelForImageTextToText, AutoProcessor

from modeling_relation_transformer.training_record import find_training_record
from tellmore import InputError
from tellmore.decoding import generate_texts, load_model, plan_runs
from tellmore.features import require_inputs
from tellmore.records import Text, read_examples, write_examples
from tellmore.training.data import training_text
from tellmore.training.loop import Loop
from tests.training.runs import weights

RECIPE = "relation-transformer-tiny"
EPOCH = {"epoch": 1, "loss": 1.0, "scores": {"cider": 0.5}}
POSITION = json.dumps({"format": 1, "step": 4, "loss_sum": 0.0, "tokens": 0, "history": [EPOCH]})


def test_the_best_checkpoint_is_that_of_the_best_generated_texts(trained):
    summary = json.loads((trained.checkpoint.parent / "training.json").read_text())
    scores = [epoch["scores"]["cider"] for epoch in summary["history"]]
    assert scores[summary["best_epoch"] - 1] == max(scores) == trained.best.scores["cider"]
    assert trained.history[-1].loss < trained.history[0].loss / 2


def test_weights_that_are_saved_over_the_best_do_not_inherit_its_scores(begun, tmp_path):
    best = shutil.copytree(begun, tmp_path / "run") / "best"
    model = AutoModelForImageTextToText.from_pretrained(begun / "best")
    for change, has_record in ((0, True), (1, False)):
        model.lm_head.bias.data += change
        model.save_pretrained(best)
        assert bool(find_training_record(AutoModelForImageTextToText.from_pretrained(best))) is has_record


def test_a_worse_epoch_goes_to_last_and_leaves_best_alone(fit, tmp_path, monkeypatch):
    first = fit(tmp_path / "one", "schedule=noam", "epochs=1")
    scores = iter([0.9, 0.1])
    monkeypatch.setattr("tellmore.training.loop.Validation.__call__", lambda _: {"cider": next(scores), "bleu_4": 0})
    run = fit(tmp_path / "two", "schedule=noam")
    best, last = (AutoModelForImageTextToText.from_pretrained(tmp_path / "two" / name) for name in ("best", "last"))
    assert run.best.epoch == 1
    assert torch.equal(
        best.lm_head.weight, AutoModelForImageTextToText.from_pretrained(first.checkpoint).lm_head.weight
    )
    assert not torch.equal(best.lm_head.weight, last.lm_head.weight)


@pytest.mark.parametrize("name", ["", "mistyped"])
def test_resuming_without_a_checkpoint_is_an_error(cli, few, tmp_path, name):
    done = cli("train", "--recipe", RECIPE, "--data", few, "--out", tmp_path / name, "--resume")
    assert (done.returncode, (tmp_path / "mistyped").exists()) == (2, False)
    assert "no checkpoint to resume from" in done.stderr


def test_an_out_that_is_a_file_is_not_blamed_on_the_disk(fit, few):
    with pytest.raises(InputError, match=r"cannot be written \([^)]*\)$"):
        fit(few)


def test_a_model_too_large_for_the_memory_is_an_input_error(fit, tmp_path):
    with pytest.raises(InputError, match=r"out of memory.*accumulation_steps"):
        fit(tmp_path, f"model.hidden_size={2**48}")


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("USE_DEEPSPEED", "true", "without DeepSpeed"),
        ("GRADIENT_ACCUMULATION_STEPS", "2", "set the recipe's accumulation_steps"),
        ("MIXED_PRECISION", "fp8", "fp8 cannot be used"),
    ],
)
def test_a_launchers_setting_that_cannot_be_honoured_is_refused(fit, tmp_path, monkeypatch, variable, value, message):
    monkeypatch.setenv(f"ACCELERATE_{variable}", value)
    with pytest.raises(InputError, match=message):
        fit(tmp_path, "mixed_precision=auto")


def test_a_folder_of_another_run_is_left_as_it_is(fit, few, tmp_path):
    fit(tmp_path)
    before = (tmp_path / "training.json").read_text(), weights(tmp_path)["lm_head.bias"].tolist()
    with pytest.raises(InputError, match="other values of seed"):
        fit(tmp_path, "seed=1")
    with pytest.raises(InputError, match=r"the checkpoint to start from.*another --out$"):
        fit(tmp_path, f"start_from={tmp_path}")
    with pytest.raises(InputError, match="trained on other data"):
        fit(tmp_path, data=read_examples(few)[1:])
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="another training run"):
        fit(tmp_path)
    assert ((tmp_path / "training.json").read_text(), weights(tmp_path)["lm_head.bias"].tolist()) == before


def test_a_loss_that_is_not_finite_stops_the_run(fit, tmp_path):
    with pytest.raises(InputError, match=r"the loss is (nan|inf) at step"):
        fit(tmp_path, "learning_rate=1e30")


def test_data_without_splits_or_boxes_trains_on_a_grid_and_skips_a_bad_image(cli, few, small, tmp_path):
    (tmp_path / "bad.png").write_text("not a picture")
    examples = [replace(one, split=None, objects=None) for one in read_examples(few)[:7]]
    write_examples(tmp_path / "data.jsonl", [replace(examples[0], image=tmp_path / "bad.png"), *examples[1:]])
    done = cli("train", "--recipe", RECIPE, "--data", tmp_path / "data.jsonl", "--out", tmp_path / "run", *small)
    assert done.returncode == 0
    assert "data.jsonl, line 1" in done.stderr
    assert "no splits, so it is split with the seed 0" in done.stderr
    assert not AutoProcessor.from_pretrained(tmp_path / "run" / "best").region_settings.given_boxes


def test_a_run_that_drew_no_splits_goes_on_without_them(fit, few, tmp_path, monkeypatch):
    examples = [replace(one, split=None) for one in read_examples(few)]
    with monkeypatch.context() as earlier:
        earlier.setattr("tellmore.training.run_folder.RunFolder.trained_without_splits", lambda _: True)
        first = fit(tmp_path, data=examples)
    assert fit(tmp_path, data=examples, resume=True) == first
    about = json.loads((first.checkpoint / "training.json").read_text())["dataset"]
    assert (about["train_images"], about["validation_images"], about["synthetic"]) == (16, 2, True)


def test_sentences_without_a_stop_get_one_for_training():
    assert training_text(Text.of(["a bed", "", 'it says "hi."', "why?"])) == 'a bed. it says "hi." why?'


@pytest.mark.parametrize(("removed", "kept"), [("last", "best"), ("best", "last")])
def test_a_run_that_lost_a_checkpoint_does_not_start_again(fit, tmp_path, removed, kept):
    fit(tmp_path)
    shutil.rmtree(tmp_path / removed)
    with pytest.raises(InputError, match=f"holds only {kept}/"):
        fit(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("last/optimizer.bin", "", "cannot load this checkpoint"),
        ("training.json", "{}", "did not make"),
        ("training.json", '{"format": 1, "recipe": [], "history": 3}', "did not make"),
        ("training.json", '{"format": 2}', "format 2, and this version of tellmore reads 1"),
        ("last/position.json", "[]", "not a training state"),
        ("last/position.json", '{"format": 1}', "not a training state"),
        ("last/position.json", POSITION.replace('"step": 4', '"step": null'), "not a training state"),
        ("last/position.json", POSITION.replace('"format": 1', '"format": 2'), "not a training state"),
        ("last/position.json", POSITION.replace("cider", "other"), "not a training state"),
    ],
)
def test_a_damaged_or_foreign_file_is_an_input_error(fit, begun, tmp_path, name, content, message):
    shutil.copytree(begun, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        fit(tmp_path, "learning_rate=0.02")


def test_fewer_epochs_than_a_folder_has_are_refused(fit, tmp_path):
    fit(tmp_path, "schedule=constant")
    with pytest.raises(InputError, match="a run of 2 epochs, more than the recipe's 1"):
        fit(tmp_path, "schedule=constant", "epochs=1")


def test_a_cosine_schedule_is_not_extended_but_started_from(fit, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert fit("~/first", "schedule=cosine").checkpoint == tmp_path / "first" / "best"
    with pytest.raises(InputError, match=r"computed for 2 epochs.*start_from=\S+/first$"):
        fit("~/first", "schedule=cosine", "epochs=3")
    assert len(fit("~/second", "schedule=cosine", "start_from=~/first").history) == 3


def test_best_has_the_moving_average_and_last_the_weights_themselves(fit, tmp_path, monkeypatch):
    seen, step = [], Loop._step

    def noted(loop, images, state):
        seen.append(loop.model.lm_head.weight.detach().clone())
        step(loop, images, state)

    monkeypatch.setattr(Loop, "_step", noted)
    fit(tmp_path, "epochs=1", "ema_decay=0.3")
    average, *later = *seen, weights(tmp_path)["lm_head.weight"]
    for decay, weight in zip((2 / 11, 3 / 12, 0.3, 0.3), later, strict=True):
        average = decay * average + (1 - decay) * weight
    torch.testing.assert_close(weights(tmp_path, "best")["lm_head.weight"], average)


@pytest.mark.parametrize("suppressed", [False, True])
def test_a_checkpoint_can_be_kept_from_writing_unk(fit, few, tmp_path, suppressed):
    run = fit(tmp_path, "min_word_count=20", "learning_rate=0.02", f"suppress_unknown={suppressed}")
    pictures = require_inputs(read_examples(few))[0]
    texts = generate_texts(load_model(run.checkpoint), pictures, plan_runs(["g", "b2", "n95"], [0]), tmp_path / "work")
    assert any("UNK" in one.text.string for one in texts) is not suppressed
