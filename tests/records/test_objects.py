import json

import numpy as np
import pytest
from PIL import Image

from tellmore import InputError
from tellmore.records import Example, ImageObject, read_objects
from tests.packing import packed

BOXES = [[0, 0, 100, 50], [50, 25, 200, 100]]  # in an image 200 wide and 100 high
UNIT = [(0, 0, 0.5, 0.5), (0.25, 0.25, 1, 1)]


def lxmert_row(key):
    labels = [packed([1, 0], "<i8"), packed([0.5, 0.75]), packed([0, 1], "<i8"), packed([0.25, 0.5])]
    return "\t".join([key, "100", "200", *labels, "2", packed(BOXES), packed(np.ones((2, 8)))]) + "\n"


def vinvl_row(key):
    found = [
        {"rect": BOXES[0], "class": "lamp", "conf": 0.9, "attributes": ["tall", "red"], "attr_scores": [0.1, 0.6]},
        {"rect": BOXES[1], "class": "bed", "conf": 0.8, "attributes": [], "attr_scores": []},
    ]
    return f"{key}\t{json.dumps({'objects': found})}\n"


def coco_file(folder, images):
    document = {
        "images": [{"id": key, "file_name": name, "width": 200, "height": 100} for key, name in images.items()],
        "categories": [{"id": 3, "name": "cat"}, {"id": 4, "name": "dog"}],
        "annotations": [{"image_id": next(iter(images)), "category_id": 4, "bbox": [50, 25, 150, 75]}],
    }
    (folder / "instances.json").write_text(json.dumps(document, indent=1))
    return folder / "instances.json"


def test_coco_gives_unit_boxes_all_its_categories_and_only_the_images_that_it_lists(tmp_path):
    found = read_objects(coco_file(tmp_path, {7: "a.jpg", 8: "b.jpg"}), [Example("7"), Example("8"), Example("9")])
    assert found.objects == {"7": (ImageObject("dog", UNIT[1]),), "8": ()}
    assert found.vocabulary == ("cat", "dog")


def test_row_numbers_are_not_taken_for_cocos_ids(tmp_path):
    examples = [Example("1", tmp_path / "b.jpg"), Example("2", tmp_path / "a.jpg"), Example("3", tmp_path / "z.jpg")]
    found = read_objects(coco_file(tmp_path, {1: "a.jpg", 2: "b.jpg", 3: "c.jpg"}), examples).objects
    assert found == {"1": (), "2": (ImageObject("dog", UNIT[1]),)}


@pytest.mark.parametrize("example", [Example("42"), Example("COCO_val2014_000000000042.jpg")])
def test_lxmerts_numbers_go_through_the_lists_beside_the_file(tmp_path, example):
    (tmp_path / "obj36.tsv").write_text(lxmert_row("COCO_val2014_000000000042"))
    with pytest.raises(InputError, match=r"Put objects_vocab\.txt"):
        read_objects(tmp_path / "obj36.tsv", [example])
    (tmp_path / "objects_vocab.txt").write_text("yolk\nrefrigerator,fridge\ngoal\n")
    (tmp_path / "attributes_vocab.txt").write_text("gray,grey\nred\n")
    found = read_objects(tmp_path / "obj36.tsv", [example])
    assert found.objects[example.id] == (
        ImageObject("yolk", UNIT[1], 0.75, "red", 0.5),
        ImageObject("refrigerator", UNIT[0], 0.5, "gray", 0.25),
    )
    assert found.vocabulary == ("yolk", "refrigerator", "goal")


@pytest.mark.parametrize("size_from", ["hw.tsv", "PNG", "TIFF"])
def test_vinvl_keeps_the_best_attribute_and_finds_the_images_size(tmp_path, size_from):
    (tmp_path / "predictions.tsv").write_text(vinvl_row("a"))
    if size_from != "hw.tsv":
        (turned := Image.Exif())[0x0112] = 6
        Image.new("RGB", (100, 400)).save(tmp_path / "a.png", size_from, exif=turned)
    else:
        (tmp_path / "test.hw.tsv").write_text('a\t[{"height": 100, "width": 400}]\n')
    found = read_objects(tmp_path / "predictions.tsv", [Example("1", tmp_path / "a.png")])
    lamp, bed = ImageObject("lamp", (0, 0, 0.25, 0.5), 0.9, "red", 0.6), ImageObject("bed", (0.125, 0.25, 0.5, 1), 0.8)
    assert (found.objects, found.vocabulary) == ({"1": (lamp, bed)}, None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"1\t200\t100\t2\t{packed(BOXES)}\t{packed(np.ones((2, 8)))}\n", "no labels"),
        (vinvl_row("other"), "nothing in it matches.*'other'"),
        (vinvl_row("1") + vinvl_row("2")[:-9], "line 2: the row is cut off"),
        (vinvl_row("1").replace("0.9", "90"), "line 1: expected a label with a confidence in 0..1"),
    ],
)
def test_a_file_that_cannot_serve_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "found.tsv").write_text(content)
    with pytest.raises(InputError, match=rf"found\.tsv.*{cause}"):
        read_objects(tmp_path / "found.tsv", [Example("1")])


def test_examples_serve_as_a_file_of_objects(jsonl):
    rows = [{"id": 1, "objects": [{"label": "cat", "box": [0, 0, 0.5, 0.5]}]}, {"id": 2}]
    assert read_objects(jsonl(rows), [Example("1"), Example("2")]).objects == {"1": (ImageObject("cat", UNIT[0]),)}


def test_ade20k_polygons_become_boxes(tmp_path):
    bed = {"name": "bed, cot", "attributes": "wood", "polygon": {"x": [50, 200, 90], "y": [25, 30, 100]}}
    leg = {"name": "leg", "attributes": [], "parts": {"part_level": 1}, "polygon": {"x": [0, 100], "y": [50, 0]}}
    (tmp_path / "ADE_val_1.json").write_text(
        json.dumps({"annotation": {"imsize": [100, 200, 3], "object": [leg, bed]}})
    )
    examples, whole = [Example("5", tmp_path / "ADE_val_1.jpg")], ImageObject("bed", UNIT[1], attribute="wood")
    assert read_objects(tmp_path, examples).objects == {"5": (whole, ImageObject("leg", UNIT[0]))}
    assert read_objects(tmp_path, examples, parts=False).objects == {"5": (whole,)}


def test_the_published_samples(real_data):
    instances = read_objects(real_data("formats/coco_mini_instances_val2017.json"), [Example("397133")])
    assert len(instances.vocabulary) == 80
    assert {"person", "oven", "sink"} <= {one.label for one in instances.objects["397133"]}
    (book, *others) = read_objects(real_data("formats/vinvl_predictions.tsv"), [Example("AB-H-1942-II_S223")]).objects[
        "AB-H-1942-II_S223"
    ]
    assert (book.label, len(others)) == ("book", 9)
    example = Example("1", real_data("tell_me_more/images/ADE_train_00000287.jpg"))
    marked = read_objects(real_data("tell_me_more/annotations"), [example]).objects["1"]
    assert (len(marked), marked[0].label, marked[0].box) == (14, "wall", (0, 0, 422 / 1142, 383 / 867))
