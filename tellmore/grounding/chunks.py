"""Where the noun phrases of a parsed sentence lie: spaCy's noun chunks, mended with the lexicon.

The small parser was trained on news. In captions it takes "a man surfs" for a compound, and "sink" for a verb.
Every span here ends in its head.
"""

from collections.abc import Iterator
from typing import Any

from tellmore.lexicon import Entry, colours_in, lexicon, words_of

PRONOUNS = frozenset("it they them he him she her".split())
SUBSTITUTES = frozenset("one ones another other others".split())
_AMOUNTS = frozenset(
    "group pair couple bunch crowd herd flock pack team row line set stack pile lot lots number variety collection "
    "assortment series family trio fleet dozen dozens hundreds groups pairs rows stacks piles tons plenty kind type "
    "sort range shade shades bar body bodies piece pieces slice slices some many several both all each most "
    "few none".split()
)
_OWNED = ("room", "furniture", "clothing", "toy", "book")  # "a kids bed" lacks only its apostrophe
_MODIFIERS = ("DET", "ADJ", "NUM", "NOUN", "PROPN")
_MATERIALS = frozenset("glass stone tile rock paper wood metal steel leather marble granite".split())

Bounds = tuple[int, int]


def noun_spans(parse: Any) -> list[Any]:
    found = [part for chunk in parse.noun_chunks for part in _parts(parse, chunk.start, chunk.root.i + 1)]
    found += _missed(parse, {index for start, end in found for index in range(start, end)})
    spans: list[Bounds] = []
    for start, end in sorted(found):
        if spans and (start < spans[-1][1] or (start == spans[-1][1] and _joins(parse, start))):
            start, end = spans[-1][0], max(end, spans.pop()[1])
        elif _counted(parse, start):
            start = spans.pop()[0] if spans and spans[-1][1] == start - 1 else start - 2
        while end < len(parse) and _goes_on(parse, end) and not _is_verb(parse, start, end):
            end += 1
        spans.append((start, end))
    return [parse[start:end] for start, end in spans]


def _entry(token: Any) -> Entry | None:
    """The name in the lexicon that ends in this token."""
    words = words_of(token.doc[max(token.i - 2, 0) : token.i + 1].text)
    return lexicon().look_up(words) if words_of(token.text) else None


def _is_thing(token: Any) -> bool:
    entry = _entry(token)
    return entry is not None and not entry.kinds[0].is_a("not an object") and not colours_in(token.lower_)


def _acts(token: Any) -> bool:
    entry = _entry(token)
    return entry is not None and any(kind.is_a("person") or kind.is_a("animal") for kind in entry.kinds[:1])


def _parts(parse: Any, start: int, end: int) -> Iterator[Bounds]:
    """A chunk, cut at a possessive ("a man's hat"), between two things ("a man and woman"), or at a verb."""
    for index in range(start + 1, end):
        before, token = parse[index - 1], parse[index]
        joins_things = token.lower_ in ("and", "or", ",") and _is_thing(before) and before.lower_ not in _MATERIALS
        if token.tag_ == "POS" or (joins_things and before.pos_ != "ADJ"):
            yield start, index
            start = index + 1
        elif index > start and _is_thing(before) and not _acts(parse[end - 1]) and _is_verb(parse, start, index):
            yield start, index
            return
    if start < end and (
        parse[end - 1].pos_ != "PRON" or parse[end - 1].lower_ in PRONOUNS or _is_thing(parse[end - 1])
    ):
        yield start, end


def _is_verb(parse: Any, start: int, index: int) -> bool:
    """Whether the word after the name of a thing says what that thing does."""
    word, before, entry = parse[index].lower_, _entry(parse[index - 1]), _entry(parse[index])
    if not word.isalpha() or before is None or (entry is not None and entry.length > 1):
        return False
    third_person = word.endswith("s") and not word.endswith(("ss", "is", "us"))
    if (
        third_person
        and parse[start].lower_ in ("a", "an", "one", "another", "this")
        and not _is_amount(parse[start + 1])
    ):
        return True
    if not _acts(parse[index - 1]) or (entry is not None and any(entry.kinds[0].is_a(name) for name in _OWNED)):
        return False
    if word.endswith("ing"):
        return not _is_thing(parse[index])
    lacks_verb = start == 0 and not any(token.tag_ in ("VBZ", "VBP", "VBD") for token in parse)
    return before.plural or (third_person and lacks_verb) or (entry is not None and entry.kinds[0].is_a("activity"))


def _missed(parse: Any, covered: set[int]) -> Iterator[Bounds]:
    """Nouns that are in no chunk, with the words that modify them."""
    for token in reversed(parse):
        if token.i not in covered and _is_head(parse, token, covered):
            start = token.i
            while start and start - 1 not in covered and parse[start].pos_ != "DET" and _modifies(parse[start - 1]):
                start -= 1
            covered |= set(range(start, token.i + 1))
            yield start, token.i + 1


def _is_head(parse: Any, token: Any, covered: set[int]) -> bool:
    before, after = parse[token.i - 1] if token.i else None, parse[token.i + 1] if token.i + 1 < len(parse) else None
    if token.lower_ in SUBSTITUTES:
        return after is None or (after.pos_ not in ("NOUN", "PROPN") and after.lower_ != "of")
    if not _is_thing(token) or (before is not None and before.i in covered and before.pos_ != "ADJ"):
        return False
    opens_a_phrase = before is not None and (before.pos_ in ("DET", "NUM", "ADJ") or before.tag_ == "PRP$")
    modifies = token.pos_ == "ADJ" and after is not None and (_modifies(after) or after.pos_ == "CCONJ")
    ends_compound = (entry := _entry(token)) is not None and entry.length > 1  # "a stop sign"
    if token.pos_ in ("NOUN", "PROPN") or ends_compound:
        return True
    return (opens_a_phrase and not modifies) or (before is None and _acts(token))


def _modifies(token: Any) -> bool:
    return token.pos_ in _MODIFIERS or token.tag_ in ("PRP$", "HYPH")


def _joins(parse: Any, index: int) -> bool:
    """Whether a chunk is the rest of the one that ends here, as in "a king" and "sized bed"."""
    return parse[index].lower_ in ("size", "sized") or _goes_on(parse, index)


def _goes_on(parse: Any, index: int) -> bool:
    """Whether the word after a phrase is its real head, as in "a bathroom sink" and "a tv stand"."""
    last, token, entry = _entry(parse[index - 1]), parse[index], _entry(parse[index])
    if last is None or last.plural or _acts(parse[index - 1]):
        return False
    if entry is None:  # the tagger takes "extinguisher" for a comparative
        return (
            token.is_alpha
            and len(token) > 7
            and token.tag_ in ("NN", "JJR", "RBR")
            and not token.lower_.endswith("ing")
        )
    if not _is_thing(token):
        return False
    if token.pos_ in ("NOUN", "PROPN"):
        return True
    several_subjects = any(other.lower_ == "and" for other in parse[:index])
    has_verb = any(other.pos_ in ("VERB", "AUX") for other in parse if other.i != index)
    return token.pos_ == "VERB" and not entry.plural and (has_verb or not several_subjects)


def _counted(parse: Any, start: int) -> bool:
    """Whether "a group of" or "two of" stands before the phrase, and so belongs to it."""
    return start >= 2 and parse[start - 1].lower_ == "of" and _is_amount(parse[start - 2])


def _is_amount(token: Any) -> bool:
    return bool(token.lower_ in _AMOUNTS or token.like_num)
