import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu

from tellmore.records import Text
from tellmore.scoring import Scorer, intervals

TEXTS = st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=9).map(" ".join), min_size=2, max_size=6)
SEEDED = settings(derandomize=True, deadline=None, database=None)


def score(metric, predictions, **options):
    return Scorer([[]] * len(predictions), [metric], **options).score(predictions)


@SEEDED
@given(TEXTS)
def test_self_bleu_is_bleu_against_all_other_texts(texts):
    others = {row: texts[:row] + texts[row + 1 :] for row in range(len(texts))}
    _, expected = Bleu().compute_score(others, {row: [text] for row, text in enumerate(texts)}, verbose=0)
    scores = score("self_bleu", texts)
    assert scores.rows["self_bleu"] == pytest.approx(expected[3], rel=1e-9, abs=0)
    assert scores.corpus["self_bleu"] == pytest.approx(sum(expected[3]) / len(texts))


@SEEDED
@given(TEXTS, st.integers(1, 4))
def test_distinct_is_the_size_of_a_set(texts, order):
    ngrams = [tuple(words[i : i + order]) for words in map(str.split, texts) for i in range(len(words) - order + 1)]
    assert score("distinct", texts).corpus[f"distinct_{order}"] == pytest.approx(len(set(ngrams)) / max(len(ngrams), 1))


def test_self_bleu_of_one_text_is_explained():
    assert "two texts" in score("self_bleu", ["a dog"]).notes[0]


def test_length_ratio_uses_the_mean_reference():
    scores = Scorer([["a b", "a b c d"], ["a b c d e"]], ["length_ratio"]).score(["a b c d e f.", "a"])
    assert scores.rows["length_ratio"] == pytest.approx([2, 0.2])
    assert scores.corpus["length_ratio"] == pytest.approx(7 / 8)


def test_repeats_count_within_a_text_and_given_sentences_are_kept():
    scores = score("repeated_sentences", ["A bed. A lamp. a bed!", "A bed.", Text.of(["a rug", "a rug"])])
    assert scores.rows["repeated_sentences"] == pytest.approx([1 / 3, 0, 1 / 2])
    assert scores.corpus["repeated_sentences"] == pytest.approx(2 / 6)


def test_copied_is_a_share_of_words():
    scores = score("copied", ["A bridge in Lisbon.", "a dog"], contexts=["Lisbon has a port", ""])
    assert scores.rows["copied"] == pytest.approx([0.5, 0])
    assert scores.corpus["copied"] == pytest.approx(2 / 6)


def test_self_bleu_pairs_the_right_texts_when_their_number_squared_exceeds_32_bits():
    # Every text has exactly one twin, so all rows weigh the same and no resampling can move the score.
    texts = [f"a{row // 2} b{row // 2} c{row // 2} d{row // 2}" for row in range(70_000)]
    assert intervals(score("self_bleu", texts, tokenizer="none"))["self_bleu"] == pytest.approx((1, 1), abs=1e-6)
