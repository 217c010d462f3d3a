from tellmore.scoring import evaluate_module


class CocoBleu(evaluate_module.ScorerMetric):
    """BLEU 1-4 as the COCO caption evaluation computes it, equal to `pycocoevalcap`."""

    metric = "bleu"
    citation_text = "Papineni et al. 2002, BLEU: a Method for Automatic Evaluation of Machine Translation"
