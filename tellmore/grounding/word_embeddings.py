"""Embeddings of single nouns, for those that the lexicon lacks.

Nearly every file of texts has such a noun, and importing sentence-transformers takes several times as long as the rest
of a small job. So the default model, a BERT with mean pooling, runs here in NumPy. Any other runs in its library.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import erf

from tellmore.features.cache import Cache
from tellmore.runtime.pretrained import loading
from tellmore.runtime.storage import digest
from tellmore.scoring.embeddings import DEFAULT_ENCODER, SentenceEncoder

_LAYERS, _HEADS, _MOST_TOKENS = 6, 12, 256
_known: dict[tuple[str, str], np.ndarray] = {}


def embed_words(words: Sequence[str], encoder: SentenceEncoder) -> np.ndarray:
    """What `encoder.encode` gives, up to rounding."""
    return _minilm(encoder.revision).encode(words) if encoder.name == DEFAULT_ENCODER else encoder.encode(words)


def embed_vocabulary(words: Sequence[str], encoder: SentenceEncoder) -> np.ndarray:
    """The same for a long list that every job needs, which is therefore kept in memory and in the cache."""
    if (key := (encoder.revision, digest(words))) not in _known:
        stored = Cache("sentence-embeddings", {"model": encoder.name, "revision": encoder.revision})
        if (vectors := stored.read_array(key[1])) is None:
            stored.write_array(key[1], vectors := embed_words(words, encoder))
        _known[key] = np.array(vectors)
    return _known[key]


class _MiniLM:
    def __init__(self, revision: str) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file
        from tokenizers import Tokenizer

        with loading(DEFAULT_ENCODER, "sentence encoder"):
            self._weights = load_file(hf_hub_download(DEFAULT_ENCODER, "model.safetensors", revision=revision))
            self._tokenizer = Tokenizer.from_file(hf_hub_download(DEFAULT_ENCODER, "tokenizer.json", revision=revision))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)

    def encode(self, words: Sequence[str]) -> np.ndarray:
        """Words with equally many tokens share a batch, which then needs no mask."""
        tokens, rows_by_length = [self._tokenizer.encode(word).ids for word in words], defaultdict(list)
        for row, ids in enumerate(tokens):
            rows_by_length[len(ids)].append(row)
        vectors = np.zeros((len(words), len(self._weights["embeddings.LayerNorm.bias"])), np.float32)
        for rows in rows_by_length.values():
            vectors[rows] = self._states(np.array([tokens[row] for row in rows])).mean(1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _states(self, ids: np.ndarray) -> np.ndarray:
        """[B, T, D] for [B, T] tokens."""
        kinds = ("word", "position", "token_type")
        words, places, types = (self._weights[f"embeddings.{kind}_embeddings.weight"] for kind in kinds)
        states = self._norm(words[ids] + places[: ids.shape[1]] + types[0], "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
            queries, keys, values = (
                self._linear(states, f"{layer}.attention.self.{part}").reshape(*ids.shape, _HEADS, -1).swapaxes(1, 2)
                for part in ("query", "key", "value")
            )
            scores = queries @ keys.swapaxes(2, 3) * queries.shape[-1] ** -0.5
            attention = np.exp(scores - scores.max(-1, keepdims=True))
            seen = (attention / attention.sum(-1, keepdims=True) @ values).swapaxes(1, 2).reshape(states.shape)
            states = self._added(states, seen, f"{layer}.attention.output")
            wide = self._linear(states, f"{layer}.intermediate.dense")
            states = self._added(states, wide * (1 + erf(wide * 2**-0.5)) / 2, f"{layer}.output")
        return states

    def _added(self, states: np.ndarray, change: np.ndarray, name: str) -> np.ndarray:
        return self._norm(states + self._linear(change, f"{name}.dense"), name)

    def _linear(self, values: np.ndarray, name: str) -> np.ndarray:
        product = values.reshape(-1, values.shape[-1]) @ self._weights[f"{name}.weight"].T
        return product.reshape(*values.shape[:-1], -1) + self._weights[f"{name}.bias"]

    def _norm(self, values: np.ndarray, name: str) -> np.ndarray:
        standard = (values - values.mean(-1, keepdims=True)) / np.sqrt(values.var(-1, keepdims=True) + 1e-12)
        return standard * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


_minilm = cache(_MiniLM)
