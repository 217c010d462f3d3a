from random import Random

import pytest

from tellmore import InputError
from tellmore.discourse import SentenceOrder, fit_sentence_order, load_linker, rates, tallies, text_measures
from tellmore.grounding.linkers import of_other_images
from tellmore.records import ImageObject, Text, in_split, read_examples
from tellmore.scoring import compare

ROOM = (
    ImageObject("bed", (0.0, 0.5, 0.4, 0.9)),
    ImageObject("dining table", (0.5, 0.6, 0.7, 0.8)),
    ImageObject("vase", (0.55, 0.5, 0.65, 0.6)),
    ImageObject("clock", (0.1, 0.1, 0.3, 0.3)),
    ImageObject("cat", (0.9, 0.9, 1.0, 1.0), score=0.2),
)


@pytest.fixture(scope="module")
def linked():
    linker = load_linker()
    return lambda text, objects=ROOM: linker.link([Text.of(text)], [objects])[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("There is a vase on the table.", [("on", True)]),
        ("There is a table on the vase.", [("on", False)]),
        ("The vase on the table is red.", [("on", True)]),
        ("A clock and a vase are on the table.", [("on", False), ("on", True)]),
        ("On top of the table is a vase.", [("on", True)]),
        ("The table has a vase on it.", [("on", True)]),
        ("The bed is to the left of the table.", [("left_of", True)]),
        ("The bed is to the right of the table.", [("right_of", False)]),
        ("A clock on the wall above the bed.", [("on", None), ("above", True)]),
        ("A clock hangs below the bed.", [("below", False)]),
        ("A clock is above the table.", [("above", False)]),
        ("There is a bed, and next to it is a table.", [("next_to", True)]),
        ("The clock is beside the table.", [("next_to", False)]),
        ("The vase is not on the bed.", []),
        ("There is a bed on the left.", []),
    ],
)
def test_stated_relations_are_checked_against_the_boxes(linked, text, expected):
    assert linked(text).relations == expected


def test_rates_count_only_what_can_be_checked(linked):
    texts = [linked("A bed, a dog and a window."), linked("A bed and a vase."), linked("A dog.", None)]
    found = rates.grounding_rates([[text] for text in texts])
    assert found.values == {
        "grounding_rate": 3 / 5,
        "hallucination_rate": 1 / 4,
        "hallucinating_texts": 1 / 2,
        "object_recall": 3 / 8,  # the cat is too unsure to count
        "relation_accuracy": None,
    }
    assert found.rows["hallucination_rate"] == [1 / 2, 0, None]
    assert found.to_json()["intervals"]["hallucination_rate"] == (0, 1 / 2)


def test_a_rate_that_a_swap_leaves_undefined_is_no_evidence(linked):
    first, second = ([[linked(text)] for text in pair] for pair in (("A dog.", "A window."), ("A window.", "A bed.")))
    systems = {name: rates.grounding_rates(texts) for name, texts in (("a", first), ("b", second))}
    (test,) = compare({name: one.as_scores(["hallucination_rate"]) for name, one in systems.items()})
    assert (test.difference, test.p) == (1, 1)


def test_order_agreement_is_kendalls_tau_over_shared_first_mentions(linked):
    reference = linked("There is a bed. A window. A vase is near the bed. A clock.")
    assert tallies.order_agreement(linked("A bed and a dog. A vase. A window. The bed."), reference) == 1 / 3
    assert tallies.order_agreement(linked("A clock, a vase and a bed."), reference) == -1
    assert tallies.order_agreement(linked("A clock and a dog."), reference) is None


def test_new_and_repeated_mentions_and_shifts_go_by_sentence(linked):
    text = linked(["There is a bed and a window.", "The window is open.", "A clock is above the bed.", "It is old."])
    assert rates.structure_by_sentence([[text]]) == {
        "new_mentions": [2, 0, 1, 0, 0],
        "repeated_mentions": [0, 1, 1, 1, 0],
        "attention_shift": [None, None, pytest.approx(0.25), pytest.approx(0.25), None],
    }


def test_another_window_is_new_although_no_window_has_a_box(linked):
    text = linked("There is a window. There is another window. The window is open.")
    assert [is_new for _, is_new in text.novelty] == [True, True, False]


def test_the_chance_rate_never_uses_an_images_own_objects():
    objects = [ROOM[:1], ROOM[:2], None, ROOM[:1], ROOM[:3]]
    others, _ = of_other_images(objects)
    assert [other is None or other == own for own, other in zip(objects, others, strict=True)] == [0, 0, 1, 0, 0]
    assert of_other_images([ROOM, ROOM])[0] == [None, None]


def test_single_texts_get_every_measure():
    found = text_measures([Text("A bed and a dog."), Text("A sofa.")], [[Text("A bed and a vase.")], []], [ROOM, None])
    assert (found["hallucination_rate"], found["discourse_dice"]) == ([1 / 2, None], [2 / 3, None])
    assert found["head_noun_dice"] == [1 / 2, None]


def test_sentence_order_learns_a_corpus_and_serves_texts_of_any_length(rooms):
    order, random = fit_sentence_order(rooms), Random(0)
    texts = [text.sentences for one in in_split(read_examples(rooms), "test", rooms) for text in one.references]
    assert order.paragraphs == 2 * 160
    assert sum(order.score(texts)) / len(texts) > 0.9
    assert 0.35 < sum(order.score([random.sample(text, 5) for text in texts])) / len(texts) < 0.65
    opening, last = texts[0][0], texts[0][-1]
    assert order.score([[opening, last], [last, opening], [last] * 9, opening, ""]) == [1, 0, 0.5, None, None]


def test_too_small_a_corpus_is_refused():
    with pytest.raises(InputError, match=r"at least 50 paragraphs .* has 1"):
        SentenceOrder(["A room. A bed.", "One sentence."])
