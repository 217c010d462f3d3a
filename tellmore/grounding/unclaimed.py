"""The parts of a sentence that do not say what the image shows: denials, guesses, purposes, comparisons and mood."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from tellmore.grounding.phrases import Phrase
from tellmore.grounding.words import Word
from tellmore.lexicon import lexicon

Span = tuple[int, int]

_DENIAL = r"not\b(?! only| far)|n['’]t\b|never|no longer|neither|nobody|no one|nothing|hard to|difficult to|unclear"
_GUESS = (
    r"if|whether|as though|imagin\w+|perhaps|maybe|possibly|probably|(?:un)?likely|presumably|potentially|typically"
    r"|usually|often|suggest\w*|indicat(?:es?|ing|ive)|impl(?:y|ies|ying)|hint(?:s|ing)|typical (?:of|for)"
    r"|(?<=is |as )taken (?:from|with|by)|dream(?:s|ing)? of|think(?:s|ing) (?:of|about)"
)
_PURPOSE = (
    r"(?:perfect|ideal|great|good|suitable|suited|convenient|useful|used|designed|meant|intended|ready|prepared|enough"
    r"|room|space|place|spot|area|storage|seating|wait(?:s|ing)?|look(?:s|ing)?|search(?:es|ing)?|hop(?:es?|ing)) for"
    r"|for \w+ing|(?:about|ready|trying|tries|going|attempting|preparing|wants?|able) to(?! an? | the )|await\w*"
)
_EFFECTS = "add|giv|creat|lend|bring|provid|offer|contribut|enhanc|convey|emphasiz|highlight|showcas|mak|allow|invit"
_MOOD = (
    rf"(?<=, )(?:{_EFFECTS}|ensur)ing|which (?:makes?|gives?|allows?)"
    r"|(?:adds?|creates?|lends?|provides?|offers?|contributes?|enhances?|conveys?|evok\w+|exud\w+|complement\w*)"
    r"|(?:gives?|giving|makes?|making) (?:it|off|the (?:\w+ )?(?:room|space|scene|image))"
)
_MODAL = (
    r"(?:could|might|may|would|should|will|must|can)(?: also)?"
    r"(?! (?:also |clearly )?(?:see|be (?:seen|found|observed|spotted)))"
)
_TO_THE_CLAUSE_END = re.compile(
    rf"(?:\b|(?=n['’]t))(?:{_DENIAL}|{_GUESS}|{_PURPOSE}|(?P<mood>{_MOOD})|(?P<modal>{_MODAL}))\b"
)
_TO_THE_PHRASE_END = re.compile(
    r"\b(?:(?<!-)like(?= an? | the | that| those)|(?:looks?|looking|shaped|feels?|just|much) like|unlike|(?<!more )than"
    r"|resembl\w+|remind\w* \w+ of|(?:similar|akin|compared) to|as \w+ as(?<!as well as)"
    r"|(?:size|style|colou?r) of(?= an? )"
    r"|reminiscent of|(?:touch|sense|feeling|hint|air|splash|pop|illusion|impression) of)\b"
)
_SEEMS = ("appear", "seem", "look", "happen", "close", "next")
_MOVES = "jump leap run reach dive bend lean stretch swing kneel crouch race stop climb swim lunge walk".split()
_QUOTED = re.compile(  # names, and the words on a sign
    r'(?<=\s)["“][^"“”]+["”]|\b(?:says?|saying|reads|the (?:words?|name|text)|named|called|labell?ed)(?: [A-Z]\S+)+'
)
_CONTRASTS = (";", ")", "—", "–", "but", "while", "whereas", "although", "though")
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


def unclaimed_spans(sentence: str, words: Sequence[Word]) -> list[Span]:
    text = sentence.lower()
    if text.rstrip().endswith("?"):
        return [(0, len(text))]
    spans = [*_infinitives(words), *(quote.span() for quote in _QUOTED.finditer(sentence))]
    for opener in _TO_THE_CLAUSE_END.finditer(text):
        first = _word_at(words, opener.start())
        if opener["mood"] and _takes_a_thing(words, _word_at(words, opener.end())):
            continue
        if not opener["modal"]:
            spans.append((opener.start(), _clause_end(words, _word_at(words, opener.end()))))
        elif words[first].tag == "MD":  # not "a trash can"
            spans.append((_imagined_subject(words, first), _clause_end(words, first + 1)))
    for opener in _TO_THE_PHRASE_END.finditer(text):
        spans.append((opener.start(), _phrase_end(words, _word_at(words, opener.end()))))
    return spans


def lies_in(spans: Sequence[Span], offset: int) -> bool:
    return any(start <= offset < end for start, end in spans)


def _word_at(words: Sequence[Word], offset: int) -> int:
    return next((index for index, word in enumerate(words) if word.end > offset), len(words))


def _takes_a_thing(words: Sequence[Word], first: int) -> bool:
    """Whether a verb's object can be seen, as in "offers a carrot" and not in "offers a view" or "provides shade"."""
    phrase = list(takewhile(lambda word: word.tag.startswith(("DT", "CD", "JJ", "NN")), words[first:]))
    entry = lexicon().look_up([word.text for word in phrase]) if phrase else None
    if entry is None or entry.kinds[0].is_a("not an object") or entry.kinds[0].is_a("light"):
        return False
    return phrase[0].tag in ("DT", "CD") or entry.plural or entry.kinds[0].is_a("food")


def _infinitives(words: Sequence[Word]) -> Iterator[Span]:
    """Purposes, as in "a place to read a book". "He jumps to catch a ball" claims the ball, but not the catch."""
    for index in range(1, len(words) - 1):
        if words[index].text == "to" and words[index + 1].tag == "VB" and words[index - 1].lemma not in _SEEMS:
            verb, main = words[index + 1], words[words[index + 1].head]
            acting = verb.dependency in ("advcl", "xcomp") and main.lemma in _MOVES
            yield words[index].start, verb.end if acting else _clause_end(words, index + 2)


def _imagined_subject(words: Sequence[Word], modal: int) -> int:
    """Where the guess begins: "a cat could sleep here" claims no cat, but "the cat could be asleep" claims one."""
    start = modal
    while start and words[start - 1].tag.startswith(("NN", "JJ", "DT", "CD")):
        start -= 1
    presupposed = words[start].text in ("the", "this", "these") or (start and words[start - 1].tag in ("IN", "PRP$"))
    return words[modal if presupposed else start].start


def _clause_end(words: Sequence[Word], first: int) -> int:
    """A clause runs on over a list, and ends where another clause begins."""
    for index in range(first, len(words)):
        word = words[index]
        if word.text in _CONTRASTS or (word.text in (",", "and") and _opens_a_clause(words, index)):
            return word.start
    return words[-1].end


def _opens_a_clause(words: Sequence[Word], joint: int) -> bool:
    end = next((index for index in range(joint + 1, len(words)) if words[index].text == ","), len(words))
    following = words[joint + 1 : end]
    if words[joint].text == "and":
        return any(word.is_finite for word in following)
    return bool(following) and (following[0].tag == "IN" or any(word.is_verb for word in following))


def _phrase_end(words: Sequence[Word], first: int) -> int:
    after_a_noun = False
    for word in words[first:]:
        if after_a_noun and (word.is_finite or word.tag in (",", ":", "CC", "IN")) and word.text not in ("of", "or"):
            return word.start
        after_a_noun = after_a_noun or word.tag.startswith("NN")
    return words[-1].end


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
