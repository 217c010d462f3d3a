"""Image tags that hold template code: Liquid, Hugo, Jinja, PHP, ERB and JSX.

Such code has quotation marks, spaces and angle brackets of its own. They are masked, one character for one, so that an
HTML parser sees the attributes that the finished page will have.
"""

import re

_CODE = re.compile(
    r"\{\{[^\n]{0,300}?\}\}+|\{%[^\n]{0,300}?%\}|<\?[^\n]{0,300}?\?>|<%[^\n]{0,300}?%>"
    r"|(?:(?<==)\{|\{\.\.\.)(?:[^{}]|\{[^{}]{0,300}\}){0,300}+\}"
)
_ATTRIBUTES = rf"""(?:{_CODE.pattern}|="[^"<{{]{{0,2000}}+"|[^<>]){{0,2000}}+>"""
IMAGE_TAG = re.compile(rf"<(?:img|Image)\s{_ATTRIBUTES}")
TAG = re.compile(rf"<[A-Za-z][\w:.-]*+{_ATTRIBUTES}")
SOME_TEXT = "…"  # stands for what code writes
_SYNTAX = " \t\n\"'<>=/`"
_MASKS = "".join(chr(0xE010 + index) for index in range(len(_SYNTAX)))
_MASK, _UNMASK = str.maketrans(_SYNTAX, _MASKS), str.maketrans(_MASKS, _SYNTAX)


def masked(html: str, tags: re.Pattern[str] = IMAGE_TAG) -> str:
    return tags.sub(lambda tag: _CODE.sub(lambda code: code[0].translate(_MASK), tag[0]), html)


def unmasked(value: str) -> str:
    return value.translate(_UNMASK)


def has_code(tag: str) -> bool:
    return bool(_CODE.search(tag))
