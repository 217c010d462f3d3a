"""Warnings about texts whose scores would mislead: markup, scripts without spaces, and decomposed accents."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from unicodedata import is_normalized

from tellmore.records.types import Text
from tellmore.runtime.errors import some_of
from tellmore.scoring.markup import without_markup

_log = logging.getLogger(__name__)
Namer = Callable[[Iterable[int]], str]
"""Names the rows of the texts at some positions, for a message."""

# Scripts that put no spaces between words. A character of the first kind says about as much as two letters.
_HAN_KANA_YI = "\u3005\u3040-\u312f\u3400-\u9fff\ua000-\ua48f\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
_SOUTHEAST_ASIAN_TIBETAN = "\u0e00-\u109f\u1780-\u17ff\u1950-\u1aaf\u1b00-\u1b7f\ua980-\ua9ff\uaa60-\uaadf"
_UNSPACED = re.compile(f"[{_HAN_KANA_YI}{_SOUTHEAST_ASIAN_TIBETAN}]")
_WIDE = re.compile(f"[{_HAN_KANA_YI}]")
_LONGEST_MEAN_WORD, _LONGEST_LONE_WORD = 8, 5  # in letters
_USE_PLAIN = "--plain, or plain=True in Python, scores the answer without it."
_USE_SEGMENTER = "Put spaces between the words with a segmenter for the language, and remove the punctuation."


def read_markup(texts: Sequence[str | Text], plain: bool, role: str, named: Namer) -> tuple[list[Text], list[str]]:
    """The texts to score, without their markup if `plain`, and the warnings. `role` is "prediction" or "reference"."""
    found = [without_markup(text) for text in texts]
    marked = [place for place, text in enumerate(found) if text.kinds]
    if plain:
        emptied = [place for place in marked if not found[place].text.string]
        note = f"A {role} in {named(emptied)} has no answer outside its markup, as when reasoning is cut off."
        return [text.text for text in found], [note] if emptied else []
    kinds = ", ".join(dict.fromkeys(kind for text in found for kind in text.kinds))
    note = f"A {role} in {named(marked)} has markup ({kinds}), which is scored as part of the text. {_USE_PLAIN}"
    return [Text.of(text) for text in texts], [note] if marked else []


def script_notes(strings: Sequence[str], role: str, named: Namer) -> Iterator[str]:
    """Warns of texts that a tokenizer cannot split. They are left as they are, as in the reference tools."""
    if unsplit := [place for place, text in enumerate(strings) if _is_unsplit(text)]:
        yield (
            f"A {role} in {named(unsplit)} is not split into words: its script has no spaces, so a whole clause "
            f"counts as one word, and a final stop can be all that matches. {_USE_SEGMENTER}"
        )


def accent_notes(strings: Sequence[str], role: str, named: Namer) -> Iterator[str]:
    """Warns of accents that are separate characters. The reference tools compare code points, and so do we."""
    if decomposed := [place for place, text in enumerate(strings) if not is_normalized("NFC", text)]:
        yield (
            f"A {role} in {named(decomposed)} is not in Unicode's form NFC, "
            "so an accented word in it may not match the same word elsewhere."
        )


def is_urgent(note: str) -> bool:
    """Whether a note is about markup or unsplit text, which make the scores meaningless until the user acts."""
    return note.endswith((_USE_PLAIN, _USE_SEGMENTER))


def log_notes(notes: Mapping[str, Sequence[str]]) -> None:
    """Logs each system's notes once, and names the systems unless a note is about all of them."""
    for note in dict.fromkeys(note for own in notes.values() for note in own):
        about = [name for name, own in notes.items() if note in own]
        _log.warning("%s%s", "" if len(about) == len(notes) else f"{some_of(about)}: ", note)


def _is_unsplit(text: str) -> bool:
    """Whether a third of a text or more is in a script without spaces, in pieces too long to be single words."""
    if text.isascii() or not (pieces := [piece for piece in text.split() if _UNSPACED.search(piece)]):
        return False
    letters = len(_UNSPACED.findall(text)) + len(_WIDE.findall(text))
    others = sum(map(str.isalpha, _UNSPACED.sub("", text)))
    longest = _LONGEST_MEAN_WORD * len(pieces) if len(pieces) > 1 else _LONGEST_LONE_WORD
    return letters > longest and 2 * letters >= others
