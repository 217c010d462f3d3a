import datasets
import pytest
from PIL import Image

import tellmore
from tellmore.records import read_examples
from tests.datasets_scripts.samples import ADE_NAME, write_tell_me_more


@pytest.fixture
def folder(tmp_path):
    return write_tell_me_more(tmp_path / "data")


@pytest.mark.parametrize("load", [datasets.load_dataset, tellmore.load_dataset])
@pytest.mark.parametrize("streaming", [False, True])
def test_it_loads_by_name_with_none_for_a_missing_image(load, streaming, folder):
    first, second = load("tell_me_more", data_dir=folder, split="validation", streaming=streaming)
    assert first.pop("image").size == (4, 3)
    assert first == {
        "image_id": "1",
        "sentences": list("abcde"),
        "paragraph": "a b c d e",
        "category": "bedroom",
        "subcategory": None,
        "captions": ["A bed.", "NA"],
        "objects": [{"label": "bed", "attribute": None, "box": [0, 0, 0.5, 1]}],
        "image_path": f"b/{ADE_NAME}",
    }
    assert (second["image"], second["captions"], second["objects"]) == (None, [], None)


def test_only_the_loader_attaches_ade20ks_objects(folder):
    assert [example.objects for example in read_examples("tell_me_more", folder)] == [None, None]


def test_files_that_come_and_go_are_noticed(folder):
    def rows():
        return datasets.load_dataset("tell_me_more", data_dir=folder, split="validation")

    assert rows()[1]["image"] is None
    Image.new("RGB", (5, 5)).save(folder / "y.jpg")
    assert rows()[1]["image"].size == (5, 5)
    next(folder.rglob("ADE_*.json")).unlink()
    assert rows()[0]["objects"] is None
    (folder / "captions.csv").unlink()
    assert rows()[0]["captions"] == []


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("captions.csv", "image_id,caption\n9,A bed.\n", r"captions\.csv, line 2: the image_id '9' is not in"),
        ("captions.csv", "image_id,caption\n1, \n", "line 2: the caption is empty"),
        ("splits.json", '{"1": "val"}', r"sequences\.csv, line 3: the image_id '2'"),
    ],
)
def test_a_bad_row_is_named(name, content, message, folder):
    (folder / name).write_text(content)
    with pytest.raises(tellmore.InputError, match=message):
        datasets.load_dataset("tell_me_more", data_dir=folder)


def test_other_names_pass_through(jsonl):
    assert datasets.load_dataset("json", data_files=str(jsonl([{"a": 1}])))["train"][0] == {"a": 1}


def test_the_published_files_give_the_published_sizes(real_data):
    data = datasets.load_dataset("tell_me_more", "text", data_dir=real_data("tell_me_more"))
    assert data.num_rows == {"train": 3527, "validation": 441, "test": 441, "extra": 1293}
    rows = datasets.concatenate_datasets(list(data.values())).to_dict()
    assert sum(map(len, rows["captions"])) == 822
    assert sum(objects is not None for objects in rows["objects"]) == 18
