"""What a screen reader makes of an image, apart from its alt text."""

import re
from functools import cache

from turbohtml import Document, Element

from tellmore.pages.templating import unmasked
from tellmore.pages.text import text_of, tidy

_HIDDEN = "[aria-hidden=true i]"
_PLACEHOLDER = re.compile(r"\{\{|\{%|<\?|<%|\$\{|^\{(?:[\w.]+|.*[(`?+\[].*)\}$")
_ANY_ATTRIBUTES = re.compile(r"\{\.\.\.|\{\{(?!-?\s*(?:with|if|else|end|range|[#/]\w*)\b)")  # `<img {{ attributes }}>`
_BOUND_ALT = re.compile(r"[:\[}.]alt\]?$")  # Vue's `:alt`, Angular's `[alt]`, and `{% if x %}alt=`


class Names:
    """The names of one page's elements. Any number of images may share a label or a link, so each is read once."""

    def __init__(self, document: Document) -> None:
        self._by_id = {element.attr("id"): element for element in reversed(document.select("[id]"))}
        self._label_at, self._named_in = cache(self._read_label_at), cache(self._find_named_in)

    def label(self, element: Element) -> str | None:
        label = self._label_at(element.attr("aria-labelledby") or "") or tidy(element.attr("aria-label") or "")
        if not label and element.tag == "svg" and (title := element.select_one("title")):
            label = tidy(title.text)
        if not label and element.tag == "object":
            label = tidy(element.attr("title") or "") or tidy(element.text)
        return label or None

    def is_alone_in_link(self, element: Element) -> bool:
        """Of several unnamed images in one link only the first is, since one name is enough."""
        if element.tag == "area":
            return True
        link = element.closest("a[href], button, input")
        if link is None or (element.tag == "img" and element != link.select_one("img")):
            return False
        return self._named_in(link) <= {element} - {link}

    def _read_label_at(self, ids: str) -> str:
        targets = (self._by_id[name] for name in ids.split() if name in self._by_id)
        return tidy(" ".join(target.attr("aria-label") or target.attr("alt") or text_of(target) for target in targets))

    def _find_named_in(self, link: Element) -> set[Element]:
        """The link itself if it needs no image for a name, or else those of its images that have one."""
        if link.closest(_HIDDEN) or self.label(link) or text_of(link):
            return {link}
        shown = (image for image in link.select("img, svg, [role=img]") if not hidden_by(image))
        return {image for image in shown if tidy(image.attr("alt") or "") or self.label(image)}


def hidden_by(element: Element) -> str | None:
    role = (element.attr("role") or "").lower().split()[:1]
    if role in (["presentation"], ["none"]):
        return f'role="{role[0]}"'
    return 'aria-hidden="true"' if element.closest(_HIDDEN) else None


def is_templated(element: Element) -> bool:
    alt = element.attr("alt")
    if alt is None and any(_ANY_ATTRIBUTES.match(unmasked(name)) for name in element.attrs):
        return True
    return bool(_PLACEHOLDER.search(unmasked(alt or ""))) or any(map(_BOUND_ALT.search, element.attrs))
