import datasets
import pytest
from PIL import Image

import tellmore

HEADER = "image_id\timage_path\timage_cat\td1\td2\td3\td4\td5\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    rows = "1\tb/x.jpg\tbedroom\ta\tb\tc\td\te\n2\tk/y.jpg\tkitchen\tf\tg\th\ti\tj\n"
    (tmp_path / "data" / "sequences.csv").write_text(HEADER + rows)
    (tmp_path / "data" / "splits.json").write_text('{"1": "val", "2": "val"}')
    Image.new("RGB", (4, 3)).save(tmp_path / "data" / "x.jpg")
    return tmp_path / "data"


@pytest.mark.parametrize("load", [datasets.load_dataset, tellmore.load_dataset])
@pytest.mark.parametrize("streaming", [False, True])
def test_it_loads_by_name_with_none_for_a_missing_image(load, streaming, folder, tmp_path):
    first, second = load("tell_me_more", data_dir=folder, split="validation", streaming=streaming, cache_dir=tmp_path)
    assert first.pop("image").size == (4, 3)
    assert first == {
        "image_id": "1",
        "sentences": list("abcde"),
        "paragraph": "a b c d e",
        "category": "bedroom",
        "subcategory": None,
        "captions": [],
        "objects": None,
        "image_path": "b/x.jpg",
    }
    assert second["image"] is None


def test_an_image_that_is_added_later_is_found(folder, tmp_path):
    def last_image():
        return datasets.load_dataset("tell_me_more", data_dir=folder, split="validation[1:]", cache_dir=tmp_path)[0][
            "image"
        ]

    assert last_image() is None
    Image.new("RGB", (5, 5)).save(folder / "y.jpg")
    assert last_image().size == (5, 5)


def test_other_names_pass_through(jsonl, tmp_path):
    assert datasets.load_dataset("json", data_files=str(jsonl([{"a": 1}])), cache_dir=tmp_path)["train"][0] == {"a": 1}


def test_the_published_files_give_the_published_sizes(real_data, tmp_path):
    data = datasets.load_dataset("tell_me_more", data_dir=real_data("tell_me_more"), cache_dir=tmp_path)
    assert data.num_rows == {"train": 3527, "validation": 441, "test": 441, "extra": 1293}
