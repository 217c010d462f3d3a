import json
from dataclasses import replace

import pytest
from PIL import Image

from tellmore.describing import describe
from tellmore.discourse import load_linker
from tellmore.grounding.linker_table import LINKERS, LinkerEntry
from tellmore.grounding.objects import ObjectFinder
from tellmore.grounding.pipeline import ground
from tellmore.records import Example, ImageObject, Text
from tests.features.test_object_sources import LABELS, tiny_detector

BOX = (0.0, 0.0, 0.5, 1.0)


@pytest.fixture
def images(tmp_path):
    for colour in ("red", "blue"):
        Image.new("RGB", (40, 30), colour).save(tmp_path / f"{colour}.png")
    return [tmp_path / "red.png", tmp_path / "blue.png"]


class NamingLinker:
    """Needs only the image, and gives every phrase one box that is labelled with the file's name."""

    reads_pixel_colours = False

    def __init__(self, encoder):
        self.calls, self._kinds = [], load_linker()

    def record(self):
        return {"name": "naming"}

    def link(self, texts, objects, vocabulary=None, min_score=0.4, pictures=()):
        self.calls.append([picture and picture.path.stem for picture in pictures])
        return [
            replace(
                linked,
                links=tuple(replace(link, objects=(0,)) for link in linked.links),
                objects=(ImageObject(picture.path.stem, BOX),),
            )
            if picture
            else linked
            for linked, picture in zip(self._kinds.link(texts, objects), pictures, strict=True)
        ]


@pytest.fixture
def naming(monkeypatch):
    monkeypatch.setitem(LINKERS, "naming", LinkerEntry(f"{__name__}:NamingLinker", "by file name", ("image",)))
    monkeypatch.setattr(ObjectFinder, "find", lambda *_: pytest.fail("this linker needs no detector"))


def test_a_linker_that_needs_only_images_gets_them_all_at_once_and_another_image_by_chance(naming, images):
    examples = [Example("a", images[0]), Example("b", images[1]), Example("c", images[0]), Example("d")]
    linker = load_linker("naming")
    done = ground(examples, [[Text("A cup.")]] * 4, linker, ObjectFinder(), chance=True)
    assert [row[0].objects and row[0].objects[0].label for row in done.linked] == ["red", "blue", "red", None]
    assert [row[0].objects and row[0].objects[0].label for row in done.by_chance] == ["blue", "red", "blue", None]
    assert linker.calls == [["red", "blue", None]]


def test_link_lists_the_boxes_that_a_linker_brings_and_names_a_row_without_an_image(naming, images, cli, jsonl):
    row = {"id": 1, "text": "A cup.", "image": "red.png", "objects": [{"label": "cup", "box": [0, 0, 1, 1]}]}
    found = json.loads(cli("link", jsonl([row]), "--linker", "naming").stdout)
    assert (found["phrases"][0]["boxes"], found["objects"][0]["label"]) == ([list(BOX)], "red")
    done = cli("link", jsonl([row, {"id": 2, "text": "A cup."}]), "--linker", "naming")
    assert (done.returncode, done.stdout) == (2, "")
    assert "line 2: this linker needs the image, and there is no 'image'" in done.stderr


@pytest.mark.parametrize("name", LINKERS)
def test_a_link_keeps_the_count_and_the_attributes_of_its_phrase(name):
    text = Text("There are two small red chairs. There is a hot dog. There are wooden shelves.")
    (linked,) = load_linker(name).link([text], [[]]) if "objects" in LINKERS[name].needs else pytest.skip()
    expected = [(2, ("small", "red")), (1, ()), (None, ("wooden",))]
    assert [(link.count, link.attributes) for link in linked.links] == expected


@pytest.fixture(scope="module")
def owl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("owl")
    tiny_detector("owlv2", folder)
    (labels := folder.with_name("labels.txt")).write_text("\n".join(LABELS))
    return str(folder), labels


def test_link_detects_objects_in_the_rows_that_have_only_an_image(owl, images, cli, jsonl):
    rows = [
        {"id": 1, "text": f"There is a {LABELS[0]}, a {LABELS[1]} and a {LABELS[2]}.", "image": "red.png"},
        {"id": 2, "text": "There is a dog.", "objects": [{"label": "dog", "box": BOX}]},
    ]
    done = cli("link", jsonl(rows), "--detector", owl[0], "--vocabulary", owl[1])
    detected, given = map(json.loads, done.stdout.splitlines())
    assert {item["attribute"] for item in detected["objects"]} == {"red"}
    assert any(phrase["boxes"] for phrase in detected["phrases"])
    for phrase in detected["phrases"]:
        assert phrase["boxes"] == [detected["objects"][index]["box"] for index in phrase["objects"]]
    assert (given["phrases"][0]["boxes"], "objects" in given) == ([list(BOX)], False)


@pytest.mark.parametrize(
    ("image", "flags", "cause"),
    [("absent.png", (), "absent.png cannot be read"), ("red.png", ("--detector", "none"), "--detector is none")],
)
def test_link_says_why_a_row_has_no_objects(images, cli, jsonl, image, flags, cause):
    done = cli("link", jsonl([{"id": 1, "text": "A dog.", "image": image}]), *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert "line 1: 'objects' is missing" in done.stderr
    assert cause in done.stderr


def test_describe_takes_a_zero_shot_detector(owl, images, chat):
    done = describe(images, model=chat, max_new_tokens=2, links=True, detector=owl[0], vocabulary=owl[1])
    assert done.settings["detector"]["vocabulary"] == list(LABELS)
    assert [{item.attribute for item in image.objects} for image in done] == [{"red"}, {"blue"}]
    assert done[0].candidates[0].linked.min_score == 0.1


def test_correlating_ratings_takes_a_zero_shot_detector(owl, images, cli, jsonl):
    texts = [f"There is a {', a '.join(LABELS)}.", "There is a window.", "There is a door.", "There is a towel."]
    rows = [
        {"id": index, "text": text, "image": images[index % 2].name, "rating": index}
        for index, text in enumerate(texts)
    ]
    flags = ("--metrics", "grounding_rate", "--detector", owl[0], "--vocabulary", owl[1], "--json")
    done = cli("ratings", "correlate", jsonl(rows), *flags)
    assert done.returncode == 0, done.stderr
    assert f'"vocabulary": {json.dumps(list(LABELS))}' in json.dumps(json.loads(done.stdout))
