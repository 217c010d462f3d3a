"""METEOR's `-norm`: its own splitting into words, which it applies after any other tokenizer."""

import re

from tellmore.scoring.meteor.language import English

_LETTERS = "A-Za-zÀ-ÖØ-öø-ž\u0400-\u0527\ua640-\ua66e\ua67e-\ua697\u1d00-\u1d7f"  # Latin and Cyrillic
_PLAIN = re.compile(f"[{_LETTERS}0-9 ]*")
_LETTER = re.compile(f"[{_LETTERS}]")
_SET_APART = re.compile(rf"[^{_LETTERS}0-9\s.,'`‘’-]|\.\.+|(?<=[0-9]),(?![0-9])|(?<![0-9]),(?=[0-9])", re.ASCII)
_MARKS = str.maketrans({"`": "'", "‘": "'", "’": "'", "“": '"', "”": '"', "–": "-"})
# The characters around a comma, hyphen or apostrophe are used up by it: "a-b-c" keeps its second hyphen, as in METEOR.
_COMMA = re.compile("([^0-9]),([^0-9])")
_HYPHEN = re.compile(f"([{_LETTERS}0-9.])-([{_LETTERS}0-9])")
_QUOTE = re.compile(f"(?<![{_LETTERS}0-9])'|'(?![{_LETTERS}])")
_CLITIC = re.compile(f"([{_LETTERS}]|[0-9](?='s))'([{_LETTERS}])")
_WORD = re.compile(r"\S+", re.ASCII)


def normalize(text: str, language: English) -> list[str]:
    if _PLAIN.fullmatch(text):
        return text.lower().split()
    text = _COMMA.sub(r"\1 , \2", _SET_APART.sub(r" \g<0> ", f" {text} "))
    text = _HYPHEN.sub(r"\1 \2", text.translate(_MARKS).replace("''", ' " ').replace("--", "-"))
    if "'" in text:
        text = _CLITIC.sub(r"\1 '\2", _QUOTE.sub(" ' ", text))
    words = _WORD.findall(text)
    for place, word in enumerate(words):
        if word.endswith(".") and word.strip("."):
            words[place] = _with_stop(word[:-1], words[place + 1][0] if place + 1 < len(words) else "", language)
    return " ".join(words).lower().split()


def _with_stop(word: str, next_character: str, language: English) -> str:
    """An acronym loses its stops, an abbreviation keeps its stop, and the stop of a sentence stands alone."""
    if "." in word and _LETTER.search(word):
        return word.replace(".", "")
    abbreviated = (
        word in language.abbreviations
        or "a" <= next_character <= "z"
        or (word in language.abbreviations_before_numbers and "0" <= next_character <= "9")
    )
    return f"{word}." if abbreviated else f"{word} ."
