from tellmore.scoring import evaluate_module


class ClaimF1(evaluate_module.ScorerMetric):
    """How far a text's objects, attributes and relations are those of its references."""

    metric = "claim_f1"
