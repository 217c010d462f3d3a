import numpy as np
import pytest
from scipy.stats import pearsonr

from tellmore.discourse import Link, LinkedText, Phrase
from tellmore.discourse.heatmaps import heatmap
from tellmore.discourse.measures import agreement, profile
from tellmore.records import ImageObject, Text

LEFT, TOP, CORNER = (0, 0, 0.5, 1), (0, 0, 1, 0.5), (0.5, 0.5, 1, 1)
OBJECTS = tuple(ImageObject("thing", box) for box in (LEFT, TOP, CORNER))


def text(*sentences, objects=OBJECTS):
    """Each sentence is a list of phrases, and each phrase a tuple of the objects that it links to."""
    links = [
        Link(Phrase("", 0, 0, at, "", False), linked) for at, phrases in enumerate(sentences) for linked in phrases
    ]
    return LinkedText(Text.of(["x"] * len(sentences)), tuple(links), objects)


def compare(generated, references):
    return agreement(generated, references, profile(generated), profile(references))


GENERATED = [[text([(0,), (1,), ()], [()])], [text([(2,)])], [text([(0,)], [(0, 1)])], [text([()], [()])]]
REFERENCES = [[text([(0,)], [(), (), (), ()])], [text([], [(1,)])], [text([(1,), (0, 2)], [(1, 0)])], [text([()])]]


def test_a_missing_sentence_has_no_phrases_and_no_linking_rate():
    own = profile(GENERATED)
    assert own.noun_phrases == [6 / 4, 3 / 4, 0, 0, 0]
    assert own.linked == pytest.approx([100 * 4 / 6, 100 / 3, None, None, None])
    assert own.present == [4, 3, 0, 0, 0]


def test_over_and_under_leave_out_a_reference_without_phrases_but_count_it():
    found = compare(GENERATED, REFERENCES)
    assert (found.over[:2], found.more[:2]) == ([300, None], [2, 1])
    assert (found.under[:2], found.fewer[:2]) == ([50, (25 + 0) / 2], [1, 2])
    assert found.same == [1, 1, 4, 4, 4]


def test_dice_leaves_out_and_counts_two_empty_sets():
    found = compare(GENERATED, REFERENCES)
    assert found.dice == pytest.approx([(2 / 3 + 0 + 2 / 4) / 3, (0 + 1) / 2, None, None, None])
    assert (found.dice_pairs[:3], found.dice_left_out[:3]) == ([3, 2, 0], [1, 2, 4])


def test_every_reference_of_an_image_counts():
    assert compare([[text([(0,)])]], [[text([(0,)]), text([(1,)])]]).dice[0] == 0.5


def test_an_image_with_unknown_objects_counts_only_for_noun_phrases():
    own = profile([[text([(0,)])], [text([(), ()], objects=None)]])
    assert (own.noun_phrases[0], own.linked[0], own.heatmaps[0].max()) == (1.5, 100, 1)


def test_a_heatmap_is_the_mean_over_images_in_any_order():
    texts = [one for (one,) in GENERATED]
    quarters = heatmap(texts, 0)[::32, ::32]
    assert quarters.tolist() == [[2 / 4, 1 / 4], [2 / 4, 1 / 4]]
    assert np.array_equal(heatmap(texts[::-1], 0), heatmap(texts, 0))


def test_heatmaps_are_compared_by_pearsons_r_unless_one_is_flat():
    found = compare(GENERATED, REFERENCES).heatmap_r
    assert found[0] == pytest.approx(pearsonr([2, 1, 2, 1], [2, 1, 2, 1]).statistic)
    assert found[1] == pytest.approx(pearsonr([1, 1, 1, 0], [2, 2, 1, 0]).statistic)
    assert found[2] is None
