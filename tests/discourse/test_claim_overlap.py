import pandas as pd
import pytest

from tellmore.scoring import Scorer

REFERENCE = "Two brown dogs sleep on a couch. A lamp stands beside the window."


@pytest.fixture(scope="module")
def scored():
    texts = {
        "same": REFERENCE,
        "reworded": "Two brown dogs are sleeping on a sofa. There is a lamp next to the window.",
        "half": "Two brown dogs sleep on a couch.",
        "repeated": "Two brown dogs sleep on a couch. Two brown dogs sleep on a couch.",
        "colour": REFERENCE.replace("brown", "white"),
        "count": REFERENCE.replace("Two", "Five"),
        "invented": f"## Overview\n\n{REFERENCE} There is a **giraffe**.",
        "denied": f"{REFERENCE} There is no giraffe.",
        "empty": "",
    }
    scores = Scorer([[REFERENCE]] * len(texts), ["claim_f1"]).score(texts.values())
    columns = scores.rows | scores.details | {"text": list(texts.values())}
    return {name: {key: rows[at] for key, rows in columns.items()} for at, name in enumerate(texts)}


def test_it_runs_from_nothing_to_the_reference_itself(scored):
    assert (scored["empty"]["claim_f1"], scored["same"]["claim_f1"]) == (0, pytest.approx(1, abs=1e-5))
    assert scored["reworded"]["claim_f1"] > scored["half"]["claim_f1"]
    assert scored["reworded"]["unmatched"] == scored["reworded"]["missing"] == []


def test_leaving_out_costs_recall_and_inventing_costs_precision(scored):
    half, invented = scored["half"], scored["invented"]
    assert half["claim_recall"] < 0.9 < 0.999 < half["claim_precision"]
    assert invented["claim_precision"] < 0.95 < 0.999 < invented["claim_recall"]
    assert "There is a lamp." in half["missing"]
    assert scored["repeated"]["claim_f1"] == pytest.approx(half["claim_f1"])


@pytest.mark.parametrize(
    ("name", "words"), [("colour", ["white"]), ("count", ["Five"]), ("invented", ["giraffe"]), ("denied", [])]
)
def test_unmatched_claims_point_at_their_words(scored, name, words):
    assert [scored[name]["text"][claim["start"] : claim["end"]] for claim in scored[name]["unmatched"]] == words


def test_a_data_frame_has_the_references_of_a_row_in_its_columns():
    frame = pd.DataFrame({"text": ["a dog", "a cat"], "first": ["a cow", "a cat"], "second": ["a dog", None]})
    scores = Scorer(frame[["first", "second"]], ["claim_f1"]).score(frame["text"])
    assert scores.rows["claim_precision"] == pytest.approx([1, 1], abs=1e-5)
