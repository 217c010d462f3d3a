"""The examples of a report: an image, its boxes, and each text cut into phrases and the words between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tellmore.discourse import LinkedText
from tellmore.records import ImageObject

_SURE = 0.4  # a detection below this is drawn only if a phrase links to it


@dataclass(frozen=True)
class Exhibit:
    id: str
    image: Path | None
    references: Sequence[LinkedText]
    texts: Mapping[str, LinkedText]
    cut_off: frozenset[str] = frozenset()

    @property
    def objects(self) -> dict[int, ImageObject]:
        """Those worth drawing, by index. Large ones come first, so that small ones lie on top."""
        texts = [*self.references, *self.texts.values()]
        named = {index for text in texts for link in text.links for index in link.objects}
        shown = [
            (index, item) for index, item in enumerate(texts[0].objects or ()) if index in named or item.score >= _SURE
        ]
        return dict(sorted(shown, key=lambda entry: -_area(entry[1])))


def _area(item: ImageObject) -> float:
    x1, y1, x2, y2 = item.box
    return (x2 - x1) * (y2 - y1)


@dataclass(frozen=True)
class Piece:
    """`objects` is None for the words between phrases."""

    text: str
    objects: tuple[int, ...] | None = None
    labels: str = ""


def pieces(linked: LinkedText) -> list[Piece]:
    string, cut, position = linked.text.string, [], 0
    for link in linked.links:
        labels = ", ".join((linked.objects or ())[index].label for index in link.objects)
        cut += [Piece(string[position : link.phrase.start]), Piece(link.phrase.text, link.objects, labels)]
        position = link.phrase.end
    return [piece for piece in (*cut, Piece(string[position:])) if piece.text]
