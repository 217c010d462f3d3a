"""Image tags that hold template code: Liquid, Hugo, Jinja, PHP, Blade, ERB and JSX.

Such code has quotation marks, spaces and angle brackets of its own. They are masked, one character for one, so that an
HTML parser sees the attributes that the finished page will have.
"""

import re

from tellmore.pages.components import IMAGES, html_name, renamed

_CODE = re.compile(
    r"\{\{[^\n]{0,300}?\}\}+|\{%[^\n]{0,300}?%\}|<\?(?s:.){0,600}?\?>|<%(?s:.){0,600}?%>"
    r"|(?<=\s)@\w+ ?\((?:[^()]|\((?:[^()]|\([^()]{0,99}\)){0,99}+\)){0,300}+\)"
    r"|(?:(?<==)\{|\{\.\.\.)(?:[^{}]|\{[^{}]{0,300}\}){0,300}+\}"
)
_ATTRIBUTES = rf"""(?:{_CODE.pattern}|="[^"<{{]{{0,2000}}+"|[^<>]){{0,2000}}+>"""
IMAGE_TAG = re.compile(rf"<(?:img|{IMAGES})\s{_ATTRIBUTES}")
TAG = re.compile(rf"<[A-Za-z][\w:.-]*+{_ATTRIBUTES}")
SOME_TEXT = "…"  # stands for what code writes
_SYNTAX = " \t\n\"'<>=/`"
_MASKS = "".join(chr(0xE010 + index) for index in range(len(_SYNTAX)))
_MASK, _UNMASK = str.maketrans(_SYNTAX, _MASKS), str.maketrans(_MASKS, _SYNTAX)


def masked(html: str, tags: re.Pattern[str] = IMAGE_TAG) -> str:
    """An image component also becomes an `img`."""

    def mask(tag: re.Match[str]) -> str:
        is_other = tag[0].startswith("<Image ") or html_name(tag[0][1:]) != "img"  # HTML reads `image` as `img` itself
        return _CODE.sub(lambda code: code[0].translate(_MASK), tag[0] if is_other else renamed(tag[0]))

    return tags.sub(mask, html)


def unmasked(value: str) -> str:
    return value.translate(_UNMASK)


def has_code(tag: str) -> bool:
    return bool(_CODE.search(tag))
