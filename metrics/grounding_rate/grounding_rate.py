from typing import Any

from tellmore.discourse import evaluate_module
from tellmore.discourse.measures import profile
from tellmore.discourse.rates import count_statuses, grounding_rates


class GroundingRate(evaluate_module.DiscourseMetric):
    """How much of a text is borne out by its image's objects, and how many of those it names."""

    needs = ("objects",)

    def measure(self, linked: evaluate_module.Linked) -> dict[str, Any]:
        def about(texts: Any) -> dict[str, Any]:
            return {
                **grounding_rates(texts).values,
                "per_sentence": [None if share is None else share / 100 for share in profile(texts).linked],
                "statuses": count_statuses(texts),
                "chance": grounding_rates(linked.by_chance(texts)).values,
            }

        ours = about(linked.predictions) | {"vocabulary_size": len(linked.vocabulary)}
        return ours | ({"references": about(linked.references)} if any(linked.references) else {})
