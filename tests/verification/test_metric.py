import math
from pathlib import Path

import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from tellmore import InputError
from tellmore.features.images import picture_at
from tellmore.records import Text
from tellmore.scoring import Scorer
from tellmore.verification import verify_text
from tellmore.verification.gist import Gist
from tellmore.verification.verifier import Verifier


@pytest.fixture
def score(oracle):
    def call(texts, images, references=(), metrics=("faithfulness",)):
        return Scorer([references] * len(texts), metrics, images=images, judge=Verifier(**oracle)).score(texts)

    return call


def test_it_gives_the_figure_of_verify_and_names_a_text_without_one(score, oracle, tmp_path):
    texts, image = ["A towel.", "A dog.", ""], tmp_path / "red.png"
    scores = score(texts, [image] * 3)
    expected = [verify_text(image, text, **oracle).rows[0]["faithfulness"] for text in texts[:2]]
    assert scores.rows["faithfulness"][:2] == pytest.approx(expected, abs=1e-3)
    assert scores.corpus["faithfulness"] == pytest.approx(sum(expected) / 2, abs=1e-3)
    assert math.isnan(scores.rows["faithfulness"][2])
    assert scores.details["unsupported"] == [[], ["There is a dog."], []]
    assert any("leaves out row '2'" in note for note in scores.notes)


@pytest.mark.parametrize("image", ["absent.png", 7])
def test_a_bad_image_is_named_by_its_row(score, image):
    with pytest.raises(InputError, match="row '1'"):
        score(["A towel.", "A dog."], [Image.new("RGB", (8, 8)), image])


def test_with_references_both_the_image_and_the_references_count(score, tmp_path):
    texts, images = (
        ["A towel.", "A towel.", "A sink.", ""],
        [tmp_path / f"{name}.png" for name in ("red", "blue", "red", "red")],
    )
    scores = score(texts, images, ["A towel hangs here."], ["ref_faithfulness", "claim_f1"])
    right, wrong_image, unlike_references, empty = scores.rows["ref_faithfulness"]
    assert 1 >= right > max(wrong_image, unlike_references) > empty == 0
    assert "MiniLM" in scores.signatures["ref_faithfulness"]


def test_the_signature_of_faithfulness_is_the_same_beside_other_metrics(score, tmp_path):
    alone, beside = (
        score(["A towel."], [tmp_path / "red.png"], ["A towel."], metrics).signatures["faithfulness"]
        for metrics in (["faithfulness"], ["faithfulness", "ref_faithfulness"])
    )
    assert alone == beside


def test_the_gist_tells_a_text_about_the_image_from_one_about_another():
    china = picture_at(Path(next(name for name in load_sample_images().filenames if "china" in name)))
    texts = [
        "A pagoda stands among trees above a lake.",
        "**A pagoda** stands among trees above a lake.",
        "A man rides a bus.",
    ]
    true, with_markup, other = Gist().of(china, [Text(text) for text in texts])
    assert true == with_markup > 0.9 > 0.1 > other
