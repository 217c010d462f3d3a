"""Images shown with their boxes and linked texts: the examples of a study's report, and the page of `describe`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tellmore.discourse import LinkedText
from tellmore.grounding.boxes import area
from tellmore.records import ImageObject
from tellmore.report import figures
from tellmore.report.marks import spans_of
from tellmore.report.page import render_page
from tellmore.report.pictures import photograph

if TYPE_CHECKING:
    from modeling_relation_transformer import WordAttention

MARK = "written by tellmore describe"


@dataclass(frozen=True)
class Exhibit:
    """An example in a report: an image with its linked references and each system's linked text.

    `context` is what the model read beside the image, and `attention` belongs to the first of the texts.
    """

    id: str
    image: Path | None
    references: Sequence[LinkedText]
    texts: Mapping[str, LinkedText]
    cut_off: frozenset[str] = frozenset()
    context: str | None = None
    attention: "WordAttention | None" = None

    @property
    def objects(self) -> dict[int, ImageObject]:
        """The objects to draw, by index: those that reach the minimum score, and those that a phrase links to.

        Large ones come first, so that small ones lie on top.
        """
        texts = [*self.references, *self.texts.values()]
        named = {index for text in texts for link in text.mentions for index in link.objects}
        objects, min_score = texts[0].objects or (), texts[0].min_score if texts[0].complete else float("inf")
        shown = [(index, item) for index, item in enumerate(objects) if index in named or item.score >= min_score]
        return dict(sorted(shown, key=lambda entry: -area(entry[1].box)))


@dataclass(frozen=True)
class DescribedExhibit:
    """An image of `describe`, with its context and the log-probability of each text, where the back end gives one."""

    exhibit: Exhibit
    context: str | None
    log_probabilities: Mapping[str, float | None]


def render_descriptions(images: Sequence[DescribedExhibit], purpose: str, model: str, detector: str) -> str:
    """The HTML page of `describe`."""
    return render_with_exhibits(
        "descriptions.html", mark=MARK, images=images, purpose=purpose, model=model, detector=detector
    )


def render_with_exhibits(template: str, **values: Any) -> str:
    """Renders a page whose template uses the macros of `exhibit.html`."""
    return render_page(template, figures=figures, embedded=photograph, spans=spans_of, **values)
