"""Training, writing and studying on users' own files. The regions here are synthetic."""

import json

import datasets
import numpy as np
import pytest

from tellmore import InputError
from tellmore.records import Columns, Data, Example, read_examples, read_predictions, seeded_splits
from tellmore.records.held_out import splits_record
from tellmore.study import Decoding, generate, study
from tellmore.study.selection import read_selection, select
from tellmore.training import train
from tests.packing import packed

THINGS = ["bed", "lamp", "chair", "table"]
TINY = ["epochs=12", "batch_size=8", "model.hidden_size=32", "model.intermediate_size=32", "warmup_steps=5"]
COLUMNS = ["--id-column", "Nr", "--reference-column", "Satz"]
QUICK = ["--decoders", "g", "--metrics", "rouge_l"]


def features(number):
    """They say which thing the image shows."""
    return np.eye(4)[number % 4] * 5 + number / 1000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Texts without splits or images, LXMERT's regions for them, and a model trained on both."""
    folder = tmp_path_factory.mktemp("own")
    (folder / "texts.csv").write_text("Nr;Satz\n" + "".join(f"{n}.0;There is a {THINGS[n % 4]}.\n" for n in range(60)))
    with (folder / "regions.tsv").open("w") as file:
        for n in range(60):
            labels = [packed([n % 4], "<i8"), packed([0.9]), packed([0], "<i8"), packed([0.01])]
            print(n, 100, 200, *labels, 1, packed([0, 0, 50, 50]), packed(features(n)), sep="\t", file=file)
    (folder / "objects_vocab.txt").write_text("\n".join(THINGS))
    (folder / "attributes_vocab.txt").write_text("red\n")
    train("relation-transformer-tiny", own(folder), folder / "run", overrides=TINY)
    return folder


def own(folder, regions="regions.tsv"):
    return Data(folder / "texts.csv", Columns(id="Nr", reference="Satz"), folder / regions)


def held_out(folder):
    return list(json.loads((folder / "run" / "best" / "splits.json").read_text())["splits"]["test"])


def test_a_study_without_images_takes_the_held_out_rows_and_links_to_the_regions_labels(cli, folder, tmp_path):
    data = ["--data", folder / "texts.csv", "--regions", folder / "regions.tsv", *COLUMNS]
    done = cli("study", *data, "--model", folder / "run", "--out", tmp_path, *QUICK)
    assert done.returncode == 0, done.stderr
    assert [row.id for row in read_predictions(tmp_path / "predictions.jsonl")] == held_out(folder)
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["images"]["studied"] == 6
    assert "those that the model's training drew" in results["notes"][0]
    assert (results["systems"]["g"]["scores"]["rouge_l"], results["systems"]["g"]["linked"]) == (1, 100)
    assert results["settings"]["model"]["regions"] == {"extractor": "bottom-up"}


def test_other_models_get_every_row_unless_the_same_split_is_asked_for(folder, tmp_path):
    examples = read_examples(own(folder))
    assert len(select(examples, own(folder), None, tmp_path).examples) == 60
    assert [one.id for one in select(examples, own(folder), "test", tmp_path).examples] == held_out(folder)
    others = [Example(one.id, folder / "texts.csv") for one in examples]  # the same ids for other images
    assert len(select(others, own(folder), None, folder / "run").examples) == 60


def test_the_held_out_rows_survive_a_change_to_the_data(folder, tmp_path):
    added = Example("new", folder / "texts.csv")
    examples = [added, *(one for one in read_examples(own(folder)) if one.id != held_out(folder)[0])]
    chosen = select(examples, Data("data", split_seed=5), None, folder / "run" / "best").examples
    assert [one.id for one in chosen] == ["new", *held_out(folder)[1:]]


def test_a_file_of_regions_alone_is_enough_to_write(cli, folder, tmp_path):
    data = ["--data", folder / "regions.tsv", "--split", "all"]
    assert cli("generate", *data, "--model", folder / "run", "--decoders", "g", "--out", tmp_path).returncode == 0
    assert len(read_predictions(tmp_path / "predictions.jsonl")) == 60
    assert "60 images with 60 regions" in cli("features", *data).stdout


def test_features_of_another_extractor_are_refused_both_ways(folder, trained, rooms, tmp_path):
    rows = (f"{n}\t1\t{packed([*features(n), 0, 0, 0.5, 0.5, 0.5, 0.5])}\n" for n in range(60))
    (folder / "vinvl.tsv").write_text("".join(rows))
    for data, model, cause in (
        (own(folder, "vinvl.tsv"), folder / "run", r"VinVL features.*another extractor \(bottom-up\)"),
        (own(folder), trained.checkpoint, r"bottom-up features.*another extractor \(timm/resnet18"),
        (rooms, folder / "run", "gibberish from images.*--regions"),
    ):
        with pytest.raises(InputError, match=cause):
            generate(data, tmp_path, model=model, decoding=Decoding(decoders=["g"]))


def test_flags_name_the_columns_of_data_and_predictions(cli, folder, tmp_path):
    (tmp_path / "mine.csv").write_text("Nr,Antwort\n5,There is a lamp.\n4,There is a bed.\n")
    files = ["--data", folder / "texts.csv", "--predictions", tmp_path / "mine.csv", "--prediction-column", "Antwort"]
    assert cli("study", *files, *COLUMNS, "--metrics", "rouge_l", "--out", tmp_path / "out").returncode == 0
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert results["systems"]["default"]["scores"]["rouge_l"] == 1
    assert results["settings"]["columns"] == {"reference": ["Satz"], "id": "Nr"}
    assert "--id-column needs --data" in cli("study", *COLUMNS, "--out", tmp_path / "out").stderr


def test_a_split_of_predictions_is_drawn_over_all_the_data(folder, jsonl, tmp_path):
    rows = [{"id": n, "text": "A bed."} for n in {*held_out(folder), *map(str, range(30))}]
    done = study(own(folder), predictions=jsonl(rows), split="test", metrics=["rouge_l"], out=tmp_path / "out")
    assert done.results["images"]["studied"] == 6
    assert [row.id for row in read_predictions(tmp_path / "out" / "predictions.jsonl")] == held_out(folder)


def test_a_limit_copies_only_the_images_that_it_needs_out_of_a_data_set(tmp_path, monkeypatch):
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path))
    cells = [{"bytes": b"P5 1 1 255 " + bytes([shade]), "path": None} for shade in range(6)]
    cells[1]["bytes"] = b"no image"
    rows = datasets.Dataset.from_dict({"image": cells}).cast_column("image", datasets.Image())
    data = Data({"train": rows.select([5]), "test": rows.select(range(5))})
    chosen = read_selection(data, None, limit=2)
    assert [one.image.is_file() for one in chosen.everything] == [False, True, True, True, False, False]
    assert chosen.everything == read_examples(data)


def test_a_limit_does_not_hide_which_images_a_checkpoint_was_trained_on(tmp_path, monkeypatch):
    cells = [{"bytes": b"P5 1 1 255 " + bytes([shade]), "path": None} for shade in range(20)]
    data = Data(datasets.Dataset.from_dict({"image": cells}).cast_column("image", datasets.Image()))
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / "training"))
    drawn = seeded_splits(read_examples(data), seed=3)
    (tmp_path / "splits.json").write_text(json.dumps(splits_record(drawn, 3)))
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / "empty"))
    chosen = read_selection(data, None, limit=1, model=tmp_path)
    assert [one.id for one in chosen.examples] == [one.id for one in drawn if one.split == "test"]
