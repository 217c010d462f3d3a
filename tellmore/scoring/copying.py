"""Measures that tell a text which uses its context from one which only copies it."""

import logging
import re
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from rapidfuzz.distance import Indel, LCSseq

from tellmore.records import Example
from tellmore.scoring.markup import without_markup
from tellmore.scoring.scorer import Scorer

_log = logging.getLogger(__name__)
NEARLY_THE_SAME = 0.8
_WORD = re.compile(r"\w+")


def resemblance(text: str, context: str) -> float:
    """How closely a text follows its context, from 0 to 1, ignoring case and punctuation.

    It is the greater of two shares: the text's words that are in the context in the same order, and the letters that
    the two have in common.
    """
    words, given = _WORD.findall(text.casefold()), _WORD.findall(context.casefold())
    if not words:
        return 0.0
    borrowed = LCSseq.similarity(words, given) / len(words)
    return max(borrowed, Indel.normalized_similarity(" ".join(words), " ".join(given)))


def is_near_copy(text: str, context: str) -> bool:
    return resemblance(text, context) >= NEARLY_THE_SAME


def contexts_of(examples: Sequence[Example]) -> list[str]:
    """Each example's context. A missing one is empty, so that its row stays counted."""
    return [example.context or "" for example in examples]


def least_overlapping(examples: Sequence[Example]) -> list[int]:
    """The half of the rows whose reference overlaps least with the context, by Jaccard's index of their words."""

    def overlap(example: Example) -> float:
        texts = (example.references[0].string, example.context or "")
        reference, context = (set(_WORD.findall(text.casefold())) for text in texts)
        return len(reference & context) / max(1, len(reference | context))

    return np.argsort([overlap(example) for example in examples], kind="stable")[: len(examples) // 2].tolist()


class ContextJudge:
    """Scores texts for `examples` with the metrics of the context grid. Some are computed only `with_contexts`."""

    def __init__(self, examples: Sequence[Example], tokenizer: str, *, with_contexts: bool = True) -> None:
        self.contexts = contexts_of(examples)
        self.hard_rows = least_overlapping(examples) if with_contexts else []
        metrics = ["cider", "bleu", "rouge_l", "length_ratio", *(["copied"] if with_contexts else [])]
        references, ids = [example.references for example in examples], [example.id for example in examples]
        self.scorer = Scorer(references, metrics, tokenizer, ids, self.contexts)
        self.signatures: dict[str, str] = {}

    def __call__(self, texts: Sequence[str]) -> dict[str, float]:
        """The scores of a model's texts, with a warning if they have markup."""
        if kinds := ", ".join(dict.fromkeys(kind for text in texts for kind in without_markup(text).kinds)):
            _log.warning("Some texts are scored with their markup (%s). `tellmore score --plain` leaves it out.", kinds)
        return self.scores_of(texts)

    def scores_of(self, texts: Sequence[str]) -> dict[str, float]:
        scores = self.scorer.score(texts)
        self.signatures = scores.signatures
        found = scores.corpus | {"empty": fmean(not text.strip() for text in texts)}
        if not self.hard_rows:
            return found
        return found | {"cider_least_overlap": float(scores.rows["cider"][self.hard_rows].mean())}

    def copy_the_context(self) -> dict[str, float]:
        """The scores of giving each row's whole context as its text."""
        return self.scores_of(self.contexts)
