"""A template or a single-file component as HTML in which every offset stays: Vue, Svelte, Astro, PHP, Jinja and kin."""

import re

from tellmore.pages.components import html_name
from tellmore.pages.markup import Markup
from tellmore.pages.templating import SOME_TEXT, TAG, masked

_COMMENT = (
    r"\{#(?!(?:if|each|await|key|snippet)\b).{0,9999}?#\}|\{\{!--.{0,9999}?--\}\}|\{\{--.{0,9999}?--\}\}"
    r"|\{\{-?\s*/\*.{0,9999}?\*/\s*-?\}\}|\{/\*.{0,9999}?\*/\}|<%--.{0,9999}?--%>|<%#.{0,9999}?%>|@\*.{0,9999}?\*@"
    r"|\{%-?\s*comment\b.{0,9999}?endcomment\s*-?%\}|\A---\n.*?\n---\n"
)
_CONDITION = r"\{%-?\s*(?:if|el|end|unless)[^{}]*%\}|\{\{?[#/:]?\s?(?:if|else|unless)\b[^{}]*\}\}?"
_SCRIPTLET = r"<\?(?!xml).*?(?:\?>|\Z)|<%.*?(?:%>|\Z)"
_PARTS = re.compile(rf"(?s:(?P<silent>{_COMMENT}|{_CONDITION})|(?P<code>{_SCRIPTLET}))|{TAG.pattern}|</[\w:.-]+>")
_ECHOED_IMAGE = re.compile(r"(?m)(?s:/\*.*?(?:\*/|\Z))|(?<!\S)(?://|# ).*?(?=\?>|$)|(<img\s(?:->|[^<>]){0,2000}+>)")
_NAME = re.compile(r"(</?)([\w:.-]+)")
_NOT_VOID = ("script", "style", "title", "textarea", "iframe", "video", "object", "select")


def render_template(text: str) -> Markup:
    echoed: list[int] = []

    def as_html(part: re.Match[str]) -> str:
        if part["code"]:
            images = {image.start(): image[0] for image in _ECHOED_IMAGE.finditer(part[0]) if image[1]}
            echoed.extend(part.start() + start for start in images)
            return _only(images, len(part[0]))
        return " " * len(part[0]) if part["silent"] else masked(_renamed(part[0]), TAG)

    html = _PARTS.sub(as_html, text)
    return Markup(html, slots=dict.fromkeys(echoed))  # in a string of code, a new text would need that code's escapes


def _only(images: dict[int, str], length: int) -> str:
    """Code may write some text, and the image tags that stand in its strings."""
    html = SOME_TEXT
    for start, tag in images.items():
        html = html.ljust(start) + re.sub(r"\\([\"'])", r" \1", tag)
    return html.ljust(length)


def _renamed(tag: str) -> str:
    """A known component becomes its element. The name keeps its end, after which an alt attribute may be put."""
    start = _NAME.match(tag)
    assert start
    name, is_closed = html_name(tag[start.start(2) :]), tag.endswith("/>")
    if start[2] in _NOT_VOID and is_closed:
        return " " * len(tag)
    if name and len(name) <= len(start[2]):
        return f"{start[1]}{name}".rjust(start.end()) + tag[start.end() :]
    return tag
