import json
from collections import Counter

import datasets
import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard
from PIL import Image

from tellmore import InputError
from tellmore.hub import parquet, publish
from tellmore.records import read_examples
from tests.datasets_scripts.samples import ADE_NAME, record, write_concadia, write_tell_me_more


def card(hub, name):
    return DatasetCard(hub.files(name, "dataset")["README.md"].decode())


def test_concadia_loads_from_the_hub_with_no_code_of_ours(hub, cli, without_tellmore, tmp_path):
    folder = write_concadia(tmp_path / "private-folder")
    done = cli("publish", "concadia", "you/concadia", "--data-dir", folder)
    assert (done.returncode, done.stdout) == (0, f"{hub.url}/datasets/you/concadia\n")
    publish("cider", "you/cider")
    rows, texts, streamed, advice = without_tellmore(
        "import datasets, evaluate\n"
        "datasets.config.USE_PARQUET_EXPORT = False\n"
        "def plain(row): return row | {'image': row['image'].size}\n"
        "rows = {name: list(map(plain, split)) for name, split in datasets.load_dataset('you/concadia').items()}\n"
        "texts = datasets.load_dataset('you/concadia', 'text', split='train').column_names\n"
        "streamed = next(iter(datasets.load_dataset('you/concadia', split='test', streaming=True)))\n"
        "try: evaluate.load('you/cider')\n"
        "except ImportError as error: print(json.dumps([rows, texts, plain(streamed), str(error)]))"
    )
    local = datasets.load_dataset("concadia", data_dir=folder)
    assert rows == {name: [row | {"image": list(row["image"].size)} for row in split] for name, split in local.items()}
    assert texts == [name for name in local["train"].column_names if name != "image"]
    assert streamed == rows["test"][0]
    assert "pip install ./tellmore" in advice  # and not a name that a stranger could register
    for said in ('load_dataset("you/concadia")', "| `train` | 2 | 2 |", "CC BY-SA", "kreiss2022", "Known biases"):
        assert said in card(hub, "you/concadia").text
    assert "import tellmore" not in card(hub, "you/concadia").text


def test_ade20k_images_are_left_out_unless_asked_for(hub, cli, tmp_path):
    folder = write_tell_me_more(tmp_path / "data")
    assert cli("publish", folder, "you/with", "--images").returncode == 0
    assert "ADE20K's images are left out" in cli("publish", folder, "you/without").stderr
    given, left_out = (datasets.load_dataset(name, split="validation") for name in ("you/with", "you/without"))
    assert given[0]["image"].size == (4, 3)
    assert left_out.features == given.features
    assert left_out.to_list() == [row | {"image": None} for row in given.to_list()]
    assert "| `validation` | 2 | 0 |" in card(hub, "you/without").text


def test_the_users_own_examples_go_up_without_ade20k_images_or_local_paths(jsonl, tmp_path, cli):
    for name in ("mine.png", ADE_NAME):
        Image.new("RGB", (5, 2)).save(tmp_path / name)
    sofa = {"label": "sofa", "box": [0, 0.5, 1, 1]}
    rows = [
        {"id": 1, "image": "mine.png", "references": [["a sofa", "it is red"]], "objects": [sofa]},
        {"id": 2, "image": ADE_NAME, "references": ["A room."]},
        {"id": 3, "image": "gone.png", "references": ["A hall."]},
    ]
    done = cli("publish", jsonl([row | {"split": "test"} for row in rows]), "you/mine", "--dry-run", tmp_path / "dry")
    assert "ADE20K's images are left out" in done.stderr
    assert "1 of 3 rows have no image file" in done.stderr
    stored = pq.read_table(tmp_path / "dry" / "data" / "test-00000-of-00001.parquet")["image"].to_pylist()
    assert stored == [{"bytes": (tmp_path / "mine.png").read_bytes(), "path": "mine.png"}, None, None]
    first = datasets.load_dataset(str(tmp_path / "dry"), split="test", cache_dir=tmp_path)[0]
    assert (first["sentences"], first["objects"][0]["box"]) == ([["a sofa", "it is red"]], sofa["box"])


def test_a_file_that_is_no_image_is_never_published_as_one(jsonl, tmp_path):
    (tmp_path / "diary.txt").write_text("Dear diary")
    with pytest.raises(InputError, match=r"diary\.txt: not an image"):
        publish(jsonl([{"id": 1, "image": "diary.txt", "split": "test"}]), "you/mine", dry_run=tmp_path / "dry")
    assert not (tmp_path / "dry").exists()


def test_a_corpus_of_the_users_own_is_not_credited_to_concadias_authors(hub, tmp_path):
    own = record(1, "train") | {"orig_filename": "/home/user/site/cat.jpg", "license": {"name": "CC0"}}
    folder = write_concadia(tmp_path / "corpus", [own])
    (folder / "articles.json").write_text(json.dumps({"format": 1, "articles": []}))
    publish(folder, "you/corpus")
    (row,) = datasets.load_dataset("you/corpus", split="train")
    assert (row["source_url"], row["license"]["name"]) == (None, "CC0")
    assert "`caption`" in card(hub, "you/corpus").text
    assert "Kreiss" not in card(hub, "you/corpus").text


def test_shards_keep_the_order_and_those_of_an_earlier_upload_are_removed(hub, tmp_path, monkeypatch):
    folder = write_concadia(tmp_path / "data", [record(number, "train") for number in range(5)])
    hub.add("you/concadia", {"data/notes.txt": b"mine"}, "dataset")
    with monkeypatch.context() as small:
        small.setattr(parquet, "_GROUP_BYTES", 1)
        small.setattr(parquet, "SHARD_BYTES", 1000)
        assert "data/train-00002-of-00003.parquet" in publish(folder, "you/concadia").files
    assert list(datasets.load_dataset("you/concadia", split="train")["image_id"]) == list("01234")
    publish(folder, "you/concadia", images=False)
    kept = {name for name in hub.files("you/concadia", "dataset") if name.startswith("data/")}
    assert kept == {"data/notes.txt", "data/train-00000-of-00001.parquet"}


def test_absolute_paths_on_several_drives_leave_no_users_name_in_the_ids(jsonl, tmp_path):
    rows = [{"image": path, "split": "test"} for path in ("/home/user/a/1.jpg", "/mnt/user/b/1.jpg")]
    publish(jsonl(rows), "you/mine", dry_run=tmp_path / "dry")
    assert pq.read_table(tmp_path / "dry" / "text")["id"].to_pylist() == ["a/1.jpg", "b/1.jpg"]


def test_a_table_is_read_as_by_every_command_and_comes_back_the_same(hub, cli, tmp_path):
    (photos := tmp_path / "private" / "photos").mkdir(parents=True)
    for number in range(10):
        Image.new("RGB", (number + 1, 2)).save(photos / f"{number}.png")
    lines = [f"{photos / f'{number}.png'};Bild {number}\n" for number in range(10)]
    (tmp_path / "table.csv").write_text("Foto;Satz\n" + "".join(lines))
    columns = ("--image-column", "Foto", "--reference-column", "Satz")
    assert cli("publish", tmp_path / "table.csv", "you/mine", *columns, "--dry-run", tmp_path / "dry").returncode == 0
    back = read_examples(tmp_path / "dry")
    assert {(one.id, *(text.string for text in one.references)) for one in back} == {
        (f"{number}.png", f"Bild {number}") for number in range(10)
    }
    assert Counter(one.split for one in back) == {"train": 6, "validation": 2, "test": 2}
