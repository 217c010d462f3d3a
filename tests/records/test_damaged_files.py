"""A small valid file for each reader, damaged at random, gives a result or a clear error."""

import gzip
import io
import json
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tellmore import InputError
from tellmore.grid.design import load_design
from tellmore.records import Data, Example, Text, read_examples, read_objects, read_predictions
from tellmore.records.data import Columns
from tellmore.records.files.archives import count_files, unpacked
from tellmore.records.files.word_vectors import WordVectorFile
from tellmore.records.files.yaml_text import parse_yaml
from tellmore.records.joined import read_joined
from tellmore.records.regions.content import read_content
from tellmore.scoring import tokenize
from tellmore.scoring.meteor.language import english
from tellmore.scoring.meteor.normalize import normalize
from tellmore.training.recipe import load_recipe
from tests.fuzzing import fuzz
from tests.packing import json_lines, packed

PROSE = """Mr. O'Neil's 1 1/2-year-old can't sit (www.cats.org/a, <b x="1">me@x.com</b>) on No. 5... "Why?"\n1. Bed:"""
OBJECT = {"label": "cat", "attribute": "white", "score": 0.9, "box": [0.1, 0.2, 0.5, 0.6]}
SENTENCE = {"raw": "A cat.", "tokens": ["a", "cat"]}
COCO_IMAGES = [{"id": number, "file_name": f"{number}.jpg", "width": 8, "height": 6} for number in (1, 2)]
KNOWN = [Example("1"), Example("2"), Example("ADE_val_1")]


def lines(*rows):
    return json_lines(rows)


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO(), compression="none")
    return buffer.getvalue()


def zipped(*names):
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(ZipInfo(name), "pixels" * 3, ZIP_DEFLATED)
    return buffer.getvalue()


def archive(path):
    return unpacked(path), count_files(path)


def beside(name):
    return lambda path: objects(path.with_name(name))


def examples(path):
    return [(one.image and one.image.name, [text.sentences for text in one.references]) for one in read_examples(path)]


def folder(path):
    return examples(path.parent)


def predictions(path):
    return read_predictions(path), read_joined([path], [], Columns())


def references(path):
    return read_joined([path.with_name("texts.jsonl")], [path], Columns())


def objects(path):
    return read_objects(path.parent if path.name.startswith("ADE_") else path, KNOWN)


def regions(path):
    return [read_content(one.regions) for one in read_examples(path) if one.regions]


def vectors(path):
    return WordVectorFile(path).vectors(["cat", "Dog", "unknown"])


def prose(path):
    text = path.read_bytes().decode(errors="surrogateescape")
    return Text(text).sentences, normalize(text, english()), normalize(tokenize(text), english())


BOXES, FEATURES = packed([[0, 0, 4, 3], [1, 1, 8, 6]]), packed(np.ones((2, 8)))
LABELS = f"{packed([0, 1], '<i8')}\t{packed([0.9, 0.5])}"
VINVL = {"rect": [0, 0, 4, 3], "class": "cat", "conf": 0.9, "attributes": ["white"], "attr_scores": [0.5]}
BINARY_VECTORS = b"2 3\n" + b"".join(word + np.ones(3, "<f4").tobytes() + b"\n" for word in (b"cat ", b"dog "))

# The file that is damaged, its reader and its content.
CASES = {
    "examples.jsonl": (
        examples,
        lines(
            {"id": 1, "image": "1.jpg", "split": "val", "references": ["A cat.", ["A", "b"]], "objects": [OBJECT]},
            {"id": "2", "image": "2.jpg", "context": "Cats.", "references": ["A dog."], "objects": []},
        ),
    ),
    "table.csv": (
        examples,
        "Our photos\nimage,caption,split,objects\n"
        f"1.jpg,\"A cat, white\",train,\"[{OBJECT}]\"\n2.jpg,\"['a' 'b' 'c']\",test,\n",
    ),
    "table.tsv": (references, 'id\tcaption_1\tcaption_2\n1\t"A" cat\tNA\n2\t["a", "b"]\t\n'),
    "table.parquet": (examples, parquet([{"id": 1, "image": {"bytes": b"GIF8", "path": "a.gif"}, "text": ["a"]}])),
    "pandas.json": (examples, json.dumps({"image": {"0": "1.jpg", "1": "2.jpg"}, "caption": {"0": "a", "1": "b"}})),
    "split.json": (examples, json.dumps({"columns": ["image", "caption"], "data": [["1.jpg", "a"], ["2.jpg", "b"]]})),
    "keyed.json": (references, json.dumps({"1": ["A cat."], "2": ["A dog.", "A pup."]}, indent=1)),
    "captions.json": (
        references,
        json.dumps({"images": COCO_IMAGES, "annotations": [{"image_id": n, "caption": "A cat."} for n in (1, 2)]}),
    ),
    "instances.json": (
        objects,
        json.dumps(
            {
                "images": COCO_IMAGES,
                "categories": [{"id": 3, "name": "cat"}],
                "annotations": [{"image_id": 1, "category_id": 3, "bbox": [1, 1, 4, 3], "score": 0.5}],
            }
        ),
    ),
    "dataset_coco.json": (
        examples,
        json.dumps({"images": [{"filepath": "v", "filename": "1.jpg", "cocoid": 1, "sentences": [SENTENCE]}]}),
    ),
    "ADE_val_1.json": (
        objects,
        json.dumps(
            {
                "annotation": {
                    "imsize": [6, 8, 3],
                    "object": [{"name": "bed", "parts": {"part_level": 0}, "polygon": {"x": [0, 2], "y": [0, 3]}}],
                }
            }
        ),
    ),
    "wiki_split.json": (
        folder,
        json.dumps(
            {
                "images": [
                    {"filename": "1.jpg", "split": "val", "article_id": 7, "license": {"name": "CC0"}}
                    | dict.fromkeys(("description", "caption", "context"), SENTENCE)
                ]
            }
        ),
    ),
    "sequences.csv": (folder, "image_id\timage_path\td1\td2\td3\td4\td5\n1\tb/1.jpg\ta\tb\tc\td\te\n"),
    "Flickr8k.token.txt": (examples, "1.jpg#0\tA cat .\n1.jpg#1\tA white cat .\n"),
    "results.csv": (examples, "image_name| comment_number| comment\n1.jpg| 0| A cat .\n2.jpg| 0 A dog .\n"),
    "predictions.jsonl": (
        predictions,
        lines(*({"id": 1, "system": name, "text": "a", "references": ["b"], "objects": [OBJECT]} for name in "ab")),
    ),
    "predictions.csv": (predictions, "img;prediction;reference\n1.jpg;\"a;b\";['c', 'd']\n2.jpg;null;e\n"),
    "predictions.txt": (predictions, "A cat.\n\nA dog.\n"),
    "bottom-up.tsv": (regions, f"1\t8\t6\t2\t{BOXES}\t{FEATURES}\n2\t8\t6\t0\t\t\n"),
    "lxmert.tsv": (objects, f"1\t6\t8\t{LABELS}\t{LABELS}\t2\t{BOXES}\t{FEATURES}\n"),
    "vinvl.tsv": (objects, f"1\t{json.dumps({'objects': [VINVL | {'feature': packed([1, 2])}]})}\n2\t[]\n"),
    "features.tsv": (regions, f"1\t1\t{packed([1, 2, 3, 0, 0, 1, 1, 1, 1])}\n"),
    "glove.txt": (vectors, "cat 1 0 0.5\ndog 0 1e-3 -1\n. . 1 2 3\n"),
    "words.vec": (vectors, "2 3\ncat 1 0 0.5\ndog 0 1 0\n"),
    "words.bin": (vectors, BINARY_VECTORS),
    "words.bin.gz": (vectors, gzip.compress(BINARY_VECTORS, mtime=0)),
    "resized.zip": (archive, zipped("resized/", "resized/1.jpg", "resized/\xe9.jpg")),
    "hw.tsv": (beside("vinvl.tsv"), '1\t[{"height": 6, "width": 8}]\n'),
    "objects_vocab.txt": (beside("lxmert.tsv"), "__background__\ncat,kitten\ndog\n"),
    "llava.json": (
        lambda path: read_examples(Data(path, Columns(reference="conversations"))),
        json.dumps([{"id": 1, "conversations": [{"role": "assistant", "content": [{"text": "A cat."}]}]}]),
    ),
    "recipe.yaml": (
        load_recipe,
        "epochs: 2\nlearning_rate: 1.0e-3\nmixed_precision: no\nmodel:\n  hidden_size: &a 32\n  intermediate_size: *a\n"
        "regions: {detector: null, grid: 2}\n",
    ),
    "grid.yaml": (
        load_design,
        "models:\n  A: resnet-lstm-tiny\n  B: {recipe: oscar-tiny, overrides: [epochs=1]}\n"
        "contexts: [none, other]\nseeds: [0, 1]\ntest_decoder: b2\n",
    ),
    "prose.txt": (prose, PROSE),
}
BESIDE = {
    "texts.jsonl": lines({"id": 1, "text": "a"}, {"id": 2, "text": "b"}),
    "splits.json": '{"1": "val"}',
    "objects_vocab.txt": "cat\ndog\n",
    "attributes_vocab.txt": "white\nblack\n",
    **{name: CASES[name][1] for name in ("hw.tsv", "vinvl.tsv", "lxmert.tsv")},
}


@pytest.mark.parametrize("name", CASES)
def test_a_damaged_file_gives_a_result_or_a_clear_error(name, tmp_path, monkeypatch):
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / ".cache"))
    for neighbour, text in BESIDE.items():
        (tmp_path / neighbour).write_text(text)
    fuzz(tmp_path / name, *CASES[name], tries=30)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("instances.json", CASES["instances.json"][1].replace("[1, 1,", f"[{10**400}, 1,"), "'bbox' must be four"),
        ("hw.tsv", '1\t[{"height": 1e999, "width": 8}]', "line 1: expected"),
        ("glove.txt", "cat 1 1e60\n", "not 2 finite numbers"),
        ("words.vec", f"2 {'3' * 5000}\ncat 1 0\n", "line 2: expected a word and 1 numbers"),
    ],
    ids=["box", "size", "vector", "header"],
)
@pytest.mark.filterwarnings("error")
def test_a_huge_number_is_refused(name, content, message, tmp_path):
    for file, text in (BESIDE | {name: content}).items():
        (tmp_path / file).write_text(text)
    with pytest.raises(InputError, match=message):
        CASES[name][0](tmp_path / name)


def test_an_archive_that_lost_its_start_is_refused(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped("1.jpg", "2.jpg")[20:])
    with pytest.raises(InputError, match="not a whole ZIP archive"):
        count_files(tmp_path / "a.zip")


def test_a_corpus_of_a_later_format_is_refused(tmp_path):
    (tmp_path / "wiki_split.json").write_text('{"format": 2, "images": []}')
    with pytest.raises(InputError, match="its format is 2, and this version reads 1"):
        read_examples(tmp_path)


def test_a_long_list_that_is_cut_off_stays_text(tmp_path):
    """Each space could belong to the item before or after it, and trying all ways would never end."""
    cell = "[" + "'a' " * 80 + "..."
    (tmp_path / "a.csv").write_text(f"id,caption\n1,{cell}\n")
    assert read_examples(tmp_path / "a.csv")[0].references == (Text(cell),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: {c: 1, c: 2}", "mine.yaml, line 2: .*'c' is there twice"),
        ("a: !!bool maybe", "mine.yaml: not valid YAML"),
        ("a: &a [*a]", "more than 100,000 values"),
        ("a: !!python/name:os.getcwd", "line 1: .*could not determine a constructor"),
    ],
)
def test_yaml_that_could_be_misread_or_never_end_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(text, "mine.yaml")


def test_a_home_folder_that_nobody_has_is_a_missing_path():
    for arguments in (["~nobody-here/a.csv"], ["concadia", "~nobody-here/a"]):
        with pytest.raises(InputError, match=r"~nobody-here/a.*no such"):
            read_examples(*arguments)
