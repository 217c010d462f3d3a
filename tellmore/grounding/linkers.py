"""Linkers by name."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from tellmore.grounding.kind_linker import KindLinker
from tellmore.grounding.links import MIN_SCORE, LinkedText
from tellmore.grounding.paper_linker import PaperLinker
from tellmore.records import ImageObject, Text
from tellmore.runtime.errors import InputError
from tellmore.scoring.embeddings import DEFAULT_ENCODER, SentenceEncoder

DEFAULT_LINKER = "kinds"


class Linker(Protocol):
    reads_pixel_colours: bool
    """Whether objects that have no colour should be given one from their pixels first."""

    def link(
        self,
        texts: Sequence[Text],
        objects: Sequence[Sequence[ImageObject] | None],
        vocabulary: Collection[str] | None = None,
        min_score: float = MIN_SCORE,
    ) -> list[LinkedText]:
        """Links each text to the objects at the same place in `objects`, less those below `min_score`.

        `vocabulary` is every label that the objects' source could have given. It changes no link, and only tells an
        unsupported phrase from one that is out of vocabulary. By default it is COCO's 80 classes if the objects have
        no other label, and otherwise the labels that they have.
        """

    def record(self) -> dict[str, object]:
        """All that shapes the links."""


_LINKERS: dict[str, Callable[[SentenceEncoder], Linker]] = {"kinds": KindLinker, "paper": PaperLinker}


def load_linker(name: str = DEFAULT_LINKER, embedding_model: str | None = None, device: str | None = None) -> Linker:
    """`kinds` is tellmore's own linker, and `paper` that of Ilinykh and Dobnik. Models load when first needed."""
    if name not in _LINKERS:
        raise InputError(f"unknown linker {name!r}: choose {' or '.join(_LINKERS)}")
    return _LINKERS[name](SentenceEncoder(embedding_model or DEFAULT_ENCODER, device))
