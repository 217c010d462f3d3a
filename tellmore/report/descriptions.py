"""The page of `describe`: each image, its texts, and what their phrases link to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tellmore.report import pictures
from tellmore.report.exhibits import Exhibit, pieces
from tellmore.report.page import render_page

MARK = "written by tellmore describe"


@dataclass(frozen=True)
class DescribedExhibit:
    """`log_probabilities` has the keys of the exhibit's texts."""

    exhibit: Exhibit
    context: str | None
    log_probabilities: Mapping[str, float]


def render_descriptions(images: Sequence[DescribedExhibit], purpose: str, model: str, detector: str) -> str:
    return render_page(
        "descriptions.html",
        mark=MARK,
        images=[(image, image.exhibit.image and pictures.photograph(image.exhibit.image)) for image in images],
        purpose=purpose,
        model=model,
        detector=detector,
        pieces=pieces,
    )
