import json
import shutil

import evaluate
import numpy as np
import pytest

from tellmore import InputError
from tellmore.corpus.statistics.classifier import split_pairs, train_classifier
from tellmore.corpus.statistics.pairs import Pair
from tellmore.scoring.embeddings import SentenceEncoder
from tellmore.scoring.text_purpose import PurposeClassifier

TEXTS = ["A green car under a tree", "The Oslo car in 1950", ""]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("tellmore.scoring.text_purpose.cache_root", lambda: tmp_path / "cache")


@pytest.fixture(scope="module")
def classifier():
    things = "boat house bridge train tower church castle horse mill barn".split()
    texts = [f"A red {thing} under a grey sky" for thing in things] + [f"The Kiel {thing} in 1910" for thing in things]
    encoder = SentenceEncoder()
    trained = train_classifier(texts, encoder.encode(texts), split_pairs([Pair("d", "c")] * 10, 0), 0)
    return PurposeClassifier(trained.weights, trained.bias, trained.idf, encoder, {})


def test_a_saved_classifier_scores_as_it_did_and_is_the_default_until_it_is_gone(classifier, tmp_path):
    metric = evaluate.load("text_purpose")
    with pytest.raises(InputError, match=r"none has been trained.*tellmore corpus stats"):
        metric.compute(predictions=TEXTS)
    classifier.save(tmp_path / "stats" / "text_purpose")
    with pytest.warns(UserWarning, match="trained last"):
        result = metric.compute(predictions=TEXTS, per_row=True)
    expected = [*classifier.probabilities(TEXTS[:2]), 0]
    assert result["rows"]["text_purpose"] == pytest.approx(expected, abs=1e-5)
    assert result["text_purpose"] == pytest.approx(np.mean(expected), abs=1e-5)
    assert (result["labels"], result["description_share"]) == (["description", "caption", "caption"], 1 / 3)
    shutil.rmtree(tmp_path / "stats")
    with pytest.raises(InputError, match="is gone"):
        metric.compute(predictions=TEXTS)


def test_a_hub_name_and_the_folder_of_a_run_both_load(classifier, tmp_path, monkeypatch):
    classifier.save(folder := tmp_path / "text_purpose")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda repo, file: {"me/purpose": folder}[repo] / file)
    for name in ("me/purpose", tmp_path):
        assert PurposeClassifier.load(name).bias == pytest.approx(classifier.bias)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", json.dumps({"model_type": "bert"}), "not a text_purpose classifier"),
        ("config.json", json.dumps({"kind": "tellmore-text-purpose", "format": 2}), "format is 2"),
        ("config.json", json.dumps({"kind": "tellmore-text-purpose", "format": 1}), "damaged"),
        ("model.safetensors", "cut off", "cannot load this classifier"),
    ],
)
def test_a_damaged_or_foreign_folder_is_named(file, content, message, classifier, tmp_path):
    classifier.save(tmp_path)
    (tmp_path / file).write_text(content)
    with pytest.raises(InputError, match=message):
        PurposeClassifier.load(tmp_path)
