"""Scores that tell a model which uses its context from one which only copies it."""

import re
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from tellmore.records import Example
from tellmore.scoring import Scorer

_WORD = re.compile(r"\w+")


def contexts_of(examples: Sequence[Example]) -> list[str]:
    """A row without a context has nothing to copy, and stays counted."""
    return [example.context or "" for example in examples]


def least_overlapping(examples: Sequence[Example]) -> list[int]:
    """The half of the rows whose reference and context share least, by Jaccard's index of their words in any case."""

    def overlap(example: Example) -> float:
        texts = (example.references[0].string, example.context or "")
        reference, context = (set(_WORD.findall(text.casefold())) for text in texts)
        return len(reference & context) / max(1, len(reference | context))

    return np.argsort([overlap(example) for example in examples], kind="stable")[: len(examples) // 2].tolist()


class ContextJudge:
    """Scores texts for `examples`. It leaves out what needs a context unless they are `with_contexts`."""

    def __init__(self, examples: Sequence[Example], tokenizer: str, *, with_contexts: bool = True) -> None:
        self.contexts = contexts_of(examples)
        self.hard_rows = least_overlapping(examples) if with_contexts else []
        metrics = ["cider", "bleu", "rouge_l", "length_ratio", *["copied"] * with_contexts]
        references, ids = [example.references for example in examples], [example.id for example in examples]
        self.scorer = Scorer(references, metrics, tokenizer, ids, self.contexts)
        self.signatures: dict[str, str] = {}

    def __call__(self, texts: Sequence[str]) -> dict[str, float]:
        scores = self.scorer.score(texts)
        self.signatures = scores.signatures
        found = scores.corpus | {"empty": fmean(not text.strip() for text in texts)}
        if not self.hard_rows:
            return found
        return found | {"cider_least_overlap": float(scores.rows["cider"][self.hard_rows].mean())}

    def copy_the_context(self) -> dict[str, float]:
        """The scores of giving each row's whole context as its text."""
        return self(self.contexts)
