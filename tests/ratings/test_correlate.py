import json

import numpy as np
import pytest
from scipy import stats

from tellmore.scoring import Scorer

WORDS = np.array("a dog cat runs sleeps on the red couch grass near small ball".split())


@pytest.fixture
def simulated():
    random = np.random.default_rng(0)
    references = [[" ".join(random.choice(WORDS, 6)) for _ in range(2)] for _ in range(12)]
    return [
        {
            "id": image,
            "system": system,
            "text": " ".join(random.choice(WORDS, 5)),
            "references": references[image],
            "ratings": {"flow": random.integers(1, 6, 2 + image % 2).tolist(), "truth": 3},
        }
        for system in ("b2", "g")
        for image in range(12)
    ]


def table(cli, *arguments):
    done = cli("ratings", "correlate", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    return {
        (row["system"], row["criterion"], row["metric"]): row for row in results["correlations"] + results["pooled"]
    }


@pytest.mark.parametrize("per_rating", [False, True])
def test_each_system_criterion_and_metric_has_scipys_coefficients(simulated, jsonl, cli, per_rating):
    found = table(cli, jsonl(simulated), "--metrics", "cider,bleu_2", *["--per-rating"] * per_rating)
    assert found.keys() == {
        (s, c, m) for s in ("b2", "g", None) for c in ("flow", "truth") for m in ("cider", "bleu_2")
    }
    rows = simulated[12:]
    scores = Scorer([row["references"] for row in rows], ["cider"]).score([row["text"] for row in rows]).rows["cider"]
    given = [row["ratings"]["flow"] for row in rows]
    pairs = (
        (np.repeat(scores, [*map(len, given)]), np.concatenate(given))
        if per_rating
        else (scores, [*map(np.mean, given)])
    )
    expected = [
        *stats.pearsonr(*pairs),
        *stats.spearmanr(*pairs),
        *stats.kendalltau(*pairs),
        stats.kendalltau(*pairs, variant="c")[0],
    ]
    keys = ["pearson", "pearson_p", "spearman", "spearman_p", "kendall_b", "kendall_p", "kendall_c"]
    assert [found["g", "flow", "cider"][key] for key in keys] == pytest.approx(expected)
    assert found[None, "flow", "cider"]["n"] == (60 if per_rating else 24)


def test_a_constant_column_is_undefined(simulated, jsonl, cli):
    source = jsonl([row | {"text": "unknown"} if row["system"] == "g" else row for row in simulated])
    found = table(cli, source, "--metrics", "rouge_l")
    for key, cause in ((("b2", "truth"), "the ratings are constant"), (("g", "flow"), "the metric is constant")):
        row = found[*key, "rouge_l"]
        assert (row["pearson"], row["spearman_p"], row["kendall_c"], row["undefined"]) == (None, None, None, cause)
    printed = cli("ratings", "correlate", source, "--metrics", "rouge_l").stdout
    assert ("undefined" in printed, "nan" in printed) == (True, False)


def test_references_may_come_from_another_file_in_any_order(simulated, jsonl, cli):
    bare = jsonl([{key: value for key, value in row.items() if key != "references"} for row in simulated], "bare.jsonl")
    references = [{"id": str(row["id"]), "refs": row["references"]} for row in simulated[11::-1]]
    given = table(cli, bare, "--metrics", "cider", "--references", jsonl(references, "references.jsonl"))
    assert given == table(cli, jsonl(simulated), "--metrics", "cider")
    for arguments, cause in [
        ([], "line 1: 'references' is empty or missing"),
        (["--references", jsonl(references[1:], "fewer.jsonl")], "no references for the id '11'"),
        (["--metrics", "text_purpose"], "needs --classifier"),
        (["--metrics", "spice"], "no metric 'spice'"),
    ]:
        done = cli("ratings", "correlate", bare, *arguments)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_flickr8k_expert_gives_the_published_tau_c(real_data, cli):
    found = table(cli, real_data("ratings/flickr8k_expert.jsonl"), "--metrics", "cider,bleu_4,rouge_l", "--per-rating")
    assert {key[2]: round(row["kendall_c"], 3) for key, row in found.items()} == {
        "cider": 0.439,
        "bleu_4": 0.308,
        "rouge_l": 0.323,
    }


def test_the_grounded_measures_use_the_rows_objects_and_skip_texts_where_they_are_undefined(jsonl, cli):
    objects = [{"label": label, "box": [0.1, 0.1, 0.5, 0.5]} for label in ("dog", "couch", "cat")]
    rated = {"A giraffe and a bus.": 1, "A dog and a bus.": 2, "A dog and a couch.": 3, "Lovely!": 1}
    rows = [{"id": text, "text": text, "objects": objects, "ratings": [rating]} for text, rating in rated.items()]
    found = table(cli, jsonl(rows), "--metrics", "hallucination_rate,object_recall")
    assert {key[2]: (row["n"], row["pearson"]) for key, row in found.items()} == {
        "hallucination_rate": (3, pytest.approx(-1)),
        "object_recall": (4, pytest.approx(1)),
    }
    done = cli("ratings", "correlate", jsonl([row | {"objects": None} for row in rows]), "--metrics", "object_recall")
    assert (done.returncode, "line 1: object_recall needs objects" in done.stderr) == (2, True)
