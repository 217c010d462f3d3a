"""Parsing in batches, each distinct sentence once and on its own."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from tellmore.grounding.spacy_model import english
from tellmore.records import Text
from tellmore.runtime.progress import progress

Reading = TypeVar("Reading")
_BATCH = 256


class Sentences(Generic[Reading]):
    """Parses sentences, and keeps only the result of `read(sentence, parse)`, since parses are large."""

    def __init__(self, read: Callable[[str, Any], Reading]) -> None:
        self._read = read
        self._readings: dict[str, Reading] = {}

    def of(self, texts: Sequence[Text]) -> list[list[Reading]]:
        """For each text, the reading of each of its sentences."""
        by_text = [[sentence.string for sentence in text.prose] for text in texts]
        new = list(dict.fromkeys(sentence for row in by_text for sentence in row if sentence not in self._readings))
        with progress("Parsing sentences", len(new), show=len(new) > _BATCH) as advance:
            plain = (re.sub(r"\s", " ", sentence) for sentence in new)  # to spaCy, a no-break space is a word
            for sentence, parse in zip(new, english().pipe(plain, batch_size=_BATCH), strict=True):
                self._readings[sentence] = self._read(sentence, parse)
                advance(1)
        return [[self._readings[sentence] for sentence in row] for row in by_text]

    def forget(self) -> None:
        """Frees the readings that were kept."""
        self._readings.clear()


def parser_name() -> str:
    meta = english().meta
    return f"{meta['lang']}_{meta['name']} {meta['version']}"
