from tellmore.scoring import evaluate_module


class LengthRatio(evaluate_module.ScorerMetric):
    """The number of words written, over the mean length of each row's references."""

    metric = "length_ratio"
