import warnings
from pathlib import Path
from typing import Any

from tellmore import __version__
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest
from tellmore.scoring import evaluate_module
from tellmore.scoring.text_purpose import PurposeClassifier, latest_classifier


class TextPurpose(evaluate_module.ScorerMetric):
    """Whether texts read as descriptions, which replace an image, or as captions, which accompany it."""

    inputs = ("predictions",)

    def _info(self) -> Any:
        info = super()._info()
        info.inputs_description = """
Inputs, one for each row: predictions.
Options of `compute`: `classifier`, a folder that `tellmore corpus stats` wrote or its Hub name; `device`; `per_row`.
Returns `text_purpose`, `description_share`, `labels`, `signatures`, and on request `rows`.
"""
        return info

    def _compute(  # type: ignore[override]
        self,
        predictions: list[str],
        classifier: str | Path | None = None,
        device: str | None = None,
        per_row: bool = False,
        **others: Any,  # `evaluate.combine` passes every module the inputs of all
    ) -> dict[str, Any]:
        options = others.keys() - {"objects", "tokenizer"}
        evaluate_module.check_options(self.name, sorted(options), ["classifier", "device", "per_row"])
        if not predictions:
            raise InputError("there is nothing to score")
        if classifier is None:
            classifier = latest_classifier()
            warnings.warn(f"No classifier was named, so this is the one trained last: {classifier}", stacklevel=3)
        model = PurposeClassifier.load(classifier, device)
        # An empty text describes nothing, whatever the classifier would make of it.
        chances = model.probabilities(predictions) * [bool(text.strip()) for text in predictions]
        identity = digest(model.weights.tolist())[:8]
        signature = f"text_purpose|classifier:{identity}|encoder:{model.encoder.name}|tellmore:{__version__}"
        return {
            "text_purpose": float(chances.mean()),
            "description_share": float((chances > 0.5).mean()),
            "labels": ["description" if chance > 0.5 else "caption" for chance in chances],
            "signatures": dict.fromkeys(("text_purpose", "description_share"), signature),
            **({"rows": {"text_purpose": chances.tolist()}} if per_row else {}),
        }
