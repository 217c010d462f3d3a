from tellmore.scoring import evaluate_module


class Cider(evaluate_module.ScorerMetric):
    """CIDEr-D, which captioning papers report as CIDEr, equal to `pycocoevalcap`."""

    metric = "cider"
    citation_text = "Vedantam, Zitnick and Parikh 2015, CIDEr: Consensus-based Image Description Evaluation"
