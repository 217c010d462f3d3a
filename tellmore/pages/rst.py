"""The images of a reStructuredText file, as docutils finds them. They are checked, but never patched."""

import re
from collections.abc import Iterator
from html import escape
from textwrap import dedent

from docutils import nodes
from docutils.core import publish_doctree

from tellmore.pages.markup import Markup
from tellmore.pages.source import PageSource

_SETTINGS: dict[str, object] = {"report_level": 5, "halt_level": 5, "warning_stream": False, "_disable_config": True}
_SETTINGS |= {"file_insertion_enabled": False, "syntax_highlight": "none", "line_length_limit": 1 << 30}
_DIRECTIVE = re.compile(r"(?:\.\. +)?(?:\|[^|]+\| +)?([\w:.+-]+?) ?::(?: +(.*))?$", re.MULTILINE)
_HOLDS_CODE = re.compile("code|literal|test|math|graph|mermaid|plot|ipython|jupyter|uml|console|prompt|toctree")
_OPTION_OF_OTHERS = re.compile(r"(?m)^ +:(?!(?:alt|target):)[\w-]+:.*\n")
_DEEPEST = 20


def render_rst(source: PageSource) -> Markup:
    html, anchors = "", [(0, 0)]
    for line, piece in _pieces(source.text, 0, 0):
        start = source.line_starts[min(line, len(source.line_starts)) - 1]
        for tag in re.finditer(r"<\w", piece):
            anchors.append((len(html) + tag.start(), start))
        html += piece
    return Markup(html, anchors, patchable=False)


def _pieces(text: str, above: int, depth: int) -> Iterator[tuple[int, str]]:
    """HTML, each piece with its line. Sphinx's directives and options are unknown to docutils, and are read again."""
    seen = set()
    for node in publish_doctree(text, settings_overrides=_SETTINGS).findall(nodes.Element):
        line = above + (node.line or 1)
        if isinstance(node, nodes.image) and (line, node["uri"]) not in seen:  # a substitution comes with each use
            seen.add((line, node["uri"]))
            yield line, _image(node)
        elif isinstance(node, nodes.raw) and "html" in node["format"]:
            yield line, node.astext()
        elif isinstance(node, nodes.paragraph) and not isinstance(node.parent, nodes.system_message):
            yield line, f"<p>{escape(node.astext())}</p>"
        elif isinstance(node, nodes.literal_block) and isinstance(node.parent, nodes.system_message):
            directive, before = _DIRECTIVE.match(unread := node.astext() + "\n"), above + node.parent.get("line", 1) - 1
            if not directive or _HOLDS_CODE.search(directive[1]) or depth == _DEEPEST:
                continue
            if directive[1] not in ("image", "figure"):
                yield from _pieces(dedent(unread[directive.end() :]), before, depth + 1)
            elif (plainer := _OPTION_OF_OTHERS.sub("", unread)) != unread:
                yield from _pieces(plainer, before, depth + 1)
            else:
                yield before + 1, _tag(directive[2] or "", next(iter(re.findall(r":alt: *(.*)", unread)), None))


def _image(node: nodes.image) -> str:
    html, holder = _tag(node["uri"], node.get("alt")), node.parent
    if isinstance(holder, nodes.reference):
        html, holder = f"<a href>{html}</a>", holder.parent
    caption = holder.next_node(nodes.caption) if isinstance(holder, nodes.figure) else None
    return f"<figure>{html}<figcaption>{escape(caption.astext())}</figcaption></figure>" if caption else html


def _tag(address: str, alt: str | None) -> str:
    return f'<img src="{escape(address)}"' + (">" if alt is None else f' alt="{escape(alt)}">')
