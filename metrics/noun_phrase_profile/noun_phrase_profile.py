from typing import Any

from tellmore.discourse import evaluate_module
from tellmore.discourse.measures import agreement, profile


class NounPhraseProfile(evaluate_module.DiscourseMetric):
    """How many noun phrases each sentence has, and how that compares with the reference's sentence."""

    needs = ()

    def measure(self, linked: evaluate_module.Linked) -> dict[str, Any]:
        own = profile(linked.predictions, linked.positions)
        if not any(linked.references):
            return {"noun_phrases": own.noun_phrases}
        people = profile(linked.references, linked.positions)
        compared = agreement(linked.predictions, linked.references, own, people)
        return {
            "noun_phrases": own.noun_phrases,
            "reference_noun_phrases": people.noun_phrases,
            **{key: getattr(compared, key) for key in ("over", "under", "more", "fewer", "same")},
        }
