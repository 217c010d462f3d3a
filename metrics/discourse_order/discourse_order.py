from typing import Any

from tellmore.discourse import evaluate_module
from tellmore.discourse.order_corpus import fit_sentence_order
from tellmore.discourse.rates import structure_by_sentence, structure_rates


class DiscourseOrder(evaluate_module.DiscourseMetric):
    """The structure of a paragraph: the order of its objects and sentences, what is new, and where it looks."""

    needs = ()

    def measure(self, linked: evaluate_module.Linked, corpus: Any = None, data_dir: Any = None) -> dict[str, Any]:
        order = None if corpus is None else fit_sentence_order(corpus, data_dir)
        rates = structure_rates(linked.predictions, linked.references, order)
        return {
            "sentence_order": None,
            **rates.values,
            "counts": rates.counts,
            "per_sentence": structure_by_sentence(linked.predictions),
        }
