import gzip
import math

import numpy as np
import pytest
from scipy.stats import wasserstein_distance_nd

from tellmore import InputError
from tellmore.records.files.word_vectors import WordVectorFile
from tellmore.scoring import Scorer

WORDS = ["dog", "cat", "café", "sofa", "runs", "red", "the"]
VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 5)).astype("<f4")
GLOVE = "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in zip(WORDS, VECTORS, strict=True)).encode()
ENTRIES = [word.encode() + b" " + row.tobytes() for word, row in zip(WORDS, VECTORS, strict=True)]
FORMATS = {
    "glove": GLOVE,
    "word2vec text": b"7 5\n" + GLOVE.replace(b"\n", b" \n"),
    "word2vec binary": b"7 5\n" + b"\n".join(ENTRIES) + b"\n",
    "binary without line ends": b"7 5\n" + b"".join(ENTRIES),
    "gzipped": gzip.compress(b"7 5\n" + b"".join(ENTRIES)),
    "windows": b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b"\r\n") + b"\r\n",
    "tabs": GLOVE.replace(b" ", b"\t"),
    "a word with spaces": GLOVE + b". . . 1 2 3 4 5\n",
}


@pytest.fixture
def stored(tmp_path):
    def store(data=GLOVE):
        (tmp_path / "vectors").write_bytes(data)
        return tmp_path / "vectors"

    return store


@pytest.mark.parametrize("name", FORMATS)
def test_vector_files(stored, name):
    found = WordVectorFile(stored(FORMATS[name])).vectors(["the", "zebra", "café", "Dog"])
    assert np.array_equal(found, [VECTORS[6], np.zeros(5), VECTORS[2], VECTORS[0]])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a word2vec or GloVe file"),
        (b"a dog runs\n", "not a word2vec or GloVe file"),
        (GLOVE.decode().encode("utf-16"), "UTF-8"),
        (GLOVE + b"hen 1 2\n", "line 8: expected a word and 5 numbers, found 2"),
        (GLOVE + b"hen 1 2 3 4 5 6\n", "line 8: expected a word and 5 numbers, found 6"),
        (b"dog 1 nan\n", "'dog' is not 2 finite numbers"),
        (FORMATS["word2vec binary"][:-9], "promises 7 words; there are 6"),
        (FORMATS["gzipped"][:-20], "cannot be read"),
    ],
)
def test_a_bad_vector_file_is_named(stored, data, message):
    with pytest.raises(InputError, match=message):
        WordVectorFile(stored(data)).vectors(["dog"])


def test_it_is_the_optimal_transport_to_the_best_reference(stored):
    rng = np.random.default_rng(0)
    units = VECTORS[:6] / np.linalg.norm(VECTORS[:6].astype(float), axis=1, keepdims=True)
    rows = [[rng.integers(6, size=rng.integers(1, 7)) for _ in range(4)] for _ in range(25)]
    texts = [["The " + " ".join(WORDS[word] for word in text) + " zebra." for text in row] for row in rows]
    scores = Scorer([row[1:] for row in texts], ["wmd"], word_vectors=stored()).score([row[0] for row in texts])
    distances = [min(wasserstein_distance_nd(units[row[0]], units[other]) for other in row[1:]) for row in rows]
    assert scores.rows["wmd"] == pytest.approx(np.exp(-np.array(distances)), abs=1e-7)
    assert "vectors:vectors@" in scores.signatures["wmd"]


def test_the_same_word_is_distance_zero_and_no_known_word_has_a_rule(stored):
    scorer = Scorer([["the dog"], ["dog"], ["zebra"], ["zebra"], ["dog"]], ["wmd"], word_vectors=stored())
    scores = scorer.score(["dog", "the zebra", "dog", "zebra", ""])
    assert scores.rows["wmd"].tolist() == [1, 0, 0, 1, 0]
    assert "0 in rows '1', '2'" in scores.notes[-1]


def test_the_default_vectors_put_related_words_nearer():
    scores = Scorer([["a couch"]] * 3, ["wmd"]).score(["the couch", "a sofa", "a giraffe"])
    same, related, other = scores.rows["wmd"]
    assert same == 1 > related > other >= math.exp(-2)
