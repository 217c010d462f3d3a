import json

import pytest

from tellmore.discourse import load_linker
from tellmore.records import ImageObject, Text

BOX = (0.0, 0.0, 1.0, 1.0)


@pytest.fixture(scope="module")
def links():
    linker = load_linker("paper")
    return lambda text, objects=(): {
        one.phrase.text: one.objects for one in linker.link([Text.of(text)], [objects])[0].links
    }


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("This is a bedroom with a large bed on the left.", ["a large bed"]),
        ("It has a lamp in the corner of the room.", ["a lamp"]),
        ("This is a picture of a dog.", ["a dog"]),
        ("There is a chair in the middle of the picture.", ["a chair"]),
        ("There is a picture on the wall.", ["a picture", "the wall"]),
        ("The left lamp is near the kitchen table.", ["The left lamp", "the kitchen table"]),
        ("There\xa0is\xa0a\xa0red\xa0chair.", ["a\xa0red\xa0chair"]),
        ("", []),
    ],
)
def test_phrases_about_the_picture_the_room_or_a_position_are_set_aside(links, text, phrases):
    assert list(links(text)) == phrases


def test_a_phrase_links_to_the_most_similar_object_or_to_none(links):
    objects = [ImageObject("couch", BOX, attribute=colour) for colour in ("black", "white")]
    assert links("There is a white sofa and a giraffe.", objects) == {"a white sofa": (1,), "a giraffe": ()}


def test_unsure_objects_and_attributes_are_left_out(links):
    assert links("There is a couch.", [ImageObject("couch", BOX, score=0.39)]) == {"a couch": ()}
    objects = [ImageObject("couch", BOX, 0.8, "white", attribute_score=0.09), ImageObject("couch", BOX, 0.9)]
    assert links("There is a white couch.", objects) == {"a white couch": (1,)}


def test_only_a_plural_links_to_all_of_its_kind(links):
    objects = [ImageObject("chair", BOX, 0.6), ImageObject("couch", BOX), ImageObject("chair", BOX, 0.9)]
    assert links("There are two chairs. I like the chair.", objects) == {"two chairs": (0, 2), "the chair": (2,)}


def test_the_command_gives_offsets_into_the_text_and_indices_into_the_objects(cli, jsonl):
    objects = [{"label": "lamp", "box": BOX}, {"label": "couch", "box": BOX}]
    done = cli("link", jsonl([{"id": 17, "text": "Café ☕!  There is a white couch.", "objects": objects}]))
    row = json.loads(done.stdout)
    assert row["id"] == "17"
    place = {"text": "a white couch", "start": 18, "end": 31, "sentence": 1}
    assert row["phrases"][-1] == {**place, "objects": [1], "boxes": [list(BOX)], "status": "linked"}


def test_the_command_names_a_row_without_objects(cli, jsonl):
    done = cli("link", jsonl([{"id": 17, "text": "a couch"}]))
    assert (done.returncode, done.stdout) == (2, "")
    assert "rows.jsonl, line 1: 'objects' is missing" in done.stderr
