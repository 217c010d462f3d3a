from tellmore.scoring import evaluate_module


class RefClipScore(evaluate_module.ScorerMetric):
    """RefCLIPScore: the harmonic mean of CLIPScore and the cosine to the closest reference."""

    metric = "ref_clip_score"
    citation_text = "Hessel et al. 2021, CLIPScore: A Reference-free Evaluation Metric for Image Captioning"
