"""The files of evaluation harnesses and of public data sets give the texts that a plain file would."""

import gzip
import io
import json
import tarfile
from unicodedata import normalize

import openpyxl
import pytest
from PIL import Image

from tellmore import InputError
from tellmore.records import Columns, read_examples, read_predictions
from tellmore.records.joined import read_joined
from tellmore.study import study

TEXTS = ["A grey cat sleeps.", "A tram crosses a bridge."]
REFERENCES = [["A cat is asleep.", "A cat's nap."], ["A tram on a bridge.", "A yellow tram."]]
ROWS = list(enumerate(zip(TEXTS, REFERENCES, strict=True)))
VLMEVALKIT = [
    {"index": at, "answer": str(some), "question": "Describe.", "prediction": text} for at, (text, some) in ROWS
]


def joined(*files, columns=None):
    found = read_joined(files[:1], files[1:], columns or Columns())
    (texts,) = found.systems.values()
    return [text.string for text in texts], [[text.string for text in one.references] for one in found.examples]


def saved(path, value):
    path.write_text(json.dumps(value))
    return path


@pytest.mark.parametrize("in_a_list", [False, True])
def test_lmms_eval(in_a_list, jsonl, tmp_path):
    rows = [
        {"doc_id": at, "target": str(some), "filtered_resps": [text] if in_a_list else text}
        for at, (text, some) in ROWS
    ]
    named = Columns(prediction=["filtered_resps"], reference=["target"])
    assert joined(jsonl(rows)) == joined(jsonl(rows), columns=named) == (TEXTS, REFERENCES)
    (tmp_path / "samples.jsonl.gz").write_bytes(gzip.compress(jsonl(rows).read_bytes()))
    assert joined(tmp_path / "samples.jsonl.gz") == (TEXTS, REFERENCES)
    assert joined(saved(tmp_path / "old.json", {"args": {}, "logs": rows})) == (TEXTS, REFERENCES)


def test_vlmevalkit_as_json_and_as_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for cells in (["My results"], [], list(VLMEVALKIT[0]), *(list(row.values()) for row in VLMEVALKIT)):
        book.active.append(cells)
    book.save(tmp_path / "results.xlsx")
    assert joined(tmp_path / "results.xlsx") == joined(saved(tmp_path / "a.json", VLMEVALKIT)) == (TEXTS, REFERENCES)
    assert [row.id for row in read_predictions(tmp_path / "results.xlsx")] == ["0", "1"]


@pytest.mark.parametrize(("name", "cause"), [("a.xlsx", "as an Excel workbook"), ("a.tar", "as a tar file")])
def test_a_damaged_container_is_named(name, cause, tmp_path):
    (tmp_path / name).write_text("id,text\n1,a cat\n")
    with pytest.raises(InputError, match=f"{name}: cannot be read {cause}"):
        read_predictions(tmp_path / name)


@pytest.mark.parametrize("wrap", [lambda text: text, lambda text: {"caption": text}])
def test_maps_from_ids_to_texts(wrap, tmp_path):
    texts = saved(tmp_path / "texts.json", dict(zip("ab", TEXTS, strict=True)))
    references = {key: [*map(wrap, some)] for key, some in zip("ba", REFERENCES[::-1], strict=True)}
    assert joined(texts, saved(tmp_path / "references.json", references)) == (TEXTS, REFERENCES)


def test_vizwiz_leaves_out_canned_captions_and_images_that_have_no_others(tmp_path, caplog):
    notes = [{"image_id": at, "caption": text, "is_precanned": False} for at, (_, some) in ROWS for text in some]
    notes += [{"image_id": 0, "caption": "Too blurred.", "is_precanned": True}]
    notes += [{"image_id": 2, "caption": "Spam.", "is_rejected": True}]
    data = saved(tmp_path / "val.json", {"images": [{"id": at} for at in range(3)], "annotations": notes})
    texts = saved(tmp_path / "a.json", [{"image_id": at, "caption": one} for at, one in enumerate([*TEXTS, "Dark."])])
    assert joined(texts, data) == (TEXTS, REFERENCES)
    assert "2 captions that are marked" in caplog.text
    assert "no other caption: 1 images, '2'" in caplog.text
    assert [example.id for example in read_examples(data)] == ["0", "1"]
    assert study(data, predictions=texts, metrics=["bleu"], out=tmp_path / "out").results["images"]["studied"] == 2


def test_one_name_in_two_unicode_forms_is_one_system(jsonl):
    rows = [{"id": form, "system": normalize(form, "modèle"), "text": "A cat."} for form in ("NFC", "NFD")]
    assert {row.system for row in read_predictions(jsonl(rows))} == {normalize("NFC", "modèle")}


def png(colour):
    Image.new("RGB", (4, 4), colour).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


@pytest.mark.parametrize("packed", [True, False])
def test_webdataset_shards_and_img2dataset_folders(packed, tmp_path):
    members = {"0.png": png("red"), "0.txt": b"A red square.", "0.json": b'{"url": "https://example.org/a.jpg"}'}
    members |= {"1.json": b'{"caption": "A blue square."}', "1.png": png("blue")}
    (tmp_path / "00000_stats.json").write_text("{}")
    if packed:
        with tarfile.open(tmp_path / "00000.tar", "w") as archive:
            for name, content in members.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    else:
        (tmp_path / "00000").mkdir()
        for name, content in members.items():
            (tmp_path / "00000" / name).write_bytes(content)
    found = [(one.id, one.image.read_bytes(), one.references[0].string) for one in read_examples(tmp_path)]
    assert found == [("0", png("red"), "A red square."), ("1", png("blue"), "A blue square.")]


def test_a_shard_that_is_cut_short_is_refused_and_a_stray_one_does_not_hide_the_metadata(jsonl, tmp_path):
    with tarfile.open(tmp_path / "00000.tar", "w") as archive:
        for name, content in {"0.png": png("red"), "0.txt": b"Red.", "0.url.txt": b"x", "1.png": png("blue")}.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    assert read_examples(tmp_path)[0].references[0].string == "Red."
    (tmp_path / "00000.tar").write_bytes((tmp_path / "00000.tar").read_bytes()[: 6 * 512 + 100])
    with pytest.raises(InputError, match="cut short"):
        read_examples(tmp_path)
    jsonl([{"file_name": "a.png", "text": "A cat."}], "metadata.jsonl")
    assert [example.id for example in read_examples(tmp_path)] == ["a.png"]


def test_rows_with_an_index_keep_their_image_as_their_id(jsonl):
    row = {"index": 0, "image": "a.jpg", "question": "What?", "prediction": "A dog.", "answer": "yes"}
    assert read_predictions(jsonl([row]))[0].id == "a.jpg"


def test_a_docci_folder(jsonl, tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "test_00000.png").write_bytes(png("red"))
    row = {"example_id": "test_00000", "split": "test", "image_file": "test_00000.png", "description": "A red square."}
    jsonl([row], "docci_descriptions.jsonlines")
    (example,) = read_examples(tmp_path)
    assert (example.image.is_file(), example.split, example.references[0].string) == (True, "test", "A red square.")
