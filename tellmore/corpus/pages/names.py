"""What a screen reader makes of an image, apart from its alt text."""

import re
from collections.abc import Mapping

from turbohtml import Element

from tellmore.corpus.pages.text import text_of, tidy

_HIDDEN = "[aria-hidden=true i]"
_PLACEHOLDER = re.compile(r"\{\{|\{%|<\?|<%|\$\{|^\{[\w.]+\}$")
_BOUND_ALT = re.compile(r"[:\[}.]alt\]?$")  # Vue's `:alt`, Angular's `[alt]`, and `{% if x %}alt=`


def label_of(element: Element, by_id: Mapping[str, Element]) -> str | None:
    targets = (by_id[name] for name in (element.attr("aria-labelledby") or "").split() if name in by_id)
    names = (target.attr("aria-label") or target.attr("alt") or text_of(target) for target in targets)
    label = tidy(" ".join(names)) or tidy(element.attr("aria-label") or "")
    if not label and element.tag == "svg" and (title := element.select_one("title")):
        label = tidy(title.text)
    return label or None


def hidden_by(element: Element) -> str | None:
    role = (element.attr("role") or "").lower().split()[:1]
    if role in (["presentation"], ["none"]):
        return f'role="{role[0]}"'
    return 'aria-hidden="true"' if element.closest(_HIDDEN) else None


def is_templated(element: Element) -> bool:
    alt = element.attr("alt")
    if alt is None and any(name.startswith(("{{", "{...")) for name in element.attrs):  # `<img {{ attributes }}>`
        return True
    return bool(_PLACEHOLDER.search(alt or "")) or any(map(_BOUND_ALT.search, element.attrs))


def is_alone_in_link(element: Element, by_id: Mapping[str, Element]) -> bool:
    """Of several unnamed images in one link only the first is, since one name is enough."""
    link = element.closest("a[href], button, input")
    if link is None or (element.tag == "img" and element != link.select_one("img")):
        return False
    if link.closest(_HIDDEN) or label_of(link, by_id) or text_of(link):
        return False
    return not any(_has_name(other, by_id) for other in link.select("img, svg, [role=img]") if other != element)


def _has_name(element: Element, by_id: Mapping[str, Element]) -> bool:
    return not hidden_by(element) and bool(tidy(element.attr("alt") or "") or label_of(element, by_id))
