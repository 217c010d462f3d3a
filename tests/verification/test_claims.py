import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tellmore.grounding.claims import claims_of
from tellmore.grounding.open_linker import OpenLinker
from tellmore.records import Text
from tellmore.study import link_file


def claims(text):
    return claims_of(OpenLinker().read([Text(text)])[0])


def statements(text):
    return [claim.statement for claim in claims(text)]


def test_a_text_is_split_into_single_claims_with_their_words():
    text = "In the bathroom, two red towels hang above a wooden bench. A man is washing a dog on the left."
    assert [(claim.kind, claim.statement, text[slice(*claim.focus)]) for claim in claims(text)] == [
        ("scene", "The image shows a bathroom.", "bathroom"),
        ("count", "There are two red towels.", "two"),
        ("attribute", "The towels are red.", "red"),
        ("object", "There are towels.", "towels"),
        ("relation", "The towels are above the bench.", "above"),
        ("attribute", "The bench is wooden.", "wooden"),
        ("object", "There is a bench.", "bench"),
        ("object", "There is a man.", "man"),
        ("action", "The man is washing a dog.", "washing"),
        ("object", "There is a dog.", "dog"),
        ("relation", "The dog is on the left.", "on the left"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The sofa is light blue and dirty.", ["The sofa is light blue.", "The sofa is dirty."]),
        ("There is a table. It is made of glass.", ["The table is made of glass."]),
        ("A woman in red rides a horse.", ["The woman is wearing red.", "The woman is riding a horse."]),
        ("A man in a coat riding a bike.", ["The man is riding a bike."]),
        ("A boat on a body of water.", ["The boat is on the water."]),
        ("Next to the bed is a lamp.", ["The lamp is next to the bed."]),
        ("A dog jumps over a fence.", ["The dog is jumping.", "The dog is jumping over the fence."]),
        ("The image features a woman. A cozy, beautiful sofa.", []),
        ("There are at least three chairs.", []),
        ("Two men and three men.", []),
        ("There are three dogs. Two of the dogs are brown.", ["There are three dogs.", "The dogs are brown."]),
        ("A pillow lies on the right side of the bed.", ["The pillow is on the right side of the bed."]),
        ("The color of the car is red.", ["The car is red."]),
        ("A house is surrounded by trees.", ["The house is surrounded by the trees."]),
    ],
)
def test_what_is_said_of_a_thing_is_claimed_of_that_thing(text, expected):
    assert [claim.statement for claim in claims(text) if claim.form != "object"] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("There is no dog, and the room has no curtains.", []),
        ("The bed is not red.", ["There is a bed."]),
        ("A cat could sleep on it. The room has a calm atmosphere.", []),
        ("A cloud looks like a rabbit.", ["There is a cloud."]),
        ("The couch is a perfect place to read a book.", ["There is a couch."]),
        ("The television shows a surfer.", ["There is a television.", "The television shows a surfer."]),
        ("The image is a photograph of a train.", ["There is a train."]),
        ('A sign reads "fresh apples".', ["There is a sign."]),
        ("It is raining.", ["It is raining."]),
        ("There are three objects.", ["There are three objects."]),
        ("A dog. Some objects are positioned nearby.", ["There is a dog."]),
        ("", []),
        ("A dog.\n\n- **Cat**: It is black.\n- **Tub**: Located in the corner. It is white.", ["There is a dog."]),
        ("A dog.\n\nNot visible:\n- people\n- a leash\n\nAlso:\n- a ball", ["There is a dog.", "There is a ball."]),
        ("| Color | Place |\n|---|---|\n| Red | Left |", []),
        ("A dog is no longer on a leash.", ["There is a dog."]),
        ("A bus fills most of the frame and faces the camera.", ["There is a bus."]),
        ("A sign that says STOP in Lisbon.", ["There is a sign."]),
        ("The room offers a bed and a desk. It provides comfort.", ["There is a bed.", "There is a desk."]),
    ],
)
def test_what_is_denied_imagined_compared_or_only_shown_is_not_claimed_to_be_there(text, expected):
    assert statements(text) == expected


def test_chat_markup_makes_no_claim_and_moves_no_offset():
    text = "<think>Maybe a cat?</think>Certainly! Here is a description:\n\n## Furniture\n- **Sink:** A **red** towel."
    assert statements(text) == statements("A red towel.") == ["The towel is red.", "There is a towel."]
    colour = claims(text)[0]
    assert (text[slice(*colour.span)], text[slice(*colour.focus)], colour.sentence) == ("A **red** towel", "red", 0)


WORDS = (
    "a the two 3 red light wooden dog men it they one of on in left is are not and , . \n ** - # 's \" İ 猫 riding made"
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=14), st.sampled_from([" ", " ", ""]))
def test_any_text_gives_claims_that_lie_inside_it(words, gap):
    text = gap.join(words)
    for claim in claims(text):
        assert 0 <= claim.span[0] <= claim.focus[0] < claim.focus[1] <= claim.span[1] <= len(text)


@pytest.mark.parametrize(
    ("text", "labels", "accused"),
    [
        ("A boy sits on a bench. The boy waves. Another person runs past.", ["person", "bench"], ["Another person"]),
        ("## Cats\n- **Dog:** A **horse** stands there.", ["bench"], ["A **horse**"]),
        ("The table is not set with cups. The television shows a zebra.", ["dining table", "tv"], []),
    ],
)
def test_the_kinds_linker_accuses_only_what_is_claimed(text, labels, accused, jsonl):
    objects = [{"label": label, "box": [0.1, 0.1, 0.9, 0.9]} for label in labels]
    (row,) = link_file(jsonl([{"id": 1, "text": text, "objects": objects}]))
    assert [phrase["text"] for phrase in row["phrases"] if phrase["status"] == "unsupported"] == accused
