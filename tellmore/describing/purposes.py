"""What a chat model is asked for each purpose, and how it is told of an image's context."""

from dataclasses import dataclass

from tellmore.backends.guidance import Weights
from tellmore.backends.prompted_writer import Request, sentence_count
from tellmore.describing.images import ImageInContext
from tellmore.runtime.errors import InputError

_CAPTION_WORDS, _PARAGRAPH_WORDS = 80, 40
_MOST_CHARACTERS = 800  # for scripts that have no spaces


@dataclass(frozen=True)
class Context:
    """The text that a model is shown, and what it is told that text is."""

    kind: str
    text: str

    @classmethod
    def of(cls, image: ImageInContext) -> "Context | None":
        """The start of the caption, or else of the paragraph. Both together gave no better drafts, and cost more."""
        for kind, text, most in (
            ("Caption", image.caption, _CAPTION_WORDS),
            ("Article", image.paragraph, _PARAGRAPH_WORDS),
        ):
            if words := (text or "").encode(errors="replace").decode().split():
                return cls(kind, " ".join(words[:most])[:_MOST_CHARACTERS])
        return None


@dataclass(frozen=True)
class Purpose:
    """Without `weights`, the decoder runs on the model's own scores."""

    prompt: str
    sentences: int
    opening: str = ""
    weights: Weights | None = None

    def request(self, context: Context | None) -> Request:
        return Request(f"{context.kind}: {context.text}\n{self.prompt}" if context else self.prompt, self.opening)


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
