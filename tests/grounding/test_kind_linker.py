import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tellmore.discourse import load_linker
from tellmore.records import ImageObject, Text

LEFT, MIDDLE, RIGHT = (0.0, 0.4, 0.3, 0.8), (0.35, 0.4, 0.65, 0.8), (0.7, 0.4, 1.0, 0.8)
LARGE, SMALL = (0.2, 0.1, 0.6, 0.9), (0.65, 0.6, 0.8, 0.9)


def things(*labels):
    return [ImageObject(label, (0.1 * at, 0.4, 0.1 * at + 0.09, 0.6)) for at, label in enumerate(labels)]


@pytest.fixture(scope="module")
def linker():
    return load_linker()


@pytest.fixture(scope="module")
def links(linker):
    def run(text, objects):
        (linked,) = linker.link([Text.of(text)], [objects])
        return [(link.phrase.text, link.objects) for link in linked.mentions]

    return run


@pytest.mark.parametrize(
    ("phrase", "label", "fits"),
    [
        ("a man", "person", True),
        ("a golden retriever", "dog", True),
        ("a sofa", "couch", True),
        ("a fridge", "refrigerator,fridge", True),
        ("an animal", "horse", True),
        ("a table", "dining table", True),
        ("a bathroom sink", "sink", True),
        ("a tv set", "tv", True),
        ("a stuffed dog", "teddy bear", True),
        ("a skier", "man", True),
        ("a zamboni", "zambonis", True),
        ("a refridgerator", "refrigerator", True),
        ("a guardsman", "person", True),
        ("the floor", "chair", False),
        ("a bed lamp", "bed", False),
        ("a tv stand", "tv", False),
        ("toilet paper", "toilet", False),
        ("a hot dog", "dog", False),
        ("a stuffed dog", "dog", False),
        ("a toy car", "car", False),
        ("a woman", "man", False),
        ("a cat", "dog", False),
        ("a paddle", "surfboard", False),
        ("blue skies", "skis", False),
        ("a pitcher", "person", False),
        ("a man", "pitcher", False),
        ("a tomato", "potato", False),
        ("a dog bed", "bed", False),
        ("a small table", "night table", True),
        ("a king sized bed", "bed", True),
        ("a kids bed", "bed", True),
    ],
)
def test_a_phrase_is_judged_by_what_its_head_noun_is_a_kind_of(links, phrase, label, fits):
    assert links(f"There is {phrase}.", things(label)) == [(phrase, (0,) if fits else ())]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A man surfs", "A man"),
        ("a black dog jumps", "a black dog"),
        ("A group of people stand outside.", "A group of people"),
        ("A man's hat is red.", "A man"),
    ],
)
def test_a_phrase_ends_at_its_head(links, text, expected):
    assert links(text, things("person", "dog"))[0] == (expected, (int("dog" in text),))


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("There is a red chair.", 0),
        ("There is a navy chair.", 2),
        ("The chair is blue.", 2),
        ("There is a wooden chair.", 1),
        ("The left chair is empty.", 0),
        ("There is a chair on the right.", 2),
        ("The chair on the left is empty.", 0),
        ("There is a chair that is red.", 0),
        ("There is a lamp. To its left is a chair.", 0),
        ("On the right side of the room is a chair.", 2),
        ("There is a chair to the right of the lamp.", 2),
    ],
)
def test_colour_attribute_and_place_choose_among_several(links, text, index):
    chairs = [ImageObject("chair", box, 1, word) for box, word in ((LEFT, "red"), (MIDDLE, "wooden"), (RIGHT, "blue"))]
    found = links(text, [*chairs, ImageObject("lamp", (0.6, 0.1, 0.7, 0.8))])
    assert [objects for phrase, objects in found if "chair" in phrase] == [(index,)]


def test_size_chooses_and_an_adult_gets_the_larger_box(links):
    dogs, people = ([ImageObject(label, LARGE), ImageObject(label, SMALL)] for label in ("dog", "person"))
    assert links("A small dog sleeps.", dogs) == [("A small dog", (1,))]
    assert links("A boy walks with a man.", people) == [("A boy", (1,)), ("a man", (0,))]
    assert links("A little girl smiles.", people) == [("A little girl", (0,))]


@pytest.mark.parametrize(("phrase", "count"), [("a chair", 1), ("two chairs", 2), ("3 chairs", 3), ("chairs", 4)])
def test_number_says_how_many(links, phrase, count):
    ((_, objects),) = links(f"I see {phrase}.", things(*["chair"] * 4, "couch"))
    assert len(objects) == count
    assert 4 not in objects


def test_different_things_get_different_boxes_even_if_one_is_left_without(links):
    assert {objects for _, objects in links("A man and a woman talk.", things("person", "person"))} == {(0,), (1,)}
    assert links("A dog chases another dog.", things("dog")) == [("A dog", (0,)), ("another dog", ())]
    assert links("There is a stool and a chair.", things("chair")) == [("a stool", ()), ("a chair", (0,))]


@pytest.mark.parametrize("text", ["A mother sits. Her daughter smiles.", "There is a woman. The little girl plays."])
def test_a_relative_or_a_child_is_another_person(links, text):
    assert {objects for _, objects in links(text, things("person", "person"))} == {(0,), (1,)}


@pytest.mark.parametrize(
    "text",
    [
        "This is a child's bedroom with a bed.",
        "This is a kids bedroom with a bed.",
        "The bed is big enough for two people.",
        "There is a bed and a painting of a horse and a dog.",
        "The bed has a blanket with birds on it.",
        "The bed is shaped like a car.",
        "The bed has a thick mattress.",
        "There is a bed. The walls are a bright orange.",
        "There is a stove with an oven and a bed.",
    ],
)
def test_what_a_text_does_not_claim_to_see_is_no_hallucination(linker, text):
    (linked,) = linker.link([Text(text)], [things("bed", "oven")])
    assert {link.status for link in linked.links} - {"out_of_vocabulary"} == {"linked"}


@pytest.mark.parametrize(
    ("text", "label", "accused"),
    [
        ("A giraffe walks with its baby.", "giraffe", []),
        ("A woman walks with her baby.", "person", ["her baby"]),
        ("A train hauls a dozen freight cars.", "train", []),
        ("A train passes a car.", "train", ["a car"]),
        ("A bowl holds duck and rice.", "bowl", []),
        ("A bowl stands beside a duck.", "bowl", ["a duck"]),
        ("A bus waits. Also, there is a stop sign visible on the left.", "bus", ["a stop sign"]),
    ],
)
def test_the_words_around_a_name_decide_whether_it_is_another_thing(linker, text, label, accused):
    (linked,) = linker.link([Text(text)], [things(label)])
    assert [link.phrase.text for link in linked.links if link.status == "unsupported"] == accused


@pytest.mark.parametrize("text", ["The top is glass.", "Light comes in.", "There is a wide range of options."])
def test_stuff_and_amounts_are_not_things(links, text):
    assert not [objects for _, objects in links(text, things("cup", "lamp", "oven")) if objects]


def test_the_picture_is_the_image_itself_unless_one_was_mentioned(links):
    assert links("The picture has a bed.", things("bed", "picture")) == [("a bed", (0,))]
    assert links("There is a picture. The picture is old.", things("bed", "picture"))[-1] == ("The picture", (1,))


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("There is a bed. It is large.", ("It", (0,))),
        ("There is a bed with a cat on it.", ("it", (0,))),
        ("There is a bed near a chair. A cat sleeps on it.", ("it", (0,))),
        ("A woman sits on a bed. She smiles.", ("She", (4,))),
        ("There are two chairs. They are old.", ("They", (2, 3))),
        ("There is a bed and a cat. They are both white.", ("They", (0, 1))),
        ("There is a kitten. The animal sleeps.", ("The animal", (1,))),
        ("There is a chair on the left. There is a bed. The chair is old.", ("The chair", (2,))),
        ("There are two chairs. The right chair is old.", ("The right chair", (3,))),
        ("There is a chair on the right. The other chair is old.", ("The other chair", (2,))),
        ("There is a bed. There is a bed.", ("a bed", (0,))),
    ],
)
def test_pronouns_and_later_mentions_are_followed(links, text, last):
    assert links(text, things("bed", "cat", "chair", "chair", "person"))[-1] == last


@pytest.mark.parametrize(
    "text", ["There is a bed. It is a bedroom.", "This is a room with a bed. It is sunny.", "The room has a bed in it."]
)
def test_it_may_be_the_room(links, text):
    assert links(text, things("bed")) == [("a bed", (0,))]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("There is no shower curtain.", []),
        ("The room does not have a tv or a couch.", []),
        ("There isn't a tv.", []),
        ("There is a couch without a tv.", ["a couch"]),
        ("There is no tv, but there is a couch.", ["a couch"]),
        ("A tv is not visible.", []),
        ("You cannot see the tv.", []),
        ("It does not contain a couch, a tv, or a sink.", []),
        ("There is no tv, a couch and a sink.", ["a couch", "a sink"]),
        ("There is no tv, couches are here.", ["couches"]),
        ("The tv is not on the couch.", ["The tv", "the couch"]),
    ],
)
def test_what_is_denied_is_skipped(links, text, kept):
    assert [phrase for phrase, _ in links(text, things("shower curtain", "tv", "couch"))] == kept


def test_the_command_gives_all_four_statuses(cli, jsonl):
    row = {"id": 1, "text": "The room has a couch, a dog and a window.", "objects": [things("couch")[0].to_json()]}
    found = json.loads(cli("link", jsonl([row])).stdout)
    assert [(one["text"], one["status"]) for one in found["phrases"] + found["set_aside"]] == [
        ("a couch", "linked"),
        ("a dog", "unsupported"),
        ("a window", "out_of_vocabulary"),
        ("The room", "not_an_object"),
    ]


def test_the_vocabulary_decides_what_is_unsupported(linker):
    text = Text("There is a window, a poodle, an animal and a painting of a cat.")
    (linked,) = linker.link([text], [[]], vocabulary=["window", "dog", "cat"])
    assert [link.phrase.text for link in linked.links if link.status == "unsupported"] == ["a window", "a poodle"]


def test_the_command_takes_colours_from_the_image_and_objects_from_a_file(cli, jsonl, tmp_path):
    image = Image.new("RGB", (100, 50), "white")
    image.paste("red", (0, 10, 30, 40))
    image.paste("green", (70, 10, 100, 40))
    image.save(tmp_path / "a.png")
    boxes = [{"image_id": 1, "category_id": 1, "bbox": [x, 10, 30, 30]} for x in (0, 70)]
    images = [{"id": 1, "file_name": "a.png", "width": 100, "height": 50}]
    categories = [{"id": 1, "name": "chair"}, {"id": 2, "name": "window"}]
    (tmp_path / "coco.json").write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))
    rows = jsonl([{"id": 1, "image": "a.png", "text": "A green chair is near a window."}])
    found = json.loads(cli("link", rows, "--objects", tmp_path / "coco.json").stdout)
    assert [(one["objects"], one["status"]) for one in found["phrases"]] == [([1], "linked"), ([], "unsupported")]
    assert [one["attribute"] for one in found["objects"]] == ["red", "green"]


WORDS = "a the two one other no of and , . it they man 's chairs chair left on with set İ \n is 1 - group".split(" ")


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(WORDS), max_size=14).map(" ".join))
def test_phrases_of_any_text_are_its_own_words_in_order_and_do_not_overlap(linker, text):
    (linked,) = linker.link([Text(text)], [things("chair", "chair", "person")])
    phrases = sorted([*(link.phrase for link in linked.mentions), *linked.set_aside], key=lambda one: one.start)
    assert [text[one.start : one.end] for one in phrases] == [one.text for one in phrases]
    bounds = [offset for one in phrases for offset in (one.start, one.end)]
    assert bounds == sorted(bounds)


def test_it_reaches_its_stated_accuracy_on_the_boxes_that_people_marked(linker, real_data):
    from benchmarks.linking_accuracy import judge
    from tellmore.records import read_predictions

    path = real_data("flickr8k/linking_dev.jsonl")
    rows, gold = read_predictions(path), [json.loads(line)["gold"] for line in path.read_text().splitlines()]
    linked = linker.link([row.text for row in rows], [row.objects for row in rows])
    verdicts = [judge(text, phrase) for text, phrases in zip(linked, gold, strict=True) for phrase in phrases]
    right, given_a_link = verdicts.count(True), len(verdicts) - verdicts.count(None)
    assert right / given_a_link >= 0.75
    assert 2 * right / (given_a_link + len(verdicts)) >= 0.52
