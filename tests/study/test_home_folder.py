"""`~` is the home folder in every path, and results name it as the user did."""

import json
import shutil
from pathlib import Path

import pytest

from tellmore import InputError
from tellmore.records import (
    Data,
    read_concadia_records,
    read_examples,
    read_objects,
    read_predictions,
    write_examples,
    write_predictions,
)
from tellmore.scoring import score_files
from tellmore.study import Decoding, generate, link_file, pending_runs, study
from tests.study.grids import ANIMALS, write_corpus, write_grid

BED = {"id": "1", "text": "a bed", "references": ["a bed"], "objects": [{"label": "bed", "box": [0, 0, 1, 1]}]}


@pytest.fixture(autouse=True)
def home(tmp_path, jsonl, monkeypatch):
    """Holds `rows.jsonl`, `labels.txt` and `vectors.txt`. Nothing may be written into the working folder."""
    jsonl([BED])
    (tmp_path / "labels.txt").write_text("bed\nlamp\n")
    (tmp_path / "vectors.txt").write_text("bed 1 0\nlamp 0 1\n")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    yield tmp_path
    assert not list(Path().iterdir())


def test_readers_and_writers(home):
    write_examples("~/examples.jsonl", examples := read_examples("~/rows.jsonl"))
    write_predictions("~/texts.jsonl", read_predictions("~/rows.jsonl"))
    assert read_examples(home / "examples.jsonl") == examples
    assert read_predictions(home / "texts.jsonl")[0].text.string == "a bed"
    assert read_objects("~/rows.jsonl", examples, labels="~/labels.txt").vocabulary == ("bed", "lamp")
    write_corpus(home / "corpus")
    assert len(list(read_concadia_records("~/corpus"))) == len(ANIMALS)


def test_a_saved_data_set(home):
    from datasets import Dataset

    Dataset.from_list([{"id": "1", "caption": "a bed"}]).save_to_disk(home / "saved")
    assert read_examples("~/saved")[0].references[0].string == "a bed"


def test_scoring(home):
    paths = {"document_frequencies": "~/rows.jsonl", "word_vectors": "~/vectors.txt", "per_row": "~/each.jsonl"}
    score_files("~/rows.jsonl", "~/rows.jsonl", metrics=["cider", "wmd"], **paths)
    assert json.loads((home / "each.jsonl").read_text())["wmd"] == 1
    with pytest.raises(InputError, match="would replace this input"):
        score_files(home / "rows.jsonl", per_row="~/rows.jsonl")


def test_a_study_of_texts_and_their_links(home):
    objects = {"objects": "~/rows.jsonl", "vocabulary": "~/labels.txt"}
    done = study(predictions="~/rows.jsonl", out="~/out", metrics=["wmd"], word_vectors="~/vectors.txt", **objects)
    assert done.report == home / "out" / "report.html"
    assert str(home) not in json.dumps(done.results) + done.report.read_text(encoding="utf-8")
    assert link_file("~/rows.jsonl", **objects)[0]["phrases"][0]["objects"] == [0]


def test_the_sample_and_a_model(home, trained, monkeypatch):
    monkeypatch.setattr("tellmore.study.sample_run._SIZES", {"train": 1, "validation": 1, "test": 2})
    shutil.copytree(trained.checkpoint, home / "run" / "best")
    asked = {"model": "~/run", "decoding": Decoding(decoders=["g"], max_new_tokens=5)}
    settings = study(out="~/out", metrics=["cider"], examples=0, **asked).results["settings"]
    assert (settings["data"], settings["model"]["name"]) == ("~/out/sample/examples.jsonl", "~/run/best")
    assert generate("~/out/sample", "~/out", **asked) == home / "out" / "predictions.jsonl"


def test_a_grid_and_the_recipe_beside_it(home, tiny_encoders):
    write_grid(home, tiny_encoders, seeds=[0])
    write_corpus(home / "corpus")
    (folder,) = pending_runs("~/grid.yaml", Data("~/corpus"), "~/out")
    assert folder.is_relative_to(home / "out")
