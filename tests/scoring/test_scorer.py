"""Input on which other tools crash or go wrong in silence."""

import doctest
import pickle
from pathlib import Path

import numpy as np
import pytest

from tellmore import InputError
from tellmore.records import Text
from tellmore.scoring import DocumentFrequencies, Scorer

REFERENCES = [["a dog runs on the grass"], ["two cats sleep on a sofa", "cats asleep"], ["a red bus in the street"]]
PREDICTIONS = ["a dog runs on grass", "two cats sleep", "a red bus in the street"]


def test_one_image_says_why_cider_is_zero_and_accepts_other_frequencies():
    alone = Scorer(REFERENCES[2:], ["cider"]).score(PREDICTIONS[2:])
    assert alone.corpus["cider"] == 0
    assert "CIDEr is 0 for a single image" in alone.notes[0]
    helped = Scorer(REFERENCES[2:], ["cider"], document_frequencies=DocumentFrequencies(REFERENCES))
    assert helped.score(PREDICTIONS[2:]).corpus["cider"] == pytest.approx(10)
    assert helped.score(PREDICTIONS[2:]).signatures != alone.signatures


@pytest.mark.parametrize("tokenizer", ["ptb", "none"])
@pytest.mark.parametrize("inserted", ["\n", "\r\n", "\u2028", " ||| ", "\0", "\ud800"])
def test_a_line_break_or_bars_leave_the_other_rows_alone(tokenizer, inserted):
    references = [[f"a dog{inserted}runs"], *REFERENCES[1:]]
    scores = Scorer(references, tokenizer=tokenizer).score([f"a dog{inserted}runs", *PREDICTIONS[1:]])
    clean = Scorer(REFERENCES, tokenizer=tokenizer).score(PREDICTIONS)
    for key in ("bleu_2", "meteor", "rouge_l"):
        assert scores.rows[key] == pytest.approx([1, *clean.rows[key][1:]])


@pytest.mark.parametrize("tokenizer", ["ptb", "none"])
def test_an_empty_prediction_scores_zero_and_stays_counted(tokenizer):
    scores = Scorer([["a  dog"], REFERENCES[2]], tokenizer=tokenizer, ids=["x", "y"]).score([" ", PREDICTIONS[2]])
    assert {rows[0] for rows in scores.rows.values()} == {0}
    assert scores.corpus["rouge_l"] == pytest.approx(0.5)
    assert "empty in row 'x'" in scores.notes[0]


def test_a_system_that_writes_nothing_scores_zero_on_everything():
    metrics = ["bleu", "meteor", "rouge_l", "cider", "length_ratio", "distinct", "self_bleu", "repeated_sentences"]
    assert set(Scorer(REFERENCES, metrics).score(["", "", ""]).corpus.values()) == {0}


def test_rows_with_one_to_five_references_score_as_each_does_alone():
    pool = ["a bus", "two cats sleep", "a dog sleeps", "the dog runs", "a dog runs on grass"]
    references, metrics = [pool[:count] for count in range(1, 6)], ["bleu", "meteor", "rouge_l"]
    together = Scorer(references, metrics).score([pool[-1]] * 5)
    for key, rows in together.rows.items():
        assert rows == pytest.approx([Scorer([own], metrics).score(pool[-1:]).corpus[key] for own in references])
        assert rows[0] < rows[-1] == pytest.approx(1)


def test_a_reference_of_punctuation_is_named():
    scores = Scorer([["..."], ["a dog"]], ids=["x", "y"]).score(["a dog", "a dog"])
    assert scores.rows["meteor"].tolist() == [0, 1]
    assert "row 'x' has no words" in scores.notes[0]


def test_accents_that_are_separate_characters_are_named():
    scores = Scorer([["a dog"], ["caf\xe9"]], ["rouge_l"], ids=["x", "y"]).score(["a dog", "cafe\u0301"])
    assert "prediction in row 'y' is not in Unicode's form NFC" in scores.notes[0]


def test_long_answers_are_explained_by_the_length_ratio():
    scores = Scorer([["a dog runs"], ["a cat sleeps"]], ["cider"]).score(["a dog runs " * 10, "a cat sleeps " * 10])
    assert scores.corpus["cider"] < 0.001
    assert any("a length ratio of 10.00" in note for note in scores.notes)


def test_long_and_short_answers_are_not_explained_by_a_ratio_near_one():
    scores = Scorer([["dog " * 20], ["cat " * 20]], ["cider"]).score(["dog " * 35, "cat " * 5])
    assert scores.notes[-1].endswith("some predictions are too long and others too short, by a mean of 15.0 words.")


def test_the_order_of_rows_changes_neither_scores_nor_signatures():
    first, second = Scorer(REFERENCES).score(PREDICTIONS), Scorer(REFERENCES[::-1]).score(PREDICTIONS[::-1])
    assert first.corpus == pytest.approx(second.corpus)
    assert first.signatures == second.signatures


def test_signatures_name_the_tokenizer_and_the_references():
    def signature(references, tokenizer):
        return Scorer(references, ["cider"], tokenizer).score(PREDICTIONS).signatures["cider"]

    assert "tok:ptb" in signature(REFERENCES, "ptb")
    assert "rows:3|refs:1-2@" in signature(REFERENCES, "none")
    assert signature([["a cow"], *REFERENCES[1:]], "ptb") != signature(REFERENCES, "ptb")


def test_a_scorer_is_not_changed_by_the_systems_that_it_scored():
    scorer = Scorer(REFERENCES)
    scorer.score(["quite other words here", "and more of them", "a red"])
    assert scorer.score(PREDICTIONS).corpus == Scorer(REFERENCES).score(PREDICTIONS).corpus


def test_arrays_and_sentences_are_accepted_and_scores_can_be_pickled():
    scores = Scorer(np.array([["a dog runs"]]), ["rouge_l", "bleu"]).score([Text.of(["a dog", "runs"])])
    assert pickle.loads(pickle.dumps(scores)).corpus["rouge_l"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Scorer("a dog"), "references must be a list"),
        (lambda: Scorer(["a dog"], ids=[17]), "row '17': the references must be a list"),
        (lambda: Scorer({"17": ["a dog"]}), "not the dict"),
        (lambda: Scorer([["a"]] * 3).score("dog"), "predictions must be a list"),
        (lambda: Scorer([["a"]]).score([["a", "dog"]]), "must be a string"),
        (lambda: Scorer([["a"]]).score([None]), "must be a string, not None"),
        (lambda: Scorer([["a"]]).score(["a", "b"]), "2 predictions for 1 rows"),
        (lambda: Scorer([["a"], ["b", " "]], ids=["x", "y"]), "row 'y': reference 2 is empty"),
        (lambda: Scorer([["a"], []], ids=["x", "y"]), "no reference for row 'y'"),
        (lambda: Scorer([[float("nan")]]), "must be a string, not nan"),
        (lambda: Scorer([]), "nothing to score"),
        (lambda: Scorer([["a"]], ids=[1, 2]), "2 ids for 1 rows"),
        (lambda: Scorer([["a"]], "cider"), "metrics must be a list"),
        (lambda: Scorer([["a"]], ["spice"]), "no metric 'spice'"),
        (lambda: Scorer([["a"]], []), "no metric is named"),
        (lambda: Scorer([["a"]], tokenizer="13a"), "no tokenizer '13a'"),
        (lambda: Scorer([["a"]], ["copied"]), "needs contexts"),
        (lambda: Scorer([["a"]], ["clip_score"], images=[None], ids=["x"]), "none for row 'x'"),
        (lambda: Scorer([["a"]], document_frequencies=DocumentFrequencies([["a"]], "none")), "tokenizer 'none'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_manuals_example_runs():
    manual = Path(__file__).parents[2] / "docs" / "metrics.md"
    result = doctest.testfile(str(manual), module_relative=False, encoding="utf-8")
    assert result.attempted > 0
    assert result.failed == 0
