import evaluate
import numpy as np
import pytest

from tellmore import InputError
from tellmore.records import ImageObject

COUCH, TV = {"label": "couch", "box": (0, 0, 0.5, 1)}, {"label": "tv", "box": np.array([0.5, 0, 1, 1])}
ROWS = {
    "predictions": [["There is a sofa and a tv", "A dog"], "There is a window. There is a tv."],
    "references": ["There is a couch. There is a tv.", ["A window", "A television"]],
}
OBJECTS = [[COUCH, TV], [ImageObject("tv", (0.5, 0, 1, 1))]]


def test_dice_compares_objects_or_else_head_nouns_and_says_which():
    metric = evaluate.load("discourse_dice")
    result = metric.compute(**ROWS, objects=OBJECTS)
    assert (result["per_sentence"], result["pairs"]) == ([2 / 3, 1 / 2, None, None, None], [1, 2, 0, 0, 0])
    assert (result["dice"], result["compared"]) == (pytest.approx(7 / 12), "objects")
    result = metric.compute(**ROWS)
    assert (result["per_sentence"][:2], result["compared"]) == ([1 / 2, 0], "head nouns")


PARAGRAPHS = ["There is a couch. There is a tv.", "There is a dog. There is a tv."]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "nested", [[[text] for text in PARAGRAPHS], [PARAGRAPHS[0], ["There is a dog", "There is a tv"]]]
)
def test_a_nested_list_is_several_references(nested):
    rows = {"predictions": PARAGRAPHS[:1], "references": [nested]}
    result = evaluate.load("discourse_dice").compute(**rows)
    assert (result["per_sentence"][:3], result["pairs"][:3]) == ([1 / 2, 1, None], [2, 2, 0])
    assert evaluate.load("noun_phrase_profile").compute(**rows)["same"][:2] == [2, 2]
    assert evaluate.load("discourse_order").compute(**rows)["counts"]["order_agreement"] == 1
    rows["objects"] = [[COUCH, TV]]
    assert evaluate.load("grounding_rate").compute(**rows)["references"]["statuses"]["linked"] == 3
    assert evaluate.load("attention_correlation").compute(**rows)["per_sentence"][1] == pytest.approx(1)


def test_a_flat_list_of_paragraphs_stays_one_reference_with_a_warning():
    with pytest.warns(UserWarning, match=r"row '0'.*list of paragraphs.*\[\[first\], \[second\]\]"):
        result = evaluate.load("discourse_dice").compute(predictions=PARAGRAPHS[:1], references=[PARAGRAPHS])
    assert (result["per_sentence"][:2], result["pairs"][:2]) == ([2 / 3, 2 / 3], [1, 1])


def test_a_heading_is_no_sentence():
    rows = {"predictions": [f"## Overview\n\n{PARAGRAPHS[0]}"], "references": PARAGRAPHS[:1]}
    assert evaluate.load("discourse_dice").compute(**rows)["dice"] == 1
    result = evaluate.load("discourse_dice").compute(**rows, plain=True)
    assert (result["dice"], result["plain"]) == (1, True)


def test_sentences_past_the_fifth_count_but_one_long_text_does_not_rule_the_mean():
    text, rambling = "A bed. " * 5, "A bed. " * 5 + "A dog. " * 2
    result = evaluate.load("discourse_dice").compute(predictions=[text] * 9 + [rambling], references=[text] * 10)
    assert result["per_sentence"] == [1, 1, 1, 1, 1, 0, 0]
    assert result["dice"] == pytest.approx(5 / 5.2)


def test_rows_can_be_added_and_modules_combined():
    combined = evaluate.combine(["discourse_dice", "grounding_rate"])
    for prediction, reference, objects in zip(*ROWS.values(), OBJECTS, strict=True):
        combined.add(prediction, reference, objects=objects)
    result = combined.compute()
    assert (result["dice"], result["grounding_rate"]) == (pytest.approx(7 / 12), 3 / 5)


def test_grounding_comes_with_peoples_rate_and_chance():
    result = evaluate.load("grounding_rate").compute(**ROWS, objects=OBJECTS)
    assert result["statuses"] == {"linked": 3, "unsupported": 1, "out_of_vocabulary": 1, "not_an_object": 0}
    assert (result["hallucination_rate"], result["chance"]["hallucination_rate"]) == (1 / 4, 2 / 4)
    assert result["references"]["hallucination_rate"] == 0


def test_the_profile_and_the_order_need_no_references():
    assert evaluate.load("noun_phrase_profile").compute(predictions=ROWS["predictions"])["noun_phrases"][:2] == [1.5, 1]
    corpus = [[f"This is room {number}", "There is a tv"] for number in range(50)]
    result = evaluate.load("discourse_order").compute(predictions=["There is a tv. This is a room."], corpus=corpus)
    assert (result["sentence_order"], result["order_agreement"]) == (0, None)


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("discourse_dice", {"predictions": "ab", "references": ["a", "b"]}, "predictions must be a list"),
        ("discourse_dice", {"predictions": ["a"]}, "needs references"),
        ("discourse_dice", {"predictions": ["a"], "references": ["a", "b"]}, "1 predictions and 2 references"),
        ("discourse_dice", {"predictions": ["a"], "references": [" "]}, "row 0: the reference is empty"),
        ("discourse_dice", {"predictions": ["a"], "references": [[["a"], []]]}, "row 0: the reference is empty"),
        ("discourse_dice", {"predictions": [7], "references": ["a"]}, "a string or a list of sentences, not 7"),
        ("discourse_dice", {"predictions": [], "references": []}, "nothing to score"),
        ("discourse_dice", ROWS | {"min_score": 40}, "min_score must lie in 0..1"),
        ("discourse_dice", ROWS | {"vocabulary": []}, "no label"),
        ("attention_correlation", ROWS, "needs objects"),
        ("grounding_rate", {"predictions": ["a"], "objects": [[{"label": "tv", "box": [0, 0, 9, 9]}]]}, "in 0..1"),
    ],
)
def test_bad_input_is_named(name, inputs, message):
    with pytest.raises(InputError, match=message):
        evaluate.load(name).compute(**inputs)
