"""Where a model looked for each word: a veil over the photograph, and shades over the context's words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tellmore.report import pictures

if TYPE_CHECKING:
    from modeling_relation_transformer import WordAttention


@dataclass(frozen=True)
class AttendedWord:
    """`veil` is an image's address, `place` says the same in words, and `shares` are of the context's words."""

    word: str
    veil: str
    place: str
    shares: list[float]


def attended_words(attention: "WordAttention") -> list[AttendedWord]:
    return [
        AttendedWord(word, pictures.veil(cells), _place(cells), shares.tolist())
        for word, cells, shares in zip(attention.words, attention.image, attention.context, strict=True)
    ]


def _place(cells: np.ndarray) -> str:
    return f"Most at the {pictures.peak_place(cells)}: {cells.max():.0%} in one of {cells.size} cells"
