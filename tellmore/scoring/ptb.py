"""The tokenizer of the COCO caption evaluation: Penn Treebank rules, lower case, and no punctuation.

It follows Stanford's tokenizer in CoreNLP 3.4.1. The abbreviations, sentence starts and character ranges were found by
running that program on short strings, on dictionary words and on single characters.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache


def _any_of(words: str) -> str:
    """A pattern for any of the words. A capital matches only a capital, and a small letter matches either case."""
    patterns = (
        re.sub("[A-Z]", r"(?-i:\g<0>)", re.escape(word)) for word in sorted(words.split(), key=len, reverse=True)
    )
    return f"(?i:{'|'.join(patterns)})"


# Abbreviations keep their stop. Those of the first list can end a sentence even where no space follows.
_CLOSING_ABBREVIATION = _any_of("""
    jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thurs fri
    ala ariz Ark Az calif colo conn ct dak Del fla ga Ill ind kan kans ky La Mass md mich minn Miss mo mont neb nev
    okla Ore Pa penn tenn Tex va vt Wash wis wisc wyo
    assn bancorp bhd bros co corp cos inc intl ltd plc ppte pptes ppty pptys pte ptes pty ptys sys univ
    al bldg blvd ed.d esq est etc ext jr ph.d rd rt seq sq sr tel
""")
_ABBREVIATION = _any_of("""
    adj adm adv alex asst assoc atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr drs elec ens ft gen gov
    govs hon insp invt jos lieut lt maj messrs mfg mlle mme mr mrs ms msgr mt mtg natl pfc ph pres prof profs pvt rep
    reps rev sen sens sfc sgt spc st ste supt supts treas vs wm
""")
_BEFORE_NUMBER = _any_of("art ca fig figs no nos op pp prop")
_FILE_TYPE = _any_of("""
    bat bmp c class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php pl png ppt ps py sql tar
    txt wav x xml zip
""")
# After a single letter, these words show that its stop ends a sentence and not an initial.
_SENTENCE_START = _any_of("""
    A About According Additionally After An As At But Earlier He Her Here However If In It Last Many More Mr. Ms. Now
    Once One Other Our She Since So Some Such That The Their Then There These They This We What When While Yet You
""")

_NUMERALS = "²³¹¼-¾\u2070-\u2079\u2080-\u2089\u2150-\u2182\u2185-\u2189\u2460-\u2793\u3007\u3021-\u3029"
_BASE = rf"[^\W\d_{_NUMERALS}\U00010000-\U0010ffff]"
_ALNUM = rf"[^\W_{_NUMERALS}\U00010000-\U0010ffff]"
_MARKS = (
    "\xad\u02c2-\u036f\u0375\u0384\u0385\u0483-\u0487\u055a-\u055f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
    "\u0615-\u061a\u064b-\u065e\u0670\u06d6-\u06ed\u0730-\u074c\u07a6-\u07b0\u0900-\u0903\u093c-\u094e\u0951-\u0955"
    "\u0962\u0963\u0981-\u0983\u09bc-\u09d7\u0a01-\u0a03\u0a3c-\u0a4f\u0a81-\u0a83\u0abc-\u0acf\u0b82\u0bbe-\u0bcd"
    "\u0c01-\u0c03\u0c3e-\u0c56\u0d3e-\u0d48\u0e31-\u0e3a\u0e47-\u0e4e\u0eb1-\u0ecd"
)
_SYMBOLS = (
    "!-~¡¥-©¬®-¹¿×÷\u037e\u0387\u0589\u05be\u05c0\u05c3\u05c6\u05f3\u05f4\u0600-\u0603\u0606-\u060c\u061b\u061e\u061f"
    "\u066a\u066d\u06d4\u0700-\u070d\u0964\u0965\u0e3f\u0e4f\u1fbd\u2016\u2017\u201a\u201e-\u2023\u2030-\u2038\u203b"
    "\u203e-\u2042\u2044\u207a-\u207e\u208a-\u208e\u20a4\u2100-\u214f\u2155-\u215e\u2190-\u2bff\u3001\u3002\u3012"
    "\u30fb\uff01-\uff65\uffe0\uffe1\uffe5\uffe6"
)
_LETTER = f"(?:{_BASE}|[{_MARKS}]|&[aeiouAEIOU](?:acute|grave|uml);)"
_WORD = rf"{_LETTER}(?:{_LETTER}|\d|[.!?](?={_LETTER}))*"
_APOSTROPHE = "(?:['’\x92]|&apos;)"
_APOSTROPHE_LIKE = "(?:['’\x92`‘‛\x91]|&apos;)"
_CLITIC = f"{_APOSTROPHE}(?i:s|m|d|re|ve|ll)"
_NOT = f"[nN]{_APOSTROPHE_LIKE}[tT]"
_ACRONYM = r"[A-Za-z](?:\.[A-Za-z])+"
_PIECE = f"(?:[dDoOlL]{_APOSTROPHE_LIKE}{_ALNUM})?{_ALNUM}+"
_COMPOUND = f"{_PIECE}(?:[-_\u058a\u2010\u2011]{_PIECE})*"
_DOTTED_COMPOUND = rf"[A-Za-z0-9][A-Za-z0-9.,\xad]*+(?:-(?:{_ACRONYM}\.|[A-Za-z0-9\xad]+))+"
_FIRM = "[A-Z]+(?:(?:&amp;|[+&])[A-Z]+)+"
_SLASHED = "[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_PATH = r"""[^\s"<>|()]+[^\s"<>|.!?(){},-]"""
_NAME = "[A-Za-z][A-Za-z0-9_:.-]*+"
_TAG = rf"""<(?:[!?][A-Za-z-][^>\n]*|{_NAME}(?: +{_NAME}(?: *= *(?:'[^']*'|"[^"]*"))?)* */? *|/{_NAME} *)>"""

_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_RENAMED = {
    **_BRACKETS,
    **{"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3", "&amp;": "&", "&lt;": "<", "&gt;": ">"},
    **{"¢": "cents", "£": "#", "¤": "$", "€": "$", "₠": "$", "\x80": "$"},
}
_KEPT_WHOLE = str.maketrans({" ": "\xa0", "(": "-lrb-", ")": "-rrb-"})
_QUOTES = str.maketrans(
    dict.fromkeys("‘‛‹\x91", "`")
    | dict.fromkeys("’›\x92", "'")
    | dict.fromkeys("“«\x93", "``")
    | dict.fromkeys("”»\x94", "''")
)


def _dropped(_: str) -> str:
    return ""


def _without_soft_hyphens(token: str) -> str:
    return token.replace("\xad", "")


def _plain_quotes(token: str) -> str:
    return token.replace("&apos;", "'").translate(_QUOTES)


def _kept_whole(token: str) -> str:
    return token.translate(_KEPT_WHOLE)


@dataclass(frozen=True)
class Rule:
    pattern: re.Pattern[str]  # group 1 is the token; what it must be followed by counts towards the match's length
    spell: Callable[[str], str]


def _rule(token: str, before: str = "", spell: Callable[[str], str] = str) -> Rule:
    return Rule(re.compile(f"({token}){before}"), spell)


@cache
def _rules() -> list[Rule]:
    """The patterns of all tokens. The longest match wins, and among equally long ones the first."""
    return [
        _rule(r"(?i:c\+\+|[cf]#)"),
        _rule("(?i:can(?=not)|(?:gon|wan)(?=na)|got(?=ta)|(?:lem|gim)(?=me))", "(?i:not|na|ta|me)"),
        _rule(_TAG, spell=lambda tag: tag.replace(" ", "\xa0")),
        _rule("(?i:&(?:md|mdash|ndash|nbsp|quot);)", spell=_dropped),
        _rule(r"&(?:#\d+|(?i:ht|tl|ur|lr|qc|ql|qr|odq|cdq));"),
        # Words, and the clitics that are split from them.
        _rule(_WORD, _CLITIC, _without_soft_hyphens),
        _rule("[A-Za-z]*[A-MO-Za-mo-z]", _NOT),
        _rule(_WORD, spell=_without_soft_hyphens),
        _rule(f"{_APOSTROPHE}(?i:em|cause|till?|[2-9]0s|n{_APOSTROPHE}?)"),
        _rule(f"(?i:[ldj]|dunkin|somethin|ol){_APOSTROPHE}"),
        _rule(f"[A-HJ-XZn]{_APOSTROPHE_LIKE}{_BASE}{{2,}}"),
        _rule(f"{_BASE}+[aeiouyAEIOUY]{_APOSTROPHE_LIKE}[aeiouA-Z]{_BASE}*"),
        _rule(rf"(?i:cont'd\.|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l|o{_APOSTROPHE_LIKE}o)"),
        _rule(f"[yY]{_APOSTROPHE}", _BASE),
        # Addresses.
        _rule(r"""(?i:https?)://[^\s"<>|(){}]+[^\s"<>|.!?(){},-]"""),
        _rule(rf"""(?i:www)\.(?:[^\s"<>|.!?(){{}},]++\.)+[A-Za-z]{{2,4}}(?:/{_PATH})?"""),
        _rule(rf"""(?:[^\s"`'<>|!(){{}}$,-_]++\.)+(?i:com|net|org|edu)(?:/{_PATH})?"""),
        _rule(r"""<?[A-Za-z0-9][^\s"<>|(){}]*@(?:[^\s"<>|(){}.]++\.)*[^\s"<>|(){}.]+>?"""),
        _rule(f"@[A-Za-z_][A-Za-z_0-9]*|#{_LETTER}+"),
        _rule(_CLITIC, "[^A-Za-z]", _plain_quotes),
        _rule(_NOT, "[^A-Za-z]", _plain_quotes),
        # Numbers.
        _rule(r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}"),
        _rule(r"[-+]?(?:\d*(?:[.:,\xad]\d+)+|\d+)", spell=_without_soft_hyphens),
        _rule("[⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+)"),
        _rule(r"(?:\d{1,4}[- \xa0])?\d{1,4}(?:\\?/|⁄)\d{1,4}", spell=_kept_whole),
        _rule(rf"(?i:-[lr][rcs]b-|(?:pro|anti)-|s&p-500|s&ls|c{_APOSTROPHE}est)"),
        _rule("'[tT]", "(?i:is|was)"),
        _rule(rf"{_SLASHED}(?:\\?/{_SLASHED}){{1,2}}"),
        _rule(r"[A-Z]*\$"),
        # Abbreviations.
        _rule(rf"{_CLOSING_ABBREVIATION}\.", "(?s:..)"),
        _rule("[A-Za-z]", rf"\.\s+(?:{_SENTENCE_START}|{_TAG})\s"),
        _rule(rf"(?:{_ACRONYM}|{_ABBREVIATION}|[A-Za-z])\."),
        _rule(f"{_APOSTROPHE}[0-9][0-9]", r"\s"),
        _rule(rf"{_BEFORE_NUMBER}\.", r"\s?\d"),
        _rule(rf"(?:{_WORD}|{_COMPOUND}|{_DOTTED_COMPOUND}|{_FIRM})\.", "[,;:、]", _without_soft_hyphens),
        _rule(
            r"(?:\([0-9]{2,3}\)[ \xa0]?|\+{0,2}(?:[0-9]{2,4}[- \xa0])?[0-9]{2,4}[- \xa0])[0-9]{3,4}[- \xa0]?[0-9]{3,5}",
            spell=_kept_whole,
        ),
        _rule(rf"(?:[A-Za-z0-9]++\.)+{_FILE_TYPE}", r"[\s.?!,]"),
        # Smileys, compounds, and runs of marks.
        _rule(r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]]", "[^A-Za-z0-9]", _kept_whole),
        _rule(r"[-^x=~<>']_[-^x=~<>']|\([-^x=~<>'][_.]?[-^x=~<>']\)", spell=_kept_whole),
        _rule(r"-{5,}|@+|#+|_+|\*+|(?:\\\*){1,3}|[?!]+|<<|>>"),
        _rule(r"-+|\.{3,5}|(?:\.[ \xa0]){2,4}\.", spell=_dropped),
        _rule(_DOTTED_COMPOUND, spell=_without_soft_hyphens),
        _rule(_COMPOUND),
        _rule(_FIRM, spell=lambda firm: firm.replace("&amp;", "&")),
        _rule("'", r"[A-Za-z]\S", _dropped),  # an opening quote
        _rule(_CLITIC, spell=_plain_quotes),
        _rule(_NOT, spell=_plain_quotes),
        _rule("''|&apos;|[`‘-‟‹›«»\x91-\x94]{1,2}", spell=_plain_quotes),
        _rule("|".join(map(re.escape, _RENAMED)), spell=_RENAMED.__getitem__),
        _rule(f"[{_SYMBOLS}]"),
    ]


# COCO also lists brackets, but in capitals, so `-lrb-` and `-rrb-` stay in its lower-cased text.
_PUNCTUATION = frozenset(["", "''", "'", "``", "`", '"', ".", "?", "!", ",", ":", ";", "-", "--", "..."])
_LONGEST_TOKEN = 512  # bounds the work at each position, whatever the text
_SPLIT_WORDS = frozenset(["cannot", "gonna", "wanna", "gotta", "lemme", "gimme"])
_SIMPLE = re.compile(r"([A-Za-z]+|[0-9]+)[,;:]?")
# Spaces across which a token can continue ("1 1/2", ". . .") or be changed by the next ("No. 5", "plan B. The").
_BINDING_SPACE = re.compile(
    rf" (?:(?<=[\d).] )(?=\d)|(?<=\. )(?=\.)|(?<=[A-Za-z]\. )(?<![A-Za-z]{{2}}\. ) *(?={_SENTENCE_START}(?!\S)))"
)
_BOUND = "\n"  # stands for such a space while the text is cut at the others


def tokenize(text: str) -> str:
    """Tokenizes a text as the COCO caption evaluation does, and joins the tokens with spaces."""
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
