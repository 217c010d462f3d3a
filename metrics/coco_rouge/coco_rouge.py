from tellmore.scoring import evaluate_module


class CocoRouge(evaluate_module.ScorerMetric):
    """ROUGE-L as the COCO caption evaluation computes it, equal to `pycocoevalcap`."""

    metric = "rouge_l"
    citation_text = "Lin 2004, ROUGE: A Package for Automatic Evaluation of Summaries"
