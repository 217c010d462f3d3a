from tellmore.scoring import evaluate_module


class RepeatedSentences(evaluate_module.ScorerMetric):
    """The share of sentences that repeat an earlier sentence of the same text."""

    metric = "repeated_sentences"
