from typing import Any

from tellmore.discourse import evaluate_module
from tellmore.discourse.measures import mean, mean_by_position, sentence_dice


class DiscourseDice(evaluate_module.DiscourseMetric):
    """Do a text and its reference name the same objects in the same sentence? Dice's coefficient by position."""

    def measure(self, linked: evaluate_module.Linked) -> dict[str, Any]:
        pairs = zip(linked.predictions, linked.references, strict=True)
        by_head = not linked.has_objects
        rows = [
            sentence_dice(text, reference, by_head, linked.positions)
            for (text,), references in pairs
            for reference in references
        ]
        by_position = list(zip(*rows, strict=True))
        per_sentence = [mean(values) for values in by_position]
        counts = [len(values) - values.count(None) for values in by_position]
        return {
            "dice": mean_by_position(per_sentence, counts),
            "per_sentence": per_sentence,
            "pairs": counts,
            "compared": "objects" if linked.has_objects else "head nouns",
        }
