from tellmore.scoring import evaluate_module


class CocoMeteor(evaluate_module.ScorerMetric):
    """METEOR 1.5 for English, with exact, stem, synonym and paraphrase matches, and no Java."""

    metric = "meteor"
    citation_text = (
        "Denkowski and Lavie 2014, Meteor Universal: Language Specific Translation Evaluation for Any Target Language"
    )
