import pytest

from tellmore.report.findings import findings
from tellmore.report.tables import score_table
from tellmore.study import study

ANIMALS = "dog cat horse cow sheep goat duck hen fox owl bear wolf".split()


@pytest.fixture
def results_of(jsonl, tmp_path):
    def run(animals):
        rows = [
            {"id": animal, "system": system, "text": f"a {said} sits here", "references": [f"a {animal} sits here"]}
            for animal in animals
            for system, said in (("blind", "rock"), ("right", animal), ("twin", animal))
        ]
        return study(predictions=jsonl(rows), out=tmp_path / "out", metrics=["cider"]).results

    return run


def test_a_real_lead_is_told_apart_from_a_tie(results_of):
    results = results_of(ANIMALS)
    assert findings(results)[0].detail.startswith("It is really ahead of blind, but not of twin.")
    assert [cell.mark for cell in score_table(results).rows[0][1]] == ["worse", "best", "best"]


def test_three_images_put_nobody_ahead(results_of):
    results = results_of(ANIMALS[:3])
    assert findings(results)[0].headline == "No system is really ahead on CIDEr."
    assert score_table(results).rows[0][1][0].mark == ""


def test_only_a_real_loss_on_shuffled_images_shows_that_texts_depend_on_them(results_of):
    depend = "The texts depend on their images."
    assert depend in [finding.headline for finding in findings(results_of(ANIMALS))]
    assert depend not in [finding.headline for finding in findings(results_of(ANIMALS[:3]))]


def test_a_model_that_reads_contexts_may_owe_its_lead_to_them(results_of):
    found = findings(results_of(ANIMALS) | {"read_contexts": True})
    assert "The texts depend on their images or contexts." in [finding.headline for finding in found]


@pytest.mark.parametrize(("images", "headline"), [(12, "Search beats sampling."), (3, "Neither search nor sampling")])
def test_search_beats_sampling_only_if_the_lead_is_real(results_of, images, headline):
    results = results_of(ANIMALS[:images])
    results["settings"]["decoders"] = {"right": {"do_sample": False}, "blind": {"do_sample": True}}
    assert findings(results)[1].headline.startswith(headline)
