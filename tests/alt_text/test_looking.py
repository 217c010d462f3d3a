"""Drafts and alt texts against their images."""

from types import SimpleNamespace

import matplotlib.pyplot as plt
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from tellmore.alt_text import check_alt_text
from tellmore.alt_text.checked_drafts import Draft, DraftChecker
from tellmore.alt_text.looking import Glance
from tellmore.verification import Verifier
from tests.verification.conftest import oracle  # noqa: F401


@pytest.fixture
def photographs(site):
    folder = site({"index.html": ""})
    for name in ("china.jpg", "flower.jpg"):
        Image.fromarray(load_sample_image(name)).save(folder / name)
    return folder


def test_an_alt_text_about_another_image_is_a_finding(photographs, site, cli):
    texts = {
        "flower.jpg": "An orange dahlia in bloom",
        "china.jpg": "A golden retriever on a beach",
        "gone.jpg": "A dog",
    }
    page = "".join(f'<img src={name} alt="{text}">' for name, text in texts.items())
    site({"index.html": page + '<p lang=de><img src=china.jpg alt="Ein Turm am See">'})
    assert not check_alt_text(photographs).findings
    report = check_alt_text(photographs, verify=True)
    assert [(finding.image.src, finding.problem) for finding in report.findings] == [("china.jpg", "misfit")]
    assert "2 alt texts compared with the image; 2 alt texts not compared" in report.tally
    site({"index.html": "<img src=gone.jpg alt='A dog'>"})
    assert cli("alt-text", photographs, "--check", "--verify").returncode == 2


def test_a_chart_needs_a_person_and_a_photograph_does_not(photographs):
    figure, axes = plt.subplots()
    axes.bar(["North", "South", "East"], [3, 7, 5])
    figure.savefig(photographs / "chart.png")
    plt.close(figure)
    glance = Glance()
    assert [glance.kind(photographs / name) for name in ("chart.png", "china.jpg")] == ["a chart or a diagram", None]


def test_the_best_supported_draft_is_first_and_a_given_name_is_no_invention(oracle, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr("tellmore.verification.Verifier", lambda *_, **__: Verifier(**oracle))
    checker, texts = DraftChecker(), ["A towel and a candle.", "A towel near the Bridge."]

    def ranked(caption):
        drafts = checker.ranked(
            tmp_path / "red.png", [*map(Draft, texts)], SimpleNamespace(caption=caption, paragraph=None)
        )
        return [(draft.text, draft.unsupported) for draft in drafts]

    assert ranked("The Tyne Bridge") == [(texts[1], []), (texts[0], ["candle"])]
    assert dict(ranked("A river"))[texts[1]]
