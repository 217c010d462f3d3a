from tellmore.scoring import evaluate_module


class Faithfulness(evaluate_module.ScorerMetric):
    """How well an image bears out the claims of a text, with no references."""

    metric = "faithfulness"
