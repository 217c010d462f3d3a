"""Penn Treebank tokens, in lower case and without punctuation."""

import re

_TOKEN = re.compile(r"\w+(?=n't\b)|n't\b|'(?:s|m|d|re|ve|ll)\b|\d+(?:[.,:]\d+)+|\w+(?:[-/]\w+)*|[^\w\s.,;:!?'\"`-]")


def tokenize(text: str) -> str:
    return " ".join(_TOKEN.findall(text.lower()))
