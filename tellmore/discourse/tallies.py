"""What one linked text contributes to each measure of grounding and structure: a part and a whole.

A measure of many texts is the sum of the parts over the sum of the wholes, and is undefined where that is 0.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from tellmore.grounding.links import LINKED, NOT_AN_OBJECT, OUT_OF_VOCABULARY, UNSUPPORTED, LinkedText

Tally = tuple[float, float]
GROUNDING = ("grounding_rate", "hallucination_rate", "hallucinating_texts", "object_recall", "relation_accuracy")
STRUCTURE = ("order_agreement", "new_mention_rate", "attention_shift")


def status_counts(text: LinkedText) -> dict[str, int]:
    counts = Counter(link.status for link in text.links)
    return {status: counts[status] for status in (LINKED, UNSUPPORTED, OUT_OF_VOCABULARY)} | {
        NOT_AN_OBJECT: len(text.set_aside)
    }


def grounding(text: LinkedText) -> dict[str, Tally]:
    """Against the image's objects. A text whose image has unknown objects counts in none."""
    if text.objects is None:
        return dict.fromkeys(GROUNDING, (0, 0))
    counts, judged = status_counts(text), [true for _, true in text.relations if true is not None]
    present = {item.label for item in text.objects if item.score >= text.min_score}
    named = {text.objects[index].label for link in text.mentions for index in link.objects}
    return {
        "grounding_rate": (counts[LINKED], len(text.links)),
        "hallucination_rate": (counts[UNSUPPORTED], counts[LINKED] + counts[UNSUPPORTED]),
        "hallucinating_texts": (counts[UNSUPPORTED] > 0, 1),
        "object_recall": (len(named), len(present)) if text.complete else (0, 0),
        "relation_accuracy": (sum(judged), len(judged)),
    }


def structure(text: LinkedText, references: Sequence[LinkedText]) -> dict[str, Tally]:
    agreements = [tau for reference in references if (tau := order_agreement(text, reference)) is not None]
    moves = [move for move in text.attention_shifts if move is not None]
    new = [is_new for _, is_new in text.novelty]
    return {
        "order_agreement": (sum(agreements), len(agreements)),
        "new_mention_rate": (sum(new), len(new)),
        "attention_shift": (sum(moves), len(moves)),
    }


def order_agreement(text: LinkedText, reference: LinkedText) -> float | None:
    """Kendall's tau between the orders of first mention, over the things that both name. It takes two of them."""
    ours, theirs = _first_mentions(text), _first_mentions(reference)
    pairs = list(combinations((theirs[thing] for thing in ours if thing in theirs), 2))
    return sum(1 if first < second else -1 for first, second in pairs) / len(pairs) if pairs else None


def _first_mentions(text: LinkedText) -> dict[str, int]:
    """A linked thing goes by its label, so that "a man" and "a skier" are one. Any other goes by its kind."""
    things = (
        text.objects[link.objects[0]].label if text.objects and link.objects else link.thing for link in text.mentions
    )
    return {thing: place for place, thing in enumerate(dict.fromkeys(things))}
