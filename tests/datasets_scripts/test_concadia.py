import json
import shutil
import tracemalloc

import datasets
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tellmore
from tellmore import InputError
from tellmore.records.files import json_stream
from tellmore.records.published.concadia import read_concadia, read_concadia_records
from tests.datasets_scripts.samples import record, write_concadia


@pytest.fixture
def folder(tmp_path):
    return write_concadia(tmp_path / "data")


@pytest.mark.parametrize("load", [datasets.load_dataset, tellmore.load_dataset])
@pytest.mark.parametrize("streaming", [False, True])
def test_it_loads_by_name_with_its_splits_and_fields(load, streaming, folder):
    data = load("concadia", data_dir="data", streaming=streaming)
    ids = {name: [row["image_id"] for row in rows] for name, rows in data.items()}
    assert ids == {"train": ["0", "2"], "validation": ["1"], "test": ["3"]}
    (row,) = data["test"]
    assert row.pop("image").size == (4, 3)
    assert row == {
        "image_id": "3",
        "description": "A gull, number 3",
        "caption": "Sōryū in 1938",
        "context": " It flies. ",
        "article_id": "Article 3",
        "source_url": "https://images.example/3.jpg",
        "filename": "3.jpg",
        "license": None,
    }


@pytest.mark.parametrize("load", [datasets.load_dataset, tellmore.load_dataset])
def test_the_text_config_needs_no_images_and_slices_work(load, folder):
    shutil.rmtree(folder / "resized")
    (folder / "resized.zip").write_text("never opened")
    folder.rename("concadia")  # a folder of that name comes before a download
    rows = load("concadia", "text", split="train[1:]+test")
    assert ("image" in rows.features, list(rows["image_id"])) == (False, ["2", "3"])


def test_the_images_may_stay_in_their_archive(folder):
    shutil.make_archive(folder / "resized", "zip", folder, "resized")
    shutil.rmtree(folder / "resized")
    (folder / "resized").mkdir()  # an empty one does not hide the archive
    assert datasets.load_dataset("concadia", data_dir=folder, split="test")[0]["image"].size == (4, 3)
    assert sorted(path.name for path in folder.iterdir()) == ["resized", "resized.zip", "wiki_split.json"]


def test_an_edit_is_noticed_and_a_second_load_reads_no_record(folder, monkeypatch):
    def caption():
        return datasets.load_dataset("concadia", data_dir=folder, split="test")[0]["caption"]

    assert caption().endswith("1938")
    (folder / "wiki_split.json").write_text((folder / "wiki_split.json").read_text().replace("1938", "1939"))
    assert caption().endswith("1939")
    monkeypatch.setattr("tellmore.records.published.concadia.stream_json_records", None)
    assert caption().endswith("1939")


def test_streaming_shards_cover_every_row_once(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets_scripts.folder_builder._ROWS_IN_A_SHARD", 2)
    folder = write_concadia(tmp_path / "data", [record(number, "train") for number in range(5)])
    rows = datasets.load_dataset("concadia", "text", data_dir=folder, split="train", streaming=True)
    shards = [[row["image_id"] for row in rows.shard(3, index)] for index in range(3)]
    assert shards == [["0", "1"], ["2", "3"], ["4"]]


def test_an_example_has_the_description_as_its_reference_and_no_path_leads_out_of_the_folder(tmp_path):
    odd = {"filename": "..\\../elsewhere/7.jpg", "article_id": float("nan")}
    folder = write_concadia(tmp_path / "data", [record(0, "val") | odd])
    (example,) = read_concadia(folder)
    assert (example.id, example.split, example.context) == ("7", "validation", "It flies.")
    assert (example.references[0].string, example.image) == ("A gull, number 0", folder / "resized" / "7.jpg")


def _second(**changes):
    return json.dumps({"images": [record(0, "train"), record(1, "train") | changes]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (_second(caption=None), "record 2: 'caption' is missing"),
        (_second(context={"raw": 5}), "record 2: 'context' must be a string"),
        (_second(split=""), "record 2: 'split' is missing"),
        (_second(split="my test"), "not 'all': 'my test'"),
        (_second()[:-30], "line 1: not valid JSON"),
        (_second() + "\n" + _second(), "line 2: not valid JSON: more follows"),
        ('{"images": [\n\n{"a" 1}]}', "line 3: not valid JSON"),
        ('{"images": [' + "[" * 100_000, "nested too deeply"),
        ('{"images": [3]}', "record 1: expected a JSON object"),
        ('{"annotations": []}', "under 'images'"),
        ('{"images": []}', "there are no records"),
        ("<!DOCTYPE html>", "line 1: not valid JSON"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_named_with_its_place(content, message, folder):
    (folder / "wiki_split.json").write_text(content)
    with pytest.raises(InputError, match=message):
        datasets.load_dataset("concadia", data_dir=folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data_dir": "absent"}, "no such folder"),
        ({"data_dir": "."}, "resized.zip"),
        ({"name": "txt"}, "default, text"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        datasets.load_dataset("concadia", **options)


_VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=3))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.dictionaries(st.text(), _VALUES, max_size=4), max_size=6), st.sampled_from([None, 4]), st.booleans())
def test_records_that_cross_the_reading_buffer_are_those_of_json_load(tmp_path_factory, rows, indent, escaped):
    path = tmp_path_factory.mktemp("stream") / "rows.json"
    whole = {"before": [{"images": 1}], "images": rows, "after": 1.25}
    path.write_text(json.dumps(whole, indent=indent, ensure_ascii=escaped), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_CHUNK", 7)
        assert [row.values for row in json_stream.stream_json_records(path, "images")] == rows


def test_reading_holds_a_small_part_of_the_file(tmp_path):
    wordy = record(0, "train") | {"context": {"raw": "a", "tokens": ["word" * 50] * 500}}
    folder = write_concadia(tmp_path / "data", [wordy] * 300)
    tracemalloc.start()
    records = list(read_concadia_records(folder))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(records) == 300
    assert peak < (folder / "wiki_split.json").stat().st_size / 3


def test_the_real_sample_loads_with_every_image(real_data):
    data = datasets.load_dataset("concadia", data_dir=real_data("concadia"))
    assert data.num_rows == {"train": 200, "validation": 50, "test": 50}
    assert {row["image"].size for row in data["test"]} == {(256, 256)}
