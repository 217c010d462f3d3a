import doctest
import os
import subprocess
import sys
from types import ModuleType

import evaluate
import pytest

import tellmore
from tellmore import InputError
from tellmore.registration import hooks
from tellmore.registration.metric_modules import metric_scripts
from tellmore.scoring import Scorer
from tellmore.scoring.clip import DEFAULT_CLIP

pytestmark = pytest.mark.filterwarnings("ignore:CIDEr's n-gram weights")

PREDICTIONS = ["a dog runs on grass", "two cats sleep", "a red bus"]
REFERENCES = [["a dog runs on the grass"], ["two cats sleep on a sofa", "cats asleep"], ["a red bus in the street"]]


@pytest.mark.parametrize("name", metric_scripts())
def test_the_example_on_the_card_runs(name, tmp_path, monkeypatch, tiny_clip):
    monkeypatch.chdir(tmp_path)
    if "clip" in name:  # a folder of that name stands in for the published model
        (tmp_path / DEFAULT_CLIP).parent.mkdir()
        tiny_clip().rename(tmp_path / DEFAULT_CLIP)
    result = doctest.testfile(
        str(metric_scripts()[name].with_name("README.md")), module_relative=False, encoding="utf-8"
    )
    assert result.attempted > 0
    assert result.failed == 0


def test_batches_and_single_rows_give_the_scores_of_the_whole():
    metric = evaluate.load("cider")
    metric.add_batch(predictions=PREDICTIONS[:2], references=REFERENCES[:2])
    metric.add_batch(predictions=[], references=[])
    metric.add(prediction=PREDICTIONS[2], reference=REFERENCES[2][0])
    expected = Scorer(REFERENCES, ["cider"], "none").score(PREDICTIONS)
    rows = {"cider": expected.rows["cider"].tolist()}
    result = metric.compute(tokenizer="none", per_row=True)
    assert result == {**expected.corpus, "signatures": expected.signatures, "rows": rows}


@pytest.mark.parametrize("how", ["compute", "add_batch", "add"])
def test_modules_with_different_inputs_combine(how):
    combined = evaluate.combine(["coco_bleu", "coco_rouge", "coco_meteor", "cider", "distinct_ngrams", "copied_words"])
    inputs = {"predictions": PREDICTIONS, "references": REFERENCES, "contexts": ["a dog", "", "red"]}
    if how == "add_batch":
        combined.add_batch(**inputs)
    if how == "add":
        for prediction, reference, context in zip(*inputs.values(), strict=True):
            combined.add(prediction, reference, contexts=context)
    result = combined.compute(**inputs) if how == "compute" else combined.compute()
    metrics = ["bleu", "rouge_l", "meteor", "cider", "distinct", "copied"]
    expected = Scorer(REFERENCES, metrics, contexts=inputs["contexts"]).score(PREDICTIONS).corpus
    assert {key: result[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        ("ab", [["a"], ["b"]], "predictions must be a list"),
        (["a", "b"], "ab", "references must be a list"),
        (["a", "b"], [["a"], "bc"], "row '1': the references must be a list"),
        (["a", 7], [["a"], ["b"]], "must be a string, not 7"),
        (["a"], ["a", "b"], "1 predictions and 2 references"),
        (["a"], [[""]], "reference 1 is empty"),
        ([], [], "nothing to score"),
    ],
)
def test_bad_input_is_named_and_leaves_the_module_usable(predictions, references, message):
    metric = tellmore.load_metric("coco_rouge")
    with pytest.raises(InputError, match=message):
        metric.compute(predictions=predictions, references=references)
    assert metric.compute(predictions=["a"], references=[["a"]])["rouge_l"] == pytest.approx(1)


@pytest.mark.parametrize(("name", "known"), [("cider", "tokenizer"), ("discourse_order", "linker, .*corpus")])
def test_an_unknown_option_is_named_beside_the_known_ones(name, known):
    with pytest.raises(InputError, match=f"{name} has no option 'n'. It has .*{known}"):
        tellmore.load_metric(name).compute(predictions=["a"], references=["a"], n=4)


def test_markup_gives_a_warning_and_plain_removes_it():
    metric, rows = evaluate.load("coco_rouge"), {"predictions": ["<think>Hm.</think>a dog"], "references": ["a dog"]}
    with pytest.warns(UserWarning, match="reasoning block"):
        assert metric.compute(**rows)["rouge_l"] < 1
    assert metric.compute(**rows, plain=True)["rouge_l"] == pytest.approx(1)


def test_one_image_warns_why_cider_is_zero():
    with pytest.warns(UserWarning, match="single image"):
        evaluate.load("cider").compute(predictions=["a dog"], references=[["a dog"]])


def test_a_name_loads_offline_from_any_folder_whichever_import_is_first(tmp_path):
    code = "import evaluate, tellmore; print(evaluate.load('coco_rouge').compute(predictions=['a'], references=['a']))"
    offline = {"HF_HUB_OFFLINE": "1", "HF_EVALUATE_OFFLINE": "1", "HF_HOME": str(tmp_path / "home")}
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | offline, capture_output=True)
    assert b"'rouge_l': 1.0" in done.stdout, done.stderr


def test_other_names_and_the_users_own_scripts_pass_through(tmp_path, monkeypatch):
    loading = ModuleType("loading")
    loading.evaluation_module_factory = lambda path, **options: (path, options)
    hooks._register_metrics(loading)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wmd").mkdir()
    (tmp_path / "wmd" / "wmd.py").touch()
    for name in ("bleu", "meteor", "rouge", "someone/cider", "wmd"):
        assert loading.evaluation_module_factory(name, revision="1") == (name, {"revision": "1"})
    assert loading.evaluation_module_factory("cider")[0] == str(metric_scripts()["cider"])


def test_a_hook_that_no_longer_fits_warns_and_steps_aside():
    with pytest.warns(UserWarning, match="could not register"):
        hooks._run(hooks._register_metrics, ModuleType("evaluate.loading"))


def test_an_unknown_name_lists_ours():
    with pytest.raises(InputError, match=r"'spice'.*cider"):
        tellmore.load_metric("spice")
