"""Linkers by name."""

from collections.abc import Sequence
from typing import Protocol

from tellmore.discourse.links import LinkedText
from tellmore.discourse.paper_linker import PaperLinker
from tellmore.errors import InputError
from tellmore.records import ImageObject, Text
from tellmore.scoring.embeddings import DEFAULT_ENCODER, SentenceEncoder

_LINKERS = {"paper": PaperLinker}


class Linker(Protocol):
    def link(self, texts: Sequence[Text], objects: Sequence[Sequence[ImageObject] | None]) -> list[LinkedText]: ...

    def record(self) -> dict[str, object]:
        """All that shapes the links."""


def load_linker(name: str = "paper", embedding_model: str | None = None, device: str | None = None) -> Linker:
    """The linker's models are loaded when it first needs them."""
    if name not in _LINKERS:
        raise InputError(f"unknown linker {name!r}: choose {', '.join(_LINKERS)}")
    return _LINKERS[name](SentenceEncoder(embedding_model or DEFAULT_ENCODER, device))
