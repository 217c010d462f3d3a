"""Metrics that users register from their own code."""

import json
import math

import pytest

from tellmore import InputError
from tellmore.records import ImageObject
from tellmore.scoring import METRICS, Scorer, catalogue, intervals, register_metric, render, score_files


@pytest.fixture(autouse=True)
def forget_registered_metrics():
    before = set(catalogue.TABLE)
    yield
    for name in set(catalogue.TABLE) - before:
        del catalogue.TABLE[name]


def test_the_function_gets_plain_lists_of_what_it_needs():
    calls, objects = [], [(ImageObject("cat", (0, 0, 1, 1)),), ()]
    needs = ["references", "contexts", "images", "objects"]
    register_metric("spy", lambda texts, **inputs: calls.append((texts, inputs)) or [1, 4], needs=needs, version="7")
    inputs = {
        "references": [["a"], ["b", "c"]],
        "contexts": ["x", ""],
        "images": ["1.png", "2.png"],
        "objects": objects,
    }
    scores = Scorer(metrics=["spy"], plain=True, **inputs).score(["**A** cat", "A hen"])
    assert calls == [(["A cat", "A hen"], inputs)]
    assert scores.corpus == {"spy": 2.5}
    assert scores.signatures["spy"].startswith("spy|tok:own|plain:yes|custom:7|rows:2|refs:1-2@")
    assert "spy" not in METRICS


def test_files_get_intervals_tests_a_heading_and_a_direction(jsonl):
    register_metric("extra", lambda texts: map(len, texts), title="Extra & more", higher_is_better=False)
    rows = [{"id": n, "system": name, "text": name * (n + 1)} for n in range(8) for name in ("a", "bb")]
    result = score_files(jsonl(rows), metrics=["extra"])
    (test,) = result.comparisons
    assert (test.difference, test.significant) == (-4.5, True)
    assert result.intervals["a"]["extra"][0] < 4.5 < result.intervals["a"]["extra"][1]
    assert "Lower is better for Extra & more." in render(result)
    assert r"System & Extra \& more" in render(result, "latex")


def test_an_undefined_row_does_not_count_and_is_null_in_the_file_of_rows(jsonl, tmp_path):
    register_metric("digits", lambda texts: [int(text) if text.isdigit() else None for text in texts])
    rows = [{"id": n, "text": text} for n, text in enumerate(["2", "two", "4"])]
    scores = score_files(jsonl(rows), metrics=["digits"], per_row=tmp_path / "out.jsonl").systems["default"]
    assert scores.corpus == {"digits": 3}
    assert "digits is undefined in row '1'" in scores.notes[0]
    assert [json.loads(line)["digits"] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == [2, None, 4]
    with pytest.raises(InputError, match="undefined for every text"):
        intervals(Scorer([[]], ["digits"]).score(["two"]))


def test_a_missing_input_is_named_with_its_file(jsonl):
    register_metric("echo", lambda texts, contexts: [0] * len(texts), needs=["contexts"])
    with pytest.raises(InputError, match=r"line 1: 'context' is empty or missing.*--context-column"):
        score_files(jsonl([{"id": 1, "text": "a"}]), metrics=["echo"])


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ([1], "gave 1 values for 2 rows"),
        (0.5, "must be a list"),
        ([1, "2"], "row '1': the metric 'mine' gave '2'"),
        ([[1], 2], r"row '0': the metric 'mine' gave \[1\]"),
        ([1, math.inf], "gave inf"),
    ],
)
def test_a_wrong_result_is_refused(returned, message):
    register_metric("mine", lambda texts: returned)
    with pytest.raises(InputError, match=message):
        Scorer([[], []], ["mine"]).score(["a", "b"])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cider", {}, "uses the name 'cider' itself"),
        ("bleu_4", {}, "uses the name 'bleu_4' itself"),
        ("id", {}, "uses the name 'id' itself"),
        ("My metric", {}, "lower-case letters"),
        ("mine", {"needs": ["pixels"]}, "cannot need 'pixels'"),
        ("mine", {"needs": "references"}, "needs must be a list"),
    ],
)
def test_a_wrong_entry_is_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        register_metric(name, len, **options)
