"""What a chat model is asked for each purpose, and how it is told of an image's context."""

from dataclasses import dataclass

from tellmore.backends.models import default_prompt
from tellmore.describing.images import ImageInContext
from tellmore.runtime.errors import InputError

_CAPTION_WORDS, _PARAGRAPH_WORDS = 80, 40
_MOST_CHARACTERS = 800  # for scripts that have no spaces


@dataclass(frozen=True)
class Context:
    """The text near an image that a chat model is shown, under the heading `kind`."""

    kind: str
    text: str

    @classmethod
    def of(cls, image: ImageInContext) -> "Context | None":
        """Takes the start of the caption, or else of the paragraph. Both together gave no better drafts."""
        for kind, text, most in (
            ("Caption", image.caption, _CAPTION_WORDS),
            ("Article", image.paragraph, _PARAGRAPH_WORDS),
        ):
            if words := (text or "").encode(errors="replace").decode().split():
                return cls(kind, " ".join(words[:most])[:_MOST_CHARACTERS])
        return None


@dataclass(frozen=True)
class Weights:
    """The amounts that guidance adds to log-probabilities, and its thresholds.

    Args:
        word, name: Added to a word of the context that the text has not used yet, and to a capitalised one.
        fading: The factor on both rewards for each such word that the text has used.
        longest_copy: After this many words in a row from the context, its next word loses `copying`.
        too_alike: A text with this `resemblance` to its context may not end before it has `long` words.
        invention: Lost by a name or number that the context lacks, unless it stands in quotes as text in the image.
        brevity: Gained by the full stop for each word of a sentence after the first `short`.
    """

    word: float = 3.0
    name: float = 2.0
    fading: float = 0.7
    longest_copy: int = 4
    copying: float = 3.0
    too_alike: float = 0.7
    invention: float = 6.0
    brevity: float = 0.25
    short: int = 6
    long: int = 14


@dataclass(frozen=True)
class Purpose:
    """How a chat model is asked for one kind of text. Without `weights` it is not guided."""

    prompt: str
    sentences: int
    opening: str = ""
    weights: Weights | None = None

    def question(self, context: Context | None) -> str:
        """Gives the prompt, after the context if there is one."""
        return f"{context.kind}: {context.text}\n{self.prompt}" if context else self.prompt


def choose_purpose(name: str, prompt: str | None, sentences: int | None) -> Purpose:
    """Looks up a purpose. The user's own `prompt` is asked as it is, with no opening and no guidance."""
    usual = {"description": 1, "caption": 1, "paragraph": 5}
    if name not in usual:
        raise InputError(f"unknown purpose {name!r}: choose {', '.join(usual)}")
    sentences = usual[name] if sentences is None else sentences
    if prompt is not None:
        return Purpose(prompt, sentences)
    if name == "description":
        prompt = default_prompt(sentences, "Describe what this image looks like")
        return Purpose(prompt, sentences, "The image shows", Weights())
    if name == "caption":
        return Purpose("Write a short caption for this image.", sentences, weights=Weights())
    return Purpose(default_prompt(sentences), sentences)
