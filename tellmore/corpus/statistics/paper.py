"""What Kreiss et al. (2022) report for Concadia, under the keys of our results."""

from typing import Any


def _row(pairs: int, articles: int, *sizes: tuple[float, float, int]) -> dict[str, Any]:
    keys = ("words", "characters_per_word", "vocabulary")
    description, caption = (dict(zip(keys, one, strict=True)) for one in sizes)
    return {"pairs": pairs, "articles": articles, "description": description, "caption": caption}


PAPER = {
    "source": "Kreiss et al. 2022, Concadia",
    "table_1": {
        "train": _row(77_534, 31_240, (14.53, 5.69, 54_893), (12.79, 6.07, 82_745)),
        "validation": _row(9_693, 4_952, (14.57, 5.70, 16_800), (12.91, 6.10, 24_063)),
        "test": _row(9_691, 4_951, (14.29, 5.71, 16_610), (12.67, 6.10, 23_650)),
        "all": _row(96_918, 41_143, (14.51, 5.69, 63_884), (12.79, 6.07, 96_908)),
    },
    "jaccard_distance": 0.78,
    "ks_p_below": 0.0001,
    "proper_nouns_above": {"description": 0.15, "caption": 0.26},
    "coverage": {"caption": 0.91, "alt_text": 0.06},
    "accuracy": 0.793,
}
