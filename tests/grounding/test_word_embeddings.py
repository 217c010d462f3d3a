import numpy as np

from tellmore.grounding import word_embeddings
from tellmore.grounding.word_embeddings import embed_vocabulary, embed_words
from tellmore.scoring.embeddings import SentenceEncoder


def test_numpy_gives_the_vectors_of_sentence_transformers():
    words = ["zamboni", "dog", "", "Crème Brûlée", "fire hydrant", "東京", "paddleboard " * 200, "cat"]
    encoder = SentenceEncoder()
    np.testing.assert_allclose(embed_words(words, encoder), encoder.encode(words), atol=1e-5)


def test_a_later_job_reads_the_vocabulary_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path))
    first = embed_vocabulary(["sofa", "couch"], SentenceEncoder())
    monkeypatch.setattr(word_embeddings, "_known", {})
    monkeypatch.setattr(word_embeddings, "embed_words", None)
    np.testing.assert_array_equal(embed_vocabulary(["sofa", "couch"], SentenceEncoder()), first)
