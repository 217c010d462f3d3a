from tellmore.scoring import evaluate_module


class ClipScore(evaluate_module.ScorerMetric):
    """CLIPScore: how well a text fits its image, with no references."""

    metric = "clip_score"
    citation_text = "Hessel et al. 2021, CLIPScore: A Reference-free Evaluation Metric for Image Captioning"
