"""The words of an element as a reader meets them."""

from turbohtml import Element, Node, Text

_SILENT = (
    "script, style, template, video, audio, rt, rp, [hidden], [style*='display:none' i], [style*='display: none' i], "
    # Footnote marks and editing aids of MediaWiki, Markdown and Sphinx.
    "sup.reference, .mw-ref, .Inline-Template, .mw-editsection, .magnify, .headerlink, .footnote-ref, "
    ".footnote-reference, [role=doc-noteref], sup:has(> a[href^='#']), a[href^='#']:has(> sup:only-child)"
)
_BLOCKS = frozenset("address blockquote br dd div dt figcaption footer h1 h2 h3 h4 h5 h6 hr li p pre td th".split())
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))


def tidy(text: str) -> str:
    return " ".join(text.translate(_INVISIBLE).split())


def text_of(element: Element) -> str:
    """Without scripts, hidden parts and footnote marks, and with white space as a browser lays it out."""
    silent = {node for node in element.select(_SILENT) if not _is_whole_link(node)}
    pieces: list[str] = []
    waiting: list[Node | str] = list(reversed(element.children))
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif isinstance(node, Text):
            pieces.append(node.data)
        elif isinstance(node, Element) and node not in silent:
            gap = " " if node.tag in _BLOCKS else ""
            waiting += [gap, *reversed(node.children), gap]
    return tidy("".join(pieces))


def _is_whole_link(element: Element) -> bool:
    """`<a href="#top">the 1<sup>st</sup> part</a>` is no footnote mark, though a selector cannot tell."""
    return element.tag == "a" and any(isinstance(node, Text) and node.data[:1].isalpha() for node in element.children)
