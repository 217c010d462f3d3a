"""The examples of a report: an image, its boxes, and each text cut into phrases and the words between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tellmore.discourse import LinkedText
from tellmore.grounding.boxes import area
from tellmore.grounding.links import UNSUPPORTED
from tellmore.records import ImageObject

if TYPE_CHECKING:
    from modeling_relation_transformer import WordAttention


@dataclass(frozen=True)
class Exhibit:
    """`context` is what the model read beside the image, and `attention` belongs to the first of the texts."""

    id: str
    image: Path | None
    references: Sequence[LinkedText]
    texts: Mapping[str, LinkedText]
    cut_off: frozenset[str] = frozenset()
    context: str | None = None
    attention: "WordAttention | None" = None

    @property
    def objects(self) -> dict[int, ImageObject]:
        """Those that count or that a phrase names, by index. Large ones come first, so that small ones lie on top."""
        texts = [*self.references, *self.texts.values()]
        named = {index for text in texts for link in text.mentions for index in link.objects}
        least = texts[0].min_score
        shown = [
            (index, item) for index, item in enumerate(texts[0].objects or ()) if index in named or item.score >= least
        ]
        return dict(sorted(shown, key=lambda entry: -area(entry[1].box)))


@dataclass(frozen=True)
class Piece:
    """`objects` is None for the words between phrases."""

    text: str
    objects: tuple[int, ...] | None = None
    labels: str = ""
    unsupported: bool = False


def pieces(linked: LinkedText) -> list[Piece]:
    string, cut, position = linked.text.string, [], 0
    for link in linked.mentions:
        labels = ", ".join((linked.objects or ())[index].label for index in link.objects)
        unsupported = link.status == UNSUPPORTED and linked.objects is not None
        cut += [Piece(string[position : link.phrase.start]), Piece(link.phrase.text, link.objects, labels, unsupported)]
        position = link.phrase.end
    return [piece for piece in (*cut, Piece(string[position:])) if piece.text]
