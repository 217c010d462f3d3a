"""Phrases whose thing is said not to be there."""

import re
from collections.abc import Sequence

from tellmore.grounding.phrases import Phrase

_NOT = r"(?:\b(?:can)?not|n['’]t|\b(?:does|do|is|are|ca)nt|\bnever|\bno longer)"
_OWN = re.compile(r"(no|neither|none|zero|not)\b(?! only)")
_BEFORE = re.compile(
    rf"""(?:
        \b(?:without|no|neither|nor|lacks?|lacking|missing|rather\ than)
      | \b(?:instead|devoid|free|empty|absence|lack)\ of
      | \bno\ (?:sign|signs|trace)\ of
      | {_NOT}(?:\ (?:even|really|appear\ to|seem\ to))*
        (?:\ (?:be|have|has|contain|include|show|see|wear|wearing|hold|holding|carry|carrying
            | (?:be\ )?(?:set|\w+ed)\ with))?
    )(?:\ any)?\ *$""",
    re.VERBOSE,
)
_AFTER = re.compile(
    r" (is|are|can) ?(not|n['’]t) (be )?(visible|present|seen|shown|pictured)\b"
    r"| (is|are) ((missing|absent)\W*$|nowhere)"
)
_LISTED = re.compile(r" *(,|,? *(and|n?or)) *")
_ARTICLE = re.compile(r"(a|an|the|one|two|three|some|only|just)\b")
_OWN_VERB = re.compile(r" +(is|are|was|were|sits?|stands?|lies?|hangs?)\b(?! +(visible|present|seen|shown))")


def denied(sentence: str, phrases: Sequence[Phrase]) -> set[int]:
    """Indices into `phrases`: "no curtain", "without a rug or a mat", "does not have a tv"."""
    text, absent = sentence.lower(), set()
    for index, phrase in enumerate(phrases):
        before = _BEFORE.search(text[max(0, phrase.start - 60) : phrase.start])
        if before or _OWN.match(phrase.text.lower()):
            absent |= {index, *_rest_of_list(text, phrases, index, lacks=bool(before and before[0].startswith("lack")))}
        elif _AFTER.match(text, phrase.end):
            absent.add(index)
    return absent


def _rest_of_list(text: str, phrases: Sequence[Phrase], first: int, lacks: bool) -> range:
    """ "No rug, a chair and a bed" denies only the rug. "No rug, chair or bed" and "not a rug or a bed" deny all."""
    last, unbroken = first, True
    for index in range(first + 1, len(phrases)):
        phrase = phrases[index]
        joint = _LISTED.fullmatch(text, phrases[index - 1].end, phrase.start)
        if not joint or (joint[2] in (None, "and") and _OWN_VERB.match(text, phrase.end)):
            break
        unbroken = unbroken and (lacks or not (_ARTICLE.match(phrase.text.lower()) or joint[2] == "and"))
        if unbroken or joint[2] in ("or", "nor"):
            last = index
    return range(first, last + 1)
