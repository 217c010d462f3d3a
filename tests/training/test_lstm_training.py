import json
import random
import shutil
import string
from dataclasses import replace

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from tellmore import InputError
from tellmore.corpus import describe
from tellmore.decoding import PAPER_DECODERS, generate_texts, load_model, plan_runs
from tellmore.features import Picture, require_images
from tellmore.records import Example, ImageObject, Text, read_examples, write_examples
from tellmore.training import train
from tellmore.training.data import choose_splits
from tellmore.training.families.base import Step
from tellmore.training.families.context_lstm import LSTMBatches
from tellmore.training.loop import Loop
from tellmore.training.recipe import load_recipe
from tests.training.runs import weights

RECIPE = "resnet-lstm-tiny"


@pytest.fixture(scope="module")
def signs(tmp_path_factory):
    """Synthetic: each text names what only its context tells, and no name comes twice."""
    folder, draw = tmp_path_factory.mktemp("signs"), random.Random(0)
    Image.new("RGB", (32, 32), "grey").save(folder / "sign.png")
    examples = []
    for number, split in enumerate(["train"] * 160 + ["validation"] * 4 + ["test"] * 4):
        name = "".join(draw.sample(string.ascii_lowercase[1:], draw.randint(3, 5))).title()
        references = (Text(f"A sign for {name}."),)
        examples.append(Example(str(number), folder / "sign.png", split, f"a {name}, dog", references))
    write_examples(folder / "all.jsonl", examples)
    write_examples(folder / "few.jsonl", examples[:9] + examples[-8:])
    return folder


@pytest.fixture(scope="module")
def quick(tiny_encoders):
    encoders = [f"encoders.{key}={value}" for key, value in (tiny_encoders | {"max_context_length": 12}).items()]
    sizes = ["model.hidden_size=32", "model.embedding_size=16", "model.attention_size=16", "model.max_text_length=16"]
    return [*encoders, *sizes, "model.copy_context=true", "min_word_count=20", "mixed_precision=no", "epochs=1"]


@pytest.fixture(scope="module")
def copier(signs, quick, tmp_path_factory):
    overrides = [*quick, "epochs=6", "learning_rate=0.03", "model.dropout=0", "warmup_steps=5"]
    return train(RECIPE, signs / "all.jsonl", tmp_path_factory.mktemp("copier"), overrides=overrides).checkpoint


def pictures_of(signs, **changes):
    return require_images([replace(one, **changes) for one in read_examples(signs / "all.jsonl")[-4:]])[0]


def test_names_that_training_never_saw_are_copied_under_every_decoder(signs, copier, tmp_path):
    pictures, runs = pictures_of(signs), plan_runs([*PAPER_DECODERS, "b5", "db4", "gr", "tb"], [0])
    objects = [[ImageObject("sign", (0, 0, 1, 1))]] * 4
    written = generate_texts(load_model(copier), pictures, runs, tmp_path, objects=objects)
    truth = {picture.example.id: picture.example.references[0].string for picture in pictures}
    for run in runs:
        right = sum(one.text.string == truth[one.id] for one in written if one.system == run.system)
        assert right >= (3 if run.decoder.samples else 4), run.system


def test_a_text_is_written_again_when_its_context_changes_and_any_script_is_copied(signs, copier, tmp_path):
    model, runs = load_model(copier), plan_runs(["g"], [0])
    generate_texts(model, pictures_of(signs), runs, tmp_path)
    again = generate_texts(model, pictures_of(signs, context="a Züri, dog"), runs, tmp_path)
    assert {one.text.string for one in again} == {"A sign for Züri."}


def test_another_condition_has_as_many_weights_and_runs_no_encoder(signs, quick, tmp_path, monkeypatch):
    train(RECIPE, signs / "few.jsonl", tmp_path / "with", overrides=quick)
    monkeypatch.setattr("tellmore.features.regions.Backbone", None)
    monkeypatch.setattr("tellmore.features.contexts.ContextEncoder", None)
    train(RECIPE, signs / "few.jsonl", tmp_path / "without", overrides=[*quick, "use_context=false"])
    shapes = [{key: value.shape for key, value in weights(tmp_path / run).items()} for run in ("with", "without")]
    assert shapes[0] == shapes[1]

    seen = require_images(read_examples(signs / "few.jsonl")[:3])[0]
    assert len(set(load_model(tmp_path / "with").writer.prepare(seen))) == 3
    ignoring = load_model(tmp_path / "without").writer
    assert len(set(ignoring.prepare(seen))) == 1 and "ignores" in ignoring.notes[0]


def test_a_checkpoint_whose_encoder_was_changed_does_not_share_the_originals_cache(copier, tmp_path):
    original, copy = load_model(copier).record["encoders"], shutil.copytree(copier, tmp_path / "copy")
    assert load_model(copy).record["encoders"] == original
    path = copy / "backbone" / "model.safetensors"
    save_file({name: value + 1 for name, value in load_file(path).items()}, path)
    assert load_model(copy).record["encoders"]["backbone"] != original["backbone"]


def test_an_interrupted_run_resumes_to_the_same_weights_unless_a_context_changed(signs, quick, tmp_path, monkeypatch):
    overrides, step = [*quick, "batch_size=3", "save_every=2", "group_by_length=true", "min_word_count=2"], Loop._step
    train(RECIPE, signs / "few.jsonl", tmp_path / "whole", overrides=overrides, device="cpu")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Loop, "_step", lambda loop, images, at: 1 / (2 - at.step) and step(loop, images, at))
        train(RECIPE, signs / "few.jsonl", tmp_path / "broken", overrides=overrides, device="cpu")
    write_examples(
        tmp_path / "other.jsonl", [replace(one, context="dog") for one in read_examples(signs / "few.jsonl")]
    )
    with pytest.raises(InputError, match="trained on other data"):
        train(RECIPE, tmp_path / "other.jsonl", tmp_path / "broken", overrides=overrides, device="cpu")
    train(RECIPE, signs / "few.jsonl", tmp_path / "broken", overrides=overrides, device="cpu", resume=True)
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_the_shares_of_several_processes_add_up_to_the_whole_batchs_loss(signs, quick):
    examples = read_examples(signs / "few.jsonl")
    examples[0] = replace(examples[0], context=None, references=(Text("A"), Text("A sign")))
    model, batches = load_recipe(RECIPE, [*quick, "model.attention_penalty=5"]).build(choose_splits(examples, "", None))

    def summed(images):
        arguments = batches.arguments(images, Step(0, [0, 1, 2]))
        return model.eval()(**arguments).loss * (arguments["labels"] >= 0).sum()

    torch.testing.assert_close(summed([0]) + summed([1, 2]), summed([0, 1, 2]))


def test_grouping_by_length_gives_every_image_once_among_its_like():
    pictures = [Picture(Example("", references=(Text("a" * length),)), None, "") for length in range(22)]
    batches = LSTMBatches(load_recipe(RECIPE, ["group_by_length=true", "batch_size=4"]), pictures, [], None)
    assert sorted(batches.of_epoch(0)) == [list(range(22))[start : start + 4] for start in range(0, 22, 4)]
    assert batches.of_epoch(0) != batches.of_epoch(1)


def test_a_study_reports_cut_and_missing_contexts_and_draws_both_attentions(signs, copier, cli, tmp_path):
    rows = read_examples(signs / "all.jsonl")[-4:]
    rows[1:3] = replace(rows[1], context="<b>dog " * 40), replace(rows[2], context=None)
    write_examples(tmp_path / "test.jsonl", rows)
    options = ["--decoders", "g,b2", "--metrics", "cider", "--detector", "none", "--out", tmp_path]
    assert cli("study", "--data", tmp_path / "test.jsonl", "--model", copier, *options).returncode == 0
    notes = json.loads((tmp_path / "results.json").read_text())["notes"]
    assert notes == [
        "Test split: 1 of 4 images have no context.",
        "Test split: 1 of 3 contexts are cut at 12 tokens: ids '165'. "
        "Train with a higher encoders.max_context_length to read more.",
    ]
    page = (tmp_path / "report.html").read_text()
    assert (page.count('<ol class="gazes"'), page.count('<table class="reading">')) == (4, 3)
    assert f"<span>{rows[0].references[0].string.split()[-1]}</span>" in page and "<b>dog" not in page


def test_describe_hands_its_context_to_the_model(signs, copier, caplog):
    (described,) = describe(signs / "sign.png", model=copier, context="a Qumo, dog", candidates=2)
    assert (described.text, described.candidates[0].used_context) == ("A sign for Qumo.", True)
    assert "ignores" not in caplog.text


@pytest.mark.parametrize(("name", "backbone"), [("resnet-lstm", "resnet101"), ("densenet-lstm", "densenet161")])
def test_the_papers_recipes_have_its_settings(name, backbone):
    recipe = load_recipe(name)
    assert backbone in recipe.encoders.backbone
    assert (recipe.learning_rate, recipe.batch_size, recipe.max_grad_value, recipe.schedule) == (
        4e-4,
        32,
        5,
        "constant",
    )
    assert (recipe.encoders.max_context_length, recipe.model.max_text_length) == (52, 50)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.type=gru", "model.type must be one of .*context_lstm"),
        ("regions.grid=3", "unknown key 'regions' .*encoders"),
        ("encoders.max_context_length=2", "at least 3"),
        ("max_grad_norm=1", "max_grad_norm or max_grad_value"),
        ("encoders.context_encoder={backbone}", "cannot load this context encoder"),
    ],
)
def test_a_bad_setting_is_named(signs, quick, tiny_encoders, tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        train(RECIPE, signs / "few.jsonl", tmp_path, overrides=[*quick, override.format(**tiny_encoders)])
