from dataclasses import replace

import pytest

from tellmore.report import summary
from tellmore.report.findings import findings
from tellmore.report.tables import score_table
from tellmore.study import decoder_study as job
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
    assert findings(results)[0].detail.startswith("It is significantly ahead of blind, but not of twin.")
    assert [cell.mark for cell in score_table(results).rows[0][1]] == ["worse", "best", "best"]


def test_too_few_images_get_no_verdict(results_of):
    results = results_of(ANIMALS[:5])
    ranking, shuffled = findings(results)[:2]
    assert ranking.headline == "5 images are too few for any test between the systems."
    assert "fewer than 7" in ranking.detail  # 3 pairs x 2 / 2**7 = 0.047
    assert shuffled.headline == "5 images are too few to test whether the texts depend on their images."
    assert score_table(results).rows[0][1][0].mark == ""


def test_enough_images_and_no_lead_put_nobody_ahead(results_of):
    results = results_of(ANIMALS)
    results["comparisons"] = [row | {"significant": False} for row in results["comparisons"]]
    assert findings(results)[0].headline == "No system is significantly ahead on CIDEr."


@pytest.mark.parametrize(
    ("said", "share", "headline"),
    [
        ("a {} here", 1, "default is not significantly better than copying the context."),
        ("a {} sits here", 3 / 4, "default is significantly better than copying the context."),
        ("no idea", 0, "default is significantly worse than copying the context."),
    ],
)
def test_a_model_that_reads_contexts_is_set_beside_copying_them(said, share, headline, jsonl, tmp_path, monkeypatch):
    read = job.from_predictions
    monkeypatch.setattr(job, "from_predictions", lambda *given: replace(read(*given), read_contexts=True))
    rows = [
        {"id": one, "text": said.format(one), "context": f"a {one} here", "references": [f"a {one} sits here"]}
        for one in ANIMALS
    ]
    results = study(predictions=jsonl(rows), out=tmp_path / "out", metrics=["cider"]).results
    assert results["systems"]["default"]["scores"]["copied"] == share
    assert results["copying"]["copied_by_references"] == 3 / 4
    assert results["copying"]["copy_the_context"]["length_ratio"] == 3 / 4
    assert [finding.headline for finding in findings(results)[1:3]] == [
        headline,
        f"{share:.0%} of the written words are also in the context.",
    ]


def test_without_objects_nothing_speaks_of_links(results_of, tmp_path):
    results = results_of(ANIMALS[:2])
    results["settings"]["decoders"] = {"right": {"do_sample": False, "description": "greedy search"}}
    page, printed = (tmp_path / "out" / "report.html").read_text(encoding="utf-8"), summary(results)
    assert "right: greedy search" in printed
    unfounded = [
        "Objects: none",
        "Point at",
        "Heatmaps",
        "Sentence order is",
        "The shift is",
        "By position",
        "Linked %",
    ]
    assert [words for words in unfounded if words in page + printed] == []


def test_only_a_real_loss_on_shuffled_images_shows_that_texts_depend_on_them(results_of):
    depend = "The texts depend on their images."
    assert depend in [finding.headline for finding in findings(results_of(ANIMALS))]
    assert depend not in [finding.headline for finding in findings(results_of(ANIMALS[:3]))]


def test_a_model_that_reads_contexts_may_owe_its_lead_to_them(results_of):
    found = findings(results_of(ANIMALS) | {"read_contexts": True})
    assert "The texts depend on their images or contexts." in [finding.headline for finding in found]


@pytest.mark.parametrize(("images", "headline"), [(12, "Search beats sampling."), (3, "3 images are too few")])
def test_search_beats_sampling_only_if_the_lead_is_real(results_of, images, headline):
    results = results_of(ANIMALS[:images])
    results["settings"]["decoders"] = {"right": {"do_sample": False}, "blind": {"do_sample": True}}
    assert findings(results)[1].headline.startswith(headline)
