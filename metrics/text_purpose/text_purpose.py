import re
import warnings
from pathlib import Path
from statistics import fmean
from typing import Any

from tellmore.scoring import evaluate_module
from tellmore.scoring.text_purpose import latest_classifier


class TextPurpose(evaluate_module.ScorerMetric):
    """Whether texts read as descriptions, which replace an image, or as captions, which accompany it."""

    metric = "text_purpose"

    def _info(self) -> Any:
        info = super()._info()
        info.inputs_description = """
Inputs, one for each row: predictions.
Options of `compute`: `classifier`, a folder that `tellmore corpus stats` wrote or its Hub name;
`device`, `per_row`, `plain`.
Returns `text_purpose`, `description_share`, `labels`, `signatures`, and on request `rows`.
"""
        return info

    def _compute(  # type: ignore[override]
        self,
        predictions: list[str],
        classifier: str | Path | None = None,
        device: str | None = None,
        per_row: bool = False,
        plain: bool = False,
        **others: Any,  # `evaluate.combine` passes every module the inputs of all
    ) -> dict[str, Any]:
        options = others.keys() - {"objects", "tokenizer"}
        evaluate_module.check_options(self.name, sorted(options), ["classifier", "device", "per_row", "plain"])
        if classifier is None and predictions:
            classifier = latest_classifier()
            warnings.warn(f"No classifier was named, so this is the one trained last: {classifier}", stacklevel=3)
        result = super()._compute(predictions, per_row=True, classifier=classifier, device=device, plain=plain)
        is_description = [probability > 0.5 for probability in result["rows"]["text_purpose"]]
        signature = re.sub(r"\|(?:tok|rows):\w+", "", result["signatures"]["text_purpose"])  # each text is judged alone
        return {
            "text_purpose": result["text_purpose"],
            "description_share": fmean(is_description),
            "labels": ["description" if describes else "caption" for describes in is_description],
            "signatures": dict.fromkeys(("text_purpose", "description_share"), signature),
            **({"rows": result["rows"]} if per_row else {}),
        }
