"""What a chat model is asked for each purpose, and how it is told of an image's context."""

from dataclasses import dataclass

from tellmore.corpus.describing.images import ImageInContext
from tellmore.decoding.guidance import Weights
from tellmore.decoding.prompted_writer import Request, sentence_count
from tellmore.errors import InputError

_MOST_WORDS = 80
_MOST_CHARACTERS = 800  # for scripts that have no spaces


@dataclass(frozen=True)
class Purpose:
    """Without `weights`, the decoder runs on the model's own scores."""

    prompt: str
    sentences: int
    opening: str = ""
    weights: Weights | None = None

    def request(self, context: str | None) -> Request:
        return Request(f"Caption: {context}\n{self.prompt}" if context else self.prompt, self.opening)


def choose_purpose(name: str, prompt: str | None, sentences: int | None) -> Purpose:
    """The user's own `prompt` is asked as it is, with no opening and no guidance."""
    usual = {"description": 1, "caption": 1, "paragraph": 5}
    if name not in usual:
        raise InputError(f"unknown purpose {name!r}: choose {', '.join(usual)}")
    sentences = usual[name] if sentences is None else sentences
    length = f" in {sentence_count(sentences)}" if sentences else ""
    if prompt is not None:
        return Purpose(prompt, sentences)
    if name == "description":
        return Purpose(f"Describe what this image looks like{length}.", sentences, "The image shows", Weights())
    if name == "caption":
        return Purpose("Write a short caption for this image.", sentences, weights=Weights())
    return Purpose(f"Describe this image{length}.", sentences)


def shown_context(image: ImageInContext) -> str | None:
    """The start of the caption, or without one of the paragraph."""
    words = (image.caption or "").split() or (image.paragraph or "").split()
    return " ".join(words[:_MOST_WORDS])[:_MOST_CHARACTERS].encode(errors="replace").decode() or None
