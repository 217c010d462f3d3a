"""What `describe` returns, and its forms as JSON and for a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tellmore.records import ImageObject
from tellmore.runtime.terminal import visible

if TYPE_CHECKING:
    from tellmore.discourse import LinkedText

FORMAT = 1


@dataclass(frozen=True)
class Candidate:
    """One text that `describe` wrote for an image.

    `linked` has its noun phrases and their objects, if those were asked for.

    `log_probability` is the natural logarithm of the model's own probability of the text and its end token, given the
    image, `prompt` and `opening`: no decoder's temperature or penalty enters it. It is None if the back end gives none.
    `used_context` is False where there was no context, where the model takes none, and where the text was written again
    because it only repeated the context. A served model may give a `refusal` in place of the text, and its `reasoning`.
    """

    text: str
    decoder: str
    log_probability: float | None
    cut_off: bool
    used_context: bool
    prompt: str | None
    opening: str | None
    linked: "LinkedText | None" = None
    refusal: str | None = None
    reasoning: str | None = None

    def to_json(self) -> dict[str, Any]:
        phrases = self.linked.to_json() if self.linked else {}
        absent = ["linked", *(name for name in ("refusal", "reasoning") if getattr(self, name) is None)]
        return {name: value for name, value in vars(self).items() if name not in absent} | phrases


@dataclass(frozen=True)
class Described:
    """An image's candidates: decoder by decoder, and each decoder's most probable first."""

    image: Path
    context: str | None
    candidates: Sequence[Candidate]
    objects: Sequence[ImageObject] | None = None

    @property
    def text(self) -> str:
        return self.candidates[0].text

    def to_json(self) -> dict[str, Any]:
        return {
            "image": str(self.image),
            "context": self.context,
            "text": self.text,
            "log_probability": self.candidates[0].log_probability,
            "candidates": [candidate.to_json() for candidate in self.candidates],
            **({} if self.objects is None else {"objects": [item.to_json() for item in self.objects]}),
        }

    def lines(self) -> Iterator[str]:
        yield visible(str(self.image))
        width = max(len(candidate.decoder) for candidate in self.candidates)
        for candidate in self.candidates:
            score = "" if candidate.log_probability is None else f" {candidate.log_probability:7.1f}"
            head = f"  {candidate.decoder:{width}}{score}  "
            text = candidate.text or (f"[refused: {candidate.refusal}]" if candidate.refusal else "[empty]")
            yield head + visible(" ".join(text.split())) + (" [cut off]" if candidate.cut_off else "")
            for link in candidate.linked.mentions if candidate.linked else ():
                labels = ", ".join((self.objects or ())[index].label for index in link.objects)
                yield " " * len(head) + visible(f"  {link.phrase.text} -> {labels or link.status.replace('_', ' ')}")


@dataclass(frozen=True)
class Descriptions(Sequence[Described]):
    """A sequence with one item for each image, and `settings`: all that shaped the texts. It prints as a listing."""

    images: Sequence[Described]
    settings: Mapping[str, Any]

    def __getitem__(self, index: Any) -> Any:
        return self.images[index]

    def __len__(self) -> int:
        return len(self.images)

    def __str__(self) -> str:
        return "\n".join(line for image in self.images for line in image.lines())

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "settings": dict(self.settings), "images": [image.to_json() for image in self.images]}
