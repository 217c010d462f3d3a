"""The classifier that tells a description from a caption, and its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save
from scipy.special import expit

from tellmore.records.files.text_files import check_format, read_json
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import loading
from tellmore.runtime.storage import cache_root, new_file, user_path, write_json
from tellmore.scoring.embeddings import SentenceEncoder
from tellmore.scoring.purpose_features import NGRAM_FEATURES, features

FORMAT, KIND = 1, "tellmore-text-purpose"
CONFIG, WEIGHTS = "config.json", "model.safetensors"
_HOW = (
    "Train one with `tellmore corpus stats concadia --out DIR`, or on your own corpus or table, and pass "
    'classifier="DIR/text_purpose" or the Hub name of such a folder'
)


@dataclass(frozen=True, eq=False)
class PurposeClassifier:
    """Logistic regression over `purpose_features`. `training` says what it learned from and how well it did."""

    weights: np.ndarray
    bias: float
    idf: np.ndarray
    encoder: SentenceEncoder
    training: Mapping[str, Any]

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """That each text is a description."""
        texts = [text.strip() for text in texts]
        rows = features(texts, self.idf, self.encoder.encode(texts))
        if rows.shape[1] != len(self.weights):
            raise InputError(f"{self.encoder.name} is not the sentence encoder that this classifier was trained with")
        return expit(rows @ self.weights + self.bias)

    def save(self, folder: Path) -> None:
        """It also becomes the one that `load` takes when none is named."""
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
        """From its folder, the folder that `corpus stats` wrote, or a Hub name."""
        with loading(str(name), "classifier"):
            config = read_json(_file(name, CONFIG))
            if not isinstance(config, dict) or config.get("kind") != KIND:
                raise InputError(f"{name}: this is not a text_purpose classifier. {_HOW}")
            check_format(name, config.get("format"), FORMAT)
            arrays = load_file(_file(name, WEIGHTS))
        try:
            encoder = SentenceEncoder(config["encoder"]["name"], device)
            idf = arrays["idf"].reshape(NGRAM_FEATURES)
            return cls(arrays["weights"], arrays["bias"].item(), idf, encoder, dict(config["training"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{name}: the classifier is damaged ({error!r}). {_HOW}") from error


def latest_classifier() -> Path:
    """The folder of the one that `corpus stats` trained last."""
    try:
        folder = Path(read_json(_latest())["folder"])
    except (InputError, KeyError, TypeError) as error:
        raise InputError(f"text_purpose needs a classifier, and none has been trained here. {_HOW}") from error
    if not (folder / CONFIG).is_file():
        raise InputError(f"text_purpose needs a classifier, and the last one, {folder}, is gone. {_HOW}")
    return folder


def _latest() -> Path:
    return cache_root() / "text-purpose" / "latest.json"


def _file(name: str | Path, file: str) -> Path:
    folder = user_path(name)
    if folder.is_dir():
        inner = folder / "text_purpose"
        if not (path := (inner if inner.is_dir() else folder) / file).is_file():
            raise InputError(f"{folder}: there is no {file}. {_HOW}")
        return path
    if isinstance(name, Path) or name.startswith((".", "/", "~")) or name.count("/") != 1 or folder.parent.is_dir():
        raise InputError(f"{name}: no such folder. {_HOW}")
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, file))
