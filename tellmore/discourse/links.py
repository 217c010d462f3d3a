"""Phrases, and the objects that they name."""

from dataclasses import dataclass

from tellmore.discourse.phrases import Phrase
from tellmore.records import ImageObject, Text


@dataclass(frozen=True)
class Link:
    """`objects` are indices into the image's objects; none means that the phrase found no object."""

    phrase: Phrase
    objects: tuple[int, ...]

    def to_json(self) -> dict[str, object]:
        fields = {name: getattr(self.phrase, name) for name in ("text", "start", "end", "sentence")}
        return {**fields, "objects": list(self.objects)}


@dataclass(frozen=True)
class LinkedText:
    """A text with a link for each phrase. `objects` is None where nothing is known about the image."""

    text: Text
    links: tuple[Link, ...]
    objects: tuple[ImageObject, ...] | None

    def links_in(self, sentence: int) -> list[Link]:
        return [link for link in self.links if link.phrase.sentence == sentence]

    def objects_in(self, sentence: int) -> frozenset[int]:
        return frozenset(index for link in self.links_in(sentence) for index in link.objects)
