from tellmore.scoring import evaluate_module


class CopiedWords(evaluate_module.ScorerMetric):
    """The share of a system's words that are also in the row's context."""

    metric = "copied"
