from tellmore.scoring import evaluate_module


class Wmd(evaluate_module.ScorerMetric):
    """Word Mover's similarity: exp(-distance) to the best reference, with exact transport."""

    metric = "wmd"
    citation_text = "Kusner et al. 2015, From Word Embeddings To Document Distances"
