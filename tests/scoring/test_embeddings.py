import numpy as np
import pytest
from scipy.stats import kendalltau

from tellmore import InputError
from tellmore.scoring import Scorer
from tellmore.scoring.embeddings import SentenceEncoder


@pytest.fixture(scope="module")
def encoder():
    return SentenceEncoder(device="cpu")


def test_it_is_the_mean_cosine_of_sentence_transformers(encoder):
    from sentence_transformers import SentenceTransformer

    model, references = SentenceTransformer(encoder.name, device="cpu"), ["A dog runs.", "Two cats"]
    expected = model.similarity(model.encode(["A puppy"]), model.encode(references)).mean().item()
    scores = Scorer([references] * 2, ["embedding_similarity"], sentence_model=encoder).score(["A puppy", ""])
    assert scores.rows["embedding_similarity"] == pytest.approx([expected, 0], abs=1e-6)
    assert f"{encoder.name}@{encoder.revision[:8]}" in scores.signatures["embedding_similarity"]


def test_many_texts_are_embedded_in_parts_with_the_same_vectors(encoder, monkeypatch):
    texts = ["an elk", "a very old yak", "bee", "two red ants", "a cod"]
    monkeypatch.setattr("tellmore.scoring.embeddings.MANY_ROWS", 2)
    assert encoder.encode(texts) == pytest.approx(encoder._model.encode(texts, normalize_embeddings=True), abs=1e-5)


def test_each_string_is_embedded_once(encoder, monkeypatch):
    seen, encode = [], encoder._model.encode
    monkeypatch.setattr(encoder._model, "encode", lambda texts, **more: seen.extend(texts) or encode(texts, **more))
    first, second = encoder.encode(["owl", "hen", "owl"]), encoder.encode(["hen", "fox"])
    assert seen == ["owl", "hen", "fox"]
    assert np.array_equal(first[1], second[0])
    assert first.dtype == np.float32
    assert np.linalg.norm(first, axis=1) == pytest.approx(1, abs=1e-6)
    assert encoder.encode([]).shape == (0, 384)


def test_truncation_is_reported(encoder):
    scorer = Scorer([["a dog"]] * 2, ["embedding_similarity"], ids=["y", "z"], sentence_model=encoder)
    assert "long text in row 'z'" in scorer.score(["a dog", "a dog " * 300]).notes[0]


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot load"):
        SentenceEncoder(tmp_path).encode(["a dog"])


def test_it_agrees_with_experts_better_than_cider(encoder, expert_ratings):
    rows = expert_ratings[:500]
    scorer = Scorer([row["references"] for row in rows], ["embedding_similarity", "cider"], sentence_model=encoder)
    values, ratings = scorer.score([row["text"] for row in rows]).rows, np.ravel([row["ratings"] for row in rows])
    tau = {key: kendalltau(np.repeat(values[key], 3), ratings, variant="c").statistic for key in values}
    assert tau["embedding_similarity"] > tau["cider"] + 0.05
