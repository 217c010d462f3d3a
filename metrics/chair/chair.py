from typing import Any

from tellmore.scoring import evaluate_module


class Chair(evaluate_module.ScorerMetric):
    """CHAIR: how often texts name one of COCO's kinds of object that their image lacks."""

    metric = "chair"
    citation_text = "Rohrbach et al. 2018, Object Hallucination in Image Captioning"

    def _compute(self, *inputs: Any, **options: Any) -> dict[str, Any]:
        result = super()._compute(*inputs, **options)
        if rows := result.get("rows"):
            rows["chair"] = rows["chair_i"]
        return result
