"""CIDEr in Kreiss et al. (2022), on raw strings split at white space.

The test figures are means of the authors' published runs. Of their Table 4, only OSCAR's column is kept here.
"""

from tellmore.grid.design import Condition

_CONTEXTS = ("none", "random_paragraph", "paragraph", "other")
_CIDER = {
    ("test", "resnet-lstm"): {"description": (0.16, 0.14, 0.20, 0.27), "caption": (0.07, 0.06, 0.13, 0.17)},
    ("test", "densenet-lstm"): {"description": (0.21, 0.19, 0.23, 0.28), "caption": (0.10, 0.09, 0.15, 0.19)},
    ("test", "oscar"): {"description": (0.21, 0.22, 0.32, 1.18), "caption": (0.10, 0.10, 0.45, 1.14)},
    ("validation", "oscar"): {"description": (0.24, 0.23, 0.31, 0.98), "caption": (0.12, 0.12, 0.44, 1.00)},
}
_SHUFFLED_IMAGES = {("test", "resnet-lstm"): {"description": 0.017, "caption": 0.016}}


def published_cider(model: str | None, condition: Condition, split: str) -> float | None:
    if condition.shuffled_images:
        return _SHUFFLED_IMAGES.get((split, str(model)), {}).get(condition.target)
    context = "other" if condition.context_name in ("description", "caption") else condition.context_name
    figures = _CIDER.get((split, str(model)), {}).get(condition.target, ())
    return dict(zip(_CONTEXTS, figures, strict=False)).get(context)
