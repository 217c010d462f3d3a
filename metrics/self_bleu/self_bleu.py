from tellmore.scoring import evaluate_module


class SelfBleu(evaluate_module.ScorerMetric):
    """The mean BLEU-4 of each text, with the system's other texts as its references."""

    metric = "self_bleu"
    citation_text = "Zhu et al. 2018, Texygen: A Benchmarking Platform for Text Generation Models"
