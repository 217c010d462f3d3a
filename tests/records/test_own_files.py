"""The same three images with their captions, in every form in which users bring them."""

import io
import json
import pickle
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import ExifTags, Image

from tellmore import InputError
from tellmore.records import (
    Columns,
    Data,
    Example,
    ImageObject,
    in_split,
    read_examples,
    read_predictions,
    seeded_splits,
)
from tellmore.records.joined import read_joined, read_references

TEXTS = {"a.png": ["A café, open", "NA"], "b.png": ["null"], "c.png": ['The "Ritz"']}
COLOURS = {"a.png": (255, 0, 0), "b.png": (0, 255, 0), "c.png": (0, 0, 255)}
PAIRS = [(name, text) for name, texts in TEXTS.items() for text in texts]
CSV = 'a.png,"A café, open"\na.png,NA\nb.png,null\nc.png,"The ""Ritz"""\n'
NUMBERS = {name: 17 + index for index, name in enumerate(TEXTS)}
FILES = {
    "long.csv": "image,caption\n" + CSV,
    "joined.csv": "image,caption\n" + CSV.replace("b.png", "\ufeffimage,caption\nb.png"),
    "typed.csv": "file_name, text\n" + CSV.replace(".png,", ".png, "),
    "excel.csv": "Captions;;\r\nsep=;\r\n Image Name ;Alt-Text;\r\n;;\r\n" + CSV.replace(".png,", ".png;"),
    "titled.csv": "Description,Our photos\nID,2024\n\nimage,caption\n" + CSV,
    "prose.csv": "Image, caption and source\nimage;caption\n" + CSV.replace(".png,", ".png;"),
    "lone.csv": "Captions\nBild,Text\n" + CSV,
    "camel.csv": "ImageId,GroundTruth\n" + CSV.replace(".png", ""),
    "twice.csv": 'image,text,text.1\na.png,"A café, open",NA\nb.png,null,\nc.png,"The ""Ritz""",\n',
    "numbered.csv": 'image,text 1,text 2\na.png,"A café, open",NA\nb.png,null,\nc.png,"The ""Ritz""",\n',
    "oriented.json": json.dumps({"columns": ["image", "caption"], "index": [0, 1, 2, 3], "data": PAIRS}),
    "guessed.csv": "Bild,description\n" + CSV,
    "windows.csv": "path,caption\n" + "".join(f"C:\\Users\\me\\images\\{line}\n" for line in CSV.splitlines()),
    "shouted.csv": "image,caption\n" + CSV.replace("a.png", "Images\\A.PNG"),
    "wide.tsv": 'filename\tcaption_1\tcaption_2\na.png\tA café, open\tNA\nb.png\tnull\t\nc.png\tThe "Ritz"\t\n',
    "unnumbered.csv": 'image,caption,caption 2\na.png,"A café, open",NA\nb.png,null,\nc.png,"The ""Ritz""",\n',
    "plural.csv": "image_id,references\n" + CSV,
    "mixed.jsonl": "\n".join(
        json.dumps({"image": name, "Text" if text == "NA" else "text": text}) for name, text in PAIRS
    ),
    "lines.jsonl": "\n".join(json.dumps({"file_name": name, "text": text}) for name, text in PAIRS),
    "list.json": json.dumps([{"image": f"images/{name}", "captions": texts} for name, texts in TEXTS.items()]),
    "mapping.json": json.dumps(TEXTS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": [{"img": name, "caption": text} for name, text in PAIRS]}),
    "pandas.json": json.dumps(
        {key: dict(enumerate(pair[at] for pair in PAIRS)) for at, key in enumerate(["image", "caption"])}
    ),
    "flickr.token": "".join(f"{name}#{index}\t{text}\n" for index, (name, text) in enumerate(PAIRS)),
    "results.csv": "image_name| comment_number| comment\n"
    + "".join(f"{name}| {index}{'|' if index else '  '} {text}\n" for index, (name, text) in enumerate(PAIRS)),
    "annotations/coco.json": json.dumps(
        {
            "images": [{"id": number, "file_name": name} for name, number in NUMBERS.items()],
            "annotations": [{"id": 1, "image_id": NUMBERS[name], "caption": text} for name, text in PAIRS],
        }
    ),
    "karpathy.json": json.dumps(
        {
            "images": [
                {"filepath": "images", "filename": name, "sentences": [{"raw": one, "tokens": ["x"]} for one in texts]}
                for name, texts in TEXTS.items()
            ]
        }
    ),
    "stanford.json": json.dumps(
        [
            {"url": f"https://example.org/VG/{name}", "image_id": NUMBERS[name], "paragraph": text}
            for name, text in PAIRS
        ]
    ),
}


def png(name):
    Image.new("RGB", (4, 4), COLOURS[name]).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Writes a file into a folder whose `images/` holds the three images."""
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / "cache"))

    def write(name, content, encoding="utf-8"):
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    for name in TEXTS:
        write(f"images/{name}", png(name))
    return write


def seen(examples):
    return [(Image.open(one.image).getpixel((0, 0)), [text.string for text in one.references]) for one in examples]


EXPECTED = [(COLOURS[name], texts) for name, texts in TEXTS.items()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_images_and_texts(save, name, encoding):
    assert seen(read_examples(save(name, FILES[name], encoding))) == EXPECTED


@pytest.mark.parametrize("name", FILES)
def test_every_format_serves_as_references_for_scores(save, name):
    found = read_references(save(name, FILES[name]))
    assert [[text.string for text in one.references] for one in found] == list(TEXTS.values())


@pytest.mark.parametrize("cell", [png, lambda name: {"bytes": png(name), "path": name}, lambda name: f"images/{name}"])
def test_parquet_may_hold_the_images_themselves(save, cell):
    path = save("data/train-00000-of-00001.parquet", "")
    pq.write_table(pa.Table.from_pylist([{"photo": cell(name), "caption": text} for name, text in PAIRS]), path)
    folder = path.parents[1]
    assert seen(read_examples(path, folder)) == seen(read_examples(folder)) == EXPECTED
    assert {example.split for example in read_examples(folder)} == {None}


def test_datasets_objects_and_folders_keep_their_images_labels_and_splits(save, tmp_path):
    import datasets

    images = [Image.open(io.BytesIO(png(name))) for name in TEXTS]
    whole = datasets.Dataset.from_dict({"jpg": images, "captions": list(TEXTS.values()), "kind": [0, 1, 0]})
    whole = whole.cast_column("kind", datasets.ClassLabel(names=["a room", "a street"]))
    parts = datasets.DatasetDict({"train": whole.select([0, 1]), "val": whole.select([2])})
    parts.save_to_disk(tmp_path / "saved")
    for source in (
        whole,
        whole.to_iterable_dataset(),
        whole.with_format("numpy"),
        list(whole),
        parts,
        tmp_path / "saved",
    ):
        assert seen(read_examples(source)) == EXPECTED
    found = read_examples(Data(parts, Columns(reference="kind")))
    assert [(one.id, one.split, one.references[0].string) for one in found] == [
        ("train-0", "train", "a room"),
        ("train-1", "train", "a street"),
        ("validation-0", "validation", "a room"),
    ]


def test_a_repositorys_card_is_followed_and_na_stays_text(save, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "hf")
    save("rows.csv", FILES["long.csv"])
    card = (
        "---\nconfigs:\n- config_name: one\n  data_files: rows.csv\n- config_name: two\n  data_files: rows.csv\n---\n"
    )
    folder = save("README.md", card).parent
    assert seen(read_examples(Data(folder, config="two"))) == EXPECTED
    with pytest.raises(InputError, match="--data-config"):
        read_examples(folder)


def test_a_folder_of_images_needs_no_table(save):
    save("images/._a.png", "a shadow copy")
    save("images/a.png.TXT", "zero")
    folder = save("images/b.txt", "one\n\ntwo\n").parent
    found = [(one.id, [text.string for text in one.references]) for one in read_examples(folder)]
    assert found == [("a.png", ["zero"]), ("b.png", ["one", "two"]), ("c.png", [])]


def test_metadata_in_folders_named_after_splits(save, caplog):
    save("train/1.png", png("a.png"))
    save("val/1.png", png("b.png"))
    save("train/metadata.csv", "file_name,text\n1.png,one\n")
    folder = save(
        "val/metadata.jsonl", '{"file_name": "1.png", "text": "two", "objects": {"bbox": [[0, 0, 1, 1]]}}'
    ).parents[1]
    found = read_examples(folder)
    assert [(one.id, one.split) for one in found] == [("train/1.png", "train"), ("val/1.png", "validation")]
    assert seen(found) == [(COLOURS["a.png"], ["one"]), (COLOURS["b.png"], ["two"])]
    assert "3 images are in no row of the metadata" in caplog.text
    assert "'objects' is not read" in caplog.text


def test_each_splits_folder_may_have_its_own_captions(save):
    for split, name in (("train", "a.png"), ("test", "b.png")):
        save(f"{split}/1.png", png(name))
        folder = save(f"{split}/captions.txt", f"1.png#0\tin {split}\n").parents[1]
    assert seen(read_examples(folder)) == [(COLOURS["b.png"], ["in test"]), (COLOURS["a.png"], ["in train"])]


def test_karpathys_restval_is_train_and_cocos_id_is_kept(save):
    record = {"filename": "a.png", "cocoid": 9, "imgid": 0, "split": "restval", "sentences": [{"tokens": ["a", "b"]}]}
    (example,) = read_examples(save("dataset_coco.json", json.dumps({"images": [record]})).parent)
    assert (example.id, example.split, example.references[0].string) == ("9", "train", "a b")


def test_stanfords_splits_come_from_the_lists_beside_it(save):
    save("train_split.json", "[17]")
    save("test_split.json", "[19]")
    found = read_examples(save("paragraphs_v1.json", FILES["stanford.json"]))
    assert [(one.id, one.split) for one in found] == [("17", "train"), ("18", "extra"), ("19", "test")]


def test_flags_name_the_other_columns(save):
    path = save("de.csv", "Nr;Foto;Maske;Satz 1;Satz 2;Absatz;Teil\n17,0;a.png;b.png;eins;zwei;drumherum;Dev\n")
    columns = Columns(id="nr", image="FOTO", reference=["Satz 1", "Satz 2"], context="Absatz", split="Teil")
    (one,) = read_examples(Data(path, columns))
    assert (one.id, one.image.name, one.context, one.split) == ("17", "a.png", "drumherum", "validation")
    assert [text.string for text in one.references] == ["eins", "zwei"]


def test_concadias_caption_can_be_the_reference_and_its_description_the_context(save):
    record = {
        "filename": "a.png",
        "split": "val",
        **{key: {"raw": f" the {key}"} for key in ("description", "caption", "context")},
    }
    path = save("wiki_split.json", json.dumps({"images": [record]}))
    swapped = Data("concadia", Columns(reference="caption", context="description"))
    found = [*read_examples(path), *read_examples(path.parent), *read_examples(swapped, path.parent)]
    assert [(one.references[0].string, one.context) for one in found] == [
        *[("the description", "the context")] * 2,
        ("the caption", "the description"),
    ]
    assert len({(one.id, one.image, one.split) for one in found}) == 1


def test_an_image_in_another_folder_is_not_taken_for_a_missing_one(save):
    found = read_examples(save("x.csv", "id,image\n1,train/a.png\n2,b.png\n3,images/b.png\n"))
    assert [one.image.exists() for one in found] == [False, False, True]


@pytest.mark.parametrize(
    ("name", "content", "warning"),
    [
        ("x.csv", "image,Satz\na.png,ein Haus\n", "--reference-column 'satz'"),
        ("x.csv", "image,caption,\na.png,a dog, running\n", "line 2: ' running' is not read"),
        ("x.csv", "image,caption,caption_1,caption_2\na.png,x,y,z\n", "but not 'caption'"),
        ("x.csv", "id,image,caption\n1,a.png,x\n2,a.png,y\n", "line 3: the ids '1' and '2' have one image"),
        ("x.csv", b"image,caption\na.png,\x84Fu\xdf\x93\n", "read as Windows-1252"),
        ("x.jsonl", '{"id": 1, "text": "x"}\n{"id": 2, "txet": "y"}', "line 2: the text is empty"),
        ("x.json", '{"train": [{"id": 1}], "holdout": [{"id": 2}]}', "not those under 'holdout'"),
    ],
)
def test_what_is_not_read_as_written_gets_one_warning(save, caplog, name, content, warning):
    read_examples(save(name, content))
    (message,) = caplog.messages
    assert warning in message


def test_a_row_is_not_taken_for_the_header_or_for_regions(save):
    assert seen(read_examples(save("x.csv", "Bild,Art,Text\na.png,photo,text\n"))) == [(COLOURS["a.png"], ["text"])]
    found = read_examples(save("x.tsv", 'image\tcaptions\na.png\t[]\nb.png\t["x"]\n'))
    assert seen(found) == [(COLOURS["a.png"], []), (COLOURS["b.png"], ["x"])]


def test_a_line_break_in_a_cell_does_not_depend_on_the_line_ends(save):
    assert seen(read_examples(save("x.csv", 'image,caption\r\na.png,"x\r\ny"\r\n')))[0][1] == ["x\ny"]


def test_small_ids_name_images_only_if_all_have_one(save):
    save("7.png", png("a.png"))
    save("007.png", png("b.png"))
    assert [one.image.name for one in read_examples(save("x.csv", "id,text\n7,x\n007,y\n"))] == ["7.png", "007.png"]
    assert [one.image for one in read_examples(save("x.csv", "id,text\n6,x\n7,y\n"))] == [None, None]


def test_tables_follow_the_folders_that_are_named_after_splits(save, caplog):
    for split, name in (("test", "a.png"), ("train", "b.png")):
        save(f"{split}/1.png", png(name))
        save(f"{split}.csv", f"image,text\n1.png,in {split}\n")
    whole = save("all.csv", "image,text\ntest/1.png,in test\ntrain/1.png,in train\n")
    found = read_examples(whole.parent)
    assert found == read_examples(whole)
    assert [(one.split, one.image.parent.name) for one in found] == [("test", "test"), ("train", "train")]
    assert "without 'all.csv'" in caplog.text
    with pytest.raises(InputError, match=r"train\.csv and .*train\.jsonl could both"):
        read_examples(save("train.jsonl", '{"image": "1.png", "text": "in train"}').parent)


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [("RGB", "JPEG", {}), ("CMYK", "JPEG", {}), ("RGB", "TIFF", {}), ("P", "PNG", {"transparency": 0})],
)
def test_a_cameras_image_in_memory_looks_as_its_file_does(save, mode, kind, options):
    from modeling_relation_transformer.images import open_image

    exif, path = Image.Exif(), save("photo", "")
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2020:01:01 00:00:00"
    Image.new(mode, (6, 4)).save(path, kind, exif=exif, **options)
    (example,) = read_examples([{"images": [Image.open(path)]}])
    stored = open_image(example.image)
    assert (stored.size, stored.tobytes()) == ((4, 6), open_image(path).tobytes())


def test_objects_that_are_no_rows_or_hold_a_broken_image_are_refused(save):
    with pytest.raises(InputError, match="rows as dicts, not int"):
        read_examples({"train": 1})
    with pytest.raises(InputError, match="row 0: the image cannot be read"):
        read_examples([{"image": Image.open(save("cut.png", png("a.png")[:45]))}])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.csv", "image,caption,description\na.png,x,y\n", "could both be the references"),
        ("x.csv", "image,caption,target\na.png,x,3\n", "could both be the references"),
        ("x.csv", "left,right,caption\na.png,b.png,x\n", "could both be the images"),
        ("x.csv", "Nr,Satz\n1,x\n", "no header has a column named.*--image-column"),
        ("x.csv", "id,image,caption\n1,a.png,x\n1,b.png,y\n", "line 3: the id '1' is repeated.*another image"),
        ("x.csv", "image,split,caption\na.png,train,x\na.png,test,y\n", "line 3.*another split"),
        ("x.csv", "id,caption\n1.23457E+11,x\n", "line 2.*a spreadsheet has rounded"),
        ("x.json", '{"a.png": "one", "a.png": "two"}', "the key 'a.png' twice"),
        ("x.jsonl", '{"id": 1, "x": ' + "[" * 100 + "]" * 100 + "}", "line 1.*the limit is 100 levels"),
        ("x.jsonl", json.dumps({"id": 1, "text": "x" * 100_001}), "line 1.*the limit is 100,000"),
        ("x.csv", "id,caption\n1,a dog\0\n", "NUL character in line 2"),
        ("x.parquet", "not Parquet", "cannot be read as Parquet"),
        ("x.pkl", pickle.dumps([{"id": 1}]), "pickled code is never run"),
        ("x.xlsx", b"PK\x03\x04", "cannot be read as an Excel workbook"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(save, name, content, cause):
    with pytest.raises(InputError, match=rf"{name}.*{cause}"):
        read_examples(save(name, content))


def test_two_different_images_of_one_name_are_refused(save):
    save("thumbnails/a.png", png("b.png"))
    with pytest.raises(InputError, match=r"'a\.png' could be .*images.* or .*thumbnails"):
        read_examples(save("x.csv", "image\na.png\n"))


@pytest.mark.parametrize(("name", "start"), [("x.jsonl", '{"id": 1}\n'), ("x.csv", "id\n")])
def test_a_row_past_the_limit_is_refused(save, monkeypatch, name, start):
    monkeypatch.setattr("tellmore.records.files.text_files.LONGEST_ROW", 1000)
    with pytest.raises(InputError, match="line 2: the row has more than 1,000 characters"):
        read_examples(save(name, start + "1" * 1001))


def test_seeded_splits_depend_on_the_seed_alone_and_keep_an_images_rows_together(tmp_path):
    examples = [Example(str(number), tmp_path / f"{number // 2}.png") for number in range(200)]
    drawn = seeded_splits(examples)
    assert Counter(one.split for one in drawn) == {"train": 160, "validation": 20, "test": 20}
    assert len({(one.image, one.split) for one in drawn}) == 100
    assert seeded_splits(examples[::-1]) == drawn[::-1]
    assert in_split(examples, "test", "data") == [one for one in drawn if one.split == "test"]
    assert in_split(examples, "test", Data("data", split_seed=1)) != in_split(examples, "test", "data")
    assert in_split(examples, "all", "data") == examples


@pytest.mark.parametrize("ids", [("17.0", "18.0", "19.0"), ("a.png", "b.png", "c.png"), ("a", "b", "c")])
def test_predictions_find_their_references_by_number_or_by_image_name(save, ids):
    predictions = save(
        "p.csv", "id,prediction\n" + "".join(f"{one},text {at}\n" for at, one in [*enumerate(ids)][::-1])
    )
    assert len(read_predictions(predictions)) == 3
    joined = read_joined([predictions], [save("coco.json", FILES["annotations/coco.json"])], Columns())
    assert [one.id for one in joined.examples] == ["17", "18", "19"]
    assert [text.string for text in joined.systems["default"]] == ["text 0", "text 1", "text 2"]


def test_an_id_matches_whether_or_not_its_accent_is_stored_apart(save):
    predictions = save("p.csv", "id,prediction\ncafe\u0301,one\nbar,two\n")
    joined = read_joined([predictions], [save("r.csv", "id,reference\nbar,2\ncaf\u00e9,1\n")], Columns())
    assert [one.references[0].string for one in joined.examples] == ["2", "1"]
    assert [text.string for text in joined.systems["default"]] == ["two", "one"]


def test_a_table_of_predictions_may_carry_objects(save):
    rows = read_predictions(
        save("p.tsv", """id\ttext\tobjects\n1\tx\t[{"label": "bed", "box": [0, 0, 1, 1]}]\n2\ty\t""")
    )
    assert [row.objects for row in rows] == [(ImageObject("bed", (0, 0, 1, 1)),), None]


@pytest.mark.parametrize("cell", ['[{"label": "dog", "box": [10, 20, 100, 200]}]', "0", "dog"])
def test_another_tools_objects_do_not_keep_a_table_of_predictions_from_being_read(cell, save, caplog):
    (row,) = read_predictions(save("p.tsv", f"id\ttext\tobjects\n1\tx\t{cell}\n"))
    assert (row.text.string, row.objects) == ("x", None)
    assert "'objects' is not read" in caplog.text


def test_objects_in_pixels_do_not_keep_texts_from_being_scored(save):
    path = save(
        "p.jsonl", '{"id": 1, "text": "x", "references": ["y"], "objects": [{"label": "a", "box": [0, 0, 9, 9]}]}'
    )
    assert [text.string for text in read_joined([path], [], Columns()).systems["default"]] == ["x"]
    with pytest.raises(InputError, match=r"must lie in 0\.\.1"):
        read_predictions(path)


def test_of_two_kinds_of_reference_file_the_one_with_ids_is_named(save):
    files = [save("lines.txt", "one\n"), save("ids.csv", "id,reference\n7,one\n")]
    with pytest.raises(InputError, match=r"ids\.csv: it has ids"):
        read_joined([save("p.txt", "one\n")], files, Columns())


def test_the_published_coco_files(real_data):
    captions = read_examples(real_data("formats/coco_mini_captions_val2017.json"))
    assert (len(captions), sum(len(one.references) for one in captions)) == (79, 395)
    instances = read_examples(real_data("formats/coco_mini_instances_val2017.json"))
    assert (len(instances), sum(len(one.objects) for one in instances)) == (79, 624)
