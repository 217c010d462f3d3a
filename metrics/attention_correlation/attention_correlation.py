from typing import Any

from tellmore.discourse import evaluate_module
from tellmore.discourse.measures import agreement, mean_by_position, profile


class AttentionCorrelation(evaluate_module.DiscourseMetric):
    """Do texts look at the same parts of the image as their references, sentence by sentence?"""

    needs = ("references", "objects")

    def measure(self, linked: evaluate_module.Linked) -> dict[str, Any]:
        own, people = profile(linked.predictions, linked.positions), profile(linked.references, linked.positions)
        per_sentence = agreement(linked.predictions, linked.references, own, people).heatmap_r
        return {"attention_correlation": mean_by_position(per_sentence, own.present), "per_sentence": per_sentence}
