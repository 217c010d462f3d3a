"""On small models with random weights, against the model's own forward pass."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from sklearn.datasets import load_sample_images
from transformers import AutoModel, AutoProcessor, BertConfig, BertModel

import tellmore
from tellmore import InputError
from tellmore.scoring import Scorer

IMAGES = [Image.new("RGB", (20, 20), tuple(rgb)) for rgb in np.random.default_rng(0).integers(256, size=(24, 3))]
FIRST, SECOND = "a very large brown dog runs over the green grass.", "two small cats sleep on the old red sofa."


@pytest.fixture(scope="module", params=["CLIP", "Siglip"])
def model(request, tiny_clip):
    return tiny_clip(request.param)


def embeddings(folder, texts):
    options = {"padding": "max_length", "max_length": 64, "truncation": True, "return_tensors": "pt"}
    texts = [f"A photo depicts {text}" for text in texts]
    with torch.no_grad():
        output = AutoModel.from_pretrained(folder)(**AutoProcessor.from_pretrained(folder)(IMAGES, texts, **options))
    return output.image_embeds.numpy(), output.text_embeds.numpy()


def score(model, text, metrics=("clip_score",), references=(), **options):
    scorer = Scorer([references] * len(IMAGES), metrics, images=IMAGES, clip_model=model, device="cpu", **options)
    scores = scorer.score([text] * len(IMAGES))
    assert scores.rows["clip_score"].max() > 0.01  # or the clipping at 0 would hide any fault
    return scores


def test_both_scores_follow_their_definitions(model):
    images, (text, *references) = embeddings(model, ["a dog", "a cat", "the sea"])
    plain, best = 2.5 * np.maximum(images @ text, 0), max(reference @ text for reference in references)
    scores = score(model, "a dog", ["clip_score", "ref_clip_score"], ["a cat", "the sea"])
    assert scores.rows["clip_score"] == pytest.approx(plain, abs=1e-5)
    assert scores.rows["ref_clip_score"] == pytest.approx(2 * plain * best / (plain + best), abs=1e-5)
    assert scores.notes == ()


def test_a_long_text_is_embedded_sentence_by_sentence(model):
    images, (first, second) = embeddings(model, [FIRST, SECOND])
    mean = 10 * first + 9 * second
    scores = score(model, f"{FIRST} {SECOND}")
    assert scores.rows["clip_score"] == pytest.approx(
        2.5 * np.maximum(images @ mean / np.linalg.norm(mean), 0), abs=1e-5
    )
    assert "embedded in pieces, in rows '0'" in scores.notes[0]


def test_truncation_is_reported(model):
    images, (text,) = embeddings(model, [f"{FIRST} {SECOND}"])
    scores = score(model, f"{FIRST} {SECOND}", long_texts="truncate")
    assert scores.rows["clip_score"] == pytest.approx(2.5 * np.maximum(images @ text, 0), abs=1e-5)
    assert "truncated" in scores.notes[0]
    assert "long:truncate" in scores.signatures["clip_score"]


def test_only_a_word_that_cannot_fit_is_truncated_when_splitting(model):
    scorer = Scorer([[]] * 3, ["clip_score"], images=IMAGES[:3], clip_model=model, device="cpu")
    scores = scorer.score(["dog " * 50, "g" * 100, ""])
    assert "in pieces, in row '0'." in scores.notes[1]
    assert "truncated, in row '1'." in scores.notes[2]
    assert scores.rows["clip_score"][2] == 0


def test_paths_and_images_score_alike_through_evaluate(model, tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(len(IMAGES))]
    for image, path in zip(IMAGES, paths, strict=True):
        image.save(path)
    metric = tellmore.load_metric("clip_score")
    metric.add_batch(predictions=["a dog"] * len(IMAGES), images=IMAGES)
    metric.add_batch(predictions=["a dog"] * 2 * len(paths), images=[*paths, *map(str, paths)])
    rows = metric.compute(clip_model=model, per_row=True, device="cpu")["rows"]["clip_score"]
    assert rows == pytest.approx(np.tile(score(model, "a dog").rows["clip_score"], 3), abs=1e-5)


def test_a_missing_image_is_named(model, tmp_path):
    with pytest.raises(InputError, match=r"row 'x'.*gone\.jpg: no such file"):
        Scorer([[]], ["clip_score"], ids=["x"], images=[tmp_path / "gone.jpg"], clip_model=model).score(["a dog"])


def test_a_model_of_another_kind_is_refused(tmp_path):
    BertModel(BertConfig(vocab_size=9, hidden_size=12, num_hidden_layers=1)).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="does not embed both"):
        Scorer([[]], ["clip_score"], images=IMAGES[:1], clip_model=tmp_path).score(["a dog"])


def test_a_model_that_lacks_a_weight_is_refused(model, tmp_path):
    path = shutil.copytree(model, tmp_path / "partial") / "model.safetensors"
    save_file({name: value for name, value in load_file(path).items() if name != "logit_scale"}, path)
    with pytest.raises(InputError, match="lacks the weights 'logit_scale'"):
        score(str(path.parent), "a dog")


def test_siglip_with_its_real_weights_prefers_the_true_text_and_embeds_an_image_once(tmp_path, monkeypatch):
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path))
    flower = next(name for name in load_sample_images().filenames if "flower" in name)
    scorer = Scorer([(), ()], ["clip_score"], images=[flower] * 2, clip_model="google/siglip-base-patch16-224")
    true, false = scorer.score(["an orange flower", "a bus in a street"]).rows["clip_score"]
    assert true > false + 0.1
    assert len(list(tmp_path.glob("image-embeddings/*/*/*.npy"))) == 1
