"""Word Mover's similarity: exp(-distance) of Kusner et al. (2015), from the best reference."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from tellmore.records.files.word_vectors import WordVectorFile
from tellmore.runtime import pretrained
from tellmore.runtime.progress import progress
from tellmore.scoring.embeddings import DEFAULT_ENCODER
from tellmore.scoring.measurement import MANY_ROWS, Measurement, Statistics, divide
from tellmore.scoring.texts import References, Texts

# Function words only. The usual lists also drop words that describe a picture, such as "two", "top" and "empty".
STOP_WORDS = frozenset(
    """
    a an the this that these those some any each all both such other own same more most no nor not n't
    i me my we us our you your he him his she her it its they them their myself ourselves yourself himself herself
    itself themselves what which who whom whose when where why how there here
    am is are was were be been being have has had having do does did doing can could will would shall should may
    might must 's 'm 're 've 'd 'll ca wo
    and or but if because as until while than so then too very just only also again
    of at by for with about against between into onto through during before after above below to from up down in out
    on off over under -lrb- -rrb- -lsb- -rsb- -lcb- -rcb-
    """.split()
)
_MOST_STEPS = 100_000_000  # POT's default stops the solver early on long texts
_TABLE = "embeddings.word_embeddings.weight"


class InputEmbeddings:
    """Word vectors from a BERT's input embeddings. A word is the sum of its pieces, and the model is not run."""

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
        """[N, D], with zeros for an unknown word."""
        vectors = np.zeros((len(words), self._table.shape[1]), np.float32)
        for place, word in enumerate(words):
            vectors[place] = self._table[self._tokenizer.encode(word, add_special_tokens=False).ids].sum(axis=0)
        return vectors


_input_embeddings = cache(InputEmbeddings)


@dataclass(frozen=True, eq=False)
class _Bag:
    words: np.ndarray  # rows of the table of vectors
    weights: np.ndarray  # add up to 1


class WordMovers:
    """Word Mover's similarity, in which moving a word costs the Euclidean distance between unit vectors.

    Stop words, punctuation and unknown words are left out. Where that leaves one of two texts with no word, their
    similarity is 0, unless they are the same text.
    """

    def __init__(self, references: References, word_vectors: str | Path | None) -> None:
        self._references = references
        self._source = _input_embeddings(DEFAULT_ENCODER) if word_vectors is None else WordVectorFile(word_vectors)
        self._rows: dict[str, int] = {}  # -1 for an unknown word
        self._table = self._source.vectors([])
        self._bags = self._bags_of(references)

    def __call__(self, predictions: Texts) -> Measurement:
        references = self._references
        values, wordless = np.zeros(len(predictions)), []
        rows = zip(
            self._bags_of(predictions),
            references.by_row(references.tokenized),
            references.by_row(self._bags),
            strict=True,
        )
        with progress("Word Mover's similarity", len(values), show=len(values) > MANY_ROWS) as advance:
            for row, (bag, texts, bags) in enumerate(rows):
                usable = [other for other in bags if len(other.words)]
                if predictions.tokenized[row] and predictions.tokenized[row] in texts:
                    values[row] = 1
                elif usable and len(bag.words):
                    values[row] = math.exp(-self._least_distance(bag, usable))
                elif predictions.strings[row].strip():
                    wordless.append(row)
                advance(1)
        note = f"Word Mover's similarity is 0 in {references.named(wordless)}: one side has no known content word."
        return Measurement(
            {"wmd": Statistics.mean(values)}, {"vectors": self._source.identity}, (note,) if wordless else ()
        )

    def _bags_of(self, texts: Texts) -> list[_Bag]:
        counts = [Counter(text.split()) for text in texts.tokenized]
        self._look_up(
            [word for word in dict.fromkeys(word for text in counts for word in text) if word not in self._rows]
        )
        bags = []
        for text in counts:
            known = [word for word in text if self._rows[word] >= 0]
            weights = np.array([text[word] for word in known], np.float64)
            bags.append(_Bag(np.array([self._rows[word] for word in known], np.int64), weights / weights.sum()))
        return bags

    def _look_up(self, words: Sequence[str]) -> None:
        self._rows |= dict.fromkeys(words, -1)
        content = [word for word in words if word.lower() not in STOP_WORDS and any(map(str.isalnum, word))]
        vectors = self._source.vectors(content).astype(np.float64)
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        self._rows |= {word: row for row, word in enumerate(content, len(self._table)) if norms[row - len(self._table)]}
        self._table = np.concatenate([self._table, divide(vectors, norms)])

    def _least_distance(self, bag: _Bag, others: Sequence[_Bag]) -> float:
        from scipy.spatial.distance import cdist

        emd2, ours = _solver(), self._table[bag.words]
        costs = [cdist(ours, self._table[other.words]) for other in others]
        # Moving every word to its nearest costs no more than the true transport, which rules out most references.
        bounds = [
            max(cost.min(axis=1) @ bag.weights, cost.min(axis=0) @ other.weights)
            for cost, other in zip(costs, others, strict=True)
        ]
        least = math.inf
        for place in np.argsort(bounds):
            if bounds[place] < least:
                weights = bag.weights, others[place].weights
                exact = emd2(*weights, costs[place], numItermax=_MOST_STEPS, center_dual=False, check_marginals=False)
                least = min(least, float(exact))
        return least


@cache
def _solver() -> Callable[..., float]:
    with warnings.catch_warnings():  # where the install has no compiled files, Python 3.12 warns of POT's docstrings
        warnings.simplefilter("ignore", SyntaxWarning)
        from ot import emd2
    return emd2
