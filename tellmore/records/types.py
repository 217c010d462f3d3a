"""The values that every stage passes on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tellmore.records.markup import Passage, read_answer

if TYPE_CHECKING:
    from tellmore.records.regions.rows import RegionRow

Box = tuple[float, float, float, float]
"""x1, y1, x2, y2, each in 0..1."""


@dataclass(frozen=True)
class Text:
    """A text and its sentences. One that came as sentences is never split again."""

    string: str
    given_spans: tuple[tuple[int, int], ...] | None = None

    @classmethod
    def of(cls, value: "str | Sequence[str] | Text") -> "Text":
        """From a string, or from sentences, which are joined by one space."""
        if isinstance(value, Text):
            return value
        if isinstance(value, str):
            return cls(value)
        spans, start = [], 0
        for sentence in value:
            spans.append((start, start + len(sentence)))
            start += len(sentence) + 1
        return cls(" ".join(value), tuple(spans))

    @cached_property
    def spans(self) -> tuple[tuple[int, int], ...]:
        """Where each sentence starts and ends in `string`."""
        if self.given_spans is not None:
            return self.given_spans
        return tuple(self.with_emphasis(*sentence.span()) for sentence in self.prose)

    @cached_property
    def prose(self) -> list[Passage]:
        """Each sentence without its markup. Headings, labels and reasoning are no sentences."""
        if self.given_spans is None:
            return read_answer(self.string).sentences()
        return [_joined(read_answer(self.string[start:end]).sentences(), start) for start, end in self.given_spans]

    def with_emphasis(self, start: int, end: int) -> tuple[int, int]:
        """Widens a span that holds one mark of a pair, as `a **red` does, to hold the other too."""
        for mark in "*_`":
            if mark in self.string[start:end]:
                while self.string.endswith(mark, 0, start):
                    start -= 1
                while self.string.startswith(mark, end):
                    end += 1
        return start, end

    @property
    def sentences(self) -> list[str]:
        return [self.string[start:end] for start, end in self.spans]

    def to_json(self) -> str | list[str]:
        return self.string if self.given_spans is None else self.sentences


def _joined(passages: Sequence[Passage], start: int) -> Passage:
    """One passage of several that were read from the part of a text that begins at `start`."""
    offsets = [start + offset for passage in passages for offset in (*passage.offsets, passage.offsets[-1])]
    return Passage(" ".join(passage.string for passage in passages), offsets[:-1])


@dataclass(frozen=True)
class ImageObject:
    """Something in an image, found by a detector or marked by a person."""

    label: str
    box: Box
    score: float = 1.0
    attribute: str | None = None
    attribute_score: float = 1.0
    from_pixels: bool = field(default=False, compare=False, repr=False)  # the attribute is a guess at its colour

    def to_json(self) -> dict[str, object]:
        attribute = {"attribute": self.attribute, "attribute_score": self.attribute_score} if self.attribute else {}
        return {"label": self.label, **attribute, "score": self.score, "box": list(self.box)}


@dataclass(frozen=True)
class Example:
    """An image and what is known about it. `objects` is None where nobody has looked, and empty where none exist."""

    id: str
    image: Path | None = None
    split: str | None = None
    context: str | None = None
    references: tuple[Text, ...] = ()
    objects: tuple[ImageObject, ...] | None = None
    synthetic: bool = False
    origin: str = field(default="", compare=False)  # file and row, for messages
    regions: "RegionRow | None" = None  # its row in a file of precomputed regions
    left_out: bool = False  # its source excludes it, so a prediction for it is passed over
    labels: tuple[str, ...] | None = (
        None  # names of all the kinds of thing that are in the image, or texts that name them
    )


@dataclass(frozen=True)
class Prediction:
    """What one system wrote about one image. `cut_off` marks a text that reached the length limit.

    A served model may also have given a `refusal` in place of the text, its `reasoning`, and the tokens that it used.
    """

    id: str
    text: Text
    system: str = "default"
    references: tuple[Text, ...] = ()
    objects: tuple[ImageObject, ...] | None = None
    image: Path | None = None
    context: str | None = None
    cut_off: bool = False
    origin: str = field(default="", compare=False)
    labels: tuple[str, ...] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
