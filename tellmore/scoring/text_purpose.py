"""The classifier that tells a description from a caption: its features, its saved folder, and the metric.

N-grams are hashed, so a saved classifier holds no word of the texts that it was trained on.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from tellmore.records.files.text_files import check_format, read_json
from tellmore.runtime.devices import on_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import loading
from tellmore.runtime.storage import cache_root, digest, new_file, user_path, write_json
from tellmore.scoring.embeddings import SentenceEncoder
from tellmore.scoring.measurement import Measurement, Statistics
from tellmore.scoring.texts import Texts
from tellmore.scoring.wmd import STOP_WORDS

FORMAT, KIND = 1, "tellmore-text-purpose"
CONFIG, WEIGHTS = "config.json", "model.safetensors"
_ADVICE = (
    "Train one with `tellmore corpus stats concadia --out DIR`, or on your own corpus or table, and pass "
    'classifier="DIR/text_purpose" or the Hub name of such a folder'
)
_BUCKETS = 1 << 17
_CHUNK = 1024  # texts at a time, since each step from texts to features makes a copy
_TOKEN = re.compile(r"\w+|[^\w\s]")
_YEAR = re.compile(r"\b(?:1[5-9]|20)\d\d\b")
_ENDING = re.compile(r"(?:ing|ed|ly|s)$")


def _words(text: str) -> list[str]:
    return ["<", *_TOKEN.findall(text.lower()), ">"]


def _shapes(text: str) -> list[str]:
    """The word shapes of a text: `The Smiths sailing in 1910` becomes `The X xing in 0000`."""
    return ["<", *map(_shape, _TOKEN.findall(text)), ">"]


def _shape(token: str) -> str:
    if token.lower() in STOP_WORDS or not token[0].isalnum():
        return token
    if token.isdigit():
        return "0" * min(len(token), 4)
    return "X" if token[0].isupper() else "x" + "".join(_ENDING.findall(token))


_HASHING = {"n_features": _BUCKETS, "alternate_sign": False, "norm": None, "lowercase": False, "dtype": np.float32}
_VECTORIZERS = (
    HashingVectorizer(tokenizer=_words, token_pattern=None, ngram_range=(1, 2), **_HASHING),
    HashingVectorizer(tokenizer=_shapes, token_pattern=None, ngram_range=(1, 3), **_HASHING),
    HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **_HASHING),
)
NGRAM_FEATURES = len(_VECTORIZERS) * _BUCKETS


def _ngram_counts(texts: Sequence[str]) -> sparse.csr_matrix:
    """Hashed n-gram counts, each as 1 + its logarithm: [N, NGRAM_FEATURES]."""
    counts = sparse.hstack([vectorizer.transform(texts) for vectorizer in _VECTORIZERS], "csr")
    counts.data = 1 + np.log(counts.data)
    return counts


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, count, _CHUNK)]


def inverse_document_frequencies(texts: Sequence[str]) -> np.ndarray:
    """The inverse document frequency of each hashed n-gram in the texts."""
    documents = sum(_ngram_counts(texts[chunk]).getnnz(axis=0) for chunk in _chunks(len(texts)))
    return (1 + np.log((1 + len(texts)) / (1 + documents))).astype(np.float32)


def _layout(text: str) -> list[float]:
    words, stop = text.split(), text.endswith(".")
    capitals = sum(word[0].isupper() for word in words[1:]) / (len(words) or 1)
    lengths = [stop and len(words) < 7, not stop and len(words) > 12, math.log(len(text) or 1) / 4]
    return [text[:1].islower(), stop, "(" in text, bool(_YEAR.search(text)), capitals, *lengths]


def features(texts: Sequence[str], idf: np.ndarray, embeddings: np.ndarray) -> sparse.csr_matrix:
    """The classifier's inputs: a unit vector for each kind of n-gram, the layout features, and the embedding."""
    return sparse.vstack([_features(texts[chunk], idf, embeddings[chunk]) for chunk in _chunks(len(texts))], "csr")


def _features(texts: Sequence[str], idf: np.ndarray, embeddings: np.ndarray) -> sparse.csr_matrix:
    counts = _ngram_counts(texts)
    spans = [slice(start, start + _BUCKETS) for start in range(0, NGRAM_FEATURES, _BUCKETS)]
    ngrams = [normalize(counts[:, span] @ sparse.diags(idf[span]), copy=False) for span in spans]
    dense = np.hstack([np.array(list(map(_layout, texts)), np.float32) / 2, embeddings], dtype=np.float32)
    return sparse.hstack([*ngrams, sparse.csr_matrix(dense)], "csr")


@dataclass(frozen=True, eq=False)
class PurposeClassifier:
    """Logistic regression over `features`. `training` records its training data and its accuracy."""

    weights: np.ndarray
    bias: float
    idf: np.ndarray
    encoder: SentenceEncoder
    training: Mapping[str, Any]

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """The probability that each text is a description."""
        texts = [text.strip() for text in texts]
        rows = features(texts, self.idf, self.encoder.encode(texts))
        if rows.shape[1] != len(self.weights):
            raise InputError(f"{self.encoder.name} is not the sentence encoder that this classifier was trained with")
        return expit(rows @ self.weights + self.bias)

    def save(self, folder: Path) -> None:
        """Writes the classifier into a folder, which also becomes the `latest_classifier`."""
        name = self.encoder.name
        encoder = {
            "name": str(user_path(name).resolve()) if user_path(name).is_dir() else name,
            "revision": self.encoder.revision,
        }
        arrays = {"weights": self.weights, "bias": np.array([self.bias]), "idf": self.idf}
        write_json(folder / CONFIG, {"format": FORMAT, "kind": KIND, "encoder": encoder, "training": self.training})
        with new_file(folder / WEIGHTS) as draft:
            draft.write_bytes(save({key: array.astype(np.float32) for key, array in arrays.items()}))
        write_json(_latest(), {"format": FORMAT, "folder": str(folder.resolve())})

    @classmethod
    def load(cls, name: str | Path, device: str | None = None) -> "PurposeClassifier":
        """Loads a classifier from its folder, from the folder that `corpus stats` wrote, or from the Hub."""
        with loading(str(name), "classifier"):
            config = read_json(_file(name, CONFIG))
            if not isinstance(config, dict) or config.get("kind") != KIND:
                raise InputError(f"{name}: this is not a text_purpose classifier. {_ADVICE}")
            check_format(name, config.get("format"), FORMAT)
            arrays = load_file(_file(name, WEIGHTS))
        try:
            with on_device(device):
                encoder = SentenceEncoder(config["encoder"]["name"])
            idf = arrays["idf"].reshape(NGRAM_FEATURES)
            return cls(arrays["weights"], arrays["bias"].item(), idf, encoder, dict(config["training"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{name}: the classifier is damaged ({error!r}). {_ADVICE}") from error


class TextPurpose:
    """The probability that a text is a description, and 0 for an empty one."""

    def __init__(self, classifier: str | Path | PurposeClassifier) -> None:
        self._model = classifier if isinstance(classifier, PurposeClassifier) else PurposeClassifier.load(classifier)

    def __call__(self, predictions: Texts) -> Measurement:
        model, strings = self._model, predictions.strings
        values = model.probabilities(strings) * [bool(text.strip()) for text in strings]
        settings = {"tok": "model", "classifier": digest(model.weights.tolist())[:8], "encoder": model.encoder.name}
        return Measurement({"text_purpose": Statistics.mean(values)}, settings)


def latest_classifier() -> Path:
    """The folder of the classifier that `corpus stats` trained last."""
    try:
        folder = Path(read_json(_latest())["folder"])
    except (InputError, KeyError, TypeError) as error:
        raise InputError(f"text_purpose needs a classifier, and none has been trained here. {_ADVICE}") from error
    if not (folder / CONFIG).is_file():
        raise InputError(f"text_purpose needs a classifier, and the last one, {folder}, is gone. {_ADVICE}")
    return folder


def _latest() -> Path:
    return cache_root() / "text-purpose" / "latest.json"


def _file(name: str | Path, file: str) -> Path:
    folder = user_path(name)
    if folder.is_dir():
        inner = folder / "text_purpose"
        if not (path := (inner if inner.is_dir() else folder) / file).is_file():
            raise InputError(f"{folder}: there is no {file}. {_ADVICE}")
        return path
    if isinstance(name, Path) or name.startswith((".", "/", "~")) or name.count("/") != 1 or folder.parent.is_dir():
        raise InputError(f"{name}: no such folder. {_ADVICE}")
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, file))
