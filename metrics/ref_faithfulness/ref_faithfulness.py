from tellmore.scoring import evaluate_module


class RefFaithfulness(evaluate_module.ScorerMetric):
    """How well a text fits both its image and its references. Of tellmore's metrics, it agrees best with people."""

    metric = "ref_faithfulness"
