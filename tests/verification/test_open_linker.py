import json
from types import SimpleNamespace

import pytest
import torch
from PIL import Image
from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

from tellmore.features.images import picture_at
from tellmore.features.phrase_detector import PhraseDetector, Sighting
from tellmore.grounding.open_linker import OpenLinker
from tellmore.records import Text

LEFT, RIGHT, FAINT = (0.1, 0.2, 0.3, 0.8), (0.6, 0.2, 0.8, 0.8), (0.4, 0.4, 0.5, 0.6)
SEEN = {
    "a kettle": [Sighting(0.3, LEFT, 1), Sighting(0.25, RIGHT, 2), Sighting(0.05, FAINT, 3)],
    "a tuba": [Sighting(0.002, FAINT, 3)],
}


def boxes(text):
    linker = OpenLinker()
    linker.detector = SimpleNamespace(embed=list, search=lambda _: lambda phrase, noun: SEEN[noun])
    (linked,) = linker.link_one("a picture", linker.read([Text(text)]))
    return [(phrase["status"], [tuple(box) for box in phrase["boxes"]]) for phrase in linked.to_json()["phrases"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A kettle. It is hot. Another kettle.", [[LEFT], [LEFT], [RIGHT]]),
        ("A kettle on the right.", [[RIGHT]]),
        ("Some kettles.", [[LEFT, RIGHT]]),
        ("Three kettles.", [[LEFT, RIGHT, FAINT]]),
    ],
)
def test_boxes_are_shared_out_between_the_mentions(text, expected):
    assert boxes(text) == [("linked", some) for some in expected]


def test_a_phrase_whose_best_box_is_noise_gets_none():
    assert boxes("A tuba.") == [("unsupported", [])]


def test_the_cached_image_gives_the_scores_of_the_stock_detector(tiny_owl, tmp_path):
    Image.effect_noise((40, 30), 60).convert("RGB").save(tmp_path / "a.png")
    inputs = AutoProcessor.from_pretrained(tiny_owl)(
        text=[["a cat"]], images=Image.open(tmp_path / "a.png"), return_tensors="pt"
    )
    with torch.no_grad():
        expected = AutoModelForZeroShotObjectDetection.from_pretrained(tiny_owl)(**inputs).logits.sigmoid().flatten()
    PhraseDetector(tiny_owl).search(picture_at(tmp_path / "a.png"))
    later = PhraseDetector(tiny_owl)
    later._encode = None  # it must not be needed again
    found = later.search(picture_at(tmp_path / "a.png"))("a cat")
    assert found[0].patch == expected.argmax()
    assert [one.score for one in found] == pytest.approx([expected[one.patch].item() for one in found], abs=2e-3)


def test_link_takes_rows_with_an_image_and_no_objects(cli, jsonl, tiny_owl, tmp_path):
    Image.new("RGB", (30, 30), "red").save(tmp_path / "a.png")
    arguments = ["--linker", "open", "--detector", tiny_owl]
    done = cli("link", jsonl([{"id": 1, "image": "a.png", "text": "A sextant."}]), *arguments)
    (phrase,) = json.loads(done.stdout)["phrases"]
    assert (phrase["text"], phrase["status"], len(phrase["boxes"])) == ("A sextant", "linked", 1)
    done = cli("link", jsonl([{"id": 1, "text": "A sextant."}]), *arguments)
    assert done.returncode == 2
    assert "line 1: this linker needs the image" in done.stderr
