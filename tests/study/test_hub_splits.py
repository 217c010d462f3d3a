"""What a limit fetches of a data set, from a Hub on a loopback port."""

import io

import datasets
import pytest

from tellmore.records import Data, read_examples
from tellmore.study.selection import read_selection
from tests.hub.conftest import hub  # noqa: F401

SPLITS = ("train", "val", "test")


def card(splits):
    files = "".join(f"  - {{split: {split}, path: {split}.parquet}}\n" for split in splits)
    return f"---\nconfigs:\n- config_name: default\n  data_files:\n{files}---\n".encode()


@pytest.fixture
def add(hub, tmp_path, monkeypatch):  # noqa: F811
    """Adds a data set whose splits have two rows each, with the same names for their images."""
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / "cache"))

    def add(name, text="A bed.", ids=True, splits=SPLITS, **more):
        files = {"README.md": card(splits)}
        for split in splits:
            images = [{"bytes": f"P5 1 1 255 {row}{split}".encode(), "path": f"{row}.pgm"} for row in (0, 1)]
            columns = {"image": images, "caption": [text] * 2} | ({"id": [f"{split}0", f"{split}1"]} if ids else {})
            datasets.Dataset.from_dict(columns | more).cast_column("image", datasets.Image()).to_parquet(
                file := io.BytesIO()
            )
            files[f"{split}.parquet"] = file.getvalue()
        hub.add(name, files, "dataset")
        return Data(name)

    return add


def fetched(server):
    """The splits whose files were downloaded whole. The first file's columns are read through a range."""
    whole = (one.path for one in server.requests if one.method == "GET" and "Range" not in one.headers)
    return {split for path in whole for split in SPLITS if path.endswith(f"/{split}.parquet")}


def test_a_limit_fetches_one_split_which_is_found_offline_and_is_not_taken_for_the_whole(add, hub, monkeypatch):  # noqa: F811
    data = add("you/beds")
    chosen = read_selection(data, None, limit=1, learns_order=True)
    assert fetched(hub) == {"test"}
    assert [one.id for one in read_selection(data, "dev", limit=1).examples] == ["val0", "val1"]
    assert fetched(hub) == {"test", "val"}
    with monkeypatch.context() as offline:
        offline.setattr(datasets.config, "HF_HUB_OFFLINE", True)
        assert read_selection(data, None, limit=1) == chosen
    everything = read_examples(data)
    assert (len(everything), everything[4:]) == (6, chosen.examples)


def test_other_splits_are_fetched_where_they_shape_the_result(add):
    nameless = read_selection(add("you/nameless", ids=False), None, limit=1)
    assert [one.id for one in nameless.examples] == ["test-0", "test-1"]
    paragraphs = add("you/paragraphs", "A bed. It is red.")
    assert len(read_selection(paragraphs, None, limit=1, learns_order=True).everything) == 6


def test_a_limit_chooses_the_rows_of_the_whole_run(add):
    two_names = read_selection(add("you/two", splits=("train", "val", "dev")), None, limit=9)
    assert [one.id for one in two_names.examples] == ["val0", "val1", "dev0", "dev1"]
    with_column = read_selection(add("you/column", splits=("train", "test"), split=["test"] * 2), None, limit=9)
    assert [one.id for one in with_column.examples] == ["train0", "train1", "test0", "test1"]


@pytest.mark.parametrize("limit", [None, 9])
def test_na_stays_text_in_an_image_folder(limit, hub):  # noqa: F811
    files = {f"{split}/in/{name}.png": b"P5 1 1 255 x" for split in ("train", "test") for name in "ab"}
    table = b"id,file_name,Text\n{0}1,in/a.png,A bed\n{0}1,in/a.png,NA\n{0}2,in/b.png,null\n"
    files |= {f"{split}/metadata.csv": table.replace(b"{0}", split.encode()) for split in ("train", "test")}
    hub.add("you/folder", files, "dataset")
    examples = read_selection(Data("you/folder"), None, limit).examples
    assert [[text.string for text in one.references] for one in examples] == [["A bed", "NA"], ["null"]]
