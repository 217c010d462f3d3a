"""What SigLIP tells of an image at a glance: whether a text is about it, and whether it needs a long description."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tellmore.features.image_text import ImageTextEncoder
from tellmore.pages.faults import is_filler, words_of
from tellmore.records import Text
from tellmore.runtime.images import open_image
from tellmore.runtime.storage import file_digest
from tellmore.scoring.wmd import STOP_WORDS
from tellmore.verification.gist import GIST_MODEL

# These were chosen on Concadia's training records, with benchmarks/alt_text_checks.py.
LEAST_FIT, LEAST_FIT_WITH_CAPTION = 0.02, -0.02
_KINDS: dict[str | None, tuple[str, ...]] = {
    "a chart or a diagram": ("a chart", "a line graph", "a bar chart", "a technical diagram", "a table of numbers"),
    "a map": ("a map", "a floor plan", "a route map"),
    "mostly text": (
        "a page of text",
        "a scanned document",
        "a handwritten letter",
        "a screenshot with text",
        "a sign with text",
        "a plaque with an inscription",
    ),
    None: (
        *("a photograph", "a person", "a group of people", "a building", "a landscape", "an animal", "a plant"),
        *("a vehicle", "an object", "a painting", "a drawing", "a logo", "a flag", "a satellite photograph"),
        *(
            "a room",
            "a street",
            "food",
            "an old black and white photograph",
            "a poster",
            "a molecule",
            "a postage stamp",
            "a coin",
        ),
    ),
}


class Glance:
    def __init__(self, encoder: ImageTextEncoder | None = None) -> None:
        self._encoder = encoder or ImageTextEncoder(GIST_MODEL)

    def fit(self, path: Path, texts: Sequence[str]) -> np.ndarray:
        """The cosine of the image with each text."""
        image = self._encoder.images([file_digest(path)], lambda _: open_image(path), alone=True)[0]
        return self._encoder.texts([self._encoder.pieces(Text(text)) for text in texts]) @ image

    def fits(self, path: Path, text: str, caption: str | None) -> bool:
        """A text that shares a word with the caption may be true in ways that no glance can tell."""
        is_echoed = bool(_telling_words(text) & _telling_words(caption or ""))
        return bool(self.fit(path, [text])[0] >= (LEAST_FIT_WITH_CAPTION if is_echoed else LEAST_FIT))

    def kind(self, path: Path) -> str | None:
        """A chart or a diagram, a map, mostly text, or None for any other image."""
        kinds, prompts = zip(*((kind, prompt) for kind, own in _KINDS.items() for prompt in own), strict=True)
        return kinds[self.fit(path, prompts).argmax()]

    def advice(self, path: Path) -> str | None:
        kind = self.kind(path)
        return kind and f"This looks like {kind}. A draft cannot say what it holds, so it needs a person's description"


def _telling_words(text: str) -> set[str]:
    return {word for word in words_of(text).split() if len(word) > 3 and word not in STOP_WORDS and not is_filler(word)}
