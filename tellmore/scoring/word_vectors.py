"""Word vectors for Word Mover's similarity: from the user's file, or from a small model on the Hub."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from tellmore.records.files.word_vectors import WordVectorFile
from tellmore.runtime import pretrained

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_TABLE = "embeddings.word_embeddings.weight"


class WordVectors(Protocol):
    @property
    def identity(self) -> str: ...

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        """[N, D], with zeros for an unknown word."""


class InputEmbeddings:
    """The table of word pieces at the bottom of a BERT. A word is the sum of its pieces. The model is not run."""

    def __init__(self, name: str) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors import safe_open
        from tokenizers import Tokenizer

        with pretrained.loading(name, "model's word vectors"):
            weights = Path(hf_hub_download(name, "model.safetensors"))
            revision = weights.parent.name
            self._tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json", revision=revision))
            with safe_open(weights, "np") as file:
                self._table = np.array(file.get_tensor(_TABLE))
        self._tokenizer.no_padding()
        self._table[self._tokenizer.token_to_id("[UNK]")] = 0
        self.identity = f"{name}@{revision[:8]}"

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        vectors = np.zeros((len(words), self._table.shape[1]), np.float32)
        for place, word in enumerate(words):
            vectors[place] = self._table[self._tokenizer.encode(word, add_special_tokens=False).ids].sum(axis=0)
        return vectors


def open_word_vectors(path: str | Path | None) -> WordVectors:
    return _default() if path is None else WordVectorFile(path)


@cache
def _default() -> InputEmbeddings:
    return InputEmbeddings(DEFAULT_MODEL)
