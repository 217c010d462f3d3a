"""The tokenizer of the COCO caption evaluation: Penn Treebank rules, lower case, and no punctuation."""

import re
from functools import cache, lru_cache

from tellmore.scoring.ptb_rules import SENTENCE_START, rules

# COCO also lists brackets, but in capitals, so `-lrb-` and `-rrb-` stay in its lower-cased text.
_PUNCTUATION = frozenset(["", "''", "'", "``", "`", '"', ".", "?", "!", ",", ":", ";", "-", "--", "..."])
_LONGEST_TOKEN = 512  # bounds the work at each position, whatever the text
_SPLIT_WORDS = frozenset(["cannot", "gonna", "wanna", "gotta", "lemme", "gimme"])
_SIMPLE = re.compile(r"([A-Za-z]+|[0-9]+)[,;:]?")
# Spaces across which a token can continue ("1 1/2", ". . .") or be changed by the next ("No. 5", "plan B. The").
_BINDING_SPACE = re.compile(
    rf" (?:(?<=[\d).] )(?=\d)|(?<=\. )(?=\.)|(?<=[A-Za-z]\. )(?<![A-Za-z]{{2}}\. ) *(?={SENTENCE_START}(?!\S)))"
)
_BOUND = "\n"  # stands for such a space while the text is cut at the others
_rules = cache(rules)


def tokenize(text: str) -> str:
    """The tokens of one text, joined by spaces. A line break is a space."""
    # In COCO's one file of captions another sentence follows, so a last "B." is a letter and not an initial.
    text = " ".join(text.splitlines()).replace("\t", " ") + " A"
    parts = [text] if "<" in text or "\xa0" in text else _BINDING_SPACE.sub(_BOUND, text).split(" ")
    return " ".join(filter(None, map(_tokenize_part, parts)))[:-2]


@lru_cache(maxsize=1 << 17)
def _tokenize_part(part: str) -> str:
    if (simple := _SIMPLE.fullmatch(part)) and (word := simple[1].lower()) not in _SPLIT_WORDS:
        return word
    text, position, tokens = part.replace(_BOUND, " ") + " \n", 0, []
    while position < len(part):
        longest = None
        if text[position] != " ":
            for rule in _rules():
                match = rule.pattern.match(text, position, position + _LONGEST_TOKEN)
                if match and (longest is None or match.end() > longest.end()):
                    longest, spell = match, rule.spell
        if longest:
            tokens.append(spell(longest[1]).lower())
        position = longest.end(1) if longest else position + 1  # what no rule knows is dropped, emoji included
    return " ".join(token for token in tokens if token not in _PUNCTUATION)
