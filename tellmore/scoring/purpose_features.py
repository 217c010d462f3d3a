"""What the description-or-caption classifier sees of a text: its embedding, words, letters, shapes and layout.

N-grams are hashed, so a saved classifier holds no word of the texts that it was trained on.
"""

import math
import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from tellmore.scoring.wmd import STOP_WORDS

_BUCKETS = 1 << 17
_CHUNK = 1024  # texts at a time, since each step from texts to features makes a copy
_TOKEN = re.compile(r"\w+|[^\w\s]")
_YEAR = re.compile(r"\b(?:1[5-9]|20)\d\d\b")
_ENDING = re.compile(r"(?:ing|ed|ly|s)$")


def _words(text: str) -> list[str]:
    return ["<", *_TOKEN.findall(text.lower()), ">"]


def _shapes(text: str) -> list[str]:
    """`The Smiths sailing in 1910` is `The X xing in 0000`."""
    return ["<", *map(_shape, _TOKEN.findall(text)), ">"]


def _shape(token: str) -> str:
    if token.lower() in STOP_WORDS or not token[0].isalnum():
        return token
    if token.isdigit():
        return "0" * min(len(token), 4)
    return "X" if token[0].isupper() else "x" + "".join(_ENDING.findall(token))


_HASHING = {"n_features": _BUCKETS, "alternate_sign": False, "norm": None, "lowercase": False, "dtype": np.float32}
_VIEWS = (
    HashingVectorizer(tokenizer=_words, token_pattern=None, ngram_range=(1, 2), **_HASHING),
    HashingVectorizer(tokenizer=_shapes, token_pattern=None, ngram_range=(1, 3), **_HASHING),
    HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **_HASHING),
)
NGRAM_FEATURES = len(_VIEWS) * _BUCKETS


def _ngram_counts(texts: Sequence[str]) -> sparse.csr_matrix:
    """[N, NGRAM_FEATURES], each count as 1 + its logarithm."""
    counts = sparse.hstack([view.transform(texts) for view in _VIEWS], "csr")
    counts.data = 1 + np.log(counts.data)
    return counts


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, count, _CHUNK)]


def rarity(texts: Sequence[str]) -> np.ndarray:
    """Each n-gram's inverse document frequency."""
    documents = sum(_ngram_counts(texts[chunk]).getnnz(axis=0) for chunk in _chunks(len(texts)))
    return (1 + np.log((1 + len(texts)) / (1 + documents))).astype(np.float32)


def _layout(text: str) -> list[float]:
    words, stop = text.split(), text.endswith(".")
    capitals = sum(word[0].isupper() for word in words[1:]) / (len(words) or 1)
    lengths = [stop and len(words) < 7, not stop and len(words) > 12, math.log(len(text) or 1) / 4]
    return [text[:1].islower(), stop, "(" in text, bool(_YEAR.search(text)), capitals, *lengths]


def features(texts: Sequence[str], idf: np.ndarray, embeddings: np.ndarray) -> sparse.csr_matrix:
    """Each view of the n-grams as a unit vector, then the layout at about that length, and the embedding."""
    return sparse.vstack([_features(texts[chunk], idf, embeddings[chunk]) for chunk in _chunks(len(texts))], "csr")


def _features(texts: Sequence[str], idf: np.ndarray, embeddings: np.ndarray) -> sparse.csr_matrix:
    counts = _ngram_counts(texts)
    spans = [slice(start, start + _BUCKETS) for start in range(0, NGRAM_FEATURES, _BUCKETS)]
    views = [normalize(counts[:, span] @ sparse.diags(idf[span]), copy=False) for span in spans]
    dense = np.hstack([np.array(list(map(_layout, texts)), np.float32) / 2, embeddings], dtype=np.float32)
    return sparse.hstack([*views, sparse.csr_matrix(dense)], "csr")
