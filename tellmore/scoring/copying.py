"""Whether a text says anything that its context does not."""

import re

from rapidfuzz.distance import Indel, LCSseq

NEARLY_THE_SAME = 0.8
_WORD = re.compile(r"\w+")


def resemblance(text: str, context: str) -> float:
    """The share of the text's words that stand in the context in the same order, or if that is more, the share of
    letters that the two have in common. Case and punctuation do not count."""
    words, given = _WORD.findall(text.casefold()), _WORD.findall(context.casefold())
    if not words:
        return 0.0
    borrowed = LCSseq.similarity(words, given) / len(words)
    return max(borrowed, Indel.normalized_similarity(" ".join(words), " ".join(given)))


def is_near_copy(text: str, context: str) -> bool:
    return resemblance(text, context) >= NEARLY_THE_SAME
