"""On synthetic systems, whose true differences are known."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy import stats

from tellmore import InputError
from tellmore.scoring import Scorer, average, compare, intervals
from tellmore.scoring.significance import holm, rows_needed, sign_flip_p

WORDS = np.array(list("abcdefgh"))


def scorer(rows, metric="rouge_l"):
    return Scorer([[" ".join(WORDS)]] * rows, [metric], "none")


def texts(rng, rows, quality):
    return [" ".join(np.where(rng.random(len(WORDS)) < quality, WORDS, "x")) for _ in range(rows)]


def test_intervals_agree_with_scipy_and_follow_their_seed():
    scores = scorer(200).score(texts(np.random.default_rng(0), 200, 0.5))
    expected = stats.bootstrap([scores.rows["rouge_l"]], np.mean, method="percentile", rng=0).confidence_interval
    assert intervals(scores)["rouge_l"] == pytest.approx(expected, abs=0.003)
    assert intervals(scores, seed=1) == intervals(scores, seed=1) != intervals(scores, seed=2)


def test_p_is_that_of_rescoring_every_possible_swap():
    rng, bleu = np.random.default_rng(1), scorer(7, "bleu")
    pairs = list(zip(texts(rng, 7, 0.8), texts(rng, 7, 0.6), strict=True))

    def difference(swaps):
        first, second = ([pair[swap ^ side] for pair, swap in zip(pairs, swaps, strict=True)] for side in (0, 1))
        return bleu.score(first).corpus["bleu_2"] - bleu.score(second).corpus["bleu_2"]

    everything = np.array([difference(swaps) for swaps in product((0, 1), repeat=7)])
    found = compare({name: bleu.score([pair[side] for pair in pairs]) for side, name in enumerate("ab")})[1]
    assert (found.metric, found.first, found.second) == ("bleu_2", "a", "b")
    assert found.difference == pytest.approx(everything[0])
    assert found.p == pytest.approx(np.mean(np.abs(everything) >= abs(everything[0]) - 1e-12), abs=0.015)


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


@pytest.mark.parametrize("count", [11, 35])
def test_among_many_systems_only_the_better_one_is_marked(count):
    rng, rouge = np.random.default_rng(0), scorer(40)
    systems = {f"s{number}": rouge.score(texts(rng, 40, 0.4 if number else 0.9)) for number in range(count)}
    comparisons = compare(systems)
    assert len(comparisons) == count * (count - 1) // 2
    assert [pair.first for pair in comparisons if pair.significant] == ["s0"] * (count - 1)


def test_fifty_systems_on_twenty_rows_can_all_differ():
    words = [f"w{number}" for number in range(50)]
    rouge = Scorer([[" ".join(words)]] * 20, ["rouge_l"], "none")
    comparisons = compare({word: rouge.score([" ".join(words[: size + 1])] * 20) for size, word in enumerate(words)})
    assert [pair.p for pair in comparisons] == [2 / 2**20] * 1225  # only swapping all rows, or none, gives as much
    assert all(pair.significant for pair in comparisons)


@pytest.mark.parametrize(("metric", "rows"), [("rouge_l", 12), ("bleu", 30), ("bleu", 150)])
def test_a_pair_has_about_the_same_p_among_many_systems_as_alone(metric, rows):
    rng, judge = np.random.default_rng(2), scorer(rows, metric)
    systems = {
        f"s{number}": average([judge.score(texts(rng, rows, 0.7 + number / 200)) for _ in range(1 + number % 2)])
        for number in range(16)
    }
    among_many = {(pair.metric, pair.second): pair.p for pair in compare(systems) if pair.first == "s0"}
    for name in list(systems)[1:]:
        for pair in compare({"s0": systems["s0"], name: systems[name]}):
            assert among_many[pair.metric, name] == pytest.approx(pair.p, abs=0.04, rel=0.1)


def test_many_equal_systems_have_no_more_small_p_values_than_chance_gives():
    rng, bleu = np.random.default_rng(0), scorer(20, "bleu")
    rounds = [compare({str(number): bleu.score(texts(rng, 20, 0.6)) for number in range(16)}) for _ in range(20)]
    assert 0.03 < np.mean([pair.p <= 0.05 for pairs in rounds for pair in pairs]) < 0.065
    assert sum(any(pair.significant for pair in pairs if pair.metric == "bleu_4") for pairs in rounds) <= 2


def test_the_computed_p_is_that_of_counting_every_choice_of_signs():
    effects = np.random.default_rng(0).normal(0.5, 1, 14)
    sums = np.array(list(product((-1, 1), repeat=14))) @ effects
    assert sign_flip_p(effects) == pytest.approx(np.mean(np.abs(sums) >= abs(effects.sum()) - 1e-12), rel=0.03)
    assert sign_flip_p(0.1 ** np.arange(20)) == 2 / 2**20  # no effect is too small to count


@pytest.mark.parametrize(("rows", "wins"), [(40, 33), (70, 52), (100, 70), (2000, 1090)])
def test_equal_effects_give_the_sign_test_or_a_little_more(rows, wins):
    ratio = sign_flip_p(np.where(np.arange(rows) < wins, 0.3, -0.3)) / stats.binomtest(wins, rows).pvalue
    assert 0.999 < ratio < 1.3


def test_equal_systems_differ_in_about_one_test_of_twenty_even_with_unequal_seeds():
    rng, rouge = np.random.default_rng(0), scorer(20)

    def system(runs):
        return average([rouge.score(texts(rng, 20, 0.5)) for _ in range(runs)])

    findings = sum(compare({"a": system(1), "b": system(3)})[0].significant for _ in range(200))
    assert 3 <= findings <= 19


def test_equally_varied_systems_rarely_differ_though_their_rows_depend_on_each_other():
    rng, variety = np.random.default_rng(0), Scorer([[]] * 60, ["distinct", "self_bleu"], "none")

    def system():
        return variety.score([" ".join(rng.choice(WORDS, 5)) for _ in range(60)])

    findings = Counter(
        pair.metric for _ in range(100) for pair in compare({"a": system(), "b": system()}) if pair.significant
    )
    assert max(findings.values(), default=0) <= 9
    dull = variety.score([" ".join(rng.choice(WORDS[:3], 5)) for _ in range(60)])
    assert all(pair.significant for pair in compare({"varied": system(), "dull": dull})[1:])


def test_a_few_rows_or_the_same_texts_show_no_difference():
    good, bad = (scorer(3).score([text] * 3) for text in ("a b c d e f g h", "x"))
    assert compare({"good": good, "bad": bad})[0].p == pytest.approx(0.25, abs=0.02)
    assert compare({"good": good, "again": good})[0].p == 1
    assert compare({"good": good}) == []


def test_the_rows_that_a_test_needs_are_those_at_which_the_clearest_lead_passes():
    def passes(rows):
        good, bad = (scorer(rows).score([text] * rows) for text in ("a b c d e f g h", "x"))
        return compare({"good": good, "bad": bad})[0].significant

    assert (passes(5), passes(6)) == (False, True)
    assert [rows_needed(rows, [False]) for rows in (5, 6)] == [6, None]
    assert rows_needed(5, [False] * 55) == 12  # 55 x 2 / 2**11 = 0.054
    assert rows_needed(11, [True] + [False] * 54) is None


def test_an_average_is_the_mean_of_its_runs():
    rng, bleu = np.random.default_rng(0), scorer(50, "bleu")
    first, second = (bleu.score(texts(rng, 50, quality)) for quality in (0.5, 0.9))
    mean = average([first, second])
    assert mean.corpus["bleu_4"] == pytest.approx((first.corpus["bleu_4"] + second.corpus["bleu_4"]) / 2)
    assert mean.rows["bleu_1"] == pytest.approx((first.rows["bleu_1"] + second.rows["bleu_1"]) / 2)
    low, high = intervals(mean)["bleu_4"]
    assert first.corpus["bleu_4"] < low < mean.corpus["bleu_4"] < high < second.corpus["bleu_4"]


def test_scores_of_other_rows_or_settings_are_not_compared():
    def scores(references, tokenizer="ptb"):
        return Scorer(references, ["cider"], tokenizer).score(["a", "b"])

    with pytest.raises(InputError, match="same order"):
        compare({"a": scores([["a"], ["b"]]), "b": scores([["b"], ["a"]])})
    with pytest.raises(InputError, match=r"tok:ptb.*against.*tok:none"):
        average([scores([["a"], ["b"]]), scores([["a"], ["b"]], "none")])
