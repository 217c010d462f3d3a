import json
import sys

import numpy as np
import pytest
from PIL import Image

from tellmore.ratings import Hypothesis, analyze, export_ratings, krippendorff_alpha, render
from tellmore.ratings.analysis.exclusions import names_english
from tellmore.ratings.analysis.regression import concadia_hypotheses
from tellmore.ratings.analysis.statistics import bootstrap_interval
from tests.ratings.simulated import CLOSING, LEVEL_SD, NOISE_SD, SCALES, SLOPE_SD, answer, finish, join, slider_ratings


def simulated_participant(name, ticks=(), checks=(True, True), **said):
    """Eight texts and two attention checks."""
    about = {"participant": name, "languages": "English", "understood": "Yes", "finished": True, **said}
    trials = [{"image": image, "system": "caption", "unrelated": image in ticks, "learn": image} for image in range(8)]
    trials += [
        {"image": 8 + n, "system": "attention_check", "unrelated": one, "learn": 0} for n, one in enumerate(checks)
    ]
    return [about | trial for trial in trials]


def test_each_rule_counts_what_it_removes_from_what_is_left(jsonl):
    people = [
        simulated_participant("left", finished=False, languages=None),
        simulated_participant("foreign", languages="Spanish", understood="No", checks=(False, False)),
        simulated_participant("confused", understood="I was confused"),
        simulated_participant("careless", checks=(True, False)),
        simulated_participant("ticker", ticks=range(7)),  # 9 of 10
        simulated_participant("borderline", ticks=range(6)),  # 8 of 10 is not more than 80%
        *(simulated_participant(f"good{n}", ticks=[0, 1] if n < 7 else [0] if n == 7 else []) for n in range(9)),
    ]
    source = jsonl([row for own in people for row in own])
    result = analyze(source)
    assert [(one.rule, one.participants, one.items, one.trials) for one in result.exclusions if one.applied] == [
        ("unfinished", ["left"], 0, 10),
        ("language", ["foreign"], 0, 10),
        ("understanding", ["confused"], 0, 10),
        ("attention", ["careless"], 0, 10),
        ("mostly_unrelated", ["ticker"], 0, 10),
        ("attention_trials", [], 0, 20),
        ("unrelated_trials", [], 0, 21),
        ("unrelated_items", [], 1, 1),  # image 0 was ticked by 9 of 10, and image 1 by only 8
    ]
    assert (result.read.trials, result.kept.trials, result.kept.participants) == (150, 58, 10)
    assert result.means[0].mean == pytest.approx((2 * 1 + 9 * (2 + 3 + 4 + 5) + 10 * (6 + 7)) / 58)
    assert result.rejection_rates[0].mean == 21 / 80
    assert analyze(source, exclude=False).kept.participants == 15


def test_the_lowest_rated_texts_are_listed_for_each_criterion(cli, jsonl, tmp_path):
    rows = [{"id": n, "system": "g", "text": "Fine.", "ratings": {"true": [4, 5], "full": n}} for n in range(30)]
    rows[7] |= {"text": ["<b>A cat.", "No dog."], "ratings": {"true": [1, 2]}}
    rows[9] |= {"ratings": {"true": [1, 1, 2, 2]}}
    lowest = json.loads(cli("ratings", "analyze", jsonl(rows), "--out", tmp_path, "--json").stdout)["lowest_rated"]
    assert lowest[:2] == [
        {"criterion": "true", "id": "9", "system": "g", "text": "Fine.", "n": 4, "mean": 1.5},
        {"criterion": "true", "id": "7", "system": "g", "text": "<b>A cat. No dog.", "n": 2, "mean": 1.5},
    ]
    assert [one["mean"] for one in lowest if one["criterion"] == "full"] == [n for n in range(22) if n not in (7, 9)]
    assert "&lt;b&gt;A cat. No dog." in (tmp_path / "ratings-analysis.html").read_text(encoding="utf-8")


def test_the_rules_apply_to_the_sites_database(site, database):
    address = site("concadia", trials=6)

    def attentive(page):
        is_check = (page.text or "").startswith(("Two penguins", "A plate"))
        return {"q-imagine": 0.5, "q-learn": 0.2, **CLOSING, "unrelated": "yes" * is_check}

    for name, change in {"good": {}, "careless": {"unrelated": ""}, "foreign": {"q-languages": "Dutch"}}.items():
        finish(join(address, f"simulated-{name}"), lambda page, change=change: attentive(page) | change)
    answer(page := join(address, "simulated-gone"), attentive(page))
    result = analyze(database, regression=False)
    assert {one.rule: one.participants for one in result.exclusions if one.participants} == {
        "unfinished": ["simulated-gone"],
        "language": ["simulated-foreign"],
        "attention": ["simulated-careless"],
    }
    assert result.kept.trials == 4


@pytest.fixture
def study_with_other_answers(site, database):
    """Three simulated raters of one text. The last skips every optional question."""
    optional = {"optional": True}
    questions = [
        {"name": "fit", "text": "Fit"},
        {"name": "fault", "text": "Fault", "type": "choice", "choices": ["Colour", "None"]},
        {"name": "why", "text": "Why", "type": "text", **optional},
    ]
    closing = [{"name": "languages", "text": "L", "type": "text", **optional}, {"name": "understood", "text": "U"}]
    address = site(questions=questions, closing=closing, images=1, systems=["decoder0"], human="none")
    for name, fault, why, languages, understood in [
        ("english", "Colour", "-Too <red>", "English", 5),
        ("dutch", "Colour", "Te rood", "Dutch", 2),
        ("silent", "None", "", "", 5),
    ]:
        given = {"fit": 3, "fault": fault, "why": why, "languages": languages, "understood": understood}
        finish(join(address, name), lambda _, given=given: {f"q-{key}": value for key, value in given.items()})
    return database


def test_only_an_answer_excludes_a_rater_and_not_a_skipped_question(study_with_other_answers):
    result = analyze(study_with_other_answers)
    assert {row.rule: row.participants for row in result.exclusions if row.participants} == {"language": ["dutch"]}
    assert result.notes == [
        "Kept although they gave no answer to 'languages': 'silent'.",
        "Nobody is excluded by the closing question 'understood'. Its answers are listed under Other answers.",
    ]


@pytest.mark.parametrize("export", [None, "out.csv", "out.jsonl"])
def test_choices_texts_and_a_closing_scale_are_reported(study_with_other_answers, export, cli, tmp_path):
    source = tmp_path / export if export else study_with_other_answers
    if export:
        export_ratings(study_with_other_answers, source)
    printed = cli("ratings", "analyze", source, "--out", tmp_path).stdout
    results = json.loads((tmp_path / "ratings-analysis.json").read_bytes())
    assert [tuple(group.values()) for group in results["answers"]] == [
        ("fault", "decoder0", {"Colour": 1, "None": 1}, 0, None),
        ("why", "decoder0", {"-Too <red>": 1}, 1, None),
        ("languages", None, {"Dutch": 1, "English": 1}, 1, None),
        ("understood", None, {"5": 2, "2": 1}, 0, 4),
    ]
    assert ("-Too <red>" in printed, "Not analysed" in printed) == (True, False)
    assert "-Too &lt;red&gt;" in (tmp_path / "ratings-analysis.html").read_text(encoding="utf-8")


def test_the_lowest_point_of_an_understood_scale_is_not_a_yes(site, database):
    finish(
        join(site(closing=[{"name": "understood", "text": "U"}], images=1), "a"), lambda _: SCALES | {"q-understood": 1}
    )
    assert "understanding" not in [row.rule for row in analyze(database).exclusions if row.applied]


def test_columns_that_are_not_analysed_are_named(jsonl):
    result = analyze(jsonl([{"id": 1, "flow": 2, "fault": "colour", "remark": "Too red"}]))
    assert "Not analysed: 'fault', 'remark'." in render(result)


def test_no_id_that_a_rater_types_is_merged_with_another_or_stops_the_analysis(site, database):
    address = site(images=1)
    for name in ("7", "7.0", "1E+10"):
        answer(join(address, name))
    assert analyze(database).kept.participants == 3


def test_english_is_recognised_as_people_type_it():
    assert all(map(names_english, ["ENGLISH", "Tamil/english", "Engilsh", "englsh.", "en-US", "yes", "Inglés"]))
    assert not any(map(names_english, ["", "French", "Bengali", "Polish, not English", "non-English", "no"]))


def test_alpha_gives_the_values_of_krippendorffs_own_example():
    units = [
        [1, 1, 1],
        [2, 2, 3, 2],
        [3] * 4,
        [3] * 4,
        [2] * 4,
        [1, 2, 3, 4],
        [4] * 4,
        [1, 1, 2, 1],
        [2] * 4,
        [5] * 3,
        [1, 1],
        [3],
    ]
    assert [round(krippendorff_alpha(units, level), 3) for level in ("nominal", "ordinal", "interval")] == [
        0.743,
        0.815,
        0.849,
    ]
    assert krippendorff_alpha([[1], [2]]) is krippendorff_alpha([[3, 3], [3, 3]]) is None


def test_the_bootstrap_has_the_textbook_width_and_repeats_do_not_narrow_it():
    values = np.random.default_rng(0).normal(3, 1, 200)
    low, high = bootstrap_interval(values, range(200), [0] * 200, 0)
    margin = 1.96 * values.std() / 200**0.5
    assert (low, high) == pytest.approx((values.mean() - margin, values.mean() + margin), abs=0.015)
    assert bootstrap_interval(np.tile(values, 5), np.tile(range(200), 5), [0] * 1000, 0) == pytest.approx((low, high))
    assert bootstrap_interval([1, 2], [0, 0], [0, 0], 0) is None


def test_the_default_interval_is_widened_by_participants_and_by_images(jsonl):
    source = jsonl(slider_ratings(0, 0.2))
    first = {
        how: analyze(source, regression=False, resample=how).means[0]
        for how in ("both", "participants", "images", "ratings")
    }
    width = {how: one.high - one.low for how, one in first.items()}
    assert width["both"] > max(width["participants"], width["images"])
    assert min(width["participants"], width["images"]) > width["ratings"]


def test_h1_and_h2_are_found_for_original_and_for_generated_texts():
    found = concadia_hypotheses(
        ["generated_capt", "caption", "generated_descr", "description", "g"], ["q_learn", "q_replace"]
    )
    assert [(one.name, one.criterion, one.higher) for one in found] == [
        ("H1", "q_replace", "description"),
        ("H2", "q_learn", "caption"),
        ("H1, generated", "q_replace", "generated_descr"),
        ("H2, generated", "q_learn", "generated_capt"),
    ]


def test_without_the_extra_the_rest_is_given_with_the_command_that_installs_it(jsonl, cli, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "tellmore.ratings.analysis.mixed_model", raising=False)
    monkeypatch.setitem(sys.modules, "arviz", None)
    command = ["ratings", "analyze", jsonl(slider_ratings(0, 0.2, participants=4)), "--out", tmp_path]
    plain, insisting = cli(*command), cli(*command, "--regression")
    assert (plain.returncode, insisting.returncode) == (0, 2)
    assert "Krippendorff" in plain.stdout
    assert all('pip install ".[bayes]"' in done.stderr for done in (plain, insisting))


@pytest.fixture
def sampler():
    pytest.importorskip("tellmore.ratings.analysis.mixed_model", reason='the regression needs: pip install ".[bayes]"')


def best_estimate(rows, criterion):
    """The effect and its standard error by generalised least squares, with the variances that the simulation used."""
    x = np.array([0.5 if row["system"] == "description" else -0.5 for row in rows])
    people, images = (np.array([row[key] for row in rows]) for key in ("participant", "image"))
    shared = (people[:, None] == people).astype(int) + (images[:, None] == images)
    covariance = shared * (LEVEL_SD**2 + SLOPE_SD**2 * np.outer(x, x)) + NOISE_SD**2 * np.eye(len(rows))
    design = np.stack([np.ones(len(rows)), x], axis=1)
    weights = np.linalg.solve(covariance, design).T
    errors = np.linalg.inv(weights @ design)
    return (errors @ weights @ [row[criterion] for row in rows])[1], errors[1, 1] ** 0.5


def test_the_regression_recovers_a_simulated_effect_and_finds_none_where_there_is_none(sampler, jsonl, cli, tmp_path):
    rows = slider_ratings(0, effect=0.2)
    done = cli("ratings", "analyze", jsonl(rows), "--out", tmp_path, "--json")
    results = json.loads(done.stdout)
    h1, h2 = results["regressions"]
    assert h1["formula"] == "imagine ~ condition + (1 + condition | participant) + (1 + condition | image)"
    assert (h1["verdict"], h2["verdict"]) == ("supported", "no evidence")
    # One sample lies a standard error or two from the truth, so the fit is also held to that sample's best estimate.
    for fit, criterion, sign, truth in ((h1["posterior"], "imagine", 1, 0.2), (h2["posterior"], "learn", -1, 0)):
        estimate, error = best_estimate(rows, criterion)
        assert estimate == pytest.approx(truth, abs=2.5 * error)
        assert fit["mean"] == pytest.approx(sign * estimate, abs=0.005)
        assert 0.8 * error < (fit["high"] - fit["low"]) / (2 * 1.96) < 1.4 * error  # 0.4 without random slopes
        assert (fit["r_hat"] <= 1.01, fit["ess"] >= 400, fit["divergences"]) == (True, True, 0)
    assert json.loads((tmp_path / "ratings-analysis.json").read_text()) == results
    assert "supported" in (tmp_path / "ratings-analysis.html").read_text(encoding="utf-8")
    with Image.open(tmp_path / "ratings-analysis.png") as figure:
        assert figure.width > 1000


def test_the_regression_drops_effects_that_the_data_cannot_show(sampler, jsonl):
    rows = [{key: row[key] for key in ("image", "system", "imagine")} for row in slider_ratings(1, effect=0.3)]
    rows = [
        *{(row["image"], row["system"]): row for row in rows}.values(),
        {"image": 0, "system": "rare", "imagine": 1},
    ]
    claims = [Hypothesis.parse(f"imagine,caption,{lower}", "H") for lower in ("description", "rare")]
    paired, rare = analyze(jsonl(rows), hypotheses=claims).regressions
    assert (paired.formula, paired.verdict) == ("imagine ~ condition + (1 | image)", "contradicted")
    assert (rare.posterior, rare.verdict) == (None, "not fitted: a system has fewer than 5 ratings")


def test_chains_that_disagree_are_not_called_converged(sampler):
    from arviz import from_dict

    from tellmore.ratings.analysis.mixed_model import _KEPT, _summary

    def summary(shift, divergences):
        draws = {name: np.random.default_rng(0).normal(size=(4, 500)) for name in _KEPT}
        draws["spread"][0] += shift
        return _summary(from_dict(draws, sample_stats={"diverging": np.arange(2000).reshape(4, 500) < divergences}), 1)

    assert [summary(*case).converged for case in ((0, 0), (1, 0), (0, 1))] == [True, False, False]
