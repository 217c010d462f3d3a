"""Phrases whose thing is said not to be there."""

import re
from collections.abc import Sequence

from tellmore.discourse.phrases import Phrase

_NOT = r"(?:\bnot|n['’]?t|\bnever|\bno longer)"
_OWN = re.compile(r"(no|neither|none|zero|not)\b(?! only)")
_BEFORE = re.compile(
    rf"""(?:
        \b(?:without|no|neither|nor|lacks?|lacking|missing|instead\ of|rather\ than|devoid\ of|absence\ of|lack\ of)
      | \bno\ (?:sign|signs|trace)\ of
      | {_NOT}(?:\ (?:even|really|appear\ to|seem\ to))*
        (?:\ (?:be|have|has|contain|include|show|see|wear|wearing|hold|holding|carry|carrying))?
    )(?:\ any)?\ *$""",
    re.VERBOSE,
)
_AFTER = re.compile(
    r" (is|are|can) ?(not|n['’]t) (be )?(visible|present|seen|shown|pictured)\b"
    r"| (is|are) (missing|absent)\W*$"
)
_LISTED = re.compile(r" *(,|,? *n?or) *")
_ARTICLE = re.compile(r"(a|an|the|one|two|three|some|only|just)\b")


def denied(sentence: str, phrases: Sequence[Phrase]) -> set[int]:
    """Indices into `phrases`: "no curtain", "without a rug or a mat", "does not have a tv"."""
    text, absent = sentence.lower(), set()
    for index, phrase in enumerate(phrases):
        own, gap = phrase.text.lower(), text[phrases[index - 1].end if index else 0 : phrase.start]
        # "no rug, a chair and a bed" denies only the rug, but "no rug, chair or bed" denies all three.
        goes_on = index - 1 in absent and _LISTED.fullmatch(gap) and ("or" in gap or not _ARTICLE.match(own))
        if (
            _OWN.match(own)
            or _BEFORE.search(text[max(0, phrase.start - 60) : phrase.start])
            or goes_on
            or _AFTER.match(text, phrase.end)
        ):
            absent.add(index)
    return absent
