"""What a screen reader makes of an image, apart from its alt text."""

import re
from functools import cache

from turbohtml import Document, Element

from tellmore.pages.templating import unmasked
from tellmore.pages.text import text_of, tidy

_HIDDEN = "[aria-hidden=true i]"
LINKS = r"a:is([href], [to], [\:href], [\:to], [v-bind\:href], [\[href\]], [routerlink]), button, [role=button i]"
_PLACEHOLDER = re.compile(r"\{\{|\{%|<\?|<%|\$\{|\$[a-z_]|^%(\d\$)?s$|^@[\w(.]+\)?$|^\{(?:[\w.$]+|.*[(`?+|\[].*)\}$")
_ANY_ATTRIBUTES = re.compile(  # `<img {{ attributes }}>`
    r"\{\.\.\.|v-bind$|<[?%].*attr|\{\{(?!-?\s*(?:[\"']|(?:with|if|else|end|range|[#/]\w*)\b))"
)
_BOUND_NAME = re.compile(r"[:\[{}.](?:alt|aria-label(?:ledby)?)[\]}]?$")  # Vue's `:alt`, and `{% if x %}alt=`
_BOUND_TEXT = re.compile(r"(?:[:-](?:u?text|html|title)|^data-i18n|^:?label|innerhtml|^v-t|^\[inner\w+\]|^\{\.\.\..*)$")
_SHAPES = frozenset("i b em strong span div br img picture source".split())
_OUT_OF_SIGHT = re.compile(r"(?:^|;)\s*(display|visibility)\s*:\s*([a-z]+)", re.IGNORECASE)
_SWITCH = re.compile(r"[{<@]|[vx]-(?:show|cloak)|:(?:style|class|hidden)")  # an attribute that shows it at times
_SIDE = r"(?:^|;)\s*{}\s*:\s*([^;]*)"


class Names:
    """The names of one page's elements. Any number of images may share a label or a link, so each is read once."""

    def __init__(self, document: Document) -> None:
        self._by_id = {element.attr("id"): element for element in reversed(document.select("[id]"))}
        self._label_at, self._named_in = cache(self._read_label_at), cache(self._find_named_in)

    def label(self, element: Element) -> str | None:
        label = self._label_at(element.attr("aria-labelledby") or "") or tidy(element.attr("aria-label") or "")
        if not label and element.tag == "svg" and (title := element.select_one("title")):
            label = tidy(title.text)
        if not label and element.tag == "svg":
            label = tidy(element.attr("title") or element.attr("titleaccess") or "")
        if not label and element.tag == "object":
            label = tidy(element.attr("title") or "") or tidy(element.text)
        is_control = element.tag in ("input", "area") or (element.tag == "img" and element.closest(LINKS))
        if not label and is_control and element.attr("alt") is None:
            label = tidy(element.attr("title") or "")
        return label or None

    def is_alone_in_link(self, element: Element) -> bool:
        """Of several unnamed images in one link only the first is, since one name is enough."""
        if element.tag == "area":
            return True
        link = element.closest(f"{LINKS}, input")
        if link is None or (element.tag == "img" and element != link.select_one("img")):
            return False
        return self._named_in(link) <= {element} - {link}

    def _read_label_at(self, ids: str) -> str:
        targets = (self._by_id[name] for name in ids.split() if name in self._by_id)
        return tidy(" ".join(target.attr("aria-label") or target.attr("alt") or text_of(target) for target in targets))

    def _find_named_in(self, link: Element) -> set[Element]:
        """The link itself if it needs no image for a name, or else those of its images that have one."""
        if link.closest(_HIDDEN) or self.label(link) or tidy(link.attr("title") or "") or text_of(link):
            return {link}
        if any(map(_may_write_text, (link, *link.select(":not(svg *, object *)")))):
            return {link}
        shown = (image for image in link.select("img, svg, [role=img]") if not hidden_by(image))
        return {image for image in shown if tidy(image.attr("alt") or "") or self.label(image)}


def _may_write_text(element: Element) -> bool:
    """A component or a script may fill in a link's name."""
    if element.tag == "img":
        return False
    is_plain = element.tag in _SHAPES or element.matches(f"svg, input, object, {LINKS}")
    return not is_plain or any(_BOUND_TEXT.search(name) or _BOUND_NAME.search(name) for name in element.attrs)


def is_unseen(element: Element) -> bool:
    """Whether it is hidden from everyone, or is a single pixel. Style sheets are not read."""
    sides = {_side(element, name).strip().removesuffix("px") for name in ("width", "height")}
    is_sized_by_style = "sizes" in element.attrs or ("0" in sides and "class" in element.attrs)
    if sides <= {"0", "1"} and not is_sized_by_style and not element.closest(LINKS):
        return True
    visibility, node = None, element.closest("[hidden], [style]")
    while node is not None:
        style = {name.lower(): value.lower() for name, value in _OUT_OF_SIGHT.findall(node.attr("style") or "")}
        if not (node.matches("[role=tabpanel i]") or any(_SWITCH.match(unmasked(name)) for name in node.attrs)):
            if style.get("display") == "none" or node.attr("hidden") in ("", "hidden", "true"):
                return True
            visibility = visibility or style.get("visibility")
        node = node.parent.closest("[hidden], [style]") if isinstance(node.parent, Element) else None
    return visibility in ("hidden", "collapse")


def _side(element: Element, name: str) -> str:
    styled = re.search(_SIDE.format(name), element.attr("style") or "", re.IGNORECASE)
    return styled[1] if styled else element.attr(name) or ""


def hidden_by(element: Element) -> str | None:
    role = (element.attr("role") or "").lower().split()[:1]
    if role in (["presentation"], ["none"]) and "tabindex" not in element.attrs:  # what takes the focus keeps its role
        return f'role="{role[0]}"'
    return 'aria-hidden="true"' if element.closest(_HIDDEN) else None


def is_templated(element: Element) -> bool:
    alt = element.attr("alt")
    if alt is None and any(_ANY_ATTRIBUTES.match(unmasked(name)) for name in element.attrs):
        return True
    said = unmasked(element.attr("aria-label") or alt or "")
    is_bound = _PLACEHOLDER.search(unmasked(element.attr("aria-labelledby") or ""))
    return bool(is_bound or _PLACEHOLDER.search(said)) or any(map(_BOUND_NAME.search, element.attrs))
