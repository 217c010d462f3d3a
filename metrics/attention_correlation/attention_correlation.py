from typing import Any

from tellmore.discourse import evaluate_module
from tellmore.discourse.measures import agreement, mean, profile


class AttentionCorrelation(evaluate_module.DiscourseMetric):
    """Do texts look at the same parts of the image as their references, sentence by sentence?"""

    needs = ("references", "objects")

    def measure(self, linked: evaluate_module.Linked) -> dict[str, Any]:
        own, people = profile(linked.predictions), profile(linked.references)
        per_sentence = agreement(linked.predictions, linked.references, own, people).heatmap_r
        return {"attention_correlation": mean(per_sentence), "per_sentence": per_sentence}
