"""A template or a single-file component as HTML in which every offset stays: Vue, Svelte, Astro, PHP, Jinja and kin."""

import re

from tellmore.pages.components import html_name, renamed
from tellmore.pages.markup import Markup
from tellmore.pages.templating import SOME_TEXT, TAG, masked

_COMMENT = (
    r"\{#(?!(?:if|each|await|key|snippet)\b|[\w-]+\s*[{,.:>]).{0,9999}?#\}|\{\{!--.{0,9999}?--\}\}"
    r"|\{\{--.{0,9999}?--\}\}|\{\{-?\s*/\*.{0,9999}?\*/\s*-?\}\}|\{/\*.{0,9999}?\*/\}|<%--.{0,9999}?--%>"
    r"|<%#.{0,9999}?%>|@\*.{0,9999}?\*@|\{%-?\s*comment\b.{0,9999}?endcomment\s*-?%\}|\A---\n(?:.*?\n)??---\n"
)
_CONDITION = (
    r"\{%-?\s*(?:if|el|end|unless)[^{}]*%\}|\{\{?[#/:]?\s?(?:if|else|unless)\b[^{}]*\}\}?"
    r"|<(?:\?php|%-?)\s*(?:(?:if|els|end|unless|for)|\})(?:->|(?!echo|print)[^<>]){0,300}?[?%]>"
)
_CODE = (
    r"<\?(?!xml).*?(?:\?>|\Z)|<%.*?(?:%>|\Z)|@php\b.{0,9999}?@endphp"
    r"|\{\{[^{}]{0,2000}\}\}|\{%[^{}]{0,2000}%\}|\{!!.{0,2000}?!!\}|\{@html\b(?:[^{}]|\{[^{}]*\}){0,2000}+\}"
)
_PARTS = re.compile(rf"(?s:(?P<silent>{_COMMENT}|{_CONDITION})|(?P<code>{_CODE}))|{TAG.pattern}|</[\w:.-]+>")
# The comments of that code, and the image tags in its strings. One without an address is a pattern to search for.
_ECHOED_IMAGE = re.compile(
    r"(?m)(?<!\S)(?:(?s:/\*.*?(?:\*/|\Z))|(?://|# ).*?(?=\?>|$))|(<img\s(?=[^\[\]\n]*?src\s*=)(?:->|[^<>]){0,2000}+>)"
)
_PLAIN = re.compile(r"<(?:i|b|em|span|div|p|section|script|style|title|textarea|iframe|video|object|select)[\s/]")
_WRITES_TEXT = re.compile(r"<(?:[A-Z]|\w+-|slot|component)|.*\sv-(?:text|html|t)\b", re.DOTALL)


def render_template(text: str) -> Markup:
    echoed: list[int] = []

    def as_html(part: re.Match[str]) -> str:
        if part["code"]:
            images = {image.start(): image[0] for image in _ECHOED_IMAGE.finditer(part[0]) if image[1]}
            echoed.extend(part.start() + start for start in images)
            return _only(images, len(part[0]))
        return " " * len(part[0]) if part["silent"] else _closed(part[0]) or masked(renamed(part[0]), TAG)

    html = _PARTS.sub(as_html, text)
    return Markup(html, slots=dict.fromkeys(echoed))  # in a string of code, a new text would need that code's escapes


def _only(images: dict[int, str], length: int) -> str:
    """Code may write some text, and the image tags that stand in its strings."""
    html = SOME_TEXT
    for start, tag in images.items():
        html = html.ljust(start) + re.sub(r"\\([\"'])", r" \1", tag)
    return html.ljust(length)


def _closed(tag: str) -> str | None:
    """What stands for `<span />` or `<Title />`, which HTML would leave open around all that follows."""
    if not tag.endswith("/>") or html_name(tag[1:]) in ("img", "svg") or re.search(r"""role=["']?img""", tag):
        return None
    stand_in = SOME_TEXT if _WRITES_TEXT.match(tag) else "<br>" if _PLAIN.match(tag) else None
    return stand_in and stand_in.ljust(len(tag))
