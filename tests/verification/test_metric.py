import math

import pytest
from PIL import Image

from tellmore import InputError
from tellmore.scoring import Scorer
from tellmore.verification import metric, verify_text
from tellmore.verification.verifier import Verifier


@pytest.fixture
def score(oracle, monkeypatch):
    monkeypatch.setattr(metric, "Verifier", lambda judge: Verifier(judge, oracle["detector"]))
    return lambda texts, images: Scorer(
        [()] * len(texts), ["faithfulness"], images=images, judge=oracle["judge"]
    ).score(texts)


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
