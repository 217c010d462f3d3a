"""Splitting a text into sentences.

Rules, not a parser: models write in lower case and often ungrammatically, and a parser then finds sentence breaks
where the model made none.
"""

import re
from itertools import pairwise

_BREAK = re.compile(r"""(?<![.!?…])[.!?…]++(?: ?["'”’)\]]++(?=\s|$))?(?=\s|$)|\n""")
_ABBREVIATION = re.compile(
    r"""(?:^|[\s("])(?:
        (?i:mr|mrs|ms|dr|prof|st|mt|jr|sr|vs|approx|e\.g|i\.e)
      | (?:[A-Z]\.)+[A-Z]
    )\ ?$""",
    re.VERBOSE,
)
_INITIAL = re.compile(r"(?:^|[A-Z]\w*\.? )[A-Z]$")  # "John F. Kennedy", but not "the letter F."
_LIST_NUMBER = re.compile(r"\s*\d{1,2}")
_WORD = re.compile(r"\w")
_LOOK_BACK = 24


def sentence_ends(text: str) -> list[int]:
    """The offset after each sentence that a stop or a line break closes."""
    ends, start = [], 0
    for mark in _BREAK.finditer(text):
        if mark.group() == "." and _stop_is_inside(text, start, mark.start()):
            continue
        if mark.group() == "\n" and text[start : mark.start()].rstrip("* \r\n").endswith(":"):  # "**Bedroom:**"
            continue
        if _WORD.search(text, start, mark.start()):
            ends.append(mark.end())
        start = mark.end()
    return ends


def sentence_spans(text: str) -> tuple[tuple[int, int], ...]:
    """Start and end of each sentence, without the space around it. The last needs no stop."""
    bounds = [0, *sentence_ends(text)]
    if _WORD.search(text, bounds[-1]):
        bounds.append(len(text))
    spans = []
    for start, end in pairwise(bounds):
        piece = text[start:end]
        spans.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
    return tuple(spans)


def _stop_is_inside(text: str, start: int, stop: int) -> bool:
    before = text[max(start, stop - _LOOK_BACK) : stop]
    return bool(_ABBREVIATION.search(before) or _INITIAL.search(before) or _LIST_NUMBER.fullmatch(text, start, stop))
