from tellmore.scoring import evaluate_module


class DistinctNgrams(evaluate_module.ScorerMetric):
    """Different n-grams over all n-grams, in all of a system's texts."""

    metric = "distinct"
    citation_text = "Li et al. 2016, A Diversity-Promoting Objective Function for Neural Conversation Models"
