import json
import os
import shutil
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tellmore import InputError
from tellmore.backends.pretrained import PretrainedBackend
from tellmore.grid.design import Cell, Condition, load_design
from tellmore.grid.material import read_material
from tellmore.grid.results import published_cider
from tellmore.grounding.spacy_model import english
from tellmore.records import Data, read_examples, read_predictions
from tellmore.report.grid import grid_summary
from tellmore.runtime.storage import cache_root
from tellmore.scoring import Scorer
from tellmore.study import grid, pending_runs
from tellmore.training.families.base import Recipe
from tests.study.grids import ANIMALS, write_corpus, write_grid


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture
def recipe(tiny_encoders, tmp_path):
    return partial(write_grid, tmp_path, tiny_encoders)


def test_the_papers_grid_has_its_cells_and_figures():
    design = load_design("concadia")
    assert len(design.cells()) == (3 * 2 * 4 + 2) * 3
    assert [column.published for column in design.models.values()] == ["resnet-lstm", "densenet-lstm", "oscar"]
    assert published_cider("oscar", Condition("caption", "description"), "test") == 1.14
    assert published_cider("resnet-lstm", Condition("description", "paragraph", True), "test") == 0.14
    assert published_cider("oscar", Condition("description", "caption", True), "test") is None


def test_controls_mix_up_the_training_split_only(corpus):
    material = read_material(load_design("concadia-tiny"), Data(corpus))

    def rows(*condition, seed=0):
        pictures = material.of_cell(Cell("OSCAR", Condition("caption", *condition), seed))
        assert all(one.path == one.example.image for one in pictures)
        return [(one.example.references, one.example.context, one.path) for one in pictures]

    true = rows("paragraph")
    for mixed, part in ((rows("paragraph", True), 1), (rows("paragraph", False, True), 2)):
        assert mixed[6:] == true[6:]
        assert {row[part] for row in mixed[:6]} == {row[part] for row in true[:6]}
        for old, new in zip(true[:6], mixed[:6], strict=True):
            assert [at for at in range(3) if old[at] != new[at]] == [part]
    assert rows("paragraph", True, seed=1) != rows("paragraph", True)
    assert {context for _, context, _ in rows(None)} == {None}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"contexts": ["none", "description"]}, "'description' cannot be its own context"),
        ({"contexts": ["title"]}, "not 'title'"),
        ({"models": {"Mine": "own.yaml", "Old": "relation-transformer"}}, "Old reads no context"),
        (
            {"models": {"Mine": "own.yaml", "Other": {"recipe": "oscar", "overrides": ["epoch=1"]}}},
            "unknown key 'epoch'",
        ),
        ({"models": {"Mine": "own.yaml", "Other": {"recipe": "oscar", "overrides": ["model.bert=./no"]}}}, "./no"),
        ({"models": {"../up": "own.yaml"}}, "a model's name"),
        ({"models": {"Chat": {"prompted": "x", "shuffled_images": True}}}, "not trained"),
        ({"test_decoder": "b1"}, "unknown decoder"),
        ({"seed": [1]}, "unknown key 'seed'"),
        ({"epochs": 2}, "goes into overrides=[epochs=...]"),
        ({"seeds": 3}, "seeds takes a list of whole numbers"),
        ({"overrides": {"epochs": 2}}, "a list of KEY=VALUE"),
        ({"contexts": []}, "contexts is empty"),
        ({"contexts": ["None"]}, "not 'None'\n"),
        ({"models": {2022: "own.yaml"}}, "a model's name is text"),
    ],
)
def test_an_invalid_cell_is_refused_before_any_training(cli, recipe, corpus, tmp_path, changes, cause):
    done = cli("grid", "--recipe", recipe(**changes), "--data", corpus, "--out", tmp_path / "out")
    assert done.returncode == 2
    assert cause in done.stderr
    assert not (tmp_path / "out" / "cells").exists()


def test_one_value_needs_no_list_and_a_prompted_folder_is_sought_beside_the_grid(recipe, tmp_path):
    (tmp_path / "local").mkdir()
    design = load_design(recipe(models={"Chat": {"prompted": "local"}}), ["targets=caption", "contexts=other"])
    assert design.conditions() == [Condition("caption", "description")]
    assert design.models["Chat"].prompted == str(tmp_path / "local")


def test_a_context_column_that_is_the_target_is_refused(cli, recipe, corpus, tmp_path):
    command = ["grid", "--recipe", recipe(contexts="paragraph"), "--data", corpus, "--out", tmp_path / "out"]
    done = cli(*command, "--context-column", "description")
    assert (done.returncode, "every paragraph equals its description" in done.stderr) == (2, True)


def test_a_context_encoder_is_tried_though_the_first_row_has_no_context(recipe, corpus, tiny_encoders, tmp_path):
    wordless = shutil.copytree(tiny_encoders["context_encoder"], tmp_path / "wordless")
    (wordless / "tokenizer.json").unlink()
    overrides = [f"encoders.backbone={tiny_encoders['backbone']}", f"encoders.context_encoder={wordless}"]
    design = recipe(models={"LSTM": {"recipe": "resnet-lstm-tiny", "overrides": overrides}}, contexts="paragraph")
    with pytest.raises(InputError, match="no words"):
        grid(design, corpus, tmp_path / "out")
    assert not (tmp_path / "out" / "cells").exists()


def test_a_grid_reports_its_seeds_and_baselines_and_skips_finished_cells(cli, recipe, corpus, tmp_path):
    command = ["grid", "--recipe", recipe(), "--data", corpus, "--out", tmp_path / "out"]
    assert cli(*command, "seeds=[0]").returncode == 0
    first = tmp_path / "out" / "cells" / "Mine" / "description-caption" / "seed-0"
    assert cli(*command, "--dry-run").stdout == f"{first.with_name('seed-1')}\n"
    written = (first / "test.jsonl").stat().st_mtime_ns
    done = cli(*command)
    assert "1 of 2 cells are finished" in done.stderr
    assert (first / "test.jsonl").stat().st_mtime_ns == written

    (row,) = json.loads((tmp_path / "out" / "results.json").read_text())["conditions"]
    test = read_examples(first / "test-examples.jsonl")
    scorer = Scorer(
        [one.references for one in test], ["cider", "copied"], "none", contexts=[one.context for one in test]
    )
    texts = [[one.text for one in read_predictions(first.with_name(f"seed-{seed}") / "test.jsonl")] for seed in (0, 1)]
    for metric in ("cider", "copied"):
        values = [scorer.score(some).corpus[metric] for some in texts]
        assert row["models"]["Mine"]["test"]["mean"][metric] == pytest.approx(statistics.mean(values))
        assert row["models"]["Mine"]["test"]["deviation"][metric] == pytest.approx(statistics.stdev(values))
    copying = row["copy_the_context"]["test"]
    assert copying["cider"] == scorer.score(["Seen 10", "red cod here", "Seen 12", "red jay here"]).corpus["cider"] > 0
    assert (copying["copied"], copying["cider_least_overlap"]) == (1, 0)
    for page in (done.stdout, (tmp_path / "out" / "report.html").read_text()):
        assert all(part in page for part in ("Table 2", "Table 4", f"{copying['cider']:.3f}", "nothing of quality"))

    results = json.loads((tmp_path / "out" / "results.json").read_text())
    results["conditions"][0]["models"]["Mine"]["test"]["mean"]["empty"] = 0.5
    assert "Mine (description, caption) 50%. Beam search" in grid_summary(results)
    assert "Beam search" not in grid_summary(results | {"settings": results["settings"] | {"test_decoder": "g"}})

    for checkpoint in ("best", "last"):
        shutil.rmtree(first / checkpoint)
    for change, cause in (("overrides=[batch_size=2]", "other values of batch_size"), ("limit=2", "another limit")):
        for dry in ([], ["--dry-run"]):
            changed = cli(*command, change, "seeds=[2, 0]", *dry)
            assert (changed.returncode, cause in changed.stderr) == (2, True)
    assert not first.with_name("seed-2").exists()
    assert (first / "test.jsonl").stat().st_mtime_ns == written

    again = cli(*command, "seeds=[1]", "test_decoder=g")
    assert (again.returncode, "Writing 4 texts" in again.stderr, "Epoch" in again.stderr) == (0, True, False)


def test_a_cell_stays_finished_when_recipes_gain_a_key(recipe, corpus, tmp_path, monkeypatch):
    design, record = recipe(seeds=[0]), Recipe.record
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr(Recipe, "record", lambda self: _without(record(self), "drop_worst"))
        grid(design, corpus, tmp_path / "out")
    assert pending_runs(design, corpus, tmp_path / "out") == []


def _without(values, key):
    return {name: value for name, value in values.items() if name != key}


def test_a_prompted_model_is_asked_with_each_context_and_with_another_rows(recipe, corpus, chat, tmp_path, monkeypatch):
    asked, generate_all = [], PretrainedBackend.generate_all

    def watched(backend, requests, runs):
        asked.extend(request.prompt for request in requests)
        return generate_all(backend, requests, runs)

    monkeypatch.setattr(PretrainedBackend, "generate_all", watched)
    models = {"Chat": {"prompted": str(chat), "prompts": {"description": "Say it."}}}
    design = recipe(models=models, contexts=["none", "random_other", "other"], max_new_tokens=2, limit=2)
    done = grid(design, corpus, tmp_path / "out", overrides=["test_decoder=g"])
    assert ("training images" in done.summary, "At most 2 images" in done.summary) == (False, True)
    rows = done.results["conditions"]
    runs = {row["context"]: len(row["models"]["Chat"]["runs"]) for row in rows}
    assert runs == {"none": 1, "random_caption": len(done.results["settings"]["seeds"]), "caption": 1}
    own, others = (
        read_examples(tmp_path / "out" / "cells" / "Chat" / f"description-{name}" / "seed-0" / "test-examples.jsonl")
        for name in ("caption", "random_caption")
    )
    assert [row.context for row in others] == [row.context for row in reversed(own)]
    captions = ("Seen 10", "red cod here", "Seen 6", "red eel here")
    assert set(asked) == {"Say it.", *(f"Caption: {caption}\nSay it." for caption in captions)}


def test_a_chat_recipe_is_trained_with_the_prompt_for_each_target(recipe, corpus, chat, tmp_path):
    column = {"recipe": "chat-lora-tiny", "prompts": {"description": 'Say: "it" # now'}}
    column["overrides"] = [f"start_from={chat}", "train_images=3", "model.max_text_length=3", "epochs=1"]
    changes = {"targets": ["description", "caption"], "contexts": ["other"], "seeds": [0], "overrides": []}
    design = recipe(models={"Tuned": column}, **changes, test_decoder="g", max_new_tokens=2, limit=2)
    rows = grid(design, corpus, tmp_path / "out").results["conditions"]
    prompts = [row["models"]["Tuned"]["runs"][0]["model"]["prompt"] for row in rows]
    assert prompts == ['Say: "it" # now', "Write a short caption for this image."]
    assert pending_runs(design, corpus, tmp_path / "out") == []
    assert len(pending_runs(design, corpus, tmp_path / "out", overrides=["test_decoder=b2"])) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="it forks after importing torch")
def test_killed_jobs_end_as_two_at_once_on_one_empty_cache_do(recipe, corpus, tmp_path):
    def job(*arguments, kill_at=None):
        return {"arguments": list(map(str, arguments)), "kill_at": kill_at}

    def study(out, **how):
        options = ("--decoders", "g,n50", "--batch-size", 2, "--metrics", "cider", "--detector", "none")
        model = tmp_path / "shared" / "cells" / "Mine" / "description-caption" / "seed-0"
        return job("study", "--data", corpus, "--model", model, *options, "--out", tmp_path / out, **how)

    def cells(out, **how):
        return job("grid", "--recipe", recipe(), "--data", corpus, "--out", tmp_path / out, **how)

    def load(cache, **how):
        return job("load_dataset", corpus, tmp_path / cache, **how)

    rounds = [
        ([cells("shared"), cells("shared")], [0, 0]),
        ([study("a"), study("b")], [0, 0]),
        *(([study("killed", kill_at=file)], [-9]) for file in ("texts-.*json$", "results.json$")),
        ([study("killed")], [0]),
        *(([cells("resumed", kill_at=file)], [-9]) for file in ("seed-0/validation.jsonl$", "seed-1/last$")),
        ([cells("resumed")], [0]),
        ([load("arrow", kill_at="[0-9a-f]{32}$")], [-9]),
        ([load("arrow"), load("arrow")], [len(ANIMALS)] * 2),
    ]
    english()
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "spacy").symlink_to(cache_root() / "spacy")
    command = [sys.executable, Path(__file__).with_name("killed.py"), json.dumps([jobs for jobs, _ in rounds])]
    variables = os.environ | {"TELLMORE_CACHE": str(tmp_path / "cache"), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=variables | {"ACCELERATE_USE_CPU": "true"}, capture_output=True, text=True)
    assert done.stdout.strip() == json.dumps([statuses for _, statuses in rounds]), done.stderr
    assert "8 were finished earlier" in done.stderr
    assert "1 of 2 cells are finished" in done.stderr
    results = {path.parent.name: json.loads(path.read_bytes()) for path in tmp_path.glob("*/results.json")}
    assert results["a"] == results["b"] == results["killed"]
    assert results["shared"] == results["resumed"]
    assert not list((tmp_path / "killed").glob(".*.tmp"))
